"""The Normal kernel."""

from functools import partial

import numpy as np
import torch
from torch import Generator, Tensor
from torch.distributions import constraints

from bnpts.data.censoring import Bounds, Censoring
from bnpts.data.panel import Panel
from bnpts.data.rounding import Rounding, RoundingStep, check_step
from bnpts.errors import InputError
from bnpts.gibbs import Move, State, Step, Tuned, metropolis
from bnpts.modules.effects.base import Nudge
from bnpts.modules.kernels.intervals import Intervals
from bnpts.modules.kernels.location import LocationKernel
from bnpts.modules.kernels.normal_gamma import Moments, NormalGamma, NormalGammaLaw, locate
from bnpts.modules.kernels.normal_motion import NormalMotion
from bnpts.modules.newton import Expansion
from bnpts.modules.part import ALLOCATIONS, Moves, Sketch, Table
from bnpts.modules.scalar import Scalar, draw_scalars
from bnpts.numerics import random
from bnpts.numerics.binning import choose_knots, interpolate
from bnpts.numerics.indexing import sum_by, take
from bnpts.numerics.logspace import LOG_TWO_PI, log_normal


class NormalKernel(LocationKernel):
    """`y ~ N(m[k] + effects, 1 / tau[k])`, with atoms `(m[k], tau[k]) ~ base`.

    Args:
        censored: `(lower, upper)`, each a number, a column or None. They bound a response that is
            empty, or marked as by `*` or `ND`. A cell such as `<0.5` or `1-5` has its own.
        rounding: the step that values were rounded to, or 0 if they are exact. By default ties
            show it, on whatever scale it was done.

    Example:
        NormalKernel("log_count", base=NormalGamma(mean=0, mean_precision=0.1, shape=2, rate=1))
    """

    gaussian = censors = True
    knots: Tensor
    neighbours: Tensor
    shares: Tensor

    def __init__(
        self,
        response: str,
        base: NormalGamma | None = None,
        name: str | None = None,
        censored: Bounds | None = None,
        rounding: RoundingStep = "auto",
    ) -> None:
        super().__init__(response, name)
        if not (base is None or isinstance(base, NormalGamma)):
            raise InputError(f"NormalKernel's `base` must be a NormalGamma, not {base!r}.")
        self.base = NormalGamma(name=name) if base is None else base
        self.precisions = self.key("precisions")
        self.censoring, self.step = Censoring(response, censored), check_step(rounding)

    @property
    def sketched(self) -> bool:
        """Whether rows with equal responses are alike, so that knots can stand in for them."""
        return self.one_location and not len(self.effects) and not self.intervals.censored

    def inputs(self) -> list[str]:
        return self.censoring.columns

    def observed(self, panel: Panel) -> np.ndarray:
        return ~np.isnan(self._read(panel)[0])

    def resolve(self, rows: Panel) -> None:
        y, bounds = self._read(rows)
        self.centre, self.spread = locate(y)
        self.base.resolve(y, self.centre, self.spread)
        self.rounding = Rounding.learn(y[np.isnan(bounds[:, 0])], self.spread, self.step)

    def attach(self, rows: Panel) -> Panel:
        super().attach(rows)
        y, bounds = self._read(rows)
        rounded = self.rounding.bounds(rows.numbers(self.responses[0]))
        self.intervals = Intervals(self.key("intervals"), rounded, bounds).to(self.anchor.device)
        self.keep(y=y[None])
        if not self.sketched:
            return rows
        y = np.nan_to_num(y)
        knots = choose_knots(y, 25 + 1.5 * len(y) ** 0.45)
        neighbours, shares = interpolate(y, y[knots])
        self.keep(knots=knots, neighbours=neighbours, shares=shares)
        return rows

    def forget(self) -> None:
        super().forget()
        self.intervals.clear()

    def data(self) -> State:
        return super().data() | self.intervals.data()

    def with_values(self, y: Tensor) -> State:
        return {self.response: y[..., 0]}

    def scored_as(self, rows: Panel) -> dict[str, object]:
        lower, upper = self._read(rows)[1].T
        censored = {"<lower>": lower, "<upper>": upper} if self.intervals.censored else {}
        return super().scored_as(rows) | censored

    def notes(self) -> list[str]:
        return super().notes() + self.intervals.describe(self.responses[0])

    def atoms(self) -> list[str]:
        return [self.locations, self.precisions]

    def scalars(self) -> list[Scalar]:
        return self.base.scalars()

    def supports(self) -> dict[str, constraints.Constraint]:
        return {self.precisions: constraints.positive}

    def prior(self, state: State) -> NormalGammaLaw:
        return self.base(state, self.atoms())

    def moments(self, state: State, shares: Tensor | None = None) -> Moments:
        """Of the rows that are allocated to each component, or that it has `shares` of."""
        y = state[self.response] - self.offset(state)
        if shares is not None:
            size = shares.sum(2)
            mean = (shares * y[:, None]).sum(2) / size.clamp(min=1e-300)
            return Moments(size, mean, (shares * (y[:, None] - mean[..., None]).square()).sum(2))
        allocations = state[ALLOCATIONS]
        size = sum_by(y.new_ones(1, 1), allocations, self.components)
        mean = sum_by(y, allocations, self.components) / size.clamp(min=1)
        squares = sum_by((y - take(mean, allocations)).square_(), allocations, self.components)
        return Moments(size, mean, squares)

    def no_moments(self, chains: int) -> Moments:
        return Moments(*self.anchor.new_zeros(3, chains, self.components))

    def draw_prior(self, chains: int, generator: Generator) -> State:
        state = draw_scalars(self.scalars(), chains, generator)
        return state | self.prior(state).given(self.no_moments(chains)).draw(generator)

    def log_base(self, state: State) -> Tensor:
        return self.prior(state).log_density(state)

    def atom_law(self, state: State, shares: Tensor) -> NormalGammaLaw:
        return self.prior(state).given(self.moments(state, shares))

    def table(self, state: State) -> Table:
        # The table is the sweep's largest cost. Standardised values make float32 safe for it.
        y = ((state[self.response] - self.offset(state) - self.centre) / self.spread).float()
        locations = self.raised(state[self.locations], self.anchor - self.centre)
        locations = (locations / self.spread).clamp(-1e15, 1e15).float()
        precisions = state[self.precisions][..., None]
        height = (0.5 * (precisions.log() - LOG_TWO_PI)).float()
        sharpness = (precisions * (-0.5 * self.spread**2)).float()

        def of(rows: slice) -> Tensor:
            gaps = y[:, None, rows] - self.at_rows(locations, rows)
            return gaps.square_().mul_(sharpness).add_(height)

        if not self.sketched:
            return Table(of)
        motion = partial(NormalMotion, self, state)
        return Table(of, Sketch(len(self.knots), self.neighbours, self.shares, motion))

    def simulate(self, state: State, generator: Generator) -> State:
        deviation = take(state[self.precisions], state[ALLOCATIONS]).rsqrt()
        y = self.location(state) + deviation * random.normal(deviation, generator)
        return {self.response: y} | self.intervals.report(y)

    def log_observed(self, state: State) -> Tensor:
        if not len(self.intervals):
            return super().log_observed(state)
        return self.log_convolved(state, self.anchor.view(1, 1))

    def log_convolved(self, state: State, variance: Tensor) -> Tensor:
        mean, variance = self.all_locations(state), self.blur(state) + variance[:, None]
        table = log_normal(state[self.response][:, None], mean, variance).where(self.seen, 0)
        return self.intervals.integrate(state, table, mean, variance.sqrt())

    def impute(self, state: State, generator: Generator) -> State:
        if not len(self.intervals):
            return {}
        law = self.location(state), take(state[self.precisions], state[ALLOCATIONS]).rsqrt()
        return {self.response: self.intervals.impute(state, state[self.response], *law, generator)}

    def start(self, state: State, chains: int, generator: Generator) -> State:
        if not len(self.intervals):
            return super().start(state, chains, generator)
        near = self.y.expand(chains, -1)
        y = self.intervals.impute(state, near, near, torch.full_like(near, self.spread), generator)
        return super().start(state | {self.response: y}, chains, generator) | {self.response: y}

    def own_locations(self, state: State) -> tuple[Tensor, Tensor]:
        y = state[self.response]
        return y, torch.full_like(y, 10 / self.spread**2)

    def blur(self, state: State) -> Tensor:
        return state[self.precisions].reciprocal()[..., None]

    def nudges(self) -> dict[str, Nudge]:
        return super().nudges() | {
            self.key("all widths"): self._nudge_widths,
            self.key("one width"): self._nudge_width,
        }

    def cdf(self, state: State, y: Tensor, response: int = 0) -> Tensor:
        gap = self.expectations(state) - y[:, None]
        return torch.erfc(gap * (state[self.precisions][..., None] / 2).sqrt()) / 2

    def atom_values(self, state: State) -> State:
        return {"mean": state[self.locations], "sd": state[self.precisions].rsqrt()}

    def expand(self, state: State) -> Expansion:
        precision = take(state[self.precisions], state[ALLOCATIONS])
        rows = Expansion.normal(self.location(state) - state[self.response], precision)
        return rows._replace(log_density=rows.log_density + 0.5 * precision.log())

    def expand_atoms(self, state: State) -> Expansion:
        precision = self.base.mean_precision(state)[:, None] * state[self.precisions]
        return Expansion.normal(state[self.locations] - self.base.mean, precision)

    def start_atoms(self, locations: Tensor, generator: Generator) -> State:
        chains, variance = len(locations), self.spread**2
        state = self.base.mean_precision.start(chains, generator, 1e-6, 1e-3)
        state |= self.base.rate.start(chains, generator, 1e-6 * variance, 1e-2 * variance)
        precisions = torch.full_like(locations, 1e4 / variance)
        return state | {self.locations: locations, self.precisions: precisions}

    def moves(self) -> Moves:
        free = [scalar for scalar in self.scalars() if scalar.free]
        steps = [Step(scalar.entry, Tuned(partial(self._update_base, scalar))) for scalar in free]
        steps = steps or [Step(self.key("atoms"), self._update_atoms)]
        if len(self.intervals):
            steps.append(Step(self.key("intervals"), lambda s, g: Move(self.impute(s, g))))
        return [*steps, *super().moves()]

    def priors(self) -> dict[str, str]:
        return self.base.priors()

    def _read(self, rows: Panel) -> tuple[np.ndarray, np.ndarray]:
        """The values, and the censored rows' bounds. Their limit or midpoint stands in for them."""
        y = rows.numbers(self.responses[0])
        bounds = self.censoring.bounds(rows, np.isnan(y))
        limits = np.ma.masked_invalid(bounds).mean(1).filled(np.nan)
        return np.where(np.isnan(y), limits, y), bounds

    def _nudge_widths(
        self, state: State, generator: Generator, scale: Tensor
    ) -> tuple[State, Tensor]:
        """Multiply every variance, and with them the base's continuous scalars, by one factor."""
        change = scale * random.normal(scale, generator)
        free = [scalar for scalar in self.base.scalars() if scalar.continuous]
        proposal = {scalar.entry: scalar(state) * change.exp() for scalar in free}
        proposal[self.precisions] = state[self.precisions] / change.exp()[:, None]
        gain = self.log_prior(state | proposal) - self.log_prior(state)
        return proposal, gain + (len(free) - self.components) * change

    def _nudge_width(
        self, state: State, generator: Generator, scale: Tensor
    ) -> tuple[State, Tensor]:
        """Multiply the precision of one row's atom."""
        change, allocations = scale * random.normal(scale, generator), state[ALLOCATIONS]
        row = (random.uniform(scale[:, None], generator) * allocations.shape[1]).long()
        factors = torch.ones_like(state[self.precisions]).scatter(
            1, take(allocations, row), change.exp()[:, None]
        )
        proposal = {self.precisions: state[self.precisions] * factors}
        return proposal, self.log_prior(state | proposal) - self.log_prior(state) + change

    def _update_atoms(self, state: State, generator: Generator) -> Move:
        return Move(self.prior(state).given(self.moments(state)).draw(generator))

    def _update_base(
        self, scalar: Scalar, state: State, generator: Generator, scale: Tensor
    ) -> Move:
        """A hyperparameter with the atoms integrated out, then the atoms."""
        moments = self.moments(state)
        proposal, log_ratio = scalar.propose(state, generator, scale)
        here, there = (
            (prior.given(moments).log_volume() - prior.log_volume()).sum(1)
            for prior in (self.prior(state), self.prior(state | proposal))
        )
        move = metropolis(state, proposal, log_ratio + there - here, generator)
        atoms = self.prior(state | move.updates).given(moments).draw(generator)
        return Move(move.updates | atoms, move.statistics)
