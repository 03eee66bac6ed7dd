"""The time from one of a subject's visits to the next."""

import dataclasses
from dataclasses import dataclass

import numpy as np

from bnpts.data.times import infer_step, whole
from bnpts.data.visits import Visits
from bnpts.errors import InputError

MAX_GAP = 100
NEAR = 0.3
"""How far a gap on a schedule may be from a whole number of steps. Further off, it is a stray."""
MAX_STRAYS = 0.05
"""The share of gaps that may be strays."""
REMEDY = (
    "For visits at any times use `TrajectoryKernel` (or `recipes.trajectories`). To count them as "
    "equally spaced, use the visit number as the time."
)


@dataclass(frozen=True)
class Spacing:
    """The time from one visit to the next.

    On a `grid`, each gap counts as the nearest whole number of steps, and a longer gap hides missed
    visits. Off one, rows are consecutive. Visits keep their times, and later ones follow at `step`.

    Args:
        strays: the moments of the fitted visits that followed a stray gap.
    """

    step: float
    grid: bool
    words: str
    strays: tuple[float, ...] = ()

    @classmethod
    def of(cls, visits: Visits, consecutive: bool = False) -> "Spacing":
        """The visits' exact grid. Without one they are `consecutive`, or near a schedule."""
        later, timeline = visits.position > 0, visits.panel.timeline
        gaps, length = visits.gaps[later], timeline.calendar.length
        if not len(gaps):
            raise InputError("No subject has a second visit, so there are no dynamics to fit.")
        step = timeline.given_step or infer_step(gaps)
        if step and whole(gaps / step).all():
            return cls(step, True, f"visits are {length(step)} apart")
        low, middle, high = np.quantile(gaps, [0.1, 0.5, 0.9])
        spread = f"median {length(middle)}, 80% from {low:.3g} to {high:.3g}"
        if consecutive:
            return cls(middle, False, f"visits are taken as consecutive, at uneven gaps ({spread})")
        step = step or _schedule(gaps, timeline.step)
        if not step or (stray := _errors(gaps / step) > NEAR).mean() > MAX_STRAYS:
            raise InputError(
                f"A VAR takes equal steps, but the gaps between visits in {visits.panel.time!r} "
                f"are uneven ({spread}). {REMEDY} If they are on a schedule with most visits "
                "missed, give its `time_step`."
            )
        words = f"visits are near a schedule of one every {length(step)}, and are put on it"
        if stray.any():
            words += f" ({stray.sum():,} of {len(gaps):,} gaps are over {NEAR} of a step off)"
        return cls(step, True, words, tuple(visits.panel.moments[later][stray].tolist()))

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
        panel, later, gaps = visits.panel, visits.position > 0, visits.gaps / self.step
        stray = (_errors(gaps) > NEAR) & ~np.isin(panel.moments, self.strays)
        if stray.sum() > MAX_STRAYS * later.sum():
            fault = (
                f"is off the schedule of a visit every {panel.timeline.calendar.length(self.step)}"
            )
            panel.refuse(str(panel.time), stray, fault, f"Check it. {REMEDY}")
        counts = np.where(later, _counts(gaps), 0)
        fault = f"follows over {MAX_GAP} missed visits"
        panel.refuse(str(panel.time), counts > MAX_GAP + 1, fault, "Check it, and `time_step`.")
        total = counts.astype(int).cumsum()
        return total - total[visits.first][visits.subject]


def _schedule(gaps: np.ndarray, grain: float | None) -> float | None:
    """The step that most gaps are one of, if half of all are within `NEAR / 2` of its multiples.

    It is a multiple of any `grain` that the times have, and whole if the gaps are, as days are.
    """
    step = np.quantile(gaps, 0.25, method="lower")
    for _ in range(5):
        step = np.quantile(gaps[_counts(gaps / step) == 1], 0.5, method="lower")
    near = gaps[_errors(gaps / step) <= NEAR]
    step = float(f"{near.sum() / _counts(near / step).sum():.3g}")
    if grain := grain or float((gaps % 1 == 0).all()):
        step = grain * max(1, round(step / grain))
    regular = np.median(_errors(gaps / step)) <= NEAR / 2
    return step if regular and (_counts(gaps / step) == 1).mean() >= 0.5 else None


def _counts(gaps: np.ndarray) -> np.ndarray:
    """The nearest whole steps, at least one. Halves go up, so filling a gap keeps its count."""
    return np.floor(gaps + 0.500001).clip(min=1)


def _errors(gaps: np.ndarray) -> np.ndarray:
    return abs(gaps - _counts(gaps))
