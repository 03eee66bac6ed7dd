"""The VAR on some subjects' visits: its densities, missing responses and forecasts."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
import torch
from torch import Generator, Tensor

from bnpts.data.panel import Panel
from bnpts.data.visits import Visits
from bnpts.gibbs import State
from bnpts.modules.effects.base import Effect
from bnpts.modules.effects.regression import Regressions
from bnpts.modules.kernels.base import Display
from bnpts.modules.kernels.subjects import Forecaster, Paths, SubjectLikelihood
from bnpts.modules.kernels.var.dynamics import Dynamics
from bnpts.modules.kernels.var.series import Series
from bnpts.modules.moves.collapsed import Table
from bnpts.modules.part import ALLOCATIONS
from bnpts.numerics.gaussian import Gaussian, cholesky, correlated, inverse, log_diagonal, solve
from bnpts.numerics.indexing import sum_by, take
from bnpts.numerics.logspace import LOG_TWO_PI


class Transitions(SubjectLikelihood):
    """Besides the responses, the state holds each item's sums of squares and products."""

    kernel: Dynamics
    seen: Tensor

    def __init__(self, kernel: Dynamics, rows: Panel, effects: Sequence[Effect]) -> None:
        super().__init__(kernel, rows, effects)
        visits, self.products = Visits.of(rows), kernel.key("products")
        y = pd.DataFrame(visits.responses(kernel.responses))
        self.regressions = Regressions(effects, rows, len(kernel.responses))
        form = kernel.lags, kernel.intercept, not kernel.allocates_subjects
        self.series = Series(visits, self.regressions.x, y.isna().to_numpy(), *form)
        nearest = y.groupby(visits.subject).ffill().groupby(visits.subject).bfill()
        self.keep(y=nearest.fillna(pd.Series(kernel.means)).to_numpy()[None], item=self.series.item)
        self.keep(seen=y.notna().to_numpy(), unknown=y.isna().to_numpy())
        kernel.first_visit.attach(rows.rows(visits.first))
        self.items = rows.rows(visits.first if kernel.allocates_subjects else visits.position > 0)

    def data(self) -> State:
        return self.with_values(self.y)

    def with_values(self, y: Tensor) -> State:
        return {self.response: y, self.products: self.series.products(y)}

    def contrast(self, state: State) -> Tensor:
        """(chain, component, response, column): the map from (y, lag, x) to the residual.

        It is scaled by the root of the cluster's factor, so that its covariance is Sigma.
        """
        dynamics = state[self.kernel.dynamics]
        identity = torch.eye(dynamics.shape[2], dtype=dynamics.dtype, device=dynamics.device)
        terms = identity, -dynamics, -self.regressions(state).mT[:, None]
        contrast = torch.cat([term.expand(*dynamics.shape[:3], -1) for term in terms], 3)
        return contrast * self.kernel.factors(state).sqrt()[..., None, None]

    def table(self, state: State) -> Table:
        """From each subject's products, so the cost does not grow with its visits."""
        factor = cholesky(state[self.kernel.covariance])
        standard = solve(factor[:, None], self.contrast(state))
        form, products = (
            -0.5 * (standard.mT @ standard).flatten(2),
            state[self.products].flatten(2).mT,
        )
        per_cell = LOG_TWO_PI - self.kernel.factors(state).log()
        normaliser = (log_diagonal(factor)[:, None] + factor.shape[1] / 2 * per_cell)[..., None]

        def of(subjects: slice) -> Tensor:
            fit = form @ products[..., subjects].squeeze(0)
            return fit.addcmul_(normaliser, self.series.transitions[subjects], value=-1)

        return of

    def log_observed(self, state: State) -> Tensor:
        """Each subject's table with missing cells integrated out, given the first visit as seen.

        For any values m of the missing cells, `p(observed) = p(observed, m) / p(m | observed)`.
        """
        table, series = self(state), self.series
        if not len(series.gaps):
            return table
        first = state[self.response][:, series.first]
        table += self.kernel.first_visit.log_unseen(state, first, self.seen[series.first])[:, None]
        for k in range(table.shape[1]):
            allocations = torch.full_like(table[:, 0], k, dtype=torch.long)
            laws = self._gap_laws(state | {ALLOCATIONS: allocations})
            for gaps, law in zip(self.series.gaps, laws, strict=True):
                padding = (~gaps.real).sum(1, dtype=table.dtype)
                filled = law.log_density(self.anchor) + padding * (LOG_TWO_PI / 2)
                table[:, k] -= sum_by(filled, gaps.subject, table.shape[2])
        return table

    def impute(self, state: State, generator: Generator) -> State:
        """The missing cells, from their joint law given everything else."""
        if not len(self.series.gaps):
            return {}
        y = state[self.response].expand(len(state[ALLOCATIONS]), -1, -1).clone()
        for gaps, law in zip(self.series.gaps, self._gap_laws(state), strict=True):
            y.flatten(1).index_add_(
                1, gaps.cells.flatten(), (law.draw(generator) * gaps.real).flatten(1)
            )
        return {self.response: y, self.products: self.series.refresh(state[self.products], y)}

    def log_given(self, state: State) -> Tensor:
        return self.kernel.first_visit.log_density(
            state, state[self.response][:, self.series.first]
        )

    def simulate(self, state: State, generator: Generator) -> State:
        series, (mean, covariance) = self.series, self.kernel.first_visit(state)
        y = mean.new_zeros(len(mean), *self.y.shape[1:])
        y[:, series.first] = mean + correlated(mean, covariance, generator)
        for rows in series.by_position.split(series.sizes)[1:]:
            own = state[ALLOCATIONS][:, series.item[rows]]
            mean = self._expect(state, own, series.lagged(y, rows), series.x[rows])
            y[:, rows] = self._add_noise(state, own, mean, generator)
        return self.with_values(y)

    def forecaster(self, visits: Panel) -> Forecaster:
        x, subjects = torch.from_numpy(self.regressions.matrix(visits)), len(self.series.first)
        return partial(self._paths, x.view(subjects, len(x) // subjects, x.shape[1]))

    def _paths(
        self, future: Tensor, state: State, allocations: Tensor, generator: Generator
    ) -> Paths:
        series, y = self.series, state[self.response].expand(len(allocations), -1, -1)
        last = (series.first.roll(-1) - 1) % y.shape[1]
        path, means, lagged = [y[:, last]], [y[:, last]], y[:, series.window[last, :-1]]
        for x, own in zip(future.unbind(1), allocations.unbind(2), strict=True):
            means.append(self._expect(state, own, lagged, x))
            path.append(self._add_noise(state, own, means[-1], generator))
            lagged = torch.cat([path[-1][:, :, None], lagged[:, :, :-1]], 2)
        values, expected = torch.stack(path, 2), torch.stack(means, 2)[:, :, 1:]
        noise = take(self.kernel.noise_sd(state), allocations.flatten(1)).view_as(expected)
        return Paths(values, values, y[:, series.first], expected, noise)

    def identified(self, state: State) -> State:
        """Sigma becomes the noise pooled over all visits."""
        kernel, visits = self.kernel, self.series.transitions
        if not kernel.own_noise:
            return {}
        pooled = take(state[kernel.factor], state[ALLOCATIONS]).reciprocal() @ visits / visits.sum()
        covariance = state[kernel.covariance] * pooled[:, None, None]
        return {
            kernel.covariance: covariance,
            kernel.factor: state[kernel.factor] * pooled[:, None],
        }

    def footprint(self) -> int:
        """Without missing responses, all chains share the data."""
        series = self.series
        columns = sum(self.kernel.base.centre.shape) + series.x.shape[1]
        products = (series.items + len(series.refreshed)) * columns**2
        return 2 * products + 10 * self.y.numel() if len(series.gaps) else 0

    def display(self, state: State) -> Display:
        visits, name = (
            pd.RangeIndex(1, len(self.series.sizes) + 1, name="visit"),
            self.kernel.responses[0],
        )
        return Display(visits, self.series.position, name, state[self.response][..., 0])

    def scored_as(self) -> dict[str, object]:
        return {"<item>": "subject" if self.kernel.allocates_subjects else "later visit"}

    def notes(self, panel: Panel) -> list[str]:
        series, missed = self.series, int((~self.seen).all(1).sum())
        lengths = np.diff(series.first.cpu(), append=len(series.item))
        shortest, longest = lengths.min(), lengths.max()
        subjects = f"{len(series.first):,} subjects with {shortest} to {longest} visits"
        notes = [f"{len(panel):,} rows, {subjects}", self.kernel.spacing.words]
        if not self.seen.all():
            notes.append(f"{int((~self.seen).sum()):,} missing responses are imputed")
        if missed:
            notes.append(f"{missed:,} missed visits keep the covariates of the visit before")
        return notes

    def _expect(self, state: State, allocations: Tensor, lagged: Tensor, x: Tensor) -> Tensor:
        """The mean (chain, row, response) of visits with these components, lags and terms."""
        dynamics = take(state[self.kernel.dynamics], allocations)
        return (dynamics * self.series.regressors(lagged)[:, :, None]).sum(
            3
        ) + x @ self.regressions(state)

    def _add_noise(
        self, state: State, allocations: Tensor, mean: Tensor, generator: Generator
    ) -> Tensor:
        noise = correlated(mean, state[self.kernel.covariance], generator)
        return mean + noise * take(self.kernel.factors(state), allocations).rsqrt()[..., None]

    def _gap_laws(self, state: State) -> list[Gaussian]:
        """For each group of gaps, the full conditional of its cells less their current values."""
        series, y, allocations = self.series, state[self.response], state[ALLOCATIONS]
        rows, precision = series.touched, inverse(state[self.kernel.covariance])
        window, contrast = series.window[rows], self.contrast(state)
        cells = window.shape[1] * y.shape[2]
        own = take(contrast, allocations[:, series.item[rows]])
        weighted = (own * series.stacked(y, rows)[:, :, None]).sum(3) @ precision
        scores = (weighted[..., None] * own[..., :cells]).sum(2).view(len(weighted), -1, y.shape[2])
        score = -sum_by(scores, window.flatten(), y.shape[1])
        mean, covariance = self.kernel.first_visit(state)
        first = inverse(covariance)
        score.index_add_(1, series.first, (mean - y[:, series.first]) @ first)
        forms = contrast[..., :cells].mT @ precision[:, None] @ contrast[..., :cells]
        return [gaps(forms, first, allocations, score) for gaps in series.gaps]
