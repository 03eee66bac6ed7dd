"""Advance chains as one batch, a chunk of sweeps at a time."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Generator, Tensor

from bnpts.errors import SamplingError, listing
from bnpts.gibbs.schedule import Schedule
from bnpts.gibbs.step import State, Step, Tuned


@dataclass(frozen=True)
class Chunk:
    """`draws` (chain, draw, ...) of what was recorded, and (chain,) means by (step, statistic)."""

    draws: State
    statistics: dict[tuple[str, str], Tensor]

    @classmethod
    def join(cls, chunks: Sequence["Chunk"]) -> "Chunk":
        """Those of several batches of chains, as one."""
        first = chunks[0]
        return cls(
            {name: torch.cat([each.draws[name] for each in chunks]) for name in first.draws},
            {key: torch.cat([each.statistics[key] for each in chunks]) for key in first.statistics},
        )


@dataclass
class Batch:
    """All that a batch of chains carries from one chunk to the next. It can be pickled.

    Args:
        first: the number of its first chain in the whole run.
        scales: (chain,), by the name of a tuned step.
    """

    state: State
    generator: Generator
    first: int = 0
    sweeps: int = 0
    scales: State = field(default_factory=dict)

    @property
    def chains(self) -> int:
        return max(len(value) for value in self.state.values())

    def snapshot(self) -> dict[str, Any]:
        """As tensors and plain data, which later sweeps leave as they are."""
        return vars(self) | {"generator": self.generator.get_state()}

    @classmethod
    def restore(cls, snapshot: dict[str, Any], device: torch.device) -> "Batch":
        entries: dict[str, Any] = {
            key: {name: value.to(device) for name, value in snapshot[key].items()}
            for key in ("state", "scales")
        }
        generator = Generator(device).set_state(snapshot["generator"])
        return cls(
            entries["state"], generator, snapshot["first"], snapshot["sweeps"], entries["scales"]
        )

    def check(self, chunk: Chunk) -> None:
        """Raise if the state or `chunk` holds a value that is not finite, naming the chains."""
        for name, value in (self.state | chunk.draws).items():
            broken = (~value.isfinite()).reshape(len(value), -1).any(1).nonzero().flatten()
            if chains := (broken + self.first).tolist():
                raise SamplingError(
                    f"By sweep {self.sweeps}, {name!r} is not finite in chain {listing(chains)}. "
                    "Look for extreme data or priors, and at any step of your own."
                )


class Swept(NamedTuple):
    state: State
    scales: State
    statistics: dict[tuple[str, str], Tensor]
    record: State


Sweep = Callable[[State, State, Tensor], Swept]
"""From a state, the scales and the number of sweeps so far. It reads nothing else that changes."""


class Scheduler:
    """Runs a schedule on a batch.

    Args:
        record: from a state and the last step's byproducts, the (chain, ...) tensors to keep.
        capture: wraps each distinct sweep once, as `CudaGraphs` does to replay it.
    """

    def __init__(
        self,
        schedule: Schedule,
        batch: Batch,
        record: Callable[[State, State], State] = lambda state, byproducts: state,
        capture: Callable[[Sweep], Sweep] = lambda sweep: sweep,
    ) -> None:
        self.schedule, self.batch, self.record, self.capture = schedule, batch, record, capture
        self._sweeps: dict[tuple[object, ...], Sweep] = {}
        like = next(iter(batch.state.values()))
        self._new = partial(torch.full, dtype=torch.float64, device=like.device)
        for step in schedule:
            if isinstance(step.move, Tuned):
                shape = [batch.chains, *filter(None, [step.move.proposals])]
                initial = self._new(shape, step.move.initial)
                scale = batch.scales.get(step.name, initial)  # an earlier release's may not fit
                fits = scale.numel() == initial.numel()
                batch.scales[step.name] = scale.view_as(initial) if fits else initial

    @torch.inference_mode()
    def run(self, draws: int, thin: int = 1, adapt: bool = False) -> Chunk:
        """Record `draws` draws, `thin` sweeps apart. Nothing here waits for the device."""
        batch, records, statistics = self.batch, [], defaultdict(list)
        for done in range(1, draws * thin + 1):
            sweep = self._next_sweep(adapt, keep=done % thin == 0)
            swept = sweep(batch.state, batch.scales, self._new([], batch.sweeps))
            batch.state, batch.scales, batch.sweeps = swept.state, swept.scales, batch.sweeps + 1
            records += [swept.record] * (done % thin == 0)
            for key, value in swept.statistics.items():
                statistics[key].append(value)
        kept = {name: torch.stack([one[name] for one in records], 1) for name in records[0]}
        means = {key: _by_chain(torch.stack(seen, 1)) for key, seen in statistics.items()}
        return Chunk(kept, means)

    def _next_sweep(self, adapt: bool, keep: bool) -> Sweep:
        due = [step for step in self.schedule if self.batch.sweeps % step.every == 0]
        key = adapt, keep, *(step.name for step in due)
        if key not in self._sweeps:
            steps = [step for step in due for _ in range(step.repeats)]
            self._sweeps[key] = self.capture(partial(self._sweep, steps, adapt, keep))
        return self._sweeps[key]

    def _sweep(
        self, steps: list[Step], adapt: bool, keep: bool, state: State, scales: State, done: Tensor
    ) -> Swept:
        generator, statistics = self.batch.generator, {}
        byproducts: State = {}
        for step in steps:
            if isinstance(step.move, Tuned):
                move = step.move.move(state, generator, scales[step.name])
                if adapt:  # Robbins-Monro on the log scale, with a gain that dies away
                    accepted = move.statistics["acceptance"].reshape(*scales[step.name].shape, -1)
                    excess = accepted.mean(-1, dtype=torch.float64) - step.move.target
                    change = torch.exp(excess * (done / step.every + 4) ** -0.6)
                    scales = scales | {step.name: scales[step.name] * change}
            else:
                move = step.move(state, generator)
            state, byproducts = state | move.updates, move.byproducts
            for name, value in move.statistics.items():
                statistics[step.name, name] = value if value.ndim == 1 else _by_chain(value)
        return Swept(state, scales, statistics, self.record(state, byproducts) if keep else {})


def _by_chain(value: Tensor) -> Tensor:
    return value.reshape(len(value), -1).mean(1, dtype=torch.float64)
