"""The time from one of a subject's visits to the next."""

import dataclasses
from dataclasses import dataclass

import numpy as np

from bnpts.data.times import infer_step, whole
from bnpts.data.visits import Visits
from bnpts.errors import InputError

MAX_GAP = 100


@dataclass(frozen=True)
class Spacing:
    """The time from one visit to the next.

    On a `grid`, a longer gap hides missed visits. Off one, visits count as consecutive and `step`
    is their median gap.
    """

    step: float
    grid: bool
    words: str

    @classmethod
    def of(cls, visits: Visits) -> "Spacing":
        gaps, timeline = visits.gaps[visits.position > 0], visits.panel.timeline
        if not len(gaps):
            raise InputError("No subject has a second visit, so there are no dynamics to fit.")
        if step := timeline.given_step or infer_step(gaps):
            return cls(step, True, f"visits are {timeline.calendar.length(step)} apart")
        low, middle, high = np.quantile(gaps, [0.1, 0.5, 0.9])
        spread = f"median {timeline.calendar.length(middle)}, 80% from {low:.3g} to {high:.3g}"
        return cls(middle, False, f"visits are taken as consecutive, at uneven gaps ({spread})")

    def complete(self, visits: Visits, responses: list[str], horizon: int = 0) -> Visits:
        """A row for every step from each subject's first visit to `horizon` past its last response.

        New rows hold only the unit and the time.
        """
        steps = self._steps(visits)
        ends = steps[visits.first + visits.latest(responses)] + horizon
        subject = np.repeat(np.arange(len(ends)), ends + 1)
        position = np.arange(len(subject)) - np.searchsorted(subject, subject)
        width = max(steps.max(), ends.max()) + 1
        source = (
            np.searchsorted(visits.subject * width + steps, subject * width + position, "right") - 1
        )
        lag, panel = position - steps[source], visits.panel.rows(source)
        moments = panel.moments + lag * self.step
        table = panel.table.mask(np.broadcast_to((lag > 0)[:, None], panel.table.shape))
        times = panel.timeline.calendar.label(moments)
        panel = dataclasses.replace(panel, table=table, moments=moments)
        keys = {str(panel.unit): visits.panel.units("A VAR")[source], str(panel.time): times}
        return Visits(panel.assign(keys), subject, position)

    def beyond(self, visits: Visits, responses: list[str]) -> np.ndarray:
        """Each row's number of steps since its subject's last response."""
        steps = self._steps(visits)
        return steps - steps[visits.first + visits.latest(responses)][visits.subject]

    def _steps(self, visits: Visits) -> np.ndarray:
        """Each row's number of steps since its subject's first."""
        if not self.grid:
            return visits.position
        panel, gaps = visits.panel, np.nan_to_num(visits.gaps / self.step)
        fault = f"is off the grid ({self.words})"
        wrong = ~whole(gaps) | ((visits.position > 0) & (gaps < 0.5))
        panel.refuse(
            str(panel.time), wrong, fault, "Correct it, or use the visit number as the time."
        )
        fault = f"follows over {MAX_GAP} missed visits"
        panel.refuse(str(panel.time), gaps > MAX_GAP + 1, fault, "Check it, and `time_step`.")
        total = gaps.round().astype(int).cumsum()
        return total - total[visits.first][visits.subject]
