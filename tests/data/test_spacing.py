"""Visits near a schedule are put on it, and uneven ones are refused."""

import numpy as np
import pandas as pd
import pytest

import bnpts
from bnpts import DirichletSticks, InputError, Mixture, VARKernel
from bnpts.data.panel import Panel

MODEL = Mixture(DirichletSticks(truncation=1), VARKernel("y", intercept=True))
SHORT = {"chains": 2, "warmup": 20, "draws": 50, "thin": 1, "seed": 1, "progress": False}


def clinic(step=182, jitter=21):
    """Each patient loses 1 a step, and every other one misses two of eight visits."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"id": np.repeat(range(40), 8), "visit": np.tile(range(8), 40)})
    days = step * table.visit + rng.integers(-jitter, jitter + 1, 320) + 11 * table.id
    table["date"] = pd.Timestamp("2015-01-05") + pd.to_timedelta(days, unit="D")
    table["y"] = rng.normal(-1, 0.05, (40, 8)).cumsum(1).ravel()
    return table[(table.id % 2 == 0) | ~table.visit.isin([3, 4])].copy()


def moved(table, row, days):
    return table.assign(date=table.date + pd.to_timedelta(days * (table.index == row), unit="D"))


def bind(table, time_step=None, model=MODEL):
    return model.bind(Panel.read(table, "id", "date", time_step))


@pytest.fixture(scope="module")
def result():
    return bnpts.fit(MODEL, moved(clinic(), 15, 80), unit="id", time="date", **SHORT)


@pytest.mark.parametrize(
    ("step", "jitter", "given"), [(182, 21, None), (182, 21, "26 weeks"), (7, 1, None)]
)
def test_visits_near_a_schedule_keep_their_dates_and_gain_the_missed_ones(step, jitter, given):
    table = clinic(step, jitter)
    model = bind(table, given)
    rows = model.rows.table.reset_index(drop=True)
    assert len(rows) == 320
    assert rows.date[table.index].tolist() == table.date.tolist()
    assert any(f"schedule of one every {step} days" in note for note in model.notes())


@pytest.mark.parametrize("days", [60, 91, 100, -91, -150])
def test_a_stray_visit_is_reported_and_read_the_same_way_again(days):
    model = bind(moved(clinic(jitter=0), 15, days))
    assert any("1 of 240 gaps" in note for note in model.notes())
    own = model.rows.keyed_table().query("id == 1")
    assert model.kernel.arrange(model.panel.like(own)).keys().date.tolist() == own.date.tolist()


@pytest.mark.parametrize(
    ("table", "given"),
    [
        (clinic(jitter=60), None),
        (clinic(jitter=60), "26 weeks"),
        (pd.concat([clinic(122, 3), clinic(182, 3).eval("id = id + 40")]), None),
    ],
    ids=["scattered", "scattered about a given step", "two schedules"],
)
def test_uneven_visits_are_refused(table, given):
    with pytest.raises(InputError, match=r"uneven.*TrajectoryKernel.*visit number"):
        bind(table, given)


def test_answers_count_a_new_tables_missed_visits_and_keep_its_dates(result):
    new = clinic(jitter=15).query("id == 1").assign(id=99)
    asked = result.forecast(table=new.assign(y=new.y.where(new.visit < 3))).tail(3)
    assert asked.date.tolist() == new.date.tail(3).tolist()
    assert asked.step.tolist() == [3, 4, 5]
    scored = result.score(new).predictions.query("method == 'model'")
    assert scored.date.tolist() == new.date[1:].tolist()
    assert scored["median"].tolist() == pytest.approx(scored.value.tolist(), abs=0.5)


def test_a_fitted_stray_is_accepted_and_a_new_uneven_subject_is_not(result):
    own = result.model.panel.table.query("id == 1")
    dates = result.predict(own, horizon=1).quantiles.date
    assert dates.iloc[0] == own.date.max()
    assert abs(dates.diff().iloc[1].days - 182) <= 1
    with pytest.raises(InputError, match=r"off the schedule.*TrajectoryKernel"):
        result.predict(clinic(60, 3).query("id == 0").assign(id=99))


@pytest.mark.slow
@pytest.mark.parametrize("process", [bnpts.ContinuousTime(), bnpts.Independent()])
def test_regimes_change_on_a_schedule(process):
    model = Mixture(bnpts.LatentSticks(process, bnpts.BetaPIT(), 2), MODEL.kernel)
    table = clinic().query("id < 8")
    result = bnpts.fit(model, table, unit="id", time="date", cores=1, **SHORT)
    assert len(result.model.rows) == 64
    assert np.isfinite(result.predict(horizon=2).quantiles["median"]).all()
