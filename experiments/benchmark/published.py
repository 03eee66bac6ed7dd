"""The AR-DP's sampler as published, as a schedule of our own steps.

It is blocked Gibbs. One conditional particle filter draws all sticks at once, from their prior,
and psi and alpha are updated given the paths.
"""

from functools import partial

import torch

from bnpts import Mixture, Move, Step, Tuned
from bnpts.gibbs import Schedule, metropolis
from bnpts.models.allocation import Allocation
from bnpts.modules.weights.base import stick_counts
from bnpts.numerics import random
from bnpts.smc import Bootstrap, conditional_smc

PARTICLES = 100


class AllSticks:
    """The AR(1) prior, moving particles (particle, chain, stick)."""

    def __init__(self, psi: torch.Tensor, sticks: int) -> None:
        self.psi, self.spread, self.sticks = psi[:, None], (1 - psi[:, None] ** 2).sqrt(), sticks

    def start(self, particles, generator):
        return random.normal(self.psi, generator, (particles, len(self.psi), self.sticks))

    def move(self, time, previous, generator):
        return self.psi * previous + self.spread * random.normal(previous, generator)

    def log_density(self, time, previous, current):
        noise = current if previous is None else (current - self.psi * previous) / self.spread
        return -0.5 * noise.square().sum(-1)


def schedule(model: Mixture) -> Schedule:
    weights = model.weights

    def paths(state, generator):
        taken, passed = stick_counts(weights.counts(state))

        def log_likelihood(time, eps):
            take, leave = weights.transform(state, eps[..., None])
            return (taken[..., time] * take[..., 0] + passed[..., time] * leave[..., 0]).sum(-1)

        prior = AllSticks(weights.process.psi(state), model.components - 1)
        target, current = Bootstrap(prior, log_likelihood, weights.groups), state[weights.sticks]
        path = conditional_smc(target, current.movedim(-1, 0), PARTICLES, generator).path
        return Move({weights.sticks: path.movedim(0, -1).contiguous()})

    def walk(scalar, state, generator, scale):
        proposal, log_ratio = scalar.propose(state, generator, scale)
        counts = weights.counts(state)
        here, there = (
            weights.process(each).log_density(state[weights.sticks]).sum(1)
            + (counts * weights(each)).sum((1, 2))
            for each in (state, state | proposal)
        )
        return metropolis(state, proposal, log_ratio + there - here, generator)

    return Schedule(
        [
            *(move for move in model.likelihood.moves() if isinstance(move, Step)),
            Step("paths", paths),
            *(Step(each.entry, Tuned(partial(walk, each), 0.2)) for each in weights.scalars()),
            Step("allocations", Allocation(weights, model.likelihood).draw),
        ]
    )
