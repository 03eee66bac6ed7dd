"""A switching VAR with missing responses, against a dense Gaussian for each sequence of regimes."""

import itertools

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import logsumexp, softmax

from bnpts import AR1, BetaPIT, LatentSticks, Mixture, Regression, VARKernel
from bnpts.data.panel import Panel
from bnpts.modules.kernels.var import regimes
from bnpts.numerics import random
from bnpts.smc.resampling import prune
from tests import designs

GAPS = {
    "a missed visit": [(2, 0), (2, 1)],
    "an unseen first visit": [(0, 0), (0, 1), (2, 1)],
    "two stretches": [(0, 1), (4, 0), (5, 1)],
    "a response never seen again": [(t, 1) for t in range(1, 6)],
    "three missed visits": list(itertools.product([1, 2, 3], [0, 1])),
}


def case(gaps, lags=1, noise=0.1, components=3, seed=0, own_noise=False):
    """One subject after another that lacks nothing, and the parameters it was simulated from."""
    table = pd.DataFrame({"unit": np.repeat(["a", "b"], 6), "time": np.tile(range(6), 2)})
    table[["y1", "y2", "x"]] = np.random.default_rng(seed).normal(size=(12, 3))
    weights = LatentSticks(AR1(), BetaPIT(2.0), components)
    kernel = designs.wide_var(lags, intercept=True)
    if own_noise:
        kernel = VARKernel(kernel.responses, None, kernel.noise, lags, intercept=True)
    mixture = Mixture(weights, kernel, [Regression("0 + x")])
    model, generator = mixture.bind(Panel.read(table, "unit", "time")), random.seeded(seed)
    state = model.draw_prior(1, generator)
    state["noise_covariance"] = state["noise_covariance"] * noise**2
    state["dynamics"] = 0.6 / lags * random.normal(state["dynamics"], generator)
    y = model.replicate(state, generator)["response"][0].numpy()
    for visit, response in gaps:
        y[6 + visit, response] = np.nan
    table[["y1", "y2"]] = y
    return model.on(model.kernel.arrange(model.panel.like(table))), model.parameters_of(state)


def enumerated(model, state):
    """The second subject's log predictives, its regimes' chances, and its cells' means and sds."""
    kernel, rows, log_weights = (
        model.kernel,
        model.likelihood,
        model.weights(state)[0, :, 1:].numpy(),
    )
    y, seen = rows.y[0, 6:].flatten().numpy(), rows.seen[6:].flatten().numpy()
    first, spread = kernel.first_visit(state)
    sequences = np.array(list(itertools.product(range(model.components), repeat=5)))
    own = state["noise_covariance"] / kernel.factors(state)[0, :, None, None]
    noise = np.zeros((len(sequences), 12, 12))
    noise[:, :2, :2] = spread[0]
    for t in range(1, 6):
        noise[:, 2 * t : 2 * t + 2, 2 * t : 2 * t + 2] = own.numpy()[sequences[:, t - 1]]
    dynamics = state["dynamics"][0].numpy()[sequences]
    inputs = np.tile((rows.series.x[6:] @ rows.regressions(state)[0]), (len(sequences), 1, 1))
    inputs[:, 0], inputs[:, 1:] = first[0, 1], inputs[:, 1:] + dynamics[..., -1]
    links = np.zeros((len(sequences), 6, 2, 6, 2))
    for t, lag in itertools.product(range(1, 6), range(kernel.lags)):
        links[:, t, :, max(0, t - 1 - lag)] += dynamics[:, t - 1, :, 2 * lag : 2 * lag + 2]
    total = np.linalg.inv(np.eye(12) - links.reshape(-1, 12, 12))
    mean, covariance = (total @ inputs.reshape(-1, 12, 1))[..., 0], total @ noise @ total.mT
    log_prior, evidence = log_weights[sequences, range(5)].sum(1), []
    for t in range(6):
        cells = seen & (np.arange(12) < 2 * t + 2)
        block, gap = covariance[:, cells][:, :, cells], (y - mean)[:, cells]
        pull = np.linalg.solve(block, gap[..., None])
        log_det = np.linalg.slogdet(2 * np.pi * block)[1]
        log_joint = log_prior - ((gap * pull[..., 0]).sum(1) + log_det) / 2
        evidence.append(logsumexp(log_joint))
    chances, cross = softmax(log_joint), covariance[:, :, seen]
    means = mean + (cross @ pull)[..., 0]
    variances = (covariance - cross @ np.linalg.solve(block, cross.mT)).diagonal(0, 1, 2)
    sd = np.sqrt((chances @ (variances + (means - chances @ means) ** 2)).clip(0))
    shares = np.stack([np.bincount(each, chances) for each in sequences.T], 1)
    return np.diff(evidence), shares, chances @ means, sd


def completed(model, state, draws):
    copies = {name: x.expand(draws, *x.shape[1:]) for name, x in state.items()}
    state, log_joint = model.allocate(copies, random.seeded(1))
    return state["allocations"][:, 5:], state["response"][:, 6:].flatten(1), log_joint[..., 5:]


@pytest.mark.parametrize(
    ("gaps", "lags", "own_noise"),
    [
        *((gaps, 2, False) for gaps in GAPS),
        *(pytest.param(gaps, 1, False, marks=pytest.mark.slow) for gaps in GAPS),
        ("an unseen first visit", 2, True),
        *(pytest.param(gaps, 1, True, marks=pytest.mark.slow) for gaps in GAPS),
    ],
)
def test_short_stretches_are_exact(gaps, lags, own_noise):
    model, state = case(GAPS[gaps], lags, own_noise=own_noise)
    log_predictive, shares, mean, sd = enumerated(model, state)
    allocations, y, log_joint = completed(model, state, 1000)
    assert abs(log_joint.logsumexp(1).numpy() - log_predictive).max() < 1e-6
    assert not log_joint.logsumexp(1)[:, ~model.likelihood.seen[7:].any(1)].any()
    drawn = (allocations[:, None] == torch.arange(3)[:, None]).double()
    for found in drawn, log_joint.softmax(1):
        assert found.mean(0).numpy() == pytest.approx(shares, abs=0.06)
    assert (abs(y.mean(0).numpy() - mean) <= 4 * sd / 1000**0.5 + 1e-6).all()


@pytest.mark.parametrize("gaps", ["a response never seen again", "three missed visits"])
def test_the_likelihood_of_a_pruned_stretch_is_unbiased(gaps, monkeypatch):
    monkeypatch.setattr(regimes, "FEWEST", 6)
    monkeypatch.setattr(regimes, "WORK", 0)
    monkeypatch.setattr(regimes, "RETRY", 0)
    model, state = case(GAPS[gaps], noise=0.5)
    total = completed(model, state, 4000)[2].logsumexp(1).sum(1)
    ratios = (total - enumerated(model, state)[0].sum()).exp()
    assert ratios.std() > 1e-4
    assert abs(ratios.mean() - 1) < 4 * ratios.std() / 4000**0.5


@pytest.mark.parametrize("seed", range(3))
def test_a_rare_sequence_that_alone_explains_a_visit_is_found(seed, monkeypatch):
    """Missed visits give no hint of which to keep, and large data afford only the fewest."""
    monkeypatch.setattr(regimes, "WORK", 0)
    model, state = case(GAPS["three missed visits"], noise=0.05, components=6, seed=seed)
    errors = completed(model, state, 50)[2].logsumexp(1).numpy() - enumerated(model, state)[0]
    assert np.sqrt(np.square(errors).mean(0)).max() < 0.25


def test_a_long_gap_leaves_explosive_regimes_out():
    model, state = case([])
    table = model.panel.table.replace({"time": {5: 100}})
    model = model.on(model.kernel.arrange(model.panel.like(table)))
    state["dynamics"][:, 0] = 1e3 * torch.eye(2, 3)
    _, y, log_joint = completed(model, state, 2)
    assert y.isfinite().all()
    assert log_joint.logsumexp(1).isfinite().all()


def test_pruning_keeps_the_heavy_and_is_unbiased_for_the_rest(generator):
    weights = torch.tensor([0.02, 0.5, 0.0, 0.03, 0.3, 0.05, 0.1, 0.0], dtype=torch.float64)
    picks, log_weights = prune(weights.log()[:, None].expand(-1, 20_000), 4, generator)
    kept = weights.new_zeros(8, 20_000).scatter_add(0, picks, log_weights.exp())
    assert (picks.diff(dim=0) > 0).all()
    torch.testing.assert_close(kept[[1, 4]].T, weights[[1, 4]].expand(20_000, -1))
    assert kept.mean(1).tolist() == pytest.approx(weights.tolist(), abs=0.002)
