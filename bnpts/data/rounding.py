"""The intervals that rounded values stand for."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from bnpts.errors import InputError

RoundingStep = float | Literal["auto"]

SAME = 1e-4
"""Values within this share of their spread are one value. Arithmetic leaves such differences."""
REPEATS, REPEATED_SHARE = 4, 0.1
"""A column is rounded if this share of its rows have a value that occurs so many times."""
WIDENING = 1.9
"""A gap over this many times the one beside it has skipped a value. Logs widen by at most 1.71."""


def check_step(step: RoundingStep) -> RoundingStep:
    if not (step == "auto" or (isinstance(step, int | float) and 0 <= step < np.inf)):
        raise InputError(f"`rounding` is 'auto', a step such as 0.1, or 0 for none, not {step!r}.")
    return step


@dataclass(frozen=True)
class Rounding:
    """Either one `step` for all values, or the `edges` (value, 2) of each of the tied `values`."""

    step: float
    values: np.ndarray
    edges: np.ndarray
    tolerance: float

    @classmethod
    def learn(cls, y: np.ndarray, spread: float, step: RoundingStep) -> "Rounding":
        """A tied value reaches halfway to its neighbours, whatever scale it was rounded on."""
        tolerance = SAME * spread
        none = cls(0.0 if step == "auto" else step, np.zeros(0), np.zeros((0, 2)), tolerance)
        if step != "auto" or not len(y):
            return none
        # The odd offset keeps the bins' borders away from round numbers.
        bins = np.floor((y - np.median(y)) / tolerance + 1 / np.pi)
        _, first, counts = np.unique(bins, return_index=True, return_counts=True)
        values = y[first]
        if len(values) < 3:
            return none
        edges = _edges(values)
        tied = (counts > 1) & (edges[:, 1] - edges[:, 0] > 5 * tolerance)
        if counts[tied & (counts >= REPEATS)].sum() < REPEATED_SHARE * len(y):
            return none
        return cls(0.0, values[tied], edges[tied], tolerance)

    def bounds(self, y: np.ndarray) -> np.ndarray:
        """(row, 2), NaN for a value that is exact."""
        if not len(self.values):
            return y[:, None] + np.array([-0.5, 0.5]) * (self.step or np.nan)
        near = np.searchsorted(self.values, y - self.tolerance).clip(max=len(self.values) - 1)
        same = abs(y - self.values[near]) <= self.tolerance
        return np.where(same[:, None], self.edges[near], np.nan)


def _edges(values: np.ndarray) -> np.ndarray:
    """Across a gap that skips values, each side reaches only as far as the steps near it."""
    gaps = np.diff(values)
    ramp = np.log(WIDENING) * np.arange(len(gaps))
    # The narrowest of the gaps to each side, after each has widened by the most allowed.
    before = np.exp(np.minimum.accumulate(np.log(gaps) - ramp) + ramp)
    after = np.exp(np.minimum.accumulate((np.log(gaps) + ramp)[::-1])[::-1] - ramp)
    allowed = np.minimum(before, after)
    reach = np.pad(np.where(allowed < 0.999 * gaps, allowed / WIDENING, gaps) / 2, 1, "edge")
    return np.stack([values - reach[:-1], values + reach[1:]], 1)
