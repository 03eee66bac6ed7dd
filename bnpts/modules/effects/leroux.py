"""Leroux's conditional autoregression over a graph of areas."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch
from torch import Generator, Tensor
from torch.distributions import Uniform

from bnpts.data.graph import Areas, GraphLike
from bnpts.data.panel import Panel
from bnpts.gibbs import State
from bnpts.modules.distributions import Grid
from bnpts.modules.effects.base import Conditional, Effect, Likelihood, Scale
from bnpts.modules.effects.leroux_moves import LerouxMoves
from bnpts.modules.neighbourhood import Neighbourhood
from bnpts.modules.part import Moves, Variable
from bnpts.modules.scalar import Prior, Scalar
from bnpts.numerics import random
from bnpts.numerics.indexing import sum_by
from bnpts.numerics.logspace import LOG_TWO_PI


class LerouxCAR(Effect):
    """One effect an area: `phi ~ N(0, tau2 (rho C + (1 - rho) I)^-1)`, C the graph's Laplacian.

    The prior is proper, so islands and disconnected graphs are valid. An area of the graph without
    data is kept, and predicted from its neighbours.

    Args:
        graph: an edge list or a matrix, a GAL, WinBUGS or INLA file, or a graph of networkx or
            libpysal.
        tau2: by default Uniform(0, 10) for counts, and scaled to a Normal response.
        rho: by default uniform on 0, 0.05, ..., 0.95.
        areas: for a graph that only numbers its areas, their names in order, or a table of each
            number and its name.
        islands: units without neighbours that a matrix or a neighbour file leaves out.
    """

    area: Tensor
    edges: Tensor
    spectrum: Tensor

    def __init__(
        self,
        graph: GraphLike,
        tau2: Prior | None = None,
        rho: Prior | None = None,
        areas: Areas | None = None,
        islands: Sequence[str | int] = (),
        name: str | None = None,
    ) -> None:
        super().__init__(name)
        self.map, self.default_tau2 = Neighbourhood(graph, areas, islands), tau2 is None
        self.tau2 = Scalar(self.key("tau2"), 1.0 if tau2 is None else tau2)
        rho = Grid(0.0, 0.95, 20) if rho is None else rho
        self.rho = Scalar(self.key("rho"), rho, 0, 1, closed=True)
        self.phi = self.key("spatial_effect")

    def bind(self, panel: Panel, observed: np.ndarray, scale: Scale) -> None:
        self.map.bind(panel, panel.rows(observed))
        self.graph = self.map.graph
        spectrum = np.linalg.eigvalsh(self.graph.laplacian.toarray()).clip(min=0)
        self.keep(edges=self.graph.edges, spectrum=spectrum)
        if self.default_tau2:
            ceiling = self.anchor + 40 * scale.spread[0] ** 2
            self.tau2 = Scalar(self.tau2.entry, Uniform(self.anchor, ceiling))

    def attach(self, rows: Panel) -> None:
        self.keep(area=self.map.place(rows))

    def arguments(self) -> dict[str, object]:
        return super().arguments() | self.map.arguments()

    def sources(self) -> list[object]:
        return [self.map.source, self.map.areas]

    def units(self) -> pd.Index:
        return self.graph.areas

    def draw_prior(self, chains: int, generator: Generator) -> State:
        state = self.tau2.draw_prior(chains, generator) | self.rho.draw_prior(chains, generator)
        basis = self.anchor.new_tensor(np.linalg.eigh(self.graph.laplacian.toarray())[1])
        variances = self.tau2(state)[:, None] / self._eigenvalues(state)
        return state | {
            self.phi: (variances.sqrt() * random.normal(variances, generator)) @ basis.T
        }

    def log_prior(self, state: State) -> Tensor:
        return self.tau2.log_prior(state) + self.rho.log_prior(state) + self.log_field(state)

    def log_field(self, state: State) -> Tensor:
        """(chain,): the log density of phi given tau2 and rho."""
        tau2 = self.tau2(state)
        volume = self._eigenvalues(state).log().sum(1) - len(self.spectrum) * (
            tau2.log() + LOG_TWO_PI
        )
        return 0.5 * (volume - self.energy(state) / tau2)

    def energy(self, state: State) -> Tensor:
        """(chain,): `phi' (rho C + (1 - rho) I) phi`."""
        phi = state[self.phi]
        first, second = (phi.index_select(1, end) for end in self.edges)
        return torch.lerp(phi.square().sum(1), (first - second).square().sum(1), self.rho(state))

    def forward(self, state: State) -> Tensor:
        return state[self.phi].index_select(1, self.area)[..., None]

    def cells(self) -> Tensor:
        return self.area

    def conditional(self, state: State) -> Conditional:
        phi, rho, ends = state[self.phi], self.rho(state)[:, None], self.edges.flatten()
        others = phi.index_select(1, self.edges.flip(0).flatten())
        totals, degrees = (sum_by(x, ends, phi.shape[1]) for x in (others, phi.new_ones(1, 1)))
        weight = rho * degrees + 1 - rho
        law = rho * totals / weight, self.tau2(state)[:, None] / weight
        return Conditional(*(x[:, self.area] for x in law))

    def start(self, residual: Tensor, generator: Generator) -> State:
        chains, areas = len(residual), len(self.spectrum)
        residual = residual[..., 0] - residual[..., 0].mean(1, keepdim=True)
        sizes = sum_by(torch.ones_like(residual), self.area, areas) + 0.5
        means = sum_by(residual, self.area, areas) / sizes
        error = (residual - means[:, self.area]).square().mean(1, keepdim=True).sqrt()
        phi = means + error.clamp(min=1e-6) * sizes.rsqrt() * random.normal(means, generator)
        typical = float(phi.square().mean())
        state = self.tau2.start(chains, generator, typical / 4, typical * 4)
        return state | self.rho.start(chains, generator, 0.01, 0.95) | {self.phi: phi}

    def moves(self, likelihood: Likelihood) -> Moves:
        return LerouxMoves(self, likelihood).all()

    def variables(self) -> list[Variable]:
        field = Variable(self.phi, {self.key("unit"): list(self.graph.areas)}, monitored=False)
        return [*self.tau2.variables(), *self.rho.variables(), field]

    def priors(self) -> dict[str, str]:
        return self.tau2.priors() | self.rho.priors()

    def notes(self) -> list[str]:
        return self.map.notes()

    def _eigenvalues(self, state: State) -> Tensor:
        return 1 + self.rho(state)[:, None] * (self.spectrum - 1)
