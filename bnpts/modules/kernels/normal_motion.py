"""Leapfrog steps for Normal atoms, within the weights' Hamiltonian step, on binned data."""

import numpy as np
import torch
from torch import Generator, Tensor

from bnpts.gibbs import State
from bnpts.gibbs.hamiltonian import energy_lost
from bnpts.modules.moves.collapsed import Proposal
from bnpts.modules.moves.conjugate import ConjugateAtoms
from bnpts.numerics import random
from bnpts.numerics.binning import choose_knots, interpolate
from bnpts.numerics.buffers import Buffered
from bnpts.numerics.indexing import sum_by
from bnpts.numerics.logspace import exponentiate

PRIOR_ROWS = 20
"""Added to each cluster's size, so that a small one's steps stay well within its posterior."""


class Knots(Buffered):
    """Representative `rows` at which gradients are evaluated, which keeps leapfrog steps cheap.

    Each row is interpolated from its `neighbours` knots with weights `shares`, both (3 or 1, row).
    """

    rows: Tensor
    neighbours: Tensor
    shares: Tensor

    def __init__(self, y: np.ndarray) -> None:
        super().__init__()
        rows = choose_knots(y, 25 + 1.5 * len(y) ** 0.45)
        neighbours, shares = interpolate(y, y[rows])
        self.keep(rows=rows, neighbours=neighbours, shares=shares)

    def counts(self, group: Tensor, groups: int) -> Tensor:
        """(group, knot): the total interpolation weight of each group's rows at each knot."""
        cells = torch.add(self.neighbours, group, alpha=len(self.rows)).flatten()
        return (
            sum_by(self.shares.view(1, -1), cells, groups * len(self.rows)).view(groups, -1).float()
        )


class NormalMotion:
    """Each atom's location and log(1 / sd), in float32 and in units of the data's spread.

    Step sizes follow the posterior standard deviations: 1 / sqrt(cluster size), times the atom's sd
    for its location. A coordinate's step size never depends on that coordinate, so every update
    preserves volume.
    """

    def __init__(
        self,
        state: State,
        base: ConjugateAtoms,
        spread: float,
        knots: Tensor,
        counts: Tensor,
        step: Tensor,
        generator: Generator,
    ) -> None:
        """`knots` are (chain, knot) responses, and `counts` (group, knot) the rows at each."""
        self.state, self.base, self.spread, self.step = state, base, spread, step
        self.counts, self.sizes = counts, counts.sum(1, keepdim=True)
        (locations, precisions), law = (state[name][..., None] for name in base.names), base.law
        # The location's prior acts as one more observation, at the base measure's mean.
        places = torch.cat([knots, law.mean.expand(len(knots), 1)], 1)[:, None]
        self.gaps = ((places - locations) / spread).float()
        self.first = (0.5 * (precisions * spread**2).log()).float()
        self.log_sharpness, self.shift = self.first.clone(), torch.zeros_like(self.first)
        self.kappa, self.rate = (
            x[..., 0].float() for x in (law.precision, law.noise.scale / spread**2)
        )
        self.power = (law.noise.dof + 1).float()
        self.initial = random.normal(self.first, generator, (*self.first.shape[:2], 2))
        self.momenta = self.initial.clone()

    def advance(self, weights: Tensor) -> Tensor:
        along, across = self.momenta.split(1, 2)
        reach = (weights.mT @ self.sizes).add_(PRIOR_ROWS).rsqrt_().mul_(self.step)
        sharpness = self.log_sharpness.addcmul_(reach, across, value=0.25).exp()
        stride = reach / sharpness
        self.shift.addcmul_(stride, along, value=0.5**1.5)

        distances = (self.gaps - self.shift).mul_(sharpness)
        z, z_base = distances[..., :-1], distances[..., -1:]
        density = exponentiate(torch.addcmul(self.log_sharpness, z, z, value=-0.5), 1, 40)[0]
        ratios = self.counts / torch.bmm(weights, density).clamp_(min=1e-12)
        owned = torch.bmm(weights.mT, ratios).mul_(density)
        widening = owned.sum(2, keepdim=True).add_(self.power)
        shrinkage = self.kappa * z_base
        widening.addcmul_(shrinkage, z_base, value=-1).addcmul_(
            self.rate, sharpness.square_(), value=-1
        )
        along.addcmul_(reach, shrinkage.add_(owned.mul_(z).sum(2, keepdim=True)), value=0.5**0.5)
        across.addcmul_(reach, widening.sub_(owned.mul_(z).sum(2, keepdim=True)), value=0.5)

        self.shift.addcmul_(stride, along, value=0.5**1.5)
        self.log_sharpness.addcmul_(reach, across, value=0.25)
        return torch.bmm(ratios, density.mT)

    def proposal(self) -> Proposal:
        (locations, precisions), state = self.base.names, self.state
        growth = 2 * (self.log_sharpness - self.first)[..., 0].double()
        updates = {
            locations: state[locations] + self.spread * self.shift[..., 0].double(),
            precisions: state[precisions] * growth.exp(),
        }
        gain = self.base.log_density(updates) - self.base.log_density(state) + growth
        return Proposal(updates, gain.sum(1) + energy_lost(self.initial, self.momenta))
