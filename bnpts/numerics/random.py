"""Random draws. Each takes a generator, and a tensor whose device and dtype it follows."""

from collections.abc import Sequence

import torch
from torch import Generator, Tensor

from bnpts.numerics.indexing import accumulate, take
from bnpts.numerics.logspace import exponentiate

FLOOR = 80
"""Masses are floored at exp(-FLOOR) of the largest. That is far below 1e-16, the smallest uniform
at which a draw inverts the CDF, so a mass of zero is never picked, even in float64."""


def seeded(seed: int | None, device: torch.device | str = "cpu") -> Generator:
    """A generator of its own. Without a seed, it takes one from the operating system."""
    generator = Generator(device)
    return generator.manual_seed(generator.seed() if seed is None else seed)


def uniform(like: Tensor, generator: Generator, shape: Sequence[int] | None = None) -> Tensor:
    """Uniform on [0, 1), shaped as `like` unless `shape` is given."""
    size = like.shape if shape is None else shape
    return torch.rand(size, generator=generator, dtype=like.dtype, device=like.device)


def normal(like: Tensor, generator: Generator, shape: Sequence[int] | None = None) -> Tensor:
    """Standard Normal, shaped as `like` unless `shape` is given."""
    size = like.shape if shape is None else shape
    return torch.randn(size, generator=generator, dtype=like.dtype, device=like.device)


def overrelax(noise: Tensor, generator: Generator, correlation: float = -0.9) -> Tensor:
    """Overrelaxation: a standard Normal negatively correlated with `noise` (Adler, 1981).

    It suppresses the random walk of Gibbs steps on strongly correlated blocks.
    """
    return correlation * noise + (1 - correlation**2) ** 0.5 * normal(noise, generator)


def gamma(shape: Tensor, generator: Generator) -> Tensor:
    """Gamma(shape, 1). For shapes far below 1 it underflows: use `log_gamma`."""
    return torch._standard_gamma(shape, generator=generator)


def log_gamma(shape: Tensor, generator: Generator) -> Tensor:
    """The log of a Gamma(shape, 1), from Gamma(a) = Gamma(a + 1) U^(1/a)."""
    return gamma(shape + 1, generator).log() + torch.log1p(-uniform(shape, generator)) / shape


def log_beta(a: Tensor, b: Tensor, generator: Generator) -> tuple[Tensor, Tensor]:
    """log X and log(1 - X) for X ~ Beta(a, b)."""
    first, second = log_gamma(torch.stack(torch.broadcast_tensors(a, b)), generator)
    total = torch.logaddexp(first, second)
    return first - total, second - total


def poisson(mean: Tensor, generator: Generator) -> Tensor:
    """Poisson counts, NaN for a NaN mean. Means are capped at 1e17, or PyTorch would overflow."""
    return torch.poisson(mean.nan_to_num().clamp(max=1e17), generator).where(~mean.isnan(), mean)


def categorical(log_mass: Tensor, dim: int, generator: Generator) -> tuple[Tensor, Tensor]:
    """An index along `dim` drawn in proportion to exp(log_mass), and the log of the total mass.

    Where there is no mass at all, that log is NaN and the index means nothing.
    """
    mass, peak = exponentiate(log_mass, dim, FLOOR)
    cumulative = accumulate(mass, dim)
    total = cumulative.select(dim, -1)
    log_total = total.log() + peak
    # The point lies in (0, total], so it passes every leading zero mass and never the last entry.
    point = (1 - uniform(total, generator)) * total
    return cumulative.lt_(point.unsqueeze(dim)).sum(dim).long(), log_total


def antithetic(log_mass: Tensor, index: Tensor, generator: Generator) -> tuple[Tensor, Tensor]:
    """`categorical` along axis 1, by inverting the CDF at 1 - u, for a uniform u given `index`.

    It leaves the law invariant, and changes `index` more often than an independent draw.
    """
    mass, peak = exponentiate(log_mass, 1, FLOOR)
    own = mass.gather(1, index[:, None])[:, 0]
    cumulative = accumulate(mass, 1)
    total = cumulative[:, -1]
    log_total = total.log() + peak
    point = total - cumulative.gather(1, index[:, None])[:, 0] + (1 - uniform(own, generator)) * own
    point = point.clamp(1e-16 * total, total)
    return cumulative.lt_(point[:, None]).sum(1).long(), log_total


def accept(log_ratio: Tensor, generator: Generator) -> Tensor:
    """The Metropolis decision for each entry. A NaN ratio rejects."""
    return uniform(log_ratio, generator).log() < log_ratio


def far_apart(points: Tensor, count: int, generator: Generator) -> Tensor:
    """(chain, count) indices of `points` (chain, point, axis), by k-means++ seeding.

    They cover both the bulk and small distant groups.
    """
    picks, distance = [], torch.full_like(points[..., 0], 1e300)
    for _ in range(count):
        picks.append(categorical(distance.clamp(min=1e-300).log(), 1, generator)[0][:, None])
        distance = torch.minimum(distance, (points - take(points, picks[-1])).square().sum(2))
    return torch.cat(picks, 1)
