"""Indices of a VAR's visits and their lags, and its sufficient statistics."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from bnpts.data.visits import Visits
from bnpts.modules.kernels.var.gaps import Gaps
from bnpts.numerics.buffers import Buffered
from bnpts.numerics.indexing import sum_by


class Series(Buffered):
    """Index tensors over rows that are in order of subject, then visit.

    Args:
        x: (row, term), the effects' design.
        missing: (row, response).
        switching: whether each visit after the first is an item, and not each subject.
    """

    x: Tensor
    item: Tensor
    first: Tensor
    later: Tensor
    window: Tensor
    """(row, 1 + lag): each row and those before it. The first visit stands for earlier ones."""
    transitions: Tensor
    by_position: Tensor
    touched: Tensor
    incomplete: Tensor
    refreshed: Tensor
    owner: Tensor

    def __init__(
        self,
        visits: Visits,
        x: Tensor,
        missing: np.ndarray,
        lags: int,
        intercept: bool,
        switching: bool,
    ) -> None:
        super().__init__()
        subject, later, rows = visits.subject, np.flatnonzero(visits.position), np.arange(len(x))
        item = np.where(visits.position, rows - subject - 1, -1) if switching else subject
        window = rows[:, None] - np.minimum(np.arange(lags + 1), visits.position[:, None])
        self.intercept, self.items = intercept, int(item.max()) + 1
        self.keep(x=x, item=item, first=visits.first, later=later, window=window)
        self.keep(transitions=1.0 * np.bincount(item[later], minlength=self.items))
        self.keep(by_position=np.argsort(visits.position, kind="stable"))
        self.position, self.sizes = visits.position, np.bincount(visits.position).tolist()
        touched = later[missing[window[later]].any((1, 2))]
        incomplete = np.unique(item[touched])
        refreshed = later[np.isin(item[later], incomplete)]
        self.keep(touched=touched, incomplete=incomplete, refreshed=refreshed)
        self.keep(owner=np.searchsorted(incomplete, item[refreshed]))
        found = Gaps.find(missing, visits, window, item)
        self.gaps: list[Gaps] = torch.nn.ModuleList(found)  # type: ignore[assignment]

    def regressors(self, lagged: Tensor) -> Tensor:
        """Phi's regressors: the lags (chain, row, lag, response) flattened, then any intercept."""
        return pad(lagged.flatten(2), (0, 1), value=1.0) if self.intercept else lagged.flatten(2)

    def lagged(self, y: Tensor, rows: Tensor) -> Tensor:
        return y[:, self.window[rows, 1:]]

    def stacked(self, y: Tensor, rows: Tensor) -> Tensor:
        """(chain, row, column): y, its regressors and x."""
        own = y[:, rows], self.regressors(self.lagged(y, rows)), self.x[rows].expand(len(y), -1, -1)
        return torch.cat(own, 2)

    def products(self, y: Tensor) -> Tensor:
        """(chain, item, column, column): sums of squares and products."""
        return self._products(y, self.later, self.item[self.later], self.items)

    def refresh(self, products: Tensor, y: Tensor) -> Tensor:
        """`products`, with only those of items with missing cells computed again."""
        fresh = self._products(y, self.refreshed, self.owner, len(self.incomplete))
        return products.expand(len(y), -1, -1, -1).index_copy(1, self.incomplete, fresh)

    def _products(self, y: Tensor, rows: Tensor, owner: Tensor, size: int) -> Tensor:
        columns = self.stacked(y, rows)
        return sum_by(columns[..., None] * columns[:, :, None], owner, size)
