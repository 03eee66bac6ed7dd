"""A back-test beside its baselines."""

import pandas as pd
from matplotlib.ticker import MaxNLocator

from bnpts.results.plots.canvas import Picture, colour, panels, text
from bnpts.results.privacy import FEWEST


def backtest(table: pd.DataFrame, interval: float) -> Picture:
    """A step `ahead` that has too few values to average is left out, unless all have."""
    table = table.assign(coverage=table.value.between(table.lower, table.upper))
    enough = table.groupby(["response", "method", "ahead"]).value.transform("size") >= FEWEST
    by_response = (table[enough] if enough.any() else table).groupby("response", sort=False)
    figure, axes = panels(2 * len(by_response), columns=2, size=(3.8, 2.6))
    for (name, own), score, coverage in zip(by_response, axes[::2], axes[1::2], strict=True):
        for number, (method, rows) in enumerate(own.groupby("method", sort=False), 1):
            means = rows.groupby("ahead")[["crps", "coverage"]].mean()
            score.plot(means.crps, "o-", color=colour(number), label=method)
            coverage.plot(means.coverage, "o-", color=colour(number))
        coverage.axhline(interval, color="0.4", linewidth=0.8, linestyle="--")
        score.set(ylabel=f"CRPS of {text(name)}", ylim=(0, 1.1 * score.get_ylim()[1]))
        coverage.set(ylabel=f"coverage of {interval:.0%} intervals")
    for ax in axes:
        ax.set_xlabel("steps ahead")
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes[0].legend(frameon=False, fontsize=8)
    figure.suptitle("Forecasts of held-out data. A lower CRPS is better", fontsize=10)
    return figure
