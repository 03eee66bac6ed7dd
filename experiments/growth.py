"""Classes of growth curves: simulated ones, and infants' lengths if `smocc` is named."""

import pandas as pd

import bnpts
from experiments.benchmark.problems import real_data
from experiments.output import Study
from experiments.var_groups import adjusted_rand


def recovery(study: Study, seed: int) -> dict[str, float]:
    table = bnpts.examples.growth(seed=seed)
    model = bnpts.recipes.trajectories("bmi", curve="cr(age, df=6)")
    result = bnpts.fit(model, table, unit="child", time="age", **study.settings(200, chains=4))
    truth, labels = table.groupby("child").group.first().to_numpy(), result.draws.partition("vi")
    if not seed:
        study.figure("simulated", result.plot.curves())
    return {
        "adjusted Rand index": adjusted_rand(labels[None], truth)[0],
        "its mean over draws": adjusted_rand(result.draws.allocations, truth).mean(),
        "clusters": labels.max() + 1,
        "worst R-hat": result.diagnosis.r_hat.max(),
    }


def infants(study: Study) -> None:
    table = real_data("smocc_growth/data.csv")
    model = bnpts.recipes.trajectories(
        "height", "sex + birth_weight", curve="cr(log(age + 0.5), df=5)"
    )
    result = bnpts.fit(model, table, unit="child", time="age", **study.settings(500, chains=4))
    print(result.summary())
    study.figure("infants", result.plot.curves())
    study.figure("residuals", result.plot.residuals())
    study.table("odds", result.cluster_odds())
    study.table("profiles", result.cluster_profiles(["gestational_age", "birth_weight", "sex"]))


def main(study: Study) -> None:
    if "smocc" in study.inputs:
        return infants(study)
    found = [recovery(study, seed) for seed in range(1 if study.quick else 5)]
    return study.table("recovery", pd.DataFrame(found).rename_axis("seed"))


if __name__ == "__main__":
    main(Study.from_command_line(__file__, __doc__))
