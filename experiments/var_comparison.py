"""Logit stick-breaking, Dirichlet process and parametric VARx, beside two simple forecasts.

    python -m experiments.var_comparison                                # simulated glaucoma
    python -m experiments.var_comparison VISITS.csv RESPONSE RESPONSE   # with eye_id, visit and age

LPML is of the whole panel. The rest is for each eye's last two visits, held out.
"""

import numpy as np
import pandas as pd

import bnpts
from bnpts import DirichletSticks, LogitSticks, Mixture, Regression, VARKernel
from experiments.output import Study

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


def main(study: Study) -> None:
    path, *responses = study.inputs or [None, "md", "rim_area", "rnfl"]
    table = (
        pd.read_csv(path)
        if path
        else bnpts.examples.glaucoma().rename(columns={"patient": "eye_id"})
    )
    table["age"] = table.groupby("eye_id").age.transform("first")
    settings = study.settings(250, chains=4, unit="eye_id", time="visit")
    models = {
        name: Mixture(each, VARKernel(responses), [Regression("age")])
        for name, each in WEIGHTS.items()
    }
    results = {name: bnpts.fit(model, table, **settings) for name, model in models.items()}
    study.table("lpml", bnpts.compare(results))
    held = {
        name: bnpts.backtest(model, table, horizon=2, **settings) for name, model in models.items()
    }
    scores = {name: each.scores.loc["model"] for name, each in held.items()}
    scores["last value"] = held["LSB"].scores.loc["last value"]
    scores["a line"] = {
        "mse": line_error(table, held["LSB"].predictions.query("method == 'model'"))
    }
    study.table("held_out", pd.DataFrame(scores).T.rename_axis("method"))
    study.figure("patient", results["LSB"].plot.patient(table.eye_id.mode()[0]))
    study.figure("coclustering", results["LSB"].plot.coclustering())


if __name__ == "__main__":
    main(Study.from_command_line(__file__, __doc__))
