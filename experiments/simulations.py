"""The three simulations of De Iorio, Favaro, Guglielmi and Ye (2023): 100 units at 4 times.

The paper gives no parameters. Here every cluster is Normal with a standard deviation of 1, and:

1. Independent times: five means 6 apart, with Dirichlet(0.3) weights drawn anew at each time.
2. Two equal clusters at -3 and 3, and everyone stays.
3. Two equal clusters, which units change with probability 1/2, and whose means move.
"""

import numpy as np
import pandas as pd

import bnpts
from bnpts import AR1, BetaPIT, LatentSticks, Mixture, NormalKernel
from bnpts.results.plots.canvas import INK, panels
from experiments.output import Study

UNITS, TIMES, REPLICATES = 100, 4, 5
MOVING = np.array([[-15, 3], [-9, 9], [-3, 15], [-21, 21]])


def independent(rng: np.random.Generator) -> np.ndarray:
    return np.stack([6 * rng.choice(5, UNITS, p=rng.dirichlet([0.3] * 5)) for _ in range(TIMES)])


def staying(rng: np.random.Generator) -> np.ndarray:
    return np.tile([-3, 3], (TIMES, UNITS // 2))


def switching(rng: np.random.Generator) -> np.ndarray:
    return np.take_along_axis(MOVING, rng.integers(2, size=(TIMES, UNITS)), 1)


def main(study: Study) -> None:
    model, rows = Mixture(LatentSticks(AR1(), BetaPIT()), NormalKernel("y")), []
    figure, axes = panels(3, size=(3.3, 2.6), sharex=True)
    for ax, design in zip(axes, (independent, staying, switching), strict=True):
        for seed in range(1 if study.quick else REPLICATES):
            rng = np.random.default_rng(seed)
            result = bnpts.fit(model, rng.normal(design(rng)), **study.settings(1500, chains=8))
            psi, clusters = result.posterior.psi.to_numpy(), result.clusters().cluster.nunique()
            ends = np.quantile(psi, [0.025, 0.975])
            rows.append(
                (design.__name__, seed, psi.mean(), *ends, clusters, result.diagnosis.r_hat.max())
            )
            ax.hist(psi.ravel(), 40, range=(-1, 1), density=True, histtype="step", color=INK)
        ax.set(title=design.__name__, xlabel="psi, one line a data set", yticks=[])
    study.figure("psi", figure)
    columns = ["design", "seed", "psi", "lower", "upper", "clusters", "worst R-hat"]
    study.table("psi", pd.DataFrame(rows, columns=columns).set_index(columns[:2]))


if __name__ == "__main__":
    main(Study.from_command_line(__file__, __doc__))
