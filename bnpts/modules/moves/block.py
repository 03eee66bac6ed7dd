"""The atoms' locations and all effects as one Gaussian block (Knorr-Held and Rue, 2002).

Given the allocations, pseudo-observations give the block a Gaussian approximation, which is exact
for a Normal response. Both moves work on the block's standardised residuals under it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from torch import Generator, Tensor

from bnpts.gibbs import Move, State, Step, Tuned, metropolis
from bnpts.gibbs.hamiltonian import energy_lost
from bnpts.gibbs.walks import RandomWalk, walk
from bnpts.modules.effects.base import Effect
from bnpts.modules.moves.joint_precision import JointPrecision
from bnpts.modules.moves.jumps import has_few_rows
from bnpts.modules.moves.locations import Locations
from bnpts.modules.scalar import Scalar
from bnpts.numerics import random
from bnpts.numerics.indexing import choose
from bnpts.numerics.logspace import log_normal
from bnpts.numerics.sparse import SparseCholesky

VALUES_A_LEAP = 100
"""A trajectory's leapfrog steps grow with the fourth root of the block's size over this."""
LARGE = 250_000
"""Entries of a factor, from which it costs many times the rest of a sweep."""


class Approximation(NamedTuple):
    """The block's Gaussian posterior, given pseudo-observations `values` with `precision`.

    Args:
        vector, rest: the block as it stands, and what else is in the locations.
        shift, mean: the precision times the law's mean, and the factor's transpose times it.
    """

    factor: SparseCholesky
    shift: Tensor
    mean: Tensor
    vector: Tensor
    rest: Tensor
    values: Tensor
    precision: Tensor
    level_precision: Tensor

    def residuals(self) -> Tensor:
        return self.factor.to_standard(self.vector) - self.mean

    def from_standard(self, residuals: Tensor) -> Tensor:
        return self.factor.from_standard(self.mean + residuals)


class Rhythm(NamedTuple):
    """Sweeps between updates of the values, and of the hyperparameters given or carrying them."""

    values: int
    given: int
    carried: int


@dataclass(frozen=True)
class GaussianBlock:
    rows: Locations
    joint: JointPrecision

    def steps(self, prefix: str, kernel_walks: Sequence[RandomWalk]) -> list[Step]:
        """`kernel_walks` update the kernel's parameters that depend strongly on the effects."""
        effects = sorted(self.joint.effects, key=lambda effect: effect not in self.joint.later)
        free = [(effect, x) for effect in effects for x in effect.scalars() if x.free]
        # Several effects of the units share out one variance, which is slow for single walks.
        rivals = sum(effect.by_unit for effect in effects) > 1
        walks = [x.propose for effect, x in free for _ in range(1 + (rivals and effect.by_unit))]
        walks = [*walks, *(partial(self._apart, x) for x in kernel_walks)]
        move = self.draw if self.rows.gaussian else Tuned(self.hamiltonian, 0.5, 0.75)
        every = self._rhythm()
        steps = [Step(f"{prefix}effects", move, every.values if free else 1)]
        for effect, scalar in free:
            tuned = Tuned(partial(_given_values, effect, scalar), 0.3)
            steps.append(Step(scalar.entry, tuned, every.given if scalar.continuous else 4))
        if walks:
            tuned = Tuned(partial(self.carry, walks), 0.3, proposals=len(walks))
            steps.append(Step(f"{prefix}effects' hyperparameters", tuned, every.carried))
        return steps

    def approximate(self, state: State, most: Tensor | None = None) -> Approximation:
        """With no row's precision over `most`."""
        levels, level_precision = self.rows.atom_levels(state)
        vector = self.joint.vector(state, levels)
        rest = self.rows.location(state) - self.joint(state, vector)
        values, precision = (x[:, 0] for x in self.rows.pseudo_observations(state))
        values = values - rest
        precision = (precision if most is None else precision.minimum(most)).expand_as(values)
        factor = self.joint.factorise(state, precision, level_precision)
        shift = self.joint.transposed(state, precision * values)
        rows = rest, values, precision
        return Approximation(factor, shift, factor.solve(shift), vector, *rows, level_precision)

    def draw(self, state: State, generator: Generator, most: Tensor | None = None) -> Move:
        """From the approximation. A chain whose factorisation fails stays where it is."""
        law = self.approximate(state, most)
        vector = law.from_standard(random.normal(law.mean, generator))
        return Move(self._updates(state, law, choose(vector.sum(1).isfinite(), vector, law.vector)))

    def hamiltonian(self, state: State, generator: Generator, scale: Tensor) -> Move:
        """Split HMC: rotations integrate the Gaussian part exactly, and kicks the remainder.

        With kicks of tan(angle / 2), an error in the approximation's mean costs no acceptance.
        """
        law = self.approximate(state)
        leaps = math.ceil((law.vector.shape[1] / VALUES_A_LEAP) ** 0.25)
        jitter = 0.5 + random.uniform(scale, generator)
        angle = (scale * jitter).clamp(max=math.pi / 2 / leaps)[:, None]
        cos, sin, kick = angle.cos(), angle.sin(), (angle / 2).tan()
        start, initial = law.residuals(), random.normal(law.mean, generator)
        here, force = self._error(state, law, law.vector)
        position, momentum = start, initial
        for _ in range(leaps):
            momentum = momentum + kick * force
            position, momentum = cos * position + sin * momentum, cos * momentum - sin * position
            there, force = self._error(state, law, vector := law.from_standard(position))
            momentum = momentum + kick * force
        log_ratio = there - here + energy_lost(start, position) + energy_lost(initial, momentum)
        return metropolis(state, self._updates(state, law, vector), log_ratio, generator)

    def carry(
        self, walks: Sequence[RandomWalk], state: State, generator: Generator, scales: Tensor
    ) -> Move:
        """Move the block to each proposed hyperparameter, holding its standardised residuals fixed.

        For a Normal response that is the same as integrating the block out.
        """
        first = self.approximate(state)
        residuals = first.residuals()
        # While nothing else has been proposed, the units' part of the factor stays as it is.
        free = {x.entry for effect in self.joint.later for x in effect.scalars()}
        free |= {self.rows.entry, *(effect.entry for effect in self.joint.effects)}
        held = {name: value for name, value in state.items() if name not in free}

        def evaluate(trial: State) -> tuple[State, Tensor]:
            if all(trial[name] is value for name, value in held.items()):
                factor = self.joint.refactorise(first.factor, state, trial)
                law, origin = first._replace(factor=factor, mean=factor.solve(first.shift)), state
            else:
                law, origin = self.approximate(trial), trial
            vector = law.from_standard(residuals)
            return self._updates(origin, law, vector), self._log_target(trial, law, vector)

        current = self._log_target(state, first, first.vector)
        return walk(walks, evaluate, state, generator, scales, current)

    def _rhythm(self) -> Rhythm:
        """The joint update is costly, and runs often only where data say little of each value."""
        if not any(map(has_few_rows, self.joint.effects)):
            return Rhythm(2, 1, 16) if len(self.joint.effects) == 1 else Rhythm(1, 2, 4)
        return Rhythm(1, 4, 1 if self.joint.elimination.entries < LARGE else 4)

    def _log_target(self, state: State, law: Approximation, vector: Tensor) -> Tensor:
        """The approximation's marginal likelihood, times the importance ratio at `vector`."""
        determinants = (x.log_determinant(state) for x in self.joint.effects if x.scalars())
        prior = sum(determinants, law.level_precision.log().sum(1))
        squares = law.mean.square().sum(1) - (law.precision * law.values.square()).sum(1)
        evidence = (prior + squares) / 2 - law.factor.log_determinant()
        if self.rows.gaussian:
            return evidence + law.precision.log().sum(1) / 2
        term = self.joint(state, vector)
        misfit = law.precision * (term - law.values).square() / 2
        return evidence + (self.rows.log_density_at(state, law.rest + term) + misfit).sum(1)

    def _error(self, state: State, law: Approximation, vector: Tensor) -> tuple[Tensor, Tensor]:
        """The log likelihood less the pseudo-observations', and its gradient in the residuals."""
        term = self.joint(state, vector)
        log_density, score, _ = self.rows.expand_at(state, law.rest + term)
        slope = law.precision * (term - law.values)
        error = (log_density + slope * (term - law.values) / 2).sum(1)
        return error, law.factor.solve(self.joint.transposed(state, score + slope))

    def _updates(self, state: State, law: Approximation, vector: Tensor) -> State:
        levels, values = self.joint.split(state, vector)
        return values | self.rows.raised(state, levels - law.vector[:, : levels.shape[1]])

    def _apart(
        self, propose: RandomWalk, state: State, generator: Generator, scale: Tensor
    ) -> tuple[State, Tensor]:
        """A kernel's walk, without the prior of the atoms' levels, which the evidence has."""
        proposal, log_ratio = propose(state, generator, scale)
        here, there = (
            log_normal(levels, 0.0, 1 / precision).sum(1)
            for levels, precision in map(self.rows.atom_levels, (state, state | proposal))
        )
        return proposal, log_ratio - there + here


def _given_values(
    effect: Effect, scalar: Scalar, state: State, generator: Generator, scale: Tensor
) -> Move:
    proposal, log_ratio = scalar.propose(state, generator, scale)
    trial, squares = state | proposal, effect.structure.squares(state[effect.entry].flatten(1))
    gain = effect.log_determinant(trial) - effect.log_determinant(state)
    gain = gain - ((effect.precision(trial) - effect.precision(state)) * squares).sum(1)
    return metropolis(state, proposal, log_ratio + gain / 2, generator)
