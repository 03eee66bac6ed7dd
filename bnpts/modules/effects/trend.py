"""A local linear trend shared by all units."""

import numpy as np
from torch import Generator, Tensor
from torch.distributions import HalfNormal

from bnpts.data.panel import Panel
from bnpts.errors import InputError
from bnpts.gibbs import State
from bnpts.modules.effects.base import Effect, Scale
from bnpts.modules.scalar import Prior, Scalar
from bnpts.numerics.design import DesignMatrix
from bnpts.numerics.gaussian import cholesky, extend, inverse, log_diagonal
from bnpts.numerics.structure import Structure

MAX_TIMES = 500


class Trend(Effect):
    """`f[t] = f[t-1] + b[t] + N(0, level^2)`, with the slope `b[t] = b[t-1] + N(0, slope^2)`.

    The slopes are integrated out, which leaves a dense Gaussian over at most 500 times. The first
    value and the first slope have a standard deviation of half the location's spread.

    Args:
        level, slope: by default half-Normal, at 0.25 and 0.1 times the location's spread.
    """

    clock = "grid"
    covariances: Tensor

    def __init__(
        self, level: Prior | None = None, slope: Prior | None = None, name: str | None = None
    ) -> None:
        super().__init__("trend", name)
        self.given = level, slope
        self.level = Scalar(self.key("trend_level"), 1.0 if level is None else level)
        self.slope = Scalar(self.key("trend_slope"), 1.0 if slope is None else slope, closed=True)

    def bind(self, panel: Panel, observed: np.ndarray, scale: Scale) -> None:
        if panel.grid_size("Trend") > MAX_TIMES:
            raise InputError(f"Trend takes at most {MAX_TIMES} times. Use a longer time step.")
        self.axes, self.spread = {"time": list(panel.timeline.labels)}, float(scale.spread[0])
        if self.given[0] is None:
            self.level = Scalar(self.level.entry, HalfNormal(self.anchor + 0.25 * self.spread))
        if self.given[1] is None:
            self.slope = Scalar(self.slope.entry, HalfNormal(self.anchor + 0.1 * self.spread))

    def attach(self, rows: Panel) -> None:
        t = np.arange(len(rows.points), dtype=float)
        ramps = np.maximum(t[:, None] - t[1:], 0)  # the effect of each change of slope
        first = (self.spread / 2) ** 2 * (1 + np.outer(t, t))
        self.keep(covariances=np.stack([first, np.minimum.outer(t, t), ramps @ ramps.T]))
        self.design, self.structure = (
            DesignMatrix(rows.times, len(t)),
            Structure(np.ones_like(first)),
        )

    def precision(self, state: State) -> Tensor:
        return inverse(self._covariance(state)).flatten(1)

    def log_determinant(self, state: State) -> Tensor:
        return -2 * log_diagonal(cholesky(self._covariance(state)))

    def project(self, state: State, generator: Generator) -> State:
        """From the covariance, which stays accurate over a long horizon."""
        return {self.entry: extend(self._covariance(state), state[self.entry], generator)}

    def _covariance(self, state: State) -> Tensor:
        level, slope = (x(state).square()[:, None, None] for x in (self.level, self.slope))
        return self.covariances[0] + level * self.covariances[1] + slope * self.covariances[2]
