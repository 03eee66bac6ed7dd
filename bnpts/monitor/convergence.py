"""Running diagnostics, and the rule for when to stop."""

import math

import pandas as pd

from bnpts.gibbs import Callback, Progress
from bnpts.modules.part import Variable
from bnpts.results.diagnostics import diagnose, quantities

FIRST_CHECK = 200
GROWTH = 1.2


class Convergence(Callback):
    """Keeps `table`, the latest diagnosis, for other callbacks to show.

    It is renewed each time the draws have grown by a fifth, so that all checks together cost
    about six times the last.

    Args:
        stop: whether to end the run once every quantity has converged.
        least: the draws before which it does not.
    """

    def __init__(
        self, variables: list[Variable], superchain: int, stop: bool, least: int = 0
    ) -> None:
        self.variables = [variable for variable in variables if variable.monitored]
        self.superchain, self.stop, self.least = superchain, stop, least
        self.table: pd.DataFrame | None = None
        self.checked_at = 0

    def on_chunk(self, progress: Progress) -> bool:
        if progress.phase == "warm-up":
            self.table = None
            return False
        # From the number of draws alone, so that a resumed run checks, and stops, where it would.
        now, new = progress.trace.seen, progress.chunk.draws[self.variables[0].name].shape[1]
        if _checks(now) == _checks(now - new) and progress.done != progress.planned:
            return False
        self.checked_at = progress.sweeps
        self.table = diagnose(quantities(progress.trace.draws, self.variables), self.superchain)
        return self.stop and now >= self.least and bool((self.table.status == "ok").all())


def _checks(draws: int) -> int:
    """How many are due by then."""
    return 1 + int(math.log(draws / FIRST_CHECK, GROWTH)) if draws >= FIRST_CHECK else 0
