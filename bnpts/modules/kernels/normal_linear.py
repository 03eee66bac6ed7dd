"""Normal kernels whose atoms' means are linear in a design."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from bnpts.data.panel import Panel
from bnpts.gibbs import State
from bnpts.modules.effects.base import Effect
from bnpts.modules.kernels.normal import NormalKernel, NormalLikelihood
from bnpts.modules.moves.conjugate import ConjugateAtoms
from bnpts.modules.part import ALLOCATIONS
from bnpts.numerics.conjugate import RegressionLaw, Statistics
from bnpts.numerics.design import DesignMatrix


class LinearNormalKernel(NormalKernel):
    """A row's mean is `x' locations[k]`. A subclass knows x, and keeps a `level` that gives 1."""

    level: Tensor

    def unit_precision(self, state: State) -> Tensor:
        """The coefficients' prior precision (..., term, term), at `mean_precision tau = 1`."""
        return torch.ones_like(self.level).diag()

    def base_measure(self, state: State) -> ConjugateAtoms:
        atoms = super().base_measure(state)
        mean, precision = (
            self.base.mean * self.level,
            atoms.law.precision * self.unit_precision(state),
        )
        return replace(
            atoms, law=RegressionLaw(mean[:, None], precision, atoms.law.noise), shape=(-1,)
        )


class LinearLikelihood(NormalLikelihood):
    kernel: LinearNormalKernel

    def __init__(
        self,
        kernel: LinearNormalKernel,
        rows: Panel,
        effects: Sequence[Effect],
        blind: bool,
        design: DesignMatrix,
    ) -> None:
        super().__init__(kernel, rows, effects, blind)
        self.design, self.knots = design, None

    def atom_levels(self, state: State) -> tuple[Tensor, Tensor]:
        """Along `level`, given the coefficients' other directions."""
        law, level = self.kernel.base_measure(state).law, self.kernel.level
        direction = law.precision @ level
        precision = direction @ level
        levels = ((state[self.entry] - law.mean[:, 0]) * direction).sum(2) / precision
        return levels, precision * state[self.kernel.precisions]

    def raised(self, state: State, change: Tensor) -> State:
        return {self.entry: state[self.entry] + change[..., None] * self.kernel.level}

    def statistics(self, state: State, responsibilities: Tensor | None = None) -> Statistics:
        shares = self.members(state) if responsibilities is None else responsibilities
        y = state[self.response] - self.offset(state) - self.kernel.base.mean
        xy = self.design.transposed(shares * y[:, None])[..., None]
        yy, origin = (
            (shares @ y.square()[..., None])[..., None],
            self.kernel.base.mean * self.kernel.level,
        )
        return Statistics(shares.sum(2), self.design.gram(shares), xy, yy, origin[:, None])

    def footprint(self) -> int:
        rows, size, components = len(self.rows), self.design.size, self.kernel.components
        return (
            super().footprint() + components * (3 * rows + 8 * size**2) + rows * self.design.terms
        )

    def _all_atoms(self, state: State, rows: slice) -> Tensor:
        return self.design(state[self.entry], rows)

    def _own_atoms(self, state: State) -> Tensor:
        return self.design.own(state[self.entry], state[ALLOCATIONS])

    def _jumping(self) -> Sequence[Effect]:
        """Jumps between atoms need each to have one location at all rows."""
        return []
