"""Sparse precision matrices that are weighted sums of fixed ones."""

import numpy as np
import torch
from scipy import sparse
from torch import Generator, Tensor

from bnpts.numerics import random
from bnpts.numerics.buffers import Buffered
from bnpts.numerics.indexing import sum_by
from bnpts.numerics.sparse import Elimination, SparseCholesky


class Structure(Buffered):
    """Symmetric structure matrices, as arrays or SciPy's sparse arrays.

    A precision matrix on their pattern is held as its (chain, entry) values, row by row.

    Example:
        Structure(laplacian, identity)(rho / tau2, (1 - rho) / tau2)
    """

    row: Tensor
    column: Tensor
    matrices: Tensor
    positions: Tensor

    def __init__(self, *matrices: np.ndarray | sparse.sparray) -> None:
        super().__init__()
        compressed = [sparse.csr_array(matrix, dtype=float) for matrix in matrices]
        self.size = compressed[0].shape[0]
        self.pattern = sum(map(abs, compressed), sparse.eye_array(self.size, format="csr"))
        self.pattern.sort_indices()
        row, column = (index.astype(np.int64) for index in self.pattern.nonzero())
        values = np.stack([matrix[row, column] for matrix in compressed])
        self.keep(row=row, column=column, matrices=values)
        self.elimination: Elimination | None = None

    def forward(self, *weights: Tensor) -> Tensor:
        """The sum of the matrices, each times its (chain,) weight."""
        return torch.stack(weights, 1) @ self.matrices

    def multiply(self, precision: Tensor, x: Tensor) -> Tensor:
        """(chain, size): the matrix times a vector."""
        return sum_by(precision * x.index_select(1, self.column), self.row, self.size)

    def squares(self, x: Tensor) -> Tensor:
        """(chain, entry): `x x'` on the pattern. Times a matrix, it sums to `x' matrix x`."""
        return x.index_select(1, self.row) * x.index_select(1, self.column)

    def blocks(self, precision: Tensor, size: int) -> Tensor:
        """(chain, block, size, size): the blocks on its diagonal."""
        within = precision * (self.row // size == self.column // size)
        flat = sum_by(within, self.row * size + self.column % size, self.size * size)
        return flat.unflatten(1, (-1, size, size))

    def analyse(self) -> Elimination:
        """The symbolic factorisation, which is made when it is first needed."""
        if self.elimination is None:
            elimination = Elimination(self.pattern, [np.arange(self.size)])
            self.keep(positions=elimination.position(*self.pattern.nonzero()))
            self.elimination = elimination.to(self.anchor.device)
        return self.elimination

    def factorise(self, precision: Tensor) -> SparseCholesky:
        return self.analyse()([self.positions], [precision])

    def decouple(self, precision: Tensor, x: Tensor, generator: Generator) -> tuple[Tensor, Tensor]:
        """The means and precisions of `x ~ N(0, precision^-1)`, given auxiliary variables.

        Each entry off the diagonal gets a noisy measurement of its two variables, whose cross term
        cancels the entry. Given them all the variables are independent, and may move at once.
        """
        weight, sign = precision.abs() * (self.row != self.column) / 2, precision.sign()
        contrast = x.index_select(1, self.row) - sign * x.index_select(1, self.column)
        measured = weight * contrast + weight.sqrt() * random.normal(contrast, generator)
        shift = sum_by(measured, self.row, self.size)
        shift -= sum_by(sign * measured, self.column, self.size)
        diagonal = sum_by(precision.abs(), self.row, self.size)
        return shift / diagonal, diagonal
