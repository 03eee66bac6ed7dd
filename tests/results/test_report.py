import io
import re

import matplotlib
import pytest

import bnpts


def squares(names):
    def feature(i, name):
        ring = [[i, 0], [i + 1, 0], [i + 1, 1], [i, 1], [i, 0]]
        return {
            "properties": {"code": i, "label": name},
            "geometry": {"type": "Polygon", "coordinates": [ring]},
        }

    return {"features": [feature(i, name) for i, name in enumerate(names)]}


def words(figure):
    """The text that a figure shows."""
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(svg := io.StringIO(), format="svg")
    return re.findall(r">([^<>]+)</text>", svg.getvalue())


def test_the_report_is_self_contained_and_leads_with_the_verdict(result, tmp_path):
    page = result.report(tmp_path / "report.html").read_text()
    assert page.index("Can this fit be trusted?") < page.index("<h2>")
    assert page.count('src="data:image/png') == page.count("src=") >= 4
    assert "<script" not in page
    assert "converged" in result._repr_html_().lower()


def test_names_stay_text_in_figures(disease):
    names = ["<script>", "$x_1$", r"$\broken{$"]
    for figure in (disease.plot.forecast(units=names), disease.plot.coclustering()):
        assert {"&lt;script&gt;", *names[1:]} <= set(words(figure))


def test_the_map_finds_the_property_that_names_areas(disease):
    areas = list(disease.posterior.unit.values)
    figure = disease.plot.risk_map(squares([*areas[1:], "elsewhere"]))
    risk = disease.risk().groupby("area").relative_risk.last()
    drawn = figure.axes[0].collections[0].get_array()
    assert drawn[:-1].tolist() == pytest.approx(risk[areas[1:]].tolist())
    assert drawn.mask[-1]
    with pytest.raises(bnpts.InputError, match="No id or property"):
        disease.plot.risk_map(squares(["elsewhere"]))
