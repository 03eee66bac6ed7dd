"""The trajectories' parameters and priors, and the arrangement of a table into visits."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch
from torch import Generator, Tensor
from torch.distributions import Gamma, constraints

from bnpts.data.panel import Panel
from bnpts.data.spacing import Spacing
from bnpts.data.visits import Visits
from bnpts.errors import InputError, listing
from bnpts.gibbs import State
from bnpts.modules.effects.base import Effect, Scale
from bnpts.modules.effects.regression import Regressions
from bnpts.modules.kernels.subjects import SubjectKernel
from bnpts.modules.kernels.trajectory.curve import ELAPSED, Curve
from bnpts.modules.kernels.trajectory.variation import Priors, Variation
from bnpts.modules.scalar import Prior, Scalar, number
from bnpts.modules.weights.base import Weights
from bnpts.numerics import random
from bnpts.numerics.logspace import LOG_TWO_PI
from bnpts.numerics.student import draw_scale, log_scale

MAX_RESPONSES = 12
MAX_VISITS = 5000
WORK = 200_000_000
"""Responses times sweeps, after which a large fit stops waiting to converge."""


class Trajectories(SubjectKernel):
    clock = "real"
    allocates_subjects = True
    sweeps_per_draw = 8
    height: Tensor
    """(response,): the prior standard deviation of a curve's first coefficient."""
    scale_dof: Tensor

    def __init__(
        self,
        responses: Sequence[str] | str,
        curve: str | None = None,
        within: str | None = None,
        level: Priors = None,
        slope: Priors = None,
        correlation: Priors = None,
        walk: Priors = None,
        drift: Priors = None,
        damping: Priors = None,
        noise: Priors = None,
        shape: Priors = None,
        dof: Prior | None = None,
        heterogeneity: float | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(name)
        self.responses = [responses] if isinstance(responses, str) else list(responses)
        if not 0 < len(self.responses) == len(set(self.responses)) <= MAX_RESPONSES:
            raise InputError(
                f"`responses` are 1 to {MAX_RESPONSES} distinct columns, not {responses!r}."
            )
        self.curve, self.within, self.inputs = Curve(curve), within, [within] if within else []
        if walk == 0:  # the mixed model
            drift, damping = (0 if x is None else x for x in (drift, damping))
        priors = {"level": level, "slope": slope, "correlation": correlation}
        priors |= {"walk": walk, "drift": drift, "damping": damping, "noise": noise, "shape": shape}
        self.variation = Variation(self.responses, priors, self.key)
        self.heterogeneity = (
            None if heterogeneity is None else number("`heterogeneity`", heterogeneity)
        )
        self.atoms = self.coefficients, self.factor = [self.key("curve"), self.key("scale")]
        self.mean_curve, self.given_dof = self.key("mean_curve"), dof
        self.supports = {self.factor: constraints.positive}

    def assemble(self, weights: Weights, effects: Sequence[Effect]) -> None:
        Regressions.check(effects, "A TrajectoryKernel")
        if weights.moves_in_time:
            raise InputError(
                "Under a TrajectoryKernel a subject keeps one cluster, so its weights cannot move "
                "in time. Use DirichletSticks or LogitSticks."
            )
        self.baseline = weights.covariates
        columns = {name for effect in effects for name in effect.covariates}
        self.covariates = sorted(columns | (set(self.curve.columns) - {ELAPSED}))
        # A lone cluster's scale would only repeat the standard deviations, so it is held at 1.
        spread = self.heterogeneity or (0.5 if weights.truncation > 1 else 1e-3)
        self.keep(scale_dof=0.5 / spread**2)
        usual = Gamma(2.0, 0.1) if weights.truncation > 1 else 1e6
        self.dof = Scalar(self.key("dof"), usual if self.given_dof is None else self.given_dof)

    def bind(self, panel: Panel, effects: Sequence[Effect]) -> Panel:
        # So that the order of retests is not the table's.
        panel = panel.rows(np.lexsort([panel.numbers(name) for name in self.responses]))
        visits = Visits.of(panel)
        if self.within is not None:
            self._check_nesting(visits, self.within)
        if not panel.saved:  # its columns that told such rows apart may not have been kept
            twice = _copies(panel) & panel.any_known(self.responses)
            remedy = "Drop it. A true retest needs a column that tells it apart."
            panel.refuse(str(panel.unit), twice, "repeats an earlier row in full", remedy)
        self.spacing = _usual_gap(visits, self.responses)
        visits = Visits.of(self.arrange(panel))
        y = visits.responses(self.responses)
        if empty := [x for x, own in zip(self.responses, y.T, strict=True) if np.isnan(own).all()]:
            raise InputError(f"Column {listing(empty)} has no values to fit.")
        spread, step = _sizes(y, self.curve.bind(visits, y), visits.subject)
        elapsed, gap = self.curve.elapsed(visits), self.spacing.step / self.curve.year
        span = max(gap, float(np.sqrt(np.mean(elapsed**2))))
        typical = {"level": spread, "slope": spread / span, "drift": spread / span**1.5}
        typical |= {"walk": step / gap**0.5, "noise": step, "shape": step / 2}
        self.variation.resolve(typical | {"damping": np.full_like(spread, 1 / span)}, gap)
        self.keep(height=spread)
        self.time_unit = self.curve.year
        self.most_sweeps = int(np.clip(WORK // y.size, 2000, 20_000))
        for effect in effects:
            effect.bind(visits.panel, np.ones(len(y), bool), Scale(self.responses, spread))
        constant = [name for name in self.covariates if not visits.varies(name).any()]
        self.needed_covariates = sorted({*self.baseline, *constant, *self.curve.columns})
        return visits.panel

    def arrange(self, panel: Panel, horizon: int = 0) -> Panel:
        """A subject's course starts at its first response, so rows before that are left out."""
        visits = self.with_baseline(Visits.of(panel))
        if visits.position.max() >= MAX_VISITS:
            raise InputError(
                f"A subject has over {MAX_VISITS:,} visits. Check `unit`, or thin them."
            )
        seen = visits.panel.any_known(self.responses)
        starts = np.minimum.reduceat(np.where(seen, visits.position, MAX_VISITS), visits.first)
        if (starts := starts % MAX_VISITS).any():
            visits = Visits.of(visits.panel.rows(visits.position >= starts[visits.subject]))
        return self.with_steps(visits, horizon)

    def curve_deviations(self, state: State) -> Tensor:
        """(chain, 1, response, term): the prior standard deviations of a curve's coefficients."""
        shapes = self.variation.spreads(state)[:, None, :, None]
        first = torch.arange(self.curve.pooled.shape[1], device=shapes.device) == 0
        return torch.where(first, self.height[:, None], shapes)

    def draw_prior(self, chains: int, generator: Generator) -> State:
        state = super().draw_prior(chains, generator)
        shape = chains, self.components, *self.curve.pooled.shape
        mean = self.height[:, None] * random.normal(self.anchor, generator, (chains, 1, *shape[2:]))
        departures = self.curve_deviations(state) * random.normal(self.anchor, generator, shape)
        scale = draw_scale(self.scale_dof.expand(shape[:3]), self.anchor + 1, generator)
        atoms = {self.coefficients: mean + departures, self.factor: scale}
        return state | atoms | {self.mean_curve: mean}

    def log_base(self, state: State) -> Tensor:
        departures = state[self.coefficients] - state[self.mean_curve]
        curves = _log_normal(departures, self.curve_deviations(state)).sum((2, 3))
        return curves + log_scale(state[self.factor], self.scale_dof, self.anchor + 1).sum(2)

    def log_prior(self, state: State) -> Tensor:
        mean = _log_normal(state[self.mean_curve], self.height[:, None]).sum((1, 2, 3))
        return super().log_prior(state) + mean

    def atom_values(self, state: State) -> State:
        """The curve's coefficients, and the standard deviations that a cluster's scale gives."""
        curve, process, found = self.curve, self.variation(state), State()
        rotation, pooled = (self.anchor.new_tensor(x) for x in (curve.rotation, curve.pooled))
        coefficients = (state[self.coefficients] + pooled) @ rotation.T
        for j, name in enumerate(self.responses):
            own = dict(zip(curve.design.terms, coefficients[:, :, j].unbind(2), strict=True))
            for word in ("walk", "noise"):
                own[word] = getattr(process, word)[:, j] * state[self.factor][..., j]
            found |= {f"{name} {word}": value for word, value in own.items()}
        return found

    def priors(self) -> dict[str, str]:
        spreads = " / ".join(f"Normal(0, {x:.6g})" for x in self.height.tolist())
        return super().priors() | {
            self.coefficients: f"{spreads} in height, about the pooled curve",
            f"{self.factor} ** -2": f"Gamma({self.scale_dof / 2:g}, {self.scale_dof / 2:g})",
        }

    def extra_repr(self) -> str:
        return f"{self.responses}, curve={self.curve.formula!r}"

    def _check_nesting(self, visits: Visits, name: str) -> None:
        panel = visits.panel
        panel.refuse(name, panel.column(name).isna().to_numpy(), "is empty", "Fill it in.")
        remedy = f"Give each {panel.unit} an id of its own, such as '12 left'."
        panel.refuse(name, visits.varies(name), f"changes within one {panel.unit}", remedy)


def _sizes(
    y: np.ndarray, residuals: np.ndarray, subject: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """(response,): how far `residuals` spread, and the noise that would explain their changes."""
    table, size = pd.DataFrame(residuals), np.sqrt(np.nanmean(y**2, 0))
    spread = np.maximum(np.sqrt(table.pow(2).mean().to_numpy()), 1e-6 * size) + (size == 0)
    changes = table - table.groupby(subject).ffill().groupby(subject).shift()
    step = np.sqrt(changes.pow(2).mean().to_numpy() / 2)
    return spread, np.where(step > 1e-6 * spread, step, spread)


def _copies(panel: Panel) -> np.ndarray:
    """(row,): whether it equals an earlier one in every column."""
    found = panel.keys().duplicated(keep=False).to_numpy(copy=True)
    found[found] = panel.table[found].astype(str).duplicated()
    return found


def _log_normal(values: Tensor, deviation: Tensor) -> Tensor:
    return -((values / deviation).square() + LOG_TWO_PI) / 2 - deviation.log()


def _usual_gap(visits: Visits, responses: list[str]) -> Spacing:
    """The step of a horizon: `time_step`, or else the median gap between responses."""
    timeline = visits.panel.timeline
    gaps = Visits.of(visits.panel.rows(visits.panel.any_known(responses))).gaps
    if not (gaps > 0).any():
        raise InputError("No subject has responses at two times, so there is no course to fit.")
    step = timeline.given_step or float(np.median(gaps[gaps > 0]))
    if timeline.calendar.unit == "day" and timeline.calendar.clock == "date":
        step = max(1, round(step))
    return Spacing(step, False, f"a step of a forecast is {timeline.calendar.length(step)}")
