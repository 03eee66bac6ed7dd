import pyro.distributions
import pytest
import torch
from scipy import stats
from torch import distributions as dist

from bnpts import AR1, BetaPIT, Grid, InputError, LogUniform, fit
from bnpts.gibbs import metropolis
from bnpts.modules.scalar import Scalar
from tests import designs


@pytest.mark.parametrize(
    ("prior", "law"),
    [
        (dist.Gamma(2.0, 4.0), stats.gamma(2, scale=0.25)),
        (pyro.distributions.Gamma(2.0, 4.0), stats.gamma(2, scale=0.25)),
        (dist.InverseGamma(3.0, 2.0), stats.invgamma(3, scale=2)),
        (pyro.distributions.InverseGamma(3.0, 2.0), stats.invgamma(3, scale=2)),
        (dist.Beta(2.0, 5.0), stats.beta(2, 5)),
        (dist.LogNormal(0.5, 2.0), stats.lognorm(2, scale=1.6487212707)),
        (dist.HalfCauchy(2.0), stats.halfcauchy(scale=2)),
        (dist.Exponential(2.0), stats.expon(scale=0.5)),
        (dist.Normal(1.0, 2.0), stats.truncnorm(-0.5, 1e3, 1, 2)),
        (pyro.distributions.Uniform(1.0, 3.0), stats.uniform(1, 2)),
        (LogUniform(0.1, 5), stats.loguniform(0.1, 5)),
    ],
)
def test_draws_and_density_follow_the_prior(prior, law, generator):
    scalar = Scalar("x", prior)
    state = {scalar.entry: scalar.draw([20_000], generator)}
    assert stats.kstest(state["x"], law.cdf).pvalue > 1e-4
    assert scalar.log_prior(state).numpy() == pytest.approx(law.logpdf(state["x"]), abs=1e-6)


def test_the_default_grid_of_rho(generator):
    draws = Scalar("rho", Grid(0, 0.95, 20), 0, 1, closed=True).draw([2000], generator)
    assert draws.unique().tolist() == pytest.approx([0.05 * i for i in range(20)])


@pytest.mark.parametrize("grid", [Grid(0.05, 0.95, 19), Grid(0.95, 0.05, 19)])
def test_a_grid_has_mass_on_its_points_alone(grid):
    values = torch.tensor([0.05, 0.15, 0.95, 0.150001, 0.0, 1.0, torch.nan], dtype=torch.float64)
    masses = Scalar("x", grid).log_prior({"x": values}).exp()
    assert masses.tolist() == pytest.approx([1 / 19] * 3 + [0] * 4)


@pytest.mark.parametrize("mode", [0.001, 0.3])
def test_a_narrow_posterior_on_a_fine_grid_mixes(mode, generator):
    scalar = Scalar("x", Grid(0.001, 10, 10_000))

    def log_likelihood(x):
        return -0.5 * ((x - mode) / 0.01) ** 2

    state = {scalar.entry: scalar.draw([4000], generator)}
    for _ in range(300):
        proposal, log_ratio = scalar.propose(state, generator, None)
        gain = log_likelihood(proposal["x"]) - log_likelihood(state["x"])
        state = metropolis(state, proposal, log_ratio + gain, generator).updates
    exact = log_likelihood(scalar.points()).softmax(0).cumsum(0)
    found = (state["x"][:, None] <= scalar.points()[:500]).double().mean(0)
    assert (found - exact[:500]).abs().max() < 0.035


def test_a_start_off_the_grid_is_refused():
    model, table = designs.MODELS["disease"](), designs.table()
    settings = {"unit": "unit", "time": "time", "warmup": 1, "draws": 4, "progress": False}
    fit(model, table, init={"rho": 0.15}, **settings)
    with pytest.raises(InputError, match="'rho' where its prior has no mass"):
        fit(model, table, init={"rho": 0.17}, **settings)


def test_a_prior_follows_the_module_to_another_device():
    process = AR1(dist.Uniform(0.0, 1.0)).to("meta")
    assert process.psi.log_prior({"psi": torch.zeros(2, device="meta")}).is_meta


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: AR1(1.0), "psi must lie between -1 and 1"),
        (lambda: AR1(dist.Gamma(1.0, 1.0)), "cannot be its prior"),
        (lambda: BetaPIT(-2), "alpha must lie above 0"),
        (lambda: BetaPIT(Grid(1, 2, 2.5)), "whole number of points"),
        (lambda: BetaPIT(LogUniform(0, 2)), "cannot be its prior"),
        (lambda: BetaPIT("Gamma"), "takes a number or a scalar prior"),
    ],
)
def test_impossible_priors_are_refused(build, message):
    with pytest.raises(InputError, match=message):
        build()
