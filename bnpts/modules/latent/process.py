"""The interface of a latent process."""

from torch import Generator

from bnpts.data.panel import Panel
from bnpts.gibbs import State
from bnpts.modules.part import Part
from bnpts.modules.scalar import Scalar
from bnpts.numerics.markov import GaussianChain


class Process(Part):
    """A Gaussian process over time, N(0, 1) at each time. Every stick has its own path."""

    times: int

    def attach(self, items: Panel) -> None:
        self.times = max(items.grid_size(type(self).__name__), int(items.times.max()) + 1)

    def scalars(self) -> list[Scalar]:
        """Its hyperparameters."""
        raise NotImplementedError

    def start(self, chains: int, generator: Generator) -> State:
        """Dispersed starting values of them."""
        raise NotImplementedError

    def forward(self, state: State) -> GaussianChain:
        """The prior of the paths, which broadcasts to (chain, stick, time)."""
        raise NotImplementedError
