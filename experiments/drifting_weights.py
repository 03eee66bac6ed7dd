"""One-step forecasts where weights drift, under the AR-DP and its rivals.

Each data set has 100 rows at 11 times, from three Normals 4 apart. Their log weights take random
steps with a standard deviation of 0.4, as none of the priors assumes. The last time is held out.
"""

import numpy as np
import pandas as pd
from scipy.special import softmax

import bnpts
from bnpts import AR1, BetaPIT, LatentSticks, Mixture, NormalKernel
from bnpts.results.plots.canvas import INK, panels
from experiments.output import Study

ROWS, TIMES, REPLICATES = 100, 11, 10
WEIGHTS = {
    "AR-DP": LatentSticks(AR1(), BetaPIT()),
    "one pooled DP": bnpts.DirichletSticks(),
    "independent DPs": bnpts.IndependentDPs(),
    "independent weights, shared atoms": LatentSticks(bnpts.Independent(), BetaPIT()),
    "Beta autoregression": bnpts.BetaARSticks(),
    "squared Gaussian": bnpts.SquaredGaussianSticks(),
}


def simulate(seed: int) -> np.ndarray:
    rng = np.random.default_rng(seed)
    weights = softmax(rng.normal(0, 0.4, (TIMES, 3)).cumsum(0), 1)
    return rng.normal([4 * rng.choice(3, ROWS, p=each) for each in weights])


def main(study: Study) -> None:
    scores = {}
    for seed in range(2 if study.quick else REPLICATES):
        for name, weights in WEIGHTS.items():
            model, settings = Mixture(weights, NormalKernel("y")), study.settings(300, chains=4)
            held = bnpts.backtest(model, simulate(seed), horizon=1, **settings)
            scores[name, seed] = held.scores.log_score["model"]
    table = pd.Series(scores).unstack(0)[list(WEIGHTS)]
    gaps = table.sub(table["AR-DP"], axis=0)
    summary = {"log score": table.mean(), "less the AR-DP's": gaps.mean(), "se": gaps.sem()}
    study.table(
        "log_score", pd.DataFrame(summary | {"AR-DP wins": (gaps < 0).sum()}).rename_axis("prior")
    )
    figure, (ax,) = panels(size=(7, 2.6))
    ax.axvline(0, color="0.6", linestyle=":")
    for name in list(WEIGHTS)[:0:-1]:
        ax.plot(gaps[name], [name] * len(gaps), "o", color=INK, alpha=0.5)
    ax.set_xlabel("log score a row, less the AR-DP's: one point a data set")
    study.figure("log_score", figure)


if __name__ == "__main__":
    main(Study.from_command_line(__file__, __doc__))
