"""The VAR kernel: its data and its densities."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from torch import Generator, Tensor
from torch.distributions import constraints

from bnpts.data.panel import Panel
from bnpts.data.visits import Spacing, Visits
from bnpts.errors import InputError, listing
from bnpts.gibbs import State
from bnpts.modules.effects.base import Effect, Scale
from bnpts.modules.effects.regression import Regression, only_fixed_regressions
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

MAX_LAGS = 12


class VARKernel(Kernel):
    """`Y[i, t] = Phi[k] Y[i, t-1] + effects + N(0, Sigma)`, with one allocation k a subject.

    `Phi[j, l]` is the effect of response l's last value on response j. Stationarity is not
    imposed, responses are never centred, and the likelihood is conditional on the first visit.
    Missing responses are imputed, and a missed visit takes the covariates of the visit before.
    Under weights that move in time, each visit has its own allocation: subjects change regime.

    Args:
        base: the hierarchy on the atoms Phi.
        noise: the prior of Sigma.
        lags: how many earlier visits Phi multiplies. The first stands for those before it.
        intercept: whether each cluster has its own.

    Example:
        Mixture(LogitSticks("age + sex"), VARKernel(["md", "rnfl"]), [Regression("iop + age")])
    """

    follows_subjects = True
    sweeps_per_draw = 8  # a sweep is cheap, and real panels' clusters change slowly
    effects: Sequence[Regression]
    y: Tensor
    seen: Tensor

    def __init__(
        self,
        responses: Sequence[str] | str,
        base: NormalInverseWishart | None = None,
        noise: InverseWishart | None = None,
        lags: int = 1,
        intercept: bool = False,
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
        if lags not in range(1, MAX_LAGS + 1):
            raise InputError(f"VARKernel's `lags` is from 1 to {MAX_LAGS}, not {lags!r}.")
        self.lags, self.intercept, self.first_visit = int(lags), bool(intercept), FirstVisit(name)
        self.response, self.products = self.key("response"), self.key("products")
        self.dynamics, self.covariance = self.key("dynamics"), self.key("noise_covariance")
        self.base_mean, self.base_covariance = self.key("base_mean"), self.key("base_covariance")

    def assemble(self, weights: Weights, effects: Sequence[Effect]) -> None:
        only_fixed_regressions(effects, "A VAR")
        self.allocates_subjects = not weights.moves_in_time
        self.baseline = weights.columns()
        super().assemble(weights, effects)

    def columns(self) -> list[str]:
        """The covariates of its effects."""
        return sorted({name for effect in self.effects for name in effect.columns()})

    def bind(self, panel: Panel) -> Panel:
        visits = Visits.of(panel)
        self.spacing = Spacing.of(visits)
        if not self.allocates_subjects and (step := panel.timeline.step):
            # Future visits need weights, which lie on the table's own grid.
            self.spacing = replace(
                self.spacing, step=step * max(1, round(self.spacing.step / step))
            )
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
        squares = variances + self.means**2
        self.base.resolve_atoms(
            variances, np.append(np.tile(squares, self.lags), [1] * self.intercept)
        )
        scale = Scale(
            self.responses, np.sqrt(variances), None if self.intercept else np.sqrt(squares)
        )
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
        form = self.lags, self.intercept, not self.allocates_subjects
        self.series = Series(visits, self.design(rows), y.isna().to_numpy(), *form).to(
            self.anchor.device
        )
        guess = (
            y.groupby(visits.subject)
            .ffill()
            .groupby(visits.subject)
            .bfill()
            .fillna(pd.Series(self.means))
        )
        self.keep(y=guess.to_numpy()[None], seen=y.notna().to_numpy())
        self.first_visit.attach(rows.rows(visits.first))
        return rows.rows(visits.first if self.allocates_subjects else visits.position > 0)

    def design(self, rows: Panel) -> np.ndarray:
        """(row, term): the effects' terms side by side."""
        return np.hstack(
            [np.zeros((len(rows), 0)), *(effect.matrix(rows) for effect in self.effects)]
        )

    def item_of_rows(self) -> Tensor:
        return self.series.item

    def data(self) -> State:
        """The responses, with a first guess at the missing ones, and each subject's products."""
        return self.with_values(self.y)

    def with_values(self, y: Tensor) -> State:
        return {self.response: y, self.products: self.series.products(y)}

    def footprint(self) -> int:
        """Without missing responses, all chains share the data."""
        series = self.series
        columns = sum(self.base.centre.shape) + series.x.shape[1]
        products = (series.items + len(series.refreshed)) * columns**2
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
        lags = ["last", *(f"lag {lag} of" for lag in range(2, self.lags + 1))]
        columns = [f"on {lag} {name}" for lag in lags for name in self.responses]
        pairs = itertools.product(self.responses, columns + ["intercept"] * self.intercept)
        return dict(
            zip(map(" ".join, pairs), state[self.dynamics].flatten(2).unbind(2), strict=True)
        )

    def supports(self) -> dict[str, constraints.Constraint]:
        matrices = self.covariance, self.base_covariance, self.first_visit.covariance
        return dict.fromkeys(matrices, constraints.positive_definite)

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
            self.atom_prior(state).colour(noise).unflatten(2, self.base.centre.shape)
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
        return torch.cat([identity.expand(*dynamics.shape[:2], -1, -1), -dynamics, -effects], 3)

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

    def complete(
        self, state: State, log_weights: Tensor, generator: Generator
    ) -> tuple[State, Tensor]:
        if self.allocates_subjects:
            return super().complete(state, log_weights, generator)
        return imputation.complete_switching(self, dict(state), log_weights, generator)

    def unknown(self) -> Tensor:
        return ~self.seen

    def log_given(self, state: State) -> Tensor:
        return self.first_visit.log_density(state, state[self.response][:, self.series.first])

    def scored_as(self, rows: Panel) -> dict[str, object]:
        return {"<item>": "subject" if self.allocates_subjects else "later visit"}

    def impute(self, state: State, generator: Generator) -> State:
        return imputation.impute(self, state, generator)

    def expect(self, state: State, dynamics: Tensor, lagged: Tensor, x: Tensor) -> Tensor:
        """The mean (chain, row, response) of visits with these dynamics, lags and terms."""
        return (dynamics * self.series.regressors(lagged)[:, :, None]).sum(
            3
        ) + x @ self.coefficients(state)

    def simulate(self, state: State, generator: Generator) -> State:
        series, (mean, covariance) = self.series, self.first_visit(state)
        y = mean.new_zeros(len(mean), len(series.item), len(self.responses))
        y[:, series.first] = mean + correlated(mean, covariance, generator)
        for rows in series.by_position.split(series.sizes)[1:]:
            dynamics = take(state[self.dynamics], state[ALLOCATIONS][:, series.item[rows]])
            mean = self.expect(state, dynamics, series.lagged(y, rows), series.x[rows])
            y[:, rows] = mean + correlated(mean, state[self.covariance], generator)
        return self.with_values(y)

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
        lengths = np.diff(series.first.cpu(), append=len(series.item))
        shortest, longest = lengths.min(), lengths.max()
        subjects = f"{len(series.first):,} subjects with {shortest} to {longest} visits"
        notes = [f"{len(panel):,} rows, {subjects}", self.spacing.words]
        if not self.seen.all():
            notes.append(f"{int((~self.seen).sum()):,} missing responses are imputed")
        if missed:
            notes.append(f"{missed:,} missed visits keep the covariates of the visit before")
        return notes
