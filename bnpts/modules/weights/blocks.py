"""The gradient of the weights' likelihood: atoms fixed, allocations summed out."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from bnpts.numerics.buffers import Buffered
from bnpts.numerics.indexing import columns, sum_by
from bnpts.numerics.logspace import exponentiate

FLOOR = 40
"""Weights and densities are floored at exp(-40), so that products don't underflow in float32."""


class Blocks(Buffered):
    """Items padded into equal blocks, each within one group, so that sums are matrix products.

    Args:
        group: (item,).
    """

    group: Tensor
    slots: Tensor
    filled: Tensor
    owner: Tensor
    sizes: Tensor

    def __init__(self, group: np.ndarray, groups: int) -> None:
        super().__init__()
        sizes = np.bincount(group, minlength=groups)
        widths = sizes.max(initial=1), max(1, math.ceil(len(group) / ((sizes > 0).sum() or 1)))
        self.width = int(min(widths, key=lambda width: (-(-sizes // width)).sum() * width))
        owner = np.repeat(np.arange(groups), -(-sizes // self.width))
        rank = np.arange(len(owner)) - np.searchsorted(owner, owner)
        place = rank[:, None] * self.width + np.arange(self.width)
        filled = place < sizes[owner, None]
        order = np.argsort(group, kind="stable")
        slots = order[(np.searchsorted(group[order], owner)[:, None] + place) * filled]
        self.one_each = np.array_equal(owner, np.arange(groups))
        self.in_place = np.array_equal(slots.ravel(), np.arange(len(group)))
        self.keep(group=group, slots=slots.ravel(), filled=filled, owner=owner, sizes=sizes)

    def gradient(self, table: Tensor) -> Callable[[Tensor], Tensor]:
        """The log likelihood's gradient as a function of the weights (chain, group, component)."""
        chains, components, _ = table.shape
        table = table if self.in_place else columns(table, self.slots)
        density = exponentiate(table.float(), 1, FLOOR)[0].view(chains, components, -1, self.width)
        density = density.transpose(1, 2).flatten(0, 1)
        across, filled = density.mT, self.filled.float().repeat(chains, 1)[:, None]

        def gradient(weights: Tensor) -> Tensor:
            weights = weights if self.one_each else weights.index_select(1, self.owner)
            mixed = torch.bmm(weights.view(-1, 1, components), density).clamp_(min=1e-12)
            slope = torch.bmm(filled / mixed, across).view_as(weights)
            return slope if self.one_each else sum_by(slope, self.owner, len(self.sizes))

        return gradient
