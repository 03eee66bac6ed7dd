"""How the weights' covariates change the odds of belonging to each cluster."""

import copy

import numpy as np
import pandas as pd
import torch

from bnpts.data.panel import Panel
from bnpts.data.table import holds_numbers
from bnpts.errors import InputError
from bnpts.results.draws import Draws
from bnpts.results.membership import cluster_shares
from bnpts.results.partition import Loss
from bnpts.results.summary import describe

MOST_ITEMS = 200
"""How many the other covariates are averaged over."""


def odds(draws: Draws, loss: Loss, interval: float) -> pd.DataFrame:
    weights, items = copy.deepcopy(draws.model.weights), draws.model.items
    if not weights.covariates:
        raise InputError("These weights have no covariates. Fit LogitSticks, or give `baseline`.")
    shares = cluster_shares(draws, loss)[..., 1:]
    some = items.rows(np.random.default_rng(0).permutation(len(items))[:MOST_ITEMS])

    def chances(name: str, value: object) -> np.ndarray:
        """(draw, cluster), were every item's `name` that value."""
        weights.attach(some.assign({name: value}))
        states = draws.for_partitions.batches(len(some))
        mean = torch.cat([weights(state).exp().mean(2) for state in states])
        return (mean[..., None] * shares).sum(1).clamp(1e-12, 1 - 1e-12).numpy()

    pieces = []
    for name in weights.covariates:
        first, *others = _values(items, name)
        before = chances(name, first)
        for other in others:
            after = chances(name, other)
            ratio = describe(after / (1 - after) * (1 - before) / before, interval, median=True)
            table = {"cluster": np.arange(shares.shape[2]) + 1, "covariate": name}
            table |= {"from": first, "to": other}
            table |= {"probability_from": before.mean(0), "probability_to": after.mean(0)}
            table |= {
                "odds_ratio": ratio["median"],
                "lower": ratio["lower"],
                "upper": ratio["upper"],
            }
            pieces.append(pd.DataFrame(table))
    if not pieces:
        raise InputError("The weights' covariates are the same for every item.")
    return pd.concat(pieces).sort_values("cluster", kind="stable", ignore_index=True)


def _values(items: Panel, name: str) -> list[object]:
    """A category's levels. Or a number's quartiles, and its ends where those are equal."""
    if not holds_numbers(raw := items.column(name)):
        return list(raw.astype("category").cat.remove_unused_categories().cat.categories)
    low, lower, upper, high = np.quantile(items.numbers(name), [0, 0.25, 0.75, 1], method="nearest")
    return list(np.unique([lower, upper] if lower < upper else [low, high]))
