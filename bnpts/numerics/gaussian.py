"""Dense Gaussians in information form."""

from dataclasses import dataclass

import torch
from torch import Generator, Tensor

from bnpts.numerics import random
from bnpts.numerics.logspace import LOG_TWO_PI


def cholesky(matrix: Tensor) -> Tensor:
    """The lower Cholesky factor, NaN where there is none. It never waits for the device."""
    factor, failure = torch.linalg.cholesky_ex(matrix)
    return factor.masked_fill((failure > 0)[..., None, None], torch.nan)


def inverse(matrix: Tensor) -> Tensor:
    """The inverse of a positive definite matrix, accurate however its rows are scaled."""
    identity = torch.eye(matrix.shape[-1], dtype=matrix.dtype, device=matrix.device)
    half = torch.linalg.solve_triangular(cholesky(matrix), identity, upper=False)
    return half.mT @ half


def kronecker(first: Tensor, second: Tensor) -> Tensor:
    """The Kronecker product over the last two axes."""
    return (
        (first[..., :, None, :, None] * second[..., None, :, None, :]).flatten(-4, -3).flatten(-2)
    )


def correlated(like: Tensor, covariance: Tensor, generator: Generator) -> Tensor:
    """Noise shaped as `like` (chain, row, size), with `covariance` (chain, size, size) a row."""
    return random.normal(like, generator) @ cholesky(covariance).mT


def extend(covariance: Tensor, known: Tensor, generator: Generator) -> Tensor:
    """A zero-mean Gaussian vector that begins with `known` (..., size)."""
    root, size = cholesky(covariance), known.shape[-1]
    past = torch.linalg.solve_triangular(root[..., :size, :size], known[..., None], upper=False)
    later = random.normal(known, generator, (*past.shape[:-2], root.shape[-1] - size, 1))
    return (root @ torch.cat([past, later], -2))[..., 0]


def log_diagonal(factor: Tensor) -> Tensor:
    """The log determinant of a triangular matrix."""
    return factor.diagonal(dim1=-2, dim2=-1).log().sum(-1)


@dataclass(frozen=True)
class Gaussian:
    """N(mean, (root root')^-1), with `mean` (..., size) and lower `root` (..., size, size)."""

    mean: Tensor
    root: Tensor

    @classmethod
    def from_information(cls, precision: Tensor, shift: Tensor) -> "Gaussian":
        """The law whose log density is `shift' x - x' precision x / 2` plus a constant."""
        root = cholesky(precision)
        half = torch.linalg.solve_triangular(root, shift[..., None], upper=False)
        return cls(torch.linalg.solve_triangular(root.mT, half, upper=True)[..., 0], root)

    @classmethod
    def scalar(cls, precision: Tensor, shift: Tensor) -> "Gaussian":
        """`from_information` for independent scalars, each as a vector of size 1."""
        return cls((shift / precision)[..., None], precision.sqrt()[..., None, None])

    def colour(self, noise: Tensor) -> Tensor:
        """Map standard Normal `noise` to this law."""
        if self.root.shape[-1] == 1:
            return torch.addcdiv(self.mean, noise, self.root[..., 0])
        deviation = torch.linalg.solve_triangular(self.root.mT, noise[..., None], upper=True)
        return self.mean + deviation[..., 0]

    def whiten(self, value: Tensor) -> Tensor:
        """The inverse of `colour`."""
        return (self.root * (value - self.mean)[..., None]).sum(-2)

    def draw(self, generator: Generator) -> Tensor:
        return self.colour(random.normal(self.mean, generator))

    def log_density(self, value: Tensor) -> Tensor:
        return log_diagonal(self.root) - 0.5 * (self.whiten(value).square() + LOG_TWO_PI).sum(-1)


def unseen_change(residual: Tensor, precision: Tensor, unseen: Tensor) -> Gaussian:
    """The change that redraws a Gaussian vector's `unseen` entries (1, else 0), given the rest.

    The other entries are standard Normal padding.
    """
    block = precision * unseen[..., None] * unseen[..., None, :] + torch.diag_embed(1 - unseen)
    return Gaussian.from_information(block, -(precision * residual[..., None, :]).sum(-1) * unseen)


def log_unseen(residual: Tensor, precision: Tensor, unseen: Tensor) -> Tensor:
    """The log density of those entries as they stand, given the rest."""
    law = unseen_change(residual, precision, unseen)
    return law.log_density(law.mean.new_zeros(())) + (1 - unseen).sum(-1) * (LOG_TWO_PI / 2)
