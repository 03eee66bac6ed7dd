"""A VAR's missing responses: drawn, or integrated out."""

from typing import TYPE_CHECKING

import torch
from torch import Generator, Tensor

from bnpts.gibbs import State
from bnpts.modules.kernels.var.regimes import filter_stretches
from bnpts.modules.part import ALLOCATIONS
from bnpts.numerics import random
from bnpts.numerics.gaussian import Gaussian, inverse
from bnpts.numerics.indexing import sum_by, take
from bnpts.numerics.logspace import LOG_TWO_PI

if TYPE_CHECKING:
    from bnpts.modules.kernels.var.kernel import VARKernel


def log_observed(kernel: "VARKernel", state: State) -> Tensor:
    """Each subject's table with missing cells integrated out, given the first visit as seen.

    At any filling m, `p(observed) = p(observed, m) / p(m | observed)`.
    """
    table, series = kernel(state), kernel.series
    if not len(series.gaps):
        return table
    first = state[kernel.response][:, series.first]
    table += kernel.first_visit.log_unseen(state, first, kernel.seen[series.first])[:, None]
    for k in range(table.shape[1]):
        allocations = torch.full_like(table[:, 0], k, dtype=torch.long)
        laws = gap_laws(kernel, state | {ALLOCATIONS: allocations})
        for gaps, law in zip(kernel.series.gaps, laws, strict=True):
            padding = (~gaps.real).sum(1, dtype=table.dtype)
            filled = law.log_density(kernel.anchor) + padding * (LOG_TWO_PI / 2)
            table[:, k] -= sum_by(filled, gaps.subject, table.shape[2])
    return table


def complete_switching(
    kernel: "VARKernel", state: State, log_weights: Tensor, generator: Generator
) -> tuple[State, Tensor]:
    """Regimes with the missing cells integrated out, and then those cells given the regimes.

    Summed over components, the table is each visit's likelihood given what was observed before it.
    Its shares are the regimes' chances given the cells so drawn, and so given later visits too.
    """
    log_joint = log_weights + kernel(state)
    state[ALLOCATIONS] = random.categorical(log_joint, 1, generator)[0]
    if not len(kernel.series.gaps):
        return state, log_joint
    log_predictive = log_joint.logsumexp(1)
    for where, found in filter_stretches(kernel, state, log_weights, generator):
        state[ALLOCATIONS][where], log_predictive[where] = found.regimes, found.log_predictive
    state |= impute(kernel, state, generator)
    log_joint = (log_weights + kernel(state)).log_softmax(1) + log_predictive[:, None]
    # A missed visit's likelihood is 1 to the last digit, or scores would fit a tail to rounding.
    missed = ~kernel.seen[kernel.series.later].any(1)
    return state, log_joint.where(~missed, kernel.members(state).log())


def gap_laws(kernel: "VARKernel", state: State) -> list[Gaussian]:
    """For each group of gaps, the law of the change from the state's filling."""
    series, y, allocations = kernel.series, state[kernel.response], state[ALLOCATIONS]
    rows, precision = series.touched, inverse(state[kernel.covariance])
    window, contrast = series.window[rows], kernel.contrast(state)
    cells = window.shape[1] * y.shape[2]
    own = take(contrast, allocations[:, series.item[rows]])
    pull = (own * series.stacked(y, rows)[:, :, None]).sum(3) @ precision
    pulls = (pull[..., None] * own[..., :cells]).sum(2).view(len(pull), -1, y.shape[2])
    score = -sum_by(pulls, window.flatten(), y.shape[1])
    mean, covariance = kernel.first_visit(state)
    first = inverse(covariance)
    score.index_add_(1, series.first, (mean - y[:, series.first]) @ first)
    forms = contrast[..., :cells].mT @ precision[:, None] @ contrast[..., :cells]
    return [gaps(forms, first, allocations, score) for gaps in series.gaps]


def impute(kernel: "VARKernel", state: State, generator: Generator) -> State:
    """The missing cells, from their joint law given everything else."""
    if not len(kernel.series.gaps):
        return {}
    y = state[kernel.response].expand(len(state[ALLOCATIONS]), -1, -1).clone()
    for gaps, law in zip(kernel.series.gaps, gap_laws(kernel, state), strict=True):
        y.flatten(1).index_add_(
            1, gaps.cells.flatten(), (law.draw(generator) * gaps.real).flatten(1)
        )
    return {kernel.response: y, kernel.products: kernel.series.refresh(state[kernel.products], y)}
