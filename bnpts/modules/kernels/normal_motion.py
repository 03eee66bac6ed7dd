"""Normal atoms that move along with the weights in a Hamiltonian step, guided by a few rows."""

from typing import TYPE_CHECKING

import torch
from torch import Generator, Tensor

from bnpts.gibbs import State
from bnpts.gibbs.hamiltonian import energy_lost
from bnpts.modules.part import Proposal
from bnpts.numerics import random
from bnpts.numerics.logspace import exponentiate

if TYPE_CHECKING:
    from bnpts.modules.kernels.normal import NormalKernel

PRIOR_ROWS = 20
"""Added to each cluster's size, so that a small one's steps stay well within its posterior."""


class NormalMotion:
    """Each atom's location and log inverse width, in float32 and in units of the data's spread.

    An atom's steps scale with its posterior's: inversely to the root of its size, and for its
    location with its width too. A coordinate's scale never depends on that coordinate, so every
    shift keeps volume.
    """

    def __init__(
        self, kernel: "NormalKernel", state: State, step: Tensor, generator: Generator
    ) -> None:
        self.kernel, self.state, self.step = kernel, state, step
        # A knot stands for many rows, so it is a value as recorded, and not one row's imputation.
        y = kernel.y if len(kernel.intervals) else state[kernel.response]
        locations = state[kernel.locations][..., None]
        base = kernel.base(state, kernel.atoms())

        # The base measure pulls on a location as would a knot at its mean.
        places = torch.cat([y[:, kernel.knots], base.mean.expand(len(y), 1)], 1)[:, None]
        self.gaps = ((places - locations) / kernel.spread).float()
        self.first = (0.5 * (state[kernel.precisions] * kernel.spread**2).log()).float()[..., None]
        self.log_sharpness, self.shift = self.first.clone(), torch.zeros_like(self.first)
        self.kappa = base.mean_precision[..., None].float()
        self.rate = (2 * base.rate[..., None] / kernel.spread**2).float()
        self.power = (2 * base.shape + 1).float()
        self.initial = random.normal(self.first, generator, (*self.first.shape[:2], 2))
        self.momenta = self.initial.clone()

    def advance(self, weights: Tensor, counts: Tensor, sizes: Tensor) -> Tensor:
        along, across = self.momenta.split(1, 2)
        reach = (weights.mT @ sizes).add_(PRIOR_ROWS).rsqrt_().mul_(self.step)
        sharpness = self.log_sharpness.addcmul_(reach, across, value=0.25).exp()
        stride = reach / sharpness
        self.shift.addcmul_(stride, along, value=0.5**1.5)

        distances = (self.gaps - self.shift).mul_(sharpness)
        z, z_base = distances[..., :-1], distances[..., -1:]
        density = exponentiate(torch.addcmul(self.log_sharpness, z, z, value=-0.5), 1, 40)[0]
        ratios = counts / torch.bmm(weights, density).clamp_(min=1e-12)
        shares = torch.bmm(weights.mT, ratios).mul_(density)
        widening = shares.sum(2, keepdim=True).add_(self.power)
        pull = self.kappa * z_base
        widening.addcmul_(pull, z_base, value=-1).addcmul_(self.rate, sharpness.square_(), value=-1)
        along.addcmul_(reach, pull.add_(shares.mul_(z).sum(2, keepdim=True)), value=0.5**0.5)
        across.addcmul_(reach, widening.sub_(shares.mul_(z).sum(2, keepdim=True)), value=0.5)

        self.shift.addcmul_(stride, along, value=0.5**1.5)
        self.log_sharpness.addcmul_(reach, across, value=0.25)
        return torch.bmm(ratios, density.mT)

    def proposal(self) -> Proposal:
        kernel, state = self.kernel, self.state
        growth = 2 * (self.log_sharpness - self.first)[..., 0].double()
        updates = {
            kernel.locations: state[kernel.locations] + kernel.spread * self.shift[..., 0].double(),
            kernel.precisions: state[kernel.precisions] * growth.exp(),
        }
        gain = kernel.log_base(state | updates) - kernel.log_base(state) + growth
        return Proposal(updates, gain.sum(1) + energy_lost(self.initial, self.momenta))
