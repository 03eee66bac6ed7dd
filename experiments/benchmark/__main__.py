"""bnpts beside its peers, each on one core: `python -m experiments.benchmark [PROBLEM ...]`.

Each sampler fits the same model with the same priors in a process of its own. Speed is the
smallest bulk ESS among the quantities that all have, per second of wall time, compiling and warm-up
included. It means something only beside a small R-hat. Run nothing else meanwhile. Linux only.
"""

import argparse
import json
import os
import subprocess
import sys

import pandas as pd


def measure(sampler: str, problem: str) -> dict[str, object]:
    core = min(os.sched_getaffinity(0))
    with subprocess.Popen(
        [sys.executable, "-m", f"experiments.benchmark.run_{sampler}", problem],
        stdout=subprocess.PIPE,
        env=os.environ | {"OMP_NUM_THREADS": "1"},
        preexec_fn=lambda: os.sched_setaffinity(0, {core}),
    ) as process:
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{sampler} failed on {problem}.")
    found = json.loads(printed)
    del found["quantities"]
    return found | {"peak_mb": usage.ru_maxrss / 1024}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="*", default=["density"])
    parser.add_argument("--peers", nargs="*", default=["numpyro"], choices=["numpyro", "jags"])
    arguments = parser.parse_args()
    for problem in arguments.problems:
        table = pd.DataFrame(measure(sampler, problem) for sampler in ["bnpts", *arguments.peers])
        table["bnpts_is_faster_by"] = table.min_ess_per_second[0] / table.min_ess_per_second
        print(table.round(3).to_string(index=False), flush=True)


if __name__ == "__main__":
    main()
