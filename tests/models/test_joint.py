"""Every step of every design, alone and in its sweep. A model added to `designs` inherits these."""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from bnpts.gibbs import Batch, Scheduler
from bnpts.testing import check_joint
from experiments.benchmark import published
from tests.designs import MODELS, bound

# Meta tensors lack only a rule for this operation's shape.
torch.library.register_fake(
    "aten::binomial", lambda count, chance, generator=None: count.new_empty(count.shape)
)


COSTLY = {"independent", "continuous", "beta autoregression", "space-time"}
"""A Beta quantile, a particle filter or a field in each of thousands of chains takes long."""


def steps():
    """Each step of each design. One that the same parts have already had is slow."""
    seen = set()
    for name in MODELS:
        model = bound(name)
        own = {move.name for move in model.kernel.moves()}
        kernel = model.kernel.arguments().get("lags"), *map(type, model.parts[1:])
        for step in model.schedule().names:
            key = step, kernel if step in own else repr(model.weights)
            key += (type(model.kernel),) * (step == "split-merge")
            yield pytest.param(
                name, step, marks=[pytest.mark.slow] * (key in seen or name in COSTLY)
            )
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


class NoHostTensors(TorchDispatchMode):
    """Some operations accept a CPU tensor beside a meta one, which CUDA would copy and wait for."""

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        assert all(arg.is_meta or not arg.ndim for arg in args if isinstance(arg, torch.Tensor)), (
            func
        )
        return func(*args, **kwargs or {})


@pytest.mark.parametrize("name", MODELS)
def test_a_sweep_runs_on_the_meta_device(name, generator):
    model = bound(name)
    state = {key: value.to("meta") for key, value in model.start(3, generator).items()}
    model.to("meta")
    scheduler = Scheduler(model.schedule(), Batch(state, generator), model.record)
    with NoHostTensors():
        chunk = scheduler.run(1, adapt=True)
    assert chunk.draws["total_log_likelihood"].shape == (3, 1)
    assert {key: value.shape for key, value in scheduler.batch.state.items()} == {
        key: value.shape for key, value in state.items()
    }


def test_the_sampler_as_published():
    model = bound("density")
    check_joint(model, published.schedule(model), chains=1000, rounds=20)
