"""Where a table lies in a grid: below any title, and above any notes."""

import re

import pandas as pd

from bnpts.data import wonder
from bnpts.data.columns import Columns
from bnpts.data.files import head
from bnpts.errors import InputError, listing

TOTAL = r"(?i)(grand |sub-?)?totals?:?"
PROSE = r"^\*|[^\W\d]:( |$)|([^\W\d]\S* +){5}"
"""A footnote's star, a word and a colon, or a whole sentence."""
MOST_NOTES = 200


def header_score(columns: Columns, rows: list[list[str]]) -> tuple[int, int]:
    return max((_score(columns, row) for row in rows), default=(0, 0))


def find_table(cells: pd.DataFrame, columns: Columns) -> tuple[pd.DataFrame, list[str]]:
    """The table under its header, and remarks on what was left out."""
    rows = head(cells)
    top = max(range(len(rows)), key=lambda i: _score(columns, rows[i]))
    header, body = pd.Series(rows[top], cells.columns), cells.iloc[top + 1 :]
    # Above the header, a row as full as it, with a number, is no title.
    if lost := [i for i in range(top) if _is_data(rows[i], rows[top])]:
        raise InputError(f"Line {cells.index[lost[0]]} looks like data, but is above the header.")
    named = header.index[header != ""]
    if wonder.is_export(body):
        table = columns.adopt(body[named].set_axis(header[named], axis=1))
        return wonder.read_export(table, columns)

    again = body[body[named[0]].isin([header[named[0]]])]
    body = body.drop(again.index[(again[named] == header[named]).all(axis=1)])
    notes = _notes(body, columns.adopt(body[named].set_axis(header[named], axis=1)), columns)
    body = body.drop(notes)
    if (extra := body.loc[:, body.columns > named[-1]].notna().any(axis=1)).any():
        raise InputError(
            f"The header has no name for the last cells of line {listing(body.index[extra])}. Put "
            "quotes around text and numbers that hold the separator, or name that column."
        )
    remarks = [f"left out as notes or totals: line {listing(notes)}"] if len(notes) else []
    return columns.adopt(body[named].set_axis(header[named], axis=1)), remarks


def _score(columns: Columns, row: list[str]) -> tuple[int, int]:
    return columns.found_in(row), sum(bool(cell.strip()) for cell in row)


def _is_data(row: list[str], header: list[str]) -> bool:
    numbers = pd.to_numeric(pd.Series(row), errors="coerce").notna().sum()
    return sum(map(bool, row)) == sum(map(bool, header)) and 2 * numbers > sum(map(bool, row))


def _notes(body: pd.DataFrame, table: pd.DataFrame, columns: Columns) -> pd.Index:
    """The lines of comments, and those at the end that are totals or prose."""
    first, wanted = body.iloc[:, 0].astype(str), table.loc[:, table.columns.isin(columns.names)]
    marked = first.str.match("#(?!N/A)", na=False)
    comments = marked & (first.str.startswith("# ", na=False) | (body.count(axis=1) == 1))
    if 0 < 2 * (doubtful := marked & ~comments).sum() < len(body):
        raise InputError(
            f"Line {listing(body.index[doubtful])} begins with #. Remove the line if it is a "
            "comment, and else the #."
        )
    notes = list(body.index[comments])
    for line in body.index[~comments][: -MOST_NOTES - 1 : -1]:
        words, cells = body.loc[line].dropna().astype(str), wanted.loc[line].dropna()
        total = words.head(2).str.fullmatch(TOTAL).any()
        responses = pd.to_numeric(cells[cells.index.isin(columns.responses)], errors="coerce")
        prose = re.search(PROSE, words.iloc[0]) or (cells.empty and len(wanted.columns) > 1)
        if (first == first[line]).sum() > 1 or not (total or (prose and responses.isna().all())):
            break
        notes.append(line)
    return pd.Index(sorted(notes))
