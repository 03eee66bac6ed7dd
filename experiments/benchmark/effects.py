"""Do the hyperparameters of three effects together converge on a real map?

    python -m experiments.benchmark.effects FOLDER [SEED] [one]

The model is the AR-DP or, with `one`, a single cluster, with `LerouxCAR`, `Trend` and `UnitEffect`
under the default priors. Four chains take 1,000 draws each of the years to 2019.
"""

import sys
import warnings

import bnpts
from experiments.benchmark import problems
from experiments.benchmark.run_bnpts import fit

NAMES = {"area": "unit", "year": "time"}


def main(folder: str, seed: str = "1", clusters: str = "many") -> None:
    warnings.simplefilter("ignore", bnpts.ConvergenceWarning)
    table = problems.real_data(f"{folder}/data.csv").query("year <= 2019 and population > 0")
    edges = problems.real_data(f"{folder}/neighbours.csv")
    weights = bnpts.LatentSticks(bnpts.AR1(), bnpts.BetaPIT())
    model = bnpts.Mixture(
        bnpts.DirichletSticks(truncation=1) if clusters == "one" else weights,
        bnpts.PoissonKernel("cases", "population"),
        [bnpts.LerouxCAR(edges), bnpts.Trend(), bnpts.UnitEffect()],
    )
    problem = problems.Problem("poisson", table.rename(columns=NAMES), 0)
    result, seconds = fit(problem, model, chains=4, draws=1000, seed=int(seed))
    watched = [scalar.entry for effect in model.effects for scalar in effect.scalars()]
    print(f"{folder}, {clusters}, seed {seed}: {seconds:.0f} s")
    print(result.summary(*watched, "n_clusters")[["mean", "ess", "r_hat"]].round(3).to_string())


if __name__ == "__main__":
    main(*sys.argv[1:])
