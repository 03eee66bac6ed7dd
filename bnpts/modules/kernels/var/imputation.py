"""A VAR's missing responses: drawn, or integrated out."""

from typing import TYPE_CHECKING

import torch
from torch import Generator, Tensor

from bnpts.gibbs import State
from bnpts.modules.kernels.var.gaps import precision_blocks
from bnpts.modules.part import ALLOCATIONS
from bnpts.numerics.gaussian import Gaussian, inverse
from bnpts.numerics.indexing import sum_by, take
from bnpts.numerics.logspace import LOG_TWO_PI

if TYPE_CHECKING:
    from bnpts.modules.kernels.var.kernel import VARKernel


def log_observed(kernel: "VARKernel", state: State) -> Tensor:
    """The kernel's table with missing cells integrated out, given the first visit as seen.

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


def gap_laws(kernel: "VARKernel", state: State) -> list[Gaussian]:
    """For each group of gaps, the law of the change from the state's filling."""
    series, y = kernel.series, state[kernel.response]
    later, precision = series.later, inverse(state[kernel.covariance])
    mean, covariance = kernel.first_visit(state)
    first_precision = inverse(covariance)
    dynamics = take(state[kernel.dynamics], state[ALLOCATIONS][:, series.subject[later]])
    pull = (
        kernel.expect(state, dynamics, y[:, later - 1], series.x[later]) - y[:, later]
    ) @ precision
    score = pull.new_zeros(len(pull), *y.shape[1:]).index_add_(1, later, pull)
    score.index_add_(1, later - 1, (pull[..., None] * dynamics).sum(2), alpha=-1)
    score.index_add_(1, series.first, (mean - y[:, series.first]) @ first_precision)
    blocks = precision_blocks(state[kernel.dynamics], precision, first_precision)
    return [gaps(blocks, state[ALLOCATIONS], score) for gaps in series.gaps]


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
