"""Counts with their exposures and censoring, checked."""

from dataclasses import dataclass
from numbers import Real
from typing import NamedTuple

import numpy as np

from bnpts.data.panel import Panel
from bnpts.data.table import SUPPRESSED
from bnpts.errors import InputError

Bounds = tuple[float | str, float | str]


class CountRows(NamedTuple):
    """`values` holds the counts, and for a `censored` row a count within its `bounds` (row, 2)."""

    values: np.ndarray
    exposure: np.ndarray
    censored: np.ndarray
    bounds: np.ndarray

    @property
    def informative(self) -> np.ndarray:
        """No cases among no people say nothing of the rate."""
        return ~np.isnan(self.values) & (self.exposure > 0)


@dataclass(frozen=True)
class Counts:
    """The columns to read."""

    response: str
    exposure: str | None
    censored: Bounds | None

    def __post_init__(self) -> None:
        bounds = (0, 0) if self.censored is None else self.censored
        pair = isinstance(bounds, tuple | list) and len(bounds) == 2
        if not (pair and all(isinstance(end, str | Real) for end in bounds)):
            raise InputError(f"`censored` is (lower, upper), numbers or columns, not {bounds!r}.")

    @property
    def others(self) -> list[str]:
        """The columns besides the response."""
        return [name for name in (self.exposure, *(self.censored or ())) if isinstance(name, str)]

    def read(self, panel: Panel) -> CountRows:
        values = panel.numbers(self.response)
        panel.refuse(self.response, values < 0, "is negative", "Leave an unknown count empty.")
        remedy = "Give counts, not rates, and name the population with `exposure=`."
        panel.refuse(self.response, values % 1 > 0, "is not a whole number", remedy)
        exposed = self.exposure is None or ~np.isnan(panel.numbers(self.exposure))
        bounds = self._bounds(panel, np.isnan(values) & exposed)
        censored = ~np.isnan(bounds).any(1)
        lower, upper = bounds.T
        values = np.where(censored, np.minimum((lower + upper) / 2, 2 * lower + 10), values)
        return CountRows(values, self._exposure(panel, values), censored, bounds)

    def _exposure(self, panel: Panel, values: np.ndarray) -> np.ndarray:
        if self.exposure is None:
            return np.ones(len(panel))
        exposure = panel.numbers(self.exposure)
        remedy = f"Give a positive exposure, or leave {self.response!r} empty there."
        missing = np.isnan(exposure) & ~np.isnan(values)
        panel.refuse(self.exposure, missing, "is missing beside a count", remedy)
        wrong = (exposure < 0) | ((exposure == 0) & (values > 0))
        panel.refuse(self.exposure, wrong, "is not positive", remedy)
        return exposure

    def _bounds(self, panel: Panel, empty: np.ndarray) -> np.ndarray:
        """The user's bounds hold for empty and suppressed cells, never for one marked missing."""
        bounds = np.full((len(panel), 2), np.nan)
        text = panel.column(self.response)[empty].astype(object).fillna("").astype(str)
        stated = text.str.extract(SUPPRESSED)
        hidden, empty = np.zeros_like(empty), empty.copy()
        hidden[empty] = text.str.fullmatch(SUPPRESSED).to_numpy(bool)
        below = stated[3].astype(float) - stated[2].isna()
        bounds[empty, 0] = stated[0].astype(float).fillna(0 * below)
        bounds[empty, 1] = stated[1].astype(float).fillna(below)
        empty[empty] = (text.str.casefold() != "missing").to_numpy() & below.isna().to_numpy()
        for side, end in enumerate(self.censored or ()):
            given = panel.numbers(end, infinite=side == 1) if isinstance(end, str) else end
            bounds[:, side] = np.where(empty, given, bounds[:, side])
        ends = enumerate(self.censored or ())
        columns = [side for side, end in ends if isinstance(end, str)]
        if len(columns) == 1:  # the column alone says which rows are censored
            bounds[np.isnan(bounds[:, columns[0]])] = np.nan
        lower, upper = bounds.T
        remedy = "State what it hides, as in `censored=(1, 9)`."
        panel.refuse(
            self.response, hidden & np.isnan(upper), "is suppressed at no stated limit", remedy
        )
        wrong = (lower < 0) | (upper < lower) | (np.isnan(lower) != np.isnan(upper))
        wrong |= (np.floor(bounds) < bounds).any(1)
        remedy = f"Check `censored={self.censored}`: whole numbers with 0 <= lower <= upper."
        panel.refuse(self.response, wrong, "has unusable censoring bounds", remedy)
        return bounds
