"""Each kernel recovers what it is for, under default priors."""

import mpmath
import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats

import bnpts
from bnpts import AR1, BetaPIT, DirichletSticks, LatentSticks, Mixture
from bnpts.extending import Given
from tests import designs

RNG = np.random.default_rng


def fit(kernel, data, weights=None, **options):
    settings = {"warmup": 300, "draws": 100, "thin": 1, "chains": 4, "seed": 1, "progress": False}
    return bnpts.fit(
        Mixture(weights or DirichletSticks(truncation=8), kernel), data, **settings | options
    )


def atoms(result):
    return result.cluster_parameters().pivot(index="cluster", columns="parameter", values="mean")


def test_crossing_lines():
    x = RNG(0).uniform(0, 10, 300)
    y = RNG(1).normal(np.where(np.arange(300) < 200, 1 + 2 * x, 30 - 3 * x), 0.5)
    found = atoms(fit(bnpts.RegressionKernel("y", "x"), pd.DataFrame({"x": x, "y": y})))
    assert found[["Intercept", "x", "sd"]].to_numpy() == pytest.approx(
        np.array([[1, 2, 0.5], [30, -3, 0.5]]), abs=0.25
    )


def test_drifting_means():
    means = np.stack([np.arange(8), 20 - 0.5 * np.arange(8)], 1).repeat([40, 20], 1)
    found = atoms(fit(bnpts.DriftingNormalKernel("y"), RNG(0).normal(means, 0.5)))
    assert found[["mean at 0", "mean at 7"]].to_numpy() == pytest.approx(
        np.array([[0, 7], [20, 16.5]]), abs=0.3
    )


def test_binomial_rates():
    table = pd.DataFrame({"n": 50, "y": RNG(0).binomial(50, np.repeat([0.1, 0.98], [120, 60]))})
    result = fit(bnpts.BinomialKernel("y", "n"), table)
    assert atoms(result).rate.tolist() == pytest.approx([0.1, 0.98], abs=0.015)
    assert result.distribution().density(range(51))["mean"].sum() == pytest.approx(1, abs=1e-3)
    with pytest.raises(bnpts.InputError, match="exceeds its trials"):
        fit(bnpts.BinomialKernel("y"), table)


def test_correlated_responses_fill_each_other_in():
    y = RNG(0).multivariate_normal([0, 0], [[1, 900], [900, 1e6]], 300)
    y[200:] = y[200:] * [1, -1] + [8, 0]
    table = pd.DataFrame(y, columns=["a", "b"])
    table.loc[::10, "b"] = np.nan
    result = fit(bnpts.MultivariateNormalKernel(["a", "b"]), table)
    assert atoms(result)["correlation of a and b"].tolist() == pytest.approx([0.9, -0.9], abs=0.05)
    assert result.distribution(response="b").quantiles(0.84)["mean"].item() == pytest.approx(
        1000, rel=0.15
    )


def test_a_far_clump_of_identical_rows_is_a_cluster():
    y = RNG(0).normal(size=(200, 2))
    y[:20] = 9_999_999
    result = fit(bnpts.MultivariateNormalKernel(["a", "b"]), pd.DataFrame(y, columns=["a", "b"]))
    assert result.clusters().cluster.value_counts().tolist() == [180, 20]


def test_overdispersion_is_recovered():
    rng, people = RNG(0), np.geomspace(50, 5000, 400)
    table = pd.DataFrame({"n": people, "y": rng.poisson(0.02 * people * rng.gamma(5, 0.2, 400))})
    result = fit(bnpts.NegativeBinomialKernel("y", "n"), table, DirichletSticks(truncation=1))
    assert result.summary()["mean"]["dispersion"] == pytest.approx(0.2, abs=0.05)
    assert atoms(result).rate.item() == pytest.approx(0.02, rel=0.08)


@pytest.mark.parametrize("dispersion", [1e-9, 1e-4, 0.3, 50.0])
def test_the_negative_binomial_is_accurate_near_the_poisson_and_far_from_it(dispersion):
    y, mean = torch.tensor([0.0, 3, 40, 1e5]).double(), torch.tensor([0.1, 2, 50, 1.001e5]).double()
    given = Given({"dispersion": 0 * y + dispersion}, mean, 0 * y, 0 * y)
    with mpmath.workdps(50):
        r, log = 1 / mpmath.mpf(dispersion), mpmath.log
        expected = [
            float(log(mpmath.binomial(k + r - 1, k)) + k * log(m / (m + r)) + r * log(r / (m + r)))
            for k, m in zip(y.tolist(), mean.tolist(), strict=True)
        ]
    found = bnpts.NegativeBinomialKernel("y").log_density(y, given)
    assert found.tolist() == pytest.approx(expected, abs=1e-7)


def test_the_multivariate_table_integrates_missing_responses_out(generator):
    model = designs.bound("multivariate")
    state = model.draw_prior(1, generator) | model.likelihood.data()
    y, found = model.rows.table[["y", "z"]].to_numpy(), model.likelihood.log_observed(state)[0, 1]
    means = state["locations"][0, 1] + model.effects[0].design.x @ state["coefficient"][0, 0]
    for row, seen in enumerate(~np.isnan(y)):
        law = stats.multivariate_normal(
            means[row][seen], state["covariances"][0, 1].numpy()[seen][:, seen]
        )
        assert found[row].item() == pytest.approx(law.logpdf(y[row, seen]), abs=1e-3)


def test_two_lags_and_an_intercept():
    y = RNG(0).normal(size=(12, 150))
    for t in range(1, 12):
        y[t] += 3 + 0.9 * y[t - 1] - 0.5 * y[max(0, t - 2)]
    result = fit(bnpts.VARKernel("y", lags=2, intercept=True), y)
    found = atoms(result).iloc[0][["y on last y", "y on lag 2 of y", "y intercept"]]
    assert found.tolist() == pytest.approx([0.9, -0.5, 3], abs=0.12)
    assert result.forecast(30).query("step == 30")["median"].mean() == pytest.approx(5, abs=0.2)


def test_subjects_change_regime():
    y, falling = (
        10 + 0.1 * RNG(0).normal(size=(7, 40)),
        np.arange(7)[:, None] >= 2 + np.arange(40) % 4,
    )
    for t in range(1, 7):
        y[t] += np.where(falling[t], 0.7, 1.0) * y[t - 1] - 10
    y[3, 5] = np.nan
    result = fit(bnpts.VARKernel("y"), y, LatentSticks(AR1(), BetaPIT(), 6))
    regimes = result.clusters().pivot(index="time", columns="unit", values="cluster")
    assert ((regimes == 1) == falling[1:]).to_numpy().mean() > 0.98
    assert result.forecast()["median"].to_numpy() == pytest.approx(0.7 * y[-1], abs=0.15)
    assert len(result.predict(pd.DataFrame({"y": [10.0]}), horizon=2).quantiles) == 3
    assert (
        result.progression(
            response="y", change=-0.2, horizon=1, since="latest"
        ).probability.median()
        > 0.5
    )


@pytest.mark.parametrize("times", [[0, 1, 2, 3, 4], [0, 1, 2.5, 4, 9]])
def test_continuous_time_answers_at_any_time(times):
    table = pd.DataFrame({"t": np.repeat(times, 4), "y": RNG(0).normal(size=20)})
    weights = LatentSticks(bnpts.ContinuousTime(), BetaPIT(), 3)
    result = fit(bnpts.NormalKernel("y"), table, weights, time="t", warmup=2, draws=4)
    asked = pd.DataFrame({"t": [-1, 3.3, times[-1] + 3 * np.median(np.diff(times))]})
    assert result.forecast(table=asked).step.tolist() == [-4, 0 if times[-1] == 4 else -1, 3]


def test_regimes_are_forecast_from_uneven_visits():
    table = pd.DataFrame({"u": np.repeat([1, 2], 5), "t": [0, 1, 3, 6, 10, 0, 2, 5, 7, 10]})
    table["y"], weights = RNG(0).normal(size=10), LatentSticks(AR1(), BetaPIT(), 3)
    kernel = bnpts.VARKernel("y", uneven="consecutive")
    result = fit(kernel, table, weights, unit="u", time="t", warmup=2, draws=4)
    assert result.forecast().t.tolist() == [12, 12]
