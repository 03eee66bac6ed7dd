"""Who is likely to get worse, how soon, and whose latest visit was unexpected."""

from typing import Literal

import numpy as np
import pandas as pd
from scipy.special import ndtr

from bnpts.data.visits import Visits
from bnpts.errors import InputError, listing
from bnpts.results.draws import Draws
from bnpts.results.patients import Histories, predict, subject_kernel


def progression(
    draws: Draws,
    histories: Histories,
    response: str,
    change: float,
    since: Literal["latest", "first"],
) -> pd.DataFrame:
    kernel = subject_kernel(draws.model)
    if response not in kernel.responses:
        raise InputError(f"`response` is one of {listing(kernel.responses)}, not {response!r}.")
    if since not in ("latest", "first") or not (change and np.isfinite(change)):
        raise InputError(
            "`since` is 'latest' or 'first', and `change` a signed number, such as -3 for a fall."
        )
    column, prediction = kernel.responses.index(response), predict(draws, histories)
    paths = prediction.values[..., column]
    reference = paths[..., :1] if since == "latest" else prediction.first[..., column, None]
    crossed = np.sign(change) * (paths[..., 1:] - reference) > abs(change)
    within = np.logical_or.accumulate(crossed, axis=2).mean(0)
    median = np.where(within[:, -1] >= 0.5, (within >= 0.5).argmax(1) + 1.0, np.nan)

    latest = prediction.keys.query("step == 0").drop_duplicates(histories.past.unit).iloc[:, :2]
    below = _latest_percentile(draws, histories, column)
    table = latest.assign(
        probability=within[:, -1],
        median_steps=median,
        median_time=median * kernel.spacing.step,
        latest_percentile=below,
        surprise=-np.log2(np.maximum(2 * np.minimum(below, 1 - below), 1e-15)),
        **{f"within_{step}": chances for step, chances in enumerate(within.T, 1)},
    )
    # Among those who are as likely to get there, and as soon, the one who goes further comes first.
    further = np.sign(change) * np.median(paths[..., -1:] - reference, axis=(0, 2))
    table = table.iloc[np.lexsort([-further, -within.sum(1), -within[:, -1]])]
    return table.set_axis(pd.RangeIndex(1, len(table) + 1, name="rank"))


def _latest_percentile(draws: Draws, histories: Histories, column: int) -> np.ndarray:
    """(subject,): the chance of a value under the latest one, given only the visits before it."""
    kernel, visits = subject_kernel(draws.model), Visits.of(histories.past)
    latest = visits.latest(kernel.responses)[visits.subject]
    result = np.full(len(visits.first), np.nan)
    target = (visits.position == latest) & (latest > 0)
    if not target.any():
        return result
    before = Histories(
        visits.panel.rows(visits.position < latest), visits.panel.rows(target), 1, []
    )
    ahead, observed = predict(draws, before), visits.responses(kernel.responses)[target, column]
    scores = (observed - ahead.means[:, :, 0, column]) / ahead.noise[:, :, 0, column]
    result[visits.subject[target]] = ndtr(scores).mean(0)
    return result
