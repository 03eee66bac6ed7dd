"""Swapping the labels of neighbouring components."""

from dataclasses import dataclass

import torch
from torch import Generator
from torch.nn.functional import pad

from bnpts.gibbs import Move, State
from bnpts.modules.kernels.base import Likelihood
from bnpts.modules.part import ALLOCATIONS
from bnpts.modules.weights.base import Weights
from bnpts.numerics import random
from bnpts.numerics.indexing import choose, take


@dataclass(frozen=True)
class LabelSwaps:
    """Propose to swap labels k and k + 1, for all even or all odd k, accepting each separately.

    Sticks are not exchangeable, so the order of the clusters matters to the posterior. A swap
    changes the counts of its two sticks alone, which `Weights.transport` proposes anew.
    """

    weights: Weights
    likelihood: Likelihood

    def __call__(self, state: State, generator: Generator) -> Move:
        allocations = state[ALLOCATIONS]
        processes, depths = self.weights.processes, self.weights.truncation
        labels = torch.arange(self.weights.components, device=allocations.device)
        parity = (
            random.uniform(self.weights.anchor, generator, (len(allocations), 1)) < 0.5
        ).long()
        depth = (((labels // processes + parity) ^ 1) - parity).clamp(0, depths - 1)
        partners = depth * processes + labels % processes

        counts = self.weights.counts(state)
        sticks, gains = self.weights.transport(state, counts, take(counts, partners), generator)
        shape, gains = (
            gains.shape,
            pad(gains.flatten(1), (0, processes)),
        )  # the last component has no stick
        decisions = random.accept(gains + take(gains, partners), generator)
        accepted = take(decisions, torch.minimum(labels, partners)) & (partners != labels)

        order = torch.where(accepted, partners, labels)
        moved = accepted[:, :-processes].reshape(shape)
        updates = {name: choose(moved, new, state[name]) for name, new in sticks.items()}
        updates |= {name: take(state[name], order) for name in self.likelihood.kernel.atoms}
        return Move(updates | {ALLOCATIONS: take(order, allocations)}, {"acceptance": accepted})
