"""Updates of the atoms' locations, where the likelihood is not conjugate."""

import math
from collections.abc import Callable
from functools import partial

import torch
from torch import Generator, Tensor

from bnpts.gibbs import Move, State, Step
from bnpts.modules.moves.collapsed import CollapsedMetropolis, Moves, Proposal
from bnpts.modules.moves.locations import Locations
from bnpts.modules.moves.newton import Expansion, newton_update
from bnpts.modules.part import ALLOCATIONS
from bnpts.numerics import random
from bnpts.numerics.indexing import take
from bnpts.numerics.logspace import log_normal, log_sum_exp


def location_steps(rows: Locations, key: Callable[[str], str]) -> Moves:
    """With effects, their block moves the atoms too, but only all together."""
    return [
        Step(key("atoms"), partial(_newton, rows), every=8 if len(rows.effects) else 1),
        CollapsedMetropolis(key("atom from data"), partial(_birth, rows), every=8),
    ]


def _newton(rows: Locations, state: State, generator: Generator) -> Move:
    """Averaging the curvature with the pseudo-observations' keeps a step from overshooting."""
    offset, rough = rows.offset(state), rows.pseudo_observations(state)[1][:, 0]

    def expand(locations: Tensor) -> Expansion:
        value, score, curvature = rows.expand_at(
            state, take(locations, state[ALLOCATIONS]) + offset
        )
        each = Expansion(value, score, (curvature + rough) / 2)
        prior = Expansion.normal(*rows.atom_levels(state | {rows.entry: locations}))
        return each.sum_by(state[ALLOCATIONS], locations.shape[1]).plus(prior)

    locations, statistics = newton_update(state[rows.entry], expand, generator)
    return Move({rows.entry: locations}, statistics)


def _birth(
    rows: Locations, state: State, log_weights: Tensor, group: Tensor, generator: Generator
) -> Proposal:
    """Replace one atom's location by a draw from the base or, as often, from near a row's own.

    A vague base almost never offers an atom near the data, so clusters would rarely be born.
    """
    locations, (levels, prior) = state[rows.entry], rows.atom_levels(state)
    mean, variance = (locations - levels)[:, :1], 1 / prior[:, :1]
    centres = (rows.guesses(state) - rows.offset(state)).expand(len(locations), -1)
    variances = (
        rows.pseudo_observations(state, own=False)[1].mean(1).reciprocal().expand_as(centres)
    )
    which, row, source = random.uniform(locations, generator, (3, len(locations), 1))
    which, row = (which * locations.shape[1]).long(), (row * centres.shape[1]).long()
    noise = random.normal(source, generator)
    near = take(centres, row) + take(variances, row).sqrt() * noise
    new = torch.where(source < 0.5, near, mean + variance.sqrt() * noise)
    both = torch.cat([take(locations, which), new], 1)
    from_rows = log_sum_exp(log_normal(both[..., None], centres[:, None], variances[:, None]), 2)
    log_base = log_normal(both, mean, variance)
    excess = log_base - torch.logaddexp(log_base, from_rows - math.log(centres.shape[1]))
    return Proposal({rows.entry: locations.scatter(1, which, new)}, excess.diff()[:, 0])
