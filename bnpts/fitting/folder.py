"""A run's folder: one writer at a time, and checkpoints."""

import io
import os
import shutil
import time
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock
import torch

from bnpts.errors import InputError
from bnpts.fitting.run import Snapshot
from bnpts.results.files import DRAFT, make_folder, write_file
from bnpts.results.storage import FORMAT, check_format

SETUP, CHECKPOINT, LOCK = "setup.nc", "checkpoint.pt", ".lock"
LEAST_INTERVAL = 5.0
"""Seconds between checkpoints."""
MOST_SHARE = 0.02
"""The most of a run's time that goes on them."""


@contextmanager
def locked(path: str | os.PathLike[str]) -> Iterator[Path]:
    """The operating system holds the lock, so a killed process leaves none behind."""
    folder = Path(path)
    make_folder(folder)
    try:
        lock = filelock.FileLock(folder / LOCK).acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(f"Another process is writing to {str(folder)!r}.") from None
    with lock:
        for draft in folder.glob(f"{DRAFT}*"):
            shutil.rmtree(draft)
        yield folder


def refuse_used(path: str | os.PathLike[str]) -> None:
    folder = Path(path)
    if (folder / SETUP).exists():
        raise InputError(f"{str(folder)!r} holds a run. Use `resume`, or a new folder as `out`.")
    if any(not file.name.startswith((LOCK, DRAFT)) for file in folder.glob("*")):
        raise InputError(f"{str(folder)!r} is not empty. Give each run a new folder as `out`.")


class Checkpoints:
    """When they are written depends on timing, and the draws do not."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / CHECKPOINT
        self._due = time.monotonic() + LEAST_INTERVAL

    def offer(self, snapshot: Snapshot) -> None:
        if (began := time.monotonic()) >= self._due:
            self.write(snapshot)
            self._due = began + max(LEAST_INTERVAL, (time.monotonic() - began) / MOST_SHARE)

    def write(self, snapshot: Snapshot) -> None:
        torch.save(snapshot | {"bnpts_format": FORMAT}, content := io.BytesIO())
        write_file(self.path, content.getbuffer())

    def read(self) -> Snapshot | None:
        if not self.path.exists():
            return None
        try:
            with zipfile.ZipFile(self.path) as archive:
                whole = archive.testzip() is None  # PyTorch does not verify its own checksums
        except zipfile.BadZipFile:
            whole = False
        if not whole:
            raise InputError(f"{str(self.path)!r} is damaged. Remove it, and `resume` starts over.")
        snapshot = torch.load(self.path, "cpu", weights_only=True)
        check_format(self.path, snapshot["bnpts_format"])
        return snapshot
