"""The forward pass."""

import math
from dataclasses import dataclass

import torch
from torch import Generator, Tensor

from bnpts.errors import InputError
from bnpts.numerics import random
from bnpts.numerics.indexing import align
from bnpts.smc.resampling import Resampler, descend, effective_size, multinomial, systematic
from bnpts.smc.targets import Filterable, unless_impossible


@dataclass(frozen=True)
class Filtered:
    """Weighted `particles` (time, particle, *batch, *state) with `log_weights` and `ancestors`."""

    particles: Tensor
    log_weights: Tensor
    ancestors: list[Tensor]

    def lineage(self, generator: Generator) -> Tensor:
        """One path (time, *batch, *state): a last particle, drawn by weight, and its ancestors.

        A member of the batch that `failed` has none. Its path is NaN, unless states are integers.
        """
        picks = [random.categorical(self.log_weights[-1].double(), 0, generator)[0][None]]
        for parents in reversed(self.ancestors):
            picks.append(parents.gather(0, picks[-1]))
        path = torch.cat([descend(*pair) for pair in zip(self.particles, picks[::-1], strict=True)])
        if not path.is_floating_point():
            return path
        return path.masked_fill(align(self.failed[None], path), torch.nan)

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
    resample: Resampler | None = None,
    reference: Tensor | None = None,
) -> Filtered:
    """Filter `target`, resampling at every time.

    Args:
        resample: by default `systematic` or, with a reference, `multinomial`.
        reference: a path for particle 0 to follow, which makes this a conditional filter.
    """
    if particles < 1:
        raise InputError(f"A filter needs at least one particle, not {particles!r}.")
    resample = resample or (systematic if reference is None else multinomial)
    if reference is not None:
        _check_conditional(target, resample, reference)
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
        log_weight = target.weigh(time, previous, current)
        if time:  # the reference goes on even where it was impossible, and must stay so
            log_weight = unless_impossible(log_weights[-1].gather(0, lines[-1]), log_weight)
        log_weights.append(log_weight)
    return Filtered(torch.stack(history), torch.stack(log_weights), lines)


def _check_conditional(target: Filterable, resample: Resampler, reference: Tensor) -> None:
    # Other schemes' ancestors depend on each other, so fixing one would change the others' law.
    if resample is not multinomial:
        raise InputError(
            "A filter with a `reference` keeps the posterior only under `multinomial` resampling. "
            "Leave `resample` out."
        )
    if len(reference) != target.times:
        raise InputError(
            f"`reference` is (time, *batch, *state) and needs {target.times} times, "
            f"not {len(reference)}."
        )
