"""Many fits over a config's keys, ranked."""

import json
import os
import re
import sys
from collections.abc import Iterator, Mapping
from concurrent.futures import BrokenExecutor, Executor, Future, as_completed
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from bnpts.app.calls import check_keys
from bnpts.app.config import FILE_NAME, Config
from bnpts.app.space import points
from bnpts.app.trial import Outcome, Trial, digest, run_job
from bnpts.errors import InputError
from bnpts.fitting.checks import check_counts
from bnpts.fitting.folder import SETUP, locked, refuse_used, set_aside
from bnpts.fitting.plan import available_cores
from bnpts.fitting.workers import SeparateWorkers
from bnpts.monitor.hparams import remove_hparams, write_hparams
from bnpts.results.files import export, user_path, write_file

RANKING, RECORD = "sweep.csv", "trial.json"
SECTION = ("space", "trials", "horizon", "subjects")


@dataclass
class _Entry:
    point: dict[str, object]
    config: Config
    folder: Path
    figures: dict[str, Any]


def sweep(
    config: str | os.PathLike[str] | Mapping[str, object] | Config,
    space: Mapping[str, object] | None = None,
    *,
    out: str | os.PathLike[str],
    trials: int | None = None,
    horizon: int | None = None,
    subjects: float | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: bool = True,
) -> pd.DataFrame:
    """Fit each point of `space`, and rank them. Called again, it runs only trials with no score.

    `space`, `trials`, `horizon` and `subjects` default to those in the config's `sweep` section.

    Args:
        config: a file, or a mapping of `fit`'s arguments. Its seed, by default 0, is every trial's.
        space: by dotted key, a list of values or a distribution to draw from.
        out: a folder for the ranking and a run's folder for each trial.
        trials: search at random with this many. By default, the whole grid.
        horizon, subjects: hold data out as `backtest` does, and rank by log score and not LPML.
        workers: local processes, by default one a core.
        executor: or runs the trials elsewhere. Its workers need no shared disk.
    """
    config = Config.read(config)
    home = config.folder if space is None else Path()
    given = dict(zip(SECTION, (space, trials, horizon, subjects), strict=True))
    space, trials, horizon, subjects = _with_section(given, config.sweep)
    check_counts(0, seed=config.values["seed"])
    check_counts(1, trials=trials, workers=workers)
    config = Config.read(config, {"seed": config.values["seed"] or 0})
    configs = [
        (p, Config.read(config, p, home)) for p in points(space, trials, config.values["seed"])
    ]
    score = "lpml" if horizon is None and subjects is None else "log_score"
    if not (user_path(out) / RANKING).exists():
        refuse_used(out)
    with locked(out) as folder, ExitStack() as stack:
        entries: list[_Entry] = []
        if not (folder / RANKING).exists():  # it marks the folder as a sweep's
            export(_rank(entries, score), folder / RANKING)
        pool = executor or SeparateWorkers(min(workers or available_cores(), len(configs)))
        if isinstance(pool, SeparateWorkers):
            stack.callback(pool.kill)
        running: dict[Future[Outcome], _Entry] = {}
        stack.callback(lambda: [future.cancel() for future in running])
        for entry, trial in _prepare(configs, folder, horizon, subjects):
            entries.append(entry)
            if trial is not None:
                try:
                    place = entry.folder if executor is None else None
                    running[pool.submit(run_job, trial.job(), place)] = entry
                except Exception as error:
                    entry.figures = _failure(error)
            if "error" in entry.figures:
                _record(entry, {}, score, progress)
        export(_rank(entries, score), folder / RANKING)
        for future in as_completed(list(running)):
            entry = running.pop(future)
            try:
                entry.figures, files = future.result()
            except Exception as error:
                entry.figures, files = _failure(error), {}
            _record(entry, files, score, progress)
            export(_rank(entries, score), folder / RANKING)
    return _rank(entries, score)


def _with_section(given: dict[str, Any], section: object) -> list[Any]:
    if not isinstance(section, Mapping):
        raise InputError(f"`sweep` takes the keys {', '.join(SECTION)}.")
    check_keys(section, SECTION, "sweep.", "A sweep")
    return [section.get(key) if value is None else value for key, value in given.items()]


def _prepare(
    configs: list[tuple[dict[str, object], Config]],
    out: Path,
    horizon: int | None,
    subjects: float | None,
) -> Iterator[tuple[_Entry, Trial | None]]:
    """Each distinct point, with its trial if that is still to run."""
    seen = set()
    # A column has one type, so numbers are text too where a key also takes other values.
    mixed = {key for point, _ in configs for key, x in point.items() if type(x) not in (int, float)}
    for point, config in configs:
        shown = {
            key: config.text_of(key) if key in mixed else value for key, value in point.items()
        }
        try:
            trial, figures = Trial.of(config, horizon, subjects), {}
        except Exception as error:
            trial, figures = None, _failure(error)
        mark = digest(repr(config)) if trial is None else trial.digest()
        if mark in seen:
            continue
        seen.add(mark)
        words = ",".join(f"{key.rpartition('.')[2]}={value}" for key, value in shown.items())
        name = re.sub(r"[^\w=,.()-]", "", words)[:60]
        folder = next(out.glob(f"*-{mark}"), out / f"{name}-{mark}")
        if trial is not None and (saved := _saved_figures(folder)):
            trial, figures = None, saved
        elif trial is not None:
            # A trial that failed before its data were read is known by its config alone.
            for failed in [folder, *out.glob(f"*-{digest(repr(config))}")]:
                _clear_failure(failed)
        yield _Entry(shown, config, folder, figures), trial


def _saved_figures(folder: Path) -> dict[str, Any]:
    """Empty unless the trial has a score. Its run can give those of a damaged record again."""
    try:
        figures = json.loads((folder / RECORD).read_bytes())["figures"]
    except (FileNotFoundError, ValueError, KeyError):
        return {}
    return figures if "score" in figures else {}


def _clear_failure(folder: Path) -> None:
    """Leave a run to resume, or no folder. Anything else that it holds is set aside."""
    remove_hparams(folder)
    for name in (RECORD, FILE_NAME):
        (folder / name).unlink(missing_ok=True)
    if folder.exists() and not any(folder.iterdir()):
        folder.rmdir()
    if not (folder / SETUP).exists():
        set_aside(folder.parent, [folder.name])


def _failure(error: Exception) -> dict[str, Any]:
    if isinstance(error, InputError):
        return {"error": str(error)}
    remedy = ". Run the sweep again to go on." * isinstance(error, BrokenExecutor)
    return {"error": f"{type(error).__name__}: {error}{remedy}"}


def _record(entry: _Entry, files: dict[str, bytes], score: str, progress: bool) -> None:
    """The record comes last, since it marks the trial as done."""
    if files:  # they are of a new run, made elsewhere
        set_aside(entry.folder.parent, [entry.folder.name])
    figures = entry.figures
    for name, content in files.items():
        write_file(entry.folder / name, content)
    write_hparams(entry.folder, entry.point, score, figures)
    write_file(entry.folder / FILE_NAME, repr(entry.config).encode())
    write_file(
        entry.folder / RECORD, json.dumps({"point": entry.point, "figures": figures}).encode()
    )
    if progress:
        words = (
            f"failed. {figures['error']}"
            if "error" in figures
            else (f"{score} {figures['score']:,.1f}, worst R-hat {figures['r_hat']:.3f}")
        )
        print(f"{entry.folder.name}: {words}", file=sys.stderr)


def _rank(entries: list[_Entry], score: str) -> pd.DataFrame:
    """Trials that were scored on different data form groups, and are ranked within them."""
    rows = [entry.point | entry.figures | {"trial": entry.folder.name} for entry in entries]
    table = pd.DataFrame(rows)
    ends = ["trial", "error"]
    wanted = [*(name for name in table if name not in ends), "score", "scored", *ends]
    table = table.reindex(columns=list(dict.fromkeys(wanted)))
    group = table.pop("scored")
    group = group.map({mark: i for i, mark in enumerate(group.dropna().unique(), 1)})
    rank = table.score.astype(float).groupby(group).rank("first", ascending=False).astype("Int64")
    table = table.assign(group=group.astype("Int64"), rank=rank).sort_values(["group", "rank"])
    index = ["group", "rank"] if group.nunique() > 1 else ["rank"]
    return (
        table.set_index(index)
        .drop(columns="group", errors="ignore")
        .rename(columns={"score": score})
    )
