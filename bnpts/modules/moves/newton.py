"""Metropolis steps that propose from a Newton step."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Generator, Tensor

from bnpts.numerics import random
from bnpts.numerics.gaussian import Gaussian, log_diagonal
from bnpts.numerics.indexing import choose, sum_by


class Expansion(NamedTuple):
    """A log density near a point: its value, its gradient, and a positive curvature.

    For scalars all three are (chain, block). For vectors the gradient has one more axis, and the
    curvature two.
    """

    log_density: Tensor
    score: Tensor
    information: Tensor

    @classmethod
    def normal(cls, deviation: Tensor, precision: Tensor) -> "Expansion":
        """That of a Normal, up to a constant, at `deviation` from its mean."""
        score = -precision * deviation
        return cls(0.5 * score * deviation, score, precision.expand_as(score))

    def plus(self, other: "Expansion") -> "Expansion":
        return Expansion(*(mine + theirs for mine, theirs in zip(self, other, strict=True)))

    def sum_by(self, index: Tensor, size: int) -> "Expansion":
        return Expansion(*(sum_by(term, index, size) for term in self))


def newton_update(
    value: Tensor, expand: Callable[[Tensor], Expansion], generator: Generator
) -> tuple[Tensor, dict[str, Tensor]]:
    """Update independent blocks (chain, block, [size]) from a Newton step on their log density.

    The proposal is a Student t, whose tails let a chain return from far away.

    Returns:
        The new value and the step's statistics.
    """
    scalar = value.ndim == 2
    here = expand(value)
    forward = _fit(here, scalar)
    noise = random.normal(forward.mean, generator)
    size = noise.shape[-1]
    dof = 10.0 + 4 * size
    spread = (dof / 2 / random.gamma(torch.full_like(noise[..., :1], dof / 2), generator)).sqrt()
    change = forward.from_standard(noise * spread)
    proposed = value + change.view_as(value)
    there = expand(proposed)

    def log_proposal(law: Gaussian, step: Tensor) -> Tensor:
        distance = law.to_standard(step).square().sum(-1)
        return log_diagonal(law.factor) - (dof + size) / 2 * torch.log1p(distance / dof)

    log_ratio = there.log_density - here.log_density
    log_ratio += log_proposal(_fit(there, scalar), -change) - log_proposal(forward, change)
    accepted = random.accept(log_ratio, generator)
    return choose(accepted, proposed, value), {"acceptance": accepted}


def _fit(expansion: Expansion, scalar: bool) -> Gaussian:
    _, score, information = expansion
    if scalar:
        return Gaussian.scalar(information, score)
    return Gaussian.from_information(information, score)
