"""Numbers written with decimal commas, separated thousands or a percent sign."""

import re
from collections import Counter
from collections.abc import Iterable

import numpy as np
import pandas as pd

from bnpts.data.columns import Columns
from bnpts.data.table import BOUNDED, NO_NUMBER, refuse

GAPS = " '\u00a0\u202f\u2009\u2019"
"""What may part the thousands, besides a point or a comma."""
NOT_PLAIN = re.compile(f"[%\u2212]|\\d,|,\\d|\\d[{GAPS}]\\d")
STAND_IN = re.compile(NO_NUMBER, re.IGNORECASE)
TO_PLAIN = {
    "point": str.maketrans("\u2212", "-", f"{GAPS}%,"),
    "comma": str.maketrans("\u2212,", "-.", f"{GAPS}%."),
}


class _Written:
    """Which of a column's distinct texts are numbers under each decimal mark, and the mark shown.

    They are plain sets, since a call of pandas for each of thousands of columns is slow.
    """

    def __init__(self, name: str, texts: list[str], columns: Columns, separator: str | None):
        rows = Counter(texts)

        def size(distinct: Iterable[str]) -> int:
            return sum(rows[text] for text in distinct)

        bounded = name in columns.censored
        point, comma = _numbers(rows, ".", ",", bounded), _numbers(rows, ",", ".", bounded)
        words = [text for text in rows.keys() - point - comma if not STAND_IN.fullmatch(text)]
        if size(words) > size(point | comma) and name not in columns.responses:  # categories
            point = comma = set()
        self.valid, self.numbers = {"point": point, "comma": comma}, point | comma
        self.counts = name in columns.counts

        commas = {text for text in point & comma if "," in text}
        points = {text for text in point & comma if "." in text and separator == ";"}
        self.doubtful, self.mark = commas | points, None
        if point != comma:
            self.mark = "comma" if size(comma) > size(point) else "point"
        elif self.counts and self.doubtful:  # which have no decimals
            self.mark = "point" if commas else "comma"
        if separator == "," and any(re.fullmatch(r"-?\d{1,3}", text) for text in point):
            self.doubtful = set()  # between commas, 1,234 beside 987 is whole

    def check(self, cells: pd.Series, mark: str | None) -> None:
        def refuse_texts(texts: set[str], fault: str, remedy: str) -> None:
            refuse(cells, cells.isin(texts).to_numpy(bool), fault, remedy)

        if mark is None:
            remedy = "Say which, as in TableFile(path, decimal='comma') or decimal='point'."
            refuse_texts(self.doubtful, "may have decimals or thousands", remedy)
        fault = f"does not have a decimal {mark or 'point'}"
        refuse_texts(self.numbers - self.valid[mark or "point"], fault, "Use one mark throughout.")
        if percents := {text for text in self.numbers if text.endswith("%")}:
            untyped = {cell for cell in cells.dropna() if not isinstance(cell, str)}
            bare = (self.numbers | untyped) - percents - {"0"}
            refuse_texts(bare, "lacks the others' % sign", "Write all as percentages, or none.")
            if self.counts:
                refuse_texts(percents, "is a percentage", "Give counts, not rates.")


def plain_numbers(
    table: pd.DataFrame, columns: Columns, decimal: str | None, separator: str | None
) -> pd.DataFrame:
    """`table` with its numbers as Python writes them. Ids and words stay as they are."""
    textual = np.isin([dtype.name for dtype in table.dtypes], ["object", "string", "str"])
    places = np.flatnonzero(textual & (table.columns != columns.unit))
    names, cells = table.columns[places], table.iloc[:, places].to_numpy(object).T
    texts = [[cell for cell in column if isinstance(cell, str)] for column in cells]
    plain = not any(NOT_PLAIN.search("\n".join(set(each))) for each in texts)
    if plain and separator != ";" and decimal != "comma":
        return table
    written = [_Written(*each, columns, separator) for each in zip(names, texts, strict=True)]
    usual, changed = _usual_mark(written, names.isin(columns.names), separator), {}
    for place, name, column, own in zip(places, names, cells, written, strict=True):
        mark = decimal or own.mark or usual
        if name in columns.names:
            own.check(table.iloc[:, place], mark)
        new = {x: x.translate(TO_PLAIN[mark or "point"]) for x in own.valid[mark or "point"]}
        if any(before != after for before, after in new.items()):
            changed[place] = [new.get(x, x) if isinstance(x, str) else x for x in column]
    numbered = table.set_axis(range(table.shape[1]), axis=1)
    parts = numbered.drop(columns=list(changed)), pd.DataFrame(changed, table.index, dtype=object)
    return pd.concat(parts, axis=1).sort_index(axis=1).set_axis(table.columns, axis=1)


def _usual_mark(written: list[_Written], modelled: np.ndarray, separator: str | None) -> str | None:
    """The one mark that the model's columns show, or else that the others do."""
    marks = {each.mark for each, used in zip(written, modelled, strict=True) if used} - {None}
    # Columns outside the model may hold codes such as 174.9, so the separator must agree.
    plausible = {";": {"comma"}, "\t": {"point", "comma"}}.get(str(separator), {"point"})
    marks = marks or {each.mark for each in written} & plausible
    return marks.pop() if len(marks) == 1 else None


def _numbers(texts: Iterable[str], point: str, thousands: str, bounded: bool) -> set[str]:
    group = f"[{GAPS}{thousands}]"
    grouped = rf"[1-9]\d{{0,2}}(?:{group}\d{{2,3}})*{group}\d{{3}}"  # in India, by twos
    digits = rf"(?:(?:\d+|{grouped})(?:[{point}]\d*)?|[{point}]\d+)"
    number = f"[+\u2212-]?{digits}(?:e[+-]?\\d+)?(?:[{GAPS}]?%)?"
    form = f"{number}|{BOUNDED.format(number)}" if bounded else number
    return set(filter(re.compile(form, re.IGNORECASE | re.ASCII).fullmatch, texts))
