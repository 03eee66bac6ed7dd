import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bnpts
from bnpts import DirichletSticks, LogitSticks, Mixture, Regression, VARKernel
from experiments.var_groups import assess

RESPONSES = ["md", "rim_area", "rnfl"]


@pytest.fixture(scope="module")
def clinic():
    table = bnpts.examples.glaucoma()
    model = Mixture(
        LogitSticks("age + diabetes + sex", truncation=6), VARKernel(RESPONSES), [Regression("iop")]
    )
    return table, bnpts.fit(
        model,
        table,
        unit="patient",
        time="visit",
        warmup=200,
        draws=200,
        thin=2,
        chains=4,
        seed=1,
        progress=False,
    )


def test_a_new_patient_needs_only_baseline_covariates(clinic):
    prediction = clinic[1].predict(
        pd.DataFrame({"age": [45, 88], "diabetes": [0, 1], "sex": "F"}), horizon=6
    )
    md = prediction.quantiles.query("response == 'md'").set_index(["patient", "step"])
    assert list(md.loc[1].visit) == [1, 2, 3, 4, 5, 6, 7]
    assert md.upper[1, 0] - md.lower[1, 0] > 5
    assert md["median"][2, 6] - md["median"][2, 0] < md["median"][1, 6] - md["median"][1, 0] - 2
    assert prediction.membership.groupby("patient").probability.sum().tolist() == pytest.approx(
        [1, 1]
    )
    assert len(prediction.paths(5)) == 5 * len(prediction.quantiles)
    assert "no iop" in repr(prediction)


def test_a_history_updates_membership(clinic):
    table, result = clinic
    young = table[table.progressing & (table.groupby("patient").visit.transform("max") > 8)].assign(
        age=50, diabetes=0
    )
    cluster = result.clusters().query("patient in @young.patient").cluster.mode()[0]
    before, after = (
        result.predict(rows).membership.query(f"cluster == {cluster}").probability.mean()
        for rows in (young[young.visit == 1], young)
    )
    assert before < 0.4 < 0.8 < after


def test_future_covariates_are_given_or_carried_forward(clinic):
    table, result = clinic
    history = table.dropna().head(1).assign(iop=16.0)
    planned = history.assign(visit=history.visit + 1, **dict.fromkeys(RESPONSES, np.nan))
    carried, same, raised = (
        result.predict(rows, horizon=2).quantiles.query("response == 'md'")["median"].to_numpy()
        for rows in (
            history,
            pd.concat([history, planned]),
            pd.concat([history, planned.assign(iop=36.0)]),
        )
    )
    slope = result.posterior.coefficient.sel(term="iop", response="md").mean().item()
    assert same == pytest.approx(carried)
    assert (raised - carried)[:2] == pytest.approx([0, 20 * slope], abs=0.05)


def test_an_unseen_category_is_named(clinic):
    with pytest.raises(bnpts.InputError, match=r"'sex' has a category.*\('X'\)"):
        clinic[1].predict(pd.DataFrame({"age": [50], "diabetes": 0, "sex": "X"}))


def test_progression_ranks_the_clinic(clinic):
    table, result = clinic
    ranked = result.progression(response="md", change=-3, horizon=5)
    truth = ranked.patient.map(table.groupby("patient").progressing.first())
    assert ranked.probability.is_monotonic_decreasing
    assert (np.diff(ranked.filter(like="within_"), axis=1) >= 0).all()
    assert ranked.probability[truth].mean() > 0.7 > 0.2 > ranked.probability[~truth].mean()
    assert stats.kstest(ranked.latest_percentile.dropna(), "uniform").pvalue > 1e-3


def test_progression_matches_the_closed_form_one_step_ahead():
    table = bnpts.examples.var_groups("two groups", 60).query("group == 0")
    model = Mixture(DirichletSticks(truncation=1), VARKernel("y1"))
    result = bnpts.fit(
        model,
        table,
        unit="subject",
        time="visit",
        warmup=20,
        draws=125,
        thin=2,
        seed=1,
        progress=False,
    )
    phi, variance = (
        result.parameters[name].flatten().numpy() for name in ("dynamics", "noise_covariance")
    )
    new = pd.DataFrame({"visit": [1, 2], "y1": [5.0, 4.0]})
    row = result.progression(new, response="y1", change=0.5, horizon=1, since="latest").iloc[0]
    assert row.probability == pytest.approx(
        stats.norm(4 * phi, variance**0.5).sf(4.5).mean(), abs=0.045
    )
    assert row.latest_percentile == pytest.approx(stats.norm(5 * phi, variance**0.5).cdf(4).mean())
    assert row.surprise == pytest.approx(-np.log2(2 * row.latest_percentile))


def test_separation_and_unscaled_covariates_still_mix():
    table = bnpts.examples.var_groups("two groups", 40)
    table["age_in_days"] = 20_000 + 3000 * table.group + 100 * table.z2
    model = Mixture(
        LogitSticks("age_in_days", scale=10, truncation=4),
        VARKernel(["y1", "y2", "y3"]),
        [Regression("age_in_days")],
    )
    result = bnpts.fit(
        model,
        table,
        unit="subject",
        time="visit",
        warmup=300,
        draws=600,
        thin=2,
        chains=4,
        seed=1,
        progress=False,
    )
    assert result.summary().r_hat.max() < 1.05


@pytest.mark.slow
@pytest.mark.parametrize("design", ["two groups", "moons"])
def test_the_published_designs(design):
    found = assess(design, draws=500)
    assert found["adjusted Rand index"] > 0.9
    assert 0.85 < found["coverage"] < 0.95
