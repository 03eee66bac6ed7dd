import json

import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

import bnpts
from bnpts.results.plots import maps
from bnpts.results.plots.joining import join
from bnpts.results.plots.outlines import Outlines
from tests.results.test_report import words

NAMES, CODES, COUNTING = ["Ash", "Box", "Elm", "Oak"], [1001, 1003, 1005, 1007], [1, 2, 3, 4]


def ring(x, y=0, side=1):
    return [[x, y], [x + side, y], [x + side, y + side], [x, y + side], [x, y]]


def squares(ids=None, **properties):
    size = len(ids or next(iter(properties.values())))
    features = [
        {
            "type": "Feature",
            "id": ids and ids[i],
            "properties": {name: values[i] for name, values in properties.items()},
            "geometry": {"type": "Polygon", "coordinates": [ring(i)]},
        }
        for i in range(size)
    ]
    return {"type": "FeatureCollection", "features": features}


def joined(areas, source, key=None):
    return join(Outlines.read(source), pd.Index(list(map(str, areas))), "county", key).tolist()


def risks(areas, values, censored=False):
    return pd.DataFrame(
        {"county": areas, "relative_risk": values, "exceedance": 0.5, "censored": censored}
    )


def drawn(figure, panel=0):
    return figure.axes[panel].collections[0].get_array()


@pytest.mark.parametrize(
    ("areas", "source", "key"),
    [
        (NAMES, squares(OBJECTID=COUNTING, label=["OAK", "elm", " Box", "Ash"]), None),
        (CODES, squares(GEOID=["01007", "01005", "01003", "01001"], state=["01"] * 4), None),
        (CODES, squares(a=[1007.0, 1005.0, 1003.0, 1001.0], b=CODES[::-1], c=[[1]] * 4), None),
        (["01", "03", "05", "07"], squares([7, 5, 3, 1], name=NAMES), None),
        (COUNTING, squares(OBJECTID=COUNTING, County=COUNTING[::-1]), None),
        (NAMES, squares(seat=NAMES, COUNTY=NAMES[::-1]), None),
        ([2, 3, 4, 6], squares(FID=[2, 3, 4, 6], code=[6, 4, 3, 2]), None),
        (COUNTING, squares(COUNTING[::-1]), None),
        (COUNTING, squares(OBJECTID=COUNTING, code=COUNTING[::-1]), "code"),
        (COUNTING, squares(COUNTING[::-1], county=COUNTING), "id"),
    ],
)
def test_each_feature_finds_its_own_area(areas, source, key):
    assert joined(areas, source, key) == list(map(str, areas[::-1]))


@pytest.mark.parametrize(
    ("areas", "source", "key", "cause"),
    [
        (COUNTING, squares(OBJECTID=COUNTING, name=NAMES), None, "running number"),
        (COUNTING, squares(row=[3, 1, 4, 2]), None, "running number"),
        (COUNTING, squares(code=[1, 2, 3, 4, 9, 12]), None, "running number"),
        (COUNTING, squares(COUNTING, name=NAMES), None, "running number"),
        ([2, 3, 5], squares(row=range(1, 9)), None, "running number"),
        (range(4), squares(["0", "1", "2", "3"]), None, "running number"),
        ([0, 2, 3, 5], squares(["0", "2", "3", "5"], name=NAMES), None, "running number"),
        (range(1, 10), squares(county=range(9)), None, "lacks '9', and has '0'"),
        (NAMES, squares(name=NAMES, seat=NAMES[::-1]), None, "disagree"),
        (range(1, 10), squares(county=range(1, 19, 2)), None, "No id or property"),
        (COUNTING, squares(code=["001", "003", "005", "007"]), "code", "does not hold"),
        (NAMES, squares(name=NAMES), "NAME", "Did you mean 'name'"),
        (NAMES, squares([*CODES, 2001], name=[*NAMES, "Elm"]), "name", "Several features"),
        (NAMES, squares(name=[None] * 4), None, "no ids or properties"),
    ],
)
def test_a_doubtful_match_is_refused(areas, source, key, cause):
    with pytest.raises(bnpts.InputError, match=cause):
        joined(areas, source, key)


def test_the_pieces_of_one_area_all_take_its_colour():
    assert joined(NAMES, squares(name=[*NAMES, "Elm"])) == [*NAMES, "Elm"]


def test_a_geodataframes_named_index_is_a_property():
    class Frame:
        index = pd.Index(["3", "2", "1", "0"], name="county")
        __geo_interface__ = squares(list(index))

    assert joined(range(4), Frame()) == ["3", "2", "1", "0"]


def test_a_geodataframes_automatic_index_is_no_evidence_however_it_was_filtered():
    class Frame:
        index = pd.Index([20, 35, 90])
        __geo_interface__ = squares(list(map(str, index)))

    with pytest.raises(bnpts.InputError, match="running number"):
        joined([20, 35, 90], Frame())


def test_other_shapes_of_geojson_give_the_same_map(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (feature,) = (collection := squares(name=["Ås"]))["features"]
    (tmp_path / "a.json").write_text(json.dumps(collection, ensure_ascii=False), "utf-8-sig")
    parts = [{"type": "Point", "coordinates": [5, 5]}, feature["geometry"]]
    mixed = feature | {"geometry": {"type": "GeometryCollection", "geometries": parts}}
    empty = feature | {"geometry": None}
    for source in ["~/a.json", feature, [feature], mixed, {"features": [empty, feature]}]:
        assert joined(["Ås"], source) == ["Ås"]
        assert Outlines.read(source).shapes[0].get_extents().bounds == (0, 0, 1, 1)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "Cannot read"),
        (b'{"features": [', "is not GeoJSON"),
        (b"\x00\x00'\n\x00\xff\xe8\x03", "shapefile"),
        (b"[" * 100_000, "is not GeoJSON"),
        (b"3", "not 'int'"),
        (b'{"type": "Topology", "objects": {}, "arcs": []}', "are TopoJSON"),
        (b'{"type": "GeometryCollection", "geometries": []}', "nothing names their areas"),
        (b'{"features": []}', "needs polygons"),
        (b'{"geometry": {"type": "Point", "coordinates": [0, 0]}}', "needs polygons"),
        (b'{"geometry": {"type": "Polygon", "coordinates": [[0, 0]]}}', "not well formed"),
        (b"[1]", "not well formed"),
    ],
    ids=range(11),
)
def test_a_file_that_is_no_map_says_why(content, cause, tmp_path):
    if content is not None:
        (tmp_path / "outlines").write_bytes(content)
    with pytest.raises(bnpts.InputError, match=cause):
        Outlines.read(tmp_path / "outlines")


def test_an_enclave_shows_through_a_hole_whichever_way_it_runs():
    source = squares(name=["city", "county"])
    source["features"][0]["geometry"]["coordinates"] = [ring(1, 1)]
    source["features"][1]["geometry"]["coordinates"] = [ring(0, 0, 3), ring(1, 1)]
    figure = maps.risk_map(risks(["city", "county"], [0.5, 2]), "county", source, None, "")
    (canvas := FigureCanvasAgg(figure)).draw()
    x, y = figure.axes[0].transData.transform([1.5, 1.5]).astype(int)
    red, _, blue, _ = np.asarray(canvas.buffer_rgba())[-y, x]
    assert blue > red


def test_islands_past_the_180th_meridian_stay_beside_their_country():
    source = squares(name=["Attu", "Maine"])
    for feature, x in zip(source["features"], [173, -70], strict=True):
        feature["geometry"]["coordinates"] = [ring(x, 50)]
    assert [shape.vertices[0, 0] for shape in Outlines.read(source).shapes] == [173, 290]


def test_a_suppressed_count_changes_no_pixel():
    def picture(estimate):
        risk = risks(NAMES, [estimate, 0.8, 1.0, 1.3], [True, False, False, False])
        risk.loc[0, "exceedance"] = float(estimate > 1)
        return maps.risk_map(risk, "county", squares(name=NAMES), None, "")

    assert picture(0.01)._repr_png_() == picture(9)._repr_png_()
    assert "count suppressed" in words(picture(9))


def test_the_map_of_a_fit_at_any_time(disease):
    risk = disease.risk()
    risk = risk[risk.year == risk.year.min()].iloc[::-1]
    source = squares(label=[*risk.area[1:], "elsewhere"])
    figure = disease.plot.risk_map(source, risk.year.iloc[0])
    for panel, name in enumerate(["relative_risk", "exceedance"]):
        expected = [*risk[name].mask(risk.censored)[1:], np.nan]
        np.testing.assert_allclose(drawn(figure, panel).filled(np.nan), expected)
    assert {"no data", f"Without an outline: {risk.area.iloc[0]!r}"} <= set(words(figure))


def test_strata_are_not_averaged():
    with pytest.raises(bnpts.InputError, match="several rows at one time"):
        maps.risk_map(risks(NAMES * 2, 1.0), "county", squares(name=NAMES), None, "")
