"""A Hamiltonian step on the sticks' paths, with the allocations summed out.

Given the allocations, overlapping clusters trade weight only by a slow random walk, a few items at
a time. With those summed out, one trajectory can halve a cluster. Everything along the way is
float32, and has the component or stick axis last.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import torch
from torch import Generator, Tensor
from torch.nn.functional import pad

from bnpts.gibbs import State
from bnpts.gibbs.hamiltonian import leapfrog
from bnpts.modules.part import Proposal, Table
from bnpts.modules.weights.blocks import FLOOR
from bnpts.numerics import random
from bnpts.numerics.indexing import sum_by

if TYPE_CHECKING:
    from bnpts.modules.weights.latent_sticks import LatentSticks

LEAPS = 2.0
"""Steps for each root of a time's rows. Slow directions have a scale near 1 however many the rows,
and the fastest shrink with that root."""
MOST_LEAPS = 32
MOST_LEAPS_OF_SKETCH = 128
FEWEST_LEAPS_OF_FIELD = 8


def slide(
    weights: "LatentSticks", table: Table, state: State, generator: Generator, scale: Tensor
) -> Proposal:
    """On a kernel's sketch of the items, a step costs no more for many, and the atoms move too."""
    blocks, prior, sketch = weights.blocks, weights.process(state), table.sketch
    # Jittered, so that no trajectory keeps returning to its start.
    step = (scale * (0.5 + random.uniform(scale, generator))).float()[:, None, None]
    pull: Callable[[Tensor], Tensor]
    if sketch is not None and sketch.knots <= 3 * blocks.width:
        cells = torch.add(sketch.neighbours, weights.group, alpha=sketch.knots).flatten()
        counts = sum_by(sketch.shares.view(1, -1), cells, weights.groups * sketch.knots)
        counts = counts.view(-1, sketch.knots).float()
        atoms, most = sketch.motion(step, generator), MOST_LEAPS_OF_SKETCH
        pull = partial(atoms.advance, counts=counts, sizes=counts.sum(1, keepdim=True))
    else:
        atoms, most, pull = None, MOST_LEAPS, blocks.pull(table.of(slice(None)))

    restore, diagonal = prior.spring()
    slopes = weights.transform.slopes(state, weights.components - 1)
    gradient = through_sticks(pull, weights.components, step)

    def force(paths: Tensor) -> Tensor:
        log_leave, slope = slopes(paths)
        return restore(paths).addcmul_(gradient(log_leave), slope)

    size = step * (2 * diagonal + blocks.sizes[:, None]).rsqrt()  # this mass bounds the curvature
    start = state[weights.sticks].mT.float().contiguous()
    leaps = min(most, math.ceil(LEAPS * blocks.width**0.5))
    leaps = max(leaps, FEWEST_LEAPS_OF_FIELD * (weights.process.per_time > 1))
    end, lost = leapfrog(start, force, size, leaps, generator)
    paths = (state[weights.sticks] + (end - start).mT).contiguous()
    gain = (prior.log_density(paths) - prior.log_density(state[weights.sticks])).sum(1)
    moved = Proposal({}, torch.zeros_like(lost)) if atoms is None else atoms.proposal()
    return Proposal(moved.updates | {weights.sticks: paths}, moved.log_ratio + gain + lost)


def through_sticks(
    pull: Callable[[Tensor], Tensor], components: int, like: Tensor
) -> Callable[[Tensor], Tensor]:
    """From a gradient in the weights (chain, group, component), that in log(1 - xi)."""
    before = like.new_ones(components - 1, components).triu(1)
    own = torch.eye(components, dtype=like.dtype, device=like.device)
    # A weight is what is left before its stick, less what is left after.
    takes = own - pad(own, (0, 0, 1, -1))
    before_back, takes_back = before.T, takes.T

    def gradient(log_leave: Tensor) -> Tensor:
        left = (log_leave @ before).clamp_(min=-FLOOR).exp_()
        return (pull(left @ takes) @ takes_back).mul_(left) @ before_back

    return gradient
