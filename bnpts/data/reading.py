"""Any table that users have, as one clean frame."""

import os
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import torch

from bnpts.data import wonder
from bnpts.data.arrays import from_arrays
from bnpts.data.columns import Columns, fold
from bnpts.data.dates import read_times
from bnpts.data.files import PARQUET, TableFile, check_size, read_grid, read_parquet, trimmed
from bnpts.data.layout import find_table, header_score
from bnpts.data.numbers import plain_numbers
from bnpts.data.table import column, is_censored
from bnpts.errors import InputError

TableLike: TypeAlias = (
    pd.DataFrame | str | os.PathLike[str] | TableFile | np.ndarray | torch.Tensor | dict[str, Any]
)
"""Or any frame with `to_pandas`, such as one of Polars."""


class Reading(NamedTuple):
    table: pd.DataFrame
    remarks: list[str]


def read_table(source: TableLike, columns: Columns, fitting: bool = True) -> Reading:
    """A file's cells stay text, by line number, until a model asks for numbers.

    So the id `01001` keeps its zero. Reading the result again changes nothing.
    """
    file = TableFile.of(source) if isinstance(source, str | os.PathLike) else TableFile("")
    separator, remarks = None, list[str]()
    if file.path and file.suffix not in PARQUET:
        cells, separator = read_grid(file, partial(header_score, columns))
        table, remarks = find_table(cells, columns)
        table = table if separator else table.infer_objects()
    else:
        table = _tidy(read_parquet(file) if file.path else as_frame(source, columns), columns)
    table, caveats = wonder.heed(table, columns, fitting)
    table = plain_numbers(table, columns, file.decimal, separator)
    if file.date_order is not None and columns.time is not None:
        table[columns.time] = read_times(column(table, columns.time), order=file.date_order)
    for name in set(columns.censored) & set(table.columns):
        # Where a table spells out what is censored, an empty cell is not.
        if (cells := column(table, name)).dtype.kind == "O" and is_censored(cells).any():
            table[name] = cells.astype(object).where(cells.notna(), "Missing").astype(str)
    return Reading(table, remarks + caveats)


def as_frame(source: object, columns: Columns) -> pd.DataFrame:
    if isinstance(source, pd.DataFrame):
        return source
    if isinstance(source, np.ndarray | torch.Tensor | Mapping):
        return from_arrays(source, columns)
    frame = getattr(source, "to_pandas", lambda: None)()
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"Pass a data frame, a path or an array, not a {type(source).__name__}.")
    return frame


def _tidy(frame: pd.DataFrame, columns: Columns) -> pd.DataFrame:
    """With any of the columns that are in its index, and without stray spaces or empty rows."""
    check_size("The table", len(frame))
    absent = set(map(fold, columns.names)) - set(map(fold, frame.columns))
    if levels := [name for name in frame.index.names if name and fold(name) in absent]:
        frame = frame.reset_index(levels)
    frame = columns.adopt(frame)
    for position, name in enumerate(frame.columns):
        if name in columns.names:
            frame.isetitem(position, trimmed(frame.iloc[:, position]))
    return frame.dropna(how="all") if frame.shape[1] > 1 else frame
