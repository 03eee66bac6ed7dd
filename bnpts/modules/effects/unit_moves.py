"""The updates of units' paths, and of all that the paths would otherwise pin."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import torch
from torch import Generator, Tensor

from bnpts.gibbs import Move, State, Step, Tuned, metropolis
from bnpts.modules.effects.base import Likelihood, Nudge
from bnpts.modules.effects.level import level_step
from bnpts.modules.part import ALLOCATIONS, Jump, Moves, Proposal
from bnpts.numerics import random
from bnpts.numerics.indexing import columns, sum_by
from bnpts.numerics.logspace import log_normal, log_sum_exp
from bnpts.numerics.markov import GaussianChain

if TYPE_CHECKING:
    from bnpts.modules.effects.unit_effect import UnitEffect


@dataclass(frozen=True)
class UnitMoves:
    units: "UnitEffect"
    likelihood: Likelihood

    def all(self) -> Moves:
        key, paths = self.units.key, self.units.paths
        nudges: dict[str, Nudge] = {
            scalar.entry: scalar.propose for scalar in self.units.scalars() if scalar.free
        }
        if self.units.drifts:
            nudges |= {f"{name} with {paths}": x for name, x in self.likelihood.nudges().items()}
        return [
            Step(key("units"), self.paths),
            *(
                Step(name, Tuned(partial(self.carry, x), 0.2), every=2)
                for name, x in nudges.items()
            ),
            level_step(key("unit level"), paths, self.likelihood, self.level_prior),
            *(
                [Jump(key("unit jumps"), self.jump)]
                if self.units.drifts and self.likelihood.one_location
                else []
            ),
        ]

    def paths(self, state: State, generator: Generator) -> Move:
        law, current = self._conditional(state), state[self.units.paths]
        noise = random.normal(current, generator)
        if self.likelihood.gaussian:
            return Move({self.units.paths: law.colour(noise)})
        # Small counts are far from Gaussian, so each unit goes a random part of the way.
        kept = random.uniform(noise[..., :1], generator)
        proposed = law.colour(kept * law.whiten(current) + (1 - kept.square()).sqrt() * noise)
        here, there = (
            self._log_target(state | {self.units.paths: each}) - law.log_density(each)
            for each in (current, proposed)
        )
        return metropolis(state, {self.units.paths: proposed}, there - here, generator)

    def carry(self, nudge: Nudge, state: State, generator: Generator, scale: Tensor) -> Move:
        """Judge a proposal with the paths moved along: for a Normal response, integrated out."""
        proposal, log_ratio = nudge(state, generator, scale)
        laws = [self._conditional(each) for each in (state, state | proposal)]
        proposal[self.units.paths] = laws[1].colour(laws[0].whiten(state[self.units.paths]))
        here, there = (
            (self._log_target(each) + law.log_determinant()).sum(1)
            for each, law in zip((state, state | proposal), laws, strict=True)
        )
        return metropolis(state, proposal, log_ratio + there - here, generator)

    def jump(
        self, state: State, log_weights: Tensor, group: Tensor, generator: Generator
    ) -> Proposal:
        """Redraw every other time's values together with the cluster of one row of each.

        A row that its path explains could otherwise never become an outlier, nor the reverse.
        """
        units, paths = self.units, state[self.units.paths]
        rows, cells = units.speaker, units.cell[units.speaker]
        current = paths.flatten(1)[:, None, cells]
        mean, variance = (x[:, None, rows] for x in units.conditional(state))
        rest = self.likelihood.own_locations(state)[0] - self.likelihood.offset(state)
        wanted = rest[:, None, rows] + current - state[self.likelihood.locations][..., None]
        blur = self.likelihood.blur(state).expand(-1, -1, len(group))[..., rows].expand_as(wanted)
        log_weights = columns(log_weights, group[rows])
        pick = random.categorical(
            log_weights + log_normal(wanted, mean, variance + blur), 1, generator
        )[0][:, None]
        share = variance / (variance + blur.gather(1, pick))
        new = mean.lerp(wanted.gather(1, pick), share)
        new = new + (share * blur.gather(1, pick)).sqrt() * random.normal(new, generator)
        # The proposal is the prior times this stand-in for the likelihood, so the priors cancel.
        here, there = (
            log_sum_exp(log_weights + log_normal(wanted, x, blur), 1) for x in (current, new)
        )
        parity = random.uniform(paths[:, :1, 0], generator) < 0.5
        moving = (cells % paths.shape[2] % 2 == 0) == parity
        flat = paths.flatten(1)
        proposed = flat.index_copy(1, cells, torch.where(moving, new[:, 0], current[:, 0]))
        log_ratio = torch.zeros_like(flat).index_copy(1, cells, (here - there) * moving)
        return Proposal(
            {units.paths: proposed.view_as(paths)}, log_ratio.view_as(paths), units.cell
        )

    def level_prior(self, state: State) -> tuple[Tensor, Tensor]:
        precision, first = self.units.scale(state) ** -2, state[self.units.paths][..., 0]
        return precision * first.shape[1], precision * first.sum(1)

    def _conditional(self, state: State) -> GaussianChain:
        """About the law of the paths given the rest. It does not depend on their present values."""
        likelihood, allocations = self.likelihood, state[ALLOCATIONS][:, None]
        residual = likelihood.own_locations(state)[0] - likelihood.location(state)
        shape = len(allocations), state[likelihood.locations].shape[1], allocations.shape[2]
        variance = likelihood.blur(state).expand(shape).gather(1, allocations)[:, 0]
        return self.units.given_rows(state, residual + self.units(state)[..., 0], 1 / variance)

    def _log_target(self, state: State) -> Tensor:
        rows = sum_by(
            self.likelihood.expand(state).log_density, self.units.owner, self.units.shape[0]
        )
        return rows + self.units.chain(state).log_density(state[self.units.paths])
