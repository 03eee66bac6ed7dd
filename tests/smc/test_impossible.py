"""A hidden Markov model with forbidden states and moves, whose paths can all be listed."""

import itertools

import pytest
import torch
from scipy import stats

from bnpts import InputError, smc
from bnpts.numerics import random

MOVES = torch.tensor([[0.7, 0.3, 0], [0, 0.6, 0.4], [0.5, 0, 0.5]], dtype=torch.float64)
SEEN = torch.tensor([[0.9, 0.1, 0.4], [0.1, 0.8, 0], [0.05, 0.1, 0.9]], dtype=torch.float64)
PATHS = torch.tensor(list(itertools.product(range(3), repeat=3))).T
MASS = SEEN.gather(1, PATHS).prod(0) * MOVES[PATHS[:-1], PATHS[1:]].prod(0)
BATCH = 20_000


class Chain:
    def __init__(self, moves):
        self.log_moves = moves.log()

    def start(self, particles, generator):
        return torch.randint(3, (particles, BATCH), generator=generator).double()

    def move(self, time, previous, generator):
        return random.categorical(self.log_moves[previous.long()], -1, generator)[0].double()

    def log_density(self, time, previous, current):
        if previous is None:
            return torch.full_like(current, 1 / 3).log()
        assert previous.shape == current.shape
        return self.log_moves[previous.long(), current.long()]


def observe(time, state):
    return SEEN[time, state.long()].log()


BOOTSTRAP = smc.Bootstrap(Chain(MOVES), observe, 3)
GUIDED = smc.Guided(Chain(MOVES), observe, 3, Chain(torch.full_like(MOVES, 1 / 3)))
each_target = pytest.mark.parametrize("target", [BOOTSTRAP, GUIDED], ids=["bootstrap", "guided"])
each_update = pytest.mark.parametrize(
    "update",
    [
        lambda target, path, g: smc.particle_filter(target, 3, g, reference=path).lineage(g),
        lambda target, path, g: smc.conditional_smc(target, path, 3, g).path,
    ],
    ids=["lineage", "backward"],
)


def number(paths):
    return (paths.T @ torch.tensor([9.0, 3, 1]).double()).long()


@each_target
@each_update
def test_a_conditional_filter_keeps_the_posterior_by_default(target, update, generator):
    paths = PATHS[:, torch.multinomial(MASS, BATCH, True, generator=generator)].double()
    for _ in range(5):
        paths = update(target, paths, generator)
    counts = number(paths).bincount(minlength=len(MASS))
    assert not counts[MASS == 0].any()
    assert stats.chisquare(counts[MASS > 0], BATCH * MASS[MASS > 0] / MASS.sum()).pvalue > 1e-4


@each_target
@each_update
def test_nothing_descends_from_an_impossible_reference(target, update, generator):
    reference = torch.full((3, BATCH), 2.0).double()
    paths = update(target, reference, generator)
    found = ~paths.isnan().any(0) & (paths != reference).any(0)
    assert found.double().mean() > 0.3
    assert (MASS[number(paths[:, found])] > 0).all()


def test_a_lineage_is_possible_or_nan(generator):
    reference = torch.full((3, BATCH), 2.0).double()
    filtered = smc.particle_filter(GUIDED, 2, generator, reference=reference)
    paths, failed = filtered.lineage(generator), filtered.failed
    assert failed.any()
    assert paths[:, failed].isnan().all()
    assert (MASS[number(paths[:, ~failed])] > 0).all()


@pytest.mark.parametrize("resample", [smc.stratified, smc.systematic])
def test_other_resamplers_are_refused_beside_a_reference(resample, generator):
    with pytest.raises(InputError, match="only under `multinomial`"):
        smc.particle_filter(BOOTSTRAP, 3, generator, resample, torch.zeros(3, BATCH))


def test_a_reference_of_another_length_is_refused(generator):
    with pytest.raises(InputError, match="needs 3 times, not 4"):
        smc.conditional_smc(BOOTSTRAP, torch.zeros(4, BATCH), 3, generator)


@pytest.mark.parametrize("resample", [smc.multinomial, smc.stratified, smc.systematic])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("end", [0, 1])
def test_no_uniform_resamples_a_zero_weight(resample, dtype, end, monkeypatch, generator):
    def uniform(like, generator):
        return torch.full_like(like, end * (1 - torch.finfo(like.dtype).eps / 2))

    log_weights = torch.randn(40, 500, dtype=dtype, generator=generator)
    log_weights[[0, 1, 17, 38, 39]] = -torch.inf
    monkeypatch.setattr(random, "uniform", uniform)
    assert log_weights.gather(0, resample(log_weights, generator)).isfinite().all()
