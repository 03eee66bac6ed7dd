"""Posteriors of small simulated problems, against long runs of JAGS."""

import json
import math
from pathlib import Path

import pytest

from experiments.benchmark.run_bnpts import run

REFERENCES = Path(__file__).parents[1] / "reference"


@pytest.mark.parametrize(
    "name", ["small-normal", "small-regression", "small-poisson", "small-varx"]
)
def test_the_posterior_matches_jags(name):
    reference = json.loads((REFERENCES / f"{name}.json").read_text())
    found = run(reference["problem"], draws=2500 if name != "small-varx" else 600)["quantities"]
    for quantity, expected in reference["quantities"].items():
        got = found[quantity]
        assert got["ess"] >= 1000, quantity
        assert abs(got["mean"] - expected["mean"]) < 4 * math.hypot(
            got["mcse"], expected["mcse"]
        ), quantity
        if quantity != "tau2":  # too heavy-tailed for its sample standard deviation to settle
            assert got["sd"] == pytest.approx(expected["sd"], rel=0.15), quantity
