"""Local worker processes."""

import os
import queue
import signal
import threading
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import loky
import psutil

ATTEMPTS = 2


def start_pool(workers: int) -> loky.ProcessPoolExecutor:
    """Workers that need no `__main__` guard, leave Ctrl-C to this process, and die with it."""
    return loky.ProcessPoolExecutor(workers, initializer=_follow, initargs=(os.getpid(),))


def _follow(parent: int) -> None:
    def watch() -> None:
        try:
            psutil.Process(parent).wait()
        finally:
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


class SeparateWorkers(ThreadPoolExecutor):
    """A pool for each worker, since a pool whose worker is killed fails all its calls.

    A call whose worker is killed is made once more, so it must be safe to repeat.
    """

    def __init__(self, workers: int) -> None:
        super().__init__(workers)
        self._pools = [start_pool(1) for _ in range(workers)]
        self._killed = False
        self._idle: queue.SimpleQueue[int] = queue.SimpleQueue()
        for place in range(workers):
            self._idle.put(place)

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        return super().submit(self._call, fn, *args, **kwargs)

    def kill(self) -> None:
        self._killed = True
        self.shutdown(wait=False, cancel_futures=True)
        for pool in self._pools:
            pool.shutdown(kill_workers=True)

    def _call(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        place = self._idle.get()
        try:
            for _ in range(ATTEMPTS):
                with suppress(BrokenExecutor):
                    return self._pools[place].submit(fn, *args, **kwargs).result()
                if self._killed:
                    break
                self._pools[place] = start_pool(1)
            raise BrokenExecutor("Its worker was killed twice, perhaps for lack of memory")
        finally:
            self._idle.put(place)
