"""The logit stick-breaking VARx on its authors' simulations: `python -m experiments.var_groups`."""

import numpy as np
import pandas as pd
from scipy.special import comb

import bnpts
from bnpts.results.partition import overlaps
from experiments.output import Study

RESPONSES = ["y1", "y2", "y3"]


def adjusted_rand(draws: np.ndarray, truth: np.ndarray) -> np.ndarray:
    table = overlaps(draws, truth)
    rows, columns = (comb(table.sum(axis), 2).sum(1) for axis in (2, 1))
    chance = rows * columns / comb(len(truth), 2)
    return (comb(table, 2).sum((1, 2)) - chance) / ((rows + columns) / 2 - chance)


def assess(design: str, **settings: object) -> dict[str, float]:
    """How well the draws recover the groups, and 90% intervals cover 300 new subjects."""
    table, new = (bnpts.examples.var_groups(design, seed=seed) for seed in (0, 1))
    model = bnpts.Mixture(bnpts.LogitSticks("z1 + z2"), bnpts.VARKernel(RESPONSES))
    result = bnpts.fit(
        model, table, unit="subject", time="visit", **{"seed": 1, "progress": False} | settings
    )
    truth = table.groupby("subject").group.first().to_numpy()
    predicted = result.predict(new[new.visit == 1], horizon=9).quantiles.query("step > 0")
    scored = predicted.merge(new.melt(["subject", "visit"], RESPONSES, "response"))
    return {
        "adjusted Rand index": adjusted_rand(result.draws.allocations, truth).mean(),
        "coverage": scored.value.between(scored.lower, scored.upper).mean(),
        "worst R-hat": result.diagnosis.r_hat.max(),
    }


def main(study: Study) -> None:
    found = {design: assess(design, **study.settings(1000)) for design in ("two groups", "moons")}
    study.table("recovery", pd.DataFrame(found).T.rename_axis("design"))


if __name__ == "__main__":
    main(Study.from_command_line(__file__, __doc__))
