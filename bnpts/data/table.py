"""Taking checked columns from a table."""

import numpy as np
import pandas as pd

from bnpts.errors import InputError, listing, nearest

MISSING = r"|n/a|n\.?a\.?|<na>|nan|null|none|missing|\.+|\?|#(?:n/a|null!|value!|div/0!|num!|ref!)"
NUMBER = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[+-]?[0-9]+)?"
BOUNDED = "(?:[<>]=?|[≤≥])\\s*{0}|{0}\\s*(?:\\+|(?:-|\u2013|to)\\s*{0})"
"""A limit or a range, around the pattern of a number."""
HIDDEN = r"\*+|\[c\]|suppressed.*|censored|n\.?d\.?|(?:not |un)detect\w+|b[dlq]{2}|[<>]\s*[a-z]+"
"""A value that is withheld or out of an assay's range, such as `*`, `ND` or `<LOD`."""
NO_NUMBER = f"{MISSING}|{HIDDEN}|[<>≤≥].*|[-:\u2013\u2014]+|not \\w+|unknown|unreliable"
"""What stands in for a number, and so is no sign of a column of categories."""


def column(table: pd.DataFrame, name: str) -> pd.Series:
    """The column called `name`."""
    names = [str(label) for label in table.columns]
    if names.count(name) > 1:
        raise InputError(f"The table has several columns named {name!r}. Rename all but one.")
    if name not in names:
        hint = nearest(str(name), names)
        if sum(label.isdigit() for label in names) > 2:
            hint = " Are its times in columns? It needs one row for each unit and time."
        raise InputError(f"The table has no column {name!r}.{hint} It has {listing(names, 20)}.")
    return table[table.columns[names.index(name)]]


def numbers(raw: pd.Series, infinite: bool = False, censored: bool = False) -> np.ndarray:
    """A column as float64, NaN where it is missing or, if it may be, `censored`."""
    values = parse_numbers(raw)
    if raw.dtype.kind in "if" and not np.isinf(values).any():
        return values
    unread = np.isnan(values)
    unread[unread] = ~is_missing(raw[unread].astype(object))
    bounded = unread.copy()
    bounded[unread] = is_censored(raw[unread])
    remedy = "Correct it. Write a limit as in <0.5, and empty a cell only if nothing is known."
    refuse(raw, unread & ~bounded, "is not a number", remedy)
    if not censored:
        remedy = (
            "Only the one response of a Normal or Poisson kernel may be. Emptying such cells, or "
            "putting the limit in them, would bias the fit."
        )
        refuse(raw, bounded, "is censored", remedy)
    if not infinite:
        refuse(raw, np.isinf(values), "is infinite", "Correct it, or leave the cell empty.")
    return values


def holds_numbers(raw: pd.Series) -> bool:
    """Whether a column is meant as numbers: a stray word must not turn it into categories."""
    if isinstance(raw.dtype, pd.CategoricalDtype) or pd.api.types.is_bool_dtype(raw):
        return False
    if raw.dtype.kind in "if" and not np.isinf(parse_numbers(raw)).any():
        return True
    found = np.isfinite(parse_numbers(raw))
    rest = raw[~found & ~is_missing(raw)]
    words = ~spells(rest, NO_NUMBER)
    return rest.empty or bool(found.any() and found.sum() >= words.sum())


def is_missing(raw: pd.Series) -> np.ndarray:
    """Where a cell is empty, or spells out that it is. Categories are taken at their word."""
    if raw.dtype.kind != "O" or isinstance(raw.dtype, pd.CategoricalDtype):
        return raw.isna().to_numpy()
    return raw.isna().to_numpy() | spells(raw, MISSING)


def is_censored(raw: pd.Series) -> np.ndarray:
    """Where a cell gives bounds in place of a number, or says that one is hidden."""
    return spells(raw, f"{BOUNDED.format(NUMBER)}|{HIDDEN}")


def spells(raw: pd.Series, pattern: str) -> np.ndarray:
    """Where a whole cell matches, in any letter case."""
    if raw.empty:
        return np.zeros(0, bool)
    codes, text = _distinct(raw)
    return text.str.fullmatch(f"(?i)(?:{pattern})", na=False).to_numpy(bool)[codes]


def refuse(raw: pd.Series, wrong: np.ndarray, fault: str, remedy: str) -> None:
    """If any row is `wrong`, raise an error that names the column, the rows and the remedy."""
    if wrong.any():
        found = raw[wrong]
        place = ("line" if raw.index.name == "line" else "row") + "s" * (len(found) > 1)
        values = f" ({listing(found.dropna().unique())})" if found.notna().any() else ""
        where = f"{place} {listing(found.index)}{values}"
        raise InputError(f"Column {raw.name!r} {fault} in {where}. {remedy}")


def parse_numbers(raw: pd.Series) -> np.ndarray:
    """NaN where a cell is no number. 12% is 12."""
    if isinstance(raw.dtype, np.dtype) and raw.dtype.kind in "if":
        return raw.to_numpy().astype(float)
    if raw.dtype.kind != "O":
        return pd.to_numeric(raw).to_numpy(dtype=float, na_value=np.nan, copy=True)
    # `to_numeric` is slower on text, and can be wrong in the last digit.
    codes, text = _distinct(raw)
    text = text.str.rstrip("% ")
    valid = text.str.fullmatch(f"(?i)(?:{NUMBER}|[+-]?inf(?:inity)?)")
    return text.where(valid).astype("float64[pyarrow]").to_numpy(float, na_value=np.nan)[codes]


def _distinct(raw: pd.Series) -> tuple[np.ndarray, pd.Series]:
    """Each cell's place among the column's texts, so that a pattern is tried once on each."""
    codes, text = raw.astype("string[pyarrow]").factorize(use_na_sentinel=False)
    return codes, pd.Series(text)
