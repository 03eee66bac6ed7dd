"""Which of the fit's clusters an item belongs to, without using component labels."""

import numpy as np
import pandas as pd
import torch

from bnpts.models.mixture import Mixture
from bnpts.numerics import random
from bnpts.results.draws import Draws
from bnpts.results.partition import Loss, overlaps

NEW = 0
"""The number of the cluster that holds none of the fitted items. The others count from 1."""


def cluster_shares(draws: Draws, loss: Loss) -> torch.Tensor:
    """(draw, component, cluster): how each component's fitted items divide, with `NEW` first."""
    shared = overlaps(draws.allocations, draws.partition(loss), draws.model.components)
    shared = np.concatenate([~shared.any(2, keepdims=True), shared], 2)
    return torch.from_numpy(shared / shared.sum(2, keepdims=True))


def probabilities(draws: Draws, model: Mixture, loss: Loss) -> np.ndarray:
    """(item, cluster) for the items attached to `model`, with `NEW` as the first cluster.

    In each draw an item joins a component, and then counts as one of that component's fitted
    items, picked at random.
    """
    shares = cluster_shares(draws, loss)
    total, start = shares.new_zeros(len(model.items), shares.shape[2]), 0
    for _, log_joint in draws.for_partitions.complete(model, random.seeded(0)):
        chances = log_joint.softmax(1).double()
        total += chances.flatten(0, 1).T @ shares[start : start + len(chances)].flatten(0, 1)
        start += len(chances)
    return total.numpy() / start


def membership(draws: Draws, model: Mixture, loss: Loss) -> pd.DataFrame:
    """The same as a tidy table."""
    chances = probabilities(draws, model, loss)
    table = model.item_keys().merge(pd.DataFrame({"cluster": range(chances.shape[1])}), how="cross")
    return table.assign(probability=chances.ravel())
