"""What runs between chunks."""

from dataclasses import dataclass
from typing import Literal

from bnpts.gibbs.scheduler import Chunk
from bnpts.gibbs.step import State
from bnpts.gibbs.trace import Trace


@dataclass(frozen=True)
class Progress:
    """Where a run stands after a chunk.

    Args:
        sweeps: sweeps done, warm-up included.
        done, planned: sweeps of this phase. `planned` is None while sampling until converged.
        seconds: the time since sampling began.
        state: that of the first batch of chains.
        trace: the draws kept so far, which is none in warm-up.
    """

    phase: Literal["warm-up", "sampling"]
    sweeps: int
    done: int
    planned: int | None
    seconds: float
    state: State
    chunk: Chunk
    trace: Trace


class Callback:
    """Override any method. Callbacks must not change the state."""

    def open(self) -> None:
        """Called once the input is checked and the run's folder is made, before any sweep."""

    def on_chunk(self, progress: Progress) -> bool | None:
        """Called after each chunk. Returning True while sampling ends the run with its draws."""
        return None

    def close(self) -> None:
        """Called once at the end, also after an error."""
