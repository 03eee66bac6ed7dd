"""Some subjects' trajectories: their densities under each cluster."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd
import torch
from torch import Generator, Tensor
from torch.nn.functional import pad

from bnpts.data.panel import Panel
from bnpts.data.visits import Visits
from bnpts.gibbs import State
from bnpts.modules.effects.base import Effect
from bnpts.modules.effects.regression import Regressions
from bnpts.modules.kernels.base import Display
from bnpts.modules.kernels.subjects import SubjectLikelihood
from bnpts.modules.kernels.trajectory.priors import Trajectories
from bnpts.modules.moves.collapsed import Table
from bnpts.modules.part import ALLOCATIONS
from bnpts.numerics.gaussian import cholesky, inverse, log_diagonal
from bnpts.numerics.indexing import take
from bnpts.numerics.kalman import Filter, Sequences
from bnpts.numerics.logspace import LOG_TWO_PI
from bnpts.numerics.student import draw_scale, log_student


class Courses(SubjectLikelihood):
    """Clusters share the filter, which turns a subject into a few sums of squares and products.

    A chain keeps those in its state, so a step that changes the `Variation` must renew them.

    Args:
        drawn: (row,), those whose missing responses count as seen, since they will be simulated.
    """

    kernel: Trajectories
    basis: Tensor
    pooled: Tensor
    """(row, response): the pooled curve."""
    known: Tensor
    counts: Tensor
    """(subject, response): the cells that are seen."""
    cells: Tensor
    patterns: Tensor
    """(pattern, response): the sets of responses that are seen together."""
    pattern: Tensor
    first: Tensor

    def __init__(
        self, kernel: Trajectories, rows: Panel, effects: Sequence[Effect], drawn: np.ndarray
    ) -> None:
        super().__init__(kernel, rows, effects)
        self.visits = visits = Visits.of(rows)
        y = visits.responses(kernel.responses)
        basis = kernel.curve.basis(kernel.curve.inputs(visits))
        known, pooled = ~np.isnan(y), basis @ kernel.curve.pooled.T
        seen = known | drawn[:, None]
        self.sequences = Sequences(visits.subject, kernel.curve.gaps(visits), seen)
        self.regressions = Regressions(effects, rows, len(kernel.responses))
        patterns, pattern = np.unique(seen, axis=0, return_inverse=True)
        self.keep(y=np.where(known, y, pooled)[None], known=known, unknown=np.zeros_like(known))
        self.keep(item=visits.subject, first=visits.first, basis=basis, pooled=pooled)
        self.keep(counts=np.add.reduceat(1.0 * seen, visits.first), patterns=1.0 * patterns)
        self.keep(pattern=pattern.ravel()[self.sequences.order.cpu().numpy()])
        self.items, self.products = rows.rows(visits.first), kernel.key("products")
        self.own_scale = kernel.key("own_scale")
        self.keep(cells=self.counts.sum(1))

    @cached_property
    def entries(self) -> list[str]:
        return [self.response, self.products]

    def filter(self, state: State) -> Filter:
        return Filter(self.sequences, self.kernel.variation(state))

    def pattern_precision(self, state: State) -> tuple[Tensor, Tensor]:
        """(chain, pattern, response, response), of standardised errors, and its log normaliser."""
        factor, mask = self.kernel.variation.correlation_factor(state), self.patterns
        both = mask[:, :, None] * mask[:, None]
        correlation = (factor @ factor.mT)[:, None] * both + torch.diag_embed(1 - mask)
        log_normaliser = log_diagonal(cholesky(correlation)) + mask.sum(1) * (LOG_TWO_PI / 2)
        return inverse(correlation) * both, log_normaliser

    def by_visit(self, values: Tensor) -> Tensor:
        """From (chain, pattern, ...) to (chain, ..., packed)."""
        values = values.movedim(1, -1)
        if len(self.patterns) == 1:
            return values.expand(*values.shape[:-1], len(self.pattern))
        return values.index_select(-1, self.pattern)

    def summarise(self, state: State) -> Tensor:
        """(chain, subject, feature): the products of the whitened columns, and the log normaliser.

        Each response has a column for itself less the pooled curve, and one for each term.
        """
        sequences, kalman = self.sequences, self.filter(state)
        y = sequences.pack(state[self.response] - self.pooled)
        terms = sequences.pack(torch.cat([self.basis, self.regressions.x], 1))
        columns = torch.cat([y[None], terms[:, None, None].expand(-1, *y.shape)])
        white = kalman.whiten(columns).permute(1, 2, 0, 3)  # (chain, response, column, packed)
        precision, log_normaliser = map(self.by_visit, self.pattern_precision(state))
        log_normaliser = log_normaliser + kalman.log_deviations().sum(1)
        products = white.new_zeros(*white.shape[:3], *white.shape[1:3], sequences.sizes[0])
        constants = white.new_zeros(len(white), 1, sequences.sizes[0])
        for own, weights, constant in sequences.steps(white, precision, log_normaliser):
            weighted, present = own[:, :, :, None] * weights[:, :, None], slice(own.shape[-1])
            products[..., present].addcmul_(weighted[..., None, :], own[:, None, None])
            constants[:, 0, present] += constant
        features = torch.cat([products.flatten(1, 4), constants], 1)
        return features.mT.index_select(1, sequences.place[self.first])

    def contrast(self, state: State) -> Tensor:
        """(chain, component, response, column): the map from the columns to the residual."""
        curves, effects = state[self.kernel.coefficients], self.regressions(state).mT[:, None]
        terms = torch.cat([curves, effects.expand(*curves.shape[:3], -1)], 3)
        return pad(-terms, (1, 0), value=1.0)

    def distances(self, state: State) -> Table:
        """As a table: the subjects' squared Mahalanobis distances from each curve."""
        contrast = (self.contrast(state) / state[self.kernel.factor][..., None]).flatten(2)
        form = (contrast[..., None] * contrast[:, :, None]).flatten(2)
        return lambda own: (form @ state[self.products][:, own, :-1].mT).clamp_(min=0)

    def table(self, state: State) -> Table:
        """A multivariate t, since each subject's own scale is integrated out."""
        state = self._summarised(state)
        distances, dof = self.distances(state), self.kernel.dof(state)[:, None, None]
        logs = state[self.kernel.factor].log()

        def of(own: slice) -> Tensor:
            table = log_student(distances(own), self.cells[own], dof)
            return table - (logs @ self.counts[own].T).add_(state[self.products][:, None, own, -1])

        return of

    def own_distances(self, state: State) -> Tensor:
        """(chain, subject): from the curve of its own cluster."""
        contrast = self.contrast(state) / state[self.kernel.factor][..., None]
        own = take(contrast.flatten(2), state[ALLOCATIONS])
        products = state[self.products][..., :-1].unflatten(2, (own.shape[2], -1))
        return ((products * own[:, :, None]).sum(3) * own).sum(2).clamp(min=0)

    def impute(self, state: State, generator: Generator) -> State:
        """Each subject's own scale. No chain keeps it: a step that needs it draws it first."""
        dof = self.kernel.dof(state)[:, None]
        typical = (dof + self.own_distances(state)) / (dof + self.cells)
        return {self.own_scale: draw_scale(dof + self.cells, typical.sqrt(), generator)}

    def complete(
        self, state: State, log_weights: Tensor, generator: Generator
    ) -> tuple[State, Tensor]:
        return super().complete(self._summarised(state), log_weights, generator)

    def log_observed(self, state: State) -> Tensor:
        return self(state)

    def own_atoms(self, state: State) -> tuple[Tensor, Tensor]:
        """(chain, response, packed): each visit's curve with its effects, and its scale."""
        kernel, own = self.kernel, state[ALLOCATIONS].index_select(1, self.item)
        curves = (take(state[kernel.coefficients], own) * self.basis[:, None]).sum(3)
        mean = self.pooled + curves + self.regressions.x @ self.regressions(state)
        scale = take(state[kernel.factor], own) * state[self.own_scale][:, self.item, None]
        return self.sequences.pack(mean), self.sequences.pack(scale)

    def identified(self, state: State) -> State:
        """The standard deviations become a typical subject's: its cluster's scale averages 1."""
        scale, found = state[self.kernel.factor], State()
        typical = take(scale, state[ALLOCATIONS]).log().mean(1).exp().unbind(1)
        scalable, scales = self.kernel.variation.scalable(), [*scale.unbind(2)]
        for j, scalars in scalable.items():
            found |= {scalar.entry: scalar(state) * typical[j] for scalar in scalars}
            scales[j] = scales[j] / typical[j][:, None]
        return found | {self.kernel.factor: torch.stack(scales, 2)}

    def footprint(self) -> int:
        columns = 1 + self.basis.shape[1] + self.regressions.x.shape[1]
        products = len(self.first) * (columns * self.y.shape[2]) ** 2
        return 5 * products + (20 + 4 * columns) * self.y.numel()

    def display(self, state: State) -> Display:
        visits = pd.RangeIndex(1, len(self.sequences.sizes) + 1, name="visit")
        y = state[self.response][..., 0]
        return Display(visits, self.visits.position, self.kernel.responses[0], y)

    def scored_as(self) -> dict[str, object]:
        return {"<item>": "subject, with its first visit"}

    def notes(self, panel: Panel) -> list[str]:
        kernel, lengths = self.kernel, np.bincount(self.visits.subject)
        subjects = f"{len(lengths):,} subjects with {lengths.min()} to {lengths.max()} visits"
        if kernel.within is not None:
            subjects += f", in {panel.column(kernel.within).nunique():,} of {kernel.within!r}"
        unit = f"the units of {panel.time!r}" if kernel.curve.year == 1 else "years"
        notes = [f"{len(panel):,} rows, {subjects}", f"time is in {unit}; {kernel.spacing.words}"]
        if missing := int((~self.known).sum()):
            notes.append(f"{missing:,} missing responses are integrated out")
        if again := int((self.visits.gaps == 0).sum()):
            notes.append(f"{again:,} rows repeat a subject and time, and count as retests")
        return notes

    def _summarised(self, state: State) -> State:
        return state if self.products in state else state | {self.products: self.summarise(state)}
