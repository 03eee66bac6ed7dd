"""Edge lists and neighbour matrices among a grid's cells."""

import re

import numpy as np
import pandas as pd

from bnpts.data import ids
from bnpts.data.table import is_missing, parse_numbers
from bnpts.errors import InputError, listing

MOST_TITLES = 20
ROW_NUMBERS = r"(?i)unnamed.*|index|\W*|\.+1|x|(object|[fo])id_?|(row|edge|pair).*"
FLAGS = {"true": "1", "yes": "1", "false": "0", "no": "0"}


def unit_score(units: pd.Index, rows: list[list[str]]) -> tuple[int, int]:
    """The rows that name two units, and the width of the last."""
    known = set(ids.by_plain(units))
    named = [sum(ids.plain(cell) in known for cell in row) for row in rows]
    return sum(count > 1 for count in named), len(rows[-1]) if rows else 0


def labelled_matrix(cells: pd.DataFrame) -> tuple[np.ndarray, pd.Index | None] | None:
    """The values and the names, if the cells are a square matrix with no row of data around it."""
    side, full = cells.shape[1] - 1, cells.notna().all(axis=1).to_numpy()
    if side < 2 or not side < len(cells) <= side + 2 * MOST_TITLES:
        return None
    for top in range(len(cells) - side):
        block = cells.iloc[top + 1 : top + 1 + side]
        rows, names = pd.Index(block.iloc[:, 0]), pd.Index(cells.iloc[top].dropna().tail(side))
        alone = not (full[:top].any() or full[top + 1 + side :].any())
        if alone and rows.is_unique and set(rows) == set(names):
            values = _numbers(block.iloc[:, 1:].fillna("0"))
            if not np.isnan(values).any():
                return values[:, names.get_indexer(rows)], rows
    # Without names down the side, there may be a row of them on top.
    values = _numbers(cells.tail(side + 1))
    if len(cells) - side < 3 and ((values >= 0) & (values <= 1)).all():
        return values, pd.Index(cells.iloc[0]) if len(cells) == side + 2 else None
    return None


def edge_pairs(cells: pd.DataFrame, units: pd.Index) -> pd.DataFrame:
    """Two columns of ids. The second is empty for an island."""
    cells = cells[~_match(cells.iloc[:, 0], "[#%]( .*)?")].drop_duplicates(ignore_index=True)
    known = set(ids.by_plain(units))
    is_unit = cells.map(lambda name: isinstance(name, str) and ids.plain(name) in known)
    if cells.shape[1] > 2 and len(cells) and _has_row_numbers(cells, is_unit):
        cells, is_unit = cells.iloc[:, 1:], is_unit.iloc[:, 1:]
    cells = cells.mask((cells.apply(is_missing) | cells.isin(["-"])) & ~is_unit)
    ends = cells[_end_columns(cells, is_unit)]
    # A title, a header or a note names no unit, no two numbers, and nothing that is named again.
    rows_naming = ends.melt(ignore_index=False).value.reset_index().drop_duplicates().value
    real = is_unit[ends.columns] | ends.isin([*rows_naming[rows_naming.duplicated()].dropna()])
    real = real.any(axis=1) | ends.apply(_match, pattern=r"\d+").all(axis=1)
    ends = ends.loc[real.idxmax() : real[::-1].idxmax()] if real.any() else ends
    if (pairs := ends.dropna()).empty:
        raise InputError("The edge list has no pair of neighbours.")
    strangers = cells.loc[ends.index].mask(is_unit)
    odd = strangers.map(lambda cell: _holds_ids(cell, known), na_action="ignore").eq(True)
    if is_unit[ends.columns].any(axis=None):
        odd[ends.columns] |= strangers[ends.columns].isin(_unlike_ids(ends, units))
    odd[ends.columns[0]] |= ends.iloc[:, 0].isna()
    for name in (others := cells.columns.difference(ends.columns)):
        title, own = cells[name].iloc[: ends.index[0]].dropna(), cells.loc[pairs.index, name]
        if own.hasnans:  # as where some areas list more neighbours than one
            odd[name] |= (own.notna() & title.empty) | is_unit.loc[ends.index, name]
        weighs = len(others) == 1 or _match(title, "(?i).*weight.*|wt?").any()
        if not odd.any(axis=None):
            _refuse_weights(pairs, own, weighs)
    if odd.any(axis=None):
        raise InputError(
            f"The edge list's row {listing(cells.loc[odd.any(axis=1).idxmax()].dropna())} is not "
            "one pair of ids like the table's. Leave an island's neighbour empty, and give lists "
            "of neighbours as a dict."
        )
    return ends


def _end_columns(cells: pd.DataFrame, is_unit: pd.DataFrame) -> list[object]:
    found = [name for name in cells if cells[name].count() > 1 or cells.shape[1] == 2]
    if len(found) > 2:
        shares, varied = is_unit.sum() / cells.count(), cells.where(is_unit).nunique() > 1
        # Weights of 1 look like an id. A column of one id is an end only if it comes first.
        found = [x for x in found if varied[x] or (x in found[:2] and varied.sum() < 2)]
        found = [name for name in found if shares[name] > shares[found].max() / 3]
    if len(found) != 2:
        raise InputError(
            "A graph's table is an edge list, with two columns of the units' ids, or a matrix with "
            "the same areas on its rows and columns. Give lists of neighbours as a dict. This one "
            f"begins {listing(cells.head(1).dropna(axis=1).to_numpy().ravel())}."
        )
    return found


def _has_row_numbers(cells: pd.DataFrame, is_unit: pd.DataFrame) -> bool:
    """Areas are numbered too, so the header must say so or, as R's does, leave the column out."""
    header = cells.iloc[0]
    as_in_r = cells.isna().sum().sum() == 1 and not is_unit.iloc[1:, 0].all()
    says = as_in_r or _match(header.fillna(""), ROW_NUMBERS).iloc[0]
    counts = (np.diff(parse_numbers(cells.iloc[1:, 0])) == 1).all()
    return says and counts and not _match(header, r"[\d.]+").any()


def _holds_ids(cell: str, known: set[str]) -> bool:
    """Whether a cell that is no unit lists several, or has one with signs around it."""
    words = re.findall(r"""[^\s,;:|#'"\[\]()]+""", cell)
    return sum(ids.plain(word) in known for word in words) >= (1 if len(words) == 1 else 2)


def _unlike_ids(ends: pd.DataFrame, units: pd.Index) -> list[str]:
    """Words among numbers (but Corsica's 2A), numbers among words, and codes for no neighbour."""
    names, numbered = ends.melt().value.drop_duplicates(), units.str.isdigit()
    unlike = r"(?!\d+[A-Z]?$).*" if numbered.all() else "" if numbered.any() else r"\d+"
    codes = r"-\d+" if ends.iloc[:, 0].isin(["0"]).any() else r"0|-\d+"
    return list(names[_match(names, f"{unlike}|{codes}")])


def _refuse_weights(pairs: pd.DataFrame, cells: pd.Series, weighs: bool) -> None:
    """Any column of 0 and 1 may say which pairs are neighbours. Row-standardised weights pass."""
    first = pairs.iloc[:, 0][pairs.iloc[:, 0] != pairs.iloc[:, 1]]
    weights = pd.Series(_numbers(cells[first.index].astype("string").str.lower().replace(FLAGS)))
    standardised = np.allclose(weights, 1 / first.map(first.value_counts()), atol=0.006)
    unequal = (weights.nunique() > 1 and not standardised) or (weights <= 0).any()
    if unequal and (weighs or set(weights) == {0, 1}):
        raise InputError(
            f"The edge list has unequal weights ({listing(weights.dropna().unique(), 3)}), "
            "which the prior cannot use. Keep just the pairs of neighbours."
        )


def _match(cells: pd.Series, pattern: str) -> pd.Series:
    return cells.map(lambda x: isinstance(x, str) and bool(re.fullmatch(pattern, x))).astype(bool)


def _numbers(cells: pd.DataFrame | pd.Series) -> np.ndarray:
    text = pd.Series(cells.to_numpy().ravel(), dtype="string")
    return parse_numbers(text.str.replace(",", ".")).reshape(cells.shape)
