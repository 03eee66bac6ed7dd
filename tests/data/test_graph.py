import libpysal
import networkx
import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy import sparse

from bnpts import InputError
from bnpts.data.graph import Graph

UNITS = pd.Index(list("abcd"))
LISTS = {"c": ["a"], "a": ["b", "c"], "d": [], "b": ["a"]}
ORDER = list(LISTS)
LINKS = np.array([[float(other in LISTS[name]) for other in ORDER] for name in ORDER])
MATRIX = pd.DataFrame(LINKS, ORDER, ORDER)
BUGS = "list(num = c(1, 2, 0, 1),\nadj = c(2,\n1, 4,\n\n2),\nsumNumNeigh = 4)"


def edges(*pairs):
    return pd.DataFrame(pairs, columns=["area", "neighbour"])


def read(source, tmp_path, units=UNITS, **options):
    if isinstance(source, str):
        (source, text) = (
            tmp_path / ("graph.gal" if source.startswith("0 ") else "graph.txt"),
            source,
        )
        source.write_text(text)
    return Graph.read(source, units, **options)


def standardised():
    weights = libpysal.weights.W(LISTS, silence_warnings=True)
    weights.transform = "r"
    return weights


@pytest.mark.parametrize(
    ("source", "areas"),
    [
        (edges(("a", "b"), ("c", "a")), None),
        (edges(("a", "b"), ("B", "A"), ("a", "c"), ("a", "c"), ("d", None), ("a", "a")), None),
        ([("a", "b"), ("a", "c")], None),
        ("a,b\na,c\n", None),
        ("a b\nc a\n", None),
        ("Neighbours, 2020\n\nfrom;to\n a ; b\nc;a\n\nSource: a map\n", None),
        (",from,to,weight\n0,a,b,1\n1,a,c,1\n", None),
        (MATRIX, None),
        (MATRIX.reset_index(), None),
        (MATRIX.to_csv(), None),
        (MATRIX.to_csv(index=False), None),
        ("A title\n" + MATRIX.iloc[::-1].to_csv(sep=";", decimal=",", index_label="area"), None),
        (MATRIX.to_csv(index=False, header=False), ORDER),
        (np.triu(LINKS) + np.eye(4), ORDER),
        (sparse.csr_array(LINKS), ORDER),
        (LISTS, None),
        (networkx.Graph(LISTS), None),
        (standardised(), None),
        (libpysal.graph.Graph.from_dicts(LISTS), None),
        ("0 4 shapes NAME\nc 1\na\na 2\nb c\nd 0\n\nb 1\na\n", None),
        (
            "4\n0 1\n1\n1 2\n0 3\n2 0\n\n3 1\n1\n",
            pd.DataFrame({"name": ORDER, "id": range(4)})[::-1],
        ),
        ("4\n2 2 1 4\n1 1 2\n3 0\n4 1 2\n", ORDER),
        (BUGS, ORDER),
    ],
)
def test_forms_of_one_graph_agree(source, areas, tmp_path):
    graph = read(source, tmp_path, areas=areas)
    assert (list(graph.areas), graph.edges.tolist()) == (list(UNITS), [[0, 0], [1, 2]])
    assert "islands: 1 ('d')" in graph.describe()


@pytest.mark.parametrize("units", [["01001", "01003", "02000"], [1001, 1003, 2000]])
@pytest.mark.parametrize("pair", [(1001, 1003), ("01001", "01003"), (1001.0, 1003.0)])
def test_ids_match_whatever_their_type_or_zeros(units, pair):
    graph = Graph.read(edges(pair), pd.Index(units))
    assert (list(graph.areas), graph.edges.tolist()) == (units, [[0], [1]])


def test_areas_without_data_are_kept_and_stated_islands_allowed():
    assert list(Graph.read(edges((1, 7)), pd.Index([1, 2])).areas) == [1, 2, 7]
    assert Graph.read(MATRIX, pd.Index(list("abcde")), islands=["E"]).edges.shape == (2, 2)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (MATRIX.iloc[:3, :3], "lacks 'b'.*`islands=`"),
        (MATRIX.assign(d=[1, 0, 0, 0]), "must be symmetric: see 'c', 'd'"),
        (MATRIX * [1, 2, 3, 4], "unequal weights"),
        (networkx.Graph([("a", "b", {"weight": 2}), ("a", "c"), ("d", "d")]), "unequal weights"),
        ("from,to,weight\na,b,0\na,c,1\n", "unequal weights"),
        ('area,neighbours\na,"b,c"\nb,a\nc,a\n', "'b,c' is not one pair"),
        ("0,1\n0,2\n2,3\n", "a header or a pair"),
        (pd.DataFrame([("b", "c")], columns=["A", "B"]), "header"),
        ([], "no pair"),
        ({"a": "b"}, "a list of them"),
        (LINKS, "no names for its 4 rows"),
        (BUGS, "No unit is in the graph.*`areas=`"),
        (BUGS.replace("1, 4", "1"), "`num` counts 4"),
        ("0 4 shapes NAME\nc 1\na\na 2\nb\n", "not a whole GAL"),
        (edges(("a", "b"), ("ć", "a")), "has 'c' where the graph has 'ć'"),
        (edges(("x", "y"), ("y", "z")), "No unit is in the graph"),
        (pd.DataFrame([("b", "c")], columns=["a", "b"]), "header"),
        ("a,b,c\nb,a,c\nc,d,a\nd,a,b\nd,b,a\n", "is an edge list, with two columns"),
    ],
)
def test_unusable_graphs(source, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read(source, tmp_path)


def test_counting_from_zero_is_not_taken_for_an_island():
    with pytest.raises(InputError, match="from 0, and the table from 1"):
        Graph.read(edges((0, 1), (1, 2)), pd.Index([1, 2, 3]))


@settings(derandomize=True, database=None, deadline=None, max_examples=50)
@given(st.lists(st.tuples(st.integers(1, 6), st.integers(1, 6)), min_size=1), st.booleans())
def test_a_written_edge_list_reads_back(tmp_path_factory, pairs, header):
    assume(header or pairs[0] != (6, len(pairs) - 1))  # which may count the areas and the pairs
    path = tmp_path_factory.getbasetemp() / "edges.csv"
    edges(*pairs).to_csv(path, index=False, header=header)
    found = Graph.read(path, pd.Index(range(1, 7))).edges.T + 1
    assert set(map(tuple, found)) == {
        (min(pair), max(pair)) for pair in pairs if pair[0] != pair[1]
    }
