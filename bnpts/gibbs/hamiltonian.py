"""Hamiltonian proposals."""

from collections.abc import Callable

import torch
from torch import Generator, Tensor

from bnpts.numerics import random


def leapfrog(
    position: Tensor,
    force: Callable[[Tensor], Tensor],
    size: Tensor,
    steps: int,
    generator: Generator,
) -> tuple[Tensor, Tensor]:
    """The end of a trajectory from `position` (chain, ...), and the (chain,) kinetic energy lost.

    The map is reversible and keeps volume whatever the `force`. So that may be a rough gradient,
    as long as the exact log density judges the end point. `force` is called once a step, at its
    midpoint, where it may also move other variables by a reversible map of its own.

    Args:
        size: the step size of each coordinate.
    """
    initial = random.normal(position, generator)
    position, momentum = torch.addcmul(position, size, initial, value=0.5), initial.clone()
    for remaining in reversed(range(steps)):
        momentum.addcmul_(size, force(position))
        position.addcmul_(size, momentum, value=1 if remaining else 0.5)
    return position, energy_lost(initial, momentum)


def energy_lost(initial: Tensor, final: Tensor) -> Tensor:
    """(chain,), from the momenta at the two ends."""
    return 0.5 * (initial.square() - final.square()).flatten(1).sum(1, dtype=torch.float64)
