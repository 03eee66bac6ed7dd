"""A run's chains as batches, shared out among this process and workers."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import lru_cache

import cloudpickle
import loky
import torch

from bnpts.fitting.plan import Plan
from bnpts.gibbs import Batch, Chunk, Schedule, Scheduler, Step
from bnpts.gibbs.replay import CudaGraphs
from bnpts.models.mixture import Mixture

IDLE_SECONDS = 60
"""How long workers wait for another fit."""


class Batches:
    """Each batch has its own generator, so its draws do not depend on where it runs.

    Processes, and not threads: a sweep is mostly small operations, which hold Python's lock.
    """

    def __init__(
        self,
        model: Mixture,
        schedule: Callable[[Mixture], Iterable[Step]],
        batches: list[Batch],
        plan: Plan,
    ) -> None:
        self.model, self.make_steps, self.plan = model, schedule, plan
        self.steps = Schedule(schedule(model))
        self._prepare(batches)
        self._starting: list[Future[None]] = []
        if plan.processes > 1:
            self._pool = loky.get_reusable_executor(plan.processes - 1, timeout=IDLE_SECONDS)
            self._starting = [self._pool.submit(_start) for _ in range(plan.processes - 1)]

    @property
    def first(self) -> Batch:
        return self.schedulers[0].batch

    def run(self, draws: int, thin: int, adapt: bool) -> Chunk:
        """Advance them all. Workers take seconds to start, and until then this process does it."""
        plan = self.plan
        ready = all(worker.done() for worker in self._starting)
        away = {
            i: self._pool.submit(_advance, self._job, each.batch, plan.threads, draws, thin, adapt)
            for i, each in enumerate(self.schedulers)
            if ready and i % plan.processes
        }
        with _threads(plan.threads):
            chunks = {
                i: each.run(draws, thin, adapt)
                for i, each in enumerate(self.schedulers)
                if i not in away
            }
        for i, each in enumerate(self.schedulers):
            if i in away:
                each.batch, chunks[i] = away[i].result()
            each.batch.check(chunks[i])
        return Chunk.join([chunks[i] for i in sorted(chunks)])

    def resize(self, components: int) -> None:
        batches = [each.batch for each in self.schedulers]
        for batch in batches:
            batch.state = self.model.resize(batch.state, components, batch.generator)
        self._prepare(batches)

    def _prepare(self, batches: list[Batch]) -> None:
        self.schedulers = [Scheduler(self.steps, batch, self.model.record) for batch in batches]
        # Several batches on a GPU each fill it, and then launching kernels costs nothing beside.
        if self.plan.device.type == "cuda" and len(batches) == 1:
            self.schedulers[0].capture = CudaGraphs(batches[0].generator)
        if self.plan.processes > 1:
            self._job = cloudpickle.dumps((self.model, self.make_steps))


@contextmanager
def _threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def _start() -> None:
    """To find this function, a worker imports all that it needs."""


@lru_cache(1)
def _open(job: bytes) -> tuple[Mixture, Schedule]:
    model, schedule = cloudpickle.loads(job)
    return model, Schedule(schedule(model))


def _advance(
    job: bytes, batch: Batch, threads: int, draws: int, thin: int, adapt: bool
) -> tuple[Batch, Chunk]:
    model, steps = _open(job)
    with _threads(threads):
        return batch, Scheduler(steps, batch, model.record).run(draws, thin, adapt)
