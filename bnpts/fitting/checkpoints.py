"""A run's chains and draws so far, on disk."""

import hashlib
import io
import time
import zipfile
from pathlib import Path

import torch

from bnpts.errors import InputError
from bnpts.fitting.folder import SETUP
from bnpts.fitting.run import Run, Snapshot
from bnpts.modules.part import ALLOCATIONS
from bnpts.results.files import write_file
from bnpts.results.storage import FORMAT, check_format

CHECKPOINT = "checkpoint.pt"
LEAST_INTERVAL = 5.0
"""Seconds between checkpoints."""
MOST_SHARE = 0.02
"""The most of a run's time that goes on them."""


class Checkpoints:
    """When they are written depends on timing, and the draws do not."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / CHECKPOINT
        self._setup = hashlib.sha256((folder / SETUP).read_bytes()).hexdigest()
        self._due = time.monotonic() + LEAST_INTERVAL

    def offer(self, snapshot: Snapshot) -> None:
        if (began := time.monotonic()) >= self._due:
            self.write(snapshot)
            self._due = began + max(LEAST_INTERVAL, (time.monotonic() - began) / MOST_SHARE)

    def write(self, snapshot: Snapshot) -> None:
        marks = {"bnpts_format": FORMAT, "setup": self._setup}
        torch.save(snapshot | marks, content := io.BytesIO())
        write_file(self.path, content.getbuffer())

    def read(self) -> Snapshot | None:
        if not self.path.exists():
            return None
        with self.path.open("rb") as file:
            try:
                snapshot = torch.load(_verified(file), "cpu", weights_only=True)
                number = int(snapshot["bnpts_format"])
            except MemoryError:
                raise
            except Exception:  # damage can make either reader raise nearly anything
                raise self._unusable("is damaged") from None
        check_format(self.path, number)
        return snapshot

    def restore(self, run: Run) -> None:
        """Bring a run from its start to the checkpoint, if there is one."""
        if (snapshot := self.read()) is None:
            return
        # Format 1 does not name its set-up, so there the numbers of chains and items must do.
        same_setup = snapshot.get("setup", self._setup) == self._setup
        if not same_setup or _sizes(snapshot) != _sizes(run.snapshot()):
            raise self._unusable("belongs to another run")
        run.restore(snapshot)

    def _unusable(self, cause: str) -> InputError:
        return InputError(
            f"{str(self.path)!r} {cause}. Remove it, and `resume` again: a saved result is kept, "
            "and any further draws are sampled from the start."
        )


def _verified(file: io.BufferedReader) -> io.BytesIO:
    """A new archive of its members. PyTorch checks no checksum, and trusts damaged headers."""
    with zipfile.ZipFile(file) as archive, zipfile.ZipFile(copy := io.BytesIO(), "w") as clean:
        for name in archive.namelist():
            clean.writestr(name, archive.read(name))
    copy.seek(0)
    return copy


def _sizes(snapshot: Snapshot) -> list[torch.Size]:
    return [batch["state"][ALLOCATIONS].shape for batch in snapshot["batches"]]
