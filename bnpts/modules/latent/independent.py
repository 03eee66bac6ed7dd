"""No dependence between times."""

import numpy as np

from bnpts.data.panel import Panel
from bnpts.gibbs import State
from bnpts.modules.latent.process import Process
from bnpts.numerics.markov import GaussianChain


class Independent(Process):
    """`eps[t] ~ N(0, 1)`, independently. Times still share their atoms, and need no grid."""

    clock = None

    def __init__(self, name: str | None = None) -> None:
        super().__init__(name)

    def attach(self, items: Panel) -> np.ndarray:
        self.times = len(items.points)
        return items.times

    def forward(self, state: State) -> GaussianChain:
        chains = max(len(value) for value in state.values())
        return GaussianChain.stationary(self.anchor.new_zeros(chains, 1, self.times - 1))
