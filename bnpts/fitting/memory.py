"""What a run will need, so that one that cannot fit is refused before it starts."""

import math
from collections.abc import Sized
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
import torch

from bnpts.errors import InputError
from bnpts.models.mixture import Mixture

WORKER_BYTES = 400_000_000
"""A process with its libraries loaded."""
GRAPHS = 16
"""About how many kinds of sweep a run has, by phase and by the steps that are due."""
KEPT_DRAWS = 10_000
FEWEST_KEPT = 200
KEPT_BYTES = 400_000_000


@dataclass(frozen=True)
class Footprint:
    """Bytes a chain: at the peak of a sweep, in its state, and in one draw of the posterior.

    The factors are estimates of the temporaries alive at once, at the starting truncation.
    """

    working: int
    state: int
    draw: int

    @classmethod
    def of(cls, model: Mixture) -> "Footprint":
        table, own = model.components * len(model.items), model.likelihood.footprint()
        sticks = model.components * model.weights.groups
        working = 2 * table + model.weights.footprint() + own
        held = [
            *model.likelihood.data().values(),
            *(x.anchor.expand(x.shape) for x in model.effects),
        ]
        state = len(model.items) + sticks + 4 * sum(value.numel() for value in held)
        values = sum(math.prod(map(len, each.axes.values())) for each in model.variables())
        return cls(8 * working, 8 * state, 8 * values)

    @property
    def replayed(self) -> int:
        """`working`, where sweeps are CUDA graphs.

        Their pool keeps a sweep's temporaries while the next kind of sweep has its first, plain
        run. Each graph also keeps a state as its input and one as its output.
        """
        return 2 * self.working + 2 * GRAPHS * self.state

    def kept(self, chains: int, draws: int | None) -> int:
        """How many draws a chain keeps: all that were asked for, or else what fits a budget."""
        return draws or min(KEPT_DRAWS, max(FEWEST_KEPT, KEPT_BYTES // (self.draw * chains)))

    def batches_at_once(self, batches: list[int], device: torch.device) -> int:
        """How many fit in memory side by side. It affects the speed, and never the draws."""
        working = self.replayed if is_replayed(batches, device) else self.working
        held, each = self.state * sum(batches), working * max(batches)
        free = available(device)
        if held + each > free:
            raise InputError(
                f"This fit needs about {_gb(held + each)} of memory, and {_gb(free)} is free: "
                f"{_gb(each)} to sweep and {_gb(held)} to hold {sum(batches):,} chains. Use fewer "
                "`chains`, a lower `truncation` or fewer rows."
            )
        return 1 + (free - held - each) // (each + WORKER_BYTES)

    def check_draws(self, chains: int, draws: int | None) -> None:
        needed = 2 * self.draw * chains * self.kept(chains, draws)  # joining them makes a copy
        if needed > (free := available(torch.device("cpu"))):
            raise InputError(
                f"The draws need about {_gb(needed)} of memory, and {_gb(free)} is free. Use "
                "fewer `chains`, or fewer `draws` with a larger `thin`."
            )


def is_replayed(batches: Sized, device: torch.device) -> bool:
    """Several batches on a GPU each fill it, and then launching kernels costs nothing beside."""
    return device.type == "cuda" and len(batches) == 1


def available(device: torch.device) -> int:
    if device.type == "cuda":
        idle = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + idle
    free = psutil.virtual_memory().available
    with suppress(OSError, ValueError):  # a container's own limit, where it has one
        limit = int(Path("/sys/fs/cgroup/memory.max").read_text())
        free = min(free, limit - psutil.Process().memory_info().rss)
    return free


def _gb(size: int) -> str:
    return f"{size / 1e9:,.1f} GB"
