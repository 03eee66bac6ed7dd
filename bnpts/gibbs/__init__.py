"""A batched Gibbs scheduler that knows no model."""

from bnpts.gibbs.callback import Callback, Progress
from bnpts.gibbs.schedule import Schedule
from bnpts.gibbs.scheduler import Chunk, Scheduler
from bnpts.gibbs.step import Move, State, Step, Tuned, metropolis
from bnpts.gibbs.trace import Trace

__all__ = [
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
