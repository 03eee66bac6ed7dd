"""Automatic choices. They follow from the problem's size, never from timing, so they repeat."""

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
"""Table entries, over all chains, that cost next to nothing beside a sweep's fixed overhead."""
NESTED_FROM = 128
"""Chains from which they share starts, in at least `SUPERCHAINS` groups."""
SUPERCHAINS = 16
REMOTE_WORKERS = 4
SMALL_GPU = 16_000_000_000
"""The bytes that a worker's GPU is taken to have."""


@dataclass(frozen=True)
class Plan:
    """How a run is laid out.

    Args:
        batches: the number of chains in each.
        superchain: how many consecutive chains share a start.
        cores, threads: those of the whole run, and of one batch.
        worker_device: the GPU of an executor's workers. This process then stays on its CPU.
    """

    device: torch.device
    batches: list[int]
    superchain: int
    cores: int
    threads: int
    worker_device: str | None = None

    @property
    def chains(self) -> int:
        return sum(self.batches)


def make_plan(
    model: Mixture,
    device: str | torch.device,
    chains: int | None,
    cores: int | None,
    sweeps: float,
    remote: bool = False,
) -> Plan:
    """The layout for `sweeps` sweeps, which is infinite when sampling until converged."""
    table, footprint = table_size(model), Footprint.of(model)
    device, cores = (
        _device(device, table * (chains or 16), remote),
        cores or remote * REMOTE_WORKERS,
    )
    if device.type == "cuda":
        cores = cores if remote else 1
        chains = chains or cores * 2 ** int(np.clip(math.log2(10 * CUDA_FROM / table), 2, 11))
        memory = SMALL_GPU if remote else torch.cuda.get_device_properties(device).total_memory
        room = min(memory // 3 // footprint.working, memory * 2 // 3 // footprint.replayed)
    else:
        sticks = model.components * model.weights.groups
        room = min(BATCH_BYTES // footprint.working, TABLE_BUDGET // sticks)
        long = max(table, SMALL_TABLE) * sweeps >= SHARED_FROM
        cores = cores or (available_cores() if long and table * (chains or 8) > SMALL_TABLE else 1)
        # More chains give more draws a second, but each must still run as long to converge.
        wanted = 16 * cores if sweeps < math.inf else max(8, 4 * cores)
        chains = chains or int(np.clip(min(wanted, TABLE_BUDGET // table * cores), 4, 64))
    room = max(1, room)

    most = min(room, chains // SUPERCHAINS) if chains >= NESTED_FROM else 1
    superchain = max(size for size in range(1, most + 1) if chains % size == 0)
    starts = chains // superchain
    count = min(starts, cores * math.ceil(starts / (room // superchain) / cores))
    batches = [superchain * len(part) for part in np.array_split(range(starts), count)]
    threads = cores // min(cores, count)
    if remote and device.type == "cuda":
        return Plan(torch.device("cpu"), batches, superchain, cores, 1, str(device))
    return Plan(device, batches, superchain, cores, threads)


def local_processes(model: Mixture, plan: Plan) -> int:
    """How many batches run at once on this machine. It affects the speed, and never the draws."""
    room = Footprint.of(model).batches_at_once(plan.batches, plan.device)
    if multiprocessing.current_process().daemon:  # it may not start processes
        return 1
    return min(plan.cores, len(plan.batches), room, max(2, loky.cpu_count()))


def check_devices(plan: Plan, remote: bool) -> None:
    """Whether a saved plan can go on here."""
    if plan.worker_device is not None and not remote:
        raise InputError("This run's chains are on an executor's GPUs. Give it an `executor`.")
    if plan.device.type == "cuda" and (remote or not torch.cuda.is_available()):
        raise InputError("This run began on a local GPU, and can go on only on one.")


def table_size(model: Mixture) -> int:
    """Items times components."""
    return len(model.items) * model.components


def choose_warmup(model: Mixture) -> int:
    return 500 * round(model.kernel.sweeps_per_draw**0.5)


def available_cores() -> int:
    if multiprocessing.parent_process() is not None:  # its siblings have the other cores
        return 1
    return min(torch.get_num_threads(), loky.cpu_count())


def _device(asked: str | torch.device, entries: int, remote: bool) -> torch.device:
    if asked == "auto":
        worthwhile = entries >= CUDA_FROM and not remote and torch.cuda.is_available()
        return torch.device("cuda" if worthwhile else "cpu")
    try:
        device = torch.device(asked)
    except (RuntimeError, TypeError):
        device = torch.device("meta")
    if device.type not in ("cpu", "cuda"):
        raise InputError(f"`device` is 'auto', 'cpu', 'cuda' or 'cuda:N', not {asked!r}.")
    if device.type == "cuda" and not remote and (device.index or 0) >= torch.cuda.device_count():
        raise InputError(f"PyTorch finds no device {str(device)!r} here. Use device='cpu'.")
    return device
