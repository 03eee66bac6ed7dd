"""Times, and the grid that they lie on."""

from dataclasses import dataclass, replace
from datetime import tzinfo
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from bnpts.data.table import refuse
from bnpts.errors import InputError, listing

MAX_STEPS = 100_000
MAX_EMPTY = 1000
"""Steps without rows, beyond ten for each time seen, that only a given `time_step` allows."""
YEAR = 365.25
_EPOCH = pd.Timestamp("1970-01-01")


@dataclass(frozen=True)
class Calendar:
    """Maps the user's times to a number line and back.

    Args:
        unit: what one step along the line is. Dates are counted in months when they all fall on
            the same day of the month, or all on its last.
        day: that day of the month, 31 for the last.
        zone: that of the fitted times, if they had one.
        clock: days are whole dates, or follow the wall clock, or are 24 hours that have elapsed.
    """

    unit: Literal["number", "day", "month"]
    day: int = 1
    zone: tzinfo | None = None
    clock: Literal["date", "wall", "elapsed"] = "date"

    @classmethod
    def of(cls, times: pd.Series) -> "Calendar":
        if pd.api.types.is_numeric_dtype(times):
            return cls("number")
        zone, local = times.dt.tz, times.dt.tz_localize(None)
        if _at_midnight(times):
            if local.dt.is_month_end.all():
                return cls("month", 31, zone)
            if local.dt.day.nunique() == 1:
                return cls("month", int(local.dt.day.iloc[0]), zone)
            return cls("day", zone=zone)
        clocks = wall, elapsed = cls("day", 1, zone, "wall"), cls("day", 1, zone, "elapsed")
        if zone is None or (local - local.dt.normalize()).nunique() == 1:
            return wall
        wall_step, elapsed_step = (infer_step(np.diff(np.unique(x.count(times)))) for x in clocks)
        return wall if wall_step and not elapsed_step else elapsed

    def align(self, times: pd.Series) -> pd.Series:
        """Times in the form of the labels. Those without a zone are in the calendar's."""
        if pd.api.types.is_numeric_dtype(times) != (self.unit == "number"):
            kind = "numbers" if self.unit == "number" else "dates"
            raise InputError(f"Column {times.name!r} must hold {kind}, as it did in the fit.")
        if self.unit == "number" or (times.dt.tz is None and self.clock != "elapsed"):
            return times
        if times.dt.tz is None:
            zoned = times.dt.tz_localize(self.zone, ambiguous="NaT", nonexistent="NaT")
            fault = f"is skipped or repeated by a clock change in {self.zone}"
            refuse(times, zoned.isna().to_numpy(), fault, "Add its offset, as in +01:00.")
            return zoned
        if self.clock == "date" and _at_midnight(times):
            return times.dt.tz_localize(None)
        if self.zone is None:
            raise InputError(
                f"Column {times.name!r} has a time zone, and the fitted times had none. Give "
                "these on the same clock as those, without a zone."
            )
        times = times.dt.tz_convert(self.zone)
        return times if self.clock == "elapsed" else times.dt.tz_localize(None)

    def count(self, times: pd.Series) -> np.ndarray:
        times = self.align(times)
        if self.unit == "month":
            times = 12 * (times.dt.year - 1970) + times.dt.month - 1
        elif self.unit == "day":
            times = (times - self._epoch) / pd.Timedelta(days=1)
        return times.to_numpy(dtype=float).round(10)

    @property
    def _epoch(self) -> pd.Timestamp:
        elapsed = self.clock == "elapsed"
        return _EPOCH.tz_localize("UTC").tz_convert(self.zone) if elapsed else _EPOCH

    def length(self, span: float) -> str:
        """A span of time in words."""
        if self.unit == "number":
            return f"{span:.4g}"
        return f"{span:.4g} {self.unit}{'' if span == 1 else 's'}"

    def label(self, counts: np.ndarray) -> pd.Index:
        if self.unit == "day":
            if (abs(counts) > pd.Timedelta.max.days).any():
                raise InputError("That reaches past the year 2262. With dates, a span is in years.")
            return self._epoch + pd.to_timedelta(counts, unit="D").round("ms")
        if self.unit == "month":
            first = pd.DatetimeIndex(counts.round().astype(int).astype("datetime64[M]"))
            return first + pd.to_timedelta(np.minimum(first.days_in_month, self.day) - 1, unit="D")
        counts = counts.round(10)
        return pd.Index(counts.astype(int) if (counts % 1 == 0).all() else counts)


@dataclass(frozen=True)
class Timeline:
    """The distinct times `seen` in a table, on the calendar's line."""

    calendar: Calendar
    seen: np.ndarray
    given_step: float | None
    continuous: bool

    @classmethod
    def of(
        cls, times: pd.Series, step: float | str | None, continuous: bool, real_time: bool = False
    ) -> "Timeline":
        calendar, given = Calendar.of(times), None
        if step is not None:
            calendar, given = _read_step(step, calendar)
        if real_time and calendar.unit == "month":
            calendar, given = replace(calendar, unit="day", day=1), given and given * YEAR / 12
        return cls(calendar, np.unique(calendar.count(times)), given, continuous)

    @cached_property
    def step(self) -> float | None:
        """The step of the grid that the times lie on, or None."""
        step = None if self.continuous and len(self.seen) > 1 else infer_step(np.diff(self.seen))
        regular = step is not None and whole((self.seen - self.seen[0]) / step).all()
        return self.given_step or (step if regular else None)

    @cached_property
    def points(self) -> np.ndarray:
        """Every time of the grid, with or without rows. Off a grid, the times seen."""
        if self.step is None:
            return self.seen
        size = round((self.seen[-1] - self.seen[0]) / self.step) + 1
        if size > MAX_STEPS:
            first, last = self.calendar.label(self.seen[[0, -1]])
            raise InputError(
                f"The times run from {first} to {last}: {size:,} steps of {self.spacing}, and the "
                f"limit is {MAX_STEPS:,}. Look for a mistyped time."
            )
        if self.given_step is None and size > MAX_EMPTY + 10 * len(self.seen):
            first, last = self.calendar.label(self.seen[np.diff(self.seen).argmax() + np.arange(2)])
            raise InputError(
                f"The times jump from {first} to {last}, in steps of {self.spacing}. Look for a "
                "mistyped time, or give `time_step` if that is right."
            )
        return self.seen[0] + self.step * np.arange(size)

    @property
    def usual_step(self) -> float:
        """The grid's step, or else the median gap."""
        return self.step or float(np.median(np.diff(self.seen)))

    def at(self, positions: np.ndarray) -> np.ndarray:
        """The moments at those positions, which go on past the last time by the usual step."""
        within = positions.clip(max=len(self) - 1)
        return self.points[within] + self.usual_step * (positions - within)

    def __len__(self) -> int:
        return len(self.points)

    @property
    def labels(self) -> pd.Index:
        """The points on the wall clock, since an array's coordinates cannot have a zone."""
        labels = self.calendar.label(self.points)
        return labels.tz_localize(None) if self.calendar.zone else labels

    @property
    def spacing(self) -> str:
        """The step in words, or the gaps where there is no grid."""
        if self.step is None:
            return f"gaps of {listing(map(float, np.unique(np.diff(self.seen).round(6))))}"
        return self.calendar.length(self.step)


def infer_step(gaps: np.ndarray) -> float | None:
    """The smallest gap, if most gaps equal it and all are its multiples."""
    if not len(gaps):
        return 1.0
    # The mean of the shortest gaps, since months written as decimal years are rounded.
    shortest = gaps[gaps < 1.02 * gaps.min()]
    step = gaps.sum() / (gaps / shortest.mean()).round().sum()
    regular = 2 * len(shortest) >= len(gaps) and whole(gaps / step).all()
    return float(step) if regular else None


def whole(steps: np.ndarray) -> np.ndarray:
    return np.abs(steps - steps.round()) < 0.02


def _at_midnight(times: pd.Series) -> bool:
    local = times.dt.tz_localize(None)
    return bool((local == local.dt.normalize()).all())


def _read_step(step: float | str, calendar: Calendar) -> tuple[Calendar, float]:
    size, _, word = str(step).strip().partition(" ")
    if size.isalpha():
        size, word = "1", size
    days, months = {"hour": 1 / 24, "day": 1, "week": 7}, {"month": 1, "quarter": 3, "year": 12}
    lengths = {"": 1} if calendar.unit == "number" else days | months
    word = word.strip().removesuffix("s")
    length = float(pd.to_numeric(size, errors="coerce"))
    if word not in lengths or not 0 < length < np.inf:
        example = "a positive number" if "" in lengths else "like '7 days', '3 months' or '1 year'"
        raise InputError(f"For these times, `time_step` must be {example}, not {step!r}.")
    if word:
        clock = "wall" if calendar.clock == "elapsed" and word in months else calendar.clock
        calendar = replace(calendar, unit="day" if word in days else "month", clock=clock)
    return calendar, length * lengths[word]
