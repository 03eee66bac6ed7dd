"""Logit stick-breaking, Dirichlet process and parametric VARx, beside two simple forecasts.

    python -m experiments.var_comparison                                # simulated glaucoma
    python -m experiments.var_comparison VISITS.csv RESPONSE RESPONSE   # with eye_id, visit and age

LPML is of the whole panel. The rest is for each eye's last two visits, held out.
"""

import sys

import numpy as np
import pandas as pd

import bnpts
from bnpts import DirichletSticks, LogitSticks, Mixture, Regression, VARKernel

WEIGHTS = {
    "LSB": LogitSticks("age"),
    "DP": DirichletSticks(),
    "parametric": DirichletSticks(truncation=1),
}


def line_error(table: pd.DataFrame, held: pd.DataFrame) -> float:
    """The MSE of a straight line through each eye's earlier visits, summed over responses."""
    first = table.eye_id.map(held.groupby("eye_id").visit.min())
    past = (
        table[table.visit < first]
        .melt(["eye_id", "visit"], held.response.unique(), "response")
        .dropna()
    )
    lines = {
        key: np.polyfit(own.visit, own.value, min(1, len(own) - 1))
        for key, own in past.groupby(["eye_id", "response"])
    }
    guesses = [
        np.polyval(lines.get((row.eye_id, row.response), [np.nan]), row.visit)
        for row in held.itertuples()
    ]
    return ((held.value - guesses) ** 2).groupby(held.response).mean().sum()


def main(path: str | None = None, *responses: str) -> None:
    table = (
        pd.read_csv(path)
        if path
        else bnpts.examples.glaucoma().rename(columns={"patient": "eye_id"})
    )
    table["age"] = table.groupby("eye_id").age.transform("first")
    kernel = VARKernel(responses or ["md", "rim_area", "rnfl"])
    settings = {
        "unit": "eye_id",
        "time": "visit",
        "draws": 250,
        "chains": 4,
        "seed": 1,
        "progress": False,
    }
    models = {
        name: Mixture(weights, kernel, [Regression("age")]) for name, weights in WEIGHTS.items()
    }
    print(
        bnpts.compare({name: bnpts.fit(model, table, **settings) for name, model in models.items()})
        .round(1)
        .to_string(),
        flush=True,
    )
    held = {
        name: bnpts.backtest(model, table, horizon=2, **settings) for name, model in models.items()
    }
    print(bnpts.compare(held).round(3).to_string())
    print(held["LSB"].scores.loc[["last value"]].round(3).to_string())
    predictions = held["LSB"].predictions.query("method == 'model'")
    print(f"straight line: MSE {line_error(table, predictions):.3f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
