"""The time of each answer as a share of the fit's, and the peak memory.

    python -m experiments.benchmark.answers PROBLEM [DRAWS]

PROBLEM is one of `problems`, or "large": 100,000 simulated rows.
"""

import resource
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import pandas as pd

import bnpts
from experiments.benchmark import problems
from experiments.benchmark.run_bnpts import fit


def answers(result: bnpts.Result, folder: Path) -> dict[str, Callable[[], object]]:
    names = ["summary", "clusters", "credible_ball", "cluster_counts", "cluster_moves"]
    names += ["cluster_parameters", "cluster_profiles", "fitted", "risk", "forecast", "scores"]
    return {name: getattr(result, name) for name in names} | {
        "binder clusters": lambda: result.clusters("binder"),
        "coclustering": result.coclustering,
        "density": lambda: result.distribution().density(),
        "cdf": lambda: result.distribution().cdf(),
        "quantiles": lambda: result.distribution().quantiles(),
        "progression": lambda: result.progression(response="y1", change=-0.5, horizon=5),
        "save": lambda: result.save(folder),
        "load": lambda: bnpts.load(folder),
        "report": lambda: result.report(folder / "report.html"),
    }


def main(name: str, draws: str = "2000") -> None:
    result, fitting = fit(problems.load(name), draws=int(draws))
    seconds = {}
    with tempfile.TemporaryDirectory() as folder:
        for question, answer in answers(result, Path(folder)).items():
            with suppress(bnpts.InputError):  # not every answer has a meaning for every model
                start = time.perf_counter()
                answer()
                seconds[question] = time.perf_counter() - start
    print((pd.Series(seconds) / fitting).sort_values(ascending=False).round(3).to_string())
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"The fit took {fitting:.0f} s. Peak memory: {peak:.2f} GB")


if __name__ == "__main__":
    main(*sys.argv[1:])
