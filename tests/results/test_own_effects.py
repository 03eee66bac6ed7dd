"""LPML where a row has an effect to itself."""

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats
from scipy.special import logsumexp
from torch.distributions import Normal

import bnpts
from bnpts import DirichletSticks, LerouxCAR, Mixture, NormalGamma, Trend, UnitEffect
from tests import designs

QUICK = {"warmup": 50, "draws": 250, "chains": 8, "seed": 1, "progress": False}
RING = [(i, (i + 1) % 12) for i in range(12)]


def exact(model, y, noise, generator):
    """Leave-one-out densities of Gaussian data, from the covariance of many prior draws."""
    locations = model.likelihood.location(model.draw_prior(200_000, generator)).numpy()
    precision = np.linalg.inv(np.cov(locations.T) + np.diag(noise))
    own = np.diag(precision)
    return stats.norm.logpdf(precision @ y / own, 0, own**-0.5)


@pytest.mark.parametrize(
    ("shape", "effects"),
    [
        ((3, 4), [UnitEffect(1.0, 1.0)]),
        ((12, 1), [LerouxCAR(RING, 1.0, 0.8), UnitEffect(0.5, 0)]),
        ((1, 12), [Trend(1.0, 0.2)]),
    ],
)
def test_normal_rows_match_the_closed_form(shape, effects, generator):
    unit, time = (axis.ravel() for axis in np.mgrid[: shape[0], : shape[1]])
    table = pd.DataFrame({"u": unit, "t": time, "y": np.random.default_rng(0).normal(size=12)})
    kernel = bnpts.NormalKernel("y", NormalGamma(0, 0.5, 1e6, 1e6 * 0.2**2))
    model = Mixture(DirichletSticks(truncation=1), kernel, effects)
    result = bnpts.fit(model, table, unit="u", time="t", **QUICK)
    expected = exact(result.model, result.model.rows.numbers("y"), np.full(12, 0.2**2), generator)
    assert result.pointwise.lpml.to_numpy() == pytest.approx(expected, abs=0.08)
    assert result.scores().unreliable["LPML"] == 0


def test_a_row_that_outweighs_the_others_of_its_unit(generator):
    people, rng = np.tile([20_000.0, 400.0], 6), np.random.default_rng(0)
    table = pd.DataFrame({"u": np.arange(12) // 2, "people": people})
    table["y"] = rng.poisson(people * np.exp(rng.normal(0, 0.3, 6))[table.u])
    kernel = bnpts.PoissonKernel("y", "people", Normal(0.0, 0.01))
    model = Mixture(DirichletSticks(truncation=1), kernel, [UnitEffect(0.3, 0)])
    result, y = bnpts.fit(model, table, unit="u", **QUICK), table.y.to_numpy()
    expected = exact(result.model, np.log(y / people), 1 / y, generator) - np.log(y)
    assert result.pointwise.lpml.to_numpy() == pytest.approx(expected, abs=0.12)


@pytest.mark.parametrize("name", ["censored", "binomial", "rounded and censored"])
@pytest.mark.parametrize("deviation", [0.05, 0.7])
def test_the_integral_matches_a_fine_sum(name, deviation, generator):
    model = designs.bound(name)
    rows, z = model.likelihood, np.linspace(-8, 8, 401)
    state = model.draw_prior(2, generator) | rows.data()
    ones = torch.ones(2, len(model.rows), dtype=torch.float64)
    terms = [
        rows.log_observed(state | rows.raised(state, deviation * x * ones[:, :1])).numpy()
        for x in z
    ]
    expected = logsumexp(terms, 0, (stats.norm.pdf(z) * 0.04)[:, None, None, None])
    found = rows.log_convolved(state, 0 * ones, deviation**2 * ones).numpy()
    assert found[expected > -12] == pytest.approx(expected[expected > -12], abs=0.02)


def test_a_score_that_cannot_leave_rows_out_is_withheld(tmp_path):
    table = pd.DataFrame({"t": range(40), "y": np.random.default_rng(0).normal(size=40).cumsum()})
    kernel = bnpts.DriftingNormalKernel("y", NormalGamma(0, 1e-4, 100, 0.1), psi=0.95)
    result = bnpts.fit(Mixture(DirichletSticks(truncation=1), kernel), table, time="t", **QUICK)
    assert result.pointwise.lpml.isna().all()
    for ask in (result.scores, lambda: bnpts.compare({"a": result, "b": result})):
        with pytest.raises(bnpts.InputError, match="withheld.*backtest"):
            ask()
    assert "withheld" in result.report(tmp_path / "report.html").read_text()
