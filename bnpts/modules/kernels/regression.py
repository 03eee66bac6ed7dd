"""Normal linear regression, with coefficients for each cluster."""

from collections.abc import Sequence

import numpy as np

from bnpts.data.censoring import Bounds
from bnpts.data.formula import INTERCEPT, Design, required_columns
from bnpts.data.panel import Panel
from bnpts.data.rounding import RoundingStep
from bnpts.errors import InputError
from bnpts.gibbs import State
from bnpts.modules.effects.base import Effect
from bnpts.modules.kernels.normal_gamma import NormalGamma
from bnpts.modules.kernels.normal_linear import LinearLikelihood, LinearNormalKernel
from bnpts.numerics.design import DesignMatrix


class RegressionKernel(LinearNormalKernel):
    """`y ~ N(x' beta[k] + effects, 1 / tau[k])`.

    The terms are centred and scaled. Then each coefficient has the variance that `base` gives a
    mean, the intercept about the base's mean and the others about zero.

    Example:
        Mixture(LogitSticks("dose"), RegressionKernel("response", "dose"))
    """

    def __init__(
        self,
        response: str,
        formula: str,
        base: NormalGamma | None = None,
        name: str | None = None,
        censored: Bounds | None = None,
        rounding: RoundingStep = "auto",
    ) -> None:
        super().__init__(response, base, name, censored, rounding)
        self.formula, self.covariates = formula, required_columns(formula)

    def resolve(self, rows: Panel) -> None:
        super().resolve(rows)
        self.design = Design.learn(self.formula, rows)
        if self.design.terms[0] != INTERCEPT:
            raise InputError(
                f"RegressionKernel's formula {self.formula!r} must keep its intercept."
            )
        x = self.design.matrix(rows)
        self.centres, self.sizes = np.append(0, x.mean(0)[1:]), np.where(np.ptp(x, 0), x.std(0), 1)
        self.keep(level=np.eye(x.shape[1])[0])

    def on(self, rows: Panel, effects: Sequence[Effect], blind: bool) -> LinearLikelihood:
        x = (self.design.matrix(rows) - self.centres) / self.sizes
        return LinearLikelihood(self, rows, effects, blind, DesignMatrix(np.zeros(len(x)), 1, x))

    def atom_values(self, state: State) -> State:
        """In the data's units."""
        slopes = state[self.locations] / self.anchor.new_tensor(self.sizes)
        values = dict(zip(self.design.terms, slopes.unbind(2), strict=True))
        values[INTERCEPT] = values[INTERCEPT] - slopes @ self.anchor.new_tensor(self.centres)
        return values | {"sd": state[self.precisions].rsqrt()}
