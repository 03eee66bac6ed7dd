"""Kernels for counts among an exposure, with a Normal base on the link's scale."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.distributions import Normal

from bnpts.data.censoring import Bounds
from bnpts.data.counts import Counts
from bnpts.data.panel import Panel
from bnpts.data.table import is_censored
from bnpts.gibbs import State
from bnpts.modules.effects.base import Effect
from bnpts.modules.kernels.base import Display
from bnpts.modules.kernels.location import LocationKernel, LocationLikelihood
from bnpts.modules.kernels.rows import Given


class CountKernel(LocationKernel):
    """The location is a log rate, per unit of `exposure`. Without that column, the exposure is 1.

    Args:
        base: a Normal. By default it is centred on the pooled rate, with a standard deviation of 1
            or twice that of the rows' own log rates, whichever is more.
    """

    counts_events = True
    placeholder = 1.0
    spread = 0.5  # a log rate or a log odds has no units to scale to
    location_name = "log rate"

    def __init__(
        self,
        response: str,
        exposure: str | None = None,
        base: Normal | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(response, base, name)
        self.exposure_column = exposure
        self._read_with(None)

    def mean(self, given: Given) -> Tensor:
        return given.exposure * self._rate(given.location)

    def guess(self, y: Tensor, exposure: Tensor) -> Tensor:
        """The row's own rate, shrunk by half a case towards the pooled one."""
        return self._link((y + 0.5) / (exposure + 0.5 / self.pooled))

    def observed(self, panel: Panel) -> np.ndarray:
        if not self.censors:
            name, remedy = self.responses[0], "Use a PoissonKernel, which can censor."
            panel.refuse(name, is_censored(panel.column(name)), "is suppressed", remedy)
        return self.counts.read(panel).informative

    def resolve(self, rows: Panel) -> None:
        y, exposure = map(torch.tensor, self.counts.read(rows)[:2])
        self.pooled = self._pool(float(y.sum()), float(exposure.sum()))
        width = max(1, 2 * float(self.guess(y, exposure).std(correction=0)))
        default = float(self._link(self.anchor + self.pooled)), width
        self.prior_mean, self.prior_scale = self.given_base or default

    def on(self, rows: Panel, effects: Sequence[Effect], blind: bool) -> "CountLikelihood":
        return CountLikelihood(self, rows, effects, blind)

    def atom_values(self, state: State) -> State:
        others = {name: state[name] for name in self.atoms[1:]}
        return {"rate": self._rate(state[self.locations])} | others

    def _read_with(self, censored: Bounds | None) -> None:
        self.counts = Counts.of(self.responses[0], self.exposure_column, censored)
        self.inputs = self.counts.others

    def _pool(self, events: float, exposure: float) -> float:
        return (events + 0.5) / exposure

    _link, _rate = staticmethod(torch.log), staticmethod(torch.exp)


class CountLikelihood(LocationLikelihood):
    kernel: CountKernel

    def display(self, state: State) -> Display:
        label = f"{self.kernel.location_name} of {self.kernel.responses[0]}"
        return super().display(state)._replace(label=label, values=self.guesses(state))

    def scored_as(self) -> dict[str, object]:
        lower, upper = self.kernel.counts.read(self.rows).bounds.T
        return {"<item>": "count", "<lower>": lower, "<upper>": upper}
