"""What a run was asked to do."""

import hashlib
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import torch
from numpy.typing import ArrayLike

from bnpts.errors import InputError, listing
from bnpts.fitting.plan import Plan
from bnpts.models.mixture import Mixture
from bnpts.models.plain import to_plain
from bnpts.results import storage
from bnpts.results.files import user_path


@dataclass(frozen=True)
class Setup:
    """A bound model and its settings. With the same steps, they decide every draw on a CPU.

    Args:
        files: the digest of each file that was read, by its path.
        keep: the columns that are saved besides those that the model reads.
        format: that in which the run began.
    """

    model: Mixture
    plan: Plan
    seed: int
    warmup: int
    draws: int | None
    thin: int
    time_step: float | str | None
    init: Mapping[str, ArrayLike]
    files: dict[str, str]
    keep: Sequence[str]
    format: int = storage.FORMAT

    def save(self, path: Path, steps: list[str] | None) -> None:
        """`steps` names those of a user's own schedule. The default may change between releases."""
        record = {field.name: getattr(self, field.name) for field in fields(self)[2:]}
        record |= {"plan": vars(self.plan) | {"device": str(self.plan.device)}, "steps": steps}
        storage.write(self.model, {}, to_plain(record), path, False, self.keep)

    @classmethod
    def load(cls, path: Path) -> tuple["Setup", list[str] | None]:
        """It, and the names of the steps."""
        return storage.read(path, cls._restore)

    @classmethod
    def _restore(
        cls, model: Mixture, groups: object, record: dict[str, Any]
    ) -> tuple["Setup", list[str] | None]:
        record = {"keep": list(model.panel.table), "format": 1, **record}  # which kept every column
        plan = Plan(**record["plan"] | {"device": torch.device(record["plan"]["device"])})
        return cls(model, plan, *(record[field.name] for field in fields(cls)[2:])), record["steps"]

    def check_files(self) -> None:
        """A file that has gone is no fault, since the run has its own copy of the data."""
        now = digests(self.files)
        if changed := [path for path, digest in now.items() if digest != self.files[path]]:
            raise InputError(
                f"{listing(changed)} changed since the run began, and its draws are of the old "
                "data. Start a new fit, or go on with the run's own copy by `saved_data`."
            )


def digests(sources: Iterable[object]) -> dict[str, str]:
    """Those of the sources that are files."""
    paths = [user_path(each).resolve() for each in sources if isinstance(each, str | os.PathLike)]
    return {str(p): hashlib.sha256(p.read_bytes()).hexdigest() for p in paths if p.is_file()}
