"""A folder's result is only ever replaced by a longer one, and no draws are lost by that."""

import tempfile
import warnings
from pathlib import Path

import numpy as np

from bnpts.errors import InputError
from bnpts.fitting.folder import REPORT, TABLES, set_aside
from bnpts.fitting.run import Run
from bnpts.models.allocation import LOG_LIKELIHOOD
from bnpts.results.files import DRAFT
from bnpts.results.result import Result, load
from bnpts.results.storage import FILE_NAME


def saved_result(folder: Path) -> Result | None:
    """None also if it is damaged, since the run can make it again."""
    try:
        return load(folder)
    except InputError:
        return None


def draws_sampled(result: Result, run: Run) -> int:
    """How many of the run's draws reach the last of the result's, which may have been thinned."""
    return (result.settings.draws - 1) * result.settings.thin // run.thin + 1


def continues(run: Run, result: Result) -> bool:
    """Whether the run's draws begin with the result's. A log likelihood stands for its draw."""
    if run.trace.seen < draws_sampled(result, run):
        return False
    own_thin, its_thin = run.thin * run.trace.stride, result.settings.thin
    thin = max(own_thin, its_thin)
    own = run.trace.draws[LOG_LIKELIHOOD].numpy()[:, :: thin // own_thin]
    its = result.posterior[LOG_LIKELIHOOD].to_numpy()[:, :: thin // its_thin]
    return np.array_equal(own[:, : its.shape[1]], its)


def keep(result: Result, run: Run, folder: Path) -> None:
    """Save the run's `result` in its locked folder, unless the one there is as long."""
    earlier = saved_result(folder)
    if earlier is None:
        _replace(result, folder, continued=False)
    elif continues(run, earlier):
        new, old = result.settings, earlier.settings
        if (new.draws, new.thin) != (old.draws, old.thin) or old.interrupted > new.interrupted:
            _replace(result, folder, continued=True)
    elif len(run.trace) >= earlier.settings.draws or run.trace.seen >= draws_sampled(earlier, run):
        _replace(result, folder, continued=False)
    else:
        warnings.warn(
            f"{str(folder)!r} keeps its result of {earlier.settings.draws:,} draws a chain. "
            f"Sampling began again, and the {len(run.trace):,} since are only in the checkpoint.",
            stacklevel=4,
        )


def _replace(result: Result, folder: Path, continued: bool) -> None:
    """Nothing moves until the new file is whole. Tables and a report go with their result."""
    with tempfile.TemporaryDirectory(dir=folder, prefix=DRAFT) as scratch:
        draft = result.save(scratch)
        displaced = not continued and (folder / FILE_NAME).exists()
        place = set_aside(folder, [TABLES, REPORT] + [FILE_NAME] * displaced)
        draft.replace(folder / FILE_NAME)
    if displaced:
        warnings.warn(
            f"The new draws do not begin with the saved ones, which are now in {str(place)!r}. "
            "Sampling starts again if the truncation must grow or the checkpoint is gone.",
            stacklevel=5,
        )
