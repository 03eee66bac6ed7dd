"""Awkward but legal data give finite draws and sensible answers, under default priors."""

import numpy as np
import pandas as pd
import pytest

import bnpts
from bnpts import (
    AR1,
    BetaPIT,
    LatentSticks,
    LerouxCAR,
    LogitSticks,
    Mixture,
    NormalKernel,
    PoissonKernel,
    Regression,
    VARKernel,
    examples,
)

NOISE = np.random.default_rng(0).normal(size=(4, 5000))


def fit(data, kernel=None, effects=(), weights=None, **options):
    model = Mixture(weights or LatentSticks(AR1(), BetaPIT()), kernel or NormalKernel("y"), effects)
    settings = {"warmup": 200, "draws": 50, "chains": 2, "seed": 1, "progress": False}
    result = bnpts.fit(model, data, **settings | options)
    assert all(values.isfinite().all() for values in result.parameters.values())
    return result


@pytest.mark.parametrize(
    "y",
    [
        NOISE[:1, :50] + 5,
        np.array([[5.0]]),
        np.full((3, 20), 5.0),
        (5 + 0.6 * NOISE[:3, :60]).round(),
    ],
    ids=["one time", "one row", "constant", "ties"],
)
def test_little_to_go_on(y, tmp_path):
    result = fit(y)
    assert result.forecast()["median"].median() == pytest.approx(5, abs=0.5)
    assert result.cluster_counts()["median"].max() <= 5
    assert np.isfinite(result.scores().estimate).all()
    result.report(tmp_path / "report.html")


def test_one_huge_value_leaves_the_rest_alone():
    y = 1 + 0.1 * NOISE[:3, :40]
    y[1, 0] = 1e6
    result = fit(y)
    assert result.clusters().cluster.value_counts().tolist() == [119, 1]
    quantiles = result.distribution().quantiles([0.16, 0.84]).groupby("level")["mean"].mean()
    assert quantiles.tolist() == pytest.approx([0.9, 1.1], abs=0.04)


def test_zero_and_huge_counts():
    table = examples.disease_map(side=3, years=4)
    table.loc[table.area == "r0c0", "cases"] = 0
    table.loc[table.area == "r2c2", ["cases", "population"]] = 10_000, 1e7
    effects = [LerouxCAR(examples.disease_neighbours(3))]
    risk = fit(
        table, PoissonKernel("cases", "population"), effects, unit="area", time="year"
    ).risk()
    assert (risk.query("area == 'r0c0'").relative_risk < 0.05).all()
    assert risk.query("area == 'r2c2'").rate.tolist() == pytest.approx([1e-3] * 4, rel=0.02)


def test_eight_distant_groups_are_found():
    result = fit(NOISE[:3, :80] + 100 * (np.arange(80) % 8))
    assert result.clusters().cluster.value_counts().tolist() == [30] * 8
    assert 8 < result.settings.truncation < 32


@pytest.mark.slow
def test_five_thousand_units_change_cluster_at_once():
    result = fit(NOISE + 20 * (np.arange(4) >= 2)[:, None], warmup=500)
    moves = result.cluster_moves().eval("moved = from_cluster != to_cluster")
    assert moves.groupby("time").moved.mean().tolist() == pytest.approx([0, 1, 0], abs=0.01)
    assert result.distribution().mean()["mean"].tolist() == pytest.approx([0, 0, 20, 20], abs=0.1)


def test_collinear_and_constant_covariates():
    x = NOISE[0, :200]
    table = pd.DataFrame({"y": 3 * x + 0.3 * NOISE[1, :200], "x": x, "twice": 2 * x, "same": 7.0})
    formula = "x + twice + same"
    result = fit(table, effects=[Regression(formula)], weights=LogitSticks(formula))
    slopes = result.posterior.coefficient
    assert (slopes.sel(term="x") + 2 * slopes.sel(term="twice")).mean() == pytest.approx(3, abs=0.1)
    assert np.corrcoef(result.fitted()["mean"], table.y)[0, 1] > 0.99


def test_subjects_with_a_single_visit():
    table = examples.glaucoma(40).query("patient > 20 or visit == 1").assign(same=1.0)
    options = {"weights": LogitSticks("age"), "unit": "patient", "time": "visit"}
    ahead = fit(table, VARKernel("rnfl"), [Regression("iop + same")], **options).forecast()
    first = table.query("patient <= 20").rnfl.to_numpy()
    assert np.nanmax(abs(ahead["median"].head(20) - first)) < 5
