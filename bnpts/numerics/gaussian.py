"""Dense Gaussians in information form."""

from dataclasses import dataclass

import torch
from torch import Generator, Tensor

from bnpts.numerics import random
from bnpts.numerics.logspace import LOG_TWO_PI


def cholesky(matrix: Tensor) -> Tensor:
    """The lower Cholesky factor, NaN where there is none. It never waits for the device."""
    if matrix.shape[-1] == 1:
        return matrix.sqrt()
    factor, failure = torch.linalg.cholesky_ex(matrix)
    return factor.masked_fill((failure > 0)[..., None, None], torch.nan)


def solve(factor: Tensor, matrix: Tensor, transposed: bool = False) -> Tensor:
    """The inverse of a lower `factor`, or of its transpose, times `matrix`."""
    if factor.shape[-1] == 1:
        return matrix / factor
    if transposed:
        return torch.linalg.solve_triangular(factor.mT, matrix, upper=True)
    return torch.linalg.solve_triangular(factor, matrix, upper=False)


def multiply(first: Tensor, second: Tensor) -> Tensor:
    """`first @ second`. With an inner size of 1, an elementwise product is several times faster."""
    return first * second if first.shape[-1] == 1 else first @ second


def inverse(matrix: Tensor) -> Tensor:
    """The inverse of a positive definite matrix, accurate however its rows are scaled."""
    identity = torch.eye(matrix.shape[-1], dtype=matrix.dtype, device=matrix.device)
    half = solve(cholesky(matrix), identity)
    return multiply(half.mT, half)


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
    factor, size = cholesky(covariance), known.shape[-1]
    past = solve(factor[..., :size, :size], known[..., None])
    later = random.normal(known, generator, (*past.shape[:-2], factor.shape[-1] - size, 1))
    return (factor @ torch.cat([past, later], -2))[..., 0]


def log_diagonal(factor: Tensor) -> Tensor:
    """The log determinant of a triangular matrix."""
    return factor.diagonal(dim1=-2, dim2=-1).log().sum(-1)


@dataclass(frozen=True)
class Gaussian:
    """`mean` (..., size), and the Cholesky `factor` (..., size, size) of the precision."""

    mean: Tensor
    factor: Tensor

    @classmethod
    def from_information(cls, precision: Tensor, shift: Tensor) -> "Gaussian":
        """The law whose log density is `shift' x - x' precision x / 2` plus a constant."""
        factor = cholesky(precision)
        return cls(solve(factor, solve(factor, shift[..., None]), transposed=True)[..., 0], factor)

    @classmethod
    def scalar(cls, precision: Tensor, shift: Tensor) -> "Gaussian":
        """`from_information` for independent scalars, each as a vector of size 1."""
        return cls((shift / precision)[..., None], precision.sqrt()[..., None, None])

    def from_standard(self, noise: Tensor) -> Tensor:
        """Map standard Normal `noise` to this law."""
        return self.mean + solve(self.factor, noise[..., None], transposed=True)[..., 0]

    def to_standard(self, value: Tensor) -> Tensor:
        """The inverse of `from_standard`."""
        return (self.factor * (value - self.mean)[..., None]).sum(-2)

    def draw(self, generator: Generator) -> Tensor:
        return self.from_standard(random.normal(self.mean, generator))

    def log_density(self, value: Tensor) -> Tensor:
        return log_diagonal(self.factor) - 0.5 * (
            self.to_standard(value).square() + LOG_TWO_PI
        ).sum(-1)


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
