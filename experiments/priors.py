"""Prior correlation and cluster counts by time, under the AR-DP and its rivals with alpha = 1.

The correlation is of G[t](A), the mass below the base's mean, which every prior has. Cluster
counts are among 100 rows a time.
"""

import numpy as np
import pandas as pd
import torch

import bnpts
from bnpts import AR1, BetaPIT, LatentSticks, Mixture, NormalGamma, NormalKernel
from bnpts.numerics import random
from bnpts.results.plots.canvas import panels
from experiments.output import Study

TIMES, ROWS, SIZE = 8, 100, {"truncation": 16}
BASE = NormalGamma(0.0, 0.1, 2.0, 1.0)


def models() -> dict[str, Mixture]:
    weights = {
        f"AR-DP, psi = {x}": LatentSticks(AR1(x), BetaPIT(1.0), **SIZE) for x in (-0.9, 0, 0.9)
    }
    weights |= {f"Beta AR, rho = {x}": bnpts.BetaARSticks(1.0, x, **SIZE) for x in (0.01, 0.9)}
    weights |= {
        f"Squared Gaussian, psi = {x}": bnpts.SquaredGaussianSticks(1.0, x, **SIZE)
        for x in (0, 0.9)
    }
    weights["Shared plus own"] = bnpts.SharedPlusOwn(1.0, **SIZE)
    weights["Independent DPs"] = bnpts.IndependentDPs(1.0, **SIZE)
    drifting = Mixture(
        bnpts.DirichletSticks(1.0, **SIZE), bnpts.DriftingNormalKernel("y", BASE, 0.9)
    )
    fixed = {name: Mixture(each, NormalKernel("y", BASE)) for name, each in weights.items()}
    return fixed | {"Drifting atoms, psi = 0.9": drifting}


def describe(model: Mixture, draws: int) -> dict[str, np.ndarray]:
    """By time: the correlation with the first, clusters in use, and those in use so far."""
    model, generator = (
        model.bind(model.read(np.zeros((TIMES, 1)), None, None, None)),
        random.seeded(0),
    )
    state = model.draw_prior(draws, generator)
    weights = model.weights(state)[:, :, model.weights.group].exp()
    mass = (weights * (model.likelihood.expectations(state) < 0)).sum(1)
    picks = torch.multinomial(weights.mT.flatten(0, 1), ROWS, replacement=True, generator=generator)
    used = torch.zeros_like(weights.mT).scatter(2, picks.view(draws, TIMES, ROWS), 1)
    return {
        "correlation with time 1": torch.corrcoef(mass.T)[0].numpy(),
        "clusters": used.sum(2).mean(0).numpy(),
        "clusters so far": used.cummax(1).values.sum(2).mean(0).numpy(),
    }


def main(study: Study) -> None:
    found = {
        name: describe(model, 200 if study.quick else 20_000) for name, model in models().items()
    }
    table = pd.concat({name: pd.DataFrame(x, range(1, TIMES + 1)) for name, x in found.items()})
    figure, axes = panels(3, size=(4, 3.4))
    for ax, column in zip(axes, table, strict=True):
        for name, values in found.items():
            ax.plot(
                range(1, TIMES + 1), values[column], "-" if "AR-DP" in name else "--", label=name
            )
        ax.set(title=column, xlabel="time", ylim=(0, None))
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    study.figure("by_time", figure)
    study.table("by_time", table.rename_axis(["prior", "time"]).query("time in (2, 8)"))


if __name__ == "__main__":
    main(Study.from_command_line(__file__, __doc__))
