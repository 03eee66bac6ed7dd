"""Subjects' visits as unbroken sequences."""

import dataclasses
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bnpts.data.ids import ranks
from bnpts.data.panel import Panel
from bnpts.data.table import holds_numbers, is_missing
from bnpts.data.times import infer_step, whole
from bnpts.errors import InputError, listing

MAX_GAP = 100


@dataclass(frozen=True)
class Visits:
    """A panel in order of subject, then time, with each row's `subject` number and `position`."""

    panel: Panel
    subject: np.ndarray
    position: np.ndarray

    @classmethod
    def of(cls, panel: Panel) -> "Visits":
        if panel.time is None:
            raise InputError("A VAR needs the order of the visits. Name their column with `time=`.")
        subject = ranks(panel.units("A VAR"))
        order = np.lexsort([panel.moments, subject])
        panel, subject = panel.rows(order), subject[order]
        position = np.arange(len(subject)) - np.searchsorted(subject, subject)
        repeated = (position > 0) & (np.diff(panel.moments, prepend=np.nan) == 0)
        if repeated.any():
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
        values = self._known(name)
        return (
            values.notna() & (values != values.groupby(self.subject).transform("first"))
        ).to_numpy()

    def fill(self, names: list[str], where: np.ndarray) -> "Visits":
        """Fill empty cells `where` with the subject's last value or, failing that, its next."""
        filled = {}
        for name in names:
            values = self._known(name)
            carried = values.groupby(self.subject).ffill().groupby(self.subject).bfill()
            filled[name] = values.where(~where, carried).array
        return dataclasses.replace(self, panel=self.panel.assign(filled))

    def _known(self, name: str) -> pd.Series:
        raw = self.panel.column(name).reset_index(drop=True)
        return raw.mask(is_missing(raw)) if holds_numbers(raw) else raw


@dataclass(frozen=True)
class Spacing:
    """The time from one visit to the next.

    On a `grid`, a longer gap hides missed visits. Off one, visits count as consecutive and `step`
    is their median gap.
    """

    step: float
    grid: bool
    words: str

    @classmethod
    def of(cls, visits: Visits) -> "Spacing":
        gaps, timeline = visits.gaps[visits.position > 0], visits.panel.timeline
        if not len(gaps):
            raise InputError("No subject has a second visit, so there are no dynamics to fit.")
        if step := timeline.given_step or infer_step(gaps):
            return cls(step, True, f"visits are {timeline.calendar.length(step)} apart")
        low, middle, high = np.quantile(gaps, [0.1, 0.5, 0.9])
        spread = f"median {timeline.calendar.length(middle)}, 80% from {low:.3g} to {high:.3g}"
        return cls(middle, False, f"visits are taken as consecutive, at uneven gaps ({spread})")

    def complete(self, visits: Visits, responses: list[str], horizon: int = 0) -> Visits:
        """A row for every step from each subject's first visit to `horizon` past its last response.

        New rows hold only the unit and the time.
        """
        steps = self._steps(visits)
        ends = steps[visits.first + visits.latest(responses)] + horizon
        subject = np.repeat(np.arange(len(ends)), ends + 1)
        position = np.arange(len(subject)) - np.searchsorted(subject, subject)
        width = max(steps.max(), ends.max()) + 1
        source = (
            np.searchsorted(visits.subject * width + steps, subject * width + position, "right") - 1
        )
        lag, panel = position - steps[source], visits.panel.rows(source)
        moments = panel.moments + lag * self.step
        table = panel.table.mask(np.broadcast_to((lag > 0)[:, None], panel.table.shape))
        times = panel.timeline.calendar.label(moments)
        panel = dataclasses.replace(panel, table=table, moments=moments)
        keys = {str(panel.unit): visits.panel.units("A VAR")[source], str(panel.time): times}
        return Visits(panel.assign(keys), subject, position)

    def beyond(self, visits: Visits, responses: list[str]) -> np.ndarray:
        """Each row's number of steps since its subject's last response."""
        steps = self._steps(visits)
        return steps - steps[visits.first + visits.latest(responses)][visits.subject]

    def _steps(self, visits: Visits) -> np.ndarray:
        """Each row's number of steps since its subject's first."""
        if not self.grid:
            return visits.position
        panel, gaps = visits.panel, np.nan_to_num(visits.gaps / self.step)
        fault = f"is off the grid ({self.words})"
        wrong = ~whole(gaps) | ((visits.position > 0) & (gaps < 0.5))
        panel.refuse(
            str(panel.time), wrong, fault, "Correct it, or use the visit number as the time."
        )
        fault = f"follows over {MAX_GAP} missed visits"
        panel.refuse(str(panel.time), gaps > MAX_GAP + 1, fault, "Check it, and `time_step`.")
        total = gaps.round().astype(int).cumsum()
        return total - total[visits.first][visits.subject]
