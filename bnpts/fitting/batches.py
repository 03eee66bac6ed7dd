"""A run's chains as batches, shared out among this process and workers."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import lru_cache
from pickle import PicklingError

import cloudpickle
import loky
import torch

from bnpts.fitting.plan import Plan, table_size
from bnpts.gibbs import Batch, Chunk, Schedule, Scheduler, Step
from bnpts.gibbs.replay import CudaGraphs
from bnpts.models.mixture import Mixture

SLOW_TABLE = 2_000_000
"""Table entries at which a chunk takes about as long as starting a worker."""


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
        self._pool: loky.ProcessPoolExecutor | None = None
        self._starting: list[Future[None]] = []
        self._prepare(batches)

    def close(self) -> None:
        """Workers serve one fit, since they would not see a module that was reloaded after it."""
        if self._pool is not None:
            self._pool.shutdown(kill_workers=True)

    @property
    def first(self) -> Batch:
        return self.schedulers[0].batch

    def run(self, draws: int, thin: int, adapt: bool) -> Chunk:
        """Advance them all. Workers take seconds to start, and until then this process does it."""
        threads, chunks = self.plan.threads, {}
        away: dict[int, Future[tuple[Batch, Chunk]]] = {}
        for i, scheduler in enumerate(self.schedulers):
            if not away and (pool := self._ready_pool()) is not None:
                away = {
                    j: pool.submit(_advance, self._job, each.batch, threads, draws, thin, adapt)
                    for j, each in enumerate(self.schedulers)
                    if j >= i and j % self.plan.processes
                }
            if i not in away:
                with _threads(threads):
                    chunks[i] = scheduler.run(draws, thin, adapt)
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
        try:
            shared = self.plan.processes > 1
            self._job = cloudpickle.dumps((self.model, self.make_steps)) if shared else b""
        except (PicklingError, TypeError) as error:
            warnings.warn(f"This fit cannot be sent to other cores: {error}", stacklevel=2)
            self._job = b""

    def _ready_pool(self) -> loky.ProcessPoolExecutor | None:
        """The workers, once they have started. Where batches are slow, waiting is quicker."""
        if self._job and self._pool is None:
            self._pool = loky.ProcessPoolExecutor(self.plan.processes - 1)
            self._starting = [self._pool.submit(_start) for _ in range(self.plan.processes - 1)]
        slow = table_size(self.model) * self.plan.batches[0] > SLOW_TABLE
        return self._pool if slow or all(each.done() for each in self._starting) else None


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
