import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats

import bnpts
from bnpts.data.panel import Panel
from bnpts.numerics import random
from bnpts.results import new_rows
from bnpts.results.draws import Draws
from tests import designs


def test_density_cdf_mean_and_quantiles_agree(dose):
    law, grid = (
        dose.distribution(at=pd.DataFrame({"day": [9, 15], "ctx": [1.5, 6.0]})),
        np.linspace(-15, 15, 1501),
    )
    density, cdf = (
        table["mean"].to_numpy().reshape(2, -1) for table in (law.density(grid), law.cdf(grid))
    )
    assert np.trapezoid(density, grid) == pytest.approx(1, abs=2e-3)
    assert np.cumsum(density, 1) * 0.02 == pytest.approx(cdf, abs=0.02)
    assert np.trapezoid(density * grid, grid) == pytest.approx(law.mean()["mean"], abs=0.03)
    for row, curve in zip(law.quantiles([0.9]).itertuples(), cdf, strict=True):
        assert row.lower < np.interp(0.9, curve, grid) < row.upper


def test_masses_of_counts_sum_to_one(disease):
    at = pd.DataFrame({"area": ["r1c1"], "year": ["2012-01-01"], "population": [5000]})
    law = disease.distribution(at)
    assert law.density(range(200))["mean"].sum() == pytest.approx(1, abs=5e-3)
    assert law.density(range(8))["mean"].sum() == pytest.approx(law.cdf(7)["mean"].item(), abs=1e-4)


def test_there_is_a_law_for_every_time_and_every_step_ahead(disease):
    assert disease.distribution(horizon=2).mean().year.dt.year.tolist() == list(range(2010, 2018))


def test_sticks_ahead_follow_the_closed_form_and_forget_their_past(generator):
    weights = bnpts.LatentSticks(bnpts.AR1(0.8), bnpts.BetaPIT(2.0), truncation=3)
    model = bnpts.Mixture(weights, designs.normal()).bind(Panel.read(designs.table(), time="time"))
    state = model.parameters_of(model.draw_prior(20_000, generator))
    state["sticks"][..., -1] = 1.5
    ahead = model.on(new_rows.read_rows(model, pd.DataFrame({"time": [64]})))
    projected = ahead.project(state, generator)
    torch.testing.assert_close(projected["sticks"][..., :4], state["sticks"])
    xi = ahead.weights(projected)[:, 0].exp()
    for h in (1, 3):
        law = stats.norm(0.8**h * 1.5, (1 - 0.8 ** (2 * h)) ** 0.5)
        assert stats.kstest(stats.norm.ppf(1 - (1 - xi[:, 3 + h]) ** 2), law.cdf).pvalue > 1e-4
    assert stats.kstest(xi[:, -1], stats.beta(1, 2).cdf).pvalue > 1e-4

    answers = bnpts.results.answers.Answers()
    answers.draws = Draws(model, state)
    expected = (xi[:, 4] <= 0.6).double().mean().item()
    assert answers.stick_law(xi[0, 3].item(), [0.6])["mean"].item() == pytest.approx(
        expected, abs=0.015
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", ["density", "disease", "trend", "trend of counts"])
def test_forecast_intervals_cover_data_simulated_from_the_model(name):
    """Each of 600 data sets is fitted by one chain. It forecasts time 6 from times 1 to 4."""
    table = pd.DataFrame([(u, t) for t in range(1, 7) for u in "abcd"], columns=["unit", "time"])
    table = table.assign(y=np.linspace(-1, 1, len(table)), cases=9, people=60.0)
    model = designs.MODELS[name]().bind(Panel.read(table[table.time <= 4], "unit", "time"))
    whole, generator = model.on(model.panel.like(table)), random.seeded(0)
    truth = (
        whole.project(model.parameters_of(model.draw_prior(600, generator)), generator)
        | whole.likelihood.data()
    )
    y = whole.replicate(truth, generator)["response"]
    state = model.start(600, generator) | {"response": y[:, :16]}
    scheduler = bnpts.gibbs.Scheduler(
        model.schedule(), bnpts.gibbs.Batch(state, generator), model.record
    )
    scheduler.run(1, thin=150, adapt=True)
    kept = {key: value.flatten(0, 1) for key, value in scheduler.run(120).draws.items()}
    state = whole.project(kept, generator) | whole.likelihood.data()
    forecasts = whole.replicate(state, generator)["response"].view(600, 120, -1)[..., -4:]
    # Ties among counts are broken at random.
    jitter = random.uniform(forecasts, generator) * 1e-6
    ranks = (
        forecasts + jitter < y[:, None, -4:] + 1e-6 * random.uniform(y[:, None, -4:], generator)
    ).sum(1)
    assert 0.85 < ((ranks >= 6) & (ranks <= 114)).double().mean() < 0.95


def test_risks_and_forecasts_of_a_map(disease):
    risk = disease.risk()
    assert len(risk) == 9 * 6
    assert risk.groupby("year").relative_risk.mean().between(0.7, 1.4).all()
    assert (risk.exceedance[risk.relative_risk_lower > 1] > 0.97).all()
    assert disease.risk(reference=1e-3).eval("relative_risk / rate").to_numpy() == pytest.approx(
        1000
    )

    forecast = disease.forecast(2).set_index(["area", "step", "response"])["median"]
    last = disease.model.panel.table.query("area == 'r1c1'").population.iloc[-1]
    assert forecast["r1c1", 2, "cases"] / forecast["r1c1", 2, "rate"] == pytest.approx(
        last * 1.02**2, rel=0.015
    )
    assert np.isnan(forecast["r2c2", 1, "cases"])
    assert forecast["r2c2", 1, "rate"] > 0
    given = disease.forecast(
        table=pd.DataFrame({"area": ["r1c1"], "year": ["2017-01-01"], "population": [1e7]})
    )
    assert given["median"][0] / given["median"][1] == pytest.approx(1e7, rel=0.01)


@pytest.mark.slow
def test_a_trend_and_unit_effects_beat_the_last_value_on_rising_data():
    rng = np.random.default_rng(0)
    table = pd.DataFrame([(u, t) for t in range(10) for u in range(25)], columns=["unit", "time"])
    table["y"] = rng.normal(0, 5, 25)[table.unit] + table.time + rng.normal(0, 0.4, len(table))
    model = bnpts.Mixture(
        bnpts.DirichletSticks(truncation=3),
        bnpts.NormalKernel("y"),
        [bnpts.Trend(), bnpts.UnitEffect()],
    )
    scores = bnpts.backtest(
        model,
        table,
        unit="unit",
        time="time",
        horizon=2,
        warmup=200,
        draws=200,
        chains=4,
        seed=1,
        progress=False,
    ).scores
    assert scores.crps["model"] < 0.5 * scores.crps["last value"]
    assert scores.coverage["model"] > 0.8
