"""Users' jobs, with every setting left alone: `python -m experiments.benchmark.jobs [JOB ...]`.

Each unit's last two visits are held out, though it keeps its first two. They are forecast by the
recipe and by the standard tools, and scored by the weighted interval score (Bracher et al., 2021),
which is close to the CRPS. `ratio` is the score over the best peer's, and `se` its standard error
over units.
"""

import sys
import time
import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd

import bnpts
from experiments.benchmark.forecasters import FORECASTERS
from experiments.benchmark.problems import real_data

INTERVALS = 0.5, 0.8, 0.9, 0.95


@dataclass
class Job:
    """`table` has the columns `unit` and `time`."""

    table: pd.DataFrame
    responses: list[str]
    baseline: str | None = None

    def split(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        table = self.table.sort_values(["unit", "time"], ignore_index=True)
        units = table.groupby("unit")
        held = units.cumcount() > np.maximum(units.time.transform("size") - 3, 1)
        return table[~held], table[held].dropna(subset=self.responses).reset_index(drop=True)

    def fit(self, table: pd.DataFrame, **settings) -> bnpts.Result:
        model = bnpts.recipes.trajectories(self.responses, baseline=self.baseline)
        settings = {"seed": 1, "progress": False} | settings
        return bnpts.fit(model, table, unit="unit", time="time", **settings)


def eyes(folder: str, responses: list[str]) -> Job:
    table = real_data(f"{folder}/data.csv").rename(columns={"eye_id": "unit", "years": "time"})
    table = table.drop_duplicates(["unit", "time"])
    table["age"] = table.groupby("unit").age.transform("first")
    return Job(table[["unit", "time", "age", *responses]], responses, "age")


def countries(response: str) -> Job:
    table = bnpts.examples.gapminder().rename(columns={"country": "unit", "year": "time"})
    table["log_income"] = np.log(table.gdp_per_capita)
    return Job(table[["unit", "time", response]], [response])


def infants() -> Job:
    table = real_data("smocc_growth/data.csv").rename(columns={"child": "unit", "age": "time"})
    table = table.dropna(subset="height_z").drop_duplicates(["unit", "time"])
    return Job(table[["unit", "time", "height_z"]], ["height_z"])


JOBS = {
    "countries": lambda: countries("life_expectancy"),
    "incomes": lambda: countries("log_income"),
    "infants": infants,
    "grape": lambda: eyes("grape_glaucoma", ["mean_sensitivity", "sd_sensitivity"]),
    "uwhvf": lambda: eyes("uwhvf_visual_fields", ["mtd", "psd"]),
}


def judge(y: np.ndarray, median: np.ndarray, bounds: dict) -> pd.DataFrame:
    """A row for each held-out value. `bounds` are (lower, upper) by interval."""
    total = abs(y - median) / 2
    for level, (lower, upper) in bounds.items():
        total += (1 - level) / 2 * (upper - lower) + (lower - y).clip(0) + (y - upper).clip(0)
    covered = (bounds[0.9][0] <= y) & (y <= bounds[0.9][1])
    score = total / (len(bounds) + 0.5)
    return pd.DataFrame({"score": score, "mse": (y - median) ** 2, "coverage": covered})


def compare(job: Job, result: bnpts.Result) -> pd.DataFrame:
    (kept, held), scores = job.split(), {}
    ours = {p: result.forecast(table=held[["unit", "time"]], interval=p) for p in INTERVALS}
    for response in job.responses:
        y, found = held[response].to_numpy(), {}
        for method, forecaster in FORECASTERS.items():
            draws = forecaster(kept, held, response)
            bounds = {p: np.quantile(draws, [(1 - p) / 2, (1 + p) / 2], 0) for p in INTERVALS}
            found[method] = judge(y, np.median(draws, 0), bounds)
        best = min(found.values(), key=lambda table: table.score.mean()).score
        own = {p: table[table.response == response] for p, table in ours.items()}
        bounds = {p: table[["lower", "upper"]].to_numpy().T for p, table in own.items()}
        found["bnpts"] = judge(y, own[0.9]["median"].to_numpy(), bounds)
        for method, table in found.items():
            gaps, ratio = (
                (table.score - best).groupby(held.unit).sum(),
                table.score.sum() / best.sum(),
            )
            se = gaps.std() * len(gaps) ** 0.5 / best.sum()
            scores[response, method] = {**table.mean(), "ratio": ratio, "se": se}
    return pd.DataFrame(scores).T


def main(*names: str) -> None:
    warnings.simplefilter("ignore", bnpts.ConvergenceWarning)
    for name in names or JOBS:
        job, start = JOBS[name](), time.perf_counter()
        result = job.fit(job.split()[0])
        print(f"\n{name}: {time.perf_counter() - start:.0f} s. {result!r}")
        print(compare(job, result).round(3).to_string(), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
