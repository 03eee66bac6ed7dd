"""The command line's grammar. It imports nothing heavy, so that `--help` is quick."""

import argparse
import os
import signal
import sys
import threading
import warnings
from collections.abc import Sequence
from importlib.metadata import version

from bnpts.errors import InputError, NotSavedWarning, SamplingError

OVERRIDES = (
    "Any key of the config may follow, as in `draws=500` or `model.weights.process.psi=0.9`."
)
MISTAKE, INTERRUPTED = 2, 130


def main(argv: Sequence[str] | None = None) -> int:
    arguments, rest = (parser := _parser()).parse_known_args(argv)
    if rest and "config" not in arguments:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    sys.path.append(os.getcwd())  # noqa: PTH109  # where users keep modules of their own
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # as a cluster's time limit sends
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    threading.excepthook = _unless_disk_error
    try:
        from bnpts.app import commands

        for module in arguments.imports:
            commands.import_name(module, "--import")
        arguments.overrides = commands.read_overrides(rest)
        with warnings.catch_warnings(action="error", category=NotSavedWarning):
            getattr(commands, arguments.command)(arguments)
        return 0
    except (InputError, SamplingError, NotSavedWarning) as error:
        print(f"bnpts: {error}", file=sys.stderr)
    except BrokenPipeError:  # as `| head` causes
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except OSError as error:
        resumable = arguments.command in ("fit", "resume")
        remedy = " Once that is put right, `bnpts resume` goes on from the last checkpoint."
        print(f"bnpts: {error}.{remedy * resumable}", file=sys.stderr)
    except KeyboardInterrupt:
        remedies = {"sweep": " Run it again to go on."}
        remedies |= dict.fromkeys(["fit", "resume"], " Go on with `bnpts resume`.")
        print(f"\nbnpts: interrupted.{remedies.get(arguments.command, '')}", file=sys.stderr)
        return INTERRUPTED
    return MISTAKE


def _unless_disk_error(failure: threading.ExceptHookArgs) -> None:
    """TensorBoard's writer raises its thread's error again in the main one."""
    if not isinstance(failure.exc_value, OSError):
        threading.__excepthook__(failure)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("bnpts", description="Bayesian nonparametric time series.")
    parser.add_argument("--version", action="version", version=f"bnpts {version('bnpts')}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, words: str, config: bool = False) -> argparse.ArgumentParser:
        epilog = OVERRIDES if config else None
        own = commands.add_parser(
            name, help=words, description=words, epilog=epilog, allow_abbrev=False
        )
        if config:
            own.add_argument("--config", required=True, metavar="FILE", help="a YAML file")
        else:
            many = "+" if name == "compare" else None
            own.add_argument("run", metavar="DIR", nargs=many, help="a run's folder")
        own.add_argument(
            "--import", dest="imports", action="append", default=[], metavar="MODULE",
            help="a module that defines parts of the model",
        )  # fmt: skip
        return own

    fit = command("fit", "fit a config's model, and write a run's folder", config=True)
    fit.add_argument("--out", metavar="DIR", help="a new folder; by default the config's `out`")

    resume = command("resume", "go on from a run's last checkpoint, or extend it")
    resume.add_argument("--draws", type=int, metavar="N", help="extend it to N draws a chain")
    resume.add_argument("--converge", action="store_true", help="extend it until it converges")
    resume.add_argument(
        "--saved-data", action="store_true", help="use the run's copy of data that have changed"
    )

    resume.add_argument("--schedule", metavar="NAME", help="the config's `schedule`, if it had one")

    summary = command("summary", "print the estimates, and whether they can be trusted")
    summary.add_argument("names", nargs="*", metavar="NAME", help="variables, such as trend")

    predict = command("predict", "forecast units or patients")
    predict.add_argument("--data", metavar="FILE", help="rows or patients; by default the fitted")
    predict.add_argument("--horizon", type=int, metavar="N", help="steps ahead (1)")
    predict.add_argument("--interval", type=float, default=0.9, metavar="P", help="its level (0.9)")
    predict.add_argument("--response", metavar="NAME", help="rank patients by a change in this")
    predict.add_argument("--change", type=float, metavar="X", help="that change, such as -3")
    predict.add_argument("--below", type=float, metavar="X", help="or a level to fall below")
    predict.add_argument("--above", type=float, metavar="X", help="or to rise above")
    predict.add_argument("--span", type=float, metavar="T", help="within this time, or years")
    predict.add_argument(
        "--since", choices=["first", "latest"], default="first", help="which visit"
    )

    compare = command("compare", "rank runs on the same data by LPML")

    report = command("report", "write a run's HTML report")
    report.add_argument("--out", metavar="FILE", help="by default report.html in the run's folder")
    report.add_argument("--geojson", metavar="FILE", help="the areas' outlines, for a risk map")
    report.add_argument("--key", metavar="NAME", help="the outlines' property that holds the ids")
    report.add_argument(
        "--unit", dest="units", action="append", default=[], metavar="ID",
        help="show this unit's own history and forecast; repeat it for several",
    )  # fmt: skip

    simulate = command(
        "simulate", "draw responses for a config's table from the prior", config=True
    )

    sweep = command("sweep", "fit and rank the trials of a config's `sweep` section", config=True)
    sweep.add_argument("--out", required=True, metavar="DIR", help="a new folder, or this sweep's")
    sweep.add_argument("--workers", type=int, metavar="N", help="local processes; one a core")

    for own in (summary, predict, compare, simulate):
        own.add_argument("--out", metavar="FILE", help="write a CSV file instead of printing")
    for own in (summary, predict, compare, simulate, report):
        own.add_argument("--overwrite", action="store_true", help="replace that file if it exists")
    for own in (fit, resume, sweep):
        own.add_argument("--scheduler", metavar="ADDRESS", help="a Dask scheduler to run on")
    return parser
