"""Tables passed after a fit, and fits that lack a unit or a time."""

import numpy as np
import pandas as pd
import pytest

import bnpts
from bnpts import DirichletSticks, InputError, Mixture, NormalKernel, PoissonKernel, Regression

QUICK = {"warmup": 60, "draws": 50, "chains": 2, "seed": 1, "progress": False}
NORMAL = Mixture(DirichletSticks(truncation=3), NormalKernel("y"))


def rows(units=12, times=5):
    time, unit = (axis.ravel() for axis in np.mgrid[:times, 1 : units + 1])
    noise = np.random.default_rng(0).normal(0, 0.1, len(unit))
    return pd.DataFrame({"id": unit, "t": time, "x": unit / 2, "y": unit + noise})


@pytest.mark.parametrize(
    "formula", ["bs(x, df=4)", "cr(x, df=3)", "poly(x, 2)", "scale(x)", "np.log(`x y`)", "scale"]
)
def test_transforms_keep_what_they_learnt(formula):
    table = rows().assign(**{"x y": lambda t: np.exp(t.x), "scale": lambda t: t.x})
    model = Mixture(DirichletSticks(truncation=1), NormalKernel("y"), [Regression(formula)])
    law = bnpts.fit(model, table, **QUICK).distribution(at=table.iloc[[2, 8]])
    assert law.mean()["mean"].to_numpy() == pytest.approx([3, 9], abs=0.2)
    assert len(law.quantiles(0.5)) == 2


def test_an_id_matches_as_a_number_or_as_text():
    model = Mixture(DirichletSticks(truncation=1), NormalKernel("y"), [bnpts.UnitEffect(drift=0)])
    result = bnpts.fit(model, rows(), unit="id", time="t", **QUICK)
    for ids in ([2, 12], ["2", "12"], [2.0, 12.0]):
        ahead = result.forecast(table=pd.DataFrame({"id": ids, "t": 5}))
        assert ahead["median"].to_numpy() == pytest.approx([2, 12], abs=0.3)
    with pytest.raises(InputError, match="'012' where the fit has '12'"):
        result.forecast(table=pd.DataFrame({"id": ["012"], "t": 5}))

    scores = result.score(pd.DataFrame({"id": ["2", "new"], "t": 5, "y": [2.0, 30.0]})).scores
    assert scores["values"].tolist() == [2, 1, 1]
    assert scores.mse.iloc[1] < 0.1 < scores.mse["model"]


def test_future_rows_alone_keep_a_fitted_subjects_history(eyes):
    table = eyes.model.panel.table
    own = table[table.patient == table.patient.value_counts().index[0]]
    future = pd.DataFrame(
        {"patient": own.patient.iloc[:1], "visit": own.visit.max() + 1, "iop": 30}
    )
    alone, joined = (eyes.predict(t).quantiles for t in (future, pd.concat([own, future])))
    pd.testing.assert_frame_equal(alone, joined)


def test_risk_needs_no_cases_and_no_uncensored_counts():
    table = rows().assign(people=1e3, cases=lambda t: np.where(t.t == 0, 0, 2.0))
    table.loc[(table.t == 1) & (table.id > 2), "cases"] = np.nan
    model = Mixture(
        DirichletSticks(truncation=3), PoissonKernel("cases", "people", censored=(0, 15))
    )
    result = bnpts.fit(model, table, unit="id", time="t", **QUICK)
    assert result.risk().groupby("t").relative_risk.mean().to_numpy() == pytest.approx(1)
    with pytest.raises(InputError, match="positive rate"):
        result.risk(reference=0)

    other = Mixture(model.weights, PoissonKernel("cases", "people", censored=(0, 9)))
    with pytest.raises(InputError, match="different data"):
        bnpts.compare({"a": result, "b": bnpts.fit(other, table, unit="id", time="t", **QUICK)})


def test_without_units_the_last_times_rows_are_carried_forward():
    model = Mixture(DirichletSticks(truncation=1), NormalKernel("y"), [Regression("x")])
    result = bnpts.fit(model, rows(), time="t", **QUICK)
    assert result.distribution(horizon=1).mean()["mean"].to_numpy() == pytest.approx(6.5, abs=0.1)
    assert result.forecast().eval("median - 2 * x").abs().max() < 0.2


def test_what_needs_a_time_says_so():
    result = bnpts.fit(NORMAL, rows(times=1), unit="id", **QUICK)
    for call in (result.forecast, result.plot.forecast, lambda: result.distribution(horizon=1)):
        with pytest.raises(InputError, match="time"):
            call()
    with pytest.raises(InputError, match="second row"):
        bnpts.fit(NORMAL, rows(times=1), unit="id", time="t", **QUICK).plot.flows()


def test_a_date_between_monthly_times_is_refused(disease):
    with pytest.raises(InputError, match="day of the month"):
        disease.forecast(table=pd.DataFrame({"area": ["r1c1"], "year": ["2016-01-31"]}))


def test_a_column_that_an_answer_would_overwrite_is_refused():
    with pytest.raises(InputError, match="'cluster' of their own"):
        bnpts.fit(NORMAL, rows().rename(columns={"id": "cluster"}), unit="cluster")


def test_a_file_and_a_frame_compare_as_the_same_data(tmp_path):
    rows().to_csv(tmp_path / "rows.csv", index=False)
    sources, keys = {"frame": rows(), "file": tmp_path / "rows.csv"}, {"unit": "id", "time": "t"}
    model = Mixture(DirichletSticks(truncation=1), NormalKernel("y"))
    fits = {name: bnpts.fit(model, data, **keys, **QUICK) for name, data in sources.items()}
    assert bnpts.compare(fits).difference_se.max() < 0.2
    held = {n: bnpts.backtest(model, d, subjects=0.3, **keys, **QUICK) for n, d in sources.items()}
    assert bnpts.compare(held).difference_se.max() < 0.5


def test_a_back_test_keeps_the_whole_tables_step():
    days = pd.Timestamp("2020-01-02") + pd.to_timedelta(np.array([0, 14, 28, 35, 42, 49]), "D")
    table = rows(times=6).assign(t=lambda t: days[t.t])
    model = Mixture(bnpts.LatentSticks(bnpts.AR1(), bnpts.BetaPIT(), 3), NormalKernel("y"))
    held = bnpts.backtest(model, table, unit="id", time="t", horizon=3, **QUICK)
    assert set(held.predictions.t) == set(days[3:])


def test_censored_counts_are_marked_in_risks(disease):
    assert disease.risk().censored.sum() == len(disease.model.likelihood.hidden) > 0


def test_units_that_nothing_tells_apart_share_one_forecast():
    model = bnpts.Mixture(bnpts.DirichletSticks(truncation=2), bnpts.NormalKernel("y"))
    ahead = bnpts.fit(model, np.eye(3), warmup=2, draws=4, progress=False).forecast(2)
    assert (ahead.time.tolist(), "unit" in ahead) == ([3, 4], False)
