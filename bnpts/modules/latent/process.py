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
    """A Gaussian process with N(0, 1) margins at positions (time, `per_time`), flattened."""

    clock: Literal["grid", "continuous"] | None = "grid"
    markov = True
    """Whether its prior is a `GaussianChain`, as the particle filter requires."""
    per_time = 1
    times: int

    def bind(self, panel: Panel, items: Panel) -> None:
        """Resolve default priors from the whole table and from the fitted `items`."""

    def attach(self, items: Panel) -> np.ndarray:
        """Cover the fitted times and those of `items`, and return each item's position."""
        items.grid_size(type(self).__name__, "use ContinuousTime(), which needs no grid")
        self.times = len(items.points)
        return items.times

    def footprint(self) -> int:
        """Extra working memory, in numbers per path value, for a dense covariance."""
        return 0

    def start(self, chains: int, generator: Generator) -> State:
        """Dispersed starting values of its hyperparameters."""
        return start_scalars(self.scalars(), chains, generator, -0.95, 0.95)

    def forward(self, state: State) -> PathLaw:
        """The prior of the paths, which broadcasts to (chain, path, position)."""
        raise NotImplementedError

    def extend(self, state: State, paths: Tensor, generator: Generator) -> Tensor:
        """Extend `paths` to the attached positions, by a draw from the conditional prior."""
        law = self(state)
        assert isinstance(law, GaussianChain)
        return law.extend(paths, (paths.shape[1], self.times), generator)

    def correlation(self, state: State) -> Tensor:
        """(chain,): the correlation between the first two times."""
        return self(state).slope[:, 0, 1]
