"""From a set-up to a result: what `fit` and `resume` share."""

import sys
import warnings
from collections.abc import Sequence
from concurrent.futures import BrokenExecutor, Executor
from contextlib import ExitStack, suppress
from pathlib import Path

from bnpts.errors import ConvergenceWarning, NotSavedWarning, SamplingError
from bnpts.fitting.batches import Batches, MakeSteps
from bnpts.fitting.checkpoints import Checkpoints
from bnpts.fitting.keeping import keep
from bnpts.fitting.memory import Footprint
from bnpts.fitting.run import Run
from bnpts.fitting.setup import Setup
from bnpts.fitting.start import start
from bnpts.gibbs import Callback
from bnpts.models.mixture import Mixture
from bnpts.monitor.convergence import Convergence
from bnpts.monitor.progress import ProgressBar
from bnpts.results.result import Result, Settings, label


def begin(setup: Setup, schedule: MakeSteps, executor: Executor | None) -> Run:
    """A run at its starting states."""
    batches = Batches(setup.model.to(setup.plan.device), schedule, setup.plan, executor)
    Footprint.of(setup.model).check_draws(setup.plan.chains, setup.draws)
    batches.load(start(setup.model, setup.plan, setup.seed, setup.init))
    return Run(batches, setup.warmup, setup.draws, setup.thin)


def complete(
    setup: Setup, run: Run, callbacks: Sequence[Callback], folder: Path | None, progress: bool
) -> Result:
    """Sample to the end or to Ctrl-C, and save the result in `folder`, which must be locked."""
    try:
        _sample(run, [*_watchers(run, folder, progress), *callbacks], folder)
    except KeyboardInterrupt:
        if not len(run.trace):
            raise
    except BrokenExecutor as error:
        remedy = (
            "Fit again on a working one, with `out` so that the run can be resumed."
            if folder is None
            else f"`resume` goes on from {str(folder)!r}, with a working executor or with none."
        )
        raise SamplingError(f"The executor failed, with {error}. {remedy}") from error.__cause__
    result = _result(setup, run)
    if folder is not None:
        try:
            keep(result, run, folder)
        except OSError as error:
            warnings.warn(_not_saved(folder, error), stacklevel=3)
    return judged(result, stacklevel=4)


def judged(result: Result, stacklevel: int) -> Result:
    if not result.converged or result.settings.interrupted:
        warnings.warn(result.verdict, ConvergenceWarning, stacklevel=stacklevel)
    return result


def _not_saved(folder: Path, error: OSError) -> NotSavedWarning:
    return NotSavedWarning(
        f"The result is NOT SAVED in {str(folder)!r}: {error.strerror}. Once that is put right, "
        "`resume` saves it. In Python, `result.save` can also write it elsewhere."
    )


def _sample(run: Run, callbacks: Sequence[Callback], folder: Path | None) -> None:
    """However this ends, it leaves the run and its checkpoint at the last whole chunk."""
    checkpoints, latest = None if folder is None else Checkpoints(folder), run.snapshot()
    with ExitStack() as stack:
        stack.callback(run.batches.close)
        for callback in callbacks:
            stack.callback(callback.close)
            callback.open()
        try:
            for latest in run.chunks(callbacks):
                if checkpoints is not None and run.at.phase != "finished":
                    checkpoints.offer(latest)
        except KeyboardInterrupt:
            run.restore(latest)
            raise
        finally:
            if checkpoints is not None:
                # An older checkpoint leads to the same draws, and these must reach the result.
                with suppress(OSError):
                    checkpoints.write(latest)


def _watchers(run: Run, folder: Path | None, progress: bool) -> list[Callback]:
    model, stop = run.model, run.at.converging
    convergence = Convergence(model.variables(), run.batches.plan.superchain, stop, run.at.least)
    watchers: list[Callback] = [convergence] if progress or folder or stop else []
    if folder is not None:
        from bnpts.monitor.tensorboard import TensorBoard  # slow to import

        watchers.append(TensorBoard(folder, model, convergence, run.batches.first.sweeps))
    if progress:
        _announce(model)
        watchers.append(ProgressBar(convergence))
    return watchers


def _announce(model: Mixture) -> None:
    priors = [f"{name} = {prior}" for name, prior in model.priors().items()]
    for title, lines in [("Data", model.notes()), ("Priors", priors)]:
        print(f"{title + ':':8}" + f"\n{'':8}".join(lines), file=sys.stderr)


def _result(setup: Setup, run: Run) -> Result:
    model, plan = run.model.cpu(), setup.plan
    settings = Settings(
        seed=setup.seed,
        device=plan.worker_device or str(plan.device),
        chains=plan.chains,
        batches=plan.batches,
        superchain=plan.superchain,
        warmup=run.at.warmup,
        draws=len(run.trace),
        thin=setup.thin * run.trace.stride,
        truncation=model.truncation,
        time_step=setup.time_step,
        steps=run.batches.steps.names,
        interrupted=run.at.phase != "finished",
    )
    posterior = label(model, run.trace.draws, centre=setup.format > 1)  # as its first draws were
    found = posterior, run.parameters.draws, run.statistics, settings
    return Result(model, model.priors(), *found, setup.keep)
