"""The front door."""

import math
import os
import secrets
import sys
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

import torch
from numpy.typing import ArrayLike

from bnpts.data.panel import Panel
from bnpts.data.table import TableLike
from bnpts.errors import ConvergenceWarning, InputError
from bnpts.fitting.batches import Batches
from bnpts.fitting.checks import check_counts, check_model, check_names
from bnpts.fitting.memory import Footprint
from bnpts.fitting.plan import choose_warmup, make_plan
from bnpts.fitting.run import Run
from bnpts.fitting.start import start
from bnpts.gibbs import Callback, Step
from bnpts.models.mixture import Mixture
from bnpts.models.plain import to_plain
from bnpts.monitor.convergence import Convergence
from bnpts.monitor.progress import ProgressBar
from bnpts.results.result import Result, Settings, label
from bnpts.results.storage import FILE_NAME, make_folder


def fit(
    model: Mixture,
    data: TableLike,
    *,
    unit: str | None = None,
    time: str | None = None,
    time_step: float | str | None = None,
    chains: int | None = None,
    warmup: int | None = None,
    draws: int | None = None,
    thin: int | None = None,
    init: Mapping[str, ArrayLike] | None = None,
    schedule: Callable[[Mixture], Iterable[Step]] = Mixture.schedule,
    callbacks: Sequence[Callback] = (),
    seed: int | None = None,
    device: str | torch.device = "auto",
    cores: int | None = None,
    out: str | os.PathLike[str] | None = None,
    progress: bool = True,
) -> Result:
    """Sample the posterior of a copy of `model`.

    Args:
        data: a data frame or a CSV path, one row for each unit and time.
        unit, time: the columns that say whose each row is, and when.
        time_step: the step of the time grid, such as 5 or "3 months". By default it is inferred.
        chains: by default 4 to 64 on a CPU and up to 2,048 on a GPU, by the data's size.
        warmup: sweeps that adapt and are discarded. By default 500, and 1,500 for a VAR. Growing
            the truncation adds some.
        draws: draws a chain. By default, sampling goes on until every R-hat is under 1.01 and
            every ESS at least 400, for at most 100,000 sweeps.
        thin: sweeps between draws. By default 1, and 8 for a VAR.
        init: starting values by name, for all chains or one a chain. "n_clusters" sets how many
            clusters a chain starts with.
        schedule: from the bound model, the steps of a sweep. See `Mixture.schedule`.
        callbacks: called between chunks of sweeps.
        seed: by default a random one, which `result.settings` keeps.
        device: "cpu", "cuda", or "auto" to choose by the problem's size.
        cores: how many to use. By default all that PyTorch would, and one for a short run.
        out: a new or empty folder for the TensorBoard events and the saved result.
        progress: whether to print what was read, the priors and a progress bar.
    """
    check_model(model)
    check_names(model, unit, time)
    check_counts(0, warmup=warmup, seed=seed)
    check_counts(1, chains=chains, draws=draws, thin=thin, cores=cores)
    seed = secrets.randbits(32) if seed is None else int(seed)
    model = model.bind(Panel.read(data, unit, time, time_step))
    thin = thin or model.kernel.sweeps_per_draw
    warmup = choose_warmup(model) if warmup is None else warmup
    plan = make_plan(model, device, chains, cores, warmup + (draws or math.inf) * thin)
    Footprint.of(model).check_draws(plan.chains, draws)
    model.to(plan.device)
    batches = Batches(model, schedule, start(model, plan, seed, init or {}), plan)

    convergence = Convergence(model.variables(), plan.superchain, stop=draws is None)
    watchers: list[Callback] = [convergence] if progress or out or draws is None else []
    if out is not None:
        from bnpts.monitor.tensorboard import TensorBoard  # slow to import

        to_plain(model)  # a model that cannot be saved should fail now
        watchers.append(TensorBoard(_claim(Path(out)), model, convergence))
    if progress:
        _announce(model)
        watchers.append(ProgressBar(convergence))
    with ExitStack() as stack:
        stack.callback(batches.close)
        for callback in [*watchers, *callbacks]:
            stack.callback(callback.close)
        run = Run(batches, [*watchers, *callbacks])
        run.complete(warmup, draws, thin)

    settings = Settings(
        seed=seed,
        device=str(plan.device),
        chains=plan.chains,
        batches=plan.batches,
        superchain=plan.superchain,
        warmup=run.warmup,
        draws=len(run.trace),
        thin=thin * run.trace.stride,
        truncation=model.components,
        time_step=time_step,
        steps=batches.steps.names,
    )
    posterior = label(model, run.trace.draws)
    result = Result(
        model.cpu(), model.priors(), posterior, run.parameters.draws, run.statistics, settings
    )
    if out is not None:
        result.save(Path(out) / FILE_NAME)
    if not result.converged:
        warnings.warn(result.verdict, ConvergenceWarning, stacklevel=2)
    return result


def _claim(folder: Path) -> Path:
    make_folder(folder)
    if any(folder.iterdir()):
        raise InputError(f"{str(folder)!r} is not empty. Give each run a new folder as `out`.")
    return folder


def _announce(model: Mixture) -> None:
    priors = [f"{name} = {prior}" for name, prior in model.priors().items()]
    for title, lines in [("Data", model.notes()), ("Priors", priors)]:
        print(f"{title + ':':8}" + f"\n{'':8}".join(lines), file=sys.stderr)
