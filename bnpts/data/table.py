"""Reading a table, and taking checked columns from it."""

import difflib
import os
from typing import TypeAlias

import numpy as np
import pandas as pd

from bnpts.errors import InputError, listing

TableLike: TypeAlias = pd.DataFrame | str | os.PathLike[str]
MISSING = ("", "na", "n/a", "nan", "null", ".")


def read_table(source: TableLike) -> pd.DataFrame:
    """A frame as it is, or a CSV file as text, indexed by line number.

    Text is read as numbers only when a model asks for numbers, so the id `01001` keeps its zero.
    """
    if isinstance(source, pd.DataFrame):
        return source
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"Pass a pandas DataFrame or a CSV path, not a {type(source).__name__}.")
    try:
        table = pd.read_csv(source, dtype=str, keep_default_na=False, skip_blank_lines=False)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {os.fspath(source)!r} as UTF-8 CSV: {error}") from None
    table = table.rename(columns=str.strip).apply(lambda text: text.str.strip())
    table.index = pd.RangeIndex(2, len(table) + 2, name="line")
    return table.mask(table == "").dropna(how="all")


def column(table: pd.DataFrame, name: str) -> pd.Series:
    """The column called `name`."""
    names = [str(label) for label in table.columns]
    if names.count(name) > 1:
        raise InputError(f"The table has several columns named {name!r}. Rename all but one.")
    if name not in names:
        folded = {label.casefold(): label for label in names}
        near = difflib.get_close_matches(name.casefold(), folded, n=1)
        hint = f" Did you mean {folded[near[0]]!r}?" if near else ""
        if len(names) == 1 or "Unnamed: 1" in names:
            hint = " A file's first line must be its header, with commas between the names."
        raise InputError(f"The table has no column {name!r}.{hint} It has {listing(names, 20)}.")
    return table.iloc[:, names.index(name)]


def numbers(table: pd.DataFrame, name: str, infinite: bool = False) -> np.ndarray:
    """A column as float64, NaN where it is missing."""
    raw = column(table, name)
    values = _parse_numbers(raw)
    unread = np.isnan(values) & ~is_missing(raw)
    refuse(raw, unread, "is not a number", "Correct it, or leave the cell empty if it is missing.")
    if not infinite:
        refuse(raw, np.isinf(values), "is infinite", "Correct it, or leave the cell empty.")
    return values


def holds_numbers(raw: pd.Series) -> bool:
    """Whether a column is meant as numbers: a stray word must not turn it into categories."""
    if isinstance(raw.dtype, pd.CategoricalDtype) or pd.api.types.is_bool_dtype(raw):
        return False
    return 2 * np.isfinite(_parse_numbers(raw)).sum() >= (~is_missing(raw)).sum()


def is_missing(raw: pd.Series) -> np.ndarray:
    """Where a column of numbers is empty, or spells out that it is."""
    if pd.api.types.is_numeric_dtype(raw):
        return raw.isna().to_numpy()
    return (raw.isna() | raw.astype(str).str.strip().str.casefold().isin(MISSING)).to_numpy()


def refuse(raw: pd.Series, wrong: np.ndarray, fault: str, remedy: str) -> None:
    """If any row is `wrong`, raise an error that names the column, the rows and the remedy."""
    if wrong.any():
        found = raw[wrong]
        place = ("line" if raw.index.name == "line" else "row") + "s" * (len(found) > 1)
        values = f" ({listing(found.dropna().unique())})" if found.notna().any() else ""
        where = f"{place} {listing(found.index)}{values}"
        raise InputError(f"Column {raw.name!r} {fault} in {where}. {remedy}")


def _parse_numbers(raw: pd.Series) -> np.ndarray:
    return pd.to_numeric(raw, errors="coerce").to_numpy(dtype=float, na_value=np.nan)
