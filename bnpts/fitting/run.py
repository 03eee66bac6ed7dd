"""The two phases of a run."""

import math
import time
from collections.abc import Sequence
from typing import Literal

import pandas as pd
from torch import Tensor

from bnpts.fitting.batches import Batches
from bnpts.fitting.memory import KEPT_BYTES, Footprint
from bnpts.gibbs import Callback, Chunk, Progress, Trace
from bnpts.models.mixture import HEADROOM
from bnpts.modules.weights.base import MAX_TRUNCATION
from bnpts.results.result import CROWDED

CHUNK = 100
"""Sweeps between callbacks."""

MAX_SWEEPS = 100_000
"""Where sampling until converged gives up."""

CHUNK_BYTES = 100_000_000
KEPT_PARAMETERS = 2_000

GROWTH = 1.25
OVERFLOW = 0.02
"""The share of warm-up draws using the last component above which the truncation grows."""


class Run:
    """Drives the batches chunk by chunk, keeping draws and calling callbacks in between."""

    def __init__(self, batches: Batches, callbacks: Sequence[Callback]) -> None:
        self.batches, self.model, self.callbacks = batches, batches.model, callbacks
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
        model = self.model
        done, may_shrink = 0, self.warmup == 0 and model.weights.automatic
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
        self.warmup = self.batches.first.sweeps

    def _sample(self, draws: int | None, thin: int) -> bool:
        """Return False, and keep nothing, if the truncation turns out to be too low."""
        variables, chains = self.model.variables(), self.batches.plan.chains
        self.trace = Trace(Footprint.of(self.model).kept(chains, draws))
        kept = min(KEPT_PARAMETERS // chains, KEPT_BYTES // self._bytes_a_draw())
        self.parameters = Trace(max(2, kept))
        self._statistics = []
        limit = draws or max(1, MAX_SWEEPS // thin)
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
        self.batches.resize(min(MAX_TRUNCATION, math.ceil(components)))

    def _advance(self, draws: int, thin: int, adapt: bool) -> Chunk:
        """Fewer draws than asked, where they are large."""
        return self.batches.run(
            max(1, min(draws, CHUNK_BYTES // self._bytes_a_draw())), thin, adapt
        )

    def _bytes_a_draw(self) -> int:
        parameters = self.model.parameters_of(self.batches.first.state).values()
        return self.batches.plan.chains * sum(value[0].nbytes for value in parameters)

    def _overflows(self, headroom: Tensor, tolerance: float) -> bool:
        growable = self.model.weights.automatic and self.model.components < MAX_TRUNCATION
        return growable and bool((headroom == 0).double().mean() > tolerance)

    def _notify(
        self, phase: Literal["warm-up", "sampling"], done: int, planned: int | None, chunk: Chunk
    ) -> bool:
        seconds, first = time.perf_counter() - self._began, self.batches.first
        progress = Progress(
            phase, first.sweeps, done, planned, seconds, first.state, chunk, self.trace
        )
        answers = [callback.on_chunk(progress) for callback in self.callbacks]
        return any(answers)
