"""Whether chains agree, and how much they have learnt."""

import itertools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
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
CROWDED = 0.1
"""The share of draws using the last component above which a truncation is too low."""


class Status(StrEnum):
    """Of one quantity, as the `status` column shows it, or of a whole fit. From best to worst."""

    CONVERGED = "ok"
    NOT_YET = "needs more draws"
    CHAINS_DISAGREE = "chains disagree"


@dataclass(frozen=True)
class Assessment:
    """Whether a fit can be trusted. Code decides from the fields, and `str` gives the verdict.

    Args:
        status: the worst of any quantity.
        names: the quantities that have that status, by falling R-hat.
        r_hat, ess: the worst of any quantity.
        crowded: the share of draws that use the last of the `truncation` components.
        interrupted_after: the sweeps of sampling, if the run was cut short.
    """

    status: Status
    names: tuple[str, ...]
    r_hat: float
    ess: float
    truncation: int
    crowded: float
    interrupted_after: int | None

    @property
    def converged(self) -> bool:
        return self.status is Status.CONVERGED

    @property
    def truncation_limited(self) -> bool:
        return self.crowded > CROWDED and self.truncation > 1

    @property
    def interrupted(self) -> bool:
        return self.interrupted_after is not None

    def __str__(self) -> str:
        words = self._convergence()
        if self.truncation_limited:
            words += (
                f" The last of the {self.truncation} components is in use in {self.crowded:.0%} of "
                "draws, so the truncation limits the clusters."
            )
        if self.interrupted:
            words += f" It was interrupted after {self.interrupted_after:,} sweeps."
        return words

    def _convergence(self) -> str:
        names = listing(self.names)
        figures = f"worst R-hat {self.r_hat:.4f}, smallest ESS {self.ess:,.0f}"
        if self.status is Status.CHAINS_DISAGREE:
            return (
                f"NOT CONVERGED: the chains disagree on {names} ({figures}). Do not rely on these, "
                "or on what depends on them. If more draws do not help, the posterior may have "
                "separate modes, which the chains do not weigh correctly."
            )
        if self.status is Status.NOT_YET:
            return (
                f"Not yet converged: more draws are needed for {names} ({figures}; the aim is "
                f"under {MAX_RHAT} and at least {MIN_ESS})."
            )
        return f"Converged: {figures}."


def identified(values: np.ndarray, variable: Variable) -> np.ndarray:
    """Draws of an effect less their mean, which the data cannot tell from the atoms' level."""
    axes = tuple(range(2, values.ndim))
    return values - values.mean(axes, keepdims=True) if variable.centred else values


def quantities(
    draws: Mapping[Any, ArrayLike], variables: Iterable[Variable]
) -> dict[str, np.ndarray]:
    """One (chain, draw) array for each scalar in `variables`, named like "coefficient[2004, x]"."""
    found = {}
    for variable in variables:
        values = identified(np.asarray(draws[variable.name], dtype=float), variable)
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
    status = np.select(cases, [Status.CONVERGED, Status.CHAINS_DISAGREE], Status.NOT_YET)
    return table.assign(status=status)


def assess(
    table: pd.DataFrame,
    truncation: int = 1,
    crowded: float = 0.0,
    interrupted_after: int | None = None,
) -> Assessment:
    """The outcome of `diagnose` for the fit as a whole."""
    status = max(map(Status, table.status), key=list(Status).index, default=Status.CONVERGED)
    ranked = table.sort_values("r_hat", ascending=False)
    names = tuple(ranked.index[ranked.status == status])
    r_hat, ess = float(table.r_hat.max()), float(table.ess.min())
    return Assessment(status, names, r_hat, ess, truncation, crowded, interrupted_after)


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
