"""Hamiltonian proposals."""

from collections.abc import Callable

import torch
from torch import Generator, Tensor

from bnpts.numerics import random
from bnpts.numerics.indexing import align


def leapfrog(
    position: Tensor,
    force: Callable[[Tensor], Tensor],
    mass: Tensor,
    scale: Tensor,
    steps: int,
    generator: Generator,
) -> tuple[Tensor, Tensor]:
    """The end of a trajectory from `position` (chain, ...), and the (chain,) kinetic energy lost.

    The map is reversible and keeps volume whatever the `force`. So that may be a rough gradient,
    as long as the exact log density judges the end point. Step sizes are jittered about `scale`,
    so that no trajectory keeps returning to its start.
    """
    jittered = (scale * (0.5 + random.uniform(scale, generator))).to(position.dtype)
    size = align(jittered, position) * mass.rsqrt()
    initial = random.normal(position, generator)
    momentum = torch.addcmul(initial, size, force(position), value=0.5)
    for remaining in reversed(range(steps)):
        position = torch.addcmul(position, size, momentum)
        momentum.addcmul_(size, force(position), value=1 if remaining else 0.5)
    lost = (initial.square() - momentum.square()).flatten(1).sum(1, dtype=torch.float64)
    return position, 0.5 * lost
