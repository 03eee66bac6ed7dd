"""A table of units over time."""

import dataclasses
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bnpts.data import table as tables
from bnpts.data.times import Timeline, read_times
from bnpts.errors import InputError


@dataclass(frozen=True)
class Panel:
    """Rows in order of time, then unit. They keep the table's index, which errors quote.

    Args:
        unit, time: the names of those columns, where the table has them.
        times: each row's position on the `timeline`.
    """

    table: pd.DataFrame
    unit: str | None
    time: str | None
    timeline: Timeline
    times: np.ndarray

    @classmethod
    def read(
        cls,
        data: tables.TableLike,
        unit: str | None = None,
        time: str | None = None,
        time_step: float | str | None = None,
        timeline: Timeline | None = None,
    ) -> "Panel":
        """Check a table and put it in order, on `timeline` if given and else on its own."""
        table = tables.read_table(data)
        if table.empty:
            raise InputError("The table has no rows.")
        if time is None:
            times = pd.Series(0, index=table.index)
        else:
            times = read_times(tables.column(table, time))
        if timeline is None:
            timeline = Timeline.of(times, None if time is None else time_step)
        panel = cls(table, unit, time, timeline, timeline.locate(times))
        keys = [panel.times]
        if unit is not None:
            ids = panel.column(unit)
            tables.refuse(ids, ids.isna().to_numpy(), "is empty", "Give every row a unit.")
            keys.insert(0, pd.factorize(ids, sort=True)[0])
        return panel.rows(np.lexsort(keys))

    def like(self, data: tables.TableLike) -> "Panel":
        """Another table, read with this one's columns and timeline."""
        return Panel.read(data, self.unit, self.time, timeline=self.timeline)

    def __len__(self) -> int:
        return len(self.table)

    def rows(self, which: np.ndarray) -> "Panel":
        """The rows picked by a mask or by positions, on the same timeline."""
        return dataclasses.replace(self, table=self.table.iloc[which], times=self.times[which])

    def column(self, name: str) -> pd.Series:
        return tables.column(self.table, name)

    def numbers(self, name: str, infinite: bool = False) -> np.ndarray:
        return tables.numbers(self.table, name, infinite)

    def refuse(self, name: str, wrong: np.ndarray, fault: str, remedy: str) -> None:
        tables.refuse(self.column(name), wrong, fault, remedy)

    def units(self, needed_by: str) -> pd.Index:
        """Each row's unit."""
        if self.unit is None:
            raise InputError(f"{needed_by} needs each row's unit. Name its column with `unit=`.")
        return pd.Index(self.column(self.unit).to_numpy())

    def keys(self) -> pd.DataFrame:
        """Each row's unit and time, under the user's column names."""
        keys = pd.DataFrame(index=range(len(self)))
        if self.unit is not None:
            keys[self.unit] = self.column(self.unit).to_numpy()
        if self.time is not None:
            keys[self.time] = read_times(self.column(self.time)).to_numpy()
        return keys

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
        return ", ".join(parts)
