"""The two phases of a run."""

import math
import time
from collections.abc import Sequence
from typing import Literal

import pandas as pd
from torch import Generator, Tensor

from bnpts.gibbs import Callback, Chunk, Progress, Schedule, Scheduler, State, Trace
from bnpts.models.mixture import HEADROOM, Mixture
from bnpts.modules.weights.base import MAX_TRUNCATION
from bnpts.results.result import CROWDED

CHUNK = 100
"""Sweeps between callbacks."""

MAX_DRAWS = 30_000
"""Where sampling until converged gives up."""

KEPT_DRAWS = 10_000
KEPT_VALUES = 50_000_000
KEPT_PARAMETERS = 2_000

GROWTH = 1.25
OVERFLOW = 0.02
"""The share of warm-up draws using the last component above which the truncation grows."""


class Run:
    """Drives a scheduler chunk by chunk, keeping draws and calling callbacks in between."""

    def __init__(
        self,
        model: Mixture,
        schedule: Schedule,
        state: State,
        generator: Generator,
        callbacks: Sequence[Callback],
    ) -> None:
        self.model, self.callbacks = model, callbacks
        self.scheduler = Scheduler(schedule, state, generator, model.record)
        self.trace, self.parameters = Trace(0), Trace(0)
        self.warmup = 0
        self._statistics: list[dict[tuple[str, str], float]] = []
        self._began = time.perf_counter()

    @property
    def statistics(self) -> pd.Series:
        """The steps' statistics, averaged over the sampling phase."""
        rows = [(*key, value) for chunk in self._statistics for key, value in chunk.items()]
        table = pd.DataFrame(rows, columns=["step", "statistic", "value"])
        return table.groupby(["step", "statistic"], sort=False).value.mean()

    def complete(self, warmup: int, draws: int | None, thin: int) -> None:
        """Warm up, and take `draws` draws or, with None, sample until a callback ends the run."""
        self._warm_up(warmup)
        while not self._sample(draws, thin):
            self._resize(GROWTH * self.model.components)
            self._warm_up(2 * CHUNK)

    def _warm_up(self, sweeps: int) -> None:
        """Adapt, and fit an automatic truncation to the clusters. Each change prolongs this."""
        scheduler, model = self.scheduler, self.model
        done, may_shrink = 0, scheduler.sweeps == 0 and model.weights.automatic
        while done < sweeps:
            chunk = self._advance(min(CHUNK, sweeps - done), 1, adapt=True)
            done += chunk.draws[HEADROOM].shape[1]
            needed = GROWTH * (model.components - int(chunk.draws[HEADROOM].min())) + 2
            # Chains start with too many clusters, so the first chunk says nothing.
            if done > CHUNK and self._overflows(chunk.draws[HEADROOM], OVERFLOW):
                self._resize(GROWTH * model.components)
                sweeps, may_shrink = max(sweeps, done + 2 * CHUNK), False
            elif done > CHUNK and may_shrink and needed < model.components:
                self._resize(needed)
            self._notify("warm-up", done, sweeps, chunk)
        self.warmup = scheduler.sweeps

    def _sample(self, draws: int | None, thin: int) -> bool:
        """Return False, and keep nothing, if the truncation turns out to be too low."""
        variables, chains = self.model.variables(), self.scheduler.chains
        size = sum(math.prod(map(len, variable.axes.values())) for variable in variables)
        self.trace = Trace(draws or min(KEPT_DRAWS, max(500, KEPT_VALUES // (size * chains))))
        size = sum(x.numel() for x in self.model.parameters_of(self.scheduler.state).values())
        self.parameters = Trace(max(2, min(KEPT_PARAMETERS // chains, KEPT_VALUES // size)))
        self._statistics = []
        limit = draws or MAX_DRAWS
        while self.trace.seen < limit:
            chunk = self._advance(
                min(max(1, CHUNK // thin), limit - self.trace.seen), thin, adapt=False
            )
            self.trace.extend({variable.name: chunk.draws[variable.name] for variable in variables})
            self.parameters.extend(chunk.draws)
            self._statistics.append({key: x.mean().item() for key, x in chunk.statistics.items()})
            done = self.trace.seen * thin
            if done >= 2 * CHUNK and self._overflows(self.parameters.draws[HEADROOM], CROWDED):
                return False
            if self._notify("sampling", done, draws and draws * thin, chunk):
                break
        return True

    def _resize(self, components: float) -> None:
        size, scheduler = min(MAX_TRUNCATION, math.ceil(components)), self.scheduler
        scheduler.state = self.model.resize(scheduler.state, size, scheduler.generator)

    def _advance(self, draws: int, thin: int, adapt: bool) -> Chunk:
        chunk = self.scheduler.run(draws, thin, adapt)
        self.scheduler.check(chunk)
        return chunk

    def _overflows(self, headroom: Tensor, tolerance: float) -> bool:
        growable = self.model.weights.automatic and self.model.components < MAX_TRUNCATION
        return growable and bool((headroom == 0).double().mean() > tolerance)

    def _notify(
        self, phase: Literal["warm-up", "sampling"], done: int, planned: int | None, chunk: Chunk
    ) -> bool:
        seconds, scheduler = time.perf_counter() - self._began, self.scheduler
        progress = Progress(
            phase, scheduler.sweeps, done, planned, seconds, scheduler.state, chunk, self.trace
        )
        answers = [callback.on_chunk(progress) for callback in self.callbacks]
        return any(answers)
