"""Linear effects of covariates."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch
from scipy import linalg, sparse
from torch import Generator, Tensor

from bnpts.data.formula import Design, required_columns
from bnpts.data.panel import Panel
from bnpts.errors import InputError
from bnpts.gibbs import State
from bnpts.modules import coefficients
from bnpts.modules.effects.base import Effect, Scale
from bnpts.modules.part import Variable
from bnpts.modules.scalar import number
from bnpts.numerics.buffers import Buffered
from bnpts.numerics.design import DesignMatrix
from bnpts.numerics.markov import random_walk_through
from bnpts.numerics.structure import Structure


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

    def __init__(
        self,
        formula: str,
        scale: float | None = None,
        by_time: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__("coefficient", name)
        self.formula, self.by_time = formula, by_time
        self.scale = None if scale is None else number("Regression's `scale`", scale)
        self.covariates = required_columns(formula)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.blocks, *self.factors.shape[1::-1]

    def bind(self, panel: Panel, observed: np.ndarray, scale: Scale) -> None:
        rows = panel.rows(observed)
        self.terms = Design.learn(self.formula, rows, implicit_intercept=scale.level is not None)
        x, names = self.terms.matrix(rows), self.terms.terms
        centred = self.scale is None and scale.level is None
        self.centres = x.mean(0) * (np.ptp(x, axis=0) > 0) * centred
        levels = scale.spread if scale.level is None else scale.level
        self.factors = np.stack(
            [
                coefficients.prior_factor(
                    x - self.centres, names, self.scale, 2.5 * slope, 2.5 * level
                )
                for slope, level in zip(scale.spread, levels, strict=True)
            ]
        )
        times = {"time": list(panel.timeline.labels)} if self.by_time else {}
        self.labels = times | {self.key("term"): names, "response": scale.responses}
        self.blocks = len(panel.timeline) if self.by_time else 1
        self.informed = _informed(x, rows.times) if self.by_time else []
        self.fitted = np.unique(rows.times) if self.by_time else np.zeros(0, int)
        own = zip(self.factors, np.eye(len(self.factors)), strict=True)
        block = sum(sparse.kron(factor @ factor.T, np.diag(response)) for factor, response in own)
        self.structure = Structure(sparse.kron(sparse.eye_array(self.blocks), block, "csr"))

    def attach(self, rows: Panel) -> None:
        self.points = rows.points if self.by_time else np.zeros(1)
        block = rows.times if self.by_time else np.zeros(len(rows))
        self.design = DesignMatrix(block, len(self.points), self.matrix(rows))

    def matrix(self, rows: Panel) -> np.ndarray:
        """(row, term)."""
        return self.terms.matrix(rows) - self.centres

    def precision(self, state: State) -> Tensor:
        return self.structure.matrices

    def project(self, state: State, generator: Generator) -> State:
        """The prior is vague, so new times follow a random walk through the fitted ones."""
        known = state[self.entry]
        if not self.by_time or np.isin(self.design.labels, self.fitted).all():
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
        return {self.entry: coefficients}

    def extra_repr(self) -> str:
        return repr(self.formula)

    def variables(self) -> list[Variable]:
        return [Variable(self.entry, dict(self.labels))]

    def priors(self) -> dict[str, str]:
        return coefficients.describe(self.entry, self.terms.terms, self.factors)


class Regressions(Buffered):
    """The effects of a kernel with several responses, as one regression on `x` (row, term).

    `precision` is the prior's, of all coefficients by response and then by term.
    """

    x: Tensor
    precision: Tensor

    def __init__(self, effects: Sequence[Effect], rows: Panel, responses: int) -> None:
        super().__init__()
        self.effects, self.responses = self.check(effects, "This kernel"), responses
        factors = [each.factors[j] for j in range(responses) for each in self.effects]
        factor = linalg.block_diag(np.zeros((0, 0)), *factors)
        self.keep(x=self.matrix(rows), precision=factor @ factor.T)

    @staticmethod
    def check(effects: Sequence[Effect], kernel: str) -> list[Regression]:
        fixed = [each for each in effects if isinstance(each, Regression) and not each.by_time]
        if len(fixed) < len(effects):
            raise InputError(
                f"{kernel}'s effects are regressions with fixed coefficients, one for each "
                "response. For effects by time or by area, put them in the formula, as in "
                "'C(visit):iop'."
            )
        return fixed

    def matrix(self, rows: Panel) -> np.ndarray:
        """`x` for any rows."""
        return np.hstack([np.zeros((len(rows), 0)), *(each.matrix(rows) for each in self.effects)])

    def forward(self, state: State) -> Tensor:
        """(chain, term, response): the coefficients."""
        found = [state[each.entry][:, 0] for each in self.effects]
        return torch.cat(found, 1) if found else self.anchor.new_zeros(1, 0, self.responses)

    def entries(self, values: Tensor) -> State:
        """The state's entries, from (chain, coefficient) in the order of `precision`."""
        widths = [each.shape[1] for each in self.effects]
        pieces = values.unflatten(1, (1, self.responses, -1)).mT.split(widths, 2)
        return {each.entry: piece for each, piece in zip(self.effects, pieces, strict=True)}


def _informed(x: np.ndarray, times: np.ndarray) -> list[np.ndarray]:
    """For each term, the times whose rows differ in it. Failing two such, all times with rows."""
    varies = pd.DataFrame(x).groupby(times).nunique() > 1
    return [varies.index[each | (each.sum() < 2)].to_numpy() for _, each in varies.items()]
