"""The conjugate regression of one or several responses, and its inverse-Wishart law."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Generator, Tensor

from bnpts.numerics import random
from bnpts.numerics.gaussian import cholesky, log_diagonal, multiply, solve
from bnpts.numerics.logspace import LOG_TWO_PI


@dataclass(frozen=True)
class InverseWishartLaw:
    """IW(scale, dof), whose mean is `scale / (dof - size - 1)`. `dof` broadcasts to the batch.

    For one response, the precision is Gamma(dof / 2, scale / 2).
    """

    scale: Tensor
    dof: Tensor

    @cached_property
    def factor(self) -> Tensor:
        return cholesky(self.scale)

    def draw(self, batch: tuple[int, ...], generator: Generator) -> Tensor:
        """(*batch, size, size), by Bartlett's decomposition. It is finite however small `dof`."""
        shapes = self._shapes().expand(*batch, -1)
        log_squares = random.log_gamma(shapes, generator).clamp(min=-200) + math.log(2)
        bartlett = (log_squares / 2).exp().diag_embed()
        if bartlett.shape[-1] > 1:
            bartlett = bartlett + random.normal(bartlett, generator).tril(-1)
        half = solve(bartlett, self.factor.mT)
        return multiply(half.mT, half)

    def log_density(self, covariance: Tensor) -> Tensor:
        size, factor = self.scale.shape[-1], cholesky(covariance)
        gammas = torch.lgamma(self._shapes()).sum(-1) + size * (size - 1) / 4 * math.log(math.pi)
        constant = self.dof * (log_diagonal(self.factor) - size / 2 * math.log(2)) - gammas
        trace = solve(factor, self.factor).square().sum((-2, -1))
        return constant - (self.dof + size + 1) * log_diagonal(factor) - trace / 2

    def _shapes(self) -> Tensor:
        ranks = torch.arange(self.scale.shape[-1], device=self.dof.device)
        return (self.dof[..., None] - ranks) / 2


class Statistics(NamedTuple):
    """The number of rows, and x'x, x'r and r'r for the residuals `r = y - x @ origin`.

    An origin near the fit keeps the sums of squares from cancelling.
    """

    size: Tensor
    xx: Tensor
    xr: Tensor
    rr: Tensor
    origin: Tensor

    @classmethod
    def of(cls, x: Tensor, y: Tensor, size: Tensor, origin: Tensor) -> "Statistics":
        """From (..., row, term) and (..., row, response). Rows of zeros count for nothing."""
        residual = y - x @ origin
        return cls(size, x.mT @ x, x.mT @ residual, residual.mT @ residual, origin)


@dataclass(frozen=True)
class RegressionLaw:
    """`covariance ~ noise`, and (term, size) coefficients ~ N(mean, precision^-1 x covariance)."""

    mean: Tensor
    precision: Tensor
    noise: InverseWishartLaw

    @cached_property
    def factor(self) -> Tensor:
        return cholesky(self.precision)

    def given(self, rows: Statistics) -> "RegressionLaw":
        """The posterior after rows `y ~ N(x @ coefficients, covariance)`."""
        precision, gap = self.precision + rows.xx, self.mean - rows.origin
        factor, shrinkage = cholesky(precision), multiply(self.precision, gap)
        half = solve(factor, rows.xr + shrinkage)
        squares = rows.rr + multiply(gap.mT, shrinkage) - multiply(half.mT, half)
        noise = InverseWishartLaw(self.noise.scale + squares, self.noise.dof + rows.size)
        return RegressionLaw(rows.origin + solve(factor, half, transposed=True), precision, noise)

    def log_normaliser(self) -> Tensor:
        """Without the terms in `dof` alone. The evidence is the posterior's less the prior's."""
        spread = self.mean.shape[-1] * log_diagonal(self.factor)
        return -spread - self.noise.dof * log_diagonal(self.noise.factor)

    def draw(self, batch: tuple[int, ...], generator: Generator) -> tuple[Tensor, Tensor]:
        """Coefficients and a covariance."""
        covariance = self.noise.draw(batch, generator)
        noise = random.normal(covariance, generator, (*batch, *self.mean.shape[-2:]))
        noise = multiply(noise, cholesky(covariance).mT)
        return self.mean + solve(self.factor, noise, transposed=True), covariance

    def log_density(self, coefficients: Tensor, covariance: Tensor) -> Tensor:
        (terms, size), factor = self.mean.shape[-2:], cholesky(covariance)
        standard = solve(factor, multiply((coefficients - self.mean).mT, self.factor))
        distance = standard.square().sum((-2, -1)) + terms * size * LOG_TWO_PI
        determinants = size * log_diagonal(self.factor) - terms * log_diagonal(factor)
        return self.noise.log_density(covariance) + determinants - distance / 2
