"""Time trajectories at a size and at a tenth of it: `python -m experiments.benchmark.trajectories`.

Four chains on one core. A sweep is timed over one whole cycle of the schedule. The answers are
timed on as many draws as a long fit keeps, and one new patient by the median of twenty calls.
"""

import json
import sys
import timeit
import warnings

import numpy as np
import pandas as pd

import bnpts
from bnpts.fitting.run import KEPT_PARAMETERS
from experiments.benchmark.processes import measure
from experiments.benchmark.scale import SWEEPS, Stopwatch

SIZES = {"subjects": [(5000, 8), (50_000, 8)], "visits": [(200, 20), (200, 200)]}


def one(subjects: str, visits: str) -> None:
    warnings.simplefilter("ignore", bnpts.ConvergenceWarning)
    table, watch = bnpts.examples.clinic(int(subjects) // 2, int(visits)), Stopwatch()
    model = bnpts.recipes.trajectories(["md", "psd"], baseline="age")
    settings = {"chains": 4, "warmup": 16, "draws": SWEEPS, "thin": 1, "callbacks": [watch]}
    result = bnpts.fit(model, table, unit="eye", time="date", progress=False, seed=1, **settings)
    picks = np.arange(KEPT_PARAMETERS) % len(result.draws)
    result.draws.parameters = {name: x[picks] for name, x in result.draws.parameters.items()}
    new = table[table.eye == table.groupby("eye").size().idxmax()].head(6).assign(eye="new")
    calls = timeit.repeat(lambda: result.predict(new, 3).quantiles, number=1, repeat=20)
    found = {
        "subjects": int(subjects),
        "rows": len(table),
        "ms_a_sweep": 1000 * (watch.ends["sampling"] - watch.ends["warm-up"]) / SWEEPS,
        "ms_a_patient": 1000 * np.median(calls),
        "s_for_slopes": timeit.timeit(result.slopes, number=1),
    }
    print(json.dumps(found))


def main(*axes: str) -> None:
    for axis in axes or SIZES:
        table = pd.DataFrame(measure("trajectories", "--one", *size) for size in SIZES[axis])
        table["ratio"] = table.ms_a_sweep / table.ms_a_sweep[0]
        print(table.round(1).to_string(index=False), flush=True)


if __name__ == "__main__":
    one(*sys.argv[2:]) if sys.argv[1:2] == ["--one"] else main(*sys.argv[1:])
