"""A two-dimensional linear Gaussian model, whose exact answers come from Kalman's recursions."""

from dataclasses import dataclass

import pytest
import torch
from torch.distributions import MultivariateNormal, Normal

from bnpts import smc
from bnpts.numerics import random

A = torch.tensor([[0.8, 0.3], [-0.2, 0.6]], dtype=torch.float64)
H = torch.tensor([1.0, -0.5], dtype=torch.float64)
Y = torch.tensor([0.7, -0.4, 1.9, 1.1, -0.8], dtype=torch.float64)
NOISE = 0.5
EYE = torch.eye(2, dtype=torch.float64)


@dataclass
class Linear:
    """x[t] ~ N(A x[t-1], I) or, when `informed`, that law given y[t] too."""

    batch: tuple
    informed: bool = False

    def law(self, time, previous):
        mean = torch.zeros(2).double() if previous is None else previous @ A.T
        gain = H / (H @ H + NOISE) * self.informed
        mean = mean + (Y[time] - mean @ H)[..., None] * gain
        return MultivariateNormal(mean, EYE - gain.outer(H), validate_args=False)

    def start(self, particles, generator):
        return self.move(0, Y.new_zeros(particles, *self.batch, 2), generator)

    def move(self, time, previous, generator):
        law = self.law(time, previous)
        return law.mean + (law.scale_tril @ random.normal(previous, generator)[..., None])[..., 0]

    def log_density(self, time, previous, current):
        return self.law(time, previous).log_prob(current)


def observe(time, state):
    return Normal(state @ H, NOISE**0.5, validate_args=False).log_prob(Y[time])


def target(kind, batch, log_likelihood=observe):
    if kind == "bootstrap":
        return smc.Bootstrap(Linear(batch), log_likelihood, len(Y))
    return smc.Guided(Linear(batch), log_likelihood, len(Y), Linear(batch, informed=True))


def kalman():
    """The log likelihood, and the filtered and smoothed (mean, covariance) of each time."""
    mean, covariance, log_likelihood, filtered = Y.new_zeros(2), 0 * EYE, 0.0, []
    for y in Y:
        mean, covariance = A @ mean, A @ covariance @ A.T + EYE
        variance = H @ covariance @ H + NOISE
        log_likelihood += Normal(H @ mean, variance.sqrt()).log_prob(y)
        gain = covariance @ H / variance
        mean, covariance = mean + gain * (y - H @ mean), covariance - variance * gain.outer(gain)
        filtered.append((mean, covariance))
    smoothed = [filtered[-1]]
    for mean, covariance in filtered[-2::-1]:
        ahead = A @ covariance @ A.T + EYE
        gain = covariance @ A.T @ ahead.inverse()
        later, spread = smoothed[0]
        smoothed.insert(
            0, (mean + gain @ (later - A @ mean), covariance + gain @ (spread - ahead) @ gain.T)
        )
    return log_likelihood, filtered, smoothed


def assert_mean(draws, expected):
    error = draws.std(0) / len(draws) ** 0.5
    assert ((draws.mean(0) - expected).abs() < 4 * error).all()


@pytest.mark.parametrize("kind", ["bootstrap", "guided"])
@pytest.mark.parametrize("resample", [smc.multinomial, smc.stratified, smc.systematic])
def test_filters_match_the_kalman_filter(kind, resample, generator):
    log_likelihood, filtered, _ = kalman()
    run = smc.particle_filter(target(kind, (40, 50)), 32, generator, resample)
    assert run.log_marginal_likelihood.shape == (40, 50)
    # The likelihood estimate is unbiased, and so is the filtered mean weighted by it.
    ratio = (run.log_marginal_likelihood - log_likelihood).exp().flatten()
    means = (run.log_weights[-1].softmax(0)[..., None] * run.particles[-1]).sum(0).flatten(0, 1)
    assert_mean(ratio, 1)
    assert_mean(ratio[:, None] * means, filtered[-1][0])


@pytest.mark.parametrize("kind", ["bootstrap", "guided"])
def test_conditional_smc_matches_the_kalman_smoother(kind, generator):
    path = Y.new_full((len(Y), 6000, 2), 2.0)
    for _ in range(60):
        path = smc.conditional_smc(target(kind, (6000,)), path, 4, generator).path
    for draws, (mean, covariance) in zip(path, kalman()[2], strict=True):
        assert_mean(draws, mean)
        assert_mean((draws - mean)[:, :, None] * (draws - mean)[:, None], covariance)


def test_one_particle_returns_the_reference(generator):
    reference = random.normal(Y, generator, (len(Y), 3, 2))
    renewal = smc.conditional_smc(target("guided", (3,)), reference, 1, generator)
    assert torch.equal(renewal.path, reference)
    assert not renewal.renewed.any()


def test_a_nan_is_reported_by_chain_and_touches_no_other():
    def poisoned(time, state):
        return observe(time, state) + torch.tensor([0, torch.nan if time == 2 else 0, 0])

    reference = Y.new_ones(len(Y), 3, 2)
    clean, broken = (
        smc.conditional_smc(target("bootstrap", (3,), likelihood), reference, 8, random.seeded(1))
        for likelihood in (observe, poisoned)
    )
    assert broken.filtered.failed.tolist() == [False, True, False]
    assert torch.equal(broken.path[:, 1], reference[:, 1])
    assert torch.equal(broken.path[:, [0, 2]], clean.path[:, [0, 2]])
