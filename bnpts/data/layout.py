"""Where a table lies in a grid: below any title, and above any notes."""

import re

import numpy as np
import pandas as pd

from bnpts.data import wonder
from bnpts.data.columns import Columns
from bnpts.data.files import head
from bnpts.data.table import NO_NUMBER, is_missing, spells
from bnpts.data.totals import TOTAL
from bnpts.errors import InputError, listing

PROSE = r"^\*|[^\W\d]:( |$)|([^\W\d]\S* +){5}"
"""A footnote's star, a word and a colon, or a whole sentence."""
SOURCE = r"(?i)\W*(data )?(source|note)s? ?:"
VALUE = rf"{NO_NUMBER}|[\W\d]+(?:e[+-]?\d+|to [\W\d]+)?"
"""A number, date or range, or what stands in for one."""
MOST_NOTES = 200


def header_score(columns: Columns, rows: list[list[str]]) -> tuple[int, int]:
    return max((_score(columns, row) for row in rows), default=(0, 0))


def find_table(cells: pd.DataFrame, columns: Columns) -> tuple[pd.DataFrame, list[str]]:
    """The table under its header, and remarks on what was left out."""
    rows = head(cells)
    top = max(range(len(rows)), key=lambda i: _score(columns, rows[i]))
    header, body = pd.Series(rows[top], cells.columns), cells.iloc[top + 1 :]
    if lost := [i for i in range(top) if _is_data(rows[i], rows[top])]:
        raise InputError(f"Line {cells.index[lost[0]]} looks like data, but is above the header.")
    named = header.index[header != ""]
    table = columns.adopt(body[named].set_axis(header[named], axis=1))
    if len(wonder.find_footer(table)):
        return table, []

    again = body.loc[body[named[0]].isin([header[named[0]]]), named]
    again = again.index[(again.to_numpy() == header[named].to_numpy()).all(1)]
    notes = _notes(body.drop(again), table, columns)
    body = body.drop(again.union(notes))
    if (extra := body.loc[:, body.columns > named[-1]].notna().any(axis=1)).any():
        raise InputError(
            f"The header has no name for the last cells of line {listing(body.index[extra])}. Put "
            "quotes around text and numbers that hold the separator, or name that column."
        )
    remarks = [f"left out as notes or totals: line {listing(notes)}"] if len(notes) else []
    return table.loc[body.index], remarks


def _score(columns: Columns, row: list[str]) -> tuple[int, int]:
    return columns.found_in(row), sum(bool(cell.strip()) for cell in row)


def _is_data(row: list[str], header: list[str]) -> bool:
    """A row as full as the header, and mostly of numbers, is no title."""
    filled = pd.Series([cell for cell in row if cell])
    numbers = pd.to_numeric(filled, errors="coerce").count()
    return len(filled) == sum(map(bool, header)) and numbers > len(filled) / 2


def _notes(body: pd.DataFrame, table: pd.DataFrame, columns: Columns) -> pd.Index:
    """The lines of comments, and those at the end that are totals or prose."""
    first, modelled = body.iloc[:, 0], table.loc[:, table.columns.isin(columns.names)]
    notes = _comments(body, table.loc[:, table.columns.isin(columns.responses)])
    repeated = first.duplicated() & first.notna()  # as a unit's name is, and no note
    for line in body.index.difference(notes)[::-1][:MOST_NOTES]:
        if repeated[line] or not _is_note(body.loc[line].dropna(), modelled, columns):
            break
        notes = notes.union([line])
    return notes


def _comments(body: pd.DataFrame, responses: pd.DataFrame) -> pd.Index:
    """Prose after a #, or a row put out of use by one. On most rows, it is part of an id."""
    first = body.iloc[:, 0]
    marked = first[spells(first, "#.*")].astype(str).astype(object)
    marked = marked[~is_missing(marked)]  # such as #N/A
    has_response = np.any([spells(x, VALUE) for _, x in responses.loc[marked.index].items()], 0)
    alone = body.loc[marked.index].count(axis=1) == 1
    out_of_use = marked.str.lstrip("# ").isin(first)
    comments = alone | out_of_use | (marked.str.startswith("# ") & ~has_response)
    doubtful = marked.index[~comments]
    if 0 < len(doubtful) < (len(body) - comments.sum()) / 2:
        raise InputError(
            f"Line {listing(doubtful)} begins with #. Remove the line if it is a comment, and "
            "else the #."
        )
    return marked.index[comments]


def _is_note(filled: pd.Series, modelled: pd.DataFrame, columns: Columns) -> bool:
    """From a line's cells. A row shows itself by a response, or by two values that are modelled."""
    opening, own = str(filled.iloc[0]), modelled.loc[filled.name]
    values = own[spells(own, VALUE)]
    has_response = values.index.isin(columns.responses).any()
    if re.fullmatch(TOTAL, opening.casefold()):  # unless it is a category, in a whole row
        return own.hasnans or opening not in own[own.index.isin(columns.others)].tolist()
    if re.match(SOURCE, opening):  # which may well cite a year
        return not (has_response and len(values) > 1)
    if has_response or len(values) > 1:
        return False
    if not re.search(PROSE, opening):
        return len(filled) == 1 and own.count() == 0
    if any(modelled[name].isin([value]).sum() > 1 for name, value in values.items()):
        raise InputError(
            f"Line {filled.name} may be a note, or a row without its response. Remove it, or "
            "write NA for the response."
        )
    return True
