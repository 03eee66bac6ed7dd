"""Posteriors of the small problems, against long runs of JAGS."""

import json
import math
from pathlib import Path

from experiments.benchmark.run_bnpts import run

REFERENCES = Path(__file__).parents[2] / "tests" / "reference"


def disagreements(name: str, draws: int, **settings: object) -> list[str]:
    """Quantities whose mean is 4 standard errors off, whose sd is 15% off, or with ESS too low."""
    reference = json.loads((REFERENCES / f"{name}.json").read_text())
    found, wrong = run(reference["problem"], draws, **settings)["quantities"], []
    for quantity, expected in reference["quantities"].items():
        got = found[quantity]
        error = abs(got["mean"] - expected["mean"]) / math.hypot(got["mcse"], expected["mcse"])
        # tau2 is too heavy-tailed for its sample standard deviation to settle.
        spread = quantity == "tau2" or abs(got["sd"] / expected["sd"] - 1) < 0.15
        if not (error < 4 and spread and got["ess"] >= 1000):
            wrong.append(f"{quantity}: {got}, expected {expected}")
    return wrong
