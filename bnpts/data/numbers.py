"""Numbers written with decimal commas, or with their thousands set apart."""

from dataclasses import dataclass

import pandas as pd

from bnpts.data.columns import Columns
from bnpts.data.table import BOUNDED, refuse

OTHER = {"point": "comma", "comma": "point"}
MARKS = {"point": ".", "comma": ","}
GAPS = " '\u00a0\u202f\u2009\u2019"
"""What else may part the thousands."""


@dataclass(frozen=True)
class _Written:
    """A column's text cells, and which are numbers under each decimal mark."""

    text: pd.Series
    valid: dict[str, pd.Series]

    @classmethod
    def of(cls, cells: pd.Series, censored: bool) -> "_Written":
        text = cells[cells.map(type) == str] if cells.dtype == object else cells.dropna()  # noqa: E721
        text = text.astype(str).str.replace("\u2212", "-")
        form = f"(?:{{0}}|{BOUNDED})" if censored else "{0}"
        return cls(text, {mark: text.str.fullmatch(form.format(_pattern(mark))) for mark in MARKS})

    def shows(self) -> set[str]:
        """The mark that some cell cannot do without, in a column of numbers."""
        point, comma = self.valid.values()
        if 2 * (point | comma).sum() < len(self.text):
            return set()
        only = {"point": (point & ~comma).sum(), "comma": (comma & ~point).sum()}
        return {max(only, key=only.__getitem__)} if any(only.values()) else set()

    def doubtful(self, characters: str) -> pd.Series:
        return self.valid["point"] & self.valid["comma"] & self.text.str.contains(f"[{characters}]")

    def plain(self, mark: str) -> pd.Series:
        text = self.text[self.valid[mark]].str.replace(
            f"[{GAPS}{MARKS[OTHER[mark]]}]", "", regex=True
        )
        return text.str.replace(",", ".")


def plain_numbers(
    table: pd.DataFrame, columns: Columns, decimal: str | None, separator: str | None
) -> pd.DataFrame:
    """`table` with its numbers as Python writes them. Ids and words stay as they are.

    1,234 is read by its column's other cells, or else by the other columns'.
    """
    written = {
        name: _Written.of(cells.reset_index(drop=True), name in columns.censored)
        for name, cells in table.loc[:, ~table.columns.duplicated(keep=False)].items()
        if name != columns.unit
        and (cells.dtype == object or isinstance(cells.dtype, pd.StringDtype))
    }
    shown = {name: each.shows() for name, each in written.items()}
    for name in set(columns.counts) & set(written):  # a count has no decimals
        if not shown[name] and written[name].doubtful("," if separator != ";" else ".,").any():
            shown[name] = {"point" if written[name].doubtful(",").any() else "comma"}
    elsewhere = set().union(*(shown[name] for name in columns.names if name in shown))
    # Other columns may hold codes such as 174.9 or 1,2, so the separator must agree.
    plausible = {";": {"comma"}, "\t": set(MARKS)}.get(str(separator), {"point"})
    elsewhere = elsewhere or set().union(*shown.values()) & plausible
    table = table.copy()
    for name, each in written.items():
        marks = {decimal} if decimal else shown[name] or elsewhere
        if len(marks) != 1:
            if name in columns.names:
                _refuse_doubtful(table[name], each, separator)
            marks = {"point"}
        (mark,) = marks
        if decimal is None and not (each.valid["point"] | each.valid["comma"]).any():
            continue
        if name in columns.names:
            stray = each.valid[OTHER[mark]] & ~each.valid[mark]
            _refuse(
                table[name], stray, f"does not have a decimal {mark}", "Use one mark throughout."
            )
        plain = each.plain(mark)
        cells = table[name].copy()
        cells.iloc[plain.index] = plain.array
        table[name] = cells
    return table


def _pattern(mark: str) -> str:
    point, group = f"[{MARKS[mark]}]", f"[{GAPS}{MARKS[OTHER[mark]]}]"
    grouped = rf"[1-9]\d{{0,2}}(?:{group}\d{{2,3}})*{group}\d{{3}}"  # in India, by twos
    return rf"[+-]?(?:(?:{grouped}|\d+)(?:{point}\d*)?|{point}\d+)(?:[eE][+-]?\d+)?"


def _refuse_doubtful(cells: pd.Series, written: _Written, separator: str | None) -> None:
    """A point is decimal, except between semicolons. Between commas, 1,234 beside 987 is whole."""
    doubtful = written.doubtful(".," if separator == ";" else ",")
    if not (separator == "," and written.text.str.fullmatch(r"-?\d{1,3}").any()):
        remedy = "Say which, as in TableFile(path, decimal='comma') or decimal='point'."
        _refuse(cells, doubtful, "may have decimals or thousands", remedy)


def _refuse(cells: pd.Series, wrong: pd.Series, fault: str, remedy: str) -> None:
    refuse(cells, wrong.reindex(range(len(cells)), fill_value=False).to_numpy(bool), fault, remedy)
