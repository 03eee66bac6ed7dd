"""The multivariate Normal kernel."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Generator, Tensor
from torch.distributions import constraints

from bnpts.data.panel import Panel
from bnpts.data.rounding import Rounding, RoundingStep, check_step
from bnpts.errors import InputError, listing
from bnpts.gibbs import Move, State, Step
from bnpts.modules.distributions import LogUniform
from bnpts.modules.effects.base import Effect, Scale
from bnpts.modules.effects.regression import Regressions
from bnpts.modules.kernels.intervals import Intervals
from bnpts.modules.kernels.location import locate
from bnpts.modules.kernels.normal_gamma import resolution
from bnpts.modules.kernels.rows import RowKernel, RowLikelihood
from bnpts.modules.moves.collapsed import Moves, Table
from bnpts.modules.moves.conjugate import ConjugateAtoms, conjugate_step
from bnpts.modules.part import ALLOCATIONS
from bnpts.modules.scalar import Prior, Scalar
from bnpts.modules.weights.base import Weights
from bnpts.numerics import gaussian, random
from bnpts.numerics.conjugate import InverseWishartLaw, RegressionLaw, Statistics
from bnpts.numerics.gaussian import Gaussian, cholesky, inverse, log_diagonal, solve
from bnpts.numerics.indexing import take
from bnpts.numerics.logspace import LOG_TWO_PI, log_normal


class MultivariateNormalKernel(RowKernel):
    """`Y ~ N(m[k] + effects, S[k])` for several responses. Missing ones are imputed.

    `S[k] ~ IW(dof width^2 D^2, dof)` and `m[k] ~ N(c, S[k] / mean_precision)`, where c and D are
    the responses' medians and spreads, and dof is their number plus 3.

    Args:
        width, mean_precision: by default both are learnt, as for `NormalGamma`.
        rounding: as for `NormalKernel`.
    """

    centre: Tensor
    spread: Tensor

    def __init__(
        self,
        responses: Sequence[str],
        width: Prior | None = None,
        mean_precision: Prior | None = None,
        name: str | None = None,
        rounding: RoundingStep = "auto",
    ) -> None:
        super().__init__("", name)
        self.responses = list(responses) if isinstance(responses, list | tuple) else []
        if not 1 < len(self.responses) == len(set(self.responses)):
            raise InputError(
                f"This kernel needs two or more distinct responses, not {responses!r}."
            )
        self.default_width, self.step = width is None, check_step(rounding)
        self.width = Scalar(self.key("base_width"), 1.0 if width is None else width)
        kappa = LogUniform(1e-8, 1.0) if mean_precision is None else mean_precision
        self.kappa = Scalar(self.key("base_mean_precision"), kappa)
        self.means, self.covariances = self.key("locations"), self.key("covariances")
        self.atoms = [self.means, self.covariances]
        self.supports[self.covariances] = constraints.positive_definite

    def assemble(self, weights: Weights, effects: Sequence[Effect]) -> None:
        Regressions.check(effects, "A multivariate Normal")

    def resolve(self, rows: Panel) -> None:
        columns = [y[~np.isnan(y)] for y in map(rows.numbers, self.responses)]
        if empty := [name for name, y in zip(self.responses, columns, strict=True) if not len(y)]:
            raise InputError(f"Column {listing(empty)} has no values to fit.")
        centre, spread = np.array([locate(y) for y in columns]).T
        self.keep(centre=centre, spread=spread)
        self.roundings = [
            Rounding.learn(y, each, self.step) for y, each in zip(columns, spread, strict=True)
        ]
        if self.default_width:
            finest = max(
                resolution(y, each) / each for y, each in zip(columns, spread, strict=True)
            )
            self.width = Scalar(self.width.entry, LogUniform(finest, 1.0))

    def bind(self, panel: Panel, effects: Sequence[Effect]) -> Panel:
        rows = super().bind(panel, effects)
        for effect in effects:
            effect.bind(panel, self.observed(panel), Scale(self.responses, self.spread.numpy()))
        return rows

    def on(self, rows: Panel, effects: Sequence[Effect], blind: bool) -> "MultivariateLikelihood":
        return MultivariateLikelihood(self, rows, effects, blind)

    def atom_values(self, state: State) -> State:
        deviations = state[self.covariances].diagonal(dim1=2, dim2=3).sqrt()
        values: State = {}
        for j, name in enumerate(self.responses):
            values |= {
                f"mean of {name}": state[self.means][..., j],
                f"sd of {name}": deviations[..., j],
            }
            for i, other in enumerate(self.responses[:j]):
                scale = deviations[..., i] * deviations[..., j]
                values[f"correlation of {other} and {name}"] = (
                    state[self.covariances][..., i, j] / scale
                )
        return values

    def base_measure(self, state: State) -> ConjugateAtoms:
        """A regression on an intercept, which broadcasts to (chain, component)."""
        dof = self.anchor + len(self.responses) + 3
        width, kappa = (x(state)[:, None, None, None] for x in (self.width, self.kappa))
        noise = InverseWishartLaw(dof * width.square() * torch.diag(self.spread**2), dof)
        law = RegressionLaw(self.centre[None], kappa, noise)
        return ConjugateAtoms(self.atoms, law, (len(width), self.components), (-1,))

    def draw_prior(self, chains: int, generator: Generator) -> State:
        state = super().draw_prior(chains, generator)
        return state | self.base_measure(state).draw(generator)

    def log_base(self, state: State) -> Tensor:
        return self.base_measure(state).log_density(state)


class MultivariateLikelihood(RowLikelihood):
    kernel: MultivariateNormalKernel
    incomplete: Tensor
    unseen: Tensor
    """(incomplete row, response): 1 where it is missing."""
    intervals: list[Intervals]

    def __init__(
        self, kernel: MultivariateNormalKernel, rows: Panel, effects: Sequence[Effect], blind: bool
    ) -> None:
        super().__init__(kernel, rows, effects, blind)
        y = np.column_stack([rows.numbers(name) for name in kernel.responses])
        self.means, self.covariances = kernel.atoms
        self.regressions = Regressions(effects, rows, y.shape[1])
        unknown = np.isnan(y) & (not blind)
        self.keep(y=np.where(np.isnan(y), kernel.centre.numpy(), y)[None], unknown=unknown)
        self.keep(incomplete=np.flatnonzero(unknown.any(1)), unseen=1.0 * unknown[unknown.any(1)])
        intervals = [
            Intervals(kernel.key(f"intervals_{j}"), each.bounds(y[:, j]), np.nan * y[:, :2], blind)
            for j, each in enumerate(kernel.roundings)
        ]
        self.intervals = torch.nn.ModuleList(intervals)  # type: ignore[assignment]

    def data(self) -> State:
        return super().data() | {k: x for each in self.intervals for k, x in each.data().items()}

    def bounds(self) -> Tensor:
        return torch.stack([each.for_all(len(self.rows)) for each in self.intervals], 1)

    def table(self, state: State) -> Table:
        centre, spread, factor = (
            self.kernel.centre,
            self.kernel.spread,
            cholesky(state[self.covariances]),
        )
        standardise = solve(factor, torch.diag(spread))
        y = ((self._net(state) - centre) / spread).mT.float()
        shift = (standardise @ ((state[self.means] - centre) / spread)[..., None]).float()
        height = -(log_diagonal(factor) + len(spread) / 2 * LOG_TWO_PI).float()[..., None]

        def of(rows: slice) -> Tensor:
            z = (standardise.float().flatten(1, 2) @ y[..., rows]).unflatten(1, factor.shape[1:3])
            return torch.add(height, (z - shift).square().sum(2), alpha=-0.5)

        return of

    def log_observed(self, state: State) -> Tensor:
        residual = self._net(state)[:, None, self.incomplete] - state[self.means][:, :, None]
        precision = inverse(state[self.covariances])[:, :, None]
        filled = gaussian.log_unseen(residual, precision, self.unseen)
        return self(state).double().index_add(2, self.incomplete, -filled).where(self.seen, 0)

    def impute(self, state: State, generator: Generator) -> State:
        own = state[ALLOCATIONS][:, self.incomplete]
        residual = self._net(state)[:, self.incomplete] - take(state[self.means], own)
        law = gaussian.unseen_change(
            residual, take(inverse(state[self.covariances]), own), self.unseen
        )
        y = state[self.response].expand(len(own), -1, -1)
        return {self.response: y.index_add(1, self.incomplete, law.draw(generator) * self.unseen)}

    def simulate(self, state: State, generator: Generator) -> State:
        mean, factor = (
            self._own_means(state),
            take(cholesky(state[self.covariances]), state[ALLOCATIONS]),
        )
        y = mean + (factor * random.normal(mean, generator)[:, :, None]).sum(3)
        reports = (each.report(y[..., j]) for j, each in enumerate(self.intervals))
        return {self.response: y} | {k: x for report in reports for k, x in report.items()}

    def expectations(self, state: State, response: int = 0) -> Tensor:
        return self._margin(state, response)[0]

    all_levels = expectations

    def levels(self, state: State) -> Tensor:
        own = state[ALLOCATIONS][:, None]
        means = (self.expectations(state, j) for j in range(self.y.shape[2]))
        return torch.stack([x.expand(-1, -1, own.shape[2]).gather(1, own)[:, 0] for x in means], 2)

    def cdf(self, state: State, y: Tensor, response: int = 0) -> Tensor:
        mean, variance = self._margin(state, response)
        return torch.erfc((mean - y[:, None]) / (2 * variance).sqrt()) / 2

    def log_margin(self, state: State, y: Tensor, response: int = 0) -> Tensor:
        return log_normal(y[:, None], *self._margin(state, response))

    def statistics(self, state: State, responsibilities: Tensor | None = None) -> Statistics:
        shares = self.members(state) if responsibilities is None else responsibilities
        y, size = self._net(state), shares.sum(2)
        mean = (shares @ y / size.clamp(min=1e-300)[..., None])[:, :, None]
        gaps = y[:, None] - mean
        squares = (gaps * shares[..., None]).mT @ gaps
        return Statistics(size, size[..., None, None], self.anchor, squares, mean)

    def atom_posterior(self, state: State, responsibilities: Tensor) -> ConjugateAtoms:
        return self.kernel.base_measure(state).given(self.statistics(state, responsibilities))

    def start(self, chains: int, generator: Generator) -> State:
        """Effects from one wide cluster, and then narrow clusters at far-apart rows."""
        kernel, imputes = self.kernel, len(self.incomplete) or any(self.intervals)
        state = self.data() | {self.response: self.y.repeat(chains if imputes else 1, 1, 1)}
        state |= kernel.width.start(chains, generator, 1e-3, 0.1)
        state |= kernel.kappa.start(chains, generator, 1e-6, 1e-3)
        wide = torch.diag(4 * kernel.spread**2).repeat(chains, kernel.components, 1, 1)
        state |= {self.means: kernel.centre.expand(wide.shape[:3]), self.covariances: wide}
        state[ALLOCATIONS] = self.item.new_zeros(chains, len(self.item))
        state |= self._update_effects(state, generator).updates if len(self.effects) else {}
        state |= self._update_rounded(state, generator).updates if any(self.intervals) else {}
        residuals = self._net(state).expand(chains, -1, -1)
        rows = random.far_apart(residuals / kernel.spread, kernel.components, generator)
        return state | {self.means: take(residuals, rows), self.covariances: wide / 4e4}

    def moves(self) -> Moves:
        key = self.kernel.key
        moves: Moves = [conjugate_step(self.kernel, self.kernel.base_measure, self.statistics)]
        if len(self.effects):
            moves.append(Step("effects", self._update_effects))
        if len(self.incomplete):
            moves.append(Step(key("missing responses"), lambda *at: Move(self.impute(*at))))
        if any(self.intervals):
            moves.append(Step(key("intervals"), self._update_rounded))
        return moves

    def footprint(self) -> int:
        return super().footprint() + 3 * self.kernel.components * self.y.numel()

    def notes(self, panel: Panel) -> list[str]:
        pairs = zip(self.intervals, self.kernel.responses, strict=True)
        return super().notes(panel) + [note for each, name in pairs for note in each.describe(name)]

    def _margin(self, state: State, j: int) -> tuple[Tensor, Tensor]:
        """Response j's mean and variance, (chain, component, row). If missing, given the others."""
        mean = state[self.means][..., j, None] + self._offset(state)[:, None, :, j]
        variance = state[self.covariances][..., j, j, None]
        partial = (self.unseen[:, j] > 0) & (self.unseen == 0).any(1)
        if not partial.any():
            return mean, variance
        rows, unseen = self.incomplete[partial], self.unseen[partial]
        residual = self._net(state)[:, None, rows] - state[self.means][:, :, None]
        law = gaussian.unseen_change(residual, inverse(state[self.covariances])[:, :, None], unseen)
        mean = mean.index_copy(2, rows, state[self.response][:, None, rows, j] + law.mean[..., j])
        own = torch.cholesky_inverse(law.factor)[..., j, j]
        return mean, variance.expand_as(mean).index_copy(2, rows, own)

    def _offset(self, state: State) -> Tensor:
        return self.regressions.x @ self.regressions(state)

    def _net(self, state: State) -> Tensor:
        return state[self.response] - self._offset(state)

    def _own_means(self, state: State) -> Tensor:
        return take(state[self.means], state[ALLOCATIONS]) + self._offset(state)

    def _update_rounded(self, state: State, generator: Generator) -> Move:
        """One response at a time, from its Normal given the row's others."""
        precision = take(inverse(state[self.covariances]), state[ALLOCATIONS])
        mean, y = self._own_means(state), state[self.response].clone()
        for j, each in enumerate(self.intervals):
            if len(each):
                own = precision[..., j, j]
                centre = y[..., j] - (precision[..., j, :] * (y - mean)).sum(2) / own
                y[..., j] = each.impute(state, y[..., j], centre, own.rsqrt(), generator)
        return Move({self.response: y})

    def _update_effects(self, state: State, generator: Generator) -> Move:
        x, members, precision = (
            self.regressions.x,
            self.members(state),
            inverse(state[self.covariances]),
        )
        squares = (members @ (x[:, :, None] * x[:, None]).flatten(1)).unflatten(2, (x.shape[1], -1))
        residual = state[self.response] - take(state[self.means], state[ALLOCATIONS])
        score = (take(precision, state[ALLOCATIONS]) * residual[:, :, None]).sum(3)
        information = gaussian.kronecker(precision, squares).sum(1) + self.regressions.precision
        law = Gaussian.from_information(information, (score.mT @ x).flatten(1))
        return Move(self.regressions.entries(law.draw(generator)))
