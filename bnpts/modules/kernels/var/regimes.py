"""Draw the regimes of visits linked by missing responses, with those responses integrated out.

Given its regimes a subject is linear and Gaussian, so each sequence of regimes has a Kalman filter.
A stretch of n visits has K^n sequences. All are enumerated while they are few. Beyond that, the
likely ones are kept and the rest are sampled: Fearnhead and Clifford's (2003) discrete filter.
If a dropped sequence might have dominated the next visit, the filter is rerun with more particles.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Generator, Tensor

from bnpts.gibbs import State
from bnpts.modules.kernels.var.transitions import Transitions
from bnpts.modules.part import ALLOCATIONS
from bnpts.numerics import random
from bnpts.numerics.indexing import take
from bnpts.numerics.logspace import log_normal
from bnpts.smc.resampling import prune

FEWEST, MOST = 32, 1024
"""Bounds on the number of regime sequences that the first pass keeps at each visit."""
WORK = 10_000
"""The budget of Kalman steps per parameter draw, which sets that number within its bounds."""
RETRY = 4096
"""The limit on sequences times visits when a `doubtful` stretch is filtered again."""
PIECE = 1_000_000


class Filtered(NamedTuple):
    """The filter's output for a batch of stretches.

    Args:
        regimes: (stretch, visit), drawn given all that was observed.
        log_predictive: (stretch, visit), of the observed responses given those before them.
        doubtful: (stretch,), where a sequence that was dropped could have outweighed those kept.
    """

    regimes: Tensor
    log_predictive: Tensor
    doubtful: Tensor


def complete_switching(
    data: Transitions, state: State, log_weights: Tensor, generator: Generator
) -> tuple[State, Tensor]:
    """Regimes with the missing cells integrated out, and then those cells given the regimes.

    Summed over components, the table is each visit's one-step predictive density. Normalised, it
    is the regimes' probabilities given the imputed cells, and so given later visits too.
    """
    log_joint = log_weights + data(state)
    state[ALLOCATIONS] = random.categorical(log_joint, 1, generator)[0]
    if not len(data.series.gaps):
        return state, log_joint
    log_predictive = log_joint.logsumexp(1)
    for where, found in filter_stretches(data, state, log_weights, generator):
        state[ALLOCATIONS][where], log_predictive[where] = found.regimes, found.log_predictive
    state |= data.impute(state, generator)
    log_joint = (log_weights + data(state)).log_softmax(1) + log_predictive[:, None]
    # A missed visit's likelihood must be exactly 1, or PSIS would fit a tail to rounding errors.
    missed = ~data.seen[data.series.later].any(1)
    return state, log_joint.where(~missed, data.members(state).log())


def filter_stretches(
    data: Transitions, state: State, log_weights: Tensor, generator: Generator
) -> Iterator[tuple[tuple[Tensor, Tensor], Filtered]]:
    """Yield (chain, item) indices and their output, in batches. Reruns replace earlier output."""
    (chains, components), groups = log_weights.shape[:2], _stretches(data)
    deep = sum(rows[:, 2:].numel() for rows in groups)
    at_first = max(components, int(np.clip(WORK // (components * deep + 1), FEWEST, MOST)))
    for rows in groups:
        pairs, kept = torch.arange(chains * len(rows)), at_first
        while len(pairs) and (kept == at_first or kept * rows.shape[1] <= RETRY):
            doubtful = []
            for piece in pairs.split(_at_once(data, kept, rows.shape[1])):
                chain, own = piece // len(rows), rows[piece % len(rows)]
                where = chain[:, None], data.series.item[own]
                stretches = Stretches(data, state, chain, own)
                found = stretches.filter(log_weights.mT[where], kept, generator)
                doubtful.append(found.doubtful)
                yield where, found
            pairs, kept = pairs[torch.cat(doubtful)], 4 * kept


def _at_once(data: Transitions, kept: int, visits: int) -> int:
    """How many stretches to filter in one batch."""
    sequences, size = min(kept, data.kernel.components ** (visits - 1)), len(data.kernel.responses)
    cells = size * (data.kernel.lags + 1)
    return max(1, PIECE // (sequences * cells * (data.kernel.components * size + cells)))


def _stretches(data: Transitions) -> list[Tensor]:
    """(stretch, visit) rows, by length. A stretch ends once nothing is missing among the lags."""
    series, rows = data.series, data.series.touched
    lags = series.window[rows, 1:]
    starts = data.seen[lags].flatten(1).all(1) | torch.isin(rows - 1, series.first)
    first = starts.nonzero()[:, 0]
    lengths = first.diff(append=torch.tensor([len(rows)]))
    return [rows[first[lengths == n, None] + torch.arange(n)] for n in lengths.unique().tolist()]


class Belief(NamedTuple):
    """A Gaussian: `mean` (..., cell) and `covariance` (..., cell, cell)."""

    mean: Tensor
    covariance: Tensor

    def observe(self, y: Tensor, seen: Tensor) -> tuple["Belief", Tensor]:
        """The Kalman update on the `seen` cells of `y` (stretch, response), and their log density.

        One cell at a time needs no factorisation, which is slow on millions of tiny matrices.
        """
        mean = self.mean.movedim(-1, 0).contiguous()
        covariance = self.covariance.movedim((-2, -1), (0, 1)).contiguous()
        log_density, shape = torch.zeros_like(mean[0]), (-1, *[1] * (mean.ndim - 2))
        for j in seen.any(0).nonzero()[:, 0].tolist():
            value, known, variance = y[:, j].view(shape), seen[:, j].view(shape), covariance[j, j]
            log_density += log_normal(value, mean[j], variance).where(known, 0)
            gain = covariance[j] * (known / variance)
            mean = torch.addcmul(mean, gain, value - mean[j])
            covariance = torch.addcmul(covariance, gain[:, None], covariance[j], value=-1)
        return Belief(mean.movedim(0, -1), covariance.movedim((0, 1), (-2, -1))), log_density

    def take(self, picks: Tensor) -> "Belief":
        return Belief(take(self.mean, picks), take(self.covariance, picks))


@dataclass(frozen=True)
class Stretches:
    """Runs of linked visits `rows` (stretch, visit), each under the parameters of its `chain`."""

    data: Transitions
    state: State
    chain: Tensor
    rows: Tensor

    def filter(self, log_weights: Tensor, kept: int, generator: Generator) -> Filtered:
        """`log_weights` are (stretch, visit, component)."""
        y, seen = self.data.y[0, self.rows], self.data.seen[self.rows]
        visits, components = log_weights.shape[1:]
        lags, sequences = self._first_lags(), self.rows.new_zeros(len(y), 1, 0)
        log_shares, terms = y.new_zeros(len(y), 1), []
        dropped = y.new_full((len(y), visits), -torch.inf)
        for visit in range(visits):
            ahead, cross = self._forecast(lags, self.rows[:, visit])
            log_prior = (log_shares[..., None] + log_weights[:, visit, None]).flatten(1)
            log_density = ahead.observe(y[:, visit], seen[:, visit])[1]
            # Over a long gap, explosive dynamics overflow. They would explain nothing anyway.
            log_joint = log_prior + log_density.where(log_density.isfinite(), -torch.inf)
            terms.append(log_joint.logsumexp(1) - log_prior.logsumexp(1))
            if visit == visits - 1:
                picks = random.categorical(log_joint, 1, generator)[0][:, None]
            else:
                picks, log_shares = (x.T for x in prune(log_joint.T, kept, generator))
                dropped[:, visit + 1] = (
                    log_joint.log_softmax(1).scatter(1, picks, -torch.inf).amax(1)
                )
                joint = _join(ahead.take(picks), take(cross, picks), lags.take(picks // components))
                mean, covariance = joint.observe(y[:, visit], seen[:, visit])[0]
                size = lags.mean.shape[2]  # the oldest lag drops out
                lags = Belief(mean[..., :size], covariance[..., :size, :size])
            regime = (picks % components)[..., None]
            sequences = torch.cat([take(sequences, picks // components), regime], 2)
        log_predictive = torch.stack(terms, 1)
        doubtful = (dropped + self._log_peaks() > log_predictive).any(1)
        return Filtered(sequences[:, 0], log_predictive, doubtful)

    def _log_peaks(self) -> Tensor:
        """(stretch, visit): a bound on the log predictive density, the least noise's peak."""
        y, seen = (x[self.rows].flatten(0, 1) for x in (self.data.y[0], self.data.seen))
        kernel, state = self.data.kernel, self.state
        least = state[kernel.covariance] / kernel.factors(state).amax(1)[:, None, None]
        noise = least[self.chain.repeat_interleave(self.rows.shape[1])]
        return Belief(y, noise).observe(y, seen)[1].view_as(self.rows)

    def _first_lags(self) -> Belief:
        """(stretch, 1, cell): the initial lags. Only a first visit, filling all lags, has gaps."""
        data, rows, lags = self.data, self.rows[:, 0], self.data.kernel.lags
        y, before = data.y[0], data.series.window[rows, 1:]
        subject = torch.searchsorted(data.series.first, rows - 1, right=True) - 1
        mean, covariance = data.kernel.first_visit(self.state)
        first = Belief(mean[self.chain, subject], covariance[self.chain])
        first = first.observe(y[rows - 1], data.seen[rows - 1])[0]
        unseen = ~data.seen[before].flatten(1)
        mean = first.mean.tile(lags).where(unseen, y[before].flatten(1))
        covariance = first.covariance.tile(lags, lags) * (unseen[:, None] & unseen[..., None])
        return Belief(mean[:, None], covariance[:, None])

    def _forecast(self, lags: Belief, rows: Tensor) -> tuple[Belief, Tensor]:
        """The Kalman prediction under each sequence and regime, and its covariance with the lags.

        Both lead with (stretch, sequence x regime).
        """
        data, state = self.data, self.state
        dynamics = state[data.kernel.dynamics][self.chain]
        slopes = dynamics[..., : lags.mean.shape[2]]
        effects = (
            data.series.x[rows, None]
            @ data.regressions(state).expand(len(state[data.kernel.dynamics]), -1, -1)[self.chain]
        )
        mean = torch.einsum("skri,sni->snkr", dynamics, data.series.regressors(lags.mean))
        cross = torch.einsum("skri,snij->snkrj", slopes, lags.covariance)
        covariance = torch.einsum("snkrj,skqj->snkrq", cross, slopes)
        factors = data.kernel.factors(state)[self.chain, None, :, None, None]
        covariance = covariance + state[data.kernel.covariance][self.chain, None, None] / factors
        return Belief(mean.flatten(1, 2) + effects, covariance.flatten(1, 2)), cross.flatten(1, 2)


def _join(visit: Belief, cross: Tensor, lags: Belief) -> Belief:
    blocks = [visit.covariance, cross], [cross.mT, lags.covariance]
    covariance = torch.cat([torch.cat(row, -1) for row in blocks], -2)
    return Belief(torch.cat([visit.mean, lags.mean], -1), covariance)
