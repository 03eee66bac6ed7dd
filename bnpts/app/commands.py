"""What each command does: one call of the Python API, and its output."""

import json
import sys
import warnings
from argparse import Namespace
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

import bnpts
from bnpts.app.calls import import_name as import_name
from bnpts.app.config import Config, parse
from bnpts.app.outputs import write_outputs
from bnpts.errors import InputError
from bnpts.fitting.folder import REPORT
from bnpts.results.files import refuse_existing, user_path, write_file

REPORT_OPTIONS = "report.json"


def read_overrides(words: list[str]) -> dict[str, object]:
    """From `key=value`, `--key=value` and `--key value`."""
    overrides, remaining = {}, iter(words)
    for word in remaining:
        key, equals, value = word.removeprefix("--").partition("=")
        if not equals and (not word.startswith("--") or (value := next(remaining, "")) == ""):
            raise InputError(f"Cannot read {word!r}. An override is written `key=value`.")
        overrides[key.replace("-", "_")] = parse(value, repr(word))
    return overrides


def fit(given: Namespace) -> None:
    config = Config.read(given.config, given.overrides)
    if (out := given.out or config.values["out"]) is None:
        raise InputError("Give a folder for the run with `--out DIR`.")
    with _cluster(given.scheduler) as (executor, workers):
        cores = config.values["cores"] or workers
        _finish(Config.read(config, {"cores": cores}).fit(out, executor=executor), out)


def resume(given: Namespace) -> None:
    options = {name: getattr(given, name) for name in ("draws", "converge", "saved_data")}
    if given.schedule is not None:
        options["schedule"] = import_name(given.schedule, "--schedule")
    with _cluster(given.scheduler) as (executor, _):
        result = bnpts.resume(given.run, executor=executor, **options)
    folder = user_path(given.run)
    if not (folder / REPORT).exists():  # a new result takes the tables and report of the old away
        _renew_outputs(folder)
    _finish(result, given.run)


def summary(given: Namespace) -> None:
    _show(_load(given).summary(*given.names), given)


def predict(given: Namespace) -> None:
    goal = {name: getattr(given, name) for name in ("change", "below", "above")}
    if (given.response is None) != (set(goal.values()) == {None}):
        raise InputError("Give `--response` and `--change` together, or `--below` or `--above`.")
    if given.response is None and given.span is not None:
        raise InputError("`--span` is for ranking patients, so it needs `--response`.")
    result = _load(given)
    if given.response is None:
        table = result.forecast(given.horizon, given.data, given.interval)
    else:
        options = {name: getattr(given, name) for name in ("response", "since", "span")}
        horizon = 1 if given.horizon is given.span is None else given.horizon
        table = result.progression(given.data, horizon=horizon, **goal, **options)
    if not result.converged:
        print(f"Warning: {result.verdict}", file=sys.stderr)
    _show(table, given)


def compare(given: Namespace) -> None:
    _show(bnpts.compare({run: bnpts.load(run) for run in given.run}), given)


def report(given: Namespace) -> None:
    result, run = _load(given), user_path(given.run)
    path = given.out or (run / REPORT if run.is_dir() else run.with_suffix(".html"))
    geojson = given.geojson and str(user_path(given.geojson).resolve())
    options = {"geojson": geojson, "key": given.key, "units": given.units}
    print(result.report(path, **options))
    if path == run / REPORT:
        write_file(run / REPORT_OPTIONS, json.dumps(options).encode())


def simulate(given: Namespace) -> None:
    arguments = Config.read(given.config, given.overrides).arguments()
    options = {name: arguments[name] for name in ("unit", "time", "time_step", "seed")}
    table = arguments["model"].simulate(arguments["data"], **options)
    _show(table.reset_index(drop=True), given)


def sweep(given: Namespace) -> None:
    config = Config.read(given.config, given.overrides)
    with _cluster(given.scheduler) as (executor, _):
        table = bnpts.sweep(config, out=given.out, workers=given.workers, executor=executor)
    if table.error.notna().all():
        raise InputError(f"Every trial failed. The first: {table.error.iloc[0]}")
    print(_text(table.drop(columns="error")))


def _renew_outputs(folder: Path) -> None:
    """The report is made as `bnpts report` last made it."""
    result = write_outputs(bnpts.load(folder), folder)
    if (folder / REPORT_OPTIONS).exists():
        try:
            result.report(folder / REPORT, **json.loads((folder / REPORT_OPTIONS).read_bytes()))
        except ValueError as error:
            remedy = "Run `bnpts report` for its map and units."
            warnings.warn(f"The new report is a plain one. {error} {remedy}", stacklevel=1)


def _load(given: Namespace) -> bnpts.Result:
    _check_out(given)
    return bnpts.load(given.run)


def _check_out(given: Namespace) -> None:
    if given.out is not None and not given.overwrite:
        refuse_existing(user_path(given.out))


def _show(table: pd.DataFrame, given: Namespace) -> None:
    _check_out(given)
    if given.out is not None:
        bnpts.export(table, given.out)
    else:
        print(table if hasattr(type(table), "verdict") else _text(table))


def _text(table: pd.DataFrame) -> str:
    named = table.index.names != [None]
    return table.reset_index(drop=not named).to_string(index=False, float_format="{:.6g}".format)


def _finish(result: bnpts.Result, folder: str) -> None:
    print(f"{result.summary()}\n\nThe report is {user_path(folder) / REPORT}")
    if result.settings.interrupted:
        raise KeyboardInterrupt


@contextmanager
def _cluster(address: str | None) -> Iterator[tuple[Executor | None, int | None]]:
    """A Dask cluster's executor and its number of workers."""
    if address is None:
        yield None, None
        return
    try:
        client = import_name("distributed.Client", "--scheduler")(address)
    except InputError:
        raise InputError("`--scheduler` needs Dask: install `bnpts[dask]`.") from None
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address!r}: {error}") from None
    with client:
        yield client.get_executor(pure=False), sum(client.nthreads().values()) or None
