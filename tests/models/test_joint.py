"""Every step of every design, alone and in its sweep. A model added to `designs` inherits these."""

import re

import pytest

from bnpts.testing import check_device, check_joint
from experiments.benchmark import published
from tests.designs import COSTLY, MAIN, MAIN_OR_SLOW, MODELS, bound


def steps():
    """Each step of each design. Repeats, and the costliest, are slow."""
    seen = set()
    for name in MODELS:
        model = bound(name)
        own = {move.name for move in model.likelihood.moves()}
        kernel = model.kernel.arguments().get("lags"), *map(type, model.parts[1:])
        for step in model.schedule().names:
            key = step, kernel if step in own else re.sub("'.*'", "", repr(model.weights))
            key += (type(model.kernel),) * (step == "split-merge")
            slow = key in seen or name in COSTLY or (step == "split-merge" and name not in MAIN)
            yield pytest.param(name, step, marks=[pytest.mark.slow] * slow)
            if not slow:
                seen.add(key)


@pytest.mark.parametrize(("name", "step"), list(steps()))
def test_each_step(name, step):
    model = bound(name)
    check_joint(model, [model.schedule()[step]])


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(COSTLY))
def test_the_whole_of_a_costly_sweep(name):
    check_joint(bound(name))


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(set(MODELS) - COSTLY))
def test_the_whole_sweep(name):
    check_joint(bound(name), chains=20_000, seed=1)


@pytest.mark.cuda
@pytest.mark.parametrize("name", MODELS)
def test_the_whole_sweep_on_cuda(name):
    check_joint(bound(name).cuda(), chains=30_000)


@pytest.mark.parametrize("name", MAIN_OR_SLOW)
def test_a_sweep_runs_on_the_meta_device(name):
    check_device(bound(name))


def test_the_sampler_as_published():
    model = bound("density")
    check_joint(model, published.schedule(model), chains=1000, rounds=20)
