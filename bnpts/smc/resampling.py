"""Resamplers: log weights (particle, *batch) in, ancestor indices of the same shape out.

None picks a particle of zero weight while another has any.
"""

from collections.abc import Callable

import torch
from torch import Generator, Tensor

from bnpts.numerics import random
from bnpts.numerics.indexing import align

Resampler = Callable[[Tensor, Generator], Tensor]


def multinomial(log_weights: Tensor, generator: Generator) -> Tensor:
    """Independent draws."""
    return _invert(log_weights, random.uniform(log_weights.double(), generator))


def stratified(log_weights: Tensor, generator: Generator) -> Tensor:
    """One draw from each of equal strata."""
    offsets = random.uniform(log_weights.double(), generator)
    return _invert(log_weights, _strata(len(log_weights), offsets))


def systematic(log_weights: Tensor, generator: Generator) -> Tensor:
    """One draw, repeated at equal spacing."""
    offset = random.uniform(log_weights[:1].double(), generator)
    return _invert(log_weights, _strata(len(log_weights), offset))


def effective_size(log_weights: Tensor, dim: int = 0) -> Tensor:
    """Kish's effective number of particles."""
    return log_weights.softmax(dim).square().sum(dim).reciprocal()


def descend(particles: Tensor, ancestors: Tensor) -> Tensor:
    """The particles (particle, *batch, *state) that `ancestors` (any, *batch) point to."""
    return particles.gather(0, align(ancestors, particles).expand(-1, *particles.shape[1:]))


def _ranks(count: int, like: Tensor) -> Tensor:
    return align(torch.arange(count, device=like.device), like)


def _strata(count: int, offsets: Tensor) -> Tensor:
    return (_ranks(count, offsets) + offsets) / count


def _invert(log_weights: Tensor, points: Tensor) -> Tensor:
    # The last edge is left out, so neither rounding nor NaN can give an index out of range.
    weights = log_weights.double().softmax(0)
    edges = weights[:-1].cumsum(0).movedim(0, -1).contiguous()
    picks = torch.searchsorted(edges, points.movedim(0, -1).contiguous(), right=True)
    # Rounding can put a point past the last weight. It goes to the nearest particle that has any.
    living = (_ranks(len(weights), weights) * (weights > 0)).cummax(0).values
    return living.gather(0, picks.movedim(-1, 0))
