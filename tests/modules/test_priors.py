"""Each prior's draws against its formulas."""

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import linalg, signal, stats

import bnpts
from bnpts import AR1, ARMA, BetaPIT, LatentSticks, Mixture
from bnpts.data.panel import Panel
from bnpts.numerics import random
from tests import designs

DRAWS = 40_000
TABLE = pd.DataFrame({"unit": "a", "time": range(4), "y": 0.0})


def bound(weights, kernel=None, table=TABLE):
    return Mixture(weights, kernel or designs.normal()).bind(Panel.read(table, "unit", "time"))


def sticks(weights):
    """(draw, stick, time)."""
    weights = bound(weights).weights
    return weights.log_sticks(weights.draw_prior(DRAWS, random.seeded(0)))[0].exp().numpy()


@pytest.mark.parametrize(
    ("weights", "shapes"),
    [
        (LatentSticks(ARMA(2, 2), BetaPIT(2.0), 3), lambda k, t: (1, 2)),
        (
            LatentSticks(AR1(), bnpts.PitmanYorPIT(2.0, 0.4), 3),
            lambda k, t: (0.6, 2 + 0.4 * (k + 1)),
        ),
        (
            LatentSticks(AR1(), bnpts.GeneralBetaPIT([0.2, 1, 5, 40], 3), 3),
            lambda k, t: ([0.2, 1, 5, 40][t], 3),
        ),
        (bnpts.BetaARSticks(2.0, truncation=3), lambda k, t: (1, 2)),
        (bnpts.SquaredGaussianSticks(2.0, truncation=3), lambda k, t: (1, 2)),
    ],
)
def test_stick_marginals(weights, shapes):
    drawn = sticks(weights)
    for k, t in np.ndindex(2, 4):
        assert stats.kstest(drawn[:, k, t], stats.beta(*shapes(k, t)).cdf).pvalue > 1e-4


def test_the_beta_autoregressions_correlation():
    found = np.corrcoef(sticks(bnpts.BetaARSticks(2.0, 0.7, 2))[:, 0].T)[0]
    assert found == pytest.approx((0.7 * 2 / (3 - 0.7)) ** np.arange(4), abs=0.02)


@pytest.mark.parametrize("psi", [0.0, 0.8])
def test_the_squared_gaussians_correlation(psi):
    """E exp(-x'x / 2 alpha) = det(I + S / alpha)^(-1/2) gives the moments of 1 - xi."""
    alpha = 1.5
    product = (
        (1 + 2 / alpha) * ((1 + 1 / alpha) ** 2 - (psi ** np.arange(4) / alpha) ** 2)
    ) ** -0.5
    mean = alpha / (1 + alpha)
    found = np.corrcoef(sticks(bnpts.SquaredGaussianSticks(alpha, psi, 2))[:, 0].T)[0]
    assert found == pytest.approx((product - mean**2) / (product[0] - mean**2), abs=0.02)


@pytest.mark.parametrize(
    ("weights", "kernel", "expected"),
    [
        (bnpts.IndependentDPs(1.0), None, 0),
        (bnpts.SharedPlusOwn(1.0), None, 0.25 / (2 / 3)),  # E[share]^2 / E[share^2 + (1 - share)^2]
        (
            bnpts.DirichletSticks(1.0, 12),
            bnpts.DriftingNormalKernel("y", designs.base(), 0.8),
            2 / np.pi * np.arcsin(0.8),
        ),
    ],
)
def test_the_correlation_of_the_mass_below_the_bases_mean(weights, kernel, expected):
    model = bound(weights, kernel)
    state = model.draw_prior(DRAWS, random.seeded(0))
    mass = (
        model.weights(state)[:, :, model.weights.group].exp()
        * (model.likelihood.expectations(state) < 0.5)
    ).sum(1)
    assert torch.corrcoef(mass.T)[0, 1].item() == pytest.approx(expected, abs=0.02)


def covariance(process, table=TABLE):
    model = bound(LatentSticks(process, BetaPIT(), 2), table=table)
    law = model.weights.process(model.draw_prior(1, random.seeded(0)))
    root = law.from_standard(torch.eye(model.weights.groups, dtype=torch.float64)[None])[0].numpy()
    force, diagonal = law.prior_score()
    precision = -force(torch.eye(len(root))[None])[0]
    assert precision.numpy() == pytest.approx(np.linalg.inv(root.T @ root), abs=1e-3, rel=1e-3)
    torch.testing.assert_close(diagonal.flatten(), precision.diagonal())
    return root.T @ root


def test_arma_has_the_correlations_of_its_coefficients():
    ar, ma = [0.5 * (1 + 0.3), -0.3], [0.4 * (1 + 0.6), 0.6]
    response = signal.lfilter([1, *ma], [1, *-np.array(ar)], np.arange(500) == 0)
    expected = np.correlate(response, response, "full")[499:503] / (response @ response)
    assert covariance(ARMA(2, 2, [0.5, -0.3], [0.4, 0.6])) == pytest.approx(
        linalg.toeplitz(expected)
    )


def test_continuous_time_decays_with_the_gap_and_bridges_new_times(generator):
    times, process = np.array([0, 0.3, 2, 7.5]), bnpts.ContinuousTime(2.0)
    assert covariance(process, TABLE.assign(time=times)) == pytest.approx(
        np.exp(-abs(times[:, None] - times) / 2)
    )
    model = bound(LatentSticks(process, BetaPIT(), 2), table=TABLE.assign(time=times))
    state, new = model.weights.draw_prior(DRAWS, generator), TABLE.assign(time=[9, 1, -1, 2])
    later = model.on(model.panel.like(new))
    paths, points = later.project(state, generator)["sticks"][:, 0], later.items.points
    torch.testing.assert_close(paths[:, :4], state["sticks"][:, 0])
    assert np.cov(paths.T) == pytest.approx(np.exp(-abs(points[:, None] - points) / 2), abs=0.03)


def test_space_time_is_an_autoregression_times_a_leroux_correlation():
    process = bnpts.SpaceTime([("a", "b"), ("b", "c"), ("c", "d")], 0.6, 0.8)
    laplacian = np.diag([1, 2, 2, 1]) - np.eye(4, k=1) - np.eye(4, k=-1)
    field = np.linalg.inv(0.8 * laplacian + 0.2 * np.eye(4))
    field /= np.sqrt(np.outer(field.diagonal(), field.diagonal()))
    assert covariance(process) == pytest.approx(
        np.kron(linalg.toeplitz(0.6 ** np.arange(4)), field)
    )


@pytest.mark.parametrize("transform", [bnpts.PitmanYorPIT(), bnpts.GeneralBetaPIT([0.5, 1, 2, 3])])
def test_the_quick_slopes_are_near_the_exact_ones(transform, generator):
    weights = bound(LatentSticks(AR1(), transform, 5)).weights
    state = weights.draw_prior(3, generator)
    paths = state["sticks"].requires_grad_()
    log_leave = weights.log_sticks(state)[1]
    exact = log_leave, torch.autograd.grad(log_leave.sum(), paths)[0]
    quick = weights.transform.slopes(state, 4)(paths.detach().mT.float())
    for found, expected in zip(quick, exact, strict=True):
        torch.testing.assert_close(found.mT.double(), expected, rtol=0.05, atol=1e-3)
