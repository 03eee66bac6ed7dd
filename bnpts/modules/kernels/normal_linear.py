"""Normal kernels whose atoms' means are linear in a design: the conjugate algebra they share."""

import dataclasses
from dataclasses import dataclass
from typing import NamedTuple

from torch import Generator, Tensor

from bnpts.gibbs import State
from bnpts.modules.kernels.normal import NormalKernel
from bnpts.modules.kernels.normal_gamma import draw_precisions
from bnpts.modules.newton import Expansion
from bnpts.numerics import random
from bnpts.numerics.gaussian import Gaussian, cholesky, log_diagonal
from bnpts.numerics.logspace import log_gamma_density


class Products(NamedTuple):
    """Each component's size, x'x, x'y and y'y, with y measured from the base's mean."""

    size: Tensor
    xx: Tensor
    xy: Tensor
    yy: Tensor


@dataclass(frozen=True)
class LinearLaw:
    """`tau ~ Gamma(shape, rate)`, and coefficients `origin + unit / sqrt(tau)` about its mean."""

    names: list[str]
    origin: Tensor
    unit: Gaussian
    shape: Tensor
    rate: Tensor

    def draw(self, generator: Generator) -> State:
        precisions = draw_precisions(self.shape, self.rate, generator)
        noise = random.normal(self.unit.mean, generator) * precisions.rsqrt()[..., None]
        return dict(
            zip(self.names, (self.origin + self.unit.colour(noise), precisions), strict=True)
        )

    def log_density(self, atoms: State) -> Tensor:
        coefficients, precisions = (atoms[name] for name in self.names)
        law = dataclasses.replace(
            self.unit, root=self.unit.root * precisions.sqrt()[..., None, None]
        )
        return log_gamma_density(precisions, self.shape, self.rate) + law.log_density(
            coefficients - self.origin
        )

    def log_volume(self) -> Tensor:
        return -log_diagonal(self.unit.root) - self.shape * self.rate.log()

    def given(self, products: Products) -> "LinearLaw":
        """The posterior. `unit` must have mean zero."""
        size, xx, xy, yy = products
        unit = Gaussian.from_information(self.unit.root @ self.unit.root.mT + xx, xy)
        squares = (yy - (unit.mean * xy).sum(-1)).clamp(min=0)
        return LinearLaw(
            self.names, self.origin, unit, self.shape + size / 2, self.rate + squares / 2
        )


class LinearNormalKernel(NormalKernel):
    """A row's mean is `x' locations[k]`. A subclass knows x, and keeps a `level` that gives 1."""

    one_location = False
    level: Tensor

    def unit_precision(self, state: State) -> Tensor:
        """The coefficients' prior precision (..., term, term), at `mean_precision tau = 1`."""
        raise NotImplementedError

    def products(self, y: Tensor, shares: Tensor) -> Products:
        """For `y` (chain, row), of which the components own `shares` (chain, component, row)."""
        raise NotImplementedError

    def raised(self, locations: Tensor, change: Tensor) -> Tensor:
        return locations + change[..., None] * self.level

    def prior(self, state: State) -> LinearLaw:  # type: ignore[override]
        base = self.base(state, self.atoms())
        root = cholesky(self.unit_precision(state)) * base.mean_precision.sqrt()[..., None, None]
        unit = Gaussian(self.anchor, root)
        return LinearLaw(self.atoms(), base.mean * self.level, unit, base.shape, base.rate)

    def moments(self, state: State, shares: Tensor | None = None) -> Products:  # type: ignore[override]
        y = state[self.response] - self.offset(state) - self.base.mean
        return self.products(y, self.members(state) if shares is None else shares)

    def no_moments(self, chains: int) -> Products:  # type: ignore[override]
        zero = self.anchor.new_zeros(chains, self.components)
        return Products(zero, zero[..., None, None], zero[..., None] * self.level, zero)

    def expand_atoms(self, state: State) -> Expansion:
        prior, tau = self.prior(state), state[self.precisions]
        white = prior.unit.whiten(state[self.locations] - prior.origin)
        step = prior.unit.whiten(self.level)
        terms = -0.5 * white.square(), -white * step, step.square()
        return Expansion(*(tau * term.sum(2) for term in terms))

    def start_atoms(self, locations: Tensor, generator: Generator) -> State:
        state = super().start_atoms(locations, generator)
        return state | {self.locations: locations[..., None] * self.level}
