"""The standard Normal within an interval, accurate far into its tails."""

import torch
from torch import Generator, Tensor
from torch.special import log_ndtr, ndtri

from bnpts.numerics import random
from bnpts.numerics.logspace import log1mexp

FAR = 1e8
"""Stands for an infinite bound, whose square is still finite."""


def log_mass(lower: Tensor, upper: Tensor) -> Tensor:
    """log P(lower < Z < upper)."""
    low, high, _ = _to_lower_tail(lower, upper)
    top = log_ndtr(high)
    return top + log1mexp(log_ndtr(low) - top)


def draw(lower: Tensor, upper: Tensor, generator: Generator) -> Tensor:
    """By inverting the CDF. Where that underflows, the tail is exponential."""
    low, high, sign = _to_lower_tail(lower, upper)
    top = log_ndtr(high)
    fall = torch.log1p(random.uniform(top, generator) * torch.expm1(log_ndtr(low) - top))
    z = torch.where(top > -600, ndtri((top + fall).exp()), high - fall / high)
    return sign * z.clamp(low, high)


def _to_lower_tail(lower: Tensor, upper: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The interval, mirrored if it lies more above zero than below, and -1 if it was."""
    lower, upper = lower.clamp(-FAR, FAR), upper.clamp(-FAR, FAR)
    sign = torch.where(lower + upper > 0, -1.0, 1.0)
    return torch.minimum(lower, -upper), torch.minimum(upper, -lower), sign
