"""The Ornstein-Uhlenbeck process."""

import numpy as np
import torch
from torch import Generator, Tensor
from torch.nn.functional import pad

from bnpts.data.panel import Panel
from bnpts.gibbs import State
from bnpts.modules.distributions import LogUniform
from bnpts.modules.latent.process import Process
from bnpts.modules.scalar import Prior, Scalar
from bnpts.numerics import random
from bnpts.numerics.markov import GaussianChain, Sites

CERTAIN = 1e24


class ContinuousTime(Process):
    """Times s and t have the correlation `exp(-|s - t| / memory)`, so they need no grid.

    Args:
        memory: in the time column's units or, for dates, in days or months as they are read. By
            default log-uniform, from a tenth of the median gap to 100 times the data's span.
    """

    clock = "continuous"
    gaps: Tensor
    order: Tensor

    def __init__(self, memory: Prior | None = None, name: str | None = None) -> None:
        super().__init__(name)
        self.default = memory is None
        self.memory = Scalar(self.key("memory"), 1.0 if memory is None else memory)

    def bind(self, panel: Panel, items: Panel) -> None:
        self.gap = panel.timeline.usual_step
        self.span = max(float(np.ptp(panel.timeline.points)), self.gap)
        if self.default:
            self.memory = Scalar(self.memory.entry, LogUniform(self.gap / 10, 100 * self.span))

    def attach(self, items: Panel) -> np.ndarray:
        order, self.times = np.argsort(items.points), len(items.points)
        self.keep(gaps=np.diff(items.points[order]), order=order)
        return items.times

    def start(self, chains: int, generator: Generator) -> State:
        return self.memory.start(chains, generator, self.gap, 3 * self.span)

    def forward(self, state: State) -> GaussianChain:
        """The chain over sorted times. Positions differ in order if new times lie between old."""
        decay = self.gaps / self.memory(state)[:, None, None]
        scale = pad((-torch.expm1(-2 * decay)).sqrt(), (1, 0), value=1.0)
        return GaussianChain(pad((-decay).exp(), (1, 0)), decay.new_zeros(self.times), scale)

    def extend(self, state: State, paths: Tensor, generator: Generator) -> Tensor:
        if not (new := self.times - paths.shape[2]):
            return paths
        precision, shift = (pad(CERTAIN * x, (0, new)) for x in (torch.ones_like(paths), paths))
        bridge = self(state).given(Sites(precision[..., self.order], shift[..., self.order]))
        return bridge.from_standard(random.normal(shift, generator))[..., self.order.argsort()]
