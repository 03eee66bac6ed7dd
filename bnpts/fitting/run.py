"""The two phases of a run."""

import math
import time
from collections.abc import Sequence
from typing import Literal

import pandas as pd
from torch import Generator

from bnpts.gibbs import Callback, Chunk, Progress, Schedule, Scheduler, State, Trace
from bnpts.models.mixture import HEADROOM, Mixture
from bnpts.modules.weights.base import MAX_TRUNCATION

CHUNK = 100
"""Sweeps between callbacks."""

MAX_SWEEPS = 50_000
"""Where sampling until converged gives up."""

KEPT_DRAWS = 10_000
KEPT_VALUES = 50_000_000
KEPT_PARAMETERS = 2_000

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
        self.trace = Trace(KEPT_DRAWS)
        self.parameters = Trace(max(2, KEPT_PARAMETERS // self.scheduler.chains))
        self._statistics: list[pd.Series] = []
        self._began = time.perf_counter()

    @property
    def statistics(self) -> pd.Series:
        """The steps' statistics, averaged over the sampling phase."""
        return pd.concat(self._statistics, axis=1).mean(axis=1).rename_axis(["step", "statistic"])

    def warm_up(self, sweeps: int) -> None:
        """Adapt, and grow an automatic truncation. Warm-up goes on for a while after each growth."""
        scheduler, model = self.scheduler, self.model
        planned = sweeps
        while scheduler.sweeps < planned:
            chunk = self._advance(min(CHUNK, planned - scheduler.sweeps), 1, adapt=True)
            # Chains start with too many clusters, so the first chunk says nothing.
            if scheduler.sweeps > min(CHUNK, sweeps - 1) and self._overflows(chunk):
                components = min(MAX_TRUNCATION, math.ceil(1.25 * model.components))
                scheduler.state = model.grow(scheduler.state, components, scheduler.generator)
                planned = max(planned, scheduler.sweeps + 2 * CHUNK)
            self._notify("warm-up", scheduler.sweeps, planned, chunk)

    def sample(self, draws: int | None, thin: int) -> None:
        """Take `draws` draws or, with None, go on until a callback ends the run."""
        names = [variable.name for variable in self.model.variables()]
        size = sum(math.prod(map(len, v.axes.values())) for v in self.model.variables())
        affordable = max(500, KEPT_VALUES // (size * self.scheduler.chains))
        self.trace.capacity = draws or min(KEPT_DRAWS, affordable)
        limit = draws or max(1, MAX_SWEEPS // thin)
        while self.trace.seen < limit:
            chunk = self._advance(
                min(max(1, CHUNK // thin), limit - self.trace.seen), thin, adapt=False
            )
            self.trace.extend({name: chunk.draws[name] for name in names})
            self.parameters.extend(chunk.draws)
            means = {key: value.mean().item() for key, value in chunk.statistics.items()}
            index = pd.MultiIndex.from_tuples(list(means), names=["step", "statistic"])
            self._statistics.append(pd.Series(list(means.values()), index, float))
            if self._notify("sampling", self.trace.seen * thin, draws and draws * thin, chunk):
                break

    def _advance(self, draws: int, thin: int, adapt: bool) -> Chunk:
        chunk = self.scheduler.run(draws, thin, adapt)
        self.scheduler.check(chunk)
        return chunk

    def _overflows(self, chunk: Chunk) -> bool:
        growable = self.model.weights.automatic and self.model.components < MAX_TRUNCATION
        return growable and bool((chunk.draws[HEADROOM] == 0).double().mean() > OVERFLOW)

    def _notify(
        self, phase: Literal["warm-up", "sampling"], done: int, planned: int | None, chunk: Chunk
    ) -> bool:
        seconds, scheduler = time.perf_counter() - self._began, self.scheduler
        progress = Progress(
            phase, scheduler.sweeps, done, planned, seconds, scheduler.state, chunk, self.trace
        )
        answers = [callback.on_chunk(progress) for callback in self.callbacks]
        return any(answers)
