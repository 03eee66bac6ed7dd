"""Subjects' futures under a fitted model, without refitting."""

import copy
import textwrap
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import torch

from bnpts.data.panel import Panel
from bnpts.data.reading import TableLike
from bnpts.data.table import is_missing
from bnpts.data.visits import Visits
from bnpts.errors import InputError
from bnpts.models.mixture import Mixture
from bnpts.modules.kernels.subjects import Paths, SubjectKernel, SubjectLikelihood
from bnpts.modules.part import ALLOCATIONS
from bnpts.modules.scalar import number
from bnpts.numerics import random
from bnpts.numerics.indexing import columns
from bnpts.results.continuation import continue_covariate
from bnpts.results.draws import Draws, steps
from bnpts.results.membership import membership
from bnpts.results.new_rows import ORDER, refuse_unknown
from bnpts.results.selection import among
from bnpts.results.summary import describe

MAX_VALUES = 50_000_000


@dataclass(frozen=True)
class Histories:
    """Subjects' visits up to their last response, and the `horizon` steps that follow."""

    past: Panel
    future: Panel
    horizon: int
    notes: list[str]

    @classmethod
    def read(
        cls,
        model: Mixture,
        table: TableLike | None,
        horizon: int,
        every_step: bool = True,
        span: float | None = None,
    ) -> "Histories":
        """Without `every_step` only the table's own rows matter, and others are missed visits.

        With a `span` of time, the steps divide it equally.
        """
        kernel = subject_kernel(model)
        panel, notes = (
            (_fitted(model), [])
            if table is None
            else _complete(model, model.panel.read_table(table))
        )
        if span is not None:
            kernel = _in_steps_of(kernel, span, horizon)
            _refuse_future_covariates(kernel, Visits.of(panel))
            panel = kernel.arrange(panel)
        return replace(cls.of(model, panel, horizon, every_step, kernel), notes=notes)

    @classmethod
    def of(
        cls,
        model: Mixture,
        panel: Panel,
        horizon: int,
        every_step: bool,
        kernel: SubjectKernel | None = None,
    ) -> "Histories":
        """Those of a table that has been read. `kernel` may space the steps in its own way."""
        kernel = kernel or subject_kernel(model)
        visits = Visits.of(kernel.arrange(panel, horizon))
        past = visits.position <= visits.latest(kernel.responses)[visits.subject]
        future = _with_covariates(model, panel, visits.panel.rows(~past), every_step)
        return cls(visits.panel.rows(past), future, horizon, [])

    @property
    def latest(self) -> np.ndarray:
        """(subject,): its last row in `past`."""
        return np.bincount(pd.factorize(self.past.units(""))[0]).cumsum() - 1

    @property
    def moments(self) -> np.ndarray:
        """(subject, step): from step 0, on the calendar's line."""
        latest = self.past.moments[self.latest, None]
        return np.hstack([latest, self.future.moments.reshape(len(latest), self.horizon)])

    @property
    def ahead(self) -> np.ndarray:
        """The same, since step 0."""
        return self.moments - self.moments[:, :1]


@dataclass(repr=False)
class Prediction:
    """Simulated paths of each subject, from step 0, its latest visit, to the horizon.

    Args:
        values: (draw, subject, step, response).
        course: the same without any measurement noise.
        first: (draw, subject, response), the course at the first visit.
        means, noise: the mean and standard deviation of each step after 0, given those before.
    """

    draws: Draws
    model: Mixture
    histories: Histories
    values: np.ndarray
    course: np.ndarray
    first: np.ndarray
    means: np.ndarray
    noise: np.ndarray
    interval: float

    @cached_property
    def keys(self) -> pd.DataFrame:
        """Unit, time, step and response of each entry of a draw of `values`."""
        past, names = self.histories.past, self.model.kernel.responses
        latest, steps = self.histories.latest, self.histories.horizon + 1
        visits = np.repeat(np.arange(len(latest) * steps), len(names))
        times = past.timeline.calendar.label(self.histories.moments.ravel())
        keys = {past.unit: past.column(str(past.unit)).to_numpy()[latest[visits // steps]]}
        keys |= {past.time: times[visits], "step": visits % steps}
        return pd.DataFrame(keys | {"response": names * (len(visits) // len(names))})

    @cached_property
    def quantiles(self) -> pd.DataFrame:
        """The median and central interval, by subject, step and response.

        There is no mean: a rare new cluster with explosive dynamics would decide it.
        """
        figures = describe(self.values.reshape(len(self.values), -1), self.interval, median=True)
        return self.keys.assign(**{name: figures[name] for name in ("median", "lower", "upper")})

    @cached_property
    def membership(self) -> pd.DataFrame:
        """Each subject's probability of each of `result.clusters()`. Cluster 0 is a new one."""
        return membership(self.draws, self.model, "vi")

    def paths(self, draws: int = 100) -> pd.DataFrame:
        """Some of the simulated paths."""
        picks = np.unique(np.linspace(0, len(self.values) - 1, draws).astype(int))
        table = pd.DataFrame({"draw": range(len(picks))}).merge(self.keys, how="cross")
        return table.assign(value=self.values[picks].ravel())

    def __repr__(self) -> str:
        notes = "".join(f"{textwrap.fill(note, 100)}\n" for note in self.histories.notes)
        return notes + repr(self.quantiles)


def predict(draws: Draws, histories: Histories, interval: float = 0.9, seed: int = 0) -> Prediction:
    """A subject's history updates its cluster probabilities, and not the shared parameters."""
    fixed = draws.model.kernel.allocates_subjects
    model = draws.model.on(histories.past, later=None if fixed else histories.future)
    subjects, generator = SubjectLikelihood.of(model.likelihood), random.seeded(seed)
    shape = histories.past.units("").nunique(), histories.horizon
    size = shape[0] * (histories.horizon + 1) * len(model.kernel.responses)
    if 100 * size > MAX_VALUES:
        raise InputError(
            "That is too much to predict at once. Pass fewer subjects, or a shorter horizon."
        )
    forecast, batches = subjects.forecaster(histories.future), []
    for state, _ in draws.thinned(max(100, MAX_VALUES // 2 // size)).complete(model, generator):
        if fixed:
            allocations = state[ALLOCATIONS][..., None].expand(-1, *shape)
        else:
            log_weights = columns(model.weights(state), model.later_groups)
            allocations = random.categorical(log_weights, 1, generator)[0].view(
                len(log_weights), *shape
            )
        batches.append(forecast(state, allocations, generator))
    paths = Paths(*(torch.cat(each) for each in zip(*batches, strict=True)))
    arrays = {name: x.numpy() for name, x in paths._asdict().items()}
    return Prediction(draws, model, histories, **arrays, interval=interval)


def forecast_rows(draws: Draws, table: TableLike, interval: float) -> pd.DataFrame:
    """For each response, each of the table's rows. Any before the latest visit is empty."""
    model, kernel = draws.model, subject_kernel(draws.model)
    frame = model.panel.read_table(table)
    if _only_names(model, frame):
        raise InputError(f"Give each row's {model.panel.time!r}, or a `horizon` of steps.")
    panel, _ = _complete(model, frame.assign(**{ORDER: np.arange(len(frame))}))
    visits = Visits.of(panel)
    horizon = int(kernel.spacing.beyond(visits, kernel.responses).max())
    histories = Histories.read(model, table, steps(horizon, 0), every_step=False)
    paths = predict(draws, histories, interval).quantiles
    asked = visits.panel.keys().assign(step=kernel.spacing.beyond(visits, kernel.responses))
    asked = asked.set_axis(visits.panel.column(ORDER).to_numpy()).loc[np.arange(len(frame))]
    keys = pd.DataFrame({"response": kernel.responses}).merge(asked, how="cross")
    found = keys.merge(paths.drop(columns=panel.time), how="left")[paths.columns]
    return found.assign(step=found.step.where(found.step >= 0))


def subject_kernel(model: Mixture) -> SubjectKernel:
    return SubjectLikelihood.of(model.likelihood).kernel


def _in_steps_of(kernel: SubjectKernel, span: float, horizon: int) -> SubjectKernel:
    if kernel.clock != "real":
        raise InputError("A VAR counts visits, so give it a `horizon` in place of `span`.")
    kernel = copy.copy(kernel)
    kernel.spacing = replace(
        kernel.spacing, step=number("`span`", span) * kernel.time_unit / horizon
    )
    return kernel


def _refuse_future_covariates(kernel: SubjectKernel, visits: Visits) -> None:
    later = visits.panel.rows(kernel.spacing.beyond(visits, kernel.responses) > 0)
    varying = set(kernel.covariates) - set(kernel.needed_covariates)
    if any((~is_missing(later.column(name))).any() for name in varying):
        raise InputError(
            "Rows after a subject's latest response set its future visits and covariates. Leave "
            "them out, or count them with `horizon` in place of `span`."
        )


def _fitted(model: Mixture) -> Panel:
    """In real time, a fitted row after the latest response is a missed visit and no step."""
    return model.rows if model.panel.columns.real_time else model.panel


def _only_names(model: Mixture, table: pd.DataFrame) -> bool:
    return set(model.panel.columns.names) & set(table.columns) == {model.panel.unit}


def _complete(model: Mixture, table: pd.DataFrame) -> tuple[Panel, list[str]]:
    """Supply what a table of new subjects may leave out, and say so."""
    kernel, fitted = subject_kernel(model), _fitted(model)
    unit, time, notes = str(fitted.unit), str(fitted.time), []
    if _only_names(model, table):
        return fitted.rows(among(fitted.column(unit), list(table[unit]), "unit")), []
    present = set(table.columns)
    absent = [name for name in kernel.responses if name not in present]
    table = table.assign(**dict.fromkeys(absent, np.nan))
    if time not in present:
        table = table.assign(**{time: fitted.keys()[time].min()})
        if unit not in present:
            table = table.assign(**{unit: np.arange(1, len(table) + 1)})
    elif unit not in present:
        table = table.assign(**{unit: 1})
        notes.append(f"The table has no {unit}, so its rows are taken as one subject's visits.")
    panel = fitted.of_read(table)
    if {unit, time} <= present:
        panel = _with_earlier_visits(fitted, panel)
        present = set(panel.table.columns)
    if absent := [name for name in absent if not panel.known([name]).any()]:
        notes.append(f"The table has no {', '.join(absent)}, so that is predicted from step 0.")
    for name in set(kernel.covariates) - set(kernel.needed_covariates):
        # A VAR ignores a first visit's covariates, and a course's level takes up a constant.
        if name not in present and (fitted.columns.real_time or panel.units("").is_unique):
            usual = fitted.usual(name)
            panel = panel.assign({name: usual})
            notes.append(f"The table has no {name}, so it is held at its usual value, {usual}.")
    return panel, notes


def _with_covariates(model: Mixture, given: Panel, future: Panel, strict: bool) -> Panel:
    """The `future` visits that are not among the `given` rows, with their covariates continued."""
    if not (len(future) and model.kernel.covariates):
        return future
    keys = pd.MultiIndex.from_frame(future.keys())
    others = model.panel.rows(~model.panel.units("").isin(given.units("")))
    known, asked = others.then(given), keys.isin(pd.MultiIndex.from_frame(given.keys()))
    for name in set(model.kernel.covariates) - {given.unit, given.time}:
        stated = given.keys()[~is_missing(given.column(name))]
        added = ~keys.isin(pd.MultiIndex.from_frame(stated))
        if added.any():
            values = continue_covariate(name, known, future).to_numpy()
            added &= strict | asked | ~pd.isna(values)
            future = future.assign({name: np.where(added, values, future.column(name))})
    refuse_unknown(future, model.kernel.covariates)
    return future


def _with_earlier_visits(fitted: Panel, panel: Panel) -> Panel:
    """A fitted subject keeps its visits before its first row or, in real time, first response."""
    if not fitted.known_units.any_of(panel.units("")):
        return panel
    counts = panel.any_known(panel.columns.responses) | (not panel.columns.real_time)
    moments = pd.Series(np.where(counts, panel.moments, np.inf))
    starts = moments.groupby(panel.units("").to_numpy(), sort=False).min()
    earlier = fitted.rows(fitted.moments < starts.reindex(fitted.units("")).to_numpy())
    if not len(earlier):
        return panel
    tables = [each.keyed_table() for each in (earlier, panel)]
    return fitted.like(pd.concat(tables, ignore_index=True))
