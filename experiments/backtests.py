"""Rolling back-tests beside carrying the last value forward.

python -m experiments.backtests               # Gapminder's life expectancy
python -m experiments.backtests CANCER.csv    # columns area, year, cases and population
"""

import pandas as pd

import bnpts
from bnpts import AR1, BetaPIT, LatentSticks, Mixture, Trend, UnitEffect
from bnpts.results.held_out import HeldOut
from experiments.output import Study


def main(study: Study) -> None:
    if not study.inputs:
        table, unit, kernel = (
            bnpts.examples.gapminder(),
            "country",
            bnpts.NormalKernel("life_expectancy"),
        )
        ends, horizon = [1987, 1997, 2007], 2
    else:
        table, unit, kernel = (
            pd.read_csv(study.inputs[0]),
            "area",
            bnpts.PoissonKernel("cases", "population"),
        )
        ends, horizon = [table.year.max() - back for back in (9, 6, 3, 0)], 3
    model = Mixture(LatentSticks(AR1(), BetaPIT()), kernel, [Trend(), UnitEffect()])
    runs = {
        f"up to {end}": bnpts.backtest(
            model,
            table[table.year <= end],
            unit=unit,
            time="year",
            horizon=horizon,
            **study.settings(2000),
        )
        for end in ends
    }
    runs["all"] = HeldOut(pd.concat([run.predictions for run in runs.values()]), unit)
    study.table(
        "scores", pd.concat({name: run.scores for name, run in runs.items()}, names=["window"])
    )


if __name__ == "__main__":
    main(Study.from_command_line(__file__, __doc__))
