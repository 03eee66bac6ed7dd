"""Row kernels whose atoms have a location that effects add to."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Generator, Tensor
from torch.distributions import Normal

from bnpts.data.panel import Panel
from bnpts.errors import InputError
from bnpts.gibbs import State
from bnpts.gibbs.walks import RandomWalk
from bnpts.modules.effects.base import Effect, Scale
from bnpts.modules.kernels.base import AtomLaw, GaussianAtoms, Likelihood
from bnpts.modules.kernels.rows import ALL, Given, RowKernel, RowLikelihood
from bnpts.modules.moves.atoms import location_steps
from bnpts.modules.moves.block import GaussianBlock
from bnpts.modules.moves.collapsed import Moves, Table
from bnpts.modules.moves.joint_precision import JointPrecision, blocks_of
from bnpts.modules.moves.jumps import has_few_rows, jumps
from bnpts.modules.moves.newton import Expansion
from bnpts.modules.moves.parameters import PriorAtoms
from bnpts.modules.part import ALLOCATIONS
from bnpts.modules.scalar import per_cluster, read_prior
from bnpts.modules.weights.base import Weights
from bnpts.numerics import random
from bnpts.numerics.gaussian import Gaussian
from bnpts.numerics.indexing import take
from bnpts.numerics.logspace import log_normal

NODES = 7
FINE, COARSE = 1e-3, 0.3
"""Steps of finite differences, in the location's spread: at a point, and across a likelihood."""


class LocationKernel(RowKernel):
    """A row's `given.location` is its atom's, `m[k] ~ base`, plus the effects.

    Args:
        base: a Normal. By default it is scaled to the rows' `guess` of their locations.
    """

    spread: float
    """A typical deviation of the location, to which the effects' default priors are scaled."""

    def __init__(self, response: str, base: Normal | None = None, name: str | None = None) -> None:
        super().__init__(response, name)
        if not (base is None or isinstance(base, Normal)):
            raise InputError(f"{type(self).__name__}'s `base` must be a Normal, not {base!r}.")
        self.given_base = None if base is None else tuple(read_prior("base", base)[1].values())
        self.locations = self.key("locations")
        self.atoms = [self.locations]

    def guess(self, y: Tensor, exposure: Tensor) -> Tensor:
        """A finite location near the one that suits `y` best. It only guides proposals."""
        return y

    def resolve(self, rows: Panel) -> None:
        columns = rows.numbers(self.responses[0]), self.exposure(rows)
        centre, self.spread = locate(self.guess(*map(torch.tensor, columns)).numpy())
        self.prior_mean, self.prior_scale = self.given_base or (centre, 2.5 * self.spread)

    def assemble(self, weights: Weights, effects: Sequence[Effect]) -> None:
        """It takes them all."""

    def bind(self, panel: Panel, effects: Sequence[Effect]) -> Panel:
        rows = super().bind(panel, effects)
        for effect in effects:
            effect.bind(panel, self.observed(panel), Scale(self.responses, np.array([self.spread])))
        return rows

    def on(self, rows: Panel, effects: Sequence[Effect], blind: bool) -> "LocationLikelihood":
        return LocationLikelihood(self, rows, effects, blind)

    def draw_prior(self, chains: int, generator: Generator) -> State:
        noise = random.normal(self.anchor, generator, (chains, self.components))
        locations = {self.locations: self.prior_mean + self.prior_scale * noise}
        return super().draw_prior(chains, generator) | locations

    def log_base(self, state: State) -> Tensor:
        variance = self.anchor + self.prior_scale**2
        own = log_normal(state[self.locations], self.prior_mean, variance)
        return super().log_base(state) + own

    def priors(self) -> dict[str, str]:
        base = f"Normal({self.prior_mean:.6g}, {self.prior_scale:.6g})"
        return {self.key("base"): base} | super().priors()


class LocationLikelihood(RowLikelihood):
    """What proposals need of the likelihood's shape comes from its finite differences."""

    kernel: LocationKernel
    gaussian = False
    stencil: Tensor

    def __init__(
        self, kernel: LocationKernel, rows: Panel, effects: Sequence[Effect], blind: bool
    ) -> None:
        super().__init__(kernel, rows, effects, blind)
        self.entry = kernel.locations
        self.joints: Sequence[JointPrecision] = []
        self.keep(stencil=np.array([-1.0, 0.0, 1.0]).reshape(3, 1, 1, 1))

    @staticmethod
    def within(likelihood: Likelihood) -> "LocationLikelihood | None":
        return likelihood if isinstance(likelihood, LocationLikelihood) else None

    def offset(self, state: State) -> Tensor:
        return sum((effect(state) for effect in self.effects), self.anchor.view(1, 1))

    def location(self, state: State) -> Tensor:
        return self._own_atoms(state) + self.offset(state)

    def given(self, state: State, rows: slice = ALL, offset: Tensor | None = None) -> Given:
        offset = self.offset(state) if offset is None else offset
        offset = offset[:, None, rows] if len(self.effects) else offset[:, None]
        given = super().given(state, rows)
        return Given(given.parameters, given.exposure, self._all_atoms(state, rows), offset)

    def own(self, state: State) -> Given:
        given, terms = super().own(state), (self._own_atoms(state), self.offset(state))
        return Given(given.parameters, given.exposure, *(term[:, None] for term in terms))

    def table(self, state: State) -> Table:
        offset = self.offset(state)
        return lambda rows: self._entries(state, self.given(state, rows, offset), rows)

    def guesses(self, state: State) -> Tensor:
        """(chain, row)."""
        return self.kernel.guess(state[self.response], self.exposure)

    def log_density_at(self, state: State, location: Tensor) -> Tensor:
        return self.log_density(state, super().own(state).at(location[:, None]))[:, 0]

    def expand_at(self, state: State, location: Tensor) -> Expansion:
        terms = self._expand(state, super().own(state), location[:, None])
        return Expansion(*(term[:, 0] for term in terms))

    def pseudo_observations(self, state: State, own: bool = True) -> tuple[Tensor, Tensor]:
        return self._pseudo(state, super().own(state) if own else super().given(state))

    def atom_levels(self, state: State) -> tuple[Tensor, Tensor]:
        levels = state[self.entry] - self.kernel.prior_mean
        return levels, torch.full_like(levels, self.kernel.prior_scale**-2)

    def raised(self, state: State, change: Tensor) -> State:
        return {self.entry: state[self.entry] + change}

    def log_convolved(self, state: State, shift: Tensor, variance: Tensor) -> Tensor:
        """The table with `N(shift, variance)` (chain, row) in the locations, and integrated out.

        It is by Gauss-Hermite quadrature about each integrand's mode.
        """
        given, variance = self.given(state), variance[:, None]
        centre, precision = given.location + shift[:, None], self._pseudo(state, given)[1]
        mode = centre.lerp(self.guesses(state)[:, None], precision / (precision + 1 / variance))
        for _ in range(2):
            _, score, curvature = self._expand(state, given, mode)
            score = score - (mode - centre) / variance
            mode = mode + score / ((precision + curvature) / 2 + 1 / variance)
        width, total = (curvature + 1 / variance).rsqrt(), torch.full_like(mode, -torch.inf)
        for node, weight in zip(*np.polynomial.hermite_e.hermegauss(NODES), strict=True):
            location = mode + node * width
            prior = log_normal(location, centre, variance) + (node**2 / 2 + np.log(weight))
            total = torch.logaddexp(total, prior + self.log_density(state, given.at(location)))
        return total + width.log()

    def atom_posterior(self, state: State, responsibilities: Tensor) -> AtomLaw:
        """A Laplace approximation for the location, with other parameters from their priors."""
        kernel, others = self.kernel, per_cluster(self.kernel)
        typical = {each.entry: self.anchor.view(1, 1) + each.median for each in others}
        given, offset = super().given(state | typical), self.offset(state)[:, None]
        prior, rough = kernel.prior_scale**-2, responsibilities * self._pseudo(state, given)[1]
        precision = rough.sum(2) + prior
        fit = (rough * (self.guesses(state)[:, None] - offset)).sum(2)
        mean = (fit + prior * kernel.prior_mean) / precision
        for _ in range(2):
            terms = self._expand(state, given, mean[..., None] + offset)[1:]
            score, curvature = ((responsibilities * term).sum(2) for term in terms)
            score, curvature = score - prior * (mean - kernel.prior_mean), curvature + prior
            mean = mean + 2 * score / (precision + curvature)
        law = GaussianAtoms(self.entry, Gaussian.scalar(curvature, curvature * mean))
        return PriorAtoms(others, responsibilities.shape[:2], law)

    def start(self, chains: int, generator: Generator) -> State:
        """Effects from a fit of one cluster, and atoms by k-means++ on its residuals."""
        state, spread = self._start_kernel(chains, generator), self.kernel.spread
        residuals = self.guesses(state).expand(chains, -1)
        state |= {ALLOCATIONS: torch.zeros_like(residuals, dtype=torch.long)}
        for effect in self.effects:
            state |= effect.start(chains, generator, spread)
        # Units' own effects may explain nearly all. Others should vary more than their posterior.
        share = 100 if any(effect.by_unit for effect in self.effects) else 0.25
        most = share / residuals.var(1, correction=0, keepdim=True).clamp(min=1e-12 * spread**2)
        for block in self._blocks():
            drawn = block.draw(state, generator, most).updates
            state |= {effect.entry: drawn[effect.entry] for effect in block.joint.effects}
        residuals = residuals - self.offset(state)
        rows = random.far_apart(residuals[..., None], self.kernel.components, generator)
        zero = {self.entry: torch.zeros_like(state[self.entry])}
        return state | self.raised(zero, take(residuals, rows))

    @property
    def starting_clusters(self) -> tuple[float, float]:
        """An effect with a value a row leaves little for the atoms, which would be duplicates."""
        return (0.04, 0.3) if any(map(has_few_rows, self.effects)) else super().starting_clusters

    def moves(self) -> Moves:
        return [*location_steps(self, self.kernel.key), *super().moves(), *self._effect_moves()]

    def footprint(self) -> int:
        table = self.kernel.components * self.y.numel()
        redraws = any(map(has_few_rows, self.effects))
        blocks = sum(block.joint.footprint() for block in self._blocks())
        return super().footprint() + 15 * self.y.numel() + blocks + (2 + 5 * redraws) * table

    def _all_atoms(self, state: State, rows: slice) -> Tensor:
        """The atoms' locations at those rows, which broadcast to (chain, component, row)."""
        return state[self.entry][..., None]

    def _own_atoms(self, state: State) -> Tensor:
        return take(state[self.entry], state[ALLOCATIONS])

    @property
    def _named_atoms(self) -> list[str]:
        return self.kernel.atoms[1:]

    def _expand(
        self, state: State, given: Given, location: Tensor, step: float = FINE
    ) -> Expansion:
        step *= self.kernel.spread
        below, at, above = self.log_density(state, given.at(location + step * self.stencil))
        curvature = ((at - below) - (above - at)) / step**2
        return Expansion(at, (above - below) / (2 * step), curvature.clamp(min=0))

    def _pseudo(self, state: State, given: Given) -> tuple[Tensor, Tensor]:
        """A Newton step from each row's guess."""
        guess = self.guesses(state)[:, None]
        curvature = self._expand(state, given, guess, COARSE).information
        precision = curvature.clamp(min=1e-6 / self.kernel.spread**2)
        return guess + self._expand(state, given, guess).score / precision, precision

    def _start_kernel(self, chains: int, generator: Generator) -> State:
        state = super().start(chains, generator)
        return state | {self.entry: torch.full_like(state[self.entry], self.kernel.prior_mean)}

    def _blocks(self) -> list[GaussianBlock]:
        """Their symbolic factorisations are costly, and answers never need them."""
        if not self.joints or self.joints[0].sizes[0] != self.kernel.components:
            found = (JointPrecision(x, self.kernel.components) for x in blocks_of(self.effects))
            self.joints = torch.nn.ModuleList(found).to(self.anchor.device)  # type: ignore[assignment]
        return [GaussianBlock(self, joint) for joint in self.joints]

    def _noise_walks(self) -> list[RandomWalk]:
        """On the noise's parameters, which are confounded with an effect that has a value a row."""
        return [scalar.propose for scalar in self.kernel.scalars() if scalar.free]

    def _effect_moves(self) -> Moves:
        moves: Moves = []
        for number, block in enumerate(self._blocks()):
            effects = block.joint.effects
            walks = self._noise_walks() if any(map(has_few_rows, effects)) else []
            moves += block.steps(f"{effects[0].entry} " * bool(number), walks)
        return moves + [move for effect in self._jumping() for move in jumps(self, effect)]

    def _jumping(self) -> Sequence[Effect]:
        return self.effects


def locate(y: np.ndarray) -> tuple[float, float]:
    """A centre and a spread. Quantiles ignore outliers, but coincide where most values tie."""
    low, centre, high = map(float, np.quantile(y, [0.16, 0.5, 0.84]))
    return centre, (high - low) / 2 or float(np.std(y - centre)) or 1.0
