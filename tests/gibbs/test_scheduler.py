import pytest
import torch

from bnpts import InputError, SamplingError
from bnpts.gibbs import Batch, Move, Schedule, Scheduler, Step, Trace, Tuned, metropolis
from bnpts.numerics import random


def counter(name, **timing):
    return Step(name, lambda state, generator: Move({name: state[name] + 1}), **timing)


def test_steps_run_as_scheduled_across_chunks(generator):
    steps = [counter("a"), counter("b", every=3), counter("c", repeats=2)]
    scheduler = Scheduler(Schedule(steps), Batch(dict.fromkeys("abc", torch.zeros(2)), generator))
    scheduler.run(1)
    draws = scheduler.run(3, thin=2).draws
    assert [draws[name][0].tolist() for name in "abc"] == [[3, 5, 7], [1, 2, 3], [6, 10, 14]]


def test_each_chain_adapts_its_own_scale_and_only_in_warm_up(generator):
    widths = torch.tensor([0.01, 10.0], dtype=torch.float64)

    def walk(state, generator, scale):
        x = state["x"] + scale * random.normal(scale, generator)
        return metropolis(state, {"x": x}, (state["x"] ** 2 - x**2) / (2 * widths**2), generator)

    scheduler = Scheduler(Schedule([Step("x", Tuned(walk))]), Batch({"x": 0 * widths}, generator))
    scheduler.run(2000, adapt=True)
    scales = scheduler.batch.scales["x"].clone()
    rates = scheduler.run(2000).statistics["x", "acceptance"]
    assert torch.equal(scheduler.batch.scales["x"], scales)
    assert rates.tolist() == pytest.approx([0.44, 0.44], abs=0.08)


def test_a_broken_chain_is_named(generator):
    step = Step("x", lambda state, generator: Move({"x": state["x"].log()}))
    scheduler = Scheduler(
        Schedule([step]), Batch({"x": torch.tensor([1.0, 2.0, -1.0])}, generator, first=4)
    )
    with pytest.raises(SamplingError, match="'x' is not finite in chain 6"):
        scheduler.batch.check(scheduler.run(1))


def test_editing_a_schedule():
    schedule = Schedule([counter("a"), counter("b")])
    edited = schedule.add(counter("c"), before="b").replace("a", counter("d")).often("b", every=2)
    assert [(step.name, step.every) for step in edited] == [("d", 1), ("c", 1), ("b", 2)]
    assert schedule.without("a").names == ["b"]
    with pytest.raises(InputError, match="No step is named 'z'. There are 'a', 'b'"):
        schedule.without("z")
    with pytest.raises(InputError, match="Two steps"):
        schedule.add(counter("a"))


def test_a_full_trace_stays_evenly_spaced():
    trace = Trace(capacity=10)
    for piece in torch.arange(53)[None].split(7, 1):
        trace.extend({"x": piece})
    assert trace.draws["x"][0].tolist() == list(range(0, 53, 8))
    assert len(trace) == 7
