"""The likelihood of the weights alone: atoms fixed, allocations summed out."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from bnpts.numerics.logspace import exponentiate


class Blocks(torch.nn.Module):
    """Items laid out in equal blocks of one group each, so that sums over them are matrix products.

    Args:
        group: (item,), in rising order.
    """

    slots: Tensor
    filled: Tensor
    owner: Tensor
    sizes: Tensor

    def __init__(self, group: np.ndarray, groups: int) -> None:
        super().__init__()
        sizes = np.bincount(group, minlength=groups)
        widths = sizes.max(), int(np.ceil(sizes[sizes > 0].mean()))
        self.width = int(min(widths, key=lambda width: (-(-sizes // width)).sum() * width))
        owner = np.repeat(np.arange(groups), -(-sizes // self.width))
        rank = np.arange(len(owner)) - np.searchsorted(owner, owner)
        place = rank[:, None] * self.width + np.arange(self.width)
        filled = place < sizes[owner, None]
        slots = (np.searchsorted(group, owner)[:, None] + place) * filled
        for name, value in [
            ("slots", slots.ravel()),
            ("filled", filled),
            ("owner", owner),
            ("sizes", sizes),
        ]:
            self.register_buffer(name, torch.from_numpy(value))


class Marginal:
    """Built once from a kernel's (chain, component, item) table, then cheap at any weights.

    Everything here is float32 and has the component or stick axis last.
    """

    def __init__(self, table: Tensor, blocks: Blocks) -> None:
        self.chains, components, _ = table.shape
        self.owner, self.groups = blocks.owner, len(blocks.sizes)
        laid_out = table.float().flatten(0, 1).index_select(1, blocks.slots)
        # The floor of exp(-40) times an item's best entry keeps every product a normal float.
        density = exponentiate(laid_out.view(self.chains, components, -1, blocks.width), 1, 40)[0]
        self.density = density.transpose(1, 2).reshape(-1, components, blocks.width)
        self.filled = blocks.filled.float().repeat(self.chains, 1)[:, None]

    def log_likelihood(self, log_weights: Tensor) -> Tensor:
        """(chain,), up to a constant, at log weights (chain, group, component)."""
        mixed = self._mix(log_weights.exp().float())
        return (mixed.log() * self.filled).view(self.chains, -1).sum(1, dtype=torch.float64)

    def gradient(self, log_leave: Tensor) -> Tensor:
        """That log likelihood's gradient in log(1 - xi), (chain, group, stick)."""
        left = pad(log_leave, (1, 0)).cumsum(2).clamp_(min=-40).exp_()
        weights = left * pad(-log_leave.expm1(), (0, 1), value=1)
        by_block = torch.bmm(self.filled / self._mix(weights), self.density.mT)
        slope = torch.zeros_like(weights).index_add_(
            1, self.owner, by_block.view(self.chains, -1, weights.shape[2])
        )
        # Leaving more of stick k scales up every later weight, and takes from weight k.
        expected = (weights * slope).cumsum_(2)
        return (expected[..., -1:] - expected[..., :-1]).addcmul_(
            left[..., 1:], slope[..., :-1], value=-1
        )

    def _mix(self, weights: Tensor) -> Tensor:
        by_block = weights.index_select(1, self.owner).view(len(self.density), 1, -1)
        return torch.bmm(by_block.clamp_(min=1e-20), self.density)
