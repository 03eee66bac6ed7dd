"""A Hamiltonian step on the sticks' paths, with the allocations summed out.

Given the allocations, overlapping clusters trade weight only by a slow random walk, a few items at
a time. With those summed out, one trajectory can halve a cluster. The leapfrog steps work in
float32, with the component or stick axis last.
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
"""A trajectory has LEAPS sqrt(n) leapfrog steps, for n rows a time. The posterior's widest
directions have a scale near 1 whatever n, and its narrowest shrink as 1 / sqrt(n)."""
MOST_LEAPS = 32
MOST_LEAPS_WITH_ATOMS = 128
FEWEST_LEAPS_OF_FIELD = 8


@dataclass(frozen=True)
class PathTrajectory:
    """The Hamiltonian proposal for the paths in `state[entry]`."""

    entry: str
    process: Process
    transform: Transform
    blocks: Blocks

    def propose(
        self, items: Items, table: Table, state: State, generator: Generator, scale: Tensor
    ) -> Proposal:
        """The atoms move too, if the kernel can move them."""
        blocks, prior, paths = self.blocks, self.process(state), state[self.entry]
        # The step size is jittered to avoid periodic trajectories.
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
    """The chain rule, from a gradient in weights (chain, group, component) to log(1 - xi)."""
    before = like.new_ones(components - 1, components).triu(1)
    own = torch.eye(components, dtype=like.dtype, device=like.device)
    # A weight is the stick length remaining before its break, less that remaining after.
    takes = own - pad(own, (0, 0, 1, -1))
    before_back, takes_back = before.T, takes.T

    def gradient(log_leave: Tensor) -> Tensor:
        left = (log_leave @ before).clamp_(min=-FLOOR).exp_()
        return (in_weights(left @ takes) @ takes_back).mul_(left) @ before_back

    return gradient
