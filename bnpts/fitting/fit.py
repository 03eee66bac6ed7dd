"""The front door."""

import math
import os
import secrets
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor

import torch
from numpy.typing import ArrayLike

from bnpts.data.panel import Panel
from bnpts.data.reading import TableLike
from bnpts.errors import expect
from bnpts.fitting.batches import MakeSteps
from bnpts.fitting.checks import check_counts, check_names
from bnpts.fitting.folder import SETUP, locked, refuse_used
from bnpts.fitting.plan import choose_warmup, make_plan
from bnpts.fitting.sampling import begin, complete
from bnpts.fitting.setup import Setup, digests
from bnpts.gibbs import Callback
from bnpts.models.mixture import Mixture
from bnpts.results.result import Result
from bnpts.results.storage import kept_columns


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
    schedule: MakeSteps = Mixture.schedule,
    callbacks: Sequence[Callback] = (),
    seed: int | None = None,
    device: str | torch.device = "auto",
    cores: int | None = None,
    executor: Executor | None = None,
    out: str | os.PathLike[str] | None = None,
    keep: Sequence[str] = (),
    progress: bool = True,
) -> Result:
    """Sample the posterior of a copy of `model`. Ctrl-C returns the draws so far.

    Args:
        data: a data frame or a file, one row for each unit and time. Or arrays (time, unit).
        unit, time: the columns that say whose each row is, and when.
        time_step: the step of the time grid, such as 5 or "3 months". By default it is inferred.
        chains: by default 4 to 64 on a CPU and up to 2,048 on a GPU, by the data's size.
        warmup: sweeps that adapt and are discarded. By default 500, and 1,500 for trajectories
            or a VAR. Growing the truncation adds some.
        draws: draws a chain. By default, sampling goes on until every R-hat is under 1.01 and
            every ESS at least 400, for at most 100,000 sweeps, and fewer for trajectories.
        thin: sweeps between draws. By default 1, and 8 for trajectories or a VAR.
        init: starting values by name, for all chains or one a chain. "n_clusters" sets how many
            clusters a chain starts with.
        schedule: from the bound model, the steps of a sweep. See `Mixture.schedule`.
        callbacks: called between chunks of sweeps.
        seed: by default a random one, which `result.settings` keeps. On a CPU it fixes the draws.
        device: "cpu", "cuda", or "auto" to choose by the problem's size.
        cores: how many to use. By default all that PyTorch would, and one for a short run.
        executor: runs the chains elsewhere, such as on a cluster. `cores` is then the number of
            its workers, by default 4, and `device` is theirs.
        out: a new or empty folder for checkpoints, TensorBoard events and the result.
        keep: columns to save besides those that the model reads, as for `cluster_profiles`.
        progress: whether to print what was read, the priors and a progress bar.
    """
    check_counts(0, warmup=warmup, seed=seed)
    check_counts(1, chains=chains, draws=draws, thin=thin, cores=cores)
    seed = secrets.randbits(32) if seed is None else int(seed)
    panel = read_panel(model, data, unit, time, time_step)
    model = model.bind(panel)
    thin = thin or model.kernel.sweeps_per_draw
    warmup = choose_warmup(model) if warmup is None else warmup
    sweeps = warmup + (draws or math.inf) * thin
    plan = make_plan(model, device, chains, cores, sweeps, remote=executor is not None)
    sources = [data, *(source for each in model.maps for source in each.sources())]
    files, keep = digests(sources), kept_columns(panel, keep)
    setup = Setup(model, plan, seed, warmup, draws, thin, time_step, dict(init or {}), files, keep)
    run = begin(setup, schedule, executor)
    if out is None:
        return complete(setup, run, callbacks, None, progress)
    refuse_used(out)
    with locked(out) as folder:
        setup.save(
            folder / SETUP, None if schedule is Mixture.schedule else run.batches.steps.names
        )
        return complete(setup, run, callbacks, folder, progress)


def read_panel(
    model: Mixture, data: TableLike, unit: str | None, time: str | None, step: float | str | None
) -> Panel:
    expect("model", model, Mixture, "Mixture(weights, kernel)")
    check_names(model, unit, time)
    return model.read(data, unit, time, step)
