"""Subjects' visits as unbroken sequences."""

import dataclasses
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bnpts.data.ids import ranks
from bnpts.data.panel import Panel
from bnpts.data.table import holds_numbers, is_missing
from bnpts.errors import InputError, listing


@dataclass(frozen=True)
class Visits:
    """A panel in order of subject, then time, with each row's `subject` number and `position`."""

    panel: Panel
    subject: np.ndarray
    position: np.ndarray

    @classmethod
    def of(cls, panel: Panel) -> "Visits":
        """In real time a test may be repeated on one day. Otherwise that is refused."""
        if panel.time is None:
            raise InputError("Following subjects needs the visits' times. Name them with `time=`.")
        subject = ranks(panel.units("Following subjects"))
        order = np.lexsort([panel.moments, subject])
        panel, subject = panel.rows(order), subject[order]
        position = np.arange(len(subject)) - np.searchsorted(subject, subject)
        repeated = (position > 0) & (np.diff(panel.moments, prepend=np.nan) == 0)
        if repeated.any() and not panel.columns.real_time:
            pairs = panel.keys()[repeated].astype(str).agg(" at ".join, axis=1)
            raise InputError(
                f"A visit is repeated: {listing(pairs)}. Keep one row for each {panel.unit!r} "
                f"and {panel.time!r}, or average them."
            )
        return cls(panel, subject, position)

    @property
    def first(self) -> np.ndarray:
        """Each subject's first row."""
        return np.flatnonzero(self.position == 0)

    @property
    def gaps(self) -> np.ndarray:
        """The time since the row before, NaN at a first visit."""
        return np.where(self.position > 0, np.diff(self.panel.moments, prepend=np.nan), np.nan)

    def responses(self, names: list[str]) -> np.ndarray:
        """(row, response), NaN where missing."""
        return np.column_stack([self.panel.numbers(name) for name in names])

    def latest(self, names: list[str]) -> np.ndarray:
        """Each subject's last position with any response, or 0."""
        seen = ~np.isnan(self.responses(names)).all(1)
        return np.maximum.reduceat(self.position * seen, self.first)

    def varies(self, name: str) -> np.ndarray:
        """The rows where a column differs from its subject's first value."""
        codes = pd.factorize(self._known(name))[0]
        known = np.flatnonzero(codes >= 0)
        first = known[np.searchsorted(self.subject[known], self.subject[known])]
        return np.isin(np.arange(len(codes)), known[codes[known] != codes[first]])

    def fill(self, names: list[str], where: np.ndarray) -> "Visits":
        """Fill empty cells `where` with the subject's last value or, failing that, its next."""
        filled, rows = {}, np.arange(len(self.subject))
        for name in names:
            values = self._known(name)
            known = values.notna().to_numpy()
            before = np.maximum.accumulate(rows * known)
            after = np.minimum.accumulate(np.where(known, rows, rows[-1])[::-1])[::-1]
            source = rows
            for near in (after, before):
                usable = where & known[near] & (self.subject[near] == self.subject)
                source = np.where(usable, near, source)
            filled[name] = values.array[source]
        return dataclasses.replace(self, panel=self.panel.assign(filled))

    def _known(self, name: str) -> pd.Series:
        raw = self.panel.column(name)
        marked = raw.dtype.kind == "O" and (missing := is_missing(raw)).any() and holds_numbers(raw)
        return raw.mask(missing) if marked else raw
