"""Conditional SMC with backward sampling (Whiteley, 2010): a Markov kernel on whole paths."""

from dataclasses import dataclass

import torch
from torch import Generator, Tensor

from bnpts.numerics import random
from bnpts.numerics.indexing import choose
from bnpts.smc.filtering import Filtered, particle_filter
from bnpts.smc.resampling import descend, multinomial
from bnpts.smc.targets import Target


@dataclass(frozen=True)
class Renewal:
    """A new `path` (time, *batch, *state), and where it left the reference (time, *batch).

    A member of the batch for which `filtered.failed` keeps its reference path.
    """

    path: Tensor
    renewed: Tensor
    filtered: Filtered


def conditional_smc(
    target: Target, reference: Tensor, particles: int, generator: Generator
) -> Renewal:
    """Update `reference` so that the law of `target` is kept, for any number of particles."""
    filtered = particle_filter(target, particles, generator, multinomial, reference)
    path, picks = backward_sample(target, filtered, generator)
    renewed = (picks > 0) & ~filtered.failed
    return Renewal(choose(renewed, path, reference), renewed, filtered)


def backward_sample(
    target: Target, filtered: Filtered, generator: Generator
) -> tuple[Tensor, Tensor]:
    """One smoothed path, and the particle it takes at each time."""
    path: list[Tensor] = []
    picks: list[Tensor] = []
    for time in reversed(range(target.times)):
        particles, log_weights = filtered.particles[time], filtered.log_weights[time]
        if path:
            log_weights = log_weights + target.link(time + 1, particles, path[-1])
        picks.append(random.categorical(log_weights, 0, generator)[0])
        path.append(descend(particles, picks[-1][None]))
    return torch.cat(path[::-1]), torch.stack(picks[::-1])
