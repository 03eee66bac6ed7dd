"""Do an eye's first visits tell whether it will progress? The recipe beside a straight line.

    python -m experiments.grape_progression GRAPE.csv [VISITS]

The table is the GRAPE panel (Huang et al., Scientific Data 10:520, 2023), one row a visit, with
the columns eye_id, visit, years, mean_sensitivity, sd_sensitivity, iop, age and progressed_md.
Both methods see only each eye's first VISITS visits (3), and neither sees a label.
"""

import sys

import numpy as np
import pandas as pd
from scipy import stats

import bnpts


def area_under_curve(scores: np.ndarray, labels: np.ndarray) -> float:
    """The chance that a progressing eye outranks a stable one."""
    return (1 + np.sign(scores[labels == 1, None] - scores[labels == 0]).mean()) / 2


def main(path: str, visits: str = "3") -> None:
    table = pd.read_csv(path).sort_values(["eye_id", "years"])
    table["iop"] = table.groupby("eye_id").iop.ffill().fillna(table.iop.median())
    early = table.groupby("eye_id").head(int(visits))
    early = early.assign(age=early.groupby("eye_id").age.transform("first"))
    model = bnpts.recipes.trajectories(["mean_sensitivity", "sd_sensitivity"], "age", "iop")
    result = bnpts.fit(model, early, unit="eye_id", time="years", seed=1, progress=False, draws=400)
    ranked = result.progression(response="mean_sensitivity", change=-2, span=2, since="first")
    slopes = early.groupby("eye_id").apply(
        lambda eye: np.polyfit(eye.years, eye.mean_sensitivity, 1)[0]
    )
    eyes = table.groupby("eye_id").agg(label=("progressed_md", "first"), visits=("visit", "size"))
    eyes = eyes.assign(ours=ranked.set_index("eye_id").probability, line=-slopes)
    print(result.verdict)
    for title, part in {
        "All eyes": eyes,
        "Eyes with later visits": eyes[eyes.visits > int(visits)],
    }.items():
        data = part.ours.to_numpy(), part.line.to_numpy(), part.label.to_numpy() == 1

        def gap(ours: np.ndarray, line: np.ndarray, labels: np.ndarray) -> float:
            return area_under_curve(ours, labels) - area_under_curve(line, labels)

        low, high = stats.bootstrap(
            data, gap, paired=True, n_resamples=1000, method="percentile", rng=0
        ).confidence_interval
        ours, line = (area_under_curve(scores, data[2]) for scores in data[:2])
        print(
            f"{title} ({len(part)}, {data[2].sum()} progressed): AUC {ours:.3f} for the recipe, ",
            end="",
        )
        print(f"{line:.3f} for the line; 95% interval of the difference {low:.3f} to {high:.3f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
