"""The exact Gaussian law of a VAR's missing responses."""

import numpy as np
import torch
from torch import Tensor

from bnpts.numerics.gaussian import Gaussian
from bnpts.numerics.indexing import take

# The K by K blocks that a subject's precision matrix is made of.
OWN, FIRST, OWN_AND_NEXT, FIRST_AND_NEXT, LATER, EARLIER, ZERO, IDENTITY = range(8)


class Gaps(torch.nn.Module):
    """Runs of consecutive visits with missing cells, each padded to the same number of cells.

    Given the complete visits around them, runs are independent. `cells` (run, slot) are positions
    in the flattened (row, response) values, and `real` marks those that are not padding.
    """

    cells: Tensor
    real: Tensor
    subject: Tensor
    entries: Tensor

    def __init__(self, runs: list[np.ndarray], subject: np.ndarray, responses: int) -> None:
        super().__init__()
        width = max(map(len, runs))
        cells = np.stack([np.resize(run, width) for run in runs])
        real = np.arange(width) < np.array([len(run) for run in runs])[:, None]
        row, column = np.divmod(cells, responses)
        edges = np.concatenate([[True], subject[1:] != subject[:-1], [True]])
        same_visit = np.where(edges[row], FIRST, OWN) + np.where(edges[row + 1], 0, OWN_AND_NEXT)
        lag = row[:, :, None] - row[:, None]
        block = np.select(
            [lag == 0, lag == 1, lag == -1], [same_visit[..., None], LATER, EARLIER], ZERO
        )
        padding = ~(real[:, :, None] & real[:, None])
        block[padding] = np.broadcast_to(np.where(np.eye(width), IDENTITY, ZERO), block.shape)[
            padding
        ]
        entries = (block * responses + column[:, :, None]) * responses + column[:, None]
        owners = subject[row[:, 0]]
        for name, value in [
            ("cells", cells),
            ("real", real),
            ("subject", owners),
            ("entries", entries),
        ]:
            self.register_buffer(name, torch.from_numpy(value))

    @classmethod
    def find(cls, missing: np.ndarray, subject: np.ndarray) -> list["Gaps"]:
        """The runs of `missing` (row, response), grouped by size so that little is padding."""
        cells = np.flatnonzero(missing)
        rows = cells // missing.shape[1]
        breaks = (np.diff(rows) > 1) | (np.diff(subject[rows]) > 0)
        groups: dict[int, list[np.ndarray]] = {}
        for run in np.split(cells, np.flatnonzero(breaks) + 1) if len(cells) else []:
            groups.setdefault(max(2, (len(run) - 1).bit_length()), []).append(run)
        return [cls(runs, subject, missing.shape[1]) for runs in groups.values()]

    def forward(self, blocks: Tensor, allocations: Tensor, score: Tensor) -> Gaussian:
        """The law of the change (chain, run, slot) from the present values.

        Args:
            blocks: from `precision_blocks`.
            score: (chain, row, response), the log density's gradient at the present values.
        """
        own = take(blocks, allocations.index_select(1, self.subject))
        precision = own.gather(2, self.entries.flatten(1).expand(len(own), -1, -1))
        shift = score.flatten(1)[:, self.cells] * self.real
        return Gaussian.from_information(precision.view(-1, *self.entries.shape), shift)


def precision_blocks(dynamics: Tensor, precision: Tensor, first_precision: Tensor) -> Tensor:
    """(chain, component, 8 K^2): the blocks above, flattened."""
    own, first = precision[:, None], first_precision[:, None]
    later = -own @ dynamics
    onward = -dynamics.mT @ later
    identity = torch.eye(own.shape[-1], dtype=own.dtype, device=own.device)
    blocks = own, first, own + onward, first + onward, later, later.mT, 0 * identity, identity
    return torch.stack(torch.broadcast_tensors(*blocks), 2).flatten(2)
