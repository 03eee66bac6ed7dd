"""Do chains started with 2 clusters and with 20 agree?

    python -m experiments.benchmark.starts PROBLEM SWEEPS [default]

It uses the peers' priors or, with `default`, the default base measure and truncation.
"""

import sys
import warnings

import bnpts
from experiments.benchmark import problems
from experiments.benchmark.run_bnpts import build, fit

DRAWS = 5000
WATCHED = "n_clusters", "total_log_likelihood"


def main(name: str, sweeps: str, priors: str = "peers") -> None:
    warnings.simplefilter("ignore", bnpts.ConvergenceWarning)
    problem = problems.load(name)
    model = build(problem)
    if priors == "default":
        weights = bnpts.LatentSticks(bnpts.AR1(), bnpts.BetaPIT())
        model = bnpts.Mixture(weights, bnpts.PoissonKernel("y", "exposure"), model.effects)
    thin, init = max(1, int(sweeps) // DRAWS), {"n_clusters": [2, 20] * 4}
    result, seconds = fit(problem, model, chains=8, draws=DRAWS, thin=thin, init=init)
    print(f"{name}, {priors} priors, {DRAWS * thin:,} sweeps in {seconds:.0f} s")
    table = result.summary(*WATCHED)[["ess", "r_hat"]]
    for first, label in enumerate(["mean from 2", "mean from 20"]):
        table[label] = [float(result.posterior[each][first::2].mean()) for each in WATCHED]
    print(table.round(3).to_string())


if __name__ == "__main__":
    main(*sys.argv[1:])
