"""Fitted levels and risks, for kernels that allocate each row."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import torch

from bnpts.data.panel import Panel
from bnpts.errors import InputError, listing
from bnpts.models.mixture import Mixture
from bnpts.modules.kernels.rows import RowKernel, RowLikelihood
from bnpts.numerics import random
from bnpts.results.draws import Draws
from bnpts.results.new_rows import row_kernel, with_unseen_units
from bnpts.results.summary import describe, heavy_tailed

ROWS_AT_ONCE = 5000


def in_pieces(panel: Panel) -> Iterator[Panel]:
    count = -(-len(panel) // ROWS_AT_ONCE)
    return map(panel.rows, np.array_split(np.arange(len(panel)), count))


def levels(draws: Draws, panel: Panel) -> Iterator[np.ndarray]:
    """(draw, row, response) expected responses or rates, piece by piece."""
    generator = random.seeded(0)
    for model in map(draws.model.on, in_pieces(panel)):
        rows, batches = (
            RowLikelihood.of(model.likelihood),
            draws.for_partitions.complete(model, generator),
        )
        yield torch.cat([rows.levels(state) for state, _ in batches]).numpy()


def fitted(draws: Draws, interval: float) -> pd.DataFrame:
    panel, kernel = with_unseen_units(draws.model), row_kernel(draws.model)
    keys = _marked(kernel, panel)
    if len(kernel.responses) > 1:
        keys = keys.merge(pd.DataFrame({"response": kernel.responses}), how="cross")
        keys["observed"] = panel.known(kernel.responses).ravel()
    figures = []
    for level in (each.reshape(len(each), -1) for each in levels(draws, panel)):
        figures.append(pd.DataFrame(describe(level, interval, median=True)))
        if kernel.counts_events:  # a new cluster's rate may be thousands of times the others'
            figures[-1]["lost"] = heavy_tailed(level, level, rates=True)
    table = keys.join(pd.concat(figures, ignore_index=True))
    if kernel.counts_events:
        table.loc[table.pop("lost") & ~table.observed, ["mean", "sd"]] = np.nan
    return table


def risk(draws: Draws, threshold: float, reference: float | None, interval: float) -> pd.DataFrame:
    kernel, panel = row_kernel(draws.model), with_unseen_units(draws.model)
    if not kernel.counts_events:
        raise InputError("Risk is for counts. For other responses, use `fitted`.")
    if not (reference is None or 0 < reference < np.inf):
        raise InputError(f"`reference` is a positive rate, not {reference!r}.")
    table, rates = _marked(kernel, panel), np.hstack(list(levels(draws, panel)))[..., 0]
    observed = table.observed.to_numpy()
    ratios = rates / (reference or _pooled(rates, kernel.exposure(panel), observed, panel.times))
    for name, values in {"rate": rates, "relative_risk": ratios}.items():
        found = describe(values, interval, median=True)
        # A row without a count may be in a new cluster, whose vague rate would decide its mean.
        table[name] = np.where(observed, found["mean"], found["median"])
        table[f"{name}_lower"], table[f"{name}_upper"] = found["lower"], found["upper"]
    return table.assign(exceedance=(ratios > threshold).mean(0))


def _marked(kernel: RowKernel, panel: Panel) -> pd.DataFrame:
    """The rows' keys, with whether the fit saw each and, for a count, saw only its bounds."""
    keys = panel.keys().assign(observed=kernel.observed(panel))
    if kernel.counts_events:
        keys["censored"] = keys.observed & ~panel.known(kernel.responses)[:, 0]
    return keys


def _pooled(
    rates: np.ndarray, exposure: np.ndarray, observed: np.ndarray, times: np.ndarray
) -> np.ndarray:
    """(draw, row): the mean rate of the observed rows at the row's time, by exposure.

    Pooling the counts themselves would fail where they are censored or all zero. A time with no
    observed row takes the median of its rates.
    """
    weights = np.where(observed, exposure, 0)
    totals = np.stack([np.bincount(times, draw * weights) for draw in rates])
    sizes = np.bincount(times, weights)
    pooled = totals / np.where(sizes > 0, sizes, 1)
    for time in np.unique(times[sizes[times] == 0]):
        pooled[:, time] = np.median(rates[:, times == time], 1)
    return pooled[:, times]


def response_number(model: Mixture, response: str | None) -> int:
    """By default the first."""
    names = model.kernel.responses
    if response not in [None, *names]:
        raise InputError(f"`response` is one of {listing(names)}, not {response!r}.")
    return names.index(response or names[0])
