"""The law of a subject's first visit."""

import numpy as np
from torch import Generator, Tensor

from bnpts.data.formula import Design
from bnpts.data.panel import Panel
from bnpts.gibbs import State
from bnpts.modules.coefficients import prior_factor
from bnpts.modules.part import Part
from bnpts.numerics.conjugate import InverseWishartLaw, RegressionLaw, Statistics
from bnpts.numerics.gaussian import Gaussian, cholesky, inverse, log_unseen


class FirstVisit(Part):
    """`Y[i, 1] ~ N(G' z[i], S)`, a conjugate regression on the baseline covariates.

    Where first visits are fully observed it has no bearing on the dynamics. It fills in those that
    are not, and starts the path of a new subject.
    """

    z: Tensor
    mean: Tensor
    precision: Tensor
    scale: Tensor

    def __init__(self, name: str | None) -> None:
        super().__init__(name)
        self.coefficient = self.key("first_visit_coefficient")
        self.covariance = self.key("first_visit_covariance")

    def bind(
        self, subjects: Panel, columns: list[str], means: np.ndarray, variances: np.ndarray
    ) -> None:
        self.design = Design.learn(" + ".join(["1", *(f"`{name}`" for name in columns)]), subjects)
        factor = prior_factor(
            self.design.matrix(subjects), self.design.terms, None, slope=5, level=10
        )
        mean = np.pad(means[None], [(0, len(factor) - 1), (0, 0)])
        self.keep(mean=mean, precision=factor @ factor.T, scale=np.diag(variances / 4))

    def attach(self, subjects: Panel) -> None:
        self.keep(z=self.design.matrix(subjects))

    def forward(self, state: State) -> tuple[Tensor, Tensor]:
        """The means (chain, subject, response) and the covariance."""
        return self.z @ state[self.coefficient], state[self.covariance]

    def draw_prior(self, chains: int, generator: Generator) -> State:
        return self._entries(self._prior().draw((chains,), generator))

    def log_prior(self, state: State) -> Tensor:
        return self._prior().log_density(state[self.coefficient], state[self.covariance])

    def log_unseen(self, state: State, first: Tensor, seen: Tensor) -> Tensor:
        """(chain, subject): the log density of the cells not `seen`, given the others."""
        mean, covariance = self(state)
        return log_unseen(first - mean, inverse(covariance)[:, None], (~seen).to(mean.dtype))

    def log_density(self, state: State, first: Tensor) -> Tensor:
        """(chain,): the log density of the complete first visits."""
        mean, covariance = self(state)
        return Gaussian(mean, cholesky(inverse(covariance))[:, None]).log_density(first).sum(1)

    def update(self, first: Tensor, chains: int, generator: Generator) -> State:
        """A draw given the `first` visits (chain, subject, response)."""
        rows = Statistics.of(self.z, first, self.anchor + len(self.z), self.mean)
        return self._entries(self._prior().given(rows).draw((chains,), generator))

    def _prior(self) -> RegressionLaw:
        dof = self.anchor + len(self.scale) + 2
        return RegressionLaw(self.mean, self.precision, InverseWishartLaw(self.scale, dof))

    def _entries(self, drawn: tuple[Tensor, Tensor]) -> State:
        return dict(zip((self.coefficient, self.covariance), drawn, strict=True))
