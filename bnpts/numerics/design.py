"""Design matrices in which each row reads one group of the values."""

import numpy as np
from torch import Tensor

from bnpts.numerics.buffers import Buffered
from bnpts.numerics.indexing import sum_by, take


class DesignMatrix(Buffered):
    """Row i is `x[i] @ values[group[i]]`, with the values flattened from (group, term).

    Args:
        group: (row,), each from 0 to `groups` - 1.
        x: (row, term). Without it a group is one value, which its rows read as it is.
    """

    group: Tensor
    x: Tensor

    def __init__(self, group: np.ndarray, groups: int, x: np.ndarray | None = None) -> None:
        super().__init__()
        self.labels, self.groups = np.asarray(group, dtype=np.int64), groups
        self.indicator = x is None
        x = np.ones((len(group), 1)) if x is None else np.asarray(x, dtype=float)
        self.keep(group=self.labels, x=x)
        self.terms, self.size = x.shape[1], groups * x.shape[1]

    def columns(self) -> np.ndarray:
        """(row, term): the places of the values that each row reads."""
        return self.labels[:, None] * self.terms + np.arange(self.terms)

    def forward(self, values: Tensor, rows: slice = slice(None)) -> Tensor:
        """From (..., value), those rows' (..., row)."""
        if self.indicator:
            return values.index_select(-1, self.group[rows])
        if values.shape[-1] == self.terms:
            return values @ self.x[rows].T
        by_row = values.unflatten(-1, (-1, self.terms)).index_select(-2, self.group[rows])
        return (by_row * self.x[rows]).sum(-1)

    def own(self, values: Tensor, allocations: Tensor) -> Tensor:
        """From (chain, component, value), each row's (chain, row) under its own component."""
        by_group = values.reshape(len(values), -1, self.terms)
        return (take(by_group, allocations * self.groups + self.group) * self.x).sum(2)

    def transposed(self, weights: Tensor) -> Tensor:
        """From (..., row), the (..., value) product with the transposed matrix."""
        if self.groups == 1:
            return weights @ self.x
        flat = weights.flatten(0, -2)
        terms = flat if self.indicator else flat[..., None] * self.x
        return sum_by(terms, self.group, self.groups).view(*weights.shape[:-1], -1)

    def gram(self, weights: Tensor) -> Tensor:
        """(..., value, value): X' W X, for an indicator or for a single group."""
        if self.indicator:
            return self.transposed(weights).diag_embed()
        squares = (self.x[:, :, None] * self.x[:, None]).flatten(1)
        return (weights @ squares).unflatten(-1, (self.terms, -1))
