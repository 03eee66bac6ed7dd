"""Local worker processes."""

import os
import queue
import signal
import threading
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from typing import Any

import loky
import psutil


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
    """A pool for each worker, since a pool whose worker is killed fails all its calls."""

    def __init__(self, workers: int) -> None:
        super().__init__(workers)
        self._pools = [start_pool(1) for _ in range(workers)]
        self._idle: queue.SimpleQueue[int] = queue.SimpleQueue()
        for place in range(workers):
            self._idle.put(place)

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        return super().submit(self._call, fn, *args, **kwargs)

    def kill(self) -> None:
        self.shutdown(wait=False, cancel_futures=True)
        for pool in self._pools:
            pool.shutdown(kill_workers=True)

    def _call(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        place = self._idle.get()
        try:
            return self._pools[place].submit(fn, *args, **kwargs).result()
        except BrokenExecutor:
            self._pools[place] = start_pool(1)
            raise
        finally:
            self._idle.put(place)
