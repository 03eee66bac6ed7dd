"""Running diagnostics, and the rule for when to stop."""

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
    """

    def __init__(self, variables: list[Variable], superchain: int, stop: bool) -> None:
        self.variables = [variable for variable in variables if variable.monitored]
        self.superchain, self.stop = superchain, stop
        self.table: pd.DataFrame | None = None
        self.checked_at = 0
        self._due = float(FIRST_CHECK)

    def on_chunk(self, progress: Progress) -> bool:
        if progress.phase == "warm-up":
            self.table, self._due = None, FIRST_CHECK
            return False
        if progress.trace.seen < self._due and progress.done != progress.planned:
            return False
        self._due, self.checked_at = GROWTH * progress.trace.seen, progress.sweeps
        self.table = diagnose(quantities(progress.trace.draws, self.variables), self.superchain)
        return self.stop and bool((self.table.status == "ok").all())
