"""What users would forecast a unit with instead. Each returns (draw, held-out row)."""

from functools import partial

import numpy as np
import pandas as pd
from scipy import optimize, special, stats

DRAWS = 2000
NORMAL = stats.norm.ppf((np.arange(DRAWS)[:, None] + 0.5) / DRAWS)
NODES, WEIGHTS = np.polynomial.hermite_e.hermegauss(5)


def last_value(kept: pd.DataFrame, held: pd.DataFrame, response: str) -> np.ndarray:
    """A Normal as wide as this rule's past errors."""
    series = kept.dropna(subset=response).groupby("unit")[response]
    ahead = held.groupby("unit").cumcount().to_numpy()
    variance = np.array([(series.diff(k + 1) ** 2).mean() for k in range(ahead.max() + 1)])
    variance = np.nan_to_num(variance, nan=np.nanmax(variance))[ahead]
    return held.unit.map(series.last()).to_numpy() + NORMAL * np.sqrt(variance)


def kalman(kept: pd.DataFrame, held: pd.DataFrame, response: str, *, rich: bool) -> np.ndarray:
    """`y(t) = level + slope t + walk Brownian(t) + noise`, by maximum likelihood on 1,000 units.

    Without `rich` there is no walk, which leaves the linear mixed model of nlme and lme4. With it,
    each unit's walk and noise also have a log-Normal factor of their own, on five points.
    """
    kept = kept.dropna(subset=response)
    centre, spread = kept[response].mean(), kept[response].std()
    step = kept.groupby("unit").time.diff().median()
    wide = kept.assign(visit=kept.groupby("unit").cumcount()).pivot(index="unit", columns="visit")
    y = (wide[response].to_numpy(float).T - centre) / spread
    times = wide.time.to_numpy(float).T / step
    gaps = np.nan_to_num(np.diff(times, axis=0, prepend=times[:1]))
    nodes, weights = (
        (NODES[:, None], WEIGHTS[:, None]) if rich else (np.zeros((1, 1)), np.ones((1, 1)))
    )

    def variances(p: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        own = np.exp(np.exp(p[7]) * nodes)
        return (rich * np.exp(p[5]) * own) ** 2, (np.exp(p[6]) * own) ** 2

    def run(p: np.ndarray, units: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
        (walk, noise), (a, b) = variances(p), np.exp(p[2:4])
        ones = np.ones((len(nodes), len(units)))
        m, s, mm, ms, ss = (
            x * ones for x in (p[0], p[1] / 10, a * a, np.tanh(p[4]) * a * b, b * b)
        )
        log_weight = np.log(weights / weights.sum()) * ones
        for value, gap in zip(y[:, units], gaps[:, units], strict=True):
            m, mm, ms = m + gap * s, mm + gap * (2 * ms + gap * ss + walk), ms + gap * ss
            seen, error = value == value, np.nan_to_num(value - m)
            gain = seen / (mm + noise)
            log_weight -= 0.5 * (seen * np.log(mm + noise) + error**2 * gain)
            m, s = m + mm * gain * error, s + ms * gain * error
            mm, ms, ss = mm - mm * mm * gain, ms - mm * ms * gain, ss - ms * ms * gain
        return log_weight, [m, s, mm, ms, ss]

    rng = np.random.default_rng(0)
    some, start = rng.permutation(y.shape[1])[:1000], np.array([0, 0, 0, -3, 0, -2, -1.5, -1])
    p = optimize.minimize(
        lambda p: (
            (0.02 * np.square(p - start).sum() - special.logsumexp(run(p, some)[0], 0).sum())
            / len(some)
        ),
        start,
        method="L-BFGS-B",
        bounds=[(x - 7, x + 7) for x in start],
    ).x

    rows = wide.index.get_indexer(held.unit)
    log_weight, (m, s, mm, ms, ss) = run(p, rows)
    gap, (walk, noise) = held.time.to_numpy() / step - np.nanmax(times, 0)[rows], variances(p)
    mean, variance = m + gap * s, mm + gap * (2 * ms + gap * ss + walk) + noise
    edges = special.softmax(log_weight, 0).cumsum(0)[:-1]
    node = (rng.random((DRAWS, 1, len(rows))) > edges).sum(1)
    mean, variance = (np.take_along_axis(x, node, 0) for x in (mean, variance))
    return centre + spread * (mean + np.sqrt(variance) * NORMAL)


FORECASTERS = {
    "last value": last_value,
    "mixed model": partial(kalman, rich=False),
    "local trend": partial(kalman, rich=True),
}
