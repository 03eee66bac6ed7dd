"""A run's chains as batches, shared out among this process and workers."""

import dataclasses
import pickle
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import contextmanager
from functools import lru_cache

import cloudpickle
import loky
import torch
from torch.utils._pytree import tree_map

from bnpts.fitting.memory import is_replayed
from bnpts.fitting.plan import Plan, local_processes, table_size
from bnpts.fitting.workers import start_pool
from bnpts.gibbs import Batch, Chunk, Schedule, Scheduler, Step
from bnpts.gibbs.replay import CudaGraphs
from bnpts.models.mixture import Mixture
from bnpts.numerics import random

SLOW_TABLE = 2_000_000
"""Table entries at which a chunk takes about as long as starting a worker."""
IN_WORKER = "This was raised in a worker."

MakeSteps = Callable[[Mixture], Iterable[Step]]


class Batches:
    """Each batch has its own generator, so its draws do not depend on which process runs it.

    With an `executor`, all run there. Without one, this process shares them with workers of its
    own: processes, since a sweep is mostly small operations, which hold Python's lock.
    """

    def __init__(
        self, model: Mixture, schedule: MakeSteps, plan: Plan, executor: Executor | None
    ) -> None:
        self.model, self.make_steps, self.plan, self.executor = model, schedule, plan, executor
        self.steps, self._truncation = Schedule(schedule(model)), model.truncation
        self.processes = 1 if executor else local_processes(model, plan)
        self._pool: loky.ProcessPoolExecutor | None = None
        self._starting: list[Future[None]] = []
        self._away: dict[int, Future[bytes]] = {}

    def load(self, batches: list[Batch]) -> None:
        if self._truncation != self.model.truncation:
            self.steps, self._truncation = (
                Schedule(self.make_steps(self.model)),
                self.model.truncation,
            )
        replayed = is_replayed(batches, self.plan.device)
        capture = CudaGraphs(batches[0].generator) if replayed else lambda sweep: sweep
        self.schedulers = [Scheduler(self.steps, b, self.model.record, capture) for b in batches]
        self._job = b""
        if self.executor is not None or self.processes > 1:
            try:
                self._job = cloudpickle.dumps((self.model, self.make_steps))
            except (pickle.PicklingError, TypeError) as error:
                warnings.warn(f"This fit cannot be sent to other cores: {error}", stacklevel=2)

    def close(self) -> None:
        """Workers serve one fit, since they would not see a module that was reloaded after it."""
        if self._pool is not None:
            self._pool.shutdown(kill_workers=True)
        for future in self._away.values():
            future.cancel()

    @property
    def first(self) -> Batch:
        return self.schedulers[0].batch

    def run(self, draws: int, thin: int, adapt: bool) -> Chunk:
        """Advance them all. Workers take seconds to start, and until then this process does it."""
        chunks: dict[int, Chunk] = {}
        try:
            self._share_out(chunks, draws, thin, adapt)
        except BrokenExecutor:
            if self._pool is None:
                raise
            self._lose_worker()
        for i, each in enumerate(self.schedulers):
            if i not in chunks:  # a worker had only a copy, so the batch is as it was
                chunks[i] = self._run_here(each, draws, thin, adapt)
            each.batch.check(chunks[i])
        return Chunk.join([chunks[i] for i in sorted(chunks)])

    def resize(self, truncation: int) -> None:
        batches = [each.batch for each in self.schedulers]
        for batch in batches:
            batch.state = self.model.resize(batch.state, truncation, batch.generator)
        self.load(batches)

    def _share_out(self, chunks: dict[int, Chunk], draws: int, thin: int, adapt: bool) -> None:
        """Fill `chunks`, by the batch's number."""
        self._away = {}
        for i, scheduler in enumerate(self.schedulers):
            if not self._away and (pool := self._ready_pool()) is not None:
                for j, each in enumerate(self.schedulers[i:], i):
                    if pool is self.executor or j % self.processes:
                        call = self._job, pickle.dumps(each.batch), self.plan, draws, thin, adapt
                        with _blaming_the_executor():
                            self._away[j] = pool.submit(_advance, *call)
            if i not in self._away:
                chunks[i] = self._run_here(scheduler, draws, thin, adapt)
        for i, future in self._away.items():
            with _blaming_the_executor():
                answer = future.result()
            self.schedulers[i].batch, chunks[i] = pickle.loads(answer)

    def _run_here(self, scheduler: Scheduler, draws: int, thin: int, adapt: bool) -> Chunk:
        with _threads(self.plan.threads):
            return scheduler.run(draws, thin, adapt)

    def _lose_worker(self) -> None:
        """Go on with one fewer, since the likely cause is a lack of memory."""
        self.close()
        self._pool, self.processes = None, self.processes - 1
        warnings.warn("A worker was killed. The run goes on with one fewer.", stacklevel=2)

    def _ready_pool(self) -> Executor | None:
        """The workers, once they have started. Where batches are slow, waiting is quicker."""
        if not self._job:
            return None
        if self.executor is not None:
            return self.executor
        if self.processes == 1:
            return None
        if self._pool is None:
            self._pool = start_pool(self.processes - 1)
            self._starting = [self._pool.submit(_start) for _ in range(self.processes - 1)]
        slow = table_size(self.model) * self.plan.batches[0] > SLOW_TABLE
        return self._pool if slow or all(each.done() for each in self._starting) else None


@contextmanager
def _blaming_the_executor() -> Iterator[None]:
    """Each kind of executor fails with errors of its own, so the sweeps mark theirs."""
    try:
        yield
    except Exception as error:
        if IN_WORKER in getattr(error, "__notes__", ()):
            raise
        raise BrokenExecutor(f"{type(error).__name__}: {error}".rstrip(".: ")) from error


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
def _open(job: bytes, device: str | None) -> tuple[Mixture, Schedule]:
    model, schedule = pickle.loads(job)
    return model.to(device), Schedule(schedule(model))


def _advance(job: bytes, sent: bytes, plan: Plan, draws: int, thin: int, adapt: bool) -> bytes:
    """Bytes in and out, so that any executor can carry the call, and repeat it."""
    try:
        return pickle.dumps(_advanced(job, pickle.loads(sent), plan, draws, thin, adapt))
    except Exception as error:
        error.add_note(IN_WORKER)
        raise


def _advanced(
    job: bytes, batch: Batch, plan: Plan, draws: int, thin: int, adapt: bool
) -> tuple[Batch, Chunk]:
    (model, steps), generator = _open(job, plan.worker_device), batch.generator
    if plan.worker_device is not None:  # the caller has no such device, nor a generator for it
        seed = int(torch.randint(2**62, (), generator=generator))
        batch = _moved(batch, random.seeded(seed, plan.worker_device))
    with _threads(plan.threads):
        chunk = Scheduler(steps, batch, model.record).run(draws, thin, adapt)
    chunk = Chunk(*tree_map(torch.Tensor.cpu, (chunk.draws, chunk.statistics)))
    return _moved(batch, generator), chunk


def _moved(batch: Batch, generator: torch.Generator) -> Batch:
    state, scales = tree_map(lambda x: x.to(generator.device), (batch.state, batch.scales))
    return dataclasses.replace(batch, state=state, generator=generator, scales=scales)
