"""Going on with a run from its folder."""

import os
from collections.abc import Sequence
from concurrent.futures import Executor
from pathlib import Path

from bnpts.errors import InputError, listing
from bnpts.fitting.batches import MakeSteps
from bnpts.fitting.checks import check_counts
from bnpts.fitting.folder import SETUP, Checkpoints, locked
from bnpts.fitting.plan import check_devices
from bnpts.fitting.sampling import begin, complete
from bnpts.fitting.setup import Setup
from bnpts.gibbs import Callback
from bnpts.models.mixture import Mixture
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

    Args:
        draws: extend the run to this many draws a chain in all.
        converge: or extend it until it has converged, for at most 100,000 more sweeps.
        saved_data: go on with the run's own copy of the data, though its files have changed.
        schedule: the one that the run began with. Code is not saved.
    """
    check_counts(1, draws=draws)
    if draws is not None and converge:
        raise InputError("Give either `draws` or `converge`.")
    if not (Path(folder) / SETUP).is_file():
        raise InputError(f"{os.fspath(folder)!r} holds no run to resume: it has no {SETUP}.")
    with locked(folder) as path:
        setup, steps = Setup.load(path / SETUP)
        if not saved_data:
            setup.check_files()
        check_devices(setup.plan, executor is not None)
        run, checkpoints = begin(setup, schedule, executor), Checkpoints(path)
        if run.batches.steps.names != steps:
            raise InputError(f"Pass the run's own `schedule`, with the steps {listing(steps, 50)}.")
        if (snapshot := checkpoints.read()) is not None:
            run.restore(snapshot)
        if draws is not None or converge:
            run.extend(draws)
            checkpoints.write(run.snapshot())
        return complete(setup, run, callbacks, path, progress)
