"""Gaussian laws of paths that are not scalar Markov chains."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Protocol, Self

import torch
from torch import Tensor

from bnpts.numerics.gaussian import Gaussian, log_diagonal
from bnpts.numerics.logspace import LOG_TWO_PI
from bnpts.numerics.markov import GaussianChain, Sites


class PathLaw(Protocol):
    """A Gaussian law for each of the paths (chain, path, position). `GaussianChain` is one."""

    def from_standard(self, noise: Tensor) -> Tensor: ...

    def to_standard(self, path: Tensor, /) -> Tensor: ...

    def log_density(self, path: Tensor, /) -> Tensor: ...

    def log_determinant(self) -> Tensor: ...

    def halves(self) -> tuple[Self, Self]: ...

    def given(self, sites: Sites) -> Self:
        """This zero-mean law times `sites`, normalised. It may be approximate."""

    def prior_score(self) -> tuple[Callable[[Tensor], Tensor], Tensor]:
        """A float32 score function on (chain, position, path), and the precision's diagonal."""


class DensePaths(Gaussian):
    """Any covariance, at a cost cubic in the length."""

    def log_determinant(self) -> Tensor:
        return -log_diagonal(self.factor)

    def halves(self) -> tuple["DensePaths", "DensePaths"]:
        first, second = map(DensePaths, self.mean.chunk(2), self.factor.chunk(2))
        return first, second

    def dense_precision(self) -> Tensor:
        return self.factor @ self.factor.mT

    def given(self, sites: Sites) -> "DensePaths":
        precision = self.dense_precision() + torch.diag_embed(sites.precision)
        return DensePaths(**vars(Gaussian.from_information(precision, sites.shift)))

    def prior_score(self) -> tuple[Callable[[Tensor], Tensor], Tensor]:
        precision = self.dense_precision()[:, 0].float()
        return partial(torch.bmm, -precision), precision.diagonal(dim1=1, dim2=2)[..., None]


@dataclass(frozen=True)
class FieldPaths:
    """A field on (time, area), flattened. `size * path` has independent Markov modes in `basis`.

    Args:
        modes: their laws, which broadcast to (chain, path, mode, time).
        basis: (area, mode), orthonormal.
        size: (chain, 1, 1, area), the standard deviations that scale each area to unit variance.
    """

    modes: GaussianChain
    basis: Tensor
    size: Tensor

    def from_standard(self, noise: Tensor) -> Tensor:
        modes = self.modes.from_standard(self._by_area(noise).mT).mT
        return (modes @ self.basis.T / self.size).flatten(2)

    def to_standard(self, path: Tensor) -> Tensor:
        return self.modes.to_standard(self._rotate(self._by_area(path) * self.size)).mT.flatten(2)

    def log_density(self, path: Tensor) -> Tensor:
        return (
            -0.5 * (self.to_standard(path).square() + LOG_TWO_PI).sum(-1) - self.log_determinant()
        )

    def log_determinant(self) -> Tensor:
        times = self.modes.scale.shape[-1]
        return self.modes.log_determinant().sum(-1) - times * self.size.log().sum((2, 3))

    def halves(self) -> tuple["FieldPaths", "FieldPaths"]:
        first, second = map(FieldPaths, self.modes.halves(), [self.basis] * 2, self.size.chunk(2))
        return first, second

    def given(self, sites: Sites) -> "FieldPaths":
        """Averages each time's site precisions over the areas, so the modes stay independent."""
        shift = self._rotate(self._by_area(sites.shift) / self.size)
        precision = (self._by_area(sites.precision) / self.size.square()).mean(3)[:, :, None]
        modes = self.modes.given(Sites(precision.expand_as(shift), shift))
        return FieldPaths(modes, self.basis, self.size)

    def prior_score(self) -> tuple[Callable[[Tensor], Tensor], Tensor]:
        basis, size = self.basis.float(), self.size.float()
        diagonal, coupling = (term.float() for term in self.modes.precision())

        def force(paths: Tensor) -> Tensor:
            modes = (self._by_area(paths.mT) * size @ basis).mT
            score = GaussianChain.score(modes, diagonal, coupling)
            return (score.mT @ basis.T * size).flatten(2).mT

        return force, (diagonal.mT @ basis.square().T * size.square()).flatten(2).mT

    def _by_area(self, values: Tensor) -> Tensor:
        return values.unflatten(2, (-1, len(self.basis)))

    def _rotate(self, values: Tensor) -> Tensor:
        return (values @ self.basis).mT
