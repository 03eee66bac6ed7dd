"""The inverse-Wishart law, and the conjugate multivariate regression built on it."""

import math
from dataclasses import dataclass

import torch
from torch import Generator, Tensor

from bnpts.numerics import random
from bnpts.numerics.gaussian import cholesky, correlated, inverse, log_diagonal
from bnpts.numerics.logspace import LOG_TWO_PI


@dataclass(frozen=True)
class InverseWishartLaw:
    """IW(scale, dof), whose mean is `scale / (dof - size - 1)`. `dof` broadcasts to the batch."""

    scale: Tensor
    dof: Tensor

    def expand(self, chains: int) -> "InverseWishartLaw":
        return InverseWishartLaw(self.scale.expand(chains, -1, -1), self.dof)

    def draw(self, generator: Generator) -> Tensor:
        """By Bartlett's decomposition."""
        shapes = self._shapes().expand(self.scale.shape[:-1])
        diagonal = (2 * random.gamma(shapes, generator)).sqrt()
        bartlett = random.normal(self.scale, generator).tril(-1) + torch.diag_embed(diagonal)
        factor = torch.linalg.solve_triangular(bartlett, cholesky(self.scale).mT, upper=False)
        return factor.mT @ factor

    def log_density(self, covariance: Tensor) -> Tensor:
        size = self.scale.shape[-1]
        volume = torch.lgamma(self._shapes()).sum(-1) + size * (size - 1) / 4 * math.log(math.pi)
        constant = self.dof * (log_diagonal(cholesky(self.scale)) - size / 2 * math.log(2)) - volume
        trace = (self.scale * inverse(covariance)).sum((-2, -1))
        return constant - (self.dof + size + 1) * log_diagonal(cholesky(covariance)) - trace / 2

    def _shapes(self) -> Tensor:
        return (
            self.dof[..., None] - torch.arange(self.scale.shape[-1], device=self.dof.device)
        ) / 2


@dataclass(frozen=True)
class RegressionLaw:
    """`covariance ~ noise`, and (term, size) coefficients ~ N(mean, precision^-1 x covariance)."""

    mean: Tensor
    precision: Tensor
    noise: InverseWishartLaw

    def given(self, x: Tensor, y: Tensor, size: Tensor) -> "RegressionLaw":
        """The posterior after `size` rows `y ~ N(x @ coefficients, covariance)`, and rows of 0."""
        precision = self.precision + x.mT @ x
        change = inverse(precision) @ (x.mT @ (y - x @ self.mean))
        residual = y - x @ (self.mean + change)
        scale = self.noise.scale + residual.mT @ residual + change.mT @ self.precision @ change
        return RegressionLaw(
            self.mean + change, precision, InverseWishartLaw(scale, self.noise.dof + size)
        )

    def given_moments(self, size: Tensor, mean: Tensor, squares: Tensor) -> "RegressionLaw":
        """`given`, where the only term is 1, from the rows' mean and their squares about it."""
        count, gap = size[..., None, None], mean[..., None, :] - self.mean
        share = count / (self.precision + count)
        scale = self.noise.scale + squares + self.precision * share * gap.mT * gap
        noise = InverseWishartLaw(scale, self.noise.dof + size)
        return RegressionLaw(self.mean + share * gap, self.precision + count, noise)

    def log_volume(self) -> Tensor:
        """The log normalising constant, without the terms in `dof` alone."""
        spread = self.mean.shape[-1] * log_diagonal(cholesky(self.precision))
        return -spread - self.noise.dof * log_diagonal(cholesky(self.noise.scale))

    def draw(self, chains: int, generator: Generator) -> tuple[Tensor, Tensor]:
        """Coefficients and a covariance for each chain."""
        return RegressionLaw(self.mean, self.precision, self.noise.expand(chains)).draw_each(
            generator
        )

    def draw_each(self, generator: Generator) -> tuple[Tensor, Tensor]:
        """The same for each of `noise`'s batch."""
        covariance = self.noise.draw(generator)
        noise = correlated(self.mean.expand(*covariance.shape[:-2], -1, -1), covariance, generator)
        root = cholesky(self.precision)
        return self.mean + torch.linalg.solve_triangular(root.mT, noise, upper=True), covariance

    def log_density(self, coefficients: Tensor, covariance: Tensor) -> Tensor:
        terms, size = self.mean.shape[-2:]
        gap = coefficients - self.mean
        distance = ((gap.mT @ self.precision @ gap) * inverse(covariance)).sum((-2, -1))
        volume = size * log_diagonal(cholesky(self.precision)) - terms * log_diagonal(
            cholesky(covariance)
        )
        return (
            self.noise.log_density(covariance) + volume - (distance + terms * size * LOG_TWO_PI) / 2
        )
