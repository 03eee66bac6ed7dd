"""A Hamiltonian step on the sticks' paths, with the allocations summed out.

Given the allocations, overlapping clusters trade weight only by a slow random walk, a few items at
a time. With those summed out, one trajectory can halve a cluster. Everything along the way is
float32, and has the component or stick axis last.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Generator, Tensor
from torch.nn.functional import pad

from bnpts.gibbs import State
from bnpts.gibbs.hamiltonian import leapfrog
from bnpts.modules.latent.process import Process
from bnpts.modules.moves.collapsed import Items, Proposal, Table
from bnpts.modules.transforms.base import Transform
from bnpts.modules.weights.blocks import FLOOR, Blocks
from bnpts.numerics import random

LEAPS = 2.0
"""Leapfrog steps, over the square root of a time's rows. The slowest directions have a scale near 1
however many the rows, and the fastest shrink with that root."""
MOST_LEAPS = 32
MOST_LEAPS_WITH_ATOMS = 128
FEWEST_LEAPS_OF_FIELD = 8


@dataclass(frozen=True)
class PathTrajectory:
    """For the paths in the state's `entry`."""

    entry: str
    process: Process
    transform: Transform
    blocks: Blocks

    def propose(
        self, items: Items, table: Table, state: State, generator: Generator, scale: Tensor
    ) -> Proposal:
        """The atoms move too, if the kernel can move them."""
        blocks, prior, paths = self.blocks, self.process(state), state[self.entry]
        # Jittered, so that no trajectory keeps returning to its start.
        step = (scale * (0.5 + random.uniform(scale, generator))).float()[:, None, None]
        atoms = items.moving_atoms(state, blocks.group, len(blocks.sizes), step, generator)
        in_weights = atoms.advance if atoms else blocks.gradient(table(slice(None)))
        prior_score, diagonal = prior.prior_score()
        slopes = self.transform.slopes(state, paths.shape[1])
        gradient = through_sticks(in_weights, paths.shape[1] + 1, step)

        def force(paths: Tensor) -> Tensor:
            log_leave, slope = slopes(paths)
            return prior_score(paths).addcmul_(gradient(log_leave), slope)

        size = (
            step * (2 * diagonal + blocks.sizes[:, None]).rsqrt()
        )  # the mass bounds the curvature
        leaps = math.ceil(LEAPS * blocks.width**0.5)
        leaps = min(leaps, MOST_LEAPS_WITH_ATOMS if atoms else MOST_LEAPS)
        leaps = max(leaps, FEWEST_LEAPS_OF_FIELD * (self.process.per_time > 1))
        start = paths.mT.float().contiguous()
        end, lost = leapfrog(start, force, size, leaps, generator)
        proposed = (paths + (end - start).mT).contiguous()
        gain = (prior.log_density(proposed) - prior.log_density(paths)).sum(1)
        moved = atoms.proposal() if atoms else Proposal({}, torch.zeros_like(lost))
        return Proposal(moved.updates | {self.entry: proposed}, moved.log_ratio + gain + lost)


def through_sticks(
    in_weights: Callable[[Tensor], Tensor], components: int, like: Tensor
) -> Callable[[Tensor], Tensor]:
    """From a gradient in the weights (chain, group, component), that in log(1 - xi)."""
    before = like.new_ones(components - 1, components).triu(1)
    own = torch.eye(components, dtype=like.dtype, device=like.device)
    # A weight is what is left before its stick, less what is left after.
    takes = own - pad(own, (0, 0, 1, -1))
    before_back, takes_back = before.T, takes.T

    def gradient(log_leave: Tensor) -> Tensor:
        left = (log_leave @ before).clamp_(min=-FLOOR).exp_()
        return (in_weights(left @ takes) @ takes_back).mul_(left) @ before_back

    return gradient
