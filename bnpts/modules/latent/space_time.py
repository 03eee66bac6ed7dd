"""A process over areas and times."""

from collections.abc import Sequence

import numpy as np
from torch import Generator, Tensor
from torch.distributions import Uniform
from torch.nn.functional import pad

from bnpts.data.graph import Areas, GraphLike
from bnpts.data.panel import Panel
from bnpts.errors import InputError
from bnpts.gibbs import State
from bnpts.modules.latent.ar1 import AR1
from bnpts.modules.neighbourhood import Neighbourhood
from bnpts.modules.scalar import Prior, Scalar
from bnpts.numerics import random
from bnpts.numerics.markov import GaussianChain
from bnpts.numerics.paths import FieldPaths

MAX_AREAS = 4000


class SpaceTime(AR1):
    """Each area has its own sticks, correlated with its neighbours', so they share clusters.

    The correlation is that of an AR(1) in time, times that of a Leroux field over the areas,
    whose precision is `rho C + (1 - rho) I`.

    Args:
        graph, areas, islands: as for `LerouxCAR`.
        psi, rho: by default Uniform(-1, 1) and Uniform(0, 1). In the posterior, rho is "stick_rho".
    """

    markov, by_unit = False, True
    map: Neighbourhood
    basis: Tensor
    spectrum: Tensor

    def __init__(
        self,
        graph: GraphLike,
        psi: Prior | None = None,
        rho: Prior | None = None,
        areas: Areas | None = None,
        islands: Sequence[str | int] = (),
        name: str | None = None,
    ) -> None:
        super().__init__(psi, name)
        self.map = Neighbourhood(graph, areas, islands)
        rho = Uniform(0.0, 1.0) if rho is None else rho
        self.rho = Scalar(self.key("stick_rho"), rho, 0, 1, closed=True)

    def bind(self, panel: Panel, items: Panel) -> None:
        self.map.bind(panel, items)
        self.per_time = len(self.map.graph.areas)
        if self.per_time > MAX_AREAS:
            raise InputError(f"SpaceTime takes at most {MAX_AREAS:,} areas. Use LerouxCAR.")
        spectrum, basis = np.linalg.eigh(self.map.graph.laplacian.toarray())
        self.keep(spectrum=spectrum.clip(min=0), basis=basis)

    def attach(self, items: Panel) -> np.ndarray:
        return super().attach(items) * self.per_time + self.map.place(items)

    def forward(self, state: State) -> FieldPaths:  # type: ignore[override]
        variances = (1 + self.rho(state)[:, None] * (self.spectrum - 1)).reciprocal()
        time = super().forward(state)
        scale = time.scale[:, :, None] * variances.sqrt()[:, None, :, None]
        size = (variances @ self.basis.square().T).sqrt()[:, None, None]
        return FieldPaths(
            GaussianChain(time.slope[:, :, None], time.intercept, scale), self.basis, size
        )

    def extend(self, state: State, paths: Tensor, generator: Generator) -> Tensor:
        law, known = self(state), paths.shape[2]
        noise = law.to_standard(pad(paths, (0, self.times * self.per_time - known)))
        noise[..., known:] = random.normal(noise[..., known:], generator)
        return law.from_standard(noise)

    def correlation(self, state: State) -> Tensor:
        return self.psi(state)
