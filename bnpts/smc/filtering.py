"""The forward pass."""

import math
from dataclasses import dataclass

import torch
from torch import Generator, Tensor

from bnpts.numerics import random
from bnpts.smc.resampling import Resampler, descend, effective_size, systematic
from bnpts.smc.targets import Filterable


@dataclass(frozen=True)
class Filtered:
    """Weighted `particles` (time, particle, *batch, *state) with `log_weights` and `ancestors`."""

    particles: Tensor
    log_weights: Tensor
    ancestors: list[Tensor]

    def lineage(self, generator: Generator) -> Tensor:
        """One path (time, *batch, *state): a last particle, drawn by weight, and its ancestors."""
        picks = [random.categorical(self.log_weights[-1], 0, generator)[0][None]]
        for parents in reversed(self.ancestors):
            picks.append(parents.gather(0, picks[-1]))
        return torch.cat([descend(*pair) for pair in zip(self.particles, picks[::-1], strict=True)])

    @property
    def log_marginal_likelihood(self) -> Tensor:
        """(*batch): the log of an unbiased estimate."""
        return (self.log_weights.logsumexp(1) - math.log(self.log_weights.shape[1])).sum(0)

    @property
    def effective_size(self) -> Tensor:
        """(time, *batch): the effective number of particles."""
        return effective_size(self.log_weights, 1)

    @property
    def failed(self) -> Tensor:
        """(*batch): where a weight was NaN or infinite, or all the weights of a time were zero."""
        return ~self.log_weights.amax(1).isfinite().all(0)


def particle_filter(
    target: Filterable,
    particles: int,
    generator: Generator,
    resample: Resampler = systematic,
    reference: Tensor | None = None,
) -> Filtered:
    """Filter `target`, resampling at every time.

    With a `reference` path, particle 0 follows it. That is a conditional filter only under
    `multinomial` resampling.
    """
    history: list[Tensor] = []
    log_weights: list[Tensor] = []
    previous, lines = None, []
    for time in range(target.times):
        if time == 0:
            current = target.proposal.start(particles, generator)
        else:
            ancestors = resample(log_weights[-1], generator)
            if reference is not None:
                ancestors[0] = 0
            lines.append(ancestors)
            previous = descend(history[-1], ancestors)
            current = target.proposal.move(time, previous, generator)
        if reference is not None:
            current = torch.cat([reference[time : time + 1], current[1:]])
        history.append(current)
        log_weights.append(target.weigh(time, previous, current))
    return Filtered(torch.stack(history), torch.stack(log_weights), lines)
