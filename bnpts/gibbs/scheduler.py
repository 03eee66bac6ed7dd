"""Advance all chains as one batch, a chunk of sweeps at a time."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Generator, Tensor

from bnpts.errors import SamplingError, listing
from bnpts.gibbs.schedule import Schedule
from bnpts.gibbs.step import Move, State, Step, Tuned


@dataclass(frozen=True)
class Chunk:
    """`draws` (chain, draw, ...) of what was recorded, and (chain,) means by (step, statistic)."""

    draws: State
    statistics: dict[tuple[str, str], Tensor]


class Scheduler:
    """Runs a schedule on a state.

    Args:
        record: from a state and the last step's byproducts, the (chain, ...) tensors to keep.
    """

    def __init__(
        self,
        schedule: Schedule,
        state: State,
        generator: Generator,
        record: Callable[[State, State], State] = lambda state, byproducts: state,
    ) -> None:
        self.schedule, self.state, self.generator, self.record = schedule, state, generator, record
        self.sweeps = 0
        self.scales: dict[str, Tensor] = {}
        self._adaptations: dict[str, int] = defaultdict(int)
        self._statistics: dict[tuple[str, str], list[Tensor]] = defaultdict(list)
        self._byproducts: State = {}

    @property
    def chains(self) -> int:
        return max(len(value) for value in self.state.values())

    @torch.inference_mode()
    def run(self, draws: int, thin: int = 1, adapt: bool = False) -> Chunk:
        """Record `draws` draws, `thin` sweeps apart. Nothing here waits for the device."""
        self._statistics.clear()
        records = []
        for _ in range(draws):
            for _ in range(thin):
                self._sweep(adapt)
            records.append(self.record(self.state, self._byproducts))
        kept = {name: torch.stack([one[name] for one in records], 1) for name in records[0]}
        means = {key: _by_chain(torch.stack(seen, 1)) for key, seen in self._statistics.items()}
        return Chunk(kept, means)

    def check(self, chunk: Chunk) -> None:
        """Raise if the state or `chunk` holds a value that is not finite, naming the chains."""
        for name, value in (self.state | chunk.draws).items():
            broken = (~value.isfinite()).reshape(len(value), -1).any(1).nonzero().flatten().tolist()
            if broken:
                raise SamplingError(
                    f"By sweep {self.sweeps}, {name!r} is not finite in chain {listing(broken)}. "
                    "Look for extreme data or priors, and at any step of your own."
                )

    def _sweep(self, adapt: bool) -> None:
        for step in self.schedule:
            for _ in range(step.repeats if self.sweeps % step.every == 0 else 0):
                move = self._take(step, adapt)
                self.state, self._byproducts = self.state | move.updates, move.byproducts
                for name, value in move.statistics.items():
                    self._statistics[step.name, name].append(value)
        self.sweeps += 1

    def _take(self, step: Step, adapt: bool) -> Move:
        if not isinstance(step.move, Tuned):
            return step.move(self.state, self.generator)
        if step.name not in self.scales:
            like = next(iter(self.state.values()))
            self.scales[step.name] = like.new_full(
                [self.chains], step.move.initial, dtype=torch.double
            )
        move = step.move.move(self.state, self.generator, self.scales[step.name])
        if adapt:
            # Robbins-Monro on the log scale, with a gain that dies away.
            self._adaptations[step.name] += 1
            gain = (self._adaptations[step.name] + 3) ** -0.6
            excess = _by_chain(move.statistics["acceptance"]) - step.move.target
            self.scales[step.name] = self.scales[step.name] * torch.exp(gain * excess)
        return move


def _by_chain(value: Tensor) -> Tensor:
    return value.reshape(len(value), -1).double().mean(1)
