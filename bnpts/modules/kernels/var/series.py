"""Where each visit stands among a VAR's rows, and the sums that stand in for the rows."""

import numpy as np
import torch
from torch import Tensor

from bnpts.data.visits import Visits
from bnpts.modules.kernels.var.gaps import Gaps
from bnpts.modules.part import Part
from bnpts.numerics.indexing import sum_by


class Series(Part):
    """Index tensors over rows that are in order of subject, then visit.

    Args:
        x: (row, term), the effects' design.
        missing: (row, response).
    """

    x: Tensor
    subject: Tensor
    first: Tensor
    later: Tensor
    transitions: Tensor
    by_position: Tensor
    incomplete: Tensor
    refreshed: Tensor
    owner: Tensor

    def __init__(self, visits: Visits, x: np.ndarray, missing: np.ndarray) -> None:
        super().__init__()
        subject, later = visits.subject, np.flatnonzero(visits.position)
        self.keep(x=x, subject=subject, first=visits.first, later=later)
        self.keep(transitions=np.bincount(subject) - 1.0)
        self.keep(by_position=np.argsort(visits.position, kind="stable"))
        self.position, self.sizes = visits.position, np.bincount(visits.position).tolist()
        incomplete = np.unique(subject[missing.any(1)])
        refreshed = later[np.isin(subject[later], incomplete)]
        self.keep(incomplete=incomplete, refreshed=refreshed)
        self.keep(owner=np.searchsorted(incomplete, subject[refreshed]))
        self.gaps: list[Gaps] = torch.nn.ModuleList(Gaps.find(missing, subject))  # type: ignore[assignment]

    def products(self, y: Tensor) -> Tensor:
        """(chain, subject, column, column): sums of squares and products of (y, lag, x)."""
        return self._products(y, self.later, self.subject[self.later], len(self.first))

    def refresh(self, products: Tensor, y: Tensor) -> Tensor:
        """`products`, with only those of subjects with missing cells computed again."""
        fresh = self._products(y, self.refreshed, self.owner, len(self.incomplete))
        return products.expand(len(y), -1, -1, -1).index_copy(1, self.incomplete, fresh)

    def _products(self, y: Tensor, rows: Tensor, owner: Tensor, size: int) -> Tensor:
        columns = torch.cat([y[:, rows], y[:, rows - 1], self.x[rows].expand(len(y), -1, -1)], 2)
        return sum_by(columns[..., None] * columns[:, :, None], owner, size)
