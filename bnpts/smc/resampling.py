"""Resamplers: log weights (particle, *batch) in, ancestor indices of the same shape out.

None picks a particle of zero weight while another has any.
"""

from collections.abc import Callable

import torch
from torch import Generator, Tensor

from bnpts.numerics import random
from bnpts.numerics.indexing import align
from bnpts.numerics.logspace import TINY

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


def prune(log_weights: Tensor, kept: int, generator: Generator) -> tuple[Tensor, Tensor]:
    """At most `kept` distinct particles, with log weights that are unbiased for the old ones.

    Those above a threshold stay as they are. The rest are resampled, and raised to it (Fearnhead
    and Clifford, 2003).
    """
    if len(log_weights) <= kept:
        return _ranks(len(log_weights), log_weights).expand_as(log_weights), log_weights
    weights = log_weights.softmax(0).clamp(min=TINY)
    largest, places = weights.topk(kept, 0)
    # What is left if all larger ones stay, shared among the places that remain.
    left = largest.flip(0).cumsum(0) + weights.scatter(0, places, 0).sum(0)
    threshold = (left / (1 + _ranks(kept, left))).amin(0)
    log_chances = (weights / threshold).log().clamp(max=0)
    picks = _invert(log_chances, _strata(kept, random.uniform(weights[:1], generator)))
    return picks, (log_weights - log_chances).gather(0, picks)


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
