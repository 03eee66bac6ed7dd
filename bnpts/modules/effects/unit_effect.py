"""A level of its own for each unit."""

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from torch import Generator, Tensor
from torch.distributions import HalfNormal

from bnpts.data.panel import Panel
from bnpts.gibbs import State
from bnpts.modules.effects.base import Effect, Scale
from bnpts.modules.scalar import Prior, Scalar
from bnpts.numerics.design import DesignMatrix
from bnpts.numerics.markov import GaussianChain
from bnpts.numerics.structure import Structure


class UnitEffect(Effect):
    """`u[i, 1] ~ N(0, scale^2)`, and `u[i, t] = u[i, t-1] + N(0, drift^2)`.

    A mixture forgets which cluster a unit was in. This remembers where each unit stands, and
    because it drifts, a forecast starts from the unit's recent level and not its old average.

    Args:
        scale, drift: by default half-Normal, at 2 and 0.5 times the location's spread.
            `drift=0` keeps each unit's effect constant.
    """

    by_unit, noun = True, "unit"

    def __init__(
        self, scale: Prior | None = None, drift: Prior | None = None, name: str | None = None
    ) -> None:
        super().__init__("unit_effect", name)
        self.given, self.clock = (scale, drift), None if drift == 0 else "grid"
        self.scale = Scalar(self.key("unit_scale"), 1.0 if scale is None else scale)
        self.drift = None if drift == 0 else Scalar(self.key("unit_drift"), drift or 1.0)

    @property
    def shape(self) -> tuple[int, int]:
        return self.units, self.times

    def bind(self, panel: Panel, observed: np.ndarray, scale: Scale) -> None:
        self.fitted = pd.Index(panel.units("UnitEffect").unique().astype(str)).sort_values()
        if self.given[0] is None:
            self.scale = Scalar(self.scale.entry, HalfNormal(self.anchor + 2 * scale.spread[0]))
        if self.drift:
            panel.grid_size("A drifting UnitEffect")
        if self.drift and self.given[1] is None:
            self.drift = Scalar(self.drift.entry, HalfNormal(self.anchor + scale.spread[0] / 2))

    def attach(self, rows: Panel) -> None:
        units = rows.units("UnitEffect").astype(str)
        known = self.fitted.append(units.difference(self.fitted))
        self.units, self.times = len(known), len(rows.points) if self.drift else 1
        cell = known.get_indexer(units) * self.times + (rows.times if self.drift else 0)
        self.design = DesignMatrix(cell, self.units * self.times)
        steps = (sparse.eye_array(self.times) - sparse.eye_array(self.times, k=-1)).tocsr()
        first, later = steps[:1].T @ steps[:1], steps[1:].T @ steps[1:]
        each = sparse.eye_array(self.units)
        self.structure = Structure(sparse.kron(each, first, "csr"), sparse.kron(each, later, "csr"))

    def precision(self, state: State) -> Tensor:
        return self.structure(self.scale(state) ** -2, (self.drift or self.scale)(state) ** -2)

    def log_determinant(self, state: State) -> Tensor:
        return -2 * self.units * self._steps(state).log().sum(1)

    def project(self, state: State, generator: Generator) -> State:
        scale = self._steps(state)[:, None]
        walk = GaussianChain(torch.ones_like(scale), 0 * scale, scale)
        return {self.entry: walk.extend(state[self.entry], self.shape, generator)}

    def _steps(self, state: State) -> Tensor:
        """(chain, time): the standard deviations of the first value and of each step."""
        later = (self.drift or self.scale)(state)[:, None].expand(-1, self.times - 1)
        return torch.cat([self.scale(state)[:, None], later], 1)
