"""Binning: approximate a smooth function's sum over many values from a few knots."""

import numpy as np


def choose_knots(y: np.ndarray, about: float) -> np.ndarray:
    """Indices of sorted knots in `y`, evenly spaced in cumulative sqrt(gap) to cover the tails."""
    values, rows = np.unique(y, return_index=True)
    gaps = np.sqrt(np.diff(values))
    for _ in range(3):  # a wide gap needs only a knot at each end
        gaps = np.minimum(gaps / (gaps.sum() or 1) * about, 1)
    crossed = np.diff(gaps.cumsum().astype(int), prepend=0) > 0
    return rows[np.append(True, crossed) | np.append(gaps == 1, True)]


def interpolate(y: np.ndarray, knots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(3, value) indices and weights: `f(y)` is about the sum of `weights * f(knots[index])`.

    It is quadratic, through the two knots around each value and the farther of the next two.
    """
    if len(knots) < 3:
        return np.searchsorted(knots, y)[None].clip(max=len(knots) - 1), np.ones((1, len(y)))
    low = (np.searchsorted(knots, y, "right") - 1).clip(0, len(knots) - 2)
    gaps = np.pad(np.diff(knots), 1)
    index = np.stack([low, low + 1, np.where(gaps[low] > gaps[low + 2], low - 1, low + 2)])
    own, one, other = (np.roll(knots[index], turn, 0) for turn in range(3))
    return index, (y - one) / (own - one) * (y - other) / (own - other)
