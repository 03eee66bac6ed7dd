"""Exact Pólya-Gamma draws, by rejection in a fixed number of rounds.

PG(1, c) is J / 4, where J has the density `cosh(z) exp(-z^2 x / 2) f(x)` with z = |c| / 2
(Polson, Scott and Windle, 2013). f is an alternating series in either of two forms, and the first
term of each bounds it everywhere.
"""

import math

import torch
from torch import Generator, Tensor

from bnpts.numerics import random

CUT = 2 / math.pi
"""Where the two series meet. On its own side of this, three terms of each are exact in float64."""

REJECTION = 0.125
"""A bound on the chance that one round rejects, at any tilt."""

RETRIES = 14


def polya_gamma(tilt: Tensor, generator: Generator) -> Tensor:
    """PG(1, tilt), for float64 `tilt` of any shape.

    All entries get one round. The rejected ones move to a buffer with room for eight standard
    deviations more than their expected number, and get `RETRIES` more. An entry is left with a
    rejected proposal with a chance under 1e-13.
    """
    z = tilt.abs().flatten() / 2
    draws, accepted = _attempt(z, generator)
    room = min(len(z), math.ceil(REJECTION * len(z) + 8 * math.sqrt(REJECTION * len(z)) + 16))
    pending = accepted.to(z.dtype).topk(room, largest=False, sorted=False).indices
    retries, successes = _attempt(z[pending].expand(RETRIES, -1), generator)
    candidates = torch.cat([draws[pending][None], retries])
    first = torch.cat([accepted[pending][None], successes]).byte().argmax(0, keepdim=True)
    return (draws.index_copy(0, pending, candidates.gather(0, first)[0]) / 4).view_as(tilt)


def _attempt(z: Tensor, generator: Generator) -> tuple[Tensor, Tensor]:
    """One proposal of J for each z, and whether it is accepted."""
    side, place, test = random.uniform(z, generator, (3, *z.shape))
    place = 1 - place
    # Small z: below the cut an untilted Lévy law, by inversion, and above it an Exponential.
    rate = math.pi**2 / 8 + z.square() / 2
    levy_mass = 2 * math.erfc((2 * CUT) ** -0.5)
    below = side * (levy_mass + math.pi / 2 * torch.exp(-CUT * rate) / rate) < levy_mass
    small = z < 1
    quantile = torch.special.ndtri(place * torch.where(small, levy_mass / 4, 0.5)).square()
    near = torch.where(below, quantile.reciprocal(), CUT - place.log() / rate)
    # Large z: the first series' leading term is an inverse Gaussian with mean 1 / z. This is the
    # root of Michael, Schucany and Haas (1976), in a form that cannot cancel.
    z_large = z.clamp(min=1)
    half = quantile / (2 * z_large)
    root = 1 + half + (half * (half + 2)).sqrt()
    far = torch.where(side * (1 + root) < root, root.reciprocal(), root) / z_large
    x = torch.where(small, near, far)

    left = x < CUT
    q = torch.exp(torch.where(left, -4 / x, -(math.pi**2) * x).clamp(min=-50))
    # The target's leading term, over the envelope's.
    second_over_first = 1.5 * torch.log(math.pi / 2 * x) + 0.5 / x - math.pi**2 / 8 * x
    log_ratio = torch.where(
        small, -0.5 * z.square() * x * left, second_over_first.masked_fill(left, 0)
    )
    return x, test < (1 - 3 * q + 5 * q**3) * log_ratio.exp()
