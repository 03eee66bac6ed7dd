import dataclasses
import html
import io
import re
import subprocess
import sys

import matplotlib
import numpy as np
import pandas as pd
import pytest

import bnpts
from bnpts.results import report
from bnpts.results.diagnostics import Status
from bnpts.results.plots.canvas import Picture
from tests.results.conftest import SHORT

MARKUP = "</title><i>a &amp; {{ 7 * 7 }}"


def words(figure):
    """The text that a figure shows."""
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(svg := io.StringIO(), format="svg")
    return re.findall(r">([^<>]+)</text>", svg.getvalue())


def test_the_report_is_self_contained_and_leads_with_the_verdict(result, tmp_path):
    page = result.report(tmp_path / "report.html").read_text()
    assert page.index("Can this fit be trusted?") < page.index("<h2>")
    assert page.count('src="data:image/png') == page.count("src=") >= 4
    assert page.startswith("<!doctype html>")
    assert "<script" not in page
    assert "converged" in result._repr_html_().lower()


def test_names_stay_text_in_figures(disease):
    names = ["<script>", "$x_1$", r"$\broken{$"]
    for figure in (disease.plot.forecast(units=names), disease.plot.coclustering()):
        assert {"&lt;script&gt;", *names[1:]} <= set(words(figure))


@pytest.fixture(scope="module")
def marked_up():
    """Counts in areas, with markup for the name of the response, of the units and of each area."""
    areas = [f"{MARKUP} {i}" for i in range(6)]
    table = pd.DataFrame({f"{MARKUP} area": areas, f"{MARKUP} cases": range(20, 26), "n": 10_000})
    kernel = bnpts.PoissonKernel(f"{MARKUP} cases", "n")
    model = bnpts.Mixture(bnpts.DirichletSticks(truncation=2), kernel)
    return bnpts.fit(model, table, unit=f"{MARKUP} area", **SHORT | {"warmup": 10, "draws": 10})


@pytest.fixture
def page(monkeypatch, tmp_path):
    """A result's report, without the cost of drawing its figures."""
    monkeypatch.setattr(Picture, "_repr_png_", lambda _: b"")
    return lambda result: result.report(tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("status", "answer"),
    [(Status.CONVERGED, "Yes."), (Status.NOT_YET, "Not yet."), (Status.CHAINS_DISAGREE, "No.")],
)
def test_the_answer_follows_the_status_and_not_the_wording(
    marked_up, page, monkeypatch, status, answer
):
    monkeypatch.setattr(bnpts.Result, "verdict", "More draws for 'coefficient[NOTCH1]'.")
    result = dataclasses.replace(marked_up)
    result.diagnosis = marked_up.diagnosis.assign(status=status.value)
    text = page(result)
    assert f"Can this fit be trusted? {answer}</b>" in text
    assert ('class="verdict good"' in text) == (status is Status.CONVERGED)


def test_names_stay_text_in_the_page(marked_up, page, monkeypatch):
    def refuse(_):
        raise bnpts.InputError(f"{MARKUP} reason")

    monkeypatch.setattr(bnpts.Result, "scores", refuse)
    monkeypatch.setattr(bnpts.Result, "verdict", f"{MARKUP} verdict")
    monkeypatch.setattr(bnpts.Mixture, "notes", lambda _: [f"{MARKUP} note"])
    text = page(marked_up)
    assert "<i>" not in text
    for place in [
        f"<title>A mixture model of {MARKUP} cases</title>",
        f"<h1>A mixture model of {MARKUP} cases</h1>",
        f"</b> {MARKUP} verdict",
        f"<p>{MARKUP} note.</p>",
        f"<th>{MARKUP} area</th>",
        f"<td>{MARKUP} 5</td>",
        f"<p>Left out. {MARKUP} reason</p>",
    ]:
        assert place in html.unescape(text)


@pytest.mark.parametrize("dtype", ["float32", "float64", "Float64"])
def test_a_table_is_rounded_and_cut_short(monkeypatch, dtype):
    monkeypatch.setattr(report, "MOST_ROWS", 2)
    days = pd.date_range("2020-01-01", periods=3)
    table = pd.DataFrame({"day": days, "items": 1200, "rate": [1 / 3, np.nan, 2.0]})
    rows = [["2020-01-01", "1200", "0.333"], ["2020-01-02", "1200", ""]]
    assert report._table(table.astype({"rate": dtype})) == (["day", "items", "rate"], rows, 1)


def test_fitting_does_not_import_the_figures():
    """It cannot ask for matplotlib itself, which arviz-base imports wherever that is installed."""
    code = "import sys, bnpts; bnpts.fit; assert 'bnpts.results.plots' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
