"""Normal responses that are rounded or censored, and so are imputed within their bounds."""

import numpy as np
import torch
from scipy import stats
from torch import Generator, Tensor

from bnpts.gibbs import State
from bnpts.numerics import truncated
from bnpts.numerics.buffers import Buffered

ENDLESS = 1e300
"""Stands for no bound, since a state must be finite."""
GOLDEN = (5**0.5 - 1) / 2
"""Any run of its multiples, modulo 1, covers the unit interval evenly."""


class Intervals(Buffered):
    """The `rows` of one response that are known only to lie within `bounds` (row, 2).

    The state holds the bounds under `entry`, as it does all data, and a value within them as the
    response. Given those values every other step is that of exact data.
    """

    rows: Tensor
    bounds: Tensor
    log_width: Tensor

    def __init__(self, entry: str, rounded: np.ndarray, censored: np.ndarray, blind: bool) -> None:
        """Both sets of bounds cover all rows, with NaN where they do not apply."""
        super().__init__()
        bounds = np.where(np.isnan(censored), rounded, censored)
        rows = np.flatnonzero(~np.isnan(bounds[:, 0]) & (not blind))
        self.entry, self.censored = entry, int((~np.isnan(censored[:, 0])).sum())
        self.keep(rows=rows, bounds=bounds[rows].clip(-ENDLESS, ENDLESS))
        # Over its width, a rounded value's probability is on the scale of an exact one's density.
        self.keep(log_width=np.nan_to_num(np.log(rounded[rows, 1] - rounded[rows, 0])))

    def __len__(self) -> int:
        return len(self.rows)

    def for_all(self, rows: int) -> Tensor:
        """(row, 2): the bounds, with NaN for the other rows."""
        return self.bounds.new_full((rows, 2), torch.nan).index_copy(0, self.rows, self.bounds)

    def data(self) -> State:
        return {self.entry: self.bounds[None]} if len(self) else {}

    def report(self, y: Tensor) -> State:
        """`data` for simulated values: whether each is below, within or above its bounds."""
        if not len(self):
            return {}
        value, (lower, upper) = y[:, self.rows], self.bounds.T
        first = torch.where(value > upper, upper, lower.where(value >= lower, -ENDLESS))
        last = torch.where(value < lower, lower, upper.where(value <= upper, ENDLESS))
        return {self.entry: torch.stack([first, last], -1)}

    def impute(
        self, state: State, y: Tensor, mean: Tensor, deviation: Tensor, generator: Generator
    ) -> Tensor:
        """`y` (chain, row), with its own rows drawn from Normals that are given for all rows."""
        mean, deviation = mean[:, self.rows], deviation[:, self.rows]
        lower, upper = state[self.entry].unbind(-1)
        z = truncated.draw((lower - mean) / deviation, (upper - mean) / deviation, generator)
        drawn = torch.addcmul(mean, deviation, z).clamp(lower, upper)
        return y.expand(len(drawn), -1).index_copy(1, self.rows, drawn)

    def integrate(self, state: State, table: Tensor, mean: Tensor, deviation: Tensor) -> Tensor:
        """A (chain, component, row) `table` of densities, with its own rows' probabilities."""
        if not len(self):
            return table
        mean, deviation = (x.expand_as(table)[..., self.rows] for x in (mean, deviation))
        lower, upper = state[self.entry][:, None].unbind(-1)
        mass = truncated.log_mass((lower - mean) / deviation, (upper - mean) / deviation)
        return table.index_copy(2, self.rows, (mass - self.log_width).to(table.dtype))

    def describe(self, name: str) -> list[str]:
        rounded = len(self) - self.censored
        return [
            f"{count:,} values of {name!r} {words}"
            for count, words in [
                (self.censored, "are censored"),
                (rounded, "are taken as rounded, and so as intervals"),
            ]
            if count
        ]


def beyond_limits(y: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """`y`, with values that stand at a limit spread beyond it, as the best-fitting Normal would.

    Left at the limit they would understate the spread, which sets the default priors.
    """
    below, above = np.isneginf(bounds[:, 0]), np.isposinf(bounds[:, 1])
    hidden = below | above
    if not hidden.any() or hidden.all() or not np.ptp(y):
        return y
    z = (y - y.mean()) / y.std()
    sample = stats.CensoredData(z[~hidden], left=z[below], right=z[above])
    # The search stalls if begun at 0. Rounded, it gives the same priors wherever a result opens.
    mean, deviation = np.round(stats.norm.fit(sample, loc=1, scale=2), 1)
    deviation = max(deviation, 1)  # it is 0 if the few exact values tie
    limits, levels = (z - mean) / deviation, np.empty_like(y)
    for side in (below, above):  # by limit and then evenly, whatever the order of the rows
        rows = np.flatnonzero(side)[np.argsort(y[side])]
        levels[rows] = np.arange(1, len(rows) + 1) * GOLDEN % 1
    ends = np.where(below, -np.inf, limits)[hidden], np.where(above, np.inf, limits)[hidden]
    z[hidden] = mean + deviation * stats.truncnorm.ppf(levels[hidden], *ends)
    return np.where(hidden, y.mean() + y.std() * z, y)
