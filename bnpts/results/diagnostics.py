"""Whether chains agree, and how much they have learnt."""

import itertools
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats
from numpy.typing import ArrayLike

from bnpts.errors import listing
from bnpts.modules.part import Variable

MAX_RHAT = 1.01
DISAGREEING_RHAT = 1.05
MIN_ESS = 400
MIN_DRAWS = 4


def quantities(
    draws: Mapping[Any, ArrayLike], variables: Iterable[Variable]
) -> dict[str, np.ndarray]:
    """One (chain, draw) array for each scalar in `variables`, named like "coefficient[2004, x]"."""
    found = {}
    for variable in variables:
        values = np.asarray(draws[variable.name], dtype=float)
        columns = np.moveaxis(values.reshape(*values.shape[:2], -1), 2, 0)
        # One response needs no mention.
        axes = [
            pd.Index(labels).astype(str)
            for axis, labels in variable.axes.items()
            if len(labels) > 1 or not axis.startswith("response")
        ]
        for labels, column in zip(itertools.product(*axes), columns, strict=True):
            if (
                variable.symmetric
                and labels
                and axes[0].get_loc(labels[0]) > axes[0].get_loc(labels[1])
            ):
                continue
            found[f"{variable.name}[{', '.join(labels)}]" if labels else variable.name] = column
    return found


def diagnose(named: Mapping[str, np.ndarray], superchain: int = 1) -> pd.DataFrame:
    """Bulk ESS, rank-normalised split R-hat and a status for each quantity.

    Where each `superchain` chains share a start, the R-hat is nested (Margossian et al., 2024). It
    asks that the starts be forgotten, and not that each of thousands of chains be long.
    """
    rows = [_diagnose(draws, superchain) for draws in named.values()]
    table = pd.DataFrame(rows, pd.Index(named, name="quantity"), ["ess", "r_hat"], dtype=float)
    settled = (table.r_hat < MAX_RHAT) & (table.ess >= MIN_ESS)
    cases = [settled, table.r_hat >= DISAGREEING_RHAT]
    return table.assign(status=np.select(cases, ["ok", "chains disagree"], "needs more draws"))


def verdict(table: pd.DataFrame) -> str:
    """The outcome of `diagnose`, in plain words."""
    worst = table.sort_values("r_hat", ascending=False)
    figures = f"worst R-hat {table.r_hat.max():.4f}, smallest ESS {table.ess.min():,.0f}"
    if len(names := worst.index[worst.status == "chains disagree"]):
        return (
            f"NOT CONVERGED: the chains disagree on {listing(names)} ({figures}). Do not rely on "
            "these, or on what depends on them. If more draws do not help, the posterior may have "
            "separate modes, which the chains do not weigh correctly."
        )
    if len(names := worst.index[worst.status != "ok"]):
        return (
            f"Not yet converged: more draws are needed for {listing(names)} ({figures}; the aim "
            f"is under {MAX_RHAT} and at least {MIN_ESS})."
        )
    return f"Converged: {figures}."


def _diagnose(draws: np.ndarray, superchain: int) -> tuple[float, float]:
    if draws.shape[1] < MIN_DRAWS:
        return np.nan, np.nan
    if np.ptp(draws) == 0:  # the same constant in every chain, as a cluster count may be
        return draws.size, 1.0
    if np.ptp(draws, axis=1).max() == 0:
        return len(draws), np.inf
    # A single chain is judged by its two halves.
    chains = draws if len(draws) > 1 else draws[:, : draws.shape[1] // 2 * 2].reshape(2, -1)
    judge = array_stats.rhat
    if superchain > 1:
        judge = partial(array_stats.rhat_nested, superchain_ids=np.arange(len(draws)) // superchain)
    with np.errstate(divide="ignore", invalid="ignore"):
        r_hat = judge(chains)
        if np.isnan(r_hat):  # folding two equally common values leaves a constant
            r_hat = judge(chains, method="z_scale")
        return array_stats.ess(draws), r_hat
