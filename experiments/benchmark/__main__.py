"""bnpts beside its peers, each on one core: `python -m experiments.benchmark [PROBLEM ...]`.

Each sampler fits the same model with the same priors in a process of its own. Speed is the
smallest bulk ESS among the quantities that all have, per second of wall time, compiling and warm-up
included. That leaves out the cluster count, rho and the log likelihood, so each sampler's slowest
quantity is shown beside it. Speed means something only beside a small R-hat. Run nothing else
meanwhile. Linux only.
"""

import argparse
import os

import pandas as pd

from experiments.benchmark.processes import measure

WITHOUT_FILES = ["density", "income", "simulated-map", "simulated-clinic"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    defaults = ["density", "disease", "glaucoma"] if "BNPTS_DATA" in os.environ else WITHOUT_FILES
    peers = ["numpyro", "jags"]
    parser.add_argument("problems", nargs="*", default=defaults)
    parser.add_argument("--peers", nargs="*", default=peers, choices=peers)
    parser.add_argument("--cores", nargs="*", type=int, default=[1], help="for bnpts, 1 first")
    parser.add_argument("--draws", nargs=1, default=[], help="for bnpts, in place of converging")
    arguments = parser.parse_args()
    for problem in arguments.problems:
        rows = [measure("run_bnpts", problem, *arguments.draws, cores=n) for n in arguments.cores]
        rows += [measure(f"run_{peer}", problem) for peer in arguments.peers]
        table = pd.DataFrame(rows).drop(columns="quantities")
        table["first_is_faster_by"] = table.min_ess_per_second[0] / table.min_ess_per_second
        table["first_ends_sooner_by"] = table.seconds / table.seconds[0]
        print(table.round(3).to_string(index=False), flush=True)


if __name__ == "__main__":
    main()
