"""The simple forecasts that a model must beat."""

import numpy as np
import pandas as pd
from scipy import stats

MOMENT = "<moment>"
"""The column of each value's time on the calendar's line."""


def last_value(found: pd.DataFrame, past: pd.DataFrame, interval: float) -> pd.DataFrame:
    """A Normal about each unit's last value, as wide as such forecasts' errors were in the past.

    For a rate, that is the Poisson noise of both counts plus a relative error.
    """
    keys = [found.columns[0], "response"]
    past = past.dropna(subset="value").drop_duplicates([*keys, "step"]).sort_values("step")
    last = past.groupby(keys, observed=True).last()[["step", "value"]].add_prefix("last_")
    table = found.join(last, on=keys).query("step > last_step")
    variance = pd.Series(np.nan, table.index)
    for (response, lag), cells in table.groupby(["response", table.step - table.last_step]):
        own = past[past.response == response]
        reach = int(max(1, min(lag, (own.groupby(keys[0], observed=True).step.agg(np.ptp)).max())))
        pairs = own.merge(
            own.assign(step=own.step + reach), on=[keys[0], "step"], suffixes=("", "_before")
        )
        squares = (pairs.value - pairs.value_before) ** 2
        if cells.exposure.isna().all():
            variance[cells.index] = squares.mean() * lag / reach
        else:
            excess = (squares - (pairs.value + pairs.value_before) / pairs.exposure).sum() / (
                pairs.value_before**2
            ).sum()
            noise = (2 * cells.last_value + 1 / cells.exposure) / cells.exposure
            variance[cells.index] = noise + max(excess, 0) * lag / reach * cells.last_value**2
    return _scored(table, table.last_value, variance, interval)[found.columns]


def own_line(found: pd.DataFrame, past: pd.DataFrame, interval: float) -> pd.DataFrame:
    """Each unit's least-squares line, or its level, with the pooled residual variance."""
    keys, past = [found.columns[0], "response"], past.dropna(subset="value")
    units = past.groupby(keys, observed=True)[[MOMENT, "value"]]
    x, y = (past[[MOMENT, "value"]] - units.transform("mean")).to_numpy().T
    sums = past.assign(n=1, xx=x * x, xy=x * y, yy=y * y).groupby(keys, observed=True)
    lines = sums[["n", "xx", "xy", "yy"]].sum().join(units.mean().add_prefix("mean_"))
    lines["xx"] = lines.xx.replace(0, np.inf)
    lines["slope"] = lines.xy / lines.xx
    squares, dof = lines.yy - lines.slope * lines.xy, lines.n - 1 - np.isfinite(lines.xx)
    noise = squares.groupby("response").sum() / dof.groupby("response").sum()
    table = found.join(lines, on=keys, how="inner")
    distance = table[MOMENT] - table[f"mean_{MOMENT}"]
    variance = table.response.map(noise) * (1 + 1 / table.n + distance**2 / table.xx)
    centre = table.mean_value + table.slope * distance
    return _scored(table, centre, variance.where(np.isfinite(variance)), interval)[found.columns]


def _scored(
    table: pd.DataFrame, centre: pd.Series, variance: pd.Series, interval: float
) -> pd.DataFrame:
    law = stats.norm(centre, np.sqrt(variance))
    z, (lower, upper) = (table.value - centre) / law.std(), law.interval(interval)
    crps = law.std() * (z * (2 * stats.norm.cdf(z) - 1) + 2 * stats.norm.pdf(z) - np.pi**-0.5)
    log_score = law.logpdf(table.value) - np.log(table.exposure.fillna(1))
    return table.assign(median=centre, lower=lower, upper=upper, crps=crps, log_score=log_score)
