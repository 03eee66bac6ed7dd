"""A batched Gibbs scheduler that knows no model."""

from bnpts.gibbs.callback import Callback, Progress
from bnpts.gibbs.schedule import Schedule
from bnpts.gibbs.scheduler import Batch, Chunk, Scheduler
from bnpts.gibbs.step import Move, State, Step, Tuned, metropolis
from bnpts.gibbs.trace import Trace

__all__ = [
    "Batch",
    "Callback",
    "Chunk",
    "Move",
    "Progress",
    "Schedule",
    "Scheduler",
    "State",
    "Step",
    "Trace",
    "Tuned",
    "metropolis",
]
