"""Counts with their exposures and censoring, checked."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bnpts.data.censoring import Bounds, Censoring
from bnpts.data.panel import Panel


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

    exposure: str | None
    censoring: Censoring

    @classmethod
    def of(cls, response: str, exposure: str | None, censored: Bounds | None = None) -> "Counts":
        return cls(exposure, Censoring(response, censored, counts=True))

    @property
    def response(self) -> str:
        return self.censoring.response

    @property
    def others(self) -> list[str]:
        """The columns besides the response."""
        return [*filter(None, [self.exposure]), *self.censoring.columns]

    def read(self, panel: Panel) -> CountRows:
        values = panel.numbers(self.response)
        panel.refuse(self.response, values < 0, "is negative", "Leave an unknown count empty.")
        remedy = "Give counts, not rates, and name the population with `exposure=`."
        panel.refuse(self.response, values % 1 > 0, "is not a whole number", remedy)
        exposed = self.exposure is None or ~np.isnan(panel.numbers(self.exposure))
        bounds = self.censoring.bounds(panel, np.isnan(values) & exposed)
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
