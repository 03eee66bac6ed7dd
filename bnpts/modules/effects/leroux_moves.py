"""The updates of a Leroux field and its hyperparameters."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import torch
from torch import Generator, Tensor

from bnpts.gibbs import Move, State, Step, Tuned, metropolis
from bnpts.modules.effects.base import Likelihood
from bnpts.modules.effects.level import level_step
from bnpts.modules.newton import Expansion, newton_update
from bnpts.modules.part import Jump, Moves, Proposal
from bnpts.numerics import random
from bnpts.numerics.indexing import sum_by, take
from bnpts.numerics.logspace import log_sum_exp

if TYPE_CHECKING:
    from bnpts.modules.effects.leroux import LerouxCAR


@dataclass(frozen=True)
class LerouxMoves:
    car: "LerouxCAR"
    likelihood: Likelihood

    def all(self) -> Moves:
        key = self.car.key
        moves: Moves = [
            Step(key("areas"), self.areas),
            level_step(key("level"), self.car.phi, self.likelihood, self.level_prior),
        ]
        if self.car.tau2.free:
            given_field = self.tau2 if self.car.tau2.continuous else self.tau2_on_grid
            moves += [
                Step(key("tau2"), given_field, every=4),
                Step(key("stretch"), Tuned(self.stretch, 0.2), every=4),
            ]
        if self.car.rho.free:
            moves.append(Step(key("rho"), Tuned(self.rho), every=4))
        if self.likelihood.one_location:
            moves.append(Jump(key("area jumps"), self.jump, every=4))
        return moves

    def decouple(self, state: State, generator: Generator) -> tuple[Tensor, Tensor]:
        """Independent Normal priors (mean, precision) under which all areas may move at once.

        The factor `exp(-rho (a - b)^2 / (2 tau2))` of an edge is the integral over a midpoint m of
        `exp(-rho ((a - m)^2 + (b - m)^2) / tau2)`. Given the midpoints, no two areas touch.
        """
        phi, edges = state[self.car.phi], self.car.edges
        rho, tau2 = self.car.rho(state)[:, None], self.car.tau2(state)[:, None]
        ends = phi.index_select(1, edges[0]) + phi.index_select(1, edges[1])
        pulls = rho * ends + (rho * tau2).sqrt() * random.normal(ends, generator)  # 2 rho m
        degrees = sum_by(phi.new_ones(1, 1), edges.flatten(), phi.shape[1])
        weight = 2 * rho * degrees + 1 - rho
        return sum_by(pulls.repeat(1, 2), edges.flatten(), phi.shape[1]) / weight, weight / tau2

    def areas(self, state: State, generator: Generator) -> Move:
        """Every area given the allocations."""
        mean, precision = self.decouple(state, generator)

        def expand(phi: Tensor) -> Expansion:
            rows = self.likelihood.expand(state | {self.car.phi: phi})
            return rows.sum_by(self.car.area, phi.shape[1]).plus(
                Expansion.normal(phi - mean, precision)
            )

        phi, statistics = newton_update(
            state[self.car.phi], expand, generator, self.likelihood.gaussian
        )
        return Move({self.car.phi: phi}, statistics)

    def level_prior(self, state: State) -> tuple[Tensor, Tensor]:
        phi, ridge = state[self.car.phi], (1 - self.car.rho(state)) / self.car.tau2(state)
        return ridge * phi.shape[1], ridge * phi.sum(1)

    def tau2(self, state: State, generator: Generator) -> Move:
        """Propose from the conditional under the prior 1 / tau2, and correct to the true prior."""
        tau2, energy = self.car.tau2, self.car.energy(state)
        shape = torch.full_like(energy, len(self.car.spectrum) / 2)
        proposal = {tau2.entry: energy / (2 * random.gamma(shape, generator))}
        return metropolis(state, proposal, self._rescaled(state, proposal), generator)

    def tau2_on_grid(self, state: State, generator: Generator) -> Move:
        """A Gibbs draw among the grid's points."""
        points, energy = self.car.tau2.points(), self.car.energy(state)[:, None]
        log_field = -0.5 * (len(self.car.spectrum) * points.log() + energy / points)
        return Move({self.car.tau2.entry: points[random.categorical(log_field, 1, generator)[0]]})

    def stretch(self, state: State, generator: Generator, scale: Tensor) -> Move:
        """Scale the field with tau2. Where data are thin, each would otherwise pin the other."""
        proposal, log_ratio = self.car.tau2.propose(state, generator, scale)
        factor = (self.car.tau2(proposal) / self.car.tau2(state)).sqrt()
        proposal[self.car.phi] = state[self.car.phi] * factor[:, None]
        here, there = self.likelihood.expand(state), self.likelihood.expand(state | proposal)
        gain = (there.log_density - here.log_density).sum(1)
        return metropolis(state, proposal, log_ratio + gain, generator)

    def rho(self, state: State, generator: Generator, scale: Tensor) -> Move:
        """Move rho, and a continuous tau2 in proportion to the energy, as if integrated out."""
        car = self.car
        proposal, log_ratio = car.rho.propose(state, generator, scale)
        if car.tau2.continuous:
            growth = car.energy(state | proposal) / car.energy(state)
            proposal[car.tau2.entry] = car.tau2(state) * growth
            log_ratio = log_ratio + self._rescaled(state, proposal)
        gain = car.log_field(state | proposal) - car.log_field(state)
        return metropolis(state, proposal, log_ratio + gain, generator)

    def jump(
        self, state: State, log_weights: Tensor, group: Tensor, generator: Generator
    ) -> Proposal:
        """Move each area by the gap between two atoms, plus a small step.

        An area's rows can then all change cluster together, which they cannot do one at a time.
        The two atoms are drawn alike, by their mean weight, so the proposal is symmetric.
        """
        phi = state[self.car.phi]
        areas = phi.shape[1]
        mean, precision = self.decouple(state, generator)
        popularity = log_sum_exp(log_weights, 2)[..., None].expand(-1, -1, 2 * areas)
        atoms = take(
            state[self.likelihood.locations], random.categorical(popularity, 1, generator)[0]
        )
        information = precision + sum_by(
            self.likelihood.own_locations(state)[1], self.car.area, areas
        )
        nudge = 1.5 * information.rsqrt() * random.normal(phi, generator)
        proposed = phi + atoms[:, :areas] - atoms[:, areas:] + nudge
        log_ratio = 0.5 * precision * ((phi - mean).square() - (proposed - mean).square())
        return Proposal({self.car.phi: proposed}, log_ratio, self.car.area)

    def _rescaled(self, state: State, proposal: State) -> Tensor:
        """The log ratio of tau2's prior, as a density of log tau2."""
        tau2 = self.car.tau2
        growth = (tau2(proposal) / tau2(state)).log()
        return tau2.log_prior(proposal) - tau2.log_prior(state) + growth
