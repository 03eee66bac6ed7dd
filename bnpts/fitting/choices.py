"""Automatic choices. They follow from the problem's size, never from timing, so a seed repeats."""

import torch

from bnpts.errors import InputError
from bnpts.models.mixture import Mixture

CUDA_FROM = 8_000_000
"""Table entries, over all chains, from which a sweep's arithmetic outweighs launching kernels."""

TABLE_BUDGET = 300_000
"""Table entries, over all chains, beyond which more chains no longer come cheap on a CPU."""


def table_size(model: Mixture) -> float:
    """Items times components, allowing for an automatic truncation to grow."""
    return len(model.items) * model.components * (1.5 if model.weights.automatic else 1)


def choose_device(asked: str | torch.device, model: Mixture, chains: int | None) -> torch.device:
    if asked == "auto":
        large = table_size(model) * (chains or 16) >= CUDA_FROM
        return torch.device("cuda" if large and torch.cuda.is_available() else "cpu")
    try:
        device = torch.device(asked)
    except (RuntimeError, TypeError):
        device = torch.device("meta")
    if device.type not in ("cpu", "cuda"):
        raise InputError(f"`device` is 'auto', 'cpu', 'cuda' or 'cuda:N', not {asked!r}.")
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise InputError(f"PyTorch finds no device {str(device)!r} here. Use device='cpu'.")
    return device


def choose_chains(model: Mixture) -> int:
    """A small sweep's time goes on calling operations, so extra chains cost little."""
    return max(4, min(16, int(TABLE_BUDGET / table_size(model))))


def choose_warmup(model: Mixture) -> int:
    return 500 * round(model.kernel.sweeps_per_draw**0.5)
