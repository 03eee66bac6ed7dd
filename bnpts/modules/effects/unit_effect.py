"""A level of its own for each unit."""

import numpy as np
import pandas as pd
import torch
from torch import Generator, Tensor
from torch.distributions import HalfNormal

from bnpts.data.panel import Panel
from bnpts.gibbs import State
from bnpts.modules.effects.base import Conditional, Effect, Likelihood, Scale
from bnpts.modules.effects.unit_moves import UnitMoves
from bnpts.modules.part import Moves, Variable
from bnpts.modules.scalar import Prior, Scalar, draw_scalars
from bnpts.numerics import random
from bnpts.numerics.indexing import sum_by
from bnpts.numerics.markov import GaussianChain, Sites


class UnitEffect(Effect):
    """`u[i, 1] ~ N(0, scale^2)`, and `u[i, t] = u[i, t-1] + N(0, drift^2)`.

    A mixture forgets which cluster a unit was in. This remembers where each unit stands, and
    because it drifts, a forecast starts from the unit's recent level and not its old average.

    Args:
        scale, drift: by default half-Normal, at 2 and 0.5 times the location's spread.
            `drift=0` keeps each unit's effect constant.
    """

    cell: Tensor
    owner: Tensor
    speaker: Tensor

    def __init__(
        self, scale: Prior | None = None, drift: Prior | None = None, name: str | None = None
    ) -> None:
        super().__init__(name)
        self.given, self.drifts = (scale, drift), drift != 0
        self.scale = Scalar(self.key("unit_scale"), 1.0 if scale is None else scale)
        self.drift = Scalar(self.key("unit_drift"), drift or 1.0)
        self.paths, self.clock = self.key("unit_effect"), "grid" if self.drifts else None

    def bind(self, panel: Panel, observed: np.ndarray, scale: Scale) -> None:
        self.fitted = pd.Index(panel.units("UnitEffect").unique().astype(str)).sort_values()
        self.fitted_times = panel.grid_size("A drifting UnitEffect") if self.drifts else 1
        if self.given[0] is None:
            self.scale = Scalar(self.scale.entry, HalfNormal(self.anchor + 2 * scale.spread[0]))
        if self.given[1] is None:
            self.drift = Scalar(self.drift.entry, HalfNormal(self.anchor + scale.spread[0] / 2))

    def attach(self, rows: Panel) -> None:
        units, times = rows.units("UnitEffect").astype(str), rows.times if self.drifts else 0
        known = self.fitted.append(units.difference(self.fitted))
        self.shape = len(known), max(self.fitted_times, int(np.max(times)) + 1)
        cell = known.get_indexer(units) * self.shape[1] + times
        self.keep(speaker=np.unique(cell, return_index=True)[1])  # one row of each cell with any
        self.keep(cell=cell, owner=cell // self.shape[1])

    def by_unit(self) -> bool:
        return True

    def scalars(self) -> list[Scalar]:
        return [self.scale, self.drift] if self.drifts else [self.scale]

    def chain(self, state: State) -> GaussianChain:
        """The prior of the paths, which broadcasts to (chain, unit, time)."""
        later = [self.drift(state)] * (self.shape[1] - 1) if self.drifts else []
        scale = torch.stack([self.scale(state), *later], 1)[:, None]
        return GaussianChain(torch.ones_like(scale).cumsum(2).clamp(max=2) - 1, 0 * scale, scale)

    def draw_prior(self, chains: int, generator: Generator) -> State:
        state = draw_scalars(self.scalars(), chains, generator)
        return state | self.project(
            state | {self.paths: self.anchor.new_zeros(chains, 0, 0)}, generator
        )

    def log_prior(self, state: State) -> Tensor:
        paths = self.chain(state).log_density(state[self.paths]).sum(1)
        return sum((scalar.log_prior(state) for scalar in self.scalars()), paths)

    def project(self, state: State, generator: Generator) -> State:
        return {self.paths: self.chain(state).extend(state[self.paths], self.shape, generator)}

    def forward(self, state: State) -> Tensor:
        return state[self.paths].flatten(1).index_select(1, self.cell)[..., None]

    def cells(self) -> Tensor:
        return self.cell

    def conditional(self, state: State) -> Conditional:
        paths, (diagonal, coupling) = state[self.paths], self.chain(state).precision()
        mean = GaussianChain.pull(paths, torch.zeros_like(diagonal), coupling) / diagonal
        law = (x.expand_as(paths).flatten(1)[:, self.cell] for x in (mean, 1 / diagonal))
        return Conditional(*law)

    def start(self, residual: Tensor, generator: Generator) -> State:
        residual = residual[..., 0] - residual[..., 0].mean(1, keepdim=True)
        spread, chains = max(float(residual.square().mean().sqrt()), 1e-6), len(residual)
        state = self.scale.start(chains, generator, spread / 2, spread * 2)
        if self.drifts:
            state |= self.drift.start(chains, generator, spread / 20, spread / 2)
        law = self.given_rows(state, residual, torch.full_like(residual, 100 / spread**2))
        return state | {self.paths: law.colour(random.normal(law.scale, generator))}

    def moves(self, likelihood: Likelihood) -> Moves:
        return UnitMoves(self, likelihood).all()

    def variables(self) -> list[Variable]:
        return [variable for scalar in self.scalars() for variable in scalar.variables()]

    def footprint(self, components: int) -> int:
        """The paths cover every unit and time, and a jump weighs each row under every atom."""
        return 18 * self.shape[0] * self.shape[1] + 5 * components * len(self.cell) * self.drifts

    def priors(self) -> dict[str, str]:
        return {scalar.entry: str(scalar) for scalar in self.scalars()}

    def given_rows(self, state: State, residual: Tensor, precision: Tensor) -> GaussianChain:
        """The paths' law if each row measured its own as `residual`, with that `precision`."""
        terms = precision.expand_as(residual), precision * residual
        sites = (
            sum_by(x, self.cell, self.shape[0] * self.shape[1]).unflatten(1, self.shape)
            for x in terms
        )
        return self.chain(state).given(Sites(*sites))
