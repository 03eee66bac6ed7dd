"""Edge lists and neighbour matrices among a grid's cells."""

import numpy as np
import pandas as pd

from bnpts.data import ids
from bnpts.data.table import parse_numbers
from bnpts.errors import InputError, listing

MOST_TITLES = 20


def unit_score(units: pd.Index, rows: list[list[str]]) -> tuple[int, int]:
    """The rows that name two units, and the width of the last."""
    known = set(ids.by_plain(units))
    named = [sum(ids.plain(cell) in known for cell in row) for row in rows]
    return sum(count > 1 for count in named), len(rows[-1]) if rows else 0


def labelled_matrix(cells: pd.DataFrame) -> tuple[np.ndarray, pd.Index | None] | None:
    """The values and the names, if the cells are a square matrix."""
    cells = cells.dropna(how="all")
    side = cells.shape[1] - 1
    for top in range(min(MOST_TITLES, len(cells)) if side > 1 else 0):
        rows = _text(cells.iloc[top + 1 : top + 1 + side, 0])
        names = _text(cells.iloc[top].dropna().tail(side))
        if len(cells) - top > side + MOST_TITLES or sorted(rows.dropna()) != sorted(set(names)):
            continue
        block = (
            cells.iloc[top + 1 : top + 1 + side, 1:].astype(object).fillna(0).map(str).to_numpy()
        )
        values = parse_numbers(pd.Series(block.ravel()).str.replace(",", "."))
        if len(names) == side == rows.nunique() and not np.isnan(values).any():
            return values.reshape(side, side)[:, pd.Index(names).get_indexer(rows)], pd.Index(rows)
    # Without names down the side, there may be a row of them on top.
    values = np.column_stack([parse_numbers(column) for _, column in cells.tail(side + 1).items()])
    if side > 1 and len(cells) - side in (1, 2) and ((values >= 0) & (values <= 1)).all():
        return values, pd.Index(_text(cells.iloc[0])) if len(cells) == side + 2 else None
    return None


def edge_pairs(cells: pd.DataFrame, units: pd.Index) -> pd.DataFrame:
    """Two columns of ids as text. One may be empty, for an island."""
    cells = cells.apply(_text).dropna(how="all").reset_index(drop=True)
    if cells.empty:
        raise InputError("The edge list has no pair of neighbours.")
    known = set(ids.by_plain(units))
    is_unit = cells.map(lambda name: isinstance(name, str) and ids.plain(name) in known)
    ends = cells[_end_columns(cells, is_unit)]
    # A title, a header or a note names no unit, and nothing that is named again.
    repeats = ends.stack().value_counts()
    real = is_unit[ends.columns].any(axis=1) | (ends.map(repeats.get, na_action="ignore") > 1).any(
        axis=1
    )
    if real.any():
        ends = ends.loc[real.idxmax() : real[::-1].idxmax()]
    if ends.dropna().empty:
        raise InputError("The edge list has no pair of neighbours.")
    for _, others in cells.drop(columns=ends.columns).iloc[ends.index[0] :].items():
        weights = pd.Series(parse_numbers(others.loc[ends.dropna().index]))
        title = " ".join(cells[others.name].iloc[: ends.index[0]].dropna()).casefold()
        weighs = "weight" in title or (cells.shape[1] == 3 and others.name == cells.columns[2])
        if weighs and (weights.nunique() > 1 or (weights == 0).any()):
            raise InputError(
                f"The edge list has unequal weights ({listing(weights.dropna().unique(), 3)}), "
                "which the prior cannot use. Keep just the pairs of neighbours."
            )
    return ends


def _end_columns(cells: pd.DataFrame, is_unit: pd.DataFrame) -> list[object]:
    filled = (
        [name for name in cells if cells[name].count() > 1] if cells.shape[1] > 2 else list(cells)
    )
    if len(filled) == 2:
        return filled
    counted = {name: np.diff(parse_numbers(cells[name].iloc[1:])) for name in filled[:1]}
    numbering = [name for name, steps in counted.items() if (steps == 1).all()]
    shares = is_unit[filled].sum() / cells[filled].count()
    ones = {name: (parse_numbers(cells[name].dropna().iloc[1:]) == 1).all() for name in filled}
    found = [name for name in filled if shares[name] > shares.max() / 3 and not ones[name]]
    found = [name for name in found if len(found) == 2 or name not in numbering]
    if len(found) != 2:
        raise InputError(
            "A graph's table is an edge list, with two columns of the units' ids, or a matrix with "
            f"the same areas on its rows and columns. This one begins "
            f"{listing(cells.iloc[0].dropna())}."
        )
    return found


def _text(cells: pd.Series) -> pd.Series:
    return cells.astype(object).map(lambda cell: str(cell).strip(), na_action="ignore")
