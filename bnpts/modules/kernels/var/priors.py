"""The priors of a VAR's covariances and atoms."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from torch import Generator, Tensor

from bnpts.errors import InputError
from bnpts.modules.part import Part
from bnpts.modules.scalar import number
from bnpts.numerics import random
from bnpts.numerics.conjugate import InverseWishartLaw, RegressionLaw


class InverseWishart(Part):
    """IW(scale, dof), whose mean is `scale / (dof - size - 1)`.

    Args:
        scale: a matrix, or a number for that multiple of the identity. By default it is diagonal
            and scaled to the data.
        dof: by default the size plus 2, the least that gives a mean.
    """

    matrix: Tensor
    degrees: Tensor

    def __init__(self, scale: ArrayLike | None = None, dof: float | None = None) -> None:
        super().__init__()
        self.scale, self.dof = scale, dof

    def resolve(self, variances: np.ndarray) -> None:
        """`variances` are typical ones: the default prior's mean precision is their inverse."""
        size, owner = len(variances), type(self).__name__
        dof = size + 2.0 if self.dof is None else number(f"{owner}'s `dof`", self.dof, size - 1)
        matrix = np.diag(variances * dof)
        if self.scale is not None:
            matrix = square(f"{owner}'s `scale`", self.scale, size)
            if not np.allclose(matrix, matrix.T) or np.linalg.eigvalsh(matrix)[0] <= 0:
                raise InputError(f"{owner}'s `scale` must be symmetric and positive definite.")
        self.keep(matrix=matrix, degrees=dof)

    def forward(self) -> InverseWishartLaw:
        return InverseWishartLaw(self.matrix, self.degrees)

    def __str__(self) -> str:
        return f"InverseWishart({_words(self.matrix)}, {self.degrees:g})"


class NormalInverseWishart(InverseWishart):
    """`vec Phi ~ N(Phi00, V0)`, `V0 ~ IW(scale, dof)` and `Phi00 ~ N(mean, V0 / mean_precision)`.

    Phi has a row for each of K responses, and K columns for each lag, then one for any intercept.
    `vec` goes row by row, so `scale` has one row for each entry of Phi.

    Args:
        mean: a matrix like Phi, or one for its first lag, or a number for that multiple of the
            identity. The rest is then zero.
        mean_precision: by default low enough to give Phi00's entries an sd of 0.6 or more.
        scale: by default, each lag moves a response by about 0.2 of its standard deviation more
            in one cluster than in another.
    """

    centre: Tensor

    def __init__(
        self,
        mean: ArrayLike = 1.0,
        mean_precision: float | None = None,
        scale: ArrayLike | None = None,
        dof: float | None = None,
    ) -> None:
        super().__init__(scale, dof)
        self.mean, self.given_precision = mean, mean_precision

    def resolve_atoms(self, variances: np.ndarray, squares: np.ndarray) -> None:
        """From the responses' variances, and the mean square of each of Phi's columns."""
        self.resolve(0.2**2 * np.outer(variances, 1 / squares).ravel())
        given = (
            0.1 * (variances / squares[: len(variances)]).min()
            if self.given_precision is None
            else self.given_precision
        )
        self.mean_precision = number("NormalInverseWishart's `mean_precision`", given)
        shape, centre = (len(variances), len(squares)), np.asarray(self.mean)
        if centre.shape != shape or centre.dtype.kind not in "if":
            centre = square("NormalInverseWishart's `mean`", self.mean, shape[0])
        self.keep(centre=np.pad(1.0 * centre, [(0, 0), (0, shape[1] - centre.shape[1])]))

    def hierarchy(self) -> RegressionLaw:
        """The prior of (Phi00, V0), as a conjugate regression of the atoms on an intercept."""
        return RegressionLaw(
            self.centre.view(1, -1), (self.anchor + self.mean_precision).view(1, 1), self()
        )

    def __str__(self) -> str:
        parts = f"{_words(self.centre)}, {self.mean_precision:g}, {_words(self.matrix)}"
        return f"NormalInverseWishart({parts}, {self.degrees:g})"


@dataclass(frozen=True)
class GammaLaw:
    shape: Tensor
    rate: Tensor

    def given(self, cells: Tensor, squares: Tensor) -> "GammaLaw":
        """The posterior of a precision, after that many Normal cells with that sum of squares."""
        return GammaLaw(self.shape + cells / 2, self.rate + squares / 2)

    def draw(self, batch: tuple[int, ...], generator: Generator) -> Tensor:
        return random.gamma(self.shape.expand(batch), generator) / self.rate

    def log_density(self, value: Tensor) -> Tensor:
        constant = self.shape * self.rate.log() - self.shape.lgamma()
        return constant + (self.shape - 1) * value.log() - self.rate * value


def square(name: str, value: ArrayLike, size: int) -> np.ndarray:
    try:
        matrix = np.asarray(value, dtype=float)
    except (TypeError, ValueError):
        matrix = np.array(np.nan)
    if matrix.shape not in [(), (size, size)] or not np.isfinite(matrix).all():
        raise InputError(f"{name} must be a number or a {size} by {size} matrix, not {value!r}.")
    return matrix if matrix.ndim else matrix * np.eye(size)


def _words(matrix: Tensor) -> str:
    values, diagonal = matrix.cpu().numpy(), matrix.diagonal().cpu().numpy()
    if np.count_nonzero(values) > np.count_nonzero(diagonal):
        return str(values.tolist())
    return (
        f"diag({', '.join(f'{x:.4g}' for x in diagonal)})"
        if np.ptp(diagonal)
        else f"{diagonal[0]:.4g}"
    )
