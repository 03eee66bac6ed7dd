"""Going on with a run from its folder."""

import os
from collections.abc import Sequence
from concurrent.futures import Executor

from bnpts.errors import InputError, listing
from bnpts.fitting.batches import MakeSteps
from bnpts.fitting.checkpoints import Checkpoints
from bnpts.fitting.checks import check_counts
from bnpts.fitting.folder import SETUP, locked
from bnpts.fitting.keeping import continues, draws_sampled, saved_result
from bnpts.fitting.plan import check_devices
from bnpts.fitting.run import Run
from bnpts.fitting.sampling import begin, complete, judged
from bnpts.fitting.setup import Setup
from bnpts.gibbs import Callback
from bnpts.models.mixture import Mixture
from bnpts.results import migration
from bnpts.results.files import user_path
from bnpts.results.result import Result


def resume(
    folder: str | os.PathLike[str],
    *,
    draws: int | None = None,
    converge: bool = False,
    saved_data: bool = False,
    schedule: MakeSteps = Mixture.schedule,
    callbacks: Sequence[Callback] = (),
    executor: Executor | None = None,
    progress: bool = True,
) -> Result:
    """Go on from the last checkpoint of `fit(out=folder)`, to the draws it would have had.

    Those are the very same draws on a CPU. The folder's result is never replaced by a shorter one.

    Args:
        draws: extend the run to this many draws a chain in all.
        converge: or extend it until it has converged, for at most 100,000 more sweeps.
        saved_data: go on with the run's own copy of the data, though its files have changed.
        schedule: the one that the run began with. Code is not saved.
    """
    check_counts(1, draws=draws)
    if draws is not None and converge:
        raise InputError("Give either `draws` or `converge`.")
    if not (user_path(folder) / SETUP).is_file():
        raise InputError(f"{os.fspath(folder)!r} holds no run to resume: it has no {SETUP}.")
    with locked(folder) as path:
        setup, steps = Setup.load(path / SETUP)
        if not saved_data:
            setup.check_files()
        check_devices(setup.plan, executor is not None)
        run, checkpoints = begin(setup, schedule, executor), Checkpoints(path)
        steps = steps or setup.model.schedule().names
        if not _same_steps(setup, run.batches.steps.names, steps):
            raise InputError(f"Pass the run's own `schedule`, with the steps {listing(steps, 50)}.")
        checkpoints.restore(run)
        saved = saved_result(path)
        if draws is not None or converge:
            _extend(run, saved, draws)
            checkpoints.write(run.snapshot())
        elif saved is not None:
            if _is_final(saved, run):
                return judged(saved, stacklevel=3)
            _catch_up(run, saved)
        del saved  # its draws would take up memory for the whole run
        return complete(setup, run, callbacks, path, progress)


def _same_steps(setup: Setup, now: list[str], saved: list[str]) -> bool:
    return now == saved if setup.format > 1 else migration.same_steps(setup.model, now, saved)


def _extend(run: Run, saved: Result | None, draws: int | None) -> None:
    so_far = max(len(run.trace), 0 if saved is None else saved.settings.draws)
    if draws is not None and draws < so_far:
        raise InputError(f"The run already has {so_far:,} draws a chain. `draws` is the new total.")
    run.at.least = 0 if saved is None else draws_sampled(saved, run)
    run.extend(draws)


def _is_final(saved: Result, run: Run) -> bool:
    """Whether it is finished, and the checkpoint is missing or older and so has nothing to add."""
    extending = run.at.least >= draws_sampled(saved, run)
    return not (saved.settings.interrupted or extending or continues(run, saved))


def _catch_up(run: Run, saved: Result) -> None:
    run.at.least = draws_sampled(saved, run)
    if run.at.least > (run.trace.seen if run.at.phase == "finished" else run.at.limit):
        raise InputError(
            f"The run was interrupted at {saved.settings.draws:,} draws a chain, and the "
            "checkpoint that said how far to go is missing or out of date. `load` opens those "
            "draws. For more, give `draws` or `converge`."
        )
