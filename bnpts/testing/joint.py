"""The joint-distribution test, after Geweke (2004)."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import torch
from scipy import stats
from torch import Tensor

from bnpts.errors import listing
from bnpts.gibbs import Batch, Schedule, Scheduler, State, Step
from bnpts.models.mixture import Mixture
from bnpts.modules.part import ALLOCATIONS
from bnpts.numerics import random

ENTRIES_CHECKED = 12


class JointTestError(AssertionError):
    """A step does not move, or does not keep the joint law of parameters and data."""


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
    of their squares, give z-tests with no autocorrelation to estimate.

    Args:
        model: a bound model. Its table gives only the design.
        false_alarm: a bound on the chance that valid steps fail, over all statistics.

    Returns:
        The largest absolute z-score.
    """
    generator = random.seeded(seed, model.weights.anchor.device)
    before = model.draw_prior(chains, generator)
    schedule = Schedule(replace(step, every=1) for step in steps or model.schedule())
    scheduler = Scheduler(schedule, Batch(before, generator), record=lambda state, byproducts: {})
    scheduler.run(1, thin=rounds)
    after = scheduler.batch.state
    _check_moved(before, after, schedule)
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


def _check_moved(before: State, after: State, schedule: Schedule) -> None:
    """Some entry must have changed in most chains, and each one written in a tenth of them."""
    written = [name for name in after if after[name] is not before[name]]
    moved = {name: _flat(after[name] != before[name]).any(1).double().mean() for name in written}
    stuck = [name for name in written if moved[name] < 0.1 and after[name].numel()]
    if stuck or not any(share > 0.5 for share in moved.values()):
        raise JointTestError(f"{schedule.names} did not move {listing(stuck) or 'the chains'}.")


def _statistics(model: Mixture, state: State) -> dict[str, Tensor]:
    """(chain,) functions of the parameters, and of parameters and data together."""
    allocations = state[ALLOCATIONS]
    found = {
        "the log likelihood": model(state).sum(1),
        "the log likelihood given allocations": model.kernel(state).gather(1, allocations[:, None]),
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
