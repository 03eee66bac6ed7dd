import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bnpts
from tests import designs


def fit(table, truncation=4, **options):
    model = bnpts.Mixture(bnpts.DirichletSticks(1.0, truncation), designs.normal())
    return bnpts.fit(
        model, table, **{"warmup": 30, "draws": 125, "seed": 1, "progress": False} | options
    )


TABLE = pd.DataFrame({"y": [-1.9, -1.5, -1.2, -0.9, 0.2, 1.7, 2.0, 2.1, 2.6]})


def test_lpml_matches_brute_force_leave_one_out():
    left_out = [
        fit(TABLE.drop(row)).score(TABLE.loc[[row]]).scores.log_score["model"]
        for row in TABLE.index
    ]
    result = fit(TABLE)
    assert result.pointwise.lpml.to_numpy() == pytest.approx(left_out, abs=0.1)
    assert result.scores().estimate["LPML"] == pytest.approx(sum(left_out), abs=0.3)
    assert result.scores().estimate["WAIC"] == pytest.approx(-2 * sum(left_out), abs=1.5)


def test_held_out_scores_match_the_conjugate_predictive_law():
    size, mean = len(TABLE), TABLE.y.mean()
    kappa, shape = 0.3 + size, 3 + size / 2
    rate = 1.5 + size * TABLE.y.var(ddof=0) / 2 + 0.3 * size * (mean - 0.5) ** 2 / (2 * kappa)
    law = stats.t(
        2 * shape, (0.3 * 0.5 + size * mean) / kappa, (rate * (kappa + 1) / (shape * kappa)) ** 0.5
    )
    row = fit(TABLE, 1).score(pd.DataFrame({"y": [1.0]})).predictions.iloc[0]
    grid = np.linspace(-20, 20, 40_001)
    assert row.log_score == pytest.approx(law.logpdf(1), abs=0.03)
    assert row.crps == pytest.approx(
        np.trapezoid((law.cdf(grid) - (grid >= 1)) ** 2, grid), abs=0.06
    )
    assert [row.lower, row.upper] == pytest.approx(law.interval(0.9), abs=0.35)


def test_compare_ranks_and_refuses_other_data():
    table = pd.DataFrame({"y": np.random.default_rng(0).normal(np.repeat([-4, 4], 20), 0.7)})
    one, several = fit(table, 1), fit(table)
    ranked = bnpts.compare({"one": one, "several": several})
    assert list(ranked.index) == ["several", "one"]
    assert ranked.difference["one"] < -4 * ranked.difference_se["one"] < 0
    for other in (table * 1000, table.head(30)):
        with pytest.raises(bnpts.InputError, match="different data"):
            bnpts.compare({"one": one, "other": fit(other, 1)})


@pytest.mark.parametrize("held", [{"horizon": 2}, {"subjects": 0.3}])
def test_a_var_is_scored_on_later_visits_or_on_new_subjects(held):
    table = bnpts.examples.var_groups("two groups", 50).drop(index=[4, 17])
    models = {
        name: bnpts.Mixture(bnpts.LogitSticks("z1", truncation=size), bnpts.VARKernel(["y1", "y3"]))
        for name, size in [("mixture", 4), ("one", 1)]
    }
    settings = {"warmup": 100, "draws": 100, "thin": 1, "chains": 4, "seed": 1, "progress": False}
    runs = {
        name: bnpts.backtest(model, table, unit="subject", time="visit", **held, **settings)
        for name, model in models.items()
    }
    scores, visits = runs["mixture"].scores, runs["mixture"].predictions.visit
    assert set(visits) == ({9, 10} if "horizon" in held else set(range(2, 11)))
    assert scores.mse["model"] < scores.mse["last value"]
    assert scores.coverage["model"] > 0.75
    assert bnpts.compare(runs).index[0] == "mixture"


def test_posterior_replicates_resemble_the_data_and_prior_ones_do_not(dose):
    observed = dose.model.panel.table.groupby("day").log_count.mean()
    posterior, prior = (
        dose.replicate(50, prior).groupby("day").log_count.median() for prior in (False, True)
    )
    assert np.corrcoef(observed, posterior)[0, 1] > 0.9
    assert prior.std() < posterior.std() / 2
