"""Which of a table's areas are neighbours."""

import os
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components, laplacian

from bnpts.data import ids
from bnpts.data.edge_tables import unit_score
from bnpts.data.files import TableFile, read_grid
from bnpts.data.neighbours import MAX_AREAS, Neighbours, read_neighbours
from bnpts.errors import InputError, listing

GraphLike: TypeAlias = pd.DataFrame | str | os.PathLike[str] | TableFile | Any
"""Or a matrix, a list of pairs, a dict of neighbours, or an object of networkx or libpysal."""
Areas: TypeAlias = Sequence[str | int] | pd.DataFrame | str | os.PathLike[str] | TableFile


@dataclass(frozen=True)
class Graph:
    """`areas`, and each pair of neighbours once as positions in it: `edges` (2, edge)."""

    areas: pd.Index
    edges: np.ndarray

    @classmethod
    def read(
        cls,
        source: GraphLike,
        units: pd.Index,
        areas: Areas | None = None,
        islands: Sequence[str | int] = (),
    ) -> "Graph":
        """The graph on `units` and on every other area that `source` names.

        Args:
            areas: the names of the source's areas, where it has only numbers for them.
            islands: units that it may lack.
        """
        units = units.unique()
        units = units[np.argsort(ids.ranks(units))]
        if len(units) > MAX_AREAS:
            raise InputError(f"There are over {MAX_AREAS:,} areas, the limit. Is `unit` an area?")
        known = ids.as_text(units)
        table = None if areas is None else _read_areas(areas, known)
        found = read_neighbours(source, known if table is None else _own_ids(table, known))
        named = _name(found, table, known)
        names = ids.respell(named, known, "the graph")
        if found.complete and names.has_duplicates:
            raise InputError(
                f"The graph has {listing(named[names.duplicated(False)])} as one area."
            )
        extra = names.unique().difference(known)
        allowed = ids.respell(
            pd.Index(pd.Series(islands, dtype=object).map(str)), known, "`islands`"
        )
        _check_overlap(known.difference(names).difference(allowed), extra, known, found.complete)
        positions = known.append(extra).get_indexer(names)[found.pairs]
        positions = np.sort(positions[:, positions[0] != positions[1]], axis=0)
        return cls(_extend(units, extra), np.unique(positions, axis=1))

    @property
    def laplacian(self) -> sparse.coo_array:
        """Degrees minus adjacency."""
        shape = (len(self.areas),) * 2
        half = sparse.coo_array((np.ones(self.edges.shape[1]), tuple(self.edges)), shape=shape)
        return laplacian(half + half.T)

    def describe(self) -> str:
        part = connected_components(self.laplacian)[1]
        sizes = np.bincount(part)
        islands = self.areas[sizes[part] == 1]
        return (
            f"{len(self.areas):,} areas, {self.edges.shape[1]:,} pairs of neighbours; "
            f"islands: {len(islands)}{f' ({listing(islands)})' * bool(len(islands))}, "
            f"other connected parts: {(sizes > 1).sum()}"
        )


def _own_ids(table: pd.DataFrame, units: pd.Index) -> pd.Index:
    """What the graph may call the units, by the table of `areas`."""
    rows = table[table.iloc[:, -1].astype(str).map(ids.plain).isin(units.map(ids.plain))]
    return pd.Index(rows.to_numpy().ravel()).dropna().union(units)


def _name(found: Neighbours, table: pd.DataFrame | None, units: pd.Index) -> pd.Index:
    """The names of the areas found."""
    size = len(found.names)
    if table is None and not found.labelled:
        # A matrix has an order, and a table none, unless its units are the numbers of the rows.
        if list(units.map(ids.plain)) not in ([str(i + j) for i in range(size)] for j in (0, 1)):
            raise InputError(f"The matrix has no names for its {size} rows. Give them as `areas=`.")
        return units
    if table is None:
        return found.names
    keyed = [key for _, key in table.iloc[:, :-1].items() if found.names.isin(key).all()]
    if keyed:
        return pd.Index(table.iloc[:, -1].groupby(keyed[0]).first()[found.names])
    if not found.complete or len(table) != size or table.shape[1] > 1:
        raise InputError(
            f"`areas` has {len(table)} rows. It needs the names of the graph's {size} areas in "
            f"order, or two columns: each of its ids, such as {found.names[0]!r}, and the name."
        )
    numbered = found.names.str.isdigit().all() and np.ptp(found.names.astype(int)) == size - 1
    return pd.Index(table.iloc[ids.ranks(found.names) if numbered else slice(None), 0])


def _read_areas(areas: Areas, units: pd.Index) -> pd.DataFrame:
    """As text, with the column of the table's ids last."""
    known, from_file = set(ids.by_plain(units)), isinstance(areas, str | os.PathLike)
    if isinstance(areas, str | os.PathLike):
        areas = read_grid(TableFile.of(areas), partial(unit_score, units)).cells
    try:
        table = pd.DataFrame(areas).apply(lambda column: ids.as_text(column).to_numpy())
    except ValueError:
        raise InputError("`areas` is a list of names, or a table of ids and names.") from None
    hits = table.map(lambda name: ids.plain(str(name)) in known)
    table = table[hits.sum().sort_values(kind="stable").index]
    header = from_file and table.shape[1] == 1 and not hits.iloc[0, 0]
    return table.iloc[int(header) :]


def _check_overlap(absent: pd.Index, extra: pd.Index, units: pd.Index, complete: bool) -> None:
    """`absent` units are not in the graph, and its `extra` areas are not in the table."""
    remedy = "Use the same ids in both, or name the graph's with `areas=`."
    if len(absent) == len(units) and len(extra):
        raise InputError(
            f"No unit is in the graph. The table has {listing(absent, 3)}, and the graph "
            f"{listing(extra, 3)}. {remedy}"
        )
    if "0" in extra and len(absent) and str(len(units)) in absent:
        raise InputError(f"The graph counts areas from 0, and the table from 1. {remedy}")
    if "0" in absent and str(len(units)) in extra:
        raise InputError(f"The graph counts areas from 1, and the table from 0. {remedy}")
    if len(absent) and complete:
        others = f" It has {listing(extra)}, which the table lacks." * bool(len(extra))
        raise InputError(
            f"The graph lacks {listing(absent, 10)}, which the table has.{others} Add them to it, "
            "drop their rows, or list them in `islands=` if they have no neighbours."
        )
    letters = {_letters(name): name for name in extra if not complete}
    for name in units:  # 1_12 and 11_2 may well be two areas, but St Clair and St. Clair are one
        if (other := letters.get(_letters(name))) and (name in absent or _letters(name).isalpha()):
            raise InputError(f"The table has {name!r} where the graph has {other!r}. {remedy}")
    if len(units) + len(extra) > MAX_AREAS:
        raise InputError(f"The graph has over {MAX_AREAS:,} areas, the limit.")


def _letters(name: str) -> str:
    """Without accents, punctuation or spaces."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", name).casefold()))


def _extend(units: pd.Index, extra: pd.Index) -> pd.Index:
    """All the areas, as whole numbers if the units are and the others can be, else as text."""
    if not len(extra):
        return units
    if pd.api.types.is_numeric_dtype(units) and extra.str.fullmatch(ids.WHOLE_NUMBER).all():
        return units.append(extra.astype(int))
    return units.astype(str).append(extra)
