"""A table of units over time."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from bnpts.data import ids
from bnpts.data import table as tables
from bnpts.data.columns import Columns
from bnpts.data.dates import read_times
from bnpts.data.periods import Expected
from bnpts.data.reading import TableLike, read_table
from bnpts.data.times import Timeline, whole
from bnpts.data.totals import refuse_totals
from bnpts.errors import InputError

MAX_HORIZON = 1000


@dataclass(frozen=True)
class Panel:
    """Rows in order of time, then unit. They keep the table's index, which errors quote.

    Args:
        moments: each row's time, on the line of the timeline's calendar.
        remarks: on how its file was read.
        saved: whether it comes from a saved fit, which is opened as it was made.
    """

    table: pd.DataFrame
    columns: Columns
    timeline: Timeline
    moments: np.ndarray
    remarks: Sequence[str] = ()
    saved: bool = False

    @classmethod
    def read(
        cls,
        data: TableLike,
        unit: str | None = None,
        time: str | None = None,
        time_step: float | str | None = None,
        columns: Columns = Columns(),  # noqa: B008
    ) -> "Panel":
        """Check a table and put it in order. `columns` are the model's own."""
        columns = dataclasses.replace(columns, unit=unit, time=time)
        table, remarks = read_table(data, columns)
        expected: Expected = "numbers" if str(time_step).replace(".", "").isdigit() else None
        times = _times(table, time, expected)
        panel = dataclasses.replace(cls.restore(table, times, time_step, columns), remarks=remarks)
        panel.timeline.points  # noqa: B018  # which refuses a grid of mostly empty steps
        if unit is not None:
            ids.refuse_twins(panel.column(unit), panel.moments)
        refuse_totals(panel.table, columns, panel.moments)
        return panel

    @classmethod
    def restore(
        cls, table: pd.DataFrame, times: pd.Series, time_step: float | str | None, columns: Columns
    ) -> "Panel":
        """The panel with this `table` and these `read_times`. Nothing is read or judged again."""
        step = None if columns.time is None else time_step
        timeline = Timeline.of(times, step, columns.continuous, columns.real_time)
        return cls(table, columns, timeline, timeline.calendar.count(times))._ordered(times)

    @property
    def read_times(self) -> pd.Series:
        """Each row's time as it was read: a number, or a date with any zone."""
        if self.timeline.calendar.unit == "number":
            return pd.Series(self.moments, self.table.index, name=self.time)
        return self.column(str(self.time))

    def read_table(self, data: TableLike) -> pd.DataFrame:
        """Another table, with its columns spelt as here."""
        return read_table(data, self.columns, fitting=False).table

    def like(self, data: TableLike) -> "Panel":
        """Another table, read with this one's columns, ids and timeline."""
        return self.of_read(self.read_table(data))

    def of_read(self, table: pd.DataFrame) -> "Panel":
        """The same for what `read_table` returned."""
        calendar = self.timeline.calendar
        if self.unit is not None and (own := tables.column(table, self.unit)).notna().all():
            table = table.assign(**{self.unit: self.known_units.match(own)})
        expected: Expected = "numbers" if calendar.unit == "number" else "dates"
        times = calendar.align(_times(table, self.time, expected))
        panel = Panel(table, self.columns, self.timeline, calendar.count(times))
        if calendar.unit == "month" and self.timeline.given_step is None:
            off = calendar.label(panel.moments) != pd.DatetimeIndex(times)
            fault = "is not on the day of the month that the fitted times share"
            panel.refuse(str(self.time), off, fault, "Move it there, or refit with a `time_step`.")
        return panel._ordered(times)

    def _ordered(self, times: pd.Series) -> "Panel":
        """Dates are kept as they were read, since a few of them may not show their order."""
        keys = [self.moments]
        if self.unit is not None:
            own = self.column(self.unit)
            tables.refuse(own, own.isna().to_numpy(), "is empty", "Give every row a unit.")
            keys.insert(0, ids.ranks(own))
        panel = self
        if self.time and (times.dtype.kind == "M" or self.column(self.time).dtype.kind == "m"):
            panel = self.assign({self.time: times.array})
        return panel.rows(np.lexsort(keys))

    @property
    def unit(self) -> str | None:
        return self.columns.unit

    @property
    def time(self) -> str | None:
        return self.columns.time

    def __len__(self) -> int:
        return len(self.table)

    @cached_property
    def times(self) -> np.ndarray:
        """Each row's position among `points`."""
        timeline = self.timeline
        if timeline.step is None:
            return pd.Index(self.points).get_indexer(self.moments)
        steps = (self.moments - timeline.points[0]) / timeline.step
        if (off := ~whole(steps)).any():
            fault = f"is not a whole number of steps ({timeline.spacing}) from {timeline.labels[0]}"
            self.refuse(str(self.time), off, fault, "Correct it, or pass another `time_step`.")
        if (outside := (steps < -0.5) | (steps > len(timeline) + MAX_HORIZON)).any():
            fault = f"is before the first fitted time, or over {MAX_HORIZON:,} steps after the last"
            self.refuse(str(self.time), outside, fault, "Drop those rows.")
        return steps.round().astype(int)

    @cached_property
    def points(self) -> np.ndarray:
        """The fitted times, and then new ones: the grid to the last row, or else the rows' own."""
        timeline = self.timeline
        if timeline.step is None:
            return np.append(timeline.points, np.setdiff1d(self.moments, timeline.points))
        return timeline.at(np.arange(max(len(timeline), self.times.max(initial=0) + 1)))

    @property
    def places(self) -> np.ndarray:
        """`times` in the order of time. Off a grid, later ones count steps of the usual length."""
        timeline = self.timeline
        if timeline.step is not None:
            return self.times
        beyond = ((self.moments - timeline.points[-1]) / timeline.usual_step).round().astype(int)
        return np.searchsorted(timeline.points, self.moments) + (beyond - 1).clip(min=0)

    def grid_size(self, needed_by: str, remedy: str = "use the visit number as the time") -> int:
        """The number of steps in the timeline, which must be a grid."""
        if self.timeline.step is None:
            raise InputError(
                f"{needed_by} needs equally spaced times, and column {self.time!r} has "
                f"{self.timeline.spacing}. Pass a `time_step` that divides them all, round the "
                f"times to a grid, or {remedy}."
            )
        return len(self.timeline)

    def assign(self, columns: Mapping[str, object]) -> "Panel":
        """With these columns added or replaced."""
        return dataclasses.replace(self, table=self.table.assign(**columns)) if columns else self

    def rows(self, which: np.ndarray) -> "Panel":
        """The rows picked by a mask or by positions, on the same timeline."""
        return dataclasses.replace(self, table=self.table.iloc[which], moments=self.moments[which])

    def then(self, other: "Panel") -> "Panel":
        """These rows, followed by another's."""
        table, moments = pd.concat([self.table, other.table]), np.r_[self.moments, other.moments]
        return dataclasses.replace(self, table=table, moments=moments)

    def column(self, name: str) -> pd.Series:
        return tables.column(self.table, name)

    def numbers(self, name: str, infinite: bool = False) -> np.ndarray:
        """NaN where it is missing or censored."""
        return tables.numbers(self.column(name), infinite, name in self.columns.censored)

    def known(self, names: Sequence[str]) -> np.ndarray:
        """(row, name): whether the cell has a number."""
        return ~np.isnan(np.column_stack([self.numbers(name) for name in names]))

    def any_known(self, names: Sequence[str]) -> np.ndarray:
        """(row,): whether any of those cells has."""
        return np.asarray(self.known(names).any(1))

    def usual(self, name: str) -> object:
        """A column's median, or its commonest category."""
        if tables.holds_numbers(raw := self.column(name)):
            return np.nanquantile(self.numbers(name), 0.5, method="lower")
        return raw[~tables.is_missing(raw)].mode()[0]

    def refuse(self, name: str, wrong: np.ndarray, fault: str, remedy: str) -> None:
        tables.refuse(self.column(name), wrong, fault, remedy)

    def units(self, needed_by: str) -> pd.Index:
        """Each row's unit."""
        if self.unit is None:
            raise InputError(f"{needed_by} needs each row's unit. Name its column with `unit=`.")
        return pd.Index(self.column(self.unit).to_numpy())

    @cached_property
    def known_units(self) -> ids.Known:
        return ids.Known(self.units("").unique())

    def keys(self) -> pd.DataFrame:
        """Each row's unit and time, under the user's column names."""
        keys = {}
        if self.unit is not None:
            keys[self.unit] = self.column(self.unit).to_numpy()
        if self.time is not None:
            keys[self.time] = self.timeline.calendar.label(self.moments)
        return pd.DataFrame(keys, index=range(len(self)))

    def keyed_table(self) -> pd.DataFrame:
        """The table with its times as they were read, so that it can be joined to another."""
        return self.table.assign(**{name: x.array for name, x in self.keys().items()})

    def describe(self) -> str:
        parts = [f"{len(self):,} rows"]
        if self.unit is not None:
            parts.append(f"{self.column(self.unit).nunique():,} units")
        if self.time is not None:
            first, last = self.timeline.labels[[0, -1]].astype(str)
            spacing = ("step " if self.timeline.step else "") + self.timeline.spacing
            parts.append(f"{len(self.timeline):,} times from {first} to {last} ({spacing})")
            if empty := len(self.timeline) - len(np.unique(self.times)):
                parts.append(f"{empty:,} of them without rows")
        if self.unit is not None and (again := self.keys().duplicated().sum()):
            keys = "a unit" if self.time is None else "a unit and time"
            parts.append(f"{again:,} rows that repeat {keys}")
        return ", ".join(parts)


def _times(table: pd.DataFrame, time: str | None, expected: Expected) -> pd.Series:
    if table.empty:
        raise InputError("The table has no rows.")
    if time is None:
        return pd.Series(0, index=table.index)
    return read_times(tables.column(table, time), expected)
