"""Other programs' files of one graph: each is read exactly, or refused."""

import libpysal
import networkx
import numpy as np
import pandas as pd
import pytest
from scipy import io

from bnpts import InputError
from bnpts.data.graph import Graph

PAIRS = [(1, 2), (1, 3), (2, 3), (3, 4), (4, 5)]
BOTH = sorted(PAIRS + [pair[::-1] for pair in PAIRS])
UNITS = pd.Index(range(1, 7))
NETWORK = networkx.Graph(PAIRS)
NETWORK.add_node(6)
LISTS = networkx.to_dict_of_lists(NETWORK)
INLA = "6\n" + "".join(f"{a} {len(b)} {' '.join(map(str, b))}\n" for a, b in LISTS.items())
BUGS = "list(num = c(2, 2, 3, 2, 1, 0), adj = c(2, 3, 1, 3, 1, 2, 4, 3, 5, 4), X)"


def lines(template, pairs=BOTH):
    rows = enumerate(pairs, 1)
    return "".join(template.format(a, b, i=i, w=1 / len(LISTS[a])) + "\n" for i, (a, b) in rows)


def read(path, units=UNITS, **options):
    graph = Graph.read(path, units, **options)
    return list(graph.areas), [tuple(pair) for pair in graph.areas.to_numpy()[graph.edges.T]]


def written(folder, name, text):
    (folder / name).write_text(text)
    return folder / name


READABLE = {
    "geoda.gwt": "0 6 2020 map POLY_ID\n" + lines("{} {}   1"),
    "old.gwt": "6\n" + lines("{} {} {w:.6f}"),
    "kernel.kwt": "0 6 map ID\n1 1 1\n" + lines("{} {} 0.5"),
    "gal.txt": INLA.replace("6", "0 6 my map ID", 1),
    "short.gal": INLA.replace("6", "0 6", 1),
    "one line.graph": INLA.replace("\n", " "),
    "matlab.dat": lines("{} {} 1"),
    "standardised.dat": lines("{} {} {w:.3f}"),
    "path.dat": lines("{} {} 2", PAIRS),
    "arcgis.txt": "POLY_ID\n" + lines("{} {} {w}") + "6 6 0\n",
    "swm.csv": "OBJECTID,ID,NID,WEIGHT\n" + lines("{i},{},{},{w}"),
    "r.txt": '"from" "to"\n' + lines('"{i}" {} {}'),
    "island.csv": "from,to\n" + lines("{},{}") + "6,NA\n",
    "joined.csv": "from,to\n" + lines("{},{}", PAIRS[:2]) + "from,to\n" + lines("{},{}", PAIRS[2:]),
    "snap.txt": "# Nodes: 6 Edges: 5\n" + lines("{} {}") + "# 5 6\n",
    "census.txt": "Name|GEOID|Neighbor|GEOID|Length\n" + lines("A{0}|{0}|A{1}|{1}|{i}00.5"),
    "titled.csv": "Neighbours\n2020\n\nweight,to,from\n" + lines("1,{},{}"),
    "bugs.txt": BUGS.replace("X", f"weights = c({', '.join(['1.0E+00'] * 10)})"),
    "dump.R": "num <-\nc(2L, 2L, 3L, 2L, 1L, 0L)\nadj <- c(2, 3, 1, 3, 1, 2, 4, 3, 5, 4)",
}
REFUSED = {
    "distances.gwt": ("0 6 map ID\n" + lines("{} {} {i}.5"), "unequal weights"),
    "nearest.gwt": ("0 6 map ID\n" + lines("{} {} 1", BOTH[1:]), "symmetric"),
    "cut.gwt": ("0 6 map ID\n" + lines("{} {} 1")[:-3], "does not add up"),
    "few.gwt": ("0 3 map ID\n" + lines("{} {} 1"), "does not add up"),
    "gwt.txt": ("0 6 map ID\n" + lines("{} {} 1"), "GWT with that ending"),
    "twice.gal": ("2\n1 1\n2\n2 1\n1\n1 0\n", "does not add up"),
    "range.txt": (BUGS.replace("2, 3, 1, 3", "2:3, 1, 3"), "Write out"),
    "rep.txt": (BUGS.replace("X", "weights = c(rep(1, 9), 2)"), "Write out"),
    "few weights.txt": (BUGS.replace("X", "weights = c(1, 2)"), "must list as many"),
    "signs.txt": (BUGS.replace("5, 4", "5, -4"), "must list as many"),
    "counts.txt": ("6 5\n" + lines("{} {}", PAIRS), "a header or a pair"),
    "sizes.txt": ("6 6 10\n" + lines("{} {} 1"), "a header or a pair"),
    "short header.csv": ("area,neighbours\n1,2,4\n2,1,3\n3,2,4\n4,1,3\n", "two columns"),
    "dimacs.txt": ("p edge 6 5\n" + lines("e {} {}", PAIRS), "not one pair"),
    "labels.tgf": ("1 Ash\n2 Elm\n#\n1 2\n", "not one pair"),
    "total.csv": (lines("{},{}") + "Total,5\n", "not one pair"),
    "one long list.txt": ("1 2\n2 3\n3 1 4\n4 5\n", "not one pair"),
    "two each.csv": ("id,n1,n2\n1,2,3\n2,1,3\n3,1,2\n", "two columns"),
    "counted.csv": ("id,n,neighbours\n1,2,2 3\n2,2,1 3\n3,2,1 2\n", "not one pair"),
    "colons.txt": ("1:\t2\n2:\t1\n", "not one pair"),
    "spdep.csv": (lines("{},{}") + "6,0\n", "not one pair"),
    "grouped.csv": ("from,to\n1,2\n,3\n2,3\n", "not one pair"),
    "long.csv": ("from,to,touch\n1,2,TRUE\n1,4,FALSE\n", "unequal weights"),
    "flags.csv": ("from,to,km,adjacent\n1,2,10.5,1\n1,4,80.5,0\n2,4,9.5,0\n", "unequal weights"),
    "commas.csv": ("from;to;w\n1;2;0,3\n2;3;0,7\n", "unequal weights"),
    "exponents.csv": ("from,to\n1E+00,2\n1,3\n", "not one pair"),
    "error.csv": ("from,to\n#DIV/0!,2\n1,3\n", "not one pair"),
    "lists.json": ('{"1": [2], "2": [1]}', "Read it with networkx"),
}


@pytest.mark.parametrize("name", READABLE)
def test_a_file_is_read_exactly(name, tmp_path):
    assert read(written(tmp_path, name, READABLE[name]), islands=[6]) == (list(UNITS), PAIRS)


@pytest.mark.parametrize("name", REFUSED)
def test_a_file_is_refused_with_its_cause(name, tmp_path):
    text, message = REFUSED[name]
    with pytest.raises(InputError, match=message):
        read(written(tmp_path, name, text), islands=[6])


def by_libpysal(form):
    def write(network, path):
        weights = libpysal.weights.W(networkx.to_dict_of_lists(network), silence_warnings=True)
        file = libpysal.io.open(str(path), "w", form)
        file.write(weights)
        file.close()

    return write


def write_matrix_market(network, path):
    with path.open("wb") as file:
        io.mmwrite(file, networkx.to_scipy_sparse_array(network))


WRITERS = {
    name: getattr(networkx, f"write_{name}")
    for name in ("adjlist", "multiline_adjlist", "edgelist", "gml", "graphml", "gexf", "pajek")
} | {
    "gal": by_libpysal("gal"),
    "gwt": by_libpysal("gwt"),
    "dat": by_libpysal("dat"),
    "stata": by_libpysal("stata_text"),
    "geobugs": by_libpysal("geobugs_text"),
    "mtx": write_matrix_market,
}


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("network", [NETWORK, networkx.cycle_graph(UNITS)], ids=["ragged", "ring"])
def test_what_other_libraries_write_is_never_misread(name, network, tmp_path):
    WRITERS[name](network, path := tmp_path / f"graph.{name}")
    expected = list(UNITS), sorted(tuple(sorted(pair)) for pair in network.edges)
    if name in ("edgelist", "gal", "gwt", "dat", "geobugs"):
        assert read(path, islands=[6]) == expected
    else:
        with pytest.raises(InputError):
            read(path, islands=[6])


def test_a_last_pair_of_areas_without_data_is_no_note(tmp_path):
    assert read(written(tmp_path, "a.csv", "1,2\n8,9\n"), UNITS[:2])[1] == [(1, 2), (8, 9)]


def test_an_area_is_not_split_by_its_spelling(tmp_path):
    path = written(tmp_path, "a.csv", "a,b\n1,7.0\n7,2.0\n3,\n")
    assert read(path, UNITS[:3]) == ([1, 2, 3, 7], [(1, 7), (2, 7)])
    with pytest.raises(InputError, match=r"'St. Clair' where the graph has 'St Clair'"):
        read([("St. Clair", "Ash"), ("St Clair", "Elm")], pd.Index(["Ash", "Elm", "St. Clair"]))


def test_pairs_named_only_by_areas_are_no_notes(tmp_path):
    areas = pd.DataFrame({"code": list("pqrst"), "unit": range(1, 6)})
    path = written(tmp_path, "a.csv", "code,other\np,q\nq,r\ns,t\n")
    assert read(path, UNITS[:5], areas=areas)[1] == [(1, 2), (2, 3), (4, 5)]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ([(1, 2), (2, 3)], "from 1, and the table from 0"),
        (np.array([[0, 0.3, 0], [0, 0, 0.7], [0, 0, 0]]), "unequal weights"),
        ({0: {1: 0.3}, 1: {0: 0.3, 2: 0.7}, 2: {1: 0.7}}, "unweighted"),
    ],
)
def test_objects_that_would_be_half_read(source, message):
    with pytest.raises(InputError, match=message):
        read(source, pd.Index(range(3)))


def test_one_island_needs_no_list_but_areas_do():
    assert read({1: [2], 2: [1]}, UNITS[:3], islands=3) == ([1, 2, 3], [(1, 2)])
    with pytest.raises(InputError, match="`areas` is a list"):
        read(PAIRS, areas=6)


def test_a_saved_graph_is_taken_as_it_stands():
    saved = pd.DataFrame([("1", "0"), ("2", "NA"), ("x", "y")], columns=["<area>", "<neighbour>"])
    assert read(saved, UNITS[:2])[1] == [("1", "0"), ("2", "NA"), ("x", "y")]
