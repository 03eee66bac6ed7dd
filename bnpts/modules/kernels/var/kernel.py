"""The VAR kernel: its data and its densities."""

import itertools
from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch
from torch import Generator, Tensor

from bnpts.data.panel import Panel
from bnpts.data.visits import Spacing, Visits
from bnpts.errors import InputError, listing
from bnpts.gibbs import State
from bnpts.modules.effects.base import Effect, Scale
from bnpts.modules.effects.regression import Regression
from bnpts.modules.kernels.base import Display, GaussianAtoms, Kernel
from bnpts.modules.kernels.var import imputation
from bnpts.modules.kernels.var.first_visit import FirstVisit
from bnpts.modules.kernels.var.moves import VARMoves
from bnpts.modules.kernels.var.priors import InverseWishart, NormalInverseWishart
from bnpts.modules.kernels.var.series import Series
from bnpts.modules.part import ALLOCATIONS, Moves, Table, Variable
from bnpts.modules.weights.base import Weights
from bnpts.numerics import random
from bnpts.numerics.gaussian import Gaussian, cholesky, correlated, inverse, log_diagonal
from bnpts.numerics.indexing import take
from bnpts.numerics.logspace import LOG_TWO_PI


class VARKernel(Kernel):
    """`Y[i, t] = Phi[k] Y[i, t-1] + effects + N(0, Sigma)`, with one allocation k a subject.

    `Phi[j, l]` is the effect of response l's last value on response j. Stationarity is not
    imposed, responses are never centred, and the likelihood is conditional on the first visit.
    Missing responses are imputed, and a missed visit takes the covariates of the visit before.

    Args:
        base: the hierarchy on the atoms Phi.
        noise: the prior of Sigma.

    Example:
        Mixture(LogitSticks("age + sex"), VARKernel(["md", "rnfl"]), [Regression("iop + age")])
    """

    allocates_subjects = True
    sweeps_per_draw = 8  # a sweep is cheap, and real panels' clusters change slowly
    effects: Sequence[Regression]
    y: Tensor
    seen: Tensor

    def __init__(
        self,
        responses: Sequence[str] | str,
        base: NormalInverseWishart | None = None,
        noise: InverseWishart | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(name)
        self.responses = [responses] if isinstance(responses, str) else list(responses)
        if not 0 < len(self.responses) == len(set(self.responses)):
            raise InputError(f"VARKernel needs distinct response columns, not {responses!r}.")
        self.base, self.noise = base or NormalInverseWishart(), noise or InverseWishart()
        if (type(self.base), type(self.noise)) != (NormalInverseWishart, InverseWishart):
            raise InputError(
                "VARKernel's `base` is a NormalInverseWishart, its `noise` an InverseWishart."
            )
        self.first_visit = FirstVisit(name)
        self.response, self.products = self.key("response"), self.key("products")
        self.dynamics, self.covariance = self.key("dynamics"), self.key("noise_covariance")
        self.base_mean, self.base_covariance = self.key("base_mean"), self.key("base_covariance")

    def assemble(self, weights: Weights, effects: Sequence[Effect]) -> None:
        if weights.moves_in_time:
            raise InputError(
                "A VAR gives each subject one cluster for all its visits, so its weights cannot "
                "move in time. Use LogitSticks or DirichletSticks."
            )
        if not all(isinstance(effect, Regression) and not effect.by_time for effect in effects):
            raise InputError(
                "A VAR's effects are regressions with fixed coefficients, one for each response. "
                "For effects by time or by area, put them in the formula, as in 'C(visit):iop'."
            )
        self.baseline = weights.columns()
        super().assemble(weights, effects)

    def columns(self) -> list[str]:
        """The covariates of its effects."""
        return sorted({name for effect in self.effects for name in effect.columns()})

    def bind(self, panel: Panel) -> Panel:
        visits = Visits.of(panel)
        self.spacing = Spacing.of(visits)
        rows = self.arrange(panel)
        visits = Visits.of(rows)
        y = pd.DataFrame(visits.responses(self.responses))
        if empty := [
            name for name, count in zip(self.responses, y.count(), strict=True) if not count
        ]:
            raise InputError(f"Column {listing(empty)} has no values to fit.")
        if not visits.position.any():
            raise InputError("No subject has a response after its first visit.")
        variances = y.var(ddof=0).replace(0, 1).to_numpy()
        # The median ignores the large steps of explosive subjects, which are not noise.
        steps = y.diff()[visits.position > 0].abs().replace(0, np.nan).median().to_numpy()
        self.noise.resolve(0.1 * np.where(np.isnan(steps), variances, steps**2))
        self.means = y.mean().to_numpy()
        self.base.resolve_atoms(variances, variances + self.means**2)
        scale = Scale(self.responses, np.sqrt(variances), np.sqrt(variances + self.means**2))
        for effect in self.effects:
            effect.bind(rows, np.ones(len(rows), bool), scale)
        constant = [name for name in self.columns() if not visits.varies(name).any()]
        first = y.iloc[visits.first]
        spread = first.var(ddof=0).replace(0, np.nan).fillna(pd.Series(variances)).to_numpy()
        columns = sorted({*self.baseline, *constant})
        self.first_visit.bind(
            rows.rows(visits.first), columns, first.mean().fillna(y.mean()).to_numpy(), spread
        )
        return rows

    def arrange(self, panel: Panel, horizon: int = 0) -> Panel:
        """With missed visits added, and `horizon` more after each subject's last response."""
        visits = Visits.of(panel)
        for name in self.baseline:
            fault = "is a baseline covariate of the weights, but changes within a subject"
            visits.panel.refuse(
                name, visits.varies(name), fault, "Use its value at the first visit."
            )
        everywhere = np.ones(len(panel), bool)
        visits = visits.fill(
            [name for name in self.baseline if name not in self.columns()], everywhere
        )
        visits = self.spacing.complete(visits, self.responses, horizon)
        missed = np.isnan(visits.responses(self.responses)).all(1)
        return visits.fill(sorted({*self.columns(), *self.baseline}), missed).panel

    def attach(self, rows: Panel) -> Panel:
        visits = Visits.of(rows)
        y = pd.DataFrame(visits.responses(self.responses))
        self.series = Series(visits, self.design(rows), y.isna().to_numpy()).to(self.anchor.device)
        guess = (
            y.groupby(visits.subject)
            .ffill()
            .groupby(visits.subject)
            .bfill()
            .fillna(pd.Series(self.means))
        )
        self.keep(y=guess.to_numpy()[None], seen=y.notna().to_numpy())
        self.first_visit.attach(rows.rows(visits.first))
        return rows.rows(visits.first)

    def design(self, rows: Panel) -> np.ndarray:
        """(row, term): the effects' terms side by side."""
        return np.hstack(
            [np.zeros((len(rows), 0)), *(effect.matrix(rows) for effect in self.effects)]
        )

    def item_of_rows(self) -> Tensor:
        return self.series.subject

    def data(self) -> State:
        """The responses, with a first guess at the missing ones, and each subject's products."""
        return self.with_products(self.y)

    def with_products(self, y: Tensor) -> State:
        return {self.response: y, self.products: self.series.products(y)}

    def footprint(self) -> int:
        """Without missing responses, all chains share the data."""
        series = self.series
        products = (len(series.first) + len(series.refreshed)) * (
            2 * len(self.responses) + series.x.shape[1]
        ) ** 2
        return 2 * products + 10 * self.y.numel() if len(series.gaps) else 0

    def entries(self) -> list[str]:
        return [self.response, self.products]

    def values(self, state: State) -> Tensor:
        return state[self.response]

    def display(self, rows: Panel, state: State) -> Display:
        visits = pd.RangeIndex(1, len(self.series.sizes) + 1, name="visit")
        return Display(
            visits, self.series.position, self.responses[0], state[self.response][..., 0]
        )

    def atoms(self) -> list[str]:
        return [self.dynamics]

    def atom_values(self, state: State) -> State:
        pairs = itertools.product(enumerate(self.responses), repeat=2)
        return {
            f"{now} on last {lag}": state[self.dynamics][..., j, k] for (j, now), (k, lag) in pairs
        }

    def coefficients(self, state: State) -> Tensor:
        """(chain, term, response), for the terms of `design`."""
        none = state[self.covariance][:, :0]
        return torch.cat([none, *(state[effect.coefficient][:, 0] for effect in self.effects)], 1)

    def atom_prior(self, state: State) -> Gaussian:
        root = cholesky(inverse(state[self.base_covariance]))
        return Gaussian(state[self.base_mean], root[:, None])

    def draw_prior(self, chains: int, generator: Generator) -> State:
        mean, covariance = self.base.hierarchy().draw(chains, generator)
        state = {self.base_mean: mean, self.base_covariance: covariance}
        noise = random.normal(mean, generator, (chains, self.components, mean.shape[-1]))
        state[self.dynamics] = (
            self.atom_prior(state).colour(noise).unflatten(2, self.noise.matrix.shape)
        )
        state[self.covariance] = self.noise().expand(chains).draw(generator)
        return state | self.first_visit.draw_prior(chains, generator)

    def log_base(self, state: State) -> Tensor:
        return self.atom_prior(state).log_density(state[self.dynamics].flatten(2))

    def log_prior(self, state: State) -> Tensor:
        base = self.base.hierarchy().log_density(state[self.base_mean], state[self.base_covariance])
        noise = self.noise().log_density(state[self.covariance])
        return base + noise + self.log_base(state).sum(1) + self.first_visit.log_prior(state)

    def contrast(self, state: State) -> Tensor:
        """(chain, component, response, column): the map from (y, lag, x) to the residual."""
        dynamics = state[self.dynamics]
        identity = torch.eye(len(self.responses), dtype=dynamics.dtype, device=dynamics.device)
        effects = self.coefficients(state).mT[:, None].expand(-1, dynamics.shape[1], -1, -1)
        return torch.cat([identity.expand_as(dynamics), -dynamics, -effects], 3)

    def table(self, state: State) -> Table:
        """From each subject's products, so the cost does not grow with its visits."""
        root = cholesky(state[self.covariance])
        white = torch.linalg.solve_triangular(root[:, None], self.contrast(state), upper=False)
        form, products = -0.5 * (white.mT @ white).flatten(2), state[self.products].flatten(2).mT
        volume = (log_diagonal(root) + len(self.responses) / 2 * LOG_TWO_PI)[:, None, None]

        def of(subjects: slice) -> Tensor:
            fit = form @ products[..., subjects].squeeze(0)
            return fit.addcmul_(volume, self.series.transitions[subjects], value=-1)

        return Table(of)

    def log_observed(self, state: State) -> Tensor:
        return imputation.log_observed(self, state)

    def impute(self, state: State, generator: Generator) -> State:
        return imputation.impute(self, state, generator)

    def expect(self, state: State, dynamics: Tensor, lag: Tensor, x: Tensor) -> Tensor:
        """The mean (chain, row, response) of visits with these dynamics, lags and terms."""
        return (dynamics * lag[:, :, None]).sum(3) + x @ self.coefficients(state)

    def simulate(self, state: State, generator: Generator) -> State:
        series, (mean, covariance) = self.series, self.first_visit(state)
        y = mean.new_zeros(len(mean), len(series.subject), len(self.responses))
        y[:, series.first] = mean + correlated(mean, covariance, generator)
        for rows in series.by_position.split(series.sizes)[1:]:
            dynamics = take(state[self.dynamics], state[ALLOCATIONS][:, series.subject[rows]])
            mean = self.expect(state, dynamics, y[:, rows - 1], series.x[rows])
            y[:, rows] = mean + correlated(mean, state[self.covariance], generator)
        return self.with_products(y)

    def atom_law(self, state: State, shares: Tensor) -> GaussianAtoms:
        return VARMoves(self).atom_law(state, shares)

    def start(self, state: State, chains: int, generator: Generator) -> State:
        return VARMoves(self).start(state, chains, generator)

    def moves(self) -> Moves:
        return VARMoves(self).all()

    def variables(self) -> list[Variable]:
        axes = dict.fromkeys(["response", "response_2"], self.responses)
        return [Variable(self.covariance, dict(axes), symmetric=True)]

    def priors(self) -> dict[str, str]:
        return {self.dynamics: str(self.base), self.covariance: str(self.noise)}

    def describe(self, panel: Panel) -> list[str]:
        series, missed = self.series, int((~self.seen).all(1).sum())
        shortest, longest = (int(end) + 1 for end in series.transitions.aminmax())
        subjects = f"{len(series.first):,} subjects with {shortest} to {longest} visits"
        notes = [f"{len(panel):,} rows, {subjects}", self.spacing.words]
        if not self.seen.all():
            notes.append(f"{int((~self.seen).sum()):,} missing responses are imputed")
        if missed:
            notes.append(f"{missed:,} missed visits keep the covariates of the visit before")
        return notes
