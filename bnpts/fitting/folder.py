"""A run's folder: one writer at a time, and a place for what is replaced."""

import errno
import itertools
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

import filelock

from bnpts.errors import InputError
from bnpts.results.files import DRAFT, make_folder, user_path

SETUP, LOCK, EARLIER = "setup.nc", ".lock", "earlier"
TABLES, REPORT = "tables", "report.html"
NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOTSUP, errno.EINVAL)
"""How network and cloud file systems say that they have no locks."""


@contextmanager
def locked(path: str | os.PathLike[str]) -> Iterator[Path]:
    folder = user_path(path)
    make_folder(folder)
    with _lock(folder):
        for draft in folder.glob(f"{DRAFT}*"):
            shutil.rmtree(draft)
        yield folder


def _lock(folder: Path) -> AbstractContextManager[object]:
    """Where it can, the operating system holds it, so that a killed process leaves none behind."""
    try:
        return filelock.FileLock(folder / LOCK, fallback_to_soft=False).acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(f"Another process is writing to {str(folder)!r}.") from None
    except OSError as error:
        if error.errno not in NO_LOCKS:
            raise InputError(f"Cannot write to {str(folder)!r}: {error.strerror}.") from None
    marker = folder / f"{LOCK}-held"
    try:
        return filelock.SoftFileLock(marker).acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(
            f"Another process is writing to {str(folder)!r}, or was killed while it did. If none "
            f"is running, remove {str(marker)!r}."
        ) from None


def refuse_used(path: str | os.PathLike[str]) -> None:
    folder = user_path(path)
    if (folder / SETUP).exists():
        raise InputError(f"{str(folder)!r} holds a run. Use `resume`, or a new folder as `out`.")
    if any(not file.name.startswith((LOCK, DRAFT)) for file in folder.glob("*")):
        raise InputError(f"{str(folder)!r} is not empty. Give each run a new folder as `out`.")


def set_aside(folder: Path, names: Iterable[str]) -> Path:
    """Move those that exist to `earlier/1`, or the first number that is free. Return that place."""
    places = (folder / EARLIER / str(number) for number in itertools.count(1))
    place = next(each for each in places if not each.exists())
    for name in names:
        if (folder / name).exists():
            place.mkdir(parents=True, exist_ok=True)
            (folder / name).rename(place / name)
    return place
