"""Conditional SMC with backward sampling (Whiteley, 2010): a Markov kernel on whole paths."""

from dataclasses import dataclass

import torch
from torch import Generator, Tensor

from bnpts.numerics import random
from bnpts.numerics.indexing import choose
from bnpts.smc.filtering import Filtered, particle_filter
from bnpts.smc.resampling import descend
from bnpts.smc.targets import Target, unless_impossible


@dataclass(frozen=True)
class Renewal:
    """A new `path` (time, *batch, *state), and where it left the reference (time, *batch).

    A member of the batch keeps its reference if `filtered.failed`, or no path was possible.
    """

    path: Tensor
    renewed: Tensor
    filtered: Filtered


def conditional_smc(
    target: Target, reference: Tensor, particles: int, generator: Generator
) -> Renewal:
    """Update `reference` so that the law of `target` is kept, for any number of particles."""
    filtered = particle_filter(target, particles, generator, reference=reference)
    path, picks, possible = backward_sample(target, filtered, generator)
    renewed = (picks > 0) & possible
    return Renewal(choose(renewed, path, reference), renewed, filtered)


def backward_sample(
    target: Target, filtered: Filtered, generator: Generator
) -> tuple[Tensor, Tensor, Tensor]:
    """One smoothed path, the particle it takes at each time, and whether it has any weight."""
    path: list[Tensor] = []
    picks, log_totals = [], []
    for time in reversed(range(target.times)):
        particles, log_weights = filtered.particles[time], filtered.log_weights[time]
        if path:
            link = target.link(time + 1, particles, path[-1].expand_as(particles))
            log_weights = unless_impossible(log_weights, log_weights + link)
        pick, log_total = random.categorical(log_weights.double(), 0, generator)
        picks.append(pick)
        log_totals.append(log_total)
        path.append(descend(particles, pick[None]))
    possible = torch.stack(log_totals).isfinite().all(0)
    return torch.cat(path[::-1]), torch.stack(picks[::-1]), possible
