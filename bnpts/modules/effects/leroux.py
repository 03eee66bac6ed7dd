"""Leroux's conditional autoregression over a graph of areas."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from torch import Tensor
from torch.distributions import Uniform

from bnpts.data.graph import Areas, GraphLike
from bnpts.data.panel import Panel
from bnpts.gibbs import State
from bnpts.modules.distributions import Grid
from bnpts.modules.effects.base import Effect, Scale
from bnpts.modules.neighbourhood import Neighbourhood
from bnpts.modules.scalar import Prior, Scalar
from bnpts.numerics.design import DesignMatrix
from bnpts.numerics.structure import Structure

SMALL_MAP = 4000
"""Up to so many areas, eigenvalues are a cheaper way to the determinant than a factorisation."""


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

    by_unit, noun = True, "area"
    map: Neighbourhood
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
        super().__init__("spatial_effect", name)
        self.map, self.default_tau2 = Neighbourhood(graph, areas, islands), tau2 is None
        self.tau2 = Scalar(self.key("tau2"), 1.0 if tau2 is None else tau2)
        rho = Grid(0.0, 0.95, 20) if rho is None else rho
        self.rho = Scalar(self.key("rho"), rho, 0, 1, closed=True)

    def bind(self, panel: Panel, observed: np.ndarray, scale: Scale) -> None:
        self.map.bind(panel, panel.rows(observed))
        graph = self.map.graph
        self.axes = {self.key("unit"): list(graph.areas)}
        self.structure = Structure(graph.laplacian, sparse.eye_array(len(graph.areas)))
        if len(graph.areas) <= SMALL_MAP:
            self.keep(spectrum=np.linalg.eigvalsh(graph.laplacian.toarray()).clip(min=0))
        if self.default_tau2:
            ceiling = self.anchor + 40 * scale.spread[0] ** 2
            self.tau2 = Scalar(self.tau2.entry, Uniform(self.anchor, ceiling))

    def attach(self, rows: Panel) -> None:
        self.design = DesignMatrix(self.map.place(rows), self.structure.size)

    def precision(self, state: State) -> Tensor:
        rho, tau2 = self.rho(state), self.tau2(state)
        return self.structure(rho / tau2, (1 - rho) / tau2)

    def log_determinant(self, state: State) -> Tensor:
        if self.structure.size > SMALL_MAP:
            return super().log_determinant(state)
        eigenvalues = 1 + self.rho(state)[:, None] * (self.spectrum - 1)
        return (eigenvalues / self.tau2(state)[:, None]).log().sum(1)
