"""Sums and selections over batches."""

import itertools

import torch
from torch import Tensor


def sum_by(values: Tensor, index: Tensor, size: int) -> Tensor:
    """Sum (chain, row, ...) into (chain, size, ...) by `index`, which is (row,) or (chain, row)."""
    index = index.reshape(*torch.atleast_2d(index).shape, *[1] * (values.ndim - 2))
    values, index = torch.broadcast_tensors(values, index)
    return values.new_zeros(len(values), size, *values.shape[2:]).scatter_add_(1, index, values)


def take(values: Tensor, index: Tensor) -> Tensor:
    """Pick (chain, row, ...) out of (chain, size, ...) by a (chain, row) `index`."""
    trailing = values.shape[2:]
    return values.gather(1, align(index, values).expand(-1, -1, *trailing))


def align(leading: Tensor, target: Tensor) -> Tensor:
    """`leading` with axes appended, so that it broadcasts against `target` from the left."""
    return leading.reshape((*leading.shape, *[1] * (target.ndim - leading.ndim)))


def choose(accepted: Tensor, proposed: Tensor, current: Tensor) -> Tensor:
    """`torch.where`, with `accepted` covering only the leading axes."""
    return torch.where(align(accepted, proposed), proposed, current)


def columns(table: Tensor, index: Tensor) -> Tensor:
    """`table[:, :, index]`. Selecting the columns of a matrix is twice as fast."""
    return table.flatten(0, 1).index_select(1, index).unflatten(0, table.shape[:2])


def accumulate(values: Tensor, dim: int) -> Tensor:
    """`cumsum_`. A CPU does not vectorise that across a short axis, so whole slices are added."""
    if values.numel() < 1500 * values.shape[dim] or values.requires_grad or not values.is_cpu:
        return values.cumsum_(dim)
    for before, current in itertools.pairwise(values.unbind(dim)):
        current.add_(before)
    return values
