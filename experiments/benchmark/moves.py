"""What each default move buys: `python -m experiments.benchmark.moves PROBLEM [DRAWS]`.

Each row is one fit on one core, without one step. Steps that a valid sweep needs are left in.
"""

import sys
import warnings
from functools import partial

import pandas as pd

import bnpts
from bnpts.data.panel import Panel
from bnpts.models.allocation import Allocation
from experiments.benchmark import problems, published
from experiments.benchmark.run_bnpts import build, run

OPTIONAL = [
    *("paths", "paths summed out", "swap labels", "split-merge", "level", "stretch", "area jumps"),
    *("atom from data", "sticks by Newton", "sticks by Polya-Gamma", "sticks summed out"),
]


def without(name: str, model: bnpts.Mixture) -> bnpts.gibbs.Schedule:
    steps = model.schedule().without(name)
    if name != "paths summed out":
        return steps
    allocate = bnpts.Step("allocations", Allocation(model.weights, model.kernel).draw)
    return steps.often("paths", every=1).add(allocate)


def main(name: str, draws: str = "2000") -> None:
    warnings.simplefilter("ignore", bnpts.ConvergenceWarning)
    problem = problems.load(name)
    steps = build(problem).bind(Panel.read(problem.table, "unit", "time")).schedule().names
    schedules = {"default": bnpts.Mixture.schedule}
    schedules |= {f"without {step}": partial(without, step) for step in OPTIONAL if step in steps}
    if problem.model != "varx":
        schedules["as published"] = published.schedule
    rows = {key: run(name, draws, schedule=each, cores=1) for key, each in schedules.items()}
    table = pd.DataFrame.from_dict(rows, "index")[["seconds", "min_ess_per_second", "max_rhat"]]
    speed = table.min_ess_per_second
    print(table.assign(relative=speed / speed["default"]).round(3).to_string())


if __name__ == "__main__":
    main(*sys.argv[1:])
