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
from bnpts.data.table import parse_numbers
from bnpts.errors import InputError, listing

MAX_AREAS = 10_000
SAVED = ["<area>", "<neighbour>"]
"""The header of a graph as it was read and saved, in which every row is a pair."""
COUNTED = r"\d+\s*\n\s*\S+\s+\d+\s|0[ \t]+\d+[ \t].*[^\W\d]{2}|\d+([ \t]+\d+){3,}$"
"""How INLA and GAL files begin, or an INLA file on one line."""
FOREIGN = r"(?im)^%%matrix|^\*vertices|\b(di)?graph\b.*[\[{]\s*$|\A[\[{]|<\w*graph|\{'weight':"
"""Marks of Matrix Market, Pajek, DOT, GML, JSON, GraphML and networkx's weighted pairs."""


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
        return _from_dict(source)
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
    text = "" if file.suffix in WORKBOOKS else re.sub(r"(?m)^[ \t]*#.*", "", file.text()).strip()
    if sign := re.search(FOREIGN, text):
        raise InputError(
            f"{file} has {sign[0]!r}, as no table, GAL, GWT, INLA or WinBUGS file does. Read it "
            "with networkx, libpysal or scipy.io.mmread, and pass the graph or matrix."
        )
    if re.search(r"(?i)\badj\s*(=|<-)", text):
        return _from_bugs(text)
    if file.suffix in (".gal", ".gwt", ".kwt") or re.match(COUNTED, text):
        return _from_counted(text, file)
    cells = read_grid(file, partial(unit_score, units)).cells
    # Such are pandas' header, and those that count the areas and the pairs.
    first, n, m = list(map(str, cells.iloc[0].dropna())), str(len(units)), str(len(cells) - 1)
    if len(cells) > 2 and first in (["0", "1"], ["0", n], [n, m], [n, n, m]):
        raise InputError(
            f"The first line of {file}, {listing(first)}, may be a header or a pair. Begin "
            "the file with a header in words, such as 'area,neighbour'."
        )
    return _from_cells(cells, units)


def _from_frame(frame: pd.DataFrame, units: pd.Index) -> Neighbours:
    if list(frame.columns) == SAVED:
        return _from_pairs(frame.astype(str))._replace(complete=True)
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
    # Beside an empty cell, pandas writes the id 7 as 7.0.
    text = cells.astype(object).map(lambda cell: str(cell).strip() or None, na_action="ignore")
    cells = text.replace(r"^(\d+)\.0$", r"\1", regex=True).dropna(how="all").astype(object)
    if cells.empty:
        raise InputError("The edge list has no pair of neighbours.")
    matrix = labelled_matrix(cells)
    return _from_matrix(*matrix) if matrix else _from_pairs(edge_pairs(cells, units))


def _from_pairs(ends: pd.DataFrame) -> Neighbours:
    codes, names = pd.factorize(ends.to_numpy().ravel())
    pairs = codes.reshape(-1, 2)
    return Neighbours(pd.Index(names), pairs[(pairs >= 0).all(1)].T, complete=False)


def _from_bugs(text: str) -> Neighbours:
    """`num` counts each area's neighbours, and `adj` lists them in turn, from 1."""
    num, adj, weights = (_bugs_vector(text, name) for name in ("num", "adj", "weights?"))
    names, weights = pd.RangeIndex(1, len(num) + 1), weights if len(weights) else np.ones(len(adj))
    valid = np.isin(adj, names).all() and np.isin(num + 1, names).all() and (weights > 0).all()
    if not (valid and num.sum() == len(adj) == len(weights)):
        raise InputError(
            f"In the WinBUGS file, `num` counts {np.nansum(num):g} neighbours of {len(num)} areas. "
            "`adj` and any `weights` must list as many, as plain numbers within c( ). "
            "Write out any range such as 1:3."
        )
    places = np.repeat(np.arange(len(num)), num.astype(int)), adj.astype(int) - 1
    return _from_links(names, places, weights)


def _bugs_vector(text: str, name: str) -> np.ndarray:
    """NaN for anything but numbers. Weights of rep(1, n) are as good as none."""
    found = re.findall(rf"(?i)(?<![\w.]){name}\s*(?:=|<-)\s*(?:rep\(1,|c\(([^)]*)|(\S+))", text)
    words = re.findall(r"[^\s,L]+", " ".join(map("".join, found)))
    return parse_numbers(pd.Series(words, dtype=object))


def _from_counted(text: str, file: TableFile) -> Neighbours:
    """After the number of areas, GWT has weighted pairs, and GAL or INLA counted lists."""
    ((long, short, rest),) = re.findall(r"(?s)\A(?:0[ \t]+(\d+)[^\n]*|(\d*))(.*)", text)
    size, words = int(long or short or 0), rest.split()
    if file.suffix in (".gwt", ".kwt"):
        links = _from_pairs(pd.DataFrame(zip(words[::3], words[1::3], strict=False)))
        weights = parse_numbers(pd.Series(words[2::3], dtype=object))
        if len(words) % 3 == 0 < len(links.names) <= size and not np.isnan(weights).any():
            return _from_links(links.names, tuple(links.pairs), weights)
    else:
        lists, place = {}, 0
        while place + 1 < len(words) and words[place + 1].isdecimal() and words[place] not in lists:
            end = place + 2 + int(words[place + 1])
            lists[words[place]], place = words[place + 2 : end], end
        if len(lists) == size > 0 and place == len(words):
            return _from_lists(lists)
    raise InputError(
        f"{file} is not a whole GAL or INLA file, nor one of GWT with that ending: it does not "
        f"add up to the {size:,} areas of its header. Ids may not hold spaces."
    )


def _from_dict(source: Mapping[object, Any]) -> Neighbours:
    for others in source.values():
        weighted = isinstance(others, Mapping) and any(x not in (1, {}) for x in others.values())
        if weighted or not pd.api.types.is_list_like(others):
            raise InputError("In a dict of neighbours, each area has a list of them, unweighted.")
    return _from_lists({str(name): list(map(str, others)) for name, others in source.items()})


def _from_lists(lists: dict[str, list[str]]) -> Neighbours:
    names = pd.Index(lists, dtype=object)
    own, others = np.array([(a, b) for a in lists for b in set(lists[a])], object).reshape(-1, 2).T
    if unknown := sorted(set(others) - set(lists)):
        raise InputError(f"The graph has the neighbours {listing(unknown)}, but no entry for them.")
    return _from_links(names, tuple(map(names.get_indexer, (own, others))), np.ones(len(own)))


def _from_links(names: pd.Index, places: tuple[np.ndarray, ...], weights: np.ndarray) -> Neighbours:
    return _from_matrix(sparse.coo_array((weights, places), (len(names),) * 2), names)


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
    largest = cells.weight.max() if triangle else cells.groupby("row").weight.transform("max")
    uneven = ~np.isclose(cells.weight, largest, rtol=1e-3)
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
