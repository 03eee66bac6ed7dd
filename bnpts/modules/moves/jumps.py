"""Moves of an effect's values that let their rows change cluster.

Effects and allocations depend strongly on each other, so these propose each value anew, and are
judged with the allocations summed out.
"""

import numpy as np
import torch
from torch import Generator, Tensor

from bnpts.gibbs import State
from bnpts.modules.effects.base import Effect
from bnpts.modules.moves.collapsed import CollapsedMetropolis, Moves, Proposal
from bnpts.modules.moves.locations import Locations
from bnpts.numerics import random
from bnpts.numerics.buffers import Buffered
from bnpts.numerics.dissection import colours
from bnpts.numerics.indexing import columns, take
from bnpts.numerics.logspace import log_normal, log_sum_exp

FEW_ROWS = 3
"""Below so many rows a value, proposals come from one representative row."""


def has_few_rows(effect: Effect) -> bool:
    labels = effect.design.labels
    return effect.design.indicator and len(labels) < FEW_ROWS * len(np.unique(labels))


def jumps(rows: Locations, effect: Effect) -> Moves:
    if not (effect.design.indicator and effect.by_unit):
        return []
    name = effect.key(f"{effect.noun} jumps") if effect.noun else f"{effect.entry} jumps"
    if has_few_rows(effect):
        return [CollapsedMetropolis(name, Redraw(rows, effect).to(effect.anchor.device))]
    return [CollapsedMetropolis(name, lambda *at: shift(rows, effect, *at), every=4)]


def shift(
    rows: Locations,
    effect: Effect,
    state: State,
    log_weights: Tensor,
    group: Tensor,
    generator: Generator,
) -> Proposal:
    """Move each value by the gap between two atoms, plus a small step.

    The two atoms are drawn alike, by their mean weight, so the proposal is symmetric.
    """
    values, popularity = state[effect.entry].flatten(1), log_sum_exp(log_weights, 2)[..., None]
    mean, precision = effect.structure.decouple(effect.precision(state), values, generator)
    picks = random.categorical(popularity.expand(-1, -1, 2 * values.shape[1]), 1, generator)[0]
    one, other = take(state[rows.entry], picks).chunk(2, 1)
    each = rows.pseudo_observations(state, own=False)[1]
    each = (each * popularity.softmax(1)).sum(1) if each.shape[1] > 1 else each[:, 0]
    information = precision + effect.design.transposed(each.expand(-1, len(group)))
    proposed = values + one - other + 1.5 * information.rsqrt() * random.normal(values, generator)
    log_ratio = 0.5 * precision * ((values - mean).square() - (proposed - mean).square())
    return _proposal(effect, state, proposed, log_ratio)


class Redraw(Buffered):
    """Redraw values together with the cluster of one representative row of each.

    Only those of one colour move, since they are independent given the others.
    """

    representatives: Tensor
    colour: Tensor

    def __init__(self, rows: Locations, effect: Effect) -> None:
        super().__init__()
        self.rows, self.effect = rows, effect
        cells, representatives = np.unique(effect.design.labels, return_index=True)
        colour = np.unique(colours(effect.structure.pattern)[cells], return_inverse=True)[1]
        self.colours = int(colour.max()) + 1
        self.keep(representatives=representatives, colour=colour)

    def forward(
        self, state: State, log_weights: Tensor, group: Tensor, generator: Generator
    ) -> Proposal:
        rows, values = self.representatives, state[self.effect.entry].flatten(1)
        cells = self.effect.design.group[rows]
        current, log_weights = values[:, None, cells], columns(log_weights, group[rows])
        mean, variance = (x[:, None, rows] for x in self.effect.conditional(state))
        observed, precision = self.rows.pseudo_observations(state, own=False)
        rest = (observed - self.rows.offset(state)[:, None])[..., rows] + current
        wanted = rest - state[self.rows.entry][..., None]  # the value that fits, under each atom
        noise = precision.reciprocal().expand(-1, -1, len(group))[..., rows].expand_as(wanted)
        log_chances = log_weights + log_normal(wanted, mean, variance + noise)
        pick = random.categorical(log_chances, 1, generator)[0][:, None]
        share = variance / (variance + noise.gather(1, pick))
        new = mean.lerp(wanted.gather(1, pick), share)
        new = new + (share * noise.gather(1, pick)).sqrt() * random.normal(new, generator)
        # The proposal is the prior times the pseudo-observation's likelihood, so the priors cancel.
        here, there = (
            log_sum_exp(log_weights + log_normal(wanted, x, noise), 1) for x in (current, new)
        )
        moving = self.colour == (random.uniform(values[:, :1], generator) * self.colours).long()
        proposed = values.index_copy(1, cells, torch.where(moving, new[:, 0], current[:, 0]))
        log_ratio = torch.zeros_like(values).index_copy(1, cells, (here - there) * moving)
        return _proposal(self.effect, state, proposed, log_ratio)


def _proposal(effect: Effect, state: State, values: Tensor, log_ratio: Tensor) -> Proposal:
    like = state[effect.entry]
    return Proposal(
        {effect.entry: values.view_as(like)}, log_ratio.view_as(like), effect.design.group
    )
