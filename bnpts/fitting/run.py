"""The two phases of a run."""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

import pandas as pd
from torch import Tensor

from bnpts.fitting.batches import Batches
from bnpts.fitting.memory import KEPT_BYTES, Footprint
from bnpts.gibbs import Batch, Callback, Chunk, Progress, Trace
from bnpts.models.mixture import HEADROOM
from bnpts.modules.weights.base import MAX_TRUNCATION
from bnpts.results.diagnostics import CROWDED

CHUNK = 100
"""Sweeps between callbacks."""

CHUNK_BYTES = 100_000_000
KEPT_PARAMETERS = 2_000

GROWTH = 1.25
OVERFLOW = 0.02
"""The share of warm-up draws using the last component above which the truncation grows."""

Snapshot = dict[str, Any]
"""All that decides how a run goes on, as tensors and plain data."""


@dataclass
class Position:
    """Where a run stands between chunks.

    Args:
        planned, done: the sweeps of the present warm-up. There is another if the truncation grows.
        limit: the draws after which sampling ends, unless it is `converging` and does so sooner.
        least: the draws of the result that it is to replace. It does not converge with fewer.
        warmup: the sweeps that came before the first draw.
        statistics: the total and the number of chunks' means, by step and statistic.
    """

    planned: int
    limit: int
    converging: bool
    phase: Literal["warm-up", "sampling", "finished"] = "warm-up"
    done: int = 0
    may_shrink: bool = True
    least: int = 0
    warmup: int = 0
    statistics: dict[tuple[str, str], tuple[float, int]] = field(default_factory=dict)


class Run:
    """Drives the batches chunk by chunk, keeping draws and calling callbacks in between."""

    def __init__(self, batches: Batches, warmup: int, draws: int | None, thin: int) -> None:
        self.batches, self.model, self.thin = batches, batches.model, thin
        self.at = Position(
            warmup, draws or max(1, self.model.kernel.most_sweeps // thin), draws is None
        )
        self.trace, self.parameters = Trace(0), Trace(0)
        self._began = time.perf_counter()

    @property
    def statistics(self) -> pd.Series:
        """The steps' statistics, averaged over the sampling phase."""
        rows = [(*key, total / count) for key, (total, count) in self.at.statistics.items()]
        table = pd.DataFrame(rows, columns=["step", "statistic", "value"])
        return table.set_index(["step", "statistic"]).value.astype(float)

    def chunks(self, callbacks: Sequence[Callback]) -> Iterator[Snapshot]:
        """Run to the end, with a snapshot after each chunk."""
        while self.at.phase != "finished":
            if self.at.phase == "sampling":
                self._sample(callbacks)
            elif self.at.done < self.at.planned:
                self._warm_up(callbacks)
            else:
                self._begin_sampling()
            yield self.snapshot()

    def snapshot(self) -> Snapshot:
        """It copies no tensor, since nothing writes into old ones."""
        return {
            "position": asdict(self.at),
            "truncation": self.model.truncation,
            "batches": [each.batch.snapshot() for each in self.batches.schedulers],
            "trace": self.trace.snapshot(),
            "parameters": self.parameters.snapshot(),
        }

    def restore(self, snapshot: Snapshot) -> None:
        self.at = Position(**snapshot["position"])
        self.model.truncate(snapshot["truncation"])
        device = self.batches.plan.device
        self.batches.load([Batch.restore(each, device) for each in snapshot["batches"]])
        self.trace, self.parameters = (Trace(**snapshot[name]) for name in ("trace", "parameters"))

    def extend(self, draws: int | None) -> None:
        """Aim at `draws` draws a chain in all or, with None, at convergence."""
        footprint, chains = Footprint.of(self.model), self.batches.plan.chains
        # A full trace is halved, which must leave it the draws that it has now.
        capacity = draws or max(footprint.kept(chains, None), 2 * len(self.trace))
        footprint.check_draws(chains, capacity)
        more = max(self.trace.seen, self.at.least) + self.model.kernel.most_sweeps // self.thin
        self.at.limit = more if draws is None else draws * self.trace.stride
        self.at.converging = draws is None
        self.trace.capacity = max(self.trace.capacity, capacity)
        if self.at.phase != "warm-up":
            self.at.phase = "sampling" if self.trace.seen < self.at.limit else "finished"

    def _warm_up(self, callbacks: Sequence[Callback]) -> None:
        """Adapt, and fit an automatic truncation to the clusters. Growing it prolongs this."""
        model, at = self.model, self.at
        chunk = self._advance(min(CHUNK, at.planned - at.done), 1, adapt=True)
        at.done += chunk.draws[HEADROOM].shape[1]
        needed = GROWTH * (model.truncation - int(chunk.draws[HEADROOM].min())) + 2
        # Chains start with too many clusters, so the first chunk says nothing.
        if at.done > CHUNK and model.weights.automatic:
            if self._overflows(chunk.draws[HEADROOM], OVERFLOW):
                self._grow()
            elif at.may_shrink and needed < model.truncation:
                self.batches.resize(math.ceil(needed))
        self._notify(callbacks, "warm-up", at.done, at.planned, chunk)

    def _begin_sampling(self) -> None:
        at, chains = self.at, self.batches.plan.chains
        self.trace = Trace(
            Footprint.of(self.model).kept(chains, None if at.converging else at.limit)
        )
        kept = min(KEPT_PARAMETERS // chains, KEPT_BYTES // self._bytes_a_draw())
        self.parameters = Trace(max(2, kept))
        at.phase, at.warmup, at.statistics = "sampling", self.batches.first.sweeps, {}

    def _sample(self, callbacks: Sequence[Callback]) -> None:
        """If the truncation turns out to be too low, keep nothing and warm up again."""
        at, thin = self.at, self.thin
        draws = min(max(1, CHUNK // thin), at.limit - self.trace.seen)
        chunk = self._advance(draws, thin, adapt=False)
        self.trace.extend({each.name: chunk.draws[each.name] for each in self.model.variables()})
        self.parameters.extend(chunk.draws)
        for key, value in chunk.statistics.items():
            total, count = at.statistics.get(key, (0.0, 0))
            at.statistics[key] = total + value.mean().item(), count + 1
        done, planned = self.trace.seen * thin, None if at.converging else at.limit * thin
        if done >= 2 * CHUNK and self._overflows(self.parameters.draws[HEADROOM], CROWDED):
            at.phase, at.done, at.planned = "warm-up", 0, 0
            self.trace, self.parameters = Trace(0), Trace(0)
            self._grow()
        elif self._notify(callbacks, "sampling", done, planned, chunk) or done >= at.limit * thin:
            at.phase = "finished"

    def _grow(self) -> None:
        self.batches.resize(min(MAX_TRUNCATION, math.ceil(GROWTH * self.model.truncation)))
        self.at.planned, self.at.may_shrink = max(self.at.planned, self.at.done + 2 * CHUNK), False

    def _advance(self, draws: int, thin: int, adapt: bool) -> Chunk:
        """Fewer draws than asked, where they are large."""
        room = max(1, CHUNK_BYTES // self._bytes_a_draw())
        return self.batches.run(min(draws, room), thin, adapt)

    def _bytes_a_draw(self) -> int:
        parameters = self.model.parameters_of(self.batches.first.state).values()
        return self.batches.plan.chains * sum(value[0].nbytes for value in parameters)

    def _overflows(self, headroom: Tensor, tolerance: float) -> bool:
        growable = self.model.weights.automatic and self.model.truncation < MAX_TRUNCATION
        return growable and bool((headroom == 0).double().mean() > tolerance)

    def _notify(
        self,
        callbacks: Sequence[Callback],
        phase: Literal["warm-up", "sampling"],
        done: int,
        planned: int | None,
        chunk: Chunk,
    ) -> bool:
        seconds, first = time.perf_counter() - self._began, self.batches.first
        progress = Progress(
            phase, first.sweeps, done, planned, seconds, first.state, chunk, self.trace
        )
        answers = [callback.on_chunk(progress) for callback in callbacks]
        return any(answers)
