"""Check a GPU, and find where it starts to win: `python -m experiments.benchmark.cuda`.

With a card, it compares the posteriors of the small problems with their references, and then
chain-sweeps a second with those of one CPU core. Without one, it only counts the operations that a
CUDA graph would hold.
"""

import time
import warnings

import pandas as pd
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import bnpts
from bnpts.data.panel import Panel
from bnpts.gibbs import Batch, Scheduler
from bnpts.numerics import random
from experiments.benchmark import problems
from experiments.benchmark.references import REFERENCES, disagreements
from experiments.benchmark.run_bnpts import build, fit

PROBLEMS = "density", "simulated-map", "simulated-clinic"
CYCLE = 64
"""Sweeps in which every step runs."""


class Count(TorchDispatchMode):
    operations = 0

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        self.operations += not func.is_view
        return func(*args, **kwargs or {})


def operations(name: str) -> float:
    """The mean for a sweep, on the meta device, where any wait for a value raises."""
    problem, generator = problems.load(name), random.seeded(0)
    model = build(problem).bind(Panel.read(problem.table, "unit", "time"))
    state = {key: value.to("meta") for key, value in model.start(2, generator).items()}
    scheduler = Scheduler(model.to("meta").schedule(), Batch(state, generator), model.record)
    with Count() as count:
        scheduler.run(CYCLE)
    return count.operations / CYCLE


def throughput(name: str, chains: int, device: str) -> float:
    """Chain-sweeps a second, over the last chunk."""
    marks = []

    class Clock(bnpts.Callback):
        def on_chunk(self, progress):
            marks.append((progress.sweeps, time.perf_counter()))

    settings = {"chains": chains, "device": device, "cores": 1, "callbacks": [Clock()]}
    fit(problems.load(name), warmup=0, draws=3, thin=2 * CYCLE, **settings)
    (before, began), (after, ended) = marks[-2:]
    return chains * (after - before) / (ended - began)


def main() -> None:
    warnings.simplefilter("ignore", bnpts.ConvergenceWarning)
    print("Operations a sweep:", {name: round(operations(name)) for name in PROBLEMS}, flush=True)
    if not torch.cuda.is_available():
        raise SystemExit("There is no CUDA device, so nothing else was measured.")
    print(torch.cuda.get_device_name())
    for path in sorted(REFERENCES.glob("*.json")):
        wrong = disagreements(path.stem, 1000, device="cuda", chains=256)
        print(path.stem, *wrong or ["agrees with its reference"], flush=True)
    for name in PROBLEMS:
        best = max(throughput(name, chains, "cpu") for chains in (16, 64))
        sizes = [4**power for power in range(1, 7)]
        table = pd.DataFrame({"cuda": [throughput(name, n, "cuda") for n in sizes]}, sizes)
        table["over one core at its best"] = table.cuda / best
        print(table.rename_axis(f"{name}, chains").round(1).to_string(), flush=True)


if __name__ == "__main__":
    main()
