"""Neighbours in any form, as named areas and pairs."""

import os
import re
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from scipy import sparse

from bnpts.data import ids
from bnpts.data.columns import Columns
from bnpts.data.edge_tables import edge_pairs, labelled_matrix, unit_score
from bnpts.data.files import PARQUET, WORKBOOKS, TableFile, read_grid, read_parquet
from bnpts.data.reading import as_frame
from bnpts.errors import InputError, listing

MAX_AREAS = 10_000


class Neighbours(NamedTuple):
    """`pairs` (2, pair) are positions in `names`.

    Args:
        complete: whether islands are named too, as they are in all but an edge list.
        labelled: whether the names came with it, and are not just 0, 1, 2, ...
    """

    names: pd.Index
    pairs: np.ndarray
    complete: bool = True
    labelled: bool = True


def read_neighbours(source: Any, units: pd.Index) -> Neighbours:
    """`units`, as text, tell a table's pairs from its title and header."""
    if isinstance(source, str | os.PathLike):
        return _from_file(TableFile.of(source), units)
    if hasattr(source, "id_order") or hasattr(source, "unique_ids"):  # libpysal's W and Graph
        names = source.id_order if hasattr(source, "id_order") else source.unique_ids
        return _from_matrix(source.sparse, pd.Index(names))
    if type(source).__module__.startswith("networkx"):
        import networkx

        links = networkx.to_scipy_sparse_array(source.to_undirected())
        return _from_matrix(links, pd.Index(list(source), tupleize_cols=False))
    if isinstance(source, Mapping):
        if not all(pd.api.types.is_list_like(others) for others in source.values()):
            raise InputError("In a dict of neighbours, each area has a list of them.")
        return _from_lists({str(name): list(map(str, others)) for name, others in source.items()})
    if isinstance(source, list | tuple | np.ndarray | torch.Tensor):
        source = np.asarray(source, dtype=object if isinstance(source, list | tuple) else None)
        square = source.ndim == 2 and len(source) == source.shape[1]
        if not (square and (len(source) > 2 or np.isin(source, (0, 1)).all())):
            source = pd.DataFrame(source)
    if sparse.issparse(source) or isinstance(source, np.ndarray):
        return _from_matrix(source, None)
    return _from_frame(as_frame(source, Columns()), units)


def _from_file(file: TableFile, units: pd.Index) -> Neighbours:
    if file.suffix in PARQUET:
        return _from_frame(read_parquet(file), units)
    if file.suffix not in WORKBOOKS:
        text = re.sub(r"(?m)^\s*#.*", "", file.text()).strip()
        if re.search(r"\badj\s*=\s*c\(", text):
            return _from_bugs(text)
        if file.suffix == ".gal" or re.match(r"\d+\s*\n\s*\S+\s+\d+\s", text):
            return _from_gal(text, file)
    cells = read_grid(file, partial(unit_score, units)).cells
    if cells.shape[1] == 2 and list(map(str, cells.iloc[0])) == ["0", "1"] and len(cells) > 2:
        raise InputError(
            f"The first line of {file}, 0 and 1, may be pandas' header or a pair. Begin the file "
            "with a header in words, such as 'area,neighbour'."
        )
    return _from_cells(cells, units)


def _from_frame(frame: pd.DataFrame, units: pd.Index) -> Neighbours:
    names = frame.index.astype(str)
    if (
        len(frame) > 1
        and sorted(names) == sorted(frame.columns.astype(str))
        and (len(frame) > 2 or frame.isin([0, 1]).all(axis=None))
    ):
        numbered = isinstance(frame.index, pd.RangeIndex)
        return _from_matrix(frame.rename(columns=str)[names], None if numbered else names)
    body = frame.convert_dtypes().astype(object).set_axis(range(frame.shape[1]), axis=1)
    if isinstance(frame.columns, pd.RangeIndex):
        return _from_cells(body, units)
    if (
        frame.shape[1] == 2
        and frame.columns.astype(str).map(ids.plain).isin(units.map(ids.plain)).any()
    ):
        raise InputError(
            f"The edge list's header, {listing(frame.columns)}, names an area. Read its file "
            "without a header, so that no pair is lost."
        )
    return _from_cells(pd.concat([pd.DataFrame([list(frame.columns)]), body]), units)


def _from_cells(cells: pd.DataFrame, units: pd.Index) -> Neighbours:
    if (matrix := labelled_matrix(cells)) is not None:
        return _from_matrix(*matrix)
    ends = edge_pairs(cells, units)
    names = pd.Index(pd.unique(ends.stack().dropna()))
    pairs = names.get_indexer(ends.dropna().to_numpy().T.ravel()).reshape(2, -1)
    return Neighbours(names, pairs, complete=False)


def _from_bugs(text: str) -> Neighbours:
    """`num` counts each area's neighbours, and `adj` lists them in turn, from 1."""
    vectors = dict(re.findall(r"(\w+)\s*=\s*c\(([^)]*)\)", text))
    num, adj, weights = (
        np.array(re.findall(r"[\d.]+", vectors.get(name, "")), float)
        for name in ("num", "adj", "weights")
    )
    if num.sum() != len(adj) or not ((adj >= 1) & (adj <= len(num))).all():
        raise InputError(
            f"In the WinBUGS file, `num` counts {num.sum():g} neighbours of {len(num)} areas, but "
            f"`adj` lists {len(adj)}, up to area {adj.max(initial=0):g}."
        )
    places = np.repeat(np.arange(len(num)), num.astype(int)), adj.astype(int) - 1
    weights = weights if len(weights) == len(adj) else np.ones(len(adj))
    links = sparse.coo_array((weights, places), shape=(len(num), len(num)))
    return _from_matrix(links, pd.RangeIndex(1, len(num) + 1))


def _from_gal(text: str, file: TableFile) -> Neighbours:
    """GAL and INLA files both give the number of areas, then each with its count and neighbours."""
    header, _, rest = text.partition("\n")
    words, lists, place = rest.split(), {}, 0
    try:
        size = int(header.split()[len(header.split()) > 1])
        while place < len(words):
            end = place + 2 + abs(int(words[place + 1]))
            lists[words[place]], place = words[place + 2 : end], end
    except (ValueError, IndexError):
        size = -1
    if len(lists) != size or place != len(words):
        raise InputError(
            f"{file} is not a whole GAL or INLA file: after the line {header.strip()!r}, its "
            "areas, or their counts of neighbours, do not add up. Ids may not hold spaces."
        )
    return _from_lists(lists)


def _from_lists(lists: dict[str, list[str]]) -> Neighbours:
    names = pd.Index(lists)
    others = pd.Index(
        [other for each in lists.values() for other in dict.fromkeys(each)], dtype=str
    )
    if len(unknown := others.difference(names)):
        raise InputError(f"The graph has the neighbours {listing(unknown)}, but no entry for them.")
    own = np.repeat(np.arange(len(names)), [len(set(each)) for each in lists.values()])
    links = sparse.coo_array(
        (np.ones(len(own)), (own, names.get_indexer(others))), (len(names),) * 2
    )
    return _from_matrix(links, names)


def _from_matrix(matrix: Any, names: pd.Index | None) -> Neighbours:
    """The diagonal is ignored, one triangle stands for both, and a row's weights must agree."""
    if matrix.shape[0] != matrix.shape[1] or matrix.shape[0] > MAX_AREAS:
        raise InputError(
            f"A neighbour matrix is square, of up to {MAX_AREAS:,} areas, not {matrix.shape}."
        )
    labels = ids.as_text(pd.RangeIndex(matrix.shape[0]) if names is None else names)
    try:
        links = sparse.coo_array(
            matrix if sparse.issparse(matrix) else np.nan_to_num(np.asarray(matrix, float))
        )
    except ValueError as error:
        raise InputError(f"The neighbour matrix must hold numbers: {error}.") from None
    links.sum_duplicates()
    cells = pd.DataFrame({"row": links.row, "col": links.col, "weight": links.data.astype(float)})
    cells = cells.query("row != col and weight != 0")
    pairs = pd.MultiIndex.from_frame(cells[["row", "col"]])
    triangle = (cells.row < cells.col).nunique() < 2
    uneven = ~np.isclose(cells.weight, cells.groupby("row").weight.transform("max"), rtol=1e-3)
    for wrong, fault in [
        (
            uneven | (cells.weight < 0),
            "has unequal weights, which the prior cannot use. Give 0 and 1",
        ),
        (~pairs.swaplevel().isin(pairs) & (not triangle), "must be symmetric"),
    ]:
        if wrong.any():
            raise InputError(f"The graph {fault}: see {listing(labels[list(pairs[wrong][0])])}.")
    return Neighbours(labels, cells[["row", "col"]].to_numpy().T, labelled=names is not None)
