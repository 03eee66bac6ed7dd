"""Where a table lies in a grid: below any title, and above any notes."""

import pandas as pd

from bnpts.data import wonder
from bnpts.data.columns import Columns
from bnpts.data.files import head
from bnpts.errors import InputError, listing

TOTAL = r"(?i)(grand |sub-?)?totals?:?"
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
    notes = _notes(body, len(named))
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


def _notes(body: pd.DataFrame, width: int) -> pd.Index:
    """The lines of comments, and those at the end that are totals or have no number."""
    first, alone = body.iloc[:, 0].astype(str), body.iloc[:, 1:].isna().all(axis=1)
    notes = list(body.index[first.str.startswith("#", na=False) & alone & (width > 1)])
    for line, row in body.drop(notes).iloc[: -MOST_NOTES - 1 : -1].iterrows():
        words = row.dropna().astype(str)
        total = words.head(2).str.fullmatch(TOTAL).any() and (first == first[line]).sum() <= 1
        prose = len(words) < width and " " in words.iloc[0] and (first == first[line]).sum() == 1
        wordy = ":" in words.iloc[0] or pd.to_numeric(words, errors="coerce").isna().all()
        if not (total or (prose and wordy)):
            break
        notes.append(line)
    return pd.Index(sorted(notes))
