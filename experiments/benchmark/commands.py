"""Seconds for each command, on a small and a large table.

    python -m experiments.benchmark.commands

Fits take 4 chains of 100 warm-up sweeps and 100 draws, so what is timed is mostly all the rest.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

import bnpts

CONFIG = Path(__file__).parents[2] / "configs/disease.yaml"
SIZES = {"16 areas x 5 years": (4, 5), "900 areas x 25 years": (30, 25)}
FIT = ["--config", str(CONFIG), "data=cases.csv", "model.effects.0.graph=neighbours.csv"]
COMMANDS = {
    "--help": [],
    "fit": [
        *FIT,
        "--out",
        "run",
        "chains=4",
        "warmup=100",
        "draws=100",
        "model.weights.truncation=16",
    ],
    "resume": ["run"],
    "summary": ["run"],
    "predict": ["run", "--horizon", "3", "--out", "ahead.csv"],
    "compare": ["run", "run/result.nc"],
    "report": ["run"],
    "simulate": [*FIT, "--out", "simulated.csv"],
}


def seconds(command: str, folder: str) -> float:
    began, words = time.perf_counter(), [sys.executable, "-m", "bnpts", command, *COMMANDS[command]]
    subprocess.run(words, cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - began


def main() -> None:
    found = {}
    for size, (side, years) in SIZES.items():
        with tempfile.TemporaryDirectory() as folder:
            bnpts.export(bnpts.examples.disease_map(side, years, seed=7), f"{folder}/cases.csv")
            bnpts.export(bnpts.examples.disease_neighbours(side), f"{folder}/neighbours.csv")
            found[size] = {command: seconds(command, folder) for command in COMMANDS}
    print(pd.DataFrame(found).round(1).to_string())


if __name__ == "__main__":
    main()
