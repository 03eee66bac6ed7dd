"""A CUDA graph repeats recorded operations on fixed buffers. A tape does the same on a CPU."""

from functools import partial
from unittest.mock import MagicMock

import pytest
import torch
from torch.torch_version import TorchVersion
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from bnpts.gibbs import Batch, Move, Schedule, Scheduler, Step
from bnpts.gibbs.replay import CudaGraphs, Replay
from bnpts.numerics import random
from tests.designs import MAIN_OR_SLOW, MODELS, bound


class Tape(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.operations = []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        # A tensor made from Python data is copied from the host. Filling an index with 0 is not.
        assert func is not torch.ops.aten.lift_fresh.default or args[0].dtype is torch.int64
        call = partial(func, *args, **kwargs or {})
        self.operations.append((call, call()))
        return self.operations[-1][1]

    def replay(self):
        for call, outputs in self.operations:
            for old, new in zip(tree_leaves(outputs), tree_leaves(call()), strict=True):
                if old.data_ptr() != new.data_ptr():
                    old.copy_(new)


def taped(generator, call):
    before = generator.get_state()
    with Tape() as tape:
        outputs = call()
    generator.set_state(before)  # recording a graph draws nothing
    return outputs, tape.replay


def draws(name, capture=None, device="cpu"):
    model, generator = bound(name).to(device), random.seeded(0, device)
    scheduler = Scheduler(
        model.schedule(), Batch(model.start(3, generator), generator), model.record
    )
    if capture is not None:
        scheduler.capture = capture(generator)
    scheduler.run(20, adapt=True)
    return scheduler.run(65, thin=2)


@pytest.mark.parametrize("name", MAIN_OR_SLOW)
def test_replayed_sweeps_give_the_same_draws(name):
    replayed = draws(name, lambda generator: partial(Replay, record=partial(taped, generator)))
    torch.testing.assert_close(vars(replayed), vars(draws(name)), rtol=0, atol=0)


def test_a_sweep_that_cannot_be_recorded_runs_as_it_is():
    def refuse(call):
        raise RuntimeError("a step waits for a value")

    with pytest.warns(UserWarning, match="slower: a step waits"):
        chunk = draws("density", lambda generator: partial(Replay, record=refuse))
    assert chunk.draws["psi"].equal(draws("density").draws["psi"])


@pytest.mark.cuda
@pytest.mark.filterwarnings("error:A sweep cannot be replayed")
@pytest.mark.parametrize("name", MODELS)
def test_every_sweep_is_captured_on_cuda(name):
    values = draws(name, CudaGraphs, "cuda").draws["total_log_likelihood"]
    assert values.isfinite().all()
    assert len(values.unique()) > 0.9 * values.numel()


@pytest.mark.cuda
def test_a_step_that_reads_a_value_still_runs_on_cuda():
    def move(state, generator):
        return Move({"x": random.normal(state["x"], generator) + 0 * state["x"].sum().item()})

    generator = random.seeded(0, "cuda")
    batch = Batch({"x": torch.zeros(2, device="cuda")}, generator)
    scheduler = Scheduler(Schedule([Step("x", move)]), batch, capture=CudaGraphs(generator))
    with pytest.warns(UserWarning, match="slower"):
        assert len(scheduler.run(5).draws["x"].unique()) == 10
    assert torch.randn(2, device="cuda").isfinite().all()  # the default generator works too


@pytest.mark.parametrize(
    ("version", "registered", "recordings"),
    [("2.11.0+cu130", 2, 1), ("2.13.0", 1, 0), ("2.14.1", 0, 0)],
)
def test_a_failed_recording_is_cleared_up_as_each_pytorch_needs(
    version, registered, recordings, monkeypatch, generator
):
    monkeypatch.setattr(torch, "__version__", TorchVersion(version))
    for name in ("CUDAGraph", "Stream", "stream", "graph_pool_handle"):
        monkeypatch.setattr(torch.cuda, name, MagicMock())
    monkeypatch.setattr(torch.cuda, "graph", MagicMock(side_effect=RuntimeError("it waits")))
    sweep = CudaGraphs(generator)(lambda state, scales, done: done + 1)
    with pytest.warns(UserWarning, match="slower: it waits"):
        assert [sweep({}, {}, torch.tensor(i)).item() for i in range(3)] == [1, 2, 3]
    graph = torch.cuda.CUDAGraph.return_value
    assert graph.register_generator_state.call_count == registered
    assert graph.capture_end.call_count == recordings
