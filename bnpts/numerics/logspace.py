"""Probabilities that stay accurate far into their tails."""

import math

import torch
from torch import Tensor
from torch.nn.functional import pad

from bnpts.numerics.indexing import accumulate

LOG_TWO_PI = math.log(2 * math.pi)
TINY = 1e-300


def log1mexp(x: Tensor) -> Tensor:
    """log(1 - exp(x)) for x <= 0. Each formula is exact on its own side of -log 2."""
    split = -math.log(2)
    near = torch.log(-torch.expm1(x.clamp(max=-TINY)))
    return torch.where(x > split, near, torch.log1p(-torch.exp(x.clamp(max=split))))


def log_normal(x: Tensor, mean: Tensor | float, variance: Tensor) -> Tensor:
    """The log density of N(mean, variance)."""
    return -0.5 * ((x - mean).square() / variance + variance.log() + LOG_TWO_PI)


def log_gamma_density(x: Tensor, shape: Tensor, rate: Tensor) -> Tensor:
    scaled = rate * x
    return shape * scaled.log() - scaled - x.log() - torch.lgamma(shape)


def break_sticks(log_take: Tensor, log_leave: Tensor) -> Tensor:
    """Log weights (..., component, group) from log xi and log(1 - xi), (..., stick, group).

    There is one more component than sticks: the last takes all that is left.
    """
    log_weights = accumulate(pad(log_leave, (0, 0, 1, 0)), -2)
    log_weights[..., :-1, :].add_(log_take)
    return log_weights


def log_poisson(count: Tensor, log_rate: Tensor) -> Tensor:
    """The log Poisson mass."""
    return count * log_rate - log_rate.exp() - torch.lgamma(count + 1)


def log_poisson_between(lower: Tensor, upper: Tensor, log_rate: Tensor) -> Tensor:
    """log P(lower <= Y <= upper) for Y ~ Poisson(exp(log_rate)). `upper` may be infinite."""
    log_rate = log_rate.clamp(-600, 600)
    rate = log_rate.exp()
    # Subtract whichever tail probabilities are small, so that nothing cancels.
    from_below = torch.special.gammaincc(upper + 1, rate) - torch.special.gammaincc(lower, rate)
    from_above = torch.special.gammainc(lower, rate) - torch.special.gammainc(upper + 1, rate)
    mass = torch.where(rate > lower, from_below, from_above)
    # Where even that underflows, the masses fall off geometrically from the nearer bound.
    nearest = rate.detach().clamp(lower, upper)
    decay = torch.where(rate > lower, nearest / rate, rate / (nearest + 1)).clamp(TINY, 1 - 1e-9)
    series = torch.log1p(-(decay ** (upper - lower + 1).clamp(max=1e9))) - torch.log1p(-decay)
    return torch.where(
        mass > TINY, mass.clamp(min=TINY).log(), log_poisson(nearest, log_rate) + series
    )


def exponentiate(log_mass: Tensor, dim: int, depth: float = 60) -> tuple[Tensor, Tensor]:
    """`(mass, peak)` with `mass * exp(peak) = exp(log_mass)` and the largest mass 1 along `dim`.

    Masses under exp(-depth) are raised to it: near underflow, `exp` is many times slower.
    `exp2` is up to four times faster than `exp`.
    """
    peak = log_mass.detach().amax(dim, keepdim=True)
    return (log_mass - peak).clamp_(min=-depth).mul_(1 / math.log(2)).exp2_(), peak.squeeze(dim)


def log_sum_exp(log_mass: Tensor, dim: int) -> Tensor:
    """`torch.logsumexp`, faster on tables whose entries are mostly negligible."""
    mass, peak = exponentiate(log_mass, dim)
    return mass.sum(dim).log() + peak
