"""The law of xi[2] given xi[1] = 0.5 and 0.9 under the AR-DP with alpha = 1, beside its formula."""

import itertools

import numpy as np
import pandas as pd
import torch
from scipy import stats

from bnpts import AR1, BetaPIT, LatentSticks, Mixture, NormalKernel
from bnpts.numerics import random
from bnpts.results.plots.canvas import panels
from experiments.output import Study

PSI, FIRST = (-0.9, -0.5, 0.0, 0.5, 0.9), (0.5, 0.9)


def simulate(psi: float, first: float, draws: int) -> np.ndarray:
    model = Mixture(LatentSticks(AR1(psi), BetaPIT(1.0), truncation=2), NormalKernel("y"))
    weights = model.bind(model.read(np.eye(2), None, None, None)).weights
    state = weights.draw_prior(draws, generator := random.seeded(0))
    given = weights.transform.inverse(state, torch.tensor([first]).double(), 0)[..., None]
    state |= weights.project(state | {weights.sticks: given}, generator)
    return weights(state)[:, 0, 1].exp().numpy()


def main(study: Study) -> None:
    figure, axes = panels(10, columns=5, size=(2.3, 2.0), sharex=True)
    grid, rows = np.linspace(0.003, 0.997, 300), []
    for ax, (first, psi) in zip(axes, itertools.product(FIRST, PSI), strict=True):
        drawn = simulate(psi, first, 500 if study.quick else 200_000)
        law, eps = (
            stats.norm(psi * stats.norm.ppf(first), (1 - psi**2) ** 0.5),
            stats.norm.ppf(grid),
        )
        ax.hist(drawn, 50, range=(0, 1), density=True, color="0.8")
        ax.plot(grid, law.pdf(eps) / stats.norm.pdf(eps))
        ax.set_title(f"xi[1] = {first}, psi = {psi}", fontsize=9)
        gap = stats.kstest(stats.norm.ppf(drawn), law.cdf).statistic
        rows.append((first, psi, drawn.mean(), drawn.std(), gap))
    figure.supxlabel("xi[2]: simulated from the modules (grey), and the formula", fontsize=9)
    study.figure("densities", figure)
    study.table("moments", pd.DataFrame(rows, columns=["xi[1]", "psi", "mean", "sd", "CDF gap"]))


if __name__ == "__main__":
    main(Study.from_command_line(__file__, __doc__))
