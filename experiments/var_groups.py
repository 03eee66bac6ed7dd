"""The logit stick-breaking VARx on its authors' simulations: `python -m experiments.var_groups`."""

import numpy as np
import pandas as pd
from scipy.special import comb

import bnpts
from bnpts.results.partition import overlaps

RESPONSES = ["y1", "y2", "y3"]


def adjusted_rand(draws: np.ndarray, truth: np.ndarray) -> np.ndarray:
    table = overlaps(draws, truth)
    rows, columns = (comb(table.sum(axis), 2).sum(1) for axis in (2, 1))
    chance = rows * columns / comb(len(truth), 2)
    return (comb(table, 2).sum((1, 2)) - chance) / ((rows + columns) / 2 - chance)


def assess(design: str, draws: int | None = None) -> dict[str, float]:
    """How well the draws recover the groups, and 90% intervals cover 300 new subjects."""
    table, new = (bnpts.examples.var_groups(design, seed=seed) for seed in (0, 1))
    model = bnpts.Mixture(bnpts.LogitSticks("z1 + z2"), bnpts.VARKernel(RESPONSES))
    result = bnpts.fit(
        model, table, unit="subject", time="visit", draws=draws, seed=1, progress=False
    )
    truth = table.groupby("subject").group.first().to_numpy()
    predicted = result.predict(new[new.visit == 1], horizon=9).quantiles.query("step > 0")
    scored = predicted.merge(new.melt(["subject", "visit"], RESPONSES, "response"))
    return {
        "adjusted Rand index": adjusted_rand(result.draws.allocations, truth).mean(),
        "coverage": scored.value.between(scored.lower, scored.upper).mean(),
        "worst R-hat": result.diagnosis.r_hat.max(),
    }


if __name__ == "__main__":
    print(pd.DataFrame({design: assess(design) for design in ("two groups", "moons")}).T.round(3))
