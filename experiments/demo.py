"""How life expectancy is distributed over 142 countries, 1952-2007: `make demo`."""

import sys
from datetime import datetime
from pathlib import Path

import bnpts
from bnpts import AR1, BetaPIT, LatentSticks, Mixture, NormalKernel


def main() -> None:
    model = Mixture(LatentSticks(AR1(), BetaPIT()), NormalKernel("life_expectancy"))
    out = Path("runs") / f"gapminder-{datetime.now():%Y%m%d-%H%M%S}"
    viewer = Path(sys.executable).with_name("tensorboard")
    print(f"To watch the run: {viewer} --logdir runs", flush=True)
    table = bnpts.examples.gapminder()
    result = bnpts.fit(model, table, unit="country", time="year", seed=1, out=out)
    print(f"\n{result.summary()}\n\nTo see its curves: {viewer} --logdir runs")


if __name__ == "__main__":
    main()
