"""Automatic choices. They follow from the problem's size, never from timing, so a seed repeats."""

import math
import multiprocessing
from dataclasses import dataclass

import loky
import numpy as np
import torch

from bnpts.errors import InputError
from bnpts.fitting.memory import Footprint
from bnpts.models.mixture import Mixture

CUDA_FROM = 8_000_000
"""Table entries, over all chains, from which a GPU is chosen."""
TABLE_BUDGET = 300_000
"""Table entries in a batch, beyond which more chains no longer come cheap on a core."""
BATCH_BYTES = 400_000_000
"""The working memory of a batch on a CPU, unless one chain needs more."""
SHARED_FROM = 30_000_000
"""Table entries times sweeps, counting a small table as `SMALL_TABLE`, that repay a worker."""
SMALL_TABLE = 20_000
NESTED_FROM = 128
"""Chains from which they share starts, in at least `SUPERCHAINS` groups."""
SUPERCHAINS = 16


@dataclass(frozen=True)
class Plan:
    """How a run is laid out.

    Args:
        batches: the number of chains in each.
        superchain: how many consecutive chains share a start.
        processes, threads: how many batches run at once, and on how many cores each.
    """

    device: torch.device
    batches: list[int]
    superchain: int
    processes: int
    threads: int

    @property
    def chains(self) -> int:
        return sum(self.batches)


def make_plan(
    model: Mixture,
    device: str | torch.device,
    chains: int | None,
    cores: int | None,
    sweeps: float,
) -> Plan:
    """The layout for `sweeps` sweeps, which is infinite when sampling until converged."""
    table, footprint = table_size(model), Footprint.of(model)
    device = _device(device, table * (chains or 16))
    if device.type == "cuda":
        room = torch.cuda.get_device_properties(device).total_memory // 3 // footprint.working
        chains = chains or 2 ** int(np.clip(math.log2(10 * CUDA_FROM / table), 2, 11))
        cores = 1
    else:
        sticks = model.components * model.weights.groups
        room = min(BATCH_BYTES // footprint.working, TABLE_BUDGET // sticks)
        cores = cores or (_cores() if max(table, SMALL_TABLE) * sweeps >= SHARED_FROM else 1)
        # More chains give more draws a second, but each must still run as long to converge.
        wanted = 16 * cores if sweeps < math.inf else max(8, 4 * cores)
        chains = chains or int(np.clip(min(wanted, TABLE_BUDGET // table * cores), 4, 64))
    room = max(1, room)

    most = min(room, chains // SUPERCHAINS) if chains >= NESTED_FROM else 1
    superchain = max(size for size in range(1, most + 1) if chains % size == 0)
    starts = chains // superchain
    count = min(starts, cores * math.ceil(starts / (room // superchain) / cores))
    batches = [superchain * len(part) for part in np.array_split(range(starts), count)]
    at_once = min(cores, count)
    processes = min(at_once, footprint.batches_at_once(batches, device))
    if multiprocessing.current_process().daemon:  # it may not start processes
        processes = 1
    return Plan(device, batches, superchain, processes, cores // at_once)


def table_size(model: Mixture) -> int:
    """Items times components."""
    return len(model.items) * model.components


def choose_warmup(model: Mixture) -> int:
    return 500 * round(model.kernel.sweeps_per_draw**0.5)


def _cores() -> int:
    if multiprocessing.parent_process() is not None:  # its siblings have the other cores
        return 1
    return min(torch.get_num_threads(), loky.cpu_count())


def _device(asked: str | torch.device, entries: int) -> torch.device:
    if asked == "auto":
        return torch.device("cuda" if entries >= CUDA_FROM and torch.cuda.is_available() else "cpu")
    try:
        device = torch.device(asked)
    except (RuntimeError, TypeError):
        device = torch.device("meta")
    if device.type not in ("cpu", "cuda"):
        raise InputError(f"`device` is 'auto', 'cpu', 'cuda' or 'cuda:N', not {asked!r}.")
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise InputError(f"PyTorch finds no device {str(device)!r} here. Use device='cpu'.")
    return device
