"""A local linear trend shared by all units."""

from functools import partial

import numpy as np
import torch
from torch import Generator, Tensor
from torch.distributions import HalfNormal

from bnpts.data.panel import Panel
from bnpts.errors import InputError
from bnpts.gibbs import Move, State, Step, Tuned, metropolis
from bnpts.modules.effects.base import Conditional, Effect, Likelihood, Scale
from bnpts.modules.effects.level import level_step
from bnpts.modules.effects.unit_effect import UnitEffect
from bnpts.modules.newton import Expansion, newton_update
from bnpts.modules.part import Moves, Variable
from bnpts.modules.scalar import Prior, Scalar, draw_scalars
from bnpts.numerics.gaussian import Gaussian, cholesky, extend, inverse
from bnpts.numerics.indexing import sum_by

MAX_TIMES = 500


class Trend(Effect):
    """`f[t] = f[t-1] + b[t] + N(0, level^2)`, with the slope `b[t] = b[t-1] + N(0, slope^2)`.

    The slopes are integrated out, which leaves a dense Gaussian over at most 500 times. The first
    value and the first slope have a standard deviation of half the location's spread.

    Args:
        level, slope: by default half-Normal, at 0.25 and 0.1 times the location's spread.
    """

    clock = "grid"
    time: Tensor
    pieces: Tensor

    def __init__(
        self, level: Prior | None = None, slope: Prior | None = None, name: str | None = None
    ) -> None:
        super().__init__(name)
        self.given = level, slope
        self.level = Scalar(self.key("trend_level"), 1.0 if level is None else level)
        self.slope = Scalar(self.key("trend_slope"), 1.0 if slope is None else slope, closed=True)
        self.path = self.key("trend")

    def bind(self, panel: Panel, observed: np.ndarray, scale: Scale) -> None:
        if panel.grid_size("Trend") > MAX_TIMES:
            raise InputError(f"Trend takes at most {MAX_TIMES} times. Use a longer time step.")
        self.labels, self.spread = list(panel.timeline.labels), float(scale.spread[0])
        if self.given[0] is None:
            self.level = Scalar(self.level.entry, HalfNormal(self.anchor + 0.25 * self.spread))
        if self.given[1] is None:
            self.slope = Scalar(self.slope.entry, HalfNormal(self.anchor + 0.1 * self.spread))

    def attach(self, rows: Panel) -> None:
        t = np.arange(max(len(self.labels), rows.times.max() + 1), dtype=float)
        ramps = np.maximum(t[:, None] - t[1:], 0)  # the effect of each change of slope
        first = (self.spread / 2) ** 2 * (1 + np.outer(t, t))
        self.keep(
            time=rows.times, pieces=np.stack([first, np.minimum.outer(t, t), ramps @ ramps.T])
        )

    def covariance(self, state: State) -> Tensor:
        level, slope = (
            scalar(state).square()[:, None, None] for scalar in (self.level, self.slope)
        )
        return self.pieces[0] + level * self.pieces[1] + slope * self.pieces[2]

    def draw_prior(self, chains: int, generator: Generator) -> State:
        state = draw_scalars([self.level, self.slope], chains, generator)
        return state | self.project(
            state | {self.path: self.anchor.new_zeros(chains, 0)}, generator
        )

    def log_prior(self, state: State) -> Tensor:
        return self._log_path(state) + self.level.log_prior(state) + self.slope.log_prior(state)

    def project(self, state: State, generator: Generator) -> State:
        return {self.path: extend(self.covariance(state), state[self.path], generator)}

    def forward(self, state: State) -> Tensor:
        return state[self.path].index_select(1, self.time)[..., None]

    def cells(self) -> Tensor:
        return self.time

    def conditional(self, state: State) -> Conditional:
        precision, path = inverse(self.covariance(state)), state[self.path]
        variance = precision.diagonal(dim1=1, dim2=2).reciprocal()
        mean = path - variance * (precision @ path[..., None])[..., 0]
        return Conditional(mean[:, self.time], variance[:, self.time])

    def start(self, residual: Tensor, generator: Generator) -> State:
        state: State = {}
        for scalar in (self.level, self.slope):
            state |= scalar.start(len(residual), generator, self.spread / 100, self.spread / 4)
        residual = residual[..., 0] - residual[..., 0].mean(1, keepdim=True)
        weight = 1 / residual.square().mean(1, keepdim=True).clamp(min=1e-12 * self.spread**2)
        precision, shift = (
            weight * sum_by(x, self.time, len(self.labels))
            for x in (torch.ones_like(residual), residual)
        )
        law = Gaussian.from_information(
            torch.diag_embed(precision) + inverse(self.covariance(state)), shift
        )
        return state | {self.path: law.draw(generator)}

    def moves(self, likelihood: Likelihood) -> Moves:
        free = [scalar for scalar in (self.level, self.slope) if scalar.free]
        drifting = [e for e in likelihood.effects if isinstance(e, UnitEffect) and e.drifts]
        return [
            Step(self.path, partial(self._update, likelihood)),
            *(Step(f"{self.path} against {e.paths}", partial(self._exchange, e)) for e in drifting),
            *(Step(scalar.entry, Tuned(partial(self._walk, scalar))) for scalar in free),
            level_step(self.key("trend level"), self.path, likelihood, self._level_prior),
        ]

    def variables(self) -> list[Variable]:
        path = Variable(self.path, {"time": self.labels}, monitored=False)
        return [*self.level.variables(), *self.slope.variables(), path]

    def footprint(self, components: int) -> int:
        return 6 * len(self.labels) ** 2

    def priors(self) -> dict[str, str]:
        return self.level.priors() | self.slope.priors()

    def _update(self, likelihood: Likelihood, state: State, generator: Generator) -> Move:
        precision = inverse(self.covariance(state))

        def expand(path: Tensor) -> Expansion:
            rows = likelihood.expand(state | {self.path: path[:, 0]}).sum_by(
                self.time, path.shape[2]
            )
            pull = -path @ precision
            log_density = (rows.log_density[:, None] + 0.5 * pull * path).sum(2)
            information = torch.diag_embed(rows.information) + precision
            return Expansion(log_density, rows.score[:, None] + pull, information[:, None])

        path, statistics = newton_update(
            state[self.path][:, None], expand, generator, likelihood.gaussian
        )
        return Move({self.path: path[:, 0]}, statistics)

    def _exchange(self, units: UnitEffect, state: State, generator: Generator) -> Move:
        """What all units' paths have in common may as well be trend: the priors alone decide."""
        shared, own = units.chain(state).dense_precision()[:, 0], inverse(self.covariance(state))
        paths, path = state[units.paths], state[self.path]
        shift = paths.sum(1, keepdim=True) @ shared - path[:, None] @ own
        c = Gaussian.from_information(paths.shape[1] * shared + own, shift[:, 0]).draw(generator)
        return Move({self.path: path + c, units.paths: paths - c[:, None]})

    def _walk(self, scalar: Scalar, state: State, generator: Generator, scale: Tensor) -> Move:
        proposal, log_ratio = scalar.propose(state, generator, scale)
        gain = self._log_path(state | proposal) - self._log_path(state)
        return metropolis(state, proposal, log_ratio + gain, generator)

    def _log_path(self, state: State) -> Tensor:
        law = Gaussian(self.anchor, cholesky(inverse(self.covariance(state))))
        return law.log_density(state[self.path])

    def _level_prior(self, state: State) -> tuple[Tensor, Tensor]:
        precision = (self.spread / 2) ** -2
        return self.anchor + precision, precision * state[self.path][:, 0]
