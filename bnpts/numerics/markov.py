"""Scalar Gaussian Markov chains: the Gaussians with a tridiagonal precision."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Generator, Tensor
from torch.nn.functional import pad

from bnpts.numerics import random
from bnpts.numerics.logspace import LOG_TWO_PI

DENSE_TIMES = 64


class Sites(NamedTuple):
    """One Gaussian factor `exp(shift x - precision x^2 / 2)` per time, each (..., time)."""

    precision: Tensor
    shift: Tensor

    def log_factor(self, x: Tensor) -> Tensor:
        return torch.addcmul(self.shift, self.precision, x, value=-0.5) * x


@dataclass(frozen=True)
class GaussianChain:
    """`x[t] = slope[t] x[t-1] + intercept[t] + scale[t] noise[t]`, from `x[-1] = 0`.

    The three tensors broadcast to (..., time), and each has the whole time axis.
    """

    slope: Tensor
    intercept: Tensor
    scale: Tensor

    @classmethod
    def stationary(cls, correlations: Tensor) -> "GaussianChain":
        """N(0, 1) at each time, with these (..., time - 1) lag-one correlations."""
        slope = pad(correlations, (1, 0))
        return cls(slope, slope.new_zeros(slope.shape[-1]), ((1 - slope) * (1 + slope)).sqrt())

    def from_standard(self, noise: Tensor) -> Tensor:
        """The path whose standardised innovations are `noise`."""
        inputs = torch.addcmul(self.intercept, self.scale, noise).unbind(-1)
        path = [inputs[0]]
        for slope, value in zip(self.slope.unbind(-1)[1:], inputs[1:], strict=True):
            path.append(torch.addcmul(value, slope, path[-1]))
        return torch.stack(path, -1)

    def to_standard(self, path: Tensor) -> Tensor:
        """The inverse of `from_standard`."""
        return (path - self.intercept - self.slope * pad(path, (1, -1))) / self.scale

    def extend(self, paths: Tensor, shape: tuple[int, int], generator: Generator) -> Tensor:
        """Extend `paths` (chain, path, time) to `shape`, by simulating new paths and times."""
        count, times = paths.shape[1:]
        noise = random.normal(paths, generator, (len(paths), *shape))
        known = self.to_standard(pad(paths, (0, shape[1] - times)))
        noise[:, :count, :times] = known[..., :times]
        return self.from_standard(noise)

    def halves(self) -> tuple["GaussianChain", "GaussianChain"]:
        """Split the batch in two along its leading axis."""
        first, second = zip(*(x.chunk(2) for x in vars(self).values()), strict=True)
        return GaussianChain(*first), GaussianChain(*second)

    def log_determinant(self) -> Tensor:
        """The log Jacobian of `from_standard`."""
        return self.scale.log().sum(-1)

    def log_density(self, path: Tensor) -> Tensor:
        return (
            -0.5 * (self.to_standard(path).square() + LOG_TWO_PI).sum(-1) - self.log_determinant()
        )

    def precision(self) -> tuple[Tensor, Tensor]:
        """The precision matrix's diagonal, and minus its entries (t, t - 1) with a 0 at t = 0."""
        inverse = self.scale**-2
        coupling = self.slope * inverse
        return inverse + pad(self.slope * coupling, (-1, 1)), coupling

    def dense_precision(self) -> Tensor:
        """The precision matrix, (..., time, time)."""
        diagonal, coupling = self.precision()
        below = torch.diag_embed(coupling[..., 1:], -1)
        return torch.diag_embed(diagonal) - below - below.mT

    @staticmethod
    def score(path: Tensor, diagonal: Tensor, coupling: Tensor) -> Tensor:
        """The score of a chain with that `precision` and no intercepts."""
        return coupling * pad(path, (1, -1)) + pad(coupling * path, (-1, 1)) - diagonal * path

    def prior_score(self) -> tuple[Callable[[Tensor], Tensor], Tensor]:
        """`score` as a float32 function of (chain, time, path), and the precision's diagonal."""
        diagonal, coupling = (term.float() for term in self.precision())
        if diagonal.shape[-1] <= DENSE_TIMES:
            return partial(torch.bmm, -self.dense_precision()[:, 0].float()), diagonal.mT
        return lambda paths: self.score(paths.mT, diagonal, coupling).mT, diagonal.mT

    def given(self, sites: Sites) -> "GaussianChain":
        """This chain times `sites`, normalised, by a backward information filter.

        The chain must have zero intercepts.
        """
        variance = self.scale.square()
        message = torch.stack(sites)
        # A message passes back through a transition with its precision times slope^2 and its
        # shift times slope, both damped by 1 + variance * precision.
        gain = torch.stack([self.slope.square(), self.slope])
        one = variance.new_ones(())
        messages, gains, variances = list(message.unbind(-1)), gain.unbind(-1), variance.unbind(-1)
        for t in range(len(messages) - 1, 0, -1):
            damping = torch.addcmul(one, variances[t], messages[t][0])
            messages[t - 1] = torch.addcdiv(messages[t - 1], gains[t] * messages[t], damping)
        precision, shift = torch.stack(messages, -1)
        damping = torch.addcmul(one, variance, precision)
        variance = variance / damping
        return GaussianChain(self.slope / damping, variance * shift, variance.sqrt())


def random_walk_through(
    values: Tensor, known: np.ndarray, points: np.ndarray, generator: Generator
) -> Tensor:
    """(chain, point): Brownian motion conditioned on `values` (chain, known) at `points[known]`.

    Those must be increasing. The variance is drawn from its posterior given the increments.
    """
    gaps, order = values.new_tensor(np.diff(points[known])), np.argsort(points)
    squares = (values.diff().square() / gaps).sum(1, keepdim=True)
    variance = squares / (2 * random.gamma(torch.full_like(squares, len(gaps) / 2), generator))
    lengths = values.new_tensor(np.diff(points[order], prepend=points.min()))
    deviations = (variance * lengths).sqrt()
    free = (deviations * random.normal(deviations, generator)).cumsum(1)[:, np.argsort(order)]
    # Conditioning by kriging: add to an unconditional path the interpolation of its residuals.
    misses = (values - free[:, known]).cpu().numpy()
    return free + values.new_tensor(np.stack([np.interp(points, points[known], x) for x in misses]))
