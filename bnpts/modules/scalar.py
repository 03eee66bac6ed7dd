"""A scalar hyperparameter: a number, which fixes it, or a distribution, which is its prior."""

import math
from collections.abc import Sequence
from numbers import Real
from typing import cast

import torch
from torch import Generator, Tensor
from torch import distributions as dist

from bnpts.errors import InputError, listing
from bnpts.gibbs import State
from bnpts.modules.distributions import Grid, LogUniform
from bnpts.numerics import random
from bnpts.numerics.buffers import Buffered

Prior = float | dist.Distribution

# Torch's distributions take no generator, so each is drawn from its quantile function or from
# Gamma draws. A subclass, as each of Pyro's is, counts as its family.
_BY_QUANTILE = (
    *(dist.Uniform, dist.Normal, dist.LogNormal, dist.HalfNormal, dist.Exponential),
    *(dist.Cauchy, dist.HalfCauchy, dist.Laplace, dist.Weibull, LogUniform, Grid),
)
# These build a zero on the host, which a CUDA graph cannot hold, so they are truncations here.
_HALVES = {dist.HalfNormal: dist.Normal, dist.HalfCauchy: dist.Cauchy}
FAMILIES = (*_BY_QUANTILE, dist.Gamma, dist.InverseGamma, dist.Beta)
COARSE = 25
"""The most points of a grid on which fresh draws from the prior are good proposals."""


class Scalar(Buffered):
    """One value a chain, between `low` and `high`. A prior that reaches past them is truncated.

    Torch's distributions ignore `.to()` and default to float32, so this keeps the family, and the
    parameters as a buffer.

    Args:
        closed: whether the value may equal `low`.
    """

    shared = True
    parameters_: Tensor

    def __init__(
        self,
        name: str,
        prior: Prior,
        low: float = 0.0,
        high: float = math.inf,
        closed: bool = False,
    ) -> None:
        super().__init__()
        self.entry = name
        self.family, self.given = read_prior(name, prior)
        self.keep(parameters_=torch.tensor(list(self.given.values()), dtype=torch.float64))
        if self.family is None or self.family is Grid:
            ends = [value for word, value in self.given.items() if word != "points"]
            if not all(low < end < high or (closed and end == low) for end in ends):
                where = f"between {low:g} and {high:g}" if high < math.inf else f"above {low:g}"
                raise InputError(f"{name} must lie {where}, not be {self}.")
            if self.given.get("points", 1) % 1:
                raise InputError(f"{name} needs a whole number of points, not {self}.")
            self.low, self.high, self.quantiles = ends[0], ends[-1], (0.0, 1.0)
        else:
            self._truncate(low, high)

    @property
    def free(self) -> bool:
        return self.family is not None

    @property
    def continuous(self) -> bool:
        """Whether it has a density, so that a move may shift or scale it by any amount."""
        return self.family not in (None, Grid)

    def __str__(self) -> str:
        values = ", ".join(f"{value:.6g}" for value in self.given.values())
        return values if self.family is None else f"{self.family.__name__}({values})"

    def extra_repr(self) -> str:
        return str(self)

    def forward(self, state: State) -> Tensor:
        """(chain,): its value."""
        return state[self.entry]

    def draw(self, shape: Sequence[int], generator: Generator) -> Tensor:
        """From the prior."""
        first, *rest = (parameter.expand(shape) for parameter in self.parameters_)
        if self.family is None:
            return first.clone()
        if self.family in _BY_QUANTILE:
            start, end = self.quantiles
            value = self._prior().icdf(start + (end - start) * random.uniform(first, generator))
        elif self.family is dist.Beta:
            value = random.log_beta(first, rest[0], generator)[0].exp().clamp(1e-300, 1 - 1e-15)
        else:
            value = (random.log_gamma(first, generator) - rest[0].log()).clamp(-690, 690).exp()
            value = value if self.family is dist.Gamma else value.reciprocal()
        return value

    def start(self, chains: int, generator: Generator, low: float, high: float) -> State:
        """A prior draw, pulled into [low, high] as far as the prior allows."""
        value = self.draw([chains], generator)
        usable = self.continuous and self.low < high and low < self.high
        return {self.entry: value.clamp(low, high) if usable else value}

    def log_prior(self, state: State) -> Tensor:
        value = self(state)
        if self.family is None:
            return torch.zeros_like(value).where(value == self.parameters_[0], -math.inf)
        log_density = self._prior().log_prob(value) - math.log(
            self.quantiles[1] - self.quantiles[0]
        )
        if self.family is Grid:
            return log_density
        return log_density.where((self.low < value) & (value < self.high), -math.inf)

    def propose(self, state: State, generator: Generator, scale: Tensor) -> tuple[State, Tensor]:
        """A random walk within the prior's support, and the log of its prior and proposal ratios.

        From a value off its grid the ratio is infinite, so the chain returns at once.
        """
        value = self(state)
        if not self.continuous:
            proposal = self._hop(value, generator)
            return proposal, self.log_prior(proposal) - self.log_prior(state)
        factor = torch.exp(scale.clamp(max=10) * random.normal(value, generator))
        above = (value - self.low) * factor
        if self.high < math.inf:  # multiply the odds
            shrink = (self.high - self.low) / (above + (self.high - value))
            above, factor = above * shrink, factor * shrink.square()
        proposed = self.low + above
        before, after = self.log_prior({self.entry: torch.stack([value, proposed])})
        return {self.entry: proposed}, after - before + factor.log()

    @property
    def support(self) -> dist.constraints.Constraint:
        if self.high < math.inf:
            return dist.constraints.interval(self.low, self.high)
        return dist.constraints.greater_than(self.low)

    def points(self) -> Tensor:
        """(point,): its values, if it is fixed or on a grid."""
        if self.family is None:
            return self.parameters_
        grid = cast(Grid, self._prior())
        return grid.at(torch.arange(int(self.given["points"]), device=self.anchor.device))

    def _hop(self, value: Tensor, generator: Generator) -> State:
        """A symmetric proposal on a grid.

        On a fine one a fresh draw would seldom be accepted. So it goes a log-uniform number of
        points either way, which suits a posterior of any width, and wraps round at the ends.
        """
        if self.given.get("points", 1) <= COARSE:
            return {self.entry: self.draw(value.shape, generator)}
        grid, power = cast(Grid, self._prior()), 2 * random.uniform(value, generator) - 1
        hop = power.sign() * (grid.points ** power.abs()).floor()
        return {self.entry: grid.at((grid.nearest(value) + hop) % grid.points)}

    def _prior(self) -> dist.Distribution:
        assert self.family is not None
        if self.family in _HALVES:
            return _HALVES[self.family](self.anchor, self.parameters_[0], validate_args=False)
        return self.family(*self.parameters_.unbind(), validate_args=False)  # type: ignore[misc, arg-type]

    def _truncate(self, low: float, high: float) -> None:
        prior, low = self._prior(), max(low, 0.0) if self.family in _HALVES else low
        start = float(getattr(prior.support, "lower_bound", -math.inf))
        end = float(getattr(prior.support, "upper_bound", math.inf))
        self.low, self.high = max(low, start), min(high, end)
        cut = start < low or high < end
        improper = self.family is LogUniform and not 0 < start < end < math.inf
        if not self.low < self.high or improper or (cut and self.family not in _BY_QUANTILE):
            raise InputError(
                f"{self.entry} lies between {low:g} and {high:g}: {self} cannot be its prior."
            )
        self.quantiles = (
            float(prior.cdf(self.anchor + low)) if start < low else 0.0,
            float(prior.cdf(self.anchor + high)) if high < end else 1.0,
        )


class PerCluster(Scalar):
    """A parameter of a kernel's atoms: one value a component, each with the continuous `prior`."""

    shared = False

    def __init__(self, name: str, prior: Prior, low: float = 0.0, high: float = math.inf) -> None:
        super().__init__(name, prior, low, high)
        if not self.continuous:
            raise InputError(
                f"{name} differs by cluster, and needs a continuous prior, not {self}."
            )
        self.median = float(self.draw([101], random.seeded(0)).median())


def scalars_of(module: torch.nn.Module) -> list[Scalar]:
    """All those within it, at any depth."""
    return [each for each in module.modules() if isinstance(each, Scalar)]


def per_cluster(module: torch.nn.Module) -> list[PerCluster]:
    return [each for each in module.modules() if isinstance(each, PerCluster)]


def start_scalars(
    scalars: list[Scalar], chains: int, generator: Generator, low: float, high: float
) -> State:
    return {each.entry: each(each.start(chains, generator, low, high)) for each in scalars}


def read_prior(name: str, prior: Prior) -> tuple[type[dist.Distribution] | None, dict[str, float]]:
    """A prior's family, or None for a number, and its arguments in the constructor's order."""
    if isinstance(prior, Real):
        return None, {"value": float(prior)}
    family = next((kind for kind in type(prior).__mro__ if kind in FAMILIES), None)
    if family is None or prior.batch_shape.numel() != 1:  # type: ignore[union-attr]
        known = listing((kind.__name__ for kind in FAMILIES), 20)
        raise InputError(f"{name} takes a number or a scalar prior, not {prior!r}. Use {known}.")
    code = family.__init__.__code__
    names = code.co_varnames[1 : code.co_varnames.index("validate_args")]
    return family, {word: float(getattr(prior, word)) for word in names}


def number(name: str, value: object, above: float = 0.0) -> float:
    """A constant of a prior, checked."""
    if not (isinstance(value, Real) and above < float(value) < math.inf):
        kind = "a number" if above == -math.inf else f"a number above {above:g}"
        raise InputError(f"{name} must be {kind}, not {value!r}.")
    return float(value)
