"""Each module's cost a sweep, as a multiple of the plain AR-DP's on the same table.

    python -m experiments.benchmark.additions

Four chains on one core, with a truncation of 16, over 64 sweeps. A table has `side` squared units.
"""

import time

import numpy as np
import pandas as pd
import torch

import bnpts
from bnpts import AR1, BetaPIT, LatentSticks, Mixture, NormalKernel, VARKernel
from bnpts.gibbs import Batch, Scheduler
from bnpts.numerics import random

SIZES = {"36 units x 6 times": (6, 6), "900 units x 20 times": (30, 20)}
SIZE = {"truncation": 16}


def models(side: int) -> dict[str, Mixture]:
    def latent(process=None, transform=None):
        return LatentSticks(process or AR1(), transform or BetaPIT(), **SIZE)

    weights = {
        "AR-DP": latent(),
        "ARMA(2, 1)": latent(bnpts.ARMA(2, 1)),
        "Independent": latent(bnpts.Independent()),
        "ContinuousTime": latent(bnpts.ContinuousTime()),
        "SpaceTime": latent(bnpts.SpaceTime(bnpts.examples.disease_neighbours(side))),
        "PitmanYorPIT": latent(transform=bnpts.PitmanYorPIT()),
        "GeneralBetaPIT": latent(transform=bnpts.GeneralBetaPIT()),
        "BetaARSticks": bnpts.BetaARSticks(**SIZE),
        "SquaredGaussianSticks": bnpts.SquaredGaussianSticks(**SIZE),
        "IndependentDPs": bnpts.IndependentDPs(**SIZE),
        "SharedPlusOwn": bnpts.SharedPlusOwn(**SIZE),
    }
    kernels = {
        "DriftingNormalKernel": bnpts.DriftingNormalKernel("y"),
        "RegressionKernel": bnpts.RegressionKernel("y", "x + z"),
        "MultivariateNormalKernel": bnpts.MultivariateNormalKernel(["y", "x", "z"]),
        "BinomialKernel": bnpts.BinomialKernel("cases", "population"),
        "VARKernel, changing regime": VARKernel(["y", "x"]),
    }
    wide = Mixture(bnpts.DirichletSticks(**SIZE), VARKernel(["y", "x"], lags=3, intercept=True))
    found = {name: Mixture(each, NormalKernel("y")) for name, each in weights.items()}
    found |= {name: Mixture(latent(), each) for name, each in kernels.items()}
    return found | {"VARKernel, 3 lags and intercept": wide}


def milliseconds(model: Mixture, table: pd.DataFrame) -> float:
    model, generator = model.bind(model.read(table, "area", "year", None)), random.seeded(0)
    scheduler = Scheduler(
        model.schedule(), Batch(model.start(4, generator), generator), model.record
    )
    scheduler.run(4, adapt=True)
    began = time.process_time()
    scheduler.run(64)
    return 1000 * (time.process_time() - began) / 64


def main() -> None:
    torch.set_num_threads(1)
    costs = {}
    for size, (side, years) in SIZES.items():
        table = bnpts.examples.disease_map(side, years).eval("y = log(cases / population)")
        table[["x", "z"]] = np.random.default_rng(0).normal(size=(len(table), 2))
        costs[size] = {name: milliseconds(model, table) for name, model in models(side).items()}
    table = pd.DataFrame(costs)
    print(f"AR-DP, ms a sweep:\n{table.iloc[0].round(1).to_string()}\n")
    print((table / table.iloc[0]).round(1).to_string())


if __name__ == "__main__":
    main()
