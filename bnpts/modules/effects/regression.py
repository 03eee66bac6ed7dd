"""Linear effects of covariates."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch
from torch import Generator, Tensor

from bnpts.data.formula import Design, required_columns
from bnpts.data.panel import Panel
from bnpts.errors import InputError
from bnpts.gibbs import Move, State, Step
from bnpts.modules import coefficients
from bnpts.modules.effects.base import Conditional, Effect, Likelihood, Scale
from bnpts.modules.newton import Expansion, newton_update
from bnpts.modules.part import Moves, Variable
from bnpts.modules.scalar import number
from bnpts.numerics import random
from bnpts.numerics.gaussian import Gaussian
from bnpts.numerics.indexing import sum_by
from bnpts.numerics.markov import random_walk_through


class Regression(Effect):
    """`x' beta`, or `x' beta[t]`, with independent `N(0, scale^2)` coefficients.

    Where the atoms carry a level, the formula's implicit intercept is dropped. Coefficients are in
    the data's units, and the state holds them as (chain, time or 1, term, response).

    Args:
        formula: the terms, such as "dose + C(site) + bs(age, df=4)".
        scale: by default the covariates are centred, and a standard deviation of each may move
            the location by about 2.5 of its own.
        by_time: whether each time has its own coefficients. At a time without responses they are
            a random walk through the fitted ones.
    """

    x: Tensor
    block: Tensor
    root: Tensor

    def __init__(
        self,
        formula: str,
        scale: float | None = None,
        by_time: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(name)
        self.formula, self.by_time = formula, by_time
        self.scale = None if scale is None else number("Regression's `scale`", scale)
        self.covariates = required_columns(formula)
        self.coefficient = self.key("coefficient")

    def bind(self, panel: Panel, observed: np.ndarray, scale: Scale) -> None:
        rows = panel.rows(observed)
        self.design = Design.learn(self.formula, rows, implicit_intercept=scale.level is not None)
        x, terms = self.design.matrix(rows), self.design.terms
        centred = self.scale is None and scale.level is None
        self.centres = x.mean(0) * (np.ptp(x, axis=0) > 0) * centred
        levels = scale.spread if scale.level is None else scale.level
        roots = [
            coefficients.prior_root(x - self.centres, terms, self.scale, 2.5 * slope, 2.5 * level)
            for slope, level in zip(scale.spread, levels, strict=True)
        ]
        self.keep(root=np.stack(roots))
        times = {"time": list(panel.timeline.labels)} if self.by_time else {}
        self.axes = times | {self.key("term"): self.design.terms, "response": scale.responses}
        self.blocks = len(panel.timeline) if self.by_time else 1
        self.informed = _informed(x, rows.times) if self.by_time else []
        self.fitted = np.unique(rows.times) if self.by_time else np.zeros(0, int)

    def attach(self, rows: Panel) -> None:
        self.keep(x=self.matrix(rows), block=rows.times if self.by_time else np.zeros(0, int))
        self.points = rows.points if self.by_time else np.zeros(1)

    def matrix(self, rows: Panel) -> np.ndarray:
        """(row, term)."""
        return self.design.matrix(rows) - self.centres

    def columns(self) -> list[str]:
        return self.covariates

    def draw_prior(self, chains: int, generator: Generator) -> State:
        noise = random.normal(self.anchor, generator, (chains, self.blocks, *self.root.shape[:2]))
        return {self.coefficient: Gaussian(self.anchor, self.root).colour(noise).mT}

    def project(self, state: State, generator: Generator) -> State:
        """The prior is vague, so it says nothing of a time without rows. The fitted times do."""
        known = state[self.coefficient]
        if not self.by_time or np.isin(self.block.cpu(), self.fitted).all():
            return {}
        if len(self.fitted) < 2:
            raise InputError(
                "Coefficients by time were fitted at one time alone, which says nothing of "
                "another. Refit without `by_time`."
            )
        walks = [
            random_walk_through(known[:, times, term, 0], times, self.points, generator)
            for term, times in enumerate(self.informed)
        ]
        coefficients = torch.stack(walks, 2)[..., None]
        coefficients[:, self.fitted] = known[:, self.fitted]
        return {self.coefficient: coefficients}

    def log_prior(self, state: State) -> Tensor:
        return Gaussian(self.anchor, self.root).log_density(state[self.coefficient].mT).sum((1, 2))

    def forward(self, state: State) -> Tensor:
        if self.by_time:
            return (state[self.coefficient].index_select(1, self.block) * self.x[..., None]).sum(2)
        return self.x @ state[self.coefficient][:, 0]

    def cells(self) -> Tensor | None:
        return self.block if self.by_time else None

    def conditional(self, state: State) -> Conditional:
        white = torch.linalg.solve_triangular(self.root[0], self.x.T, upper=False)
        variance = white.square().sum(0).expand(len(state[self.coefficient]), -1)
        return Conditional(torch.zeros_like(variance), variance)

    def start(self, residual: Tensor, generator: Generator) -> State:
        """A draw from twice the spread of the pooled least-squares posterior."""
        x, y = self.x - self.x.mean(0), (residual - residual.mean(1, keepdim=True)).mT
        weight = 0.25 / y.square().mean(2, keepdim=True).clamp(min=1e-100)
        precision = weight[..., None] * (x.T @ x) + self.root @ self.root.mT
        draw = Gaussian.from_information(precision, weight * (y @ x)).draw(generator).mT
        return {self.coefficient: draw[:, None].repeat(1, self.blocks, 1, 1)}

    def moves(self, likelihood: Likelihood) -> Moves:
        def together(state: State, generator: Generator) -> Move:
            return self._shift_together(likelihood, state, generator)

        def apart(state: State, generator: Generator) -> Move:
            return self._update_by_time(likelihood, state, generator)

        by_time = [Step(self.key("coefficients by time"), apart)] if self.by_time else []
        return [*by_time, Step(self.key("coefficients"), together)]

    def variables(self) -> list[Variable]:
        return [Variable(self.coefficient, dict(self.axes))]

    def priors(self) -> dict[str, str]:
        return coefficients.describe(self.coefficient, self.design.terms, self.root.cpu().numpy())

    def _expand_prior(self, values: Tensor) -> Expansion:
        """For (chain, block, term)."""
        precision = self.root[0] @ self.root[0].T
        score = -values @ precision
        return Expansion(0.5 * (score * values).sum(2), score, precision.expand(*values.shape, -1))

    def _update_by_time(self, likelihood: Likelihood, state: State, generator: Generator) -> Move:
        def expand(values: Tensor) -> Expansion:
            trial = state | {self.coefficient: values[..., None]}
            log_density, score, information = likelihood.expand(trial)
            weighted = information[..., None] * self.x
            # A term at a time, so that memory does not grow with the square of their number.
            columns = [sum_by(weighted * x[:, None], self.block, self.blocks) for x in self.x.T]
            rows = Expansion(
                sum_by(log_density, self.block, self.blocks),
                sum_by(score[..., None] * self.x, self.block, self.blocks),
                torch.stack(columns, -1),
            )
            return rows.plus(self._expand_prior(values))

        current = state[self.coefficient][..., 0]
        value, statistics = newton_update(current, expand, generator, likelihood.gaussian)
        return Move({self.coefficient: value[..., None]}, statistics)

    def _shift_together(self, likelihood: Likelihood, state: State, generator: Generator) -> Move:
        """Add one vector to every time's coefficients, and take its mean effect from the atoms.

        Given the atoms, the coefficient of a covariate far from zero could hardly move.
        """
        mean = self.x.mean(0)

        def shifted(change: Tensor) -> State:
            return {
                self.coefficient: state[self.coefficient] + change[..., None],
                likelihood.locations: likelihood.raised(
                    state[likelihood.locations], -change @ mean
                ),
            }

        def expand(change: Tensor) -> Expansion:
            trial = state | shifted(change)
            prior = self._expand_prior(trial[self.coefficient][..., 0])
            atoms = likelihood.expand_atoms(trial).project(
                -mean.expand(trial[likelihood.locations].shape[1], -1)
            )
            rows = likelihood.expand(trial).project(self.x - mean)
            return rows.plus(atoms).plus(Expansion(*(term.sum(1, keepdim=True) for term in prior)))

        zero = torch.zeros_like(state[self.coefficient][:, :1, :, 0])
        change, statistics = newton_update(zero, expand, generator, likelihood.gaussian)
        return Move(shifted(change), statistics)


def _informed(x: np.ndarray, times: np.ndarray) -> list[np.ndarray]:
    """For each term, the times whose rows differ in it. Failing two such, all times with rows."""
    varies = pd.DataFrame(x).groupby(times).nunique() > 1
    return [varies.index[each | (each.sum() < 2)].to_numpy() for _, each in varies.items()]


def only_fixed_regressions(effects: Sequence[Effect], kernel: str) -> None:
    if not all(isinstance(effect, Regression) and not effect.by_time for effect in effects):
        raise InputError(
            f"{kernel}'s effects are regressions with fixed coefficients, one for each response. "
            "For effects by time or by area, put them in the formula, as in 'C(visit):iop'."
        )


def joint_root(effects: Sequence[Regression]) -> Tensor:
    """The root of the prior precision of all their coefficients, by response and then term."""
    return torch.block_diag(*(e.root[k] for k in range(len(effects[0].root)) for e in effects))


def split_effects(effects: Sequence[Regression], values: Tensor) -> State:
    """Their entries, from (chain, coefficient) in that order."""
    widths = [effect.root.shape[1] for effect in effects]
    pieces = values.unflatten(1, (1, -1, sum(widths))).mT.split(widths, 2)
    return {effect.coefficient: piece for effect, piece in zip(effects, pieces, strict=True)}
