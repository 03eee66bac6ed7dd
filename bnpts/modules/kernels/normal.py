"""The Normal kernel."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Generator, Tensor
from torch.distributions import constraints

from bnpts.data.censoring import Bounds, Censoring
from bnpts.data.panel import Panel
from bnpts.data.rounding import Rounding, RoundingStep, check_step
from bnpts.errors import InputError
from bnpts.gibbs import Move, State, Step, metropolis
from bnpts.gibbs.walks import RandomWalk
from bnpts.modules.effects.base import Effect
from bnpts.modules.kernels.intervals import Intervals, beyond_limits
from bnpts.modules.kernels.location import LocationKernel, LocationLikelihood, locate
from bnpts.modules.kernels.normal_gamma import NormalGamma
from bnpts.modules.kernels.normal_motion import Knots, NormalMotion
from bnpts.modules.kernels.rows import Given
from bnpts.modules.moves.collapsed import Moves, MovingAtoms
from bnpts.modules.moves.conjugate import ConjugateAtoms, conjugate_step
from bnpts.modules.part import ALLOCATIONS, Part
from bnpts.numerics import random
from bnpts.numerics.conjugate import InverseWishartLaw, RegressionLaw, Statistics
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

    censors = True

    def __init__(
        self,
        response: str,
        base: NormalGamma | None = None,
        name: str | None = None,
        censored: Bounds | None = None,
        rounding: RoundingStep = "auto",
    ) -> None:
        super().__init__(response, None, name)
        if not (base is None or isinstance(base, NormalGamma)):
            raise InputError(f"NormalKernel's `base` must be a NormalGamma, not {base!r}.")
        self.base = NormalGamma(name=name) if base is None else base
        self.precisions = self.key("precisions")
        self.atoms, self.supports = (
            [self.locations, self.precisions],
            {self.precisions: constraints.positive},
        )
        self.censoring, self.step = Censoring(response, censored), check_step(rounding)
        self.inputs = self.censoring.columns

    def log_density(self, y: Tensor, given: Given) -> Tensor:
        """In float32, which standardised values make safe."""
        y = ((y - given.offset - self.centre) / self.spread).float()
        gaps = y - ((given.atom - self.centre) / self.spread).clamp(-1e15, 1e15).float()
        precision = given[self.precisions]
        height = (0.5 * (precision.log() - LOG_TWO_PI)).float()
        return gaps.square_().mul_((precision * (-0.5 * self.spread**2)).float()).add_(height)

    def draw(self, given: Given, generator: Generator) -> Tensor:
        return (
            given.location
            + random.normal(given.location, generator) * given[self.precisions].rsqrt()
        )

    def cdf(self, y: Tensor, given: Given) -> Tensor:
        return torch.erfc((given.location - y) * (given[self.precisions] / 2).sqrt()) / 2

    def mean(self, given: Given) -> Tensor:
        return given.location

    def observed(self, panel: Panel) -> np.ndarray:
        return ~np.isnan(self.read(panel)[0])

    def read(self, rows: Panel) -> tuple[np.ndarray, np.ndarray]:
        """The values, and the censored rows' bounds. Their limit or midpoint stands in for them."""
        y = rows.numbers(self.responses[0])
        bounds = self.censoring.bounds(rows, np.isnan(y))
        limits = np.ma.masked_invalid(bounds).mean(1).filled(np.nan)
        return np.where(np.isnan(y), limits, y), bounds

    def resolve(self, rows: Panel) -> None:
        y, bounds = self.read(rows)
        self.centre, self.spread = locate(beyond_limits(y, bounds))
        self.base.resolve(y, self.centre, self.spread)
        if np.isinf(bounds).any():
            self.base.keep_near()
        self.rounding = Rounding.learn(y[np.isnan(bounds[:, 0])], self.spread, self.step)

    def on(self, rows: Panel, effects: Sequence[Effect], blind: bool) -> "NormalLikelihood":
        return NormalLikelihood(self, rows, effects, blind)

    def base_measure(self, state: State) -> ConjugateAtoms:
        """A regression on an intercept, which broadcasts to (chain, component)."""
        base = self.base
        kappa, rate = (x(state)[:, None, None, None] for x in (base.mean_precision, base.rate))
        law = RegressionLaw(
            base.mean.view(1, 1), kappa, InverseWishartLaw(2 * rate, 2 * base.shape)
        )
        return ConjugateAtoms(self.atoms, law, (len(rate), self.components), ())

    def draw_prior(self, chains: int, generator: Generator) -> State:
        state = Part.draw_prior(self, chains, generator)
        return state | self.base_measure(state).draw(generator)

    def log_base(self, state: State) -> Tensor:
        return self.base_measure(state).log_density(state)

    def atom_values(self, state: State) -> State:
        return {"mean": state[self.locations], "sd": state[self.precisions].rsqrt()}

    def priors(self) -> dict[str, str]:
        return self.base.priors() | Part.priors(self)


class NormalLikelihood(LocationLikelihood):
    kernel: NormalKernel
    gaussian = True

    def __init__(
        self, kernel: NormalKernel, rows: Panel, effects: Sequence[Effect], blind: bool
    ) -> None:
        super().__init__(kernel, rows, effects, blind)
        y, bounds = kernel.read(rows)
        rounded = kernel.rounding.bounds(rows.numbers(kernel.responses[0]))
        self.intervals = Intervals(kernel.key("intervals"), rounded, bounds, blind)
        self.imputes_censored = self.intervals.censored > 0
        self.keep(y=y[None])
        # Knots can stand in for the rows only if rows with equal responses are alike.
        self.knots = None if len(effects) or self.imputes_censored else Knots(np.nan_to_num(y))

    def data(self) -> State:
        return super().data() | self.intervals.data()

    def bounds(self) -> Tensor:
        return self.intervals.for_all(len(self.rows))[:, None]

    def simulate(self, state: State, generator: Generator) -> State:
        drawn = super().simulate(state, generator)
        return drawn | self.intervals.report(drawn[self.response])

    def log_observed(self, state: State) -> Tensor:
        if not len(self.intervals):
            return super().log_observed(state)
        return self.log_convolved(state, self.anchor.view(1, 1), self.anchor.view(1, 1))

    def log_convolved(self, state: State, shift: Tensor, variance: Tensor) -> Tensor:
        given = self.given(state)
        mean, variance = (
            given.location + shift[:, None],
            1 / given[self.kernel.precisions] + variance[:, None],
        )
        table = log_normal(state[self.response][:, None], mean, variance).where(self.seen, 0)
        return self.intervals.integrate(state, table, mean, variance.sqrt())

    def impute(self, state: State, generator: Generator) -> State:
        if not len(self.intervals):
            return {}
        law = self.location(state), take(state[self.kernel.precisions], state[ALLOCATIONS]).rsqrt()
        return {self.response: self.intervals.impute(state, state[self.response], *law, generator)}

    def atom_levels(self, state: State) -> tuple[Tensor, Tensor]:
        base = self.kernel.base
        precision = base.mean_precision(state)[:, None] * state[self.kernel.precisions]
        return state[self.entry] - base.mean, precision

    def statistics(self, state: State, responsibilities: Tensor | None = None) -> Statistics:
        """About each component's mean, of its allocated rows or else of its `responsibilities`."""
        y = state[self.response] - self.offset(state)
        if responsibilities is None:
            allocations, components = state[ALLOCATIONS], self.kernel.components
            size = sum_by(y.new_ones(1, 1), allocations, components)
            mean = sum_by(y, allocations, components) / size.clamp(min=1)
            squares = sum_by((y - take(mean, allocations)).square_(), allocations, components)
        else:
            size = responsibilities.sum(2)
            mean = (responsibilities * y[:, None]).sum(2) / size.clamp(min=1e-300)
            squares = (responsibilities * (y[:, None] - mean[..., None]).square()).sum(2)
        xx, rr, origin = (x[..., None, None] for x in (size, squares, mean))
        return Statistics(size, xx, self.anchor, rr, origin)

    def atom_posterior(self, state: State, responsibilities: Tensor) -> ConjugateAtoms:
        return self.kernel.base_measure(state).given(self.statistics(state, responsibilities))

    def moves(self) -> Moves:
        kernel = self.kernel
        moves: Moves = [conjugate_step(kernel, kernel.base_measure, self.statistics)]
        if self.imputes_censored:
            moves.append(Step(kernel.key("atoms from base"), self._atoms_from_base))
        if len(self.intervals):
            moves.append(Step(kernel.key("intervals"), lambda *at: Move(self.impute(*at))))
        return moves + self._effect_moves()

    def moving_atoms(
        self, state: State, group: Tensor, groups: int, step: Tensor, generator: Generator
    ) -> MovingAtoms | None:
        if self.knots is None or len(self.knots.rows) * groups > 3 * len(group):
            return None
        # A knot stands for many rows, so it is a value as recorded, and not one row's imputation.
        y = self.y if len(self.intervals) else state[self.response]
        base, knots = (
            self.kernel.base_measure(state),
            (y[:, self.knots.rows], self.knots.counts(group, groups)),
        )
        return NormalMotion(state, base, self.kernel.spread, *knots, step, generator)

    def scored_as(self) -> dict[str, object]:
        lower, upper = self.kernel.read(self.rows)[1].T
        censored = {"<lower>": lower, "<upper>": upper} if self.intervals.censored else {}
        return super().scored_as() | censored

    def notes(self, panel: Panel) -> list[str]:
        return super().notes(panel) + self.intervals.describe(self.kernel.responses[0])

    def footprint(self) -> int:
        table = self.kernel.components * len(self.rows)
        return super().footprint() + 10 * table * self.imputes_censored

    def _atoms_from_base(self, state: State, generator: Generator) -> Move:
        """Propose each atom from the base measure, with the imputed values integrated out.

        A cluster of censored rows may lie anywhere beyond their limit. Alternating between its atom
        and its imputed values would take a thousand sweeps to cross that range.
        """
        proposal = self.kernel.base_measure(state).draw(generator)
        gain = self._own_log_observed(state | proposal) - self._own_log_observed(state)
        log_ratio = sum_by(gain, state[ALLOCATIONS], self.kernel.components)
        move = metropolis(state, proposal, log_ratio, generator)
        return Move(move.updates | self.impute(state | move.updates, generator), move.statistics)

    def _own_log_observed(self, state: State) -> Tensor:
        """(chain, row): `log_observed` under each row's own atom."""
        given = self.own(state)
        mean, variance = given.location, 1 / given[self.kernel.precisions]
        table = log_normal(state[self.response][:, None], mean, variance)
        return self.intervals.integrate(state, table, mean, variance.sqrt())[:, 0]

    def _entries(self, state: State, given: Given, rows: slice) -> Tensor:
        return self.log_density(state, given, rows)

    def _pseudo(self, state: State, given: Given) -> tuple[Tensor, Tensor]:
        return state[self.response][:, None], given[self.kernel.precisions]

    def _start_kernel(self, chains: int, generator: Generator) -> State:
        """Narrow clusters, and rounded or censored values anywhere within their intervals."""
        kernel, state, variance = self.kernel, self.data(), self.kernel.spread**2
        state |= kernel.draw_prior(chains, generator)
        state |= kernel.base.mean_precision.start(chains, generator, 1e-6, 1e-3)
        state |= kernel.base.rate.start(chains, generator, 1e-6 * variance, 1e-2 * variance)
        state[kernel.precisions] = torch.full_like(state[kernel.precisions], 1e4 / variance)
        if len(self.intervals):
            near = self.y.expand(chains, -1)
            law = near, torch.full_like(near, kernel.spread)
            state[self.response] = self.intervals.impute(state, near, *law, generator)
        return state | self.raised({self.entry: 0 * state[self.entry]}, self.anchor + kernel.centre)

    def _noise_walks(self) -> list[RandomWalk]:
        return [self._all_widths, self._one_width]

    def _all_widths(
        self, state: State, generator: Generator, scale: Tensor
    ) -> tuple[State, Tensor]:
        """Multiply every variance, and with them the base's continuous scalars, by one factor."""
        kernel, change = self.kernel, scale * random.normal(scale, generator)
        free = [scalar for scalar in kernel.base.scalars() if scalar.continuous]
        proposal = {scalar.entry: scalar(state) * change.exp() for scalar in free}
        proposal[kernel.precisions] = state[kernel.precisions] / change.exp()[:, None]
        gain = kernel.log_prior(state | proposal) - kernel.log_prior(state)
        return proposal, gain + (len(free) - kernel.components) * change

    def _one_width(self, state: State, generator: Generator, scale: Tensor) -> tuple[State, Tensor]:
        """Multiply the precision of one row's atom."""
        kernel, change = self.kernel, scale * random.normal(scale, generator)
        row = (random.uniform(scale[:, None], generator) * len(self.rows)).long()
        precisions, own = state[kernel.precisions], take(state[ALLOCATIONS], row)
        proposal = {
            kernel.precisions: precisions.scatter(
                1, own, take(precisions, own) * change.exp()[:, None]
            )
        }
        return proposal, kernel.log_prior(state | proposal) - kernel.log_prior(state) + change
