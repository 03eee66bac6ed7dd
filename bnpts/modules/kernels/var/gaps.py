"""The exact Gaussian law of a VAR's missing responses."""

import numpy as np
import torch
from torch import Tensor

from bnpts.data.visits import Visits
from bnpts.numerics.buffers import Buffered
from bnpts.numerics.gaussian import Gaussian


class Gaps(Buffered):
    """Runs of missing cells that the lags link together, padded to a common length.

    Given the cells around them, runs are independent. `cells` (run, slot) are positions in the
    flattened (row, response) values, and `real` marks those that are not padding. Each pair of
    missing cells among a visit and its lags adds `forms[entry]` to the run's `precision[target]`.
    """

    cells: Tensor
    real: Tensor
    subject: Tensor
    target: Tensor
    item: Tensor
    entry: Tensor
    first_target: Tensor
    first_entry: Tensor

    def __init__(
        self,
        runs: list[np.ndarray],
        visits: Visits,
        window: np.ndarray,
        item: np.ndarray,
        size: int,
    ) -> None:
        super().__init__()
        width = max(map(len, runs))
        cells = np.stack([np.resize(run, width) for run in runs])
        real = np.arange(width) < np.array([len(run) for run in runs])[:, None]
        slot = np.full(len(item) * size, -1)
        slot[cells[real]] = np.flatnonzero(real)

        def pairs(windows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            slots = slot.reshape(-1, size)[windows].reshape(len(windows), windows.shape[1] * size)
            row, one, other = np.nonzero((slots[:, :, None] >= 0) & (slots[:, None] >= 0))
            target = slots[row, one] * width + slots[row, other] % width
            return target, item[windows[row, 0]], one * slots.shape[1] + other

        later, first = pairs(window[visits.position > 0]), pairs(visits.first[:, None])
        self.keep(cells=cells, real=real, subject=visits.subject[cells[:, 0] // size])
        self.keep(target=later[0], item=later[1], entry=later[2])
        self.keep(first_target=first[0], first_entry=first[2])

    @classmethod
    def find(
        cls, missing: np.ndarray, visits: Visits, window: np.ndarray, item: np.ndarray
    ) -> list["Gaps"]:
        """The runs of `missing` (row, response), grouped by size so that little is padding."""
        cells = np.flatnonzero(missing)
        rows = cells // missing.shape[1]
        breaks = window[rows[1:], -1] > rows[:-1]
        groups: dict[int, list[np.ndarray]] = {}
        for run in np.split(cells, np.flatnonzero(breaks) + 1) if len(cells) else []:
            groups.setdefault(max(2, (len(run) - 1).bit_length()), []).append(run)
        return [cls(runs, visits, window, item, missing.shape[1]) for runs in groups.values()]

    def forward(self, forms: Tensor, first: Tensor, allocations: Tensor, score: Tensor) -> Gaussian:
        """The full conditional of the missing cells (chain, run, slot), less their current values.

        Args:
            forms: (chain, component, cell, cell), a transition's precision on a visit and its lags.
            first: (chain, response, response), the precision of a first visit.
            score: (chain, row, response), the log density's gradient at the present values.
        """
        padding = torch.diag_embed(~self.real).to(score.dtype)
        places = torch.add(self.entry, allocations[:, self.item], alpha=forms.shape[2:].numel())
        precision = padding.flatten().repeat(len(forms), 1)
        precision = precision.index_add(1, self.target, forms.flatten(1).gather(1, places))
        precision = precision.index_add(1, self.first_target, first.flatten(1)[:, self.first_entry])
        shift = score.flatten(1)[:, self.cells] * self.real
        return Gaussian.from_information(precision.view(-1, *padding.shape), shift)
