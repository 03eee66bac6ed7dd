"""Random walks on a row kernel's parameters, which need only its log density."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch import Generator, Tensor

from bnpts.gibbs import Move, State, Step, Tuned, metropolis
from bnpts.gibbs.walks import walk
from bnpts.modules.kernels.base import AtomLaw, Kernel
from bnpts.modules.part import ALLOCATIONS
from bnpts.modules.scalar import PerCluster, per_cluster
from bnpts.numerics.indexing import sum_by

LogDensity = Callable[[State], Tensor]
"""(chain, row): each row's, under its own atom."""


@dataclass(frozen=True)
class PriorAtoms:
    """Those parameters from their priors, for `shape` (chain, component), beside any `others`."""

    parameters: list[PerCluster]
    shape: Sequence[int]
    others: AtomLaw | None = None

    def draw(self, generator: Generator) -> State:
        drawn = {each.entry: each.draw(self.shape, generator) for each in self.parameters}
        return drawn | (self.others.draw(generator) if self.others else {})

    def log_density(self, atoms: State) -> Tensor:
        terms = [each.log_prior(atoms) for each in self.parameters]
        return torch.stack(terms + ([self.others.log_density(atoms)] if self.others else [])).sum(0)


def parameter_steps(kernel: Kernel, log_density: LogDensity) -> list[Step]:
    steps = [
        Step(x.entry, Tuned(partial(_by_cluster, log_density, x))) for x in per_cluster(kernel)
    ]

    def evaluate(trial: State) -> tuple[State, Tensor]:
        return {}, log_density(trial).sum(1) + kernel.log_base(trial).sum(1)

    if walks := [scalar.propose for scalar in kernel.scalars() if scalar.free]:
        shared = Tuned(partial(walk, walks, evaluate), 0.3, proposals=len(walks))
        steps.append(Step(kernel.key("kernel's parameters"), shared))
    return steps


def _by_cluster(
    log_density: LogDensity,
    parameter: PerCluster,
    state: State,
    generator: Generator,
    scale: Tensor,
) -> Move:
    """A large cluster takes small steps, and an empty one a draw from the prior."""
    allocations, shape = state[ALLOCATIONS], parameter(state).shape
    sizes = sum_by(scale.new_ones(1, 1), allocations, shape[1])
    proposal, log_ratio = parameter.propose(state, generator, scale[:, None] * (1 + sizes).rsqrt())
    proposal = {
        parameter.entry: parameter(proposal).where(sizes > 0, parameter.draw(shape, generator))
    }
    gain = sum_by(log_density(state | proposal) - log_density(state), allocations, shape[1])
    move = metropolis(state, proposal, (log_ratio + gain).where(sizes > 0, 0), generator)
    used = (move.statistics["acceptance"] * sizes.sign()).sum(1) / sizes.sign().sum(1)
    return Move(move.updates, {"acceptance": used})
