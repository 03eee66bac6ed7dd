"""What is written to be passed on shows no individual, and no estimate of a suppressed count."""

import dataclasses
import re

import numpy as np
import pandas as pd
import pytest

import bnpts
from bnpts.app.outputs import write_outputs
from bnpts.results import report
from bnpts.results.privacy import Privacy
from tests.results.conftest import SHORT
from tests.results.test_maps import squares

TINY = SHORT | {"warmup": 10, "draws": 10, "thin": 1}


@pytest.fixture
def figures(monkeypatch):
    """The report's figures by description. They are not rendered, and their text is in the page."""
    found = {}

    def image(figure, description):
        found[description] = figure
        return " ".join(x.get_text() for x in figure.findobj(lambda x: hasattr(x, "get_text")))

    monkeypatch.setattr(report, "_image", image)
    return found


def with_partition(result, labels):
    copy = dataclasses.replace(result)
    copy.draws._partitions["vi"] = np.asarray(labels)
    return copy


@pytest.fixture(scope="module")
def clinic():
    """Twelve people in two clusters, and one more, of age 97, in a cluster and a town alone."""
    table = pd.DataFrame([(i, t) for t in range(3) for i in range(13)], columns=["i", "visit"])
    table = table.assign(
        who=[f"MRN{i:02}" for i in table.i],
        age=np.where(table.i == 12, 97, 40 + table.i),
        town=np.where(table.i == 12, "Zell", np.where(table.i % 2, "Aarau", "Bern")),
        y=np.random.default_rng(0).normal(5 * (table.i // 6)),
    )
    effects = [bnpts.Regression("age + town"), bnpts.UnitEffect()]
    model = bnpts.Mixture(bnpts.DirichletSticks(truncation=4), bnpts.NormalKernel("y"), effects)
    result = bnpts.fit(model, table, unit="who", time="visit", **TINY)
    return with_partition(result, table.i // 6)


def page(result, **asked):
    asked = {"geojson": None, "key": None, "units": ()} | asked
    return report.Report(result, **asked).page()


@pytest.mark.parametrize("answer", ["risk", "fitted"])
def test_export_leaves_out_the_estimates_of_censored_rows(disease, answer, tmp_path):
    table = getattr(disease, answer)().query("observed").reset_index(drop=True).assign(mine=1.5)
    estimates = table.columns[4:-1]
    written = pd.read_csv(bnpts.export(table, tmp_path / "a.csv"))
    assert written[estimates].isna().eq(table.censored, axis=0).all(axis=None)
    assert written.drop(columns=estimates).notna().all(axis=None)
    assert table.censored.any()
    assert table.notna().all(axis=None)
    kept = pd.read_csv(bnpts.export(table, tmp_path / "a.csv", keep_censored=True))
    pd.testing.assert_frame_equal(kept[estimates], table[estimates])


def test_export_leaves_a_users_own_censored_rows_alone(tmp_path):
    table = pd.DataFrame({"censored": [True, False], "rate": 0.5, "mean": 2.5, "lower": 1.5})
    pd.testing.assert_frame_equal(pd.read_csv(bnpts.export(table, tmp_path / "a.csv")), table)


def test_the_report_shows_no_individual(clinic, figures):
    text = page(clinic)
    assert not re.search("MRN|Zell", text)
    assert "town[T.Bern]" in text
    assert "here, 1 of 3" in text
    assert {"The spread of all units", "Flows between clusters"} <= set(figures)
    (ages,) = [ax for ax in figures["Covariates by cluster"].axes if ax.get_title() == "age"]
    assert ages.collections[1].get_offsets()[:, 0].tolist() == [42.5, 48.5]
    assert ages.lines[0].get_xdata()[0] == 45.5  # or a subtraction would give the 97 away


def test_the_report_shows_those_who_are_named(clinic, figures):
    text = page(clinic, units="MRN12")
    assert set(re.findall(r"MRN\d+", text)) == {"MRN12"}
    assert "cluster 3 (n = 3)" in text
    assert "Forecasts of the chosen units" in figures
    with pytest.raises(bnpts.InputError, match="no unit 'MRN13'"):
        page(clinic, units=["MRN13"])


def test_ids_are_taken_out_of_notes(clinic):
    note = "a unit's gap in 'MRN03', 'MRN04'; 'coefficient[town[T.Zell]:age]' and 'alpha'"
    expected = "a unit's gap in '…', 'MRN04'; 'coefficient[town[T.…]:age]' and 'alpha'"
    assert Privacy(clinic.model, ["MRN04"]).redact(note) == expected


def test_subjects_paths_are_means_of_five_or_more(eyes, figures):
    result = with_partition(eyes, [0] * 36 + [1] * 4)
    assert not re.search(r"patient \d", page(result))
    table = eyes.model.panel.table
    visits = table[table.patient <= 36].groupby("visit").md
    (line,) = figures["Mean paths"].axes[0].lines
    assert line.get_ydata().tolist() == pytest.approx(visits.mean()[visits.count() >= 5].tolist())
    assert re.findall(r"patient \d+", page(result, units=[7])) == ["patient 7"]


@pytest.fixture
def hidden_apart(disease):
    """The first censored cell is in cluster 1, and the others make up cluster 3."""
    cells = disease.risk().query("observed")
    labels = np.where(cells.censored, 2, np.arange(len(cells)) % 2)
    labels[cells.censored.argmax()] = 0
    return with_partition(disease, labels)


def test_a_runs_tables_hold_no_estimate_of_a_suppressed_count(hidden_apart, figures, tmp_path):
    write_outputs(hidden_apart, tmp_path)
    risk, clusters, parameters = (
        pd.read_csv(tmp_path / "tables" / f"{name}.csv")
        for name in ("risk", "clusters", "cluster_parameters")
    )
    assert risk.rate.isna().equals(risk.censored)
    cells = clusters.merge(risk)
    assert cells[["cluster", "probability"]].isna().eq(cells.censored, axis=0).all(axis=None)
    sizes = parameters.set_index("cluster")["items"].to_dict()
    assert sizes == clusters.cluster.value_counts().to_dict()
    assert list(sizes) == [1, 2]
    assert (
        "only censored counts is left out: here, 1 of 3" in (tmp_path / "report.html").read_text()
    )


def test_an_area_whose_count_is_suppressed_is_named_nowhere(figures):
    areas = ["Hidden", "Ash", "Box", "Elm", "Oak"]
    table = pd.DataFrame({"area": areas * 2, "year": np.repeat([1, 2], 5), "people": 1000})
    table["cases"] = ["17", "20", "90", "22", "95", "<16", "21", "92", "24", "99"]
    kernel = bnpts.PoissonKernel("cases", "people")
    model = bnpts.Mixture(bnpts.DirichletSticks(truncation=3), kernel, [bnpts.UnitEffect()])
    result = bnpts.fit(model, table, unit="area", time="year", **TINY)
    text = page(with_partition(result, [0, 1, 0, 0, 1] * 2), geojson=squares(name=areas))
    assert {"A map of relative risk", "Forecasts", "Co-clustering probabilities"} <= set(figures)
    assert "<td>Oak</td>" in text
    assert "Hidden" not in text


def test_what_a_fit_refuses_is_left_out_with_its_reason(clinic, figures, monkeypatch, tmp_path):
    def refuse(*_, **__):
        raise bnpts.InputError("No such answer for 'MRN03'.")

    bnpts.export(clinic.scores(), tmp_path / "tables" / "scores.csv")
    monkeypatch.setattr(bnpts.Result, "scores", refuse)
    monkeypatch.setattr("bnpts.results.distribution.carried_to", refuse)
    write_outputs(clinic, tmp_path)
    assert not (tmp_path / "tables" / "scores.csv").exists()
    assert pd.read_csv(tmp_path / "tables" / "left_out.csv").table.tolist() == ["scores"]
    assert (tmp_path / "report.html").read_text().count("Left out. No such answer for &#39;…") == 2
    assert "The spread of all units" in figures
