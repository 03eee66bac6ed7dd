"""A forecast's inputs follow from the data, or are asked for."""

import numpy as np
import pandas as pd
import pytest
from torch.distributions import Normal

import bnpts
from bnpts import DirichletSticks, InputError, Mixture, NormalKernel, PoissonKernel, Regression
from bnpts.results.new_rows import carried_to

QUICK = {"warmup": 60, "draws": 100, "chains": 2, "seed": 1, "progress": False}
ONE = DirichletSticks(truncation=1)
MONTHS = pd.date_range("2020-01-01", periods=45, freq="MS")
WEEKS = pd.date_range("2019-01-07", periods=140, freq="7D")


def panel(times, units=3):
    table = pd.DataFrame([(u, t) for t in times for u in range(units)], columns=["u", "t"])
    return table.assign(y=np.random.default_rng(0).normal(size=len(table)))


def continued(table, kernel=None, effects=(), unit="u", ahead=6):
    """The rows that a forecast would use, and the real ones."""
    times = table.t.unique()
    model = Mixture(ONE, kernel or NormalKernel("y"), effects)
    model = model.bind(model.read(table[table.t.isin(times[:-ahead])], unit, "t", None))
    later = carried_to(model, np.arange(len(times) - ahead, len(times)))
    return later.table, table[table.t.isin(times[-ahead:])]


@pytest.mark.parametrize("unit", ["u", None])
@pytest.mark.parametrize(
    ("times", "term"),
    [
        (MONTHS, lambda d: d.t.dt.month),
        (MONTHS[:15], lambda d: d.t.dt.month),
        (MONTHS, lambda d: d.t.dt.month_name()),
        (MONTHS, lambda d: d.t.dt.month.isin([12, 1, 2, 6])),
        (MONTHS[:39], lambda d: d.t.dt.year),
        (MONTHS, lambda d: (d.t - MONTHS[0]).dt.days / 365.25),
        (WEEKS, lambda d: d.t.dt.isocalendar().week.astype(int)),
        (WEEKS, lambda d: d.t.dt.quarter),
        (range(40), lambda d: np.sin(2 * np.pi * d.t / 12)),
        (range(40), lambda d: d.t % 7 == 2),
        (range(12), lambda d: d.t - 5),
        (range(12), lambda d: d.t > 2),
    ],
)
def test_terms_of_time_go_on(times, term, unit):
    later, real = continued(panel(times).assign(x=term), effects=[Regression("x")], unit=unit)
    assert later.x.tolist() == pytest.approx(real.x.tolist(), abs=0.01)


def test_age_advances_and_other_covariates_of_a_unit_stay():
    table = panel(range(12)).assign(age=lambda d: 40 + 7 * d.u + d.t / 2, sex=lambda d: d.u % 2)
    later, real = continued(table.assign(x=table.y**2), effects=[Regression("age + sex + x")])
    assert later[["age", "sex"]].to_numpy() == pytest.approx(real[["age", "sex"]].to_numpy())
    assert set(later.x) == set(table.query("t == 5").y ** 2)


@pytest.mark.parametrize(
    "term",
    [
        lambda d: d.t**2,
        lambda d: np.sin(d.t),
        lambda d: d.t.isin([4, 17]),
        lambda d: 10 * np.sin(d.t / 2) + d.u + np.random.default_rng(1).normal(size=len(d)),
    ],
    ids=["a square", "another period", "holidays", "each area's temperature"],
)
def test_a_covariate_that_moves_with_time_is_asked_for(term):
    table = panel(range(24), 5).assign(x=term)
    model = Mixture(ONE, NormalKernel("y"), [Regression("x")])
    result = bnpts.fit(model, table.query("t != 9"), unit="u", time="t", **QUICK | {"warmup": 2})
    for ask in (result.forecast, lambda: result.distribution(horizon=1)):
        with pytest.raises(InputError, match="what 'x' will be.*`table=`"):
            ask()
    assert len(result.forecast(table=table.tail(2).assign(t=24))) == 2
    assert result.distribution().mean().t.tolist() == [*range(9), *range(10, 24)]


@pytest.mark.parametrize("years", [8, 9, 10, 18])
@pytest.mark.parametrize("rate", [0.0, 0.03])
def test_a_jump_in_a_population_is_no_growth(years, rate):
    table = panel(range(years)).assign(y=5)
    table["people"] = 1000 * (1 + table.u) * (1 + rate * (years > 9)) ** table.t
    table.loc[table.t >= years - 7, "people"] *= 1.8
    later, real = continued(table, PoissonKernel("y", "people"))
    assert later.people.tolist() == pytest.approx(real.people.tolist())


def test_each_stratum_keeps_its_own_population():
    table = panel(range(12)).merge(pd.DataFrame({"old": [0, 1]}), how="cross").assign(y=5)
    table["people"] = (900 - 800 * table.old) * 1.02**table.t
    later, real = continued(table, PoissonKernel("y", "people"), [Regression("old")])
    names = ["u", "old", "people"]
    assert later[names].to_numpy() == pytest.approx(real[names].to_numpy())


def test_coefficients_by_time_go_on_from_the_fitted_ones():
    table = panel(range(8), 40).assign(x=lambda d: d.u / 20 - 1).query("t != 3")
    table["y"] = (1 + table.t / 10) * table.x + table.y / 10
    model = Mixture(ONE, NormalKernel("y"), [Regression("x", by_time=True)])
    result = bnpts.fit(model, table, unit="u", time="t", **QUICK)
    ahead = result.forecast(table=pd.DataFrame({"t": [8, 3], "x": 1.0}))
    assert ahead["median"].tolist() == pytest.approx([1.7, 1.3], abs=0.1)
    assert (ahead.upper - ahead.lower).between(0.3, 0.8).all()
    with pytest.raises(InputError, match="one time alone"):
        bnpts.fit(model, table.query("t == 0"), unit="u", time="t", **QUICK).forecast()


@pytest.mark.parametrize("scale", [0.3, 3.2])
def test_a_mean_is_right_or_withheld(scale):
    table = panel(range(4)).assign(y=[190, 200, 210] * 4, people=200.0)
    model = Mixture(DirichletSticks(1.0, 6), PoissonKernel("y", "people", Normal(0.0, scale)))
    table.loc[0, "y"] = np.nan
    result = bnpts.fit(model, table, unit="u", time="t", **QUICK)
    ahead = result.forecast().query("response == 'y'")
    means = [*ahead["mean"], result.distribution(horizon=1).mean()["mean"].iloc[-1]]
    assert means == pytest.approx([200 if scale < 1 else np.nan] * 4, rel=0.05, nan_ok=True)
    assert ahead.sd.isna().all() == (scale > 1)
    assert ahead["median"].tolist() == pytest.approx([200] * 3, rel=0.05)
    assert result.risk().relative_risk.between(0.9, 1.1).all()


def test_an_incomplete_row_is_predicted_from_its_other_responses():
    covariance = [[1, 0.8, 0], [0.8, 1, 0], [0, 0, 1]]
    values = np.random.default_rng(0).multivariate_normal([0, 0, 0], covariance, 600)
    values[:300, 2] += 12
    table = pd.DataFrame(values, columns=["u", "v", "w"])
    table.loc[:299, "v"] += 5
    table.loc[0] = 2, np.nan, 12
    model = Mixture(DirichletSticks(1.0, 2), bnpts.MultivariateNormalKernel(["u", "v", "w"]))
    result = bnpts.fit(model, table, **QUICK)
    assert result.fitted()["mean"][1] == pytest.approx(6.6, abs=0.25)
    ahead = result.forecast(table=table.iloc[[0, 1]]).query("response == 'v'")
    assert ahead["mean"].tolist() == pytest.approx([6.6, 2.5], abs=0.25)
    assert ahead.sd.iloc[0] == pytest.approx(0.6, abs=0.1)
    law = result.distribution(at=table.iloc[[0]], response="v").quantiles([0.16, 0.84])
    assert law["mean"].tolist() == pytest.approx([6, 7.2], abs=0.25)
    assert result.score(table.iloc[[0]]).predictions.eval("upper - lower").iloc[1] > 10


def test_rows_come_back_in_the_order_given(disease, monkeypatch):
    monkeypatch.setattr("bnpts.results.rows.ROWS_AT_ONCE", 2)
    years, people = ["2018-01-01", "2016-01-01"] * 2, [1e6, 1e3, 1e4, 1e5]
    asked = pd.DataFrame({"area": ["r2c1", "r1c1", "r2c1", "r1c2"], "year": years}, [7, 7, 0, 3])
    ahead = disease.forecast(table=asked.assign(population=people))
    assert ahead.response.tolist() == ["cases"] * 4 + ["rate"] * 4
    assert (ahead.area.tolist(), ahead.step.tolist()) == ([*asked.area] * 2, [3, 1] * 4)
    assert ahead["median"].head(4).rank().tolist() == [4, 1, 2, 3]


def test_a_patients_rows_come_back_in_the_order_given(eyes):
    last = eyes.model.rows.keys().groupby("patient").visit.max()
    asked = pd.DataFrame({"patient": [9, 2, 9], "iop": 15.0})
    asked["visit"] = last[asked.patient].to_numpy() + np.array([4, 2, 1])
    ahead = eyes.forecast(table=asked)
    assert ahead.response.tolist() == ["md"] * 3 + ["rnfl"] * 3
    assert (ahead.patient.tolist(), ahead.step.tolist()) == ([9, 2, 9] * 2, [4, 2, 1] * 2)
    paths = eyes.forecast(4, asked)
    assert len(paths) == 2 * 4 * 2
    assert len(ahead.merge(paths)) == 6


def test_a_patient_grows_older():
    table = panel(range(6), 30).assign(age=lambda d: 20 + d.u + 2 * d.t)
    table["y"] = table.age + table.y / 10
    model = Mixture(ONE, bnpts.VARKernel("y"), [Regression("age")])
    result = bnpts.fit(model, table, unit="u", time="t", thin=1, **QUICK)
    assert result.forecast(3).query("u == 0")["median"].tolist() == pytest.approx(
        [32, 34, 36], abs=0.2
    )


def test_a_patients_covariate_that_moves_with_time_is_asked_for():
    table = panel(range(6), 30).assign(years=lambda d: d.t * (1 + d.u / 30))
    model = Mixture(ONE, bnpts.VARKernel("y"), [Regression("years")])
    kept = table.t < 4 + table.u % 2
    result = bnpts.fit(model, table[kept], unit="u", time="t", thin=1, **QUICK)
    with pytest.raises(InputError, match="what 'years' will be"):
        result.forecast()
    assert result.score(table[~kept]).scores["values"]["model"] == 45
    assert result.forecast(table=table[~kept].drop(columns="y"))["median"].count() == 45
