"""Each module's log density against SciPy's. The joint test then ties the steps to these."""

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats
from torch.distributions import Normal

from bnpts import Mixture, PoissonKernel
from bnpts.data.panel import Panel
from bnpts.modules.latent.ar1 import AR1
from bnpts.modules.weights.blocks import Blocks
from bnpts.modules.weights.trajectory import through_sticks
from bnpts.numerics import random
from bnpts.numerics.logspace import break_sticks, log1mexp
from tests import designs


def test_normal_table(generator):
    model = designs.bound("dose")
    state = model.draw_prior(3, generator)
    mean = state["locations"][..., None] + model.likelihood.offset(state)[:, None]
    law = stats.norm(mean, state["precisions"][..., None] ** -0.5)
    assert model.likelihood(state).numpy() == pytest.approx(
        law.logpdf(state["response"][:, None]), abs=1e-4
    )


def test_poisson_table_is_accurate_for_huge_counts_and_censored_ones():
    table = pd.DataFrame({"y": [1e7, 0, np.nan], "n": [1e9, 50, 700]})
    model = Mixture(designs.latent(2), PoissonKernel("y", "n", Normal(0.0, 1.0), (1, 15)))
    kernel = model.bind(Panel.read(table)).likelihood
    rates = np.array([0.01, 0.01001])
    found = kernel(kernel.data() | {"locations": torch.tensor(np.log(rates))[None]})[0]
    law = stats.poisson(rates[:, None] * table.n.to_numpy())
    expected = law.logpmf(table.y.to_numpy())
    expected[:, 2] = np.log(law.cdf(15) - law.cdf(0))[:, 2]
    assert found.numpy() == pytest.approx(expected, abs=5e-3)


def test_leroux_density(generator):
    car = designs.bound("disease").effects[0]
    state = car.draw_prior(1, generator)
    rho, tau2, phi = (state[name][0].numpy() for name in ("rho", "tau2", "spatial_effect"))
    precision = (rho * car.map.graph.laplacian.toarray() + (1 - rho) * np.eye(len(phi))) / tau2
    expected = stats.multivariate_normal(cov=np.linalg.inv(precision)).logpdf(phi)
    scalars = car.tau2.log_prior(state) + car.rho.log_prior(state)
    assert (car.log_prior(state) - scalars).item() == pytest.approx(expected)


def test_the_hand_written_gradient_matches_autograd(generator):
    group = np.repeat([0, 2, 3], [30, 2, 5])
    table = random.normal(torch.zeros(2, 4, 37), generator)
    log_leave = -random.uniform(torch.zeros(2, 4, 3), generator).requires_grad_()
    log_weights = break_sticks(log1mexp(log_leave.mT), log_leave.mT)
    (expected,) = torch.autograd.grad(
        (log_weights[..., group] + table).logsumexp(1).sum(), log_leave
    )
    found = through_sticks(Blocks(group, 4).gradient(table), 4, table)(log_leave.detach())
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("times", [1, 5, 70])
def test_the_priors_score_matches_autograd_for_few_and_many_times(times, generator):
    process = AR1()
    process.times = times
    prior = process({"psi": torch.tensor([0.8, -0.3])})
    paths = random.normal(torch.zeros(2, 3, times), generator).requires_grad_()
    (expected,) = torch.autograd.grad(prior.log_density(paths).sum(), paths)
    torch.testing.assert_close(prior.prior_score()[0](paths.detach().mT).mT, expected)
