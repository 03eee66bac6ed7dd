"""The Kalman filter of a level and a slope that wander in continuous time, seen with noise.

Rows are the last axis, and are packed: every subject's first visit, then every second visit, and
so on, with the longest subjects first. One step of the filter is then one contiguous slice.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Generator, Tensor, addcmul
from torch.nn.functional import pad

from bnpts.numerics import random
from bnpts.numerics.buffers import Buffered


class Process(NamedTuple):
    """`d level = slope dt + walk dW` and `d slope = -damping slope dt + drift dV`, seen with noise.

    All are (chain, response, 1). `level` and `slope` are the standard deviations at the start.
    """

    level: Tensor
    slope: Tensor
    correlation: Tensor
    walk: Tensor
    drift: Tensor
    damping: Tensor
    noise: Tensor


class Transition(NamedTuple):
    """Over each gap the level gains `reach` times the slope, and the slope is `kept` in part.

    `mm`, `ms` and `ss` are the covariance of what is added to the level (m) and the slope (s).
    """

    reach: Tensor
    kept: Tensor
    mm: Tensor
    ms: Tensor
    ss: Tensor

    @classmethod
    def of(cls, process: Process, gaps: Tensor) -> "Transition":
        x, drift = (process.damping * gaps).clamp(min=1e-30), process.drift.square() * gaps
        lost = -torch.expm1(-x)
        mean, kept = lost / x, 1 - lost
        mean_square, reach = mean * (1 - lost / 2), mean * gaps
        exact = (1 - 2 * mean + mean_square) / x.square()  # which cancels for small x
        cubic = exact.where(x > 3e-4, 1 / 3 - x / 4)
        mm = addcmul(process.walk.square() * gaps, drift * gaps.square(), cubic)
        return cls(reach, kept, mm, drift * reach * mean / 2, drift * mean_square)


class Sequences(Buffered):
    """The packed order of rows that come by subject, then time.

    Args:
        gaps: (row,), the time since the visit before, or since the process began.
        seen: (row, response).
    """

    order: Tensor
    """(packed,): its row."""
    place: Tensor
    """(row,): where it is packed. That of a first visit is its subject's place in every step."""
    gaps: Tensor
    seen: Tensor

    def __init__(self, subject: np.ndarray, gaps: np.ndarray, seen: np.ndarray) -> None:
        super().__init__()
        position = np.arange(len(subject)) - np.searchsorted(subject, subject)
        order = np.lexsort([subject, -np.bincount(subject)[subject], position])
        self.sizes = np.bincount(position).tolist()
        self.keep(order=order, place=np.argsort(order), gaps=gaps[order], seen=1.0 * seen[order].T)

    def pack(self, values: Tensor) -> Tensor:
        """From (..., row, column) to (..., column, packed)."""
        return values.index_select(-2, self.order).mT.contiguous()

    def unpack(self, values: Tensor) -> Tensor:
        return values.mT.index_select(-2, self.place)

    def steps(self, *packed: Tensor) -> Iterator[tuple[Tensor, ...]]:
        return zip(*(each.split(self.sizes, -1) for each in packed), strict=True)


class Filter:
    """What the filter knows before it sees any value.

    `variance` (chain, response, packed) is that of each value given those before it.
    """

    def __init__(self, sequences: Sequences, process: Process) -> None:
        self.sequences, self.process, self.gains, variances = sequences, process, [], []
        self.transition, noise = Transition.of(process, sequences.gaps), process.noise.square()
        mm, ss = process.level.square(), process.slope.square()
        ms = process.correlation * process.level * process.slope
        for seen, reach, kept, *added in sequences.steps(sequences.seen, *self.transition):
            mm, ms, ss = (x[..., : seen.shape[-1]] for x in (mm, ms, ss))
            carried = addcmul(ms, reach, ss)
            mm = addcmul(mm + added[0], reach, ms + carried)
            ms, ss = addcmul(added[1], kept, carried), addcmul(added[2], kept * kept, ss)
            variances.append(mm + noise)
            weight = seen / variances[-1]
            level_gain, slope_gain = mm * weight, ms * weight
            self.gains.append((reach, kept, level_gain, slope_gain, mm, ms))
            ss = addcmul(ss, ms, slope_gain, value=-1)
            mm, ms = addcmul(mm, mm, level_gain, value=-1), addcmul(ms, ms, level_gain, value=-1)
        self.variance = torch.cat(variances, -1)

    def predict(self, values: Tensor, known: Tensor | None = None) -> Tensor:
        """The mean of each of `values` (..., packed) given those before it.

        Args:
            known: where this is false, `values` holds the error of that mean instead.
        """
        level = slope = self.variance.new_zeros(*self.variance.shape[:-1], 1)
        given, means = [] if known is None else known.split(self.sequences.sizes, -1), []
        for step, value in enumerate(values.split(self.sequences.sizes, -1)):
            reach, kept, level_gain, slope_gain, _, _ = self.gains[step]
            level, slope = (x[..., : value.shape[-1]] for x in (level, slope))
            mean = addcmul(level, reach, slope)
            error = value - (mean * given[step] if given else mean)
            level, slope = (
                addcmul(mean, level_gain, error),
                addcmul(kept * slope, slope_gain, error),
            )
            means.append(mean.expand_as(error))
        return torch.cat(means, -1)

    def whiten(self, values: Tensor) -> Tensor:
        """The errors of those means in standard deviations, and zero where unseen."""
        return (values - self.predict(values)) * (self.variance.rsqrt() * self.sequences.seen)

    def log_deviations(self) -> Tensor:
        """(chain, response, packed): the terms of half the log determinant."""
        return self.variance.log() * (self.sequences.seen / 2)

    def smooth(self, values: Tensor) -> Tensor:
        """The mean of the process without its noise, given all seen `values` (de Jong, 1989)."""
        means, sequences, smoothed = self.predict(values), self.sequences, []
        steps = sequences.steps(means, (values - means) * sequences.seen / self.variance)
        by_level = by_slope = means[..., :0]  # the later visits' score in the level and the slope
        for (mean, score), gains in reversed(list(zip(steps, self.gains, strict=True))):
            reach, kept, level_gain, slope_gain, mm, ms = gains
            ending = 0, mean.shape[-1] - by_level.shape[-1]
            by_level, by_slope = pad(by_level, ending), pad(by_slope, ending)
            by_level = by_level + score - level_gain * by_level - slope_gain * by_slope
            smoothed.append(mean + mm * by_level + ms * by_slope)
            by_slope = addcmul(kept * by_slope, reach, by_level)
        return torch.cat(smoothed[::-1], -1)

    def draw_course(self, values: Tensor, scale: Tensor, generator: Generator) -> Tensor:
        """The process without its noise, given `values` (Durbin and Koopman, 2002).

        Args:
            scale: (chain, response, packed), a factor on each subject's standard deviations.
        """
        process, sequences = self.process, self.sequences
        first, second = random.normal(scale, generator, (2, *scale.shape[:2], sequences.sizes[0]))
        tilt = process.correlation * first + (1 - process.correlation.square()).sqrt() * second
        level, slope, path = process.level * first, process.slope * tilt, []
        shocks = random.normal(scale, generator, (3, *scale.shape))
        reaches, kepts, mm, ms, ss = self.transition
        turns, along = ss.sqrt() * shocks[0], ms / ss.clamp(min=1e-300)
        rises = along * turns + (mm - along * ms).clamp(min=0).sqrt() * shocks[1]
        for reach, kept, rise, turn in sequences.steps(reaches, kepts, rises, turns):
            level, slope = (x[..., : rise.shape[-1]] for x in (level, slope))
            level, slope = level + reach * slope + rise, kept * slope + turn
            path.append(level)
        course = torch.cat(path, -1) * scale
        return course + self.smooth(values - course - process.noise * scale * shocks[2])
