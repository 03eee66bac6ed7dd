import pandas as pd
import pytest

from bnpts import InputError
from bnpts.data.graph import Graph

UNITS = pd.Index(["a", "b", "c"])
MATRIX = pd.DataFrame([[0, 1, 0], [1, 0, 0], [0, 0, 0]], list("bac"), list("bac"))


def edges(*pairs):
    return pd.DataFrame(pairs, columns=["area", "neighbour"])


@pytest.mark.parametrize(
    "source", [edges(("a", "b")), edges(("a", "b"), ("b", "a"), ("c", None)), MATRIX]
)
def test_forms_of_one_graph_agree(source, tmp_path):
    source.to_csv(tmp_path / "graph.csv", index=source is MATRIX)
    for given in (source, tmp_path / "graph.csv"):
        graph = Graph.read(given, UNITS)
        assert (list(graph.areas), graph.edges.tolist()) == (list(UNITS), [[0], [1]])
        assert "islands: 1" in graph.describe()


def test_an_area_without_data_is_kept():
    assert list(Graph.read(edges((1, 7)), pd.Index([1, 2])).areas) == [1, 2, 7]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (MATRIX.iloc[:2, :2], "matrix lacks 'c'.*Add a row"),
        (MATRIX.assign(c=[1, 0, 0]), "must be symmetric"),
        (edges(("A", "b")), "units 'a' where the graph has 'A'"),
        (edges(("x", "y")), "No unit is in the graph"),
        (pd.DataFrame([("b", "c")], columns=["a", "b"]), "header"),
    ],
)
def test_unusable_graphs(source, message):
    with pytest.raises(InputError, match=message):
        Graph.read(source, UNITS)


def test_a_title_above_the_header_makes_no_phantom_areas(tmp_path):
    (tmp_path / "graph.csv").write_text("Neighbours,\narea,neighbour\na,b\n")
    with pytest.raises(InputError, match="Remove any title"):
        Graph.read(tmp_path / "graph.csv", UNITS)
