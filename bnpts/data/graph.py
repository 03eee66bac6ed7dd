"""Which areas are neighbours."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components, laplacian

from bnpts.data import ids
from bnpts.data import table as tables
from bnpts.errors import InputError, listing

MAX_AREAS = 10_000


@dataclass(frozen=True)
class Graph:
    """`areas`, and each pair of neighbours once as positions in it: `edges` (2, edge)."""

    areas: pd.Index
    edges: np.ndarray

    @classmethod
    def read(cls, source: tables.TableLike, units: pd.Index) -> "Graph":
        """The graph on `units` and on every other area that `source` names.

        `source` is an edge list, in which a unit that is in no pair is an island, or a labelled
        matrix, which must list every unit.
        """
        table = tables.read_table(source)
        units = units.unique()
        known, matrix = pd.Index(units.astype(str)), _as_matrix(table)
        pairs, named = _read_pairs(table, known) if matrix is None else _read_matrix(matrix)
        absent, extra = known.difference(named), named.difference(known)
        ids.refuse_near_misses(absent, extra, "the graph")
        if len(absent) and matrix is not None:
            raise InputError(
                f"The neighbour matrix lacks {listing(absent)}, which the table has. Add a row "
                "and a column for each (all zeros for an island), or drop those areas' rows."
            )
        if len(absent) == len(known) and len(extra):
            raise InputError(
                f"No unit is in the graph. The table has {listing(absent, 3)}, and the graph "
                f"{listing(extra, 3)}. Use the same ids in both."
            )
        if len(known) + len(extra) > MAX_AREAS:
            raise InputError(f"There are over {MAX_AREAS:,} areas, the limit. Is `unit` an area?")
        positions = known.append(extra).get_indexer(pairs.ravel()).reshape(2, -1)
        positions = np.sort(positions[:, positions[0] != positions[1]], axis=0)
        return cls(_extend(units, extra), np.unique(positions, axis=1))

    @property
    def laplacian(self) -> sparse.coo_array:
        """Degrees minus adjacency."""
        shape = (len(self.areas),) * 2
        half = sparse.coo_array((np.ones(self.edges.shape[1]), tuple(self.edges)), shape=shape)
        return laplacian(half + half.T)

    def describe(self) -> str:
        sizes = np.bincount(connected_components(self.laplacian)[1])
        return (
            f"{len(self.areas):,} areas, {self.edges.shape[1]:,} pairs of neighbours; "
            f"islands: {(sizes == 1).sum()}, other connected parts: {(sizes > 1).sum()}"
        )


def _as_matrix(table: pd.DataFrame) -> pd.DataFrame | None:
    """The table with its row labels as the index, unless it is an edge list."""
    names = set(table.columns.astype(str))
    if len(table) and names == set(table.index.astype(str)) and table.isin([0, 1]).all(axis=None):
        return table
    if (
        table.shape[1] == len(table) + 1
        and set(table.iloc[:, 0].astype(str)) <= names
        and len(table) > 1
    ):
        return table.set_index(table.columns[0])
    return None if table.shape[1] == 2 else table


def _read_pairs(table: pd.DataFrame, units: pd.Index) -> tuple[np.ndarray, pd.Index]:
    ends = table.convert_dtypes()  # whole numbers beside an empty cell arrive as floats
    named = pd.concat([ends.iloc[:, 0], ends.iloc[:, 1]]).dropna().astype(str)
    pairs = ends.dropna().astype(str).to_numpy().T
    header = table.columns.astype(str)
    if header.isin(named).any() and not isinstance(table.columns, pd.RangeIndex):
        raise InputError(
            f"The edge list's header, {listing(header)}, names an area. Add a first line such as "
            "'area,neighbour', so that no pair is lost."
        )
    if not pairs.size:
        raise InputError("The edge list has no pair of neighbours.")
    opening = pd.Index(pairs[:, 0])
    if (
        table.index.name == "line"
        and not opening.isin(units).any()
        and named.isin(opening).sum() == 2
    ):
        raise InputError(
            f"The edge list's first pair, {listing(opening)}, looks like a header: neither is a "
            "unit or has another neighbour. Remove any title above the header."
        )
    return pairs, pd.Index(named.unique())


def _read_matrix(matrix: pd.DataFrame) -> tuple[np.ndarray, pd.Index]:
    matrix = matrix.rename(index=str, columns=str)
    names = matrix.index
    if names.has_duplicates or sorted(names) != sorted(matrix.columns):
        raise InputError(
            "A graph is an edge list with two columns, or a matrix with the same areas on its "
            f"rows and columns. This has the columns {listing(matrix.columns)}."
        )
    links = np.nan_to_num(np.column_stack([tables.numbers(matrix, name) for name in names]))
    for wrong, fault in [
        (~np.isin(links, (0, 1)), "must hold only 0 and 1"),
        (links != links.T, "must be symmetric"),
    ]:
        if wrong.any():
            row, col = np.argwhere(wrong)[0]
            raise InputError(f"The neighbour matrix {fault}: see {listing(names[[row, col]])}.")
    return names.to_numpy()[np.array(links.nonzero())], names


def _extend(units: pd.Index, extra: pd.Index) -> pd.Index:
    """All the areas, as whole numbers if the units are and the others can be, else as text."""
    if not len(extra):
        return units
    if pd.api.types.is_integer_dtype(units) and extra.str.fullmatch(ids.WHOLE_NUMBER).all():
        return units.append(extra.astype(int))
    return units.astype(str).append(extra)
