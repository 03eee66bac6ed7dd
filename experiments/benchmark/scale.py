"""Time a sweep and memory at a size and at a tenth of it: `python -m experiments.benchmark.scale`.

Four chains on one core. A sweep is timed over one whole cycle of the schedule, after warm-up.
Memory is the process's peak, and `added_mb` is that beyond what a tiny fit needs.
"""

import json
import sys
import time

import numpy as np
import pandas as pd

import bnpts
from experiments.benchmark import problems
from experiments.benchmark.processes import measure
from experiments.benchmark.run_bnpts import build, fit

AREAS = 3136, lambda rng, size: problems.simulated_map(rng, round(size**0.5), 20)
SIZES = {
    "rows": (1_000_000, lambda rng, size: problems.large(rng, size // 20, 20)),
    "times": (2000, lambda rng, size: problems.large(rng, 20, size)),
    "areas": AREAS,
    "effects": AREAS,
    "subjects": (50_000, problems.simulated_clinic),
}
SWEEPS = 64


class Stopwatch(bnpts.Callback):
    def __init__(self) -> None:
        self.ends = {}

    def on_chunk(self, progress) -> None:
        self.ends[progress.phase] = time.perf_counter()


def one(axis: str, size: str) -> None:
    problem, watch = SIZES[axis][1](np.random.default_rng(0), int(size)), Stopwatch()
    model = build(problem)
    if axis == "effects":
        effects = [*model.effects, bnpts.Trend(), bnpts.UnitEffect()]
        model = bnpts.Mixture(model.weights, model.kernel, effects)
    fit(problem, model, chains=4, warmup=16, draws=SWEEPS, thin=1, callbacks=[watch])
    seconds = watch.ends["sampling"] - watch.ends["warm-up"]
    print(json.dumps({"axis": axis, "size": int(size), "ms_a_sweep": 1000 * seconds / SWEEPS}))


def main(*axes: str) -> None:
    idle = measure("scale", "--one", "rows", 100)["peak_mb"]
    for axis in axes or SIZES:
        sizes = SIZES[axis][0] // 10, SIZES[axis][0]
        table = pd.DataFrame(measure("scale", "--one", axis, size) for size in sizes)
        table["added_mb"] = table.peak_mb - idle
        for name in ("ms_a_sweep", "peak_mb"):
            table[f"{name} ratio"] = table[name] / table[name][0]
        print(table.round(1).to_string(index=False), flush=True)


if __name__ == "__main__":
    one(*sys.argv[2:]) if sys.argv[1:2] == ["--one"] else main(*sys.argv[1:])
