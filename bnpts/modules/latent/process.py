"""The interface of a latent process."""

from typing import Literal

import numpy as np
from torch import Generator, Tensor

from bnpts.data.panel import Panel
from bnpts.gibbs import State
from bnpts.modules.part import Part
from bnpts.modules.scalar import start_scalars
from bnpts.numerics.markov import GaussianChain
from bnpts.numerics.paths import PathLaw


class Process(Part):
    """A Gaussian process, N(0, 1) at each position. Positions run by time, `per_time` to each."""

    clock: Literal["grid", "continuous"] | None = "grid"
    markov = True
    """Whether its law is a `GaussianChain`, which a particle filter can follow."""
    per_time = 1
    times: int

    def bind(self, panel: Panel, items: Panel) -> None:
        """Learn what it needs from the table, of which `items` are fitted."""

    def attach(self, items: Panel) -> np.ndarray:
        """Cover the fitted times and those of `items`, and return each item's position."""
        items.grid_size(type(self).__name__, "use ContinuousTime(), which needs no grid")
        self.times = len(items.points)
        return items.times

    def footprint(self) -> int:
        """The further numbers that it holds for each value of a path, if its law is dense."""
        return 0

    def start(self, chains: int, generator: Generator) -> State:
        """Dispersed starting values of them."""
        return start_scalars(self.scalars(), chains, generator, -0.95, 0.95)

    def forward(self, state: State) -> PathLaw:
        """The prior of the paths, which broadcasts to (chain, path, position)."""
        raise NotImplementedError

    def extend(self, state: State, paths: Tensor, generator: Generator) -> Tensor:
        """`paths`, drawn on to the positions that are attached."""
        law = self(state)
        assert isinstance(law, GaussianChain)
        return law.extend(paths, (paths.shape[1], self.times), generator)

    def correlation(self, state: State) -> Tensor:
        """(chain,): that of the first two times."""
        return self(state).slope[:, 0, 1]
