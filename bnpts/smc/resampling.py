"""Resamplers: log weights (particle, *batch) in, ancestor indices of the same shape out."""

from collections.abc import Callable

import torch
from torch import Generator, Tensor

from bnpts.numerics import random
from bnpts.numerics.indexing import align

Resampler = Callable[[Tensor, Generator], Tensor]


def multinomial(log_weights: Tensor, generator: Generator) -> Tensor:
    """Independent draws."""
    return _invert(log_weights, random.uniform(log_weights, generator))


def stratified(log_weights: Tensor, generator: Generator) -> Tensor:
    """One draw from each of equal strata."""
    return _invert(log_weights, _strata(log_weights, random.uniform(log_weights, generator)))


def systematic(log_weights: Tensor, generator: Generator) -> Tensor:
    """One draw, repeated at equal spacing."""
    return _invert(log_weights, _strata(log_weights, random.uniform(log_weights[0], generator)))


def effective_size(log_weights: Tensor, dim: int = 0) -> Tensor:
    """Kish's effective number of particles."""
    return log_weights.softmax(dim).square().sum(dim).reciprocal()


def descend(particles: Tensor, ancestors: Tensor) -> Tensor:
    """The particles (particle, *batch, *state) that `ancestors` (any, *batch) point to."""
    return particles.gather(0, align(ancestors, particles).expand(-1, *particles.shape[1:]))


def _strata(log_weights: Tensor, offsets: Tensor) -> Tensor:
    ranks = torch.arange(len(log_weights), device=log_weights.device)
    return (align(ranks, log_weights) + offsets) / len(log_weights)


def _invert(log_weights: Tensor, points: Tensor) -> Tensor:
    # The last edge is left out, so neither rounding nor NaN can give an index out of range.
    edges = log_weights.softmax(0)[:-1].cumsum(0).movedim(0, -1).contiguous()
    return torch.searchsorted(edges, points.movedim(0, -1).contiguous(), right=True).movedim(-1, 0)
