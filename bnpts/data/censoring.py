"""Responses that are known only to lie within bounds."""

from dataclasses import dataclass
from numbers import Real

import numpy as np
import pandas as pd

from bnpts.data.panel import Panel
from bnpts.data.table import NUMBER, is_censored, parse_numbers
from bnpts.errors import InputError

Bounds = tuple[float | str | None, float | str | None]


@dataclass(frozen=True)
class Censoring:
    """A cell states its own bounds, as `<0.5` does, or takes those `given`.

    Args:
        given: each a number, a column, or None for no bound on that side.
        counts: whether values are whole and not negative, so that `<16` is 0 to 15.
    """

    response: str
    given: Bounds | None
    counts: bool = False

    def __post_init__(self) -> None:
        ends = (0, 0) if self.given is None else self.given
        pair = isinstance(ends, tuple | list) and len(ends) == 2 and tuple(ends) != (None, None)
        if not (pair and all(isinstance(end, str | Real | None) for end in ends)):
            raise InputError(f"`censored` is (lower, upper), numbers or columns, not {ends!r}.")

    @property
    def columns(self) -> list[str]:
        return [end for end in self.given or () if isinstance(end, str)]

    def bounds(self, panel: Panel, blank: np.ndarray) -> np.ndarray:
        """(row, 2) for the `blank` rows that are censored, both ends included. NaN elsewhere."""
        cells = panel.column(self.response)[blank]
        text = cells.astype(object).where(cells.notna(), "").astype(str).str.casefold()
        bounds, marked = np.full((len(panel), 2), np.nan), np.zeros_like(blank)
        bounds[blank], marked[blank] = self._stated(text), is_censored(cells)
        if self.given is not None:
            # An export's `Suppressed 0-15` is our reading of its footer, which the user overrules.
            unstated = np.isnan(bounds[blank, 0]) | text.str.startswith("suppressed").to_numpy(bool)
            rows = np.flatnonzero(blank)[unstated & (text != "missing").to_numpy(bool)]
            bounds[rows] = self._given(panel)[rows]
        lower, upper = bounds.T
        example = "(1, 9)" if self.counts else "(None, 0.5)"
        remedy = f"State what it hides, as in `censored={example}`."
        fault = f"is {'suppressed' if self.counts else 'censored'} at no stated limit"
        panel.refuse(self.response, marked & np.isnan(upper), fault, remedy)
        wrong = (upper <= lower) | (np.isnan(lower) != np.isnan(upper))
        remedy = "The lower must be under the upper."
        if self.counts:
            wrong = wrong & (upper != lower) | (lower < 0) | (np.floor(bounds) < bounds).any(1)
            remedy = "They are whole numbers with 0 <= lower <= upper."
        panel.refuse(self.response, wrong, "has unusable censoring bounds", remedy)
        return bounds

    @property
    def _widest(self) -> tuple[float, float]:
        return 0 if self.counts else -np.inf, np.inf

    def _stated(self, text: pd.Series) -> np.ndarray:
        def number(pattern: str) -> np.ndarray:
            found = text.str.extract(f"^(?:suppressed )?{pattern.format(NUMBER)}$")[0]
            return parse_numbers(found.astype(object))

        gap = 1 if self.counts else 0
        lower = np.fmax.reduce(
            [
                number(r">\s*({0})") + gap,
                number(r"(?:>=|≥)\s*({0})"),
                number(r"({0})\s*(?:\+|(?:-|\u2013|to)\s*{0})"),
            ]
        )
        upper = np.fmax.reduce(
            [
                number(r"<\s*({0})") - gap,
                number(r"(?:<=|≤)\s*({0})"),
                number(r"{0}\s*(?:-|\u2013|to)\s*({0})"),
            ]
        )
        stated = np.stack([lower, upper], 1)
        open_end = np.isnan(stated) & ~np.isnan(stated[:, ::-1])
        return np.where(open_end, self._widest, stated)

    def _given(self, panel: Panel) -> np.ndarray:
        bounds = np.empty((len(panel), 2))
        for side, end in enumerate(self.given or ()):
            fixed = self._widest[side] if end is None else end
            bounds[:, side] = panel.numbers(end, infinite=True) if isinstance(end, str) else fixed
        if len(self.columns) == 1:  # the column alone says which rows are censored
            bounds[np.isnan(bounds).any(1)] = np.nan
        return bounds
