"""The joint-distribution test, after Geweke (2004)."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from scipy import stats
from torch import Generator, Tensor

from bnpts.errors import listing
from bnpts.gibbs import Batch, Move, Schedule, Scheduler, State, Step
from bnpts.models.mixture import Mixture
from bnpts.modules.part import ALLOCATIONS
from bnpts.modules.scalar import Scalar, scalars_of
from bnpts.numerics import random

ENTRIES_CHECKED = 12


class JointTestError(AssertionError):
    """A step stays put, leaves the prior's support, or changes the joint law."""


def check_joint(
    model: Mixture,
    steps: Iterable[Step] | None = None,
    chains: int = 4000,
    rounds: int = 50,
    seed: int = 0,
    false_alarm: float = 1e-4,
) -> float:
    """Raise `JointTestError` unless `steps` (by default the whole sweep) are valid and move.

    Each chain starts from the prior with its own simulated data, which makes it an exact posterior
    draw. After any number of valid steps it still is, so every statistic of parameters and data
    keeps its law. Chains are independent, so the paired differences of each statistic's ranks, and
    of their squares, give z-tests with no autocorrelation to estimate. No chain may
    leave the prior's support, which ranks would hardly show.

    Args:
        model: a bound model. Its table gives only the design.
        false_alarm: a bound on the chance that valid steps fail, over all statistics.

    Returns:
        The largest absolute z-score.
    """
    generator = random.seeded(seed, model.weights.anchor.device)
    before = model.draw_prior(chains, generator)
    schedule = Schedule(replace(step, every=1) for step in steps or model.schedule())
    scalars = scalars_of(model)
    watched = _watch(schedule, scalars)
    scheduler = Scheduler(watched, Batch(before, generator), record=lambda state, byproducts: {})
    scheduler.run(1, thin=rounds)
    after = scheduler.batch.state
    _check_support(model, before, after, schedule)
    _check_moved(before, after, schedule, {x.entry for x in scalars if not x.continuous})
    first, last = _statistics(model, before), _statistics(model, after)
    scores = {}
    for name in first:
        ranks = stats.rankdata(torch.stack([first[name], last[name]]).cpu()).reshape(2, -1)
        ranks = ranks / (2 * chains) - 0.5
        for label, values in [(name, ranks), (f"the spread of {name}", ranks**2)]:
            change = values[1] - values[0]
            scores[label] = change.sum() / np.sqrt(np.square(change).sum() + 1e-12)
    limit = stats.norm.isf(false_alarm / (2 * len(scores)))
    if wrong := {name: score for name, score in scores.items() if not abs(score) < limit}:
        worst = sorted(wrong, key=lambda name: -abs(wrong[name]))
        found = listing(f"{name} (z = {wrong[name]:.1f})" for name in worst)
        raise JointTestError(f"{schedule.names} changed the joint law of {found}.")
    return float(max(abs(score) for score in scores.values()))


def _watch(schedule: Schedule, scalars: list[Scalar]) -> Schedule:
    """Look at the scalars after each step, since a later one may bring a stray value back."""

    def look(step: str, state: State, generator: Generator) -> Move:
        if astray := [x.entry for x in scalars if not (x.log_prior(state) > -torch.inf).all()]:
            raise JointTestError(f"{step!r} left the support of the prior of {listing(astray)}.")
        return Move({})

    pairs = ((step, Step(f"<after {step.name}>", partial(look, step.name))) for step in schedule)
    return Schedule(step for pair in pairs for step in pair)


def _check_support(model: Mixture, before: State, after: State, schedule: Schedule) -> None:
    """A draw from a vague prior may round to its edge, so only chains that began inside count."""
    first, last = _inside(model, before), _inside(model, after)
    if astray := [name for name in first if (first[name] & ~last[name]).any()]:
        raise JointTestError(
            f"{schedule.names} left the support of the prior of {listing(astray)}."
        )


def _inside(model: Mixture, state: State) -> dict[str, Tensor]:
    """(chain,) masks, for each constrained entry and for all parameters together."""
    supports = {name: support for part in model.parts for name, support in part.supports.items()}
    inside = {name: _flat(each.check(state[name])).all(1) for name, each in supports.items()}
    return inside | {"the parameters": model.log_prior(state) > -torch.inf}


def _check_moved(before: State, after: State, schedule: Schedule, discrete: set[str]) -> None:
    """Some entry must have changed in most chains, and each one written in a tenth of them.

    A tenth is enough for a `discrete` one, which often ends where it began.
    """
    written = [name for name in after if after[name] is not before[name]]
    moved = {name: _flat(after[name] != before[name]).any(1).double().mean() for name in written}
    stuck = [name for name in written if moved[name] < 0.1 and after[name].numel()]
    if stuck or not any(share > 0.5 or name in discrete for name, share in moved.items()):
        raise JointTestError(f"{schedule.names} did not move {listing(stuck) or 'the chains'}.")


def _statistics(model: Mixture, state: State) -> dict[str, Tensor]:
    """(chain,) functions of the parameters, and of parameters and data together."""
    allocations = state[ALLOCATIONS]
    found = {
        "the log likelihood": model(state).sum(1),
        "the log likelihood given allocations": model.likelihood(state).gather(
            1, allocations[:, None]
        ),
        "the log probability of allocations": model.weights.counts(state) * model.weights(state),
        **{
            f"the log prior of {type(part).__name__} {i}": part.log_prior(state)
            for i, part in enumerate(model.parts)
        },
    }
    found = {name: _flat(value).double().sum(1) for name, value in found.items()}
    for name, value in (state | model.record(state, {})).items():
        entries = _flat(value).double()
        if len(entries) == len(allocations) and entries.shape[1]:
            found[f"the mean of {name}"] = entries.mean(1)
            picks = np.unique(np.linspace(0, entries.shape[1] - 1, ENTRIES_CHECKED).astype(int))
            found |= {f"{name}[{i}]": entries[:, i] for i in picks}
    # Rounding must not pass for change: a move may leave a statistic as it was, but for its last
    # digits, and those can drift one way.
    return {name: value.float() for name, value in found.items()}


def _flat(value: Tensor) -> Tensor:
    return value.reshape(len(value), value[0].numel())
