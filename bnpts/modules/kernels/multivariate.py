"""The multivariate Normal kernel."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Generator, Tensor
from torch.distributions import constraints

from bnpts.data.panel import Panel
from bnpts.data.rounding import Rounding, RoundingStep, check_step
from bnpts.errors import InputError, listing
from bnpts.gibbs import Move, State, Step, Tuned, metropolis
from bnpts.modules.distributions import LogUniform
from bnpts.modules.effects.base import Effect, Scale
from bnpts.modules.effects.regression import (
    Regression,
    joint_root,
    only_fixed_regressions,
    split_effects,
)
from bnpts.modules.kernels.intervals import Intervals
from bnpts.modules.kernels.normal_gamma import locate, resolution
from bnpts.modules.kernels.rows import RowKernel
from bnpts.modules.part import ALLOCATIONS, Moves, Table
from bnpts.modules.scalar import Prior, Scalar, draw_scalars
from bnpts.modules.weights.base import Weights
from bnpts.numerics import gaussian, random
from bnpts.numerics.gaussian import Gaussian, cholesky, inverse, log_diagonal
from bnpts.numerics.indexing import take
from bnpts.numerics.logspace import LOG_TWO_PI, log_normal
from bnpts.numerics.wishart import InverseWishartLaw, RegressionLaw


@dataclass(frozen=True)
class MeanAndCovariance:
    """The law of the entries `names`, as a regression on an intercept for each component."""

    names: list[str]
    law: RegressionLaw

    def draw(self, generator: Generator) -> State:
        means, covariances = self.law.draw_each(generator)
        return dict(zip(self.names, (means[:, :, 0], covariances), strict=True))

    def log_density(self, atoms: State) -> Tensor:
        return self.law.log_density(atoms[self.names[0]][:, :, None], atoms[self.names[1]])


class MultivariateNormalKernel(RowKernel):
    """`Y ~ N(m[k] + effects, S[k])`for several responses. Missing ones are imputed.

    `S[k] ~ IW(dof width^2 D^2, dof)` and `m[k] ~ N(c, S[k] / mean_precision)`, where c and D are
    the responses' medians and spreads, and dof is their number plus 3.

    Args:
        width, mean_precision: by default both are learnt, as for `NormalGamma`.
        rounding: as for `NormalKernel`.
    """

    effects: Sequence[Regression]
    centre: Tensor
    spread: Tensor
    unseen: Tensor
    incomplete: Tensor
    intervals: list[Intervals]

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

    def assemble(self, weights: Weights, effects: Sequence[Effect]) -> None:
        only_fixed_regressions(effects, "A multivariate Normal")
        super().assemble(weights, effects)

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

    def bind_effects(self, panel: Panel, observed: np.ndarray) -> None:
        for effect in self.effects:
            effect.bind(panel, observed, Scale(self.responses, self.spread.numpy()))

    def attach(self, rows: Panel) -> Panel:
        super().attach(rows)
        y = np.column_stack([rows.numbers(name) for name in self.responses])
        incomplete = np.flatnonzero(np.isnan(y).any(1))
        self.keep(y=np.where(np.isnan(y), self.centre.cpu().numpy(), y)[None])
        self.keep(incomplete=incomplete, unseen=1.0 * np.isnan(y[incomplete]))
        intervals = [
            Intervals(self.key(f"intervals_{j}"), rounding.bounds(y[:, j]), np.nan * y[:, :2])
            for j, rounding in enumerate(self.roundings)
        ]
        self.intervals = torch.nn.ModuleList(intervals).to(self.anchor.device)  # type: ignore[assignment]
        return rows

    def forget(self) -> None:
        super().forget()
        self.keep(incomplete=self.incomplete[:0], unseen=self.unseen[:0])
        for each in self.intervals:
            each.clear()

    def data(self) -> State:
        return super().data() | {k: x for each in self.intervals for k, x in each.data().items()}

    def notes(self) -> list[str]:
        pairs = zip(self.intervals, self.responses, strict=True)
        return super().notes() + [note for each, name in pairs for note in each.describe(name)]

    def unknown(self) -> Tensor:
        return torch.zeros_like(self.y[0]).index_copy(0, self.incomplete, self.unseen) > 0

    def with_values(self, y: Tensor) -> State:
        return {self.response: y}

    def values(self, state: State) -> Tensor:
        return state[self.response]

    def footprint(self) -> int:
        return super().footprint() + 3 * self.components * self.y.numel()

    def scalars(self) -> list[Scalar]:
        return [self.width, self.kappa]

    def atoms(self) -> list[str]:
        return [self.means, self.covariances]

    def supports(self) -> dict[str, constraints.Constraint]:
        return {self.covariances: constraints.positive_definite}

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

    def draw_prior(self, chains: int, generator: Generator) -> State:
        state = draw_scalars(self.scalars(), chains, generator)
        return state | MeanAndCovariance(self.atoms(), self._prior(state, self.components)).draw(
            generator
        )

    def log_base(self, state: State) -> Tensor:
        return MeanAndCovariance(self.atoms(), self._prior(state, 1)).log_density(state)

    def atom_law(self, state: State, shares: Tensor) -> MeanAndCovariance:
        return MeanAndCovariance(
            self.atoms(), self._prior(state, 1).given_moments(*self._moments(state, shares))
        )

    def table(self, state: State) -> Table:
        root = cholesky(state[self.covariances])
        white = torch.linalg.solve_triangular(root, torch.diag(self.spread), upper=False)
        y = ((self._net(state) - self.centre) / self.spread).mT.float()
        shift = (white @ ((state[self.means] - self.centre) / self.spread)[..., None]).float()
        height = -(log_diagonal(root) + len(self.responses) / 2 * LOG_TWO_PI).float()[..., None]

        def of(rows: slice) -> Tensor:
            z = (white.float().flatten(1, 2) @ y[..., rows]).unflatten(1, white.shape[1:3]) - shift
            return torch.add(height, z.square().sum(2), alpha=-0.5)

        return Table(of)

    def log_observed(self, state: State) -> Tensor:
        residual = self._net(state)[:, None, self.incomplete] - state[self.means][:, :, None]
        filled = gaussian.log_unseen(
            residual, inverse(state[self.covariances])[:, :, None], self.unseen
        )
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
        mean = take(state[self.means], state[ALLOCATIONS]) + self._offset(state)
        root = take(cholesky(state[self.covariances]), state[ALLOCATIONS])
        y = mean + (root * random.normal(mean, generator)[:, :, None]).sum(3)
        reports = (each.report(y[..., j]) for j, each in enumerate(self.intervals))
        return {self.response: y} | {k: x for report in reports for k, x in report.items()}

    def expectations(self, state: State, response: int = 0) -> Tensor:
        return self._margin(state, response)[0]

    def cdf(self, state: State, y: Tensor, response: int = 0) -> Tensor:
        mean, variance = self._margin(state, response)
        return torch.erfc((mean - y[:, None]) / (2 * variance).sqrt()) / 2

    def log_margin(self, state: State, y: Tensor, response: int = 0) -> Tensor:
        return log_normal(y[:, None], *self._margin(state, response))

    def start(self, state: State, chains: int, generator: Generator) -> State:
        residual = state[self.response].expand(chains, -1, -1)
        start = self.width.start(chains, generator, 1e-3, 0.1)
        start |= self.kappa.start(chains, generator, 1e-6, 1e-3)
        for effect in self.effects:
            start |= effect.start(residual, generator)
            residual = residual - effect(start)
        rows = random.far_apart(residual / self.spread, self.components, generator)
        narrow = torch.diag(1e-4 * self.spread**2).repeat(chains, self.components, 1, 1)
        start |= {self.means: take(residual, rows), self.covariances: narrow}
        imputes = len(self.incomplete) or any(self.intervals)
        start |= self.with_values(self.y.repeat(chains if imputes else 1, 1, 1))
        return start | self._scatter(state | start, generator)

    def moves(self) -> Moves:
        free = [scalar for scalar in self.scalars() if scalar.free]
        moves: Moves = [Step(x.entry, Tuned(partial(self._update_base, x))) for x in free]
        moves = moves or [Step(self.key("atoms"), self._update_atoms)]
        if len(self.effects):
            moves.append(Step(self.key("coefficients"), self._update_effects))
        if len(self.incomplete):
            moves.append(Step(self.key("missing responses"), lambda s, g: Move(self.impute(s, g))))
        if any(self.intervals):
            moves.append(Step(self.key("intervals"), self._update_rounded))
        return moves

    def priors(self) -> dict[str, str]:
        return self.width.priors() | self.kappa.priors()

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
        given = (
            state[self.response][:, None, rows, j] + law.mean[..., j],
            torch.cholesky_inverse(law.root)[..., j, j],
        )
        shape = -1, -1, self.y.shape[1]
        mean, variance = (
            x.expand(shape).index_copy(2, rows, own)
            for x, own in zip((mean, variance), given, strict=True)
        )
        return mean, variance

    def _offset(self, state: State) -> Tensor:
        return sum((effect(state) for effect in self.effects), 0 * self.centre.view(1, 1, -1))

    def _net(self, state: State) -> Tensor:
        return state[self.response] - self._offset(state)

    def _prior(self, state: State, components: int) -> RegressionLaw:
        dof = self.anchor + len(self.responses) + 3
        width, kappa = (
            x(state)[:, None, None, None].expand(-1, components, 1, 1) for x in self.scalars()
        )
        noise = InverseWishartLaw(dof * width.square() * torch.diag(self.spread**2), dof)
        return RegressionLaw(self.centre[None], kappa, noise)

    def _moments(self, state: State, shares: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        y, size = self._net(state) - self.centre, shares.sum(2)
        mean = shares @ y / size.clamp(min=1e-300)[..., None]
        squares = (shares @ (y[..., None] * y[:, :, None]).flatten(2)).unflatten(
            2, (y.shape[2], -1)
        )
        return (
            size,
            mean + self.centre,
            squares - (size[..., None] * mean)[..., None] * mean[:, :, None],
        )

    def _update_atoms(self, state: State, generator: Generator) -> Move:
        return Move(self.atom_law(state, self.members(state)).draw(generator))

    def _update_base(
        self, scalar: Scalar, state: State, generator: Generator, scale: Tensor
    ) -> Move:
        """A hyperparameter with the atoms integrated out, then the atoms."""
        moments = self._moments(state, self.members(state))
        proposal, log_ratio = scalar.propose(state, generator, scale)
        here, there = (
            (prior.given_moments(*moments).log_volume() - prior.log_volume()).sum(1)
            for prior in (self._prior(state, 1), self._prior(state | proposal, 1))
        )
        move = metropolis(state, proposal, log_ratio + there - here, generator)
        law = self._prior(state | move.updates, 1).given_moments(*moments)
        return Move(
            move.updates | MeanAndCovariance(self.atoms(), law).draw(generator), move.statistics
        )

    def _scatter(self, state: State, generator: Generator) -> State:
        """Rounded values anywhere within their intervals, so that no chain starts with spikes."""
        columns = [
            each.impute(state, y, y, spread.expand_as(y), generator) if len(each) else y
            for each, y, spread in zip(
                self.intervals, state[self.response].unbind(2), self.spread, strict=True
            )
        ]
        return {self.response: torch.stack(columns, 2)}

    def _update_rounded(self, state: State, generator: Generator) -> Move:
        """One response at a time, from its Normal given the row's others."""
        precision = take(inverse(state[self.covariances]), state[ALLOCATIONS])
        mean = take(state[self.means], state[ALLOCATIONS]) + self._offset(state)
        y = state[self.response].clone()
        for j, each in enumerate(self.intervals):
            if len(each):
                own = precision[..., j, j]
                centre = y[..., j] - (precision[..., j, :] * (y - mean)).sum(2) / own
                y[..., j] = each.impute(state, y[..., j], centre, own.rsqrt(), generator)
        return Move({self.response: y})

    def _update_effects(self, state: State, generator: Generator) -> Move:
        x, members = torch.cat([effect.x for effect in self.effects], 1), self.members(state)
        precision, root = inverse(state[self.covariances]), joint_root(self.effects)
        squares = (members @ (x[:, :, None] * x[:, None]).flatten(1)).unflatten(2, (x.shape[1], -1))
        residual = state[self.response] - take(state[self.means], state[ALLOCATIONS])
        pull = (take(precision, state[ALLOCATIONS]) * residual[:, :, None]).sum(3)
        law = Gaussian.from_information(
            gaussian.kronecker(precision, squares).sum(1) + root @ root.T, (pull.mT @ x).flatten(1)
        )
        return Move(split_effects(self.effects, law.draw(generator)))
