"""Answers about subjects followed in real time, on a clinic whose truth is known."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bnpts
from bnpts.fitting.backtest import hold_out
from experiments.growth import recovery
from experiments.output import Study

TABLE = bnpts.examples.clinic(40, 6)
MODEL = bnpts.recipes.trajectories(["md", "psd"], baseline="age + sex", within="patient")


@pytest.fixture(scope="module")
def clinic():
    settings = {"chains": 4, "warmup": 320, "draws": 60, "thin": 2, "seed": 1, "progress": False}
    return bnpts.fit(MODEL, TABLE, unit="eye", time="date", **settings)


def patient(*md):
    dates = pd.date_range("2020-01-01", periods=len(md), freq="180D")
    return pd.DataFrame({"eye": "new", "date": dates, "age": 65, "sex": "F", "md": md})


def test_slopes_are_in_units_a_year_and_cover_the_truth(clinic):
    eyes = TABLE.groupby("eye")
    years = (eyes.date.last() - eyes.date.first()).dt.days / 365.25
    truth = ((eyes.course.last() - eyes.course.first()) / years)[years > 1]
    found = clinic.slopes(response="md", below=-0.6).set_index("eye")
    assert len(found) == 80
    assert np.isfinite(found["mean"]).all()
    found = found.loc[truth.index]
    assert truth.between(found.lower, found.upper).mean() > 0.85
    assert found.probability[truth < -1].mean() > 0.8 > 0.1 > found.probability[truth > -0.2].mean()
    groups = clinic.slopes(response="md", below=-0.6, by="progressing").set_index("progressing")
    assert groups["mean"].tolist() == pytest.approx([-0.05, -1.2], abs=0.3)
    assert groups.share[True] > 0.7 > 0.2 > groups.share[False]


def test_the_fitted_course_is_nearer_the_truth_than_the_tests_are(clinic):
    found = clinic.fitted().query("response == 'md'").merge(TABLE)
    assert (found["mean"] - found.course).std() < 0.6 * (found.md - found.course).std()
    assert clinic.residuals().residual.std() == pytest.approx(1, abs=0.1)


def test_forecasts_follow_the_dates_asked_for_in_their_order(clinic):
    eye = clinic.slopes(response="md").nsmallest(1, "upper").eye.item()
    dates = pd.to_datetime(["2040-01-01", "2025-03-07", "2030-01-01", "2025-03-07"])
    found = clinic.forecast(table=pd.DataFrame({"eye": eye, "date": dates}))
    assert found.response.tolist() == ["md"] * 4 + ["psd"] * 4
    assert found.date.tolist() == [*dates] * 2
    assert found["median"][0] + 5 < found["median"][2] < found["median"][1] - 2
    assert found["median"][1] == pytest.approx(found["median"][3], abs=0.6)


def test_one_bad_test_is_a_surprise_and_no_progression(clinic):
    question = {"response": "md", "change": -4, "span": 0.1}
    blip = clinic.progression(patient(-2, -2.2, -1.8, -2.1, -2, -1.9, -6.5), **question).iloc[0]
    fall = clinic.progression(patient(-2, -3, -4.1, -5, -6.2, -7, -8), **question).iloc[0]
    assert blip.probability < 0.2 < 0.5 < fall.probability
    assert blip.surprise > 8 > fall.surprise


def test_the_time_until_a_level_is_crossed_is_in_years(clinic):
    history = patient(*np.arange(-4, -10, -0.6))
    times = [clinic.progression(history, response="md", below=x, span=10) for x in (-5, -15, -60)]
    assert [x.median_time.item() for x in times] == pytest.approx(
        [0, 5, np.nan], abs=1, nan_ok=True
    )


def test_a_new_patient_needs_only_baseline_covariates(clinic):
    young, old = clinic.slopes(pd.DataFrame({"age": [45, 90], "sex": "F"}), response="md")["mean"]
    assert old < young


def test_clusters_have_their_curves_and_odds(clinic):
    curves = clinic.cluster_curves().query("response == 'md'").groupby("cluster")
    rates = (curves["mean"].last() - curves["mean"].first()) / curves.elapsed.last()
    assert rates[[1, 2]].tolist() == pytest.approx([-0.05, -1.2], abs=0.3)
    odds = clinic.cluster_odds().set_index(["cluster", "covariate"])
    assert odds.odds_ratio[2, "age"] > 1.5
    assert odds.lower[2, "sex"] < 1 < odds.upper[2, "sex"]


def test_new_patients_are_scored_beside_both_baselines(clinic):
    table = bnpts.examples.clinic(15, 4, seed=1).assign(eye=lambda t: "new " + t.eye)
    scores = clinic.score(table).scores
    assert scores.crps.idxmin().startswith("model")
    assert {"last value", "own line"} <= set(scores.index)
    assert 0.8 < scores.coverage["model"] < 0.97


def test_a_back_test_holds_out_whole_patients():
    kept, held, _ = hold_out(MODEL, MODEL.read(TABLE, "eye", "date", None), None, None, 0.25)
    assert held.patient.nunique() == 10
    assert not set(held.patient) & set(kept.patient)


def test_a_saved_fit_gives_the_same_answers(clinic, tmp_path):
    again = bnpts.load(clinic.save(tmp_path / "clinic.nc"))
    assert again.slopes(by="patient").equals(clinic.slopes(by="patient"))


def test_the_report_has_the_figures_and_names_nobody(clinic, tmp_path):
    held = clinic.score(bnpts.examples.clinic(9, 3, seed=1).assign(eye=lambda t: "x" + t.eye))
    page = clinic.report(tmp_path / "report.html", backtest=held).read_text()
    assert all(f'alt="{x}' in page for x in ("The clusters", "Residuals", "The back-test"))
    assert not any(f">{eye}" in page or f" {eye}" in page for eye in TABLE.eye.unique())
    assert all(x.axes[0].lines for x in (clinic.plot.curves(), clinic.plot.patient("1 left")))


@pytest.mark.parametrize(
    ("question", "message"),
    [
        ({"change": -3}, "how far"),
        ({"span": 2}, "Give one of"),
        ({"span": 2, "change": -3, "below": -9}, "Give one of"),
        ({"span": -2, "change": -3}, "above 0"),
        ({"span": 1825, "change": -3}, "is in years"),
    ],
)
def test_an_unclear_question_is_refused(clinic, question, message):
    with pytest.raises(bnpts.InputError, match=message):
        clinic.progression(response="md", **question)


def test_a_table_may_just_name_fitted_patients(clinic):
    eye = clinic.slopes(response="md").nsmallest(1, "upper").iloc[0]
    named = clinic.slopes(pd.DataFrame({"eye": [eye.eye]}), response="md")
    assert named["mean"].item() == pytest.approx(eye["mean"], abs=0.05)


def test_a_stale_appointment_leaves_the_history_whole(clinic):
    own = TABLE[TABLE.eye == TABLE.eye.mode()[0]]
    asked = pd.DataFrame({"eye": own.eye.iloc[0], "date": [own.date.iloc[1], "2024-01-01"]})
    both, alone = clinic.forecast(table=asked), clinic.forecast(table=asked[1:])
    assert np.isnan(both["median"][0])
    assert both.upper[1] == pytest.approx(alone.upper[0], abs=0.6)


def test_a_back_test_of_few_patients_stays_out_of_the_report(clinic):
    table = bnpts.examples.clinic(4, 4, seed=1).assign(eye=lambda t: "x" + t.eye)
    with pytest.raises(bnpts.InputError, match="fewer than 5"):
        clinic.score(table).of_crowds(5)


@pytest.mark.parametrize("digits", [0, 1])
def test_a_rounded_age_goes_on_and_a_missed_visit_is_no_step(digits):
    table = bnpts.examples.growth(30)
    table["date"] = pd.Timestamp("2000-01-01") + pd.to_timedelta(table.age * 365.25, "D").dt.round(
        "D"
    )
    table = table.assign(age=table.age.round(digits), bmi=table.bmi + 6 * table.age)
    table.loc[(table.child == 1) & (table.visit > 5), "bmi"] = np.nan
    model = bnpts.recipes.trajectories("bmi", curve="age")
    settings = {"chains": 2, "warmup": 80, "draws": 30, "thin": 1, "seed": 1, "progress": False}
    result = bnpts.fit(model, table, unit="child", time="date", **settings)
    found = result.predict(pd.DataFrame({"child": [1], "date": "2016-01-01"})).quantiles.iloc[-1]
    assert (found.date.year, found["median"]) == (2016, pytest.approx(18 + 6 * 16, abs=10))


def test_a_config_expands_a_recipe_into_its_modules(tmp_path):
    text = (
        "data: examples.clinic(5)\nunit: eye\ntime: date\nmodel: recipes.trajectories('md', 'age')"
    )
    (path := tmp_path / "clinic.yaml").write_text(text)
    model = bnpts.Config.read(path, {"model.kernel.walk": 0}).arguments()["model"]
    assert (model.weights.formula, model.kernel.arguments()["walk"]) == ("age", 0)


@pytest.mark.slow
def test_one_cluster_without_a_walk_matches_nlme():
    expected = json.loads((Path(__file__).parents[1] / "reference/nlme-gapminder.json").read_text())
    kernel = bnpts.TrajectoryKernel("life_expectancy", walk=0)
    model = bnpts.Mixture(bnpts.DirichletSticks(truncation=1), kernel)
    settings = {"chains": 4, "draws": 400, "seed": 1, "progress": False}
    result = bnpts.fit(model, bnpts.examples.gapminder(), unit="country", time="year", **settings)
    slopes, theirs = result.slopes().set_index("country"), pd.DataFrame(expected).T
    assert ((slopes["mean"] - theirs["mean"]) / theirs.sd).abs().max() < 0.15
    assert (slopes.sd / theirs.sd).tolist() == pytest.approx([1] * 142, abs=0.08)


@pytest.mark.slow
def test_classes_of_curves_are_recovered(tmp_path):
    assert recovery(Study(tmp_path), seed=1)["adjusted Rand index"] > 0.9
