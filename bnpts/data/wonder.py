"""Exports of CDC WONDER, as downloaded."""

import re

import pandas as pd

from bnpts.data.columns import Columns, fold
from bnpts.errors import InputError

RULE = "---"
UNKNOWN = ["Missing", "Not Applicable", "Not Available"]
EVENTS = "(?:cases|deaths|births)"


def is_export(body: pd.DataFrame) -> bool:
    first = body.iloc[:, 0]
    return first.isin([RULE]).any() and first.astype(str).str.startswith("Dataset:").any()


def read_export(table: pd.DataFrame, columns: Columns) -> tuple[pd.DataFrame, list[str]]:
    """Without totals and footer, and with the stated limits in each suppressed cell."""
    end = int(table.iloc[:, 0].isin([RULE]).argmax())
    footer, table = " ".join(table.iloc[end:, 0].dropna().astype(str)), table.iloc[:end]
    totals = table.iloc[:, 0].isin(["Total"])
    table, remark = table[~totals], "a CDC WONDER export"
    if fold(table.columns[0]) == "notes":
        table = table.iloc[:, 1:]
    _refuse_hidden_rows(table, columns, footer)
    limits = _limits(footer)
    for name, cells in table.items():
        if name in columns.counts and limits is not None:
            table[name] = cells.mask(
                cells.isin(["Suppressed"]), f"Suppressed {limits[0]}-{limits[1]}"
            )
        elif name == columns.time and cells.dtype.kind == "O":
            table[name] = cells.astype(str).str.replace(r"\s*\(provisional.*\)", "", regex=True)
        elif fold(name) == "population":
            table[name] = cells.mask(cells.isin(["Suppressed"]))
    table = table.mask(table.isin(UNKNOWN), "Missing")
    return table, [remark + f", without its {totals.sum():,} totals" * bool(totals.any())]


def _limits(footer: str) -> tuple[int, int] | None:
    """From "suppressed ... fewer than 16 cases" or "one to nine (1-9) deaths are suppressed"."""
    found = set()
    for sentence in re.split(r"\.\s", footer):
        if "suppress" in sentence.casefold():
            found |= {
                (0, int(n) - 1)
                for n in re.findall(rf"(?:fewer|less) than (\d+) {EVENTS}", sentence)
            }
            found |= {
                (int(a), int(b)) for a, b in re.findall(rf"\((\d+)-(\d+)\) {EVENTS}", sentence)
            }
    return found.pop() if len(found) == 1 else None


def _refuse_hidden_rows(table: pd.DataFrame, columns: Columns, footer: str) -> None:
    """The lowest counts would pass for missing ones, and every risk would come out too high."""
    keys = table.filter(items=[columns.unit, columns.time]).drop_duplicates()
    hiding = re.search("Show (Zero Values|Suppressed): False", footer)
    hidden = re.search(r"Rows with (zero|suppressed) [\w ]+ are hidden", footer)
    if columns.counts and (hidden or (hiding and len(keys) < keys.nunique().prod())):
        raise InputError(
            "This CDC WONDER export hides rows with zero or suppressed counts, which would bias "
            "every rate upwards. Export it again with 'Show Zero Values' and 'Show Suppressed "
            "Values' ticked."
        )
