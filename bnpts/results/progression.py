"""Who is likely to get worse, how soon, and whose latest visit was unexpected."""

from typing import Literal

import numpy as np
import pandas as pd
from scipy.special import ndtr

from bnpts.data.visits import Visits
from bnpts.errors import InputError
from bnpts.results.draws import Draws
from bnpts.results.patients import Histories, predict, subject_kernel
from bnpts.results.rows import response_number
from bnpts.results.summary import Limit


def progression(
    draws: Draws,
    histories: Histories,
    response: str,
    change: float | None,
    since: Literal["latest", "first"],
    limit: Limit | None,
) -> pd.DataFrame:
    kernel, column = subject_kernel(draws.model), response_number(draws.model, response)
    signed = change is None or (change and np.isfinite(change))
    if since not in ("latest", "first") or not signed or (change is None) == (limit is None):
        raise InputError(
            "Give one of `change`, a signed number such as -3 for a fall, or a level to go `below` "
            "or `above`. `since` is 'latest' or 'first'."
        )
    prediction = predict(draws, histories)
    paths = prediction.course[..., column]
    if limit is None:
        assert change is not None
        limit = Limit(change, np.sign(change))
        paths = paths - (
            paths[..., :1] if since == "latest" else prediction.first[..., column, None]
        )
    crossed = limit.passed(paths)
    crossed[..., 0] &= change is None  # a level may have been crossed already
    within = np.logical_or.accumulate(crossed, axis=2).mean(0)
    steps, likely = (within >= 0.5).argmax(1), within[:, -1] >= 0.5
    times, within = histories.ahead[np.arange(len(steps)), steps] / kernel.time_unit, within[:, 1:]

    latest = prediction.keys.query("step == 0").drop_duplicates(histories.past.unit).iloc[:, :2]
    below = _latest_percentile(draws, histories, column)
    table = latest.assign(
        probability=within[:, -1],
        median_steps=np.where(likely, steps, np.nan),
        median_time=np.where(likely, times, np.nan),
        latest_percentile=below,
        surprise=-np.log2(np.maximum(2 * np.minimum(below, 1 - below), 1e-15)),
        **{f"within_{step}": chances for step, chances in enumerate(within.T, 1)},
    )
    # Among those who are as likely to get there, and as soon, the one who goes further comes first.
    further = limit.direction * np.median(paths[..., -1], axis=0)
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
