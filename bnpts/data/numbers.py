"""Numbers written with decimal commas, separated thousands or a percent sign."""

from functools import partial

import numpy as np
import pandas as pd

from bnpts.data.columns import Columns
from bnpts.data.table import BOUNDED, NO_NUMBER, refuse, spells

GAPS = " '\u00a0\u202f\u2009\u2019"
"""What may part the thousands, besides a point or a comma."""
POINT, COMMA = -1, 1
"""A column's decimal mark, which is 0 where it is unknown."""


class _Cells:
    """Columns of text, all at once since there may be thousands. Masks are (row, column)."""

    def __init__(self, table: pd.DataFrame) -> None:
        self.names, self.values = table.columns, table.to_numpy(object, copy=True)
        self.written = np.frompyfunc(isinstance, 2, 1)(self.values, np.array(str)).astype(bool)
        text = np.where(self.written, self.values, np.array(None)).ravel()
        self.text = pd.Series(text, dtype="string[pyarrow]")

    def spell(self, pattern: str, among: np.ndarray) -> np.ndarray:
        found = np.zeros_like(among)
        found[among] = spells(self.text[among.ravel()], pattern)
        return found

    def numbers(self, columns: Columns) -> list[np.ndarray]:
        """In columns of numbers, which cells are one under a decimal point, and under a comma."""
        found, censored = [], self.written & self.names.isin(columns.censored)
        for form in _pattern(".", ","), _pattern(",", "."):
            found.append(
                self.spell(form, self.written) | self.spell(BOUNDED.format(form), censored)
            )
        others = self.written & ~(either := found[0] | found[1])
        numeric = either.sum(0) >= (others & ~self.spell(NO_NUMBER, others)).sum(0)
        return [each & (numeric | self.names.isin(columns.responses)) for each in found]

    def rewrite(self, which: np.ndarray, thousands: str) -> np.ndarray:
        """Spell those numbers as Python does. Return which columns that changed."""
        spare = f"[{GAPS}{thousands}%]"
        which = self.spell(f".*(?:{spare}|[,\u2212]).*", which)
        plain = self.text[which.ravel()].str.replace(spare, "", regex=True)
        self.values[which] = plain.str.replace(",", ".").str.replace("\u2212", "-").to_numpy(object)
        return np.asarray(which.any(0))


def plain_numbers(
    table: pd.DataFrame, columns: Columns, decimal: str | None, separator: str | None
) -> pd.DataFrame:
    """`table` with its numbers as Python writes them. Ids and words stay as they are."""
    textual = np.isin([dtype.name for dtype in table.dtypes], ["object", "string", "str"])
    places = np.flatnonzero(textual & (table.columns != columns.unit))
    cells = _Cells(table.iloc[:, places])
    odd = cells.text.str.contains(f"[,%\u2212]|\\d[{GAPS}]\\d", na=False).any()
    if not (odd or separator == ";" or decimal == "comma"):
        return table
    point, comma = cells.numbers(columns)
    marks, doubtful = _marks(cells, point, comma, columns, separator)
    if decimal is not None:
        marks[:] = COMMA if decimal == "comma" else POINT
    valid, percent = np.where(marks == COMMA, comma, point), cells.spell(".*%", point | comma)
    bare = np.where(cells.written, valid & ~percent, pd.notna(cells.values)) & percent.any(0)
    bare &= ~cells.spell("0", bare)
    for at in np.flatnonzero(cells.names.isin(columns.names)):
        check = partial(refuse, table.iloc[:, places[at]])
        remedy = "Say which, as in TableFile(path, decimal='comma') or decimal='point'."
        check(doubtful[:, at] & (marks[at] == 0), "may have decimals or thousands", remedy)
        fault = f"does not have a decimal {'comma' if marks[at] == COMMA else 'point'}"
        check((point[:, at] | comma[:, at]) & ~valid[:, at], fault, "Use one mark throughout.")
        check(bare[:, at], "lacks the others' % sign", "Write all as percentages, or none.")
        counts = cells.names[at] in columns.counts
        check(percent[:, at] & counts, "is a percentage", "Give counts, not rates.")

    changed = cells.rewrite(valid & (marks != COMMA), ",") | cells.rewrite(valid & (marks > 0), ".")
    kept = np.setdiff1d(np.arange(table.shape[1]), places[changed])
    new = pd.DataFrame(cells.values[:, changed], table.index, cells.names[changed], dtype=object)
    order = np.argsort(np.append(kept, places[changed]))
    return pd.concat([table.iloc[:, kept], new], axis=1).iloc[:, order]


def _marks(
    cells: _Cells, point: np.ndarray, comma: np.ndarray, columns: Columns, separator: str | None
) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mark, by its own cells or else the others', and the cells that depend on it."""
    for_comma, for_point = (comma & ~point).sum(0), (point & ~comma).sum(0)
    commas = cells.spell(".*,.*", point & comma)
    points = cells.spell(r".*\..*", point & comma & (separator == ";"))  # elsewhere, just decimals
    counts = cells.names.isin(columns.counts)  # which have no decimals
    marks = np.select(
        [for_comma > for_point, for_point > 0, counts & commas.any(0), counts & points.any(0)],
        [COMMA, POINT, POINT, COMMA],
    )
    # Columns outside the model may hold codes such as 174.9, so the separator must agree.
    plausible = {";": {COMMA}, "\t": {POINT, COMMA}}.get(str(separator), {POINT})
    usual = set(marks[cells.names.isin(columns.names)]) - {0} or set(marks) & plausible
    # Between commas, 1,234 beside 987 is whole.
    whole = cells.spell(r"-?\d{1,3}", point & commas.any(0) & (separator == ",")).any(0)
    return np.where(marks == 0, sum(usual), marks), (commas | points) & ~whole


def _pattern(point: str, thousands: str) -> str:
    group = f"[{GAPS}{thousands}]"
    grouped = rf"[1-9]\d{{0,2}}(?:{group}\d{{2,3}})*{group}\d{{3}}"  # in India, by twos
    digits = rf"(?:(?:{grouped}|\d+)(?:[{point}]\d*)?|[{point}]\d+)"
    return f"[+\u2212-]?{digits}(?:e[+-]?\\d+)?(?:[{GAPS}]?%)?"
