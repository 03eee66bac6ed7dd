"""Splitting a cluster in two, and merging two (after Jain and Neal, 2007)."""

from dataclasses import dataclass

import torch
from torch import Generator, Tensor

from bnpts.gibbs import Move, State, metropolis
from bnpts.modules.kernels.base import Likelihood
from bnpts.modules.part import ALLOCATIONS
from bnpts.modules.weights.base import Weights
from bnpts.numerics import random
from bnpts.numerics.indexing import align, take

LAUNCH_SCANS = 3


@dataclass(frozen=True)
class SplitMerge:
    """Each chain picks two items. It proposes a split if they share a cluster, else a merge.

    Updates of one item at a time cannot separate groups within one wide cluster. A split inserts
    the new label uniformly, up to one past the last occupied label, and a merge deletes a label.
    The two atoms are redrawn, and `Weights.transport` proposes new sticks.
    """

    weights: Weights
    likelihood: Likelihood

    def __call__(self, state: State, generator: Generator) -> Move:
        allocations, counts = state[ALLOCATIONS], self.weights.counts(state)
        splitting, anchors = self._pick(allocations, generator)
        first, second = take(allocations, anchors).split(1, 1)
        vacancy = allocations.amax(1, keepdim=True) + 1
        # A merge must lower the last occupied label by exactly one, or no split could reverse it.
        follows = take(counts.sum(2), (second - 1).clamp(min=0)) > 0
        possible = torch.where(
            splitting,
            (first == second) & (vacancy < self.weights.components) & (anchors.diff() != 0),
            (first != second) & (follows | (second < vacancy - 1)),
        )
        second = torch.where(splitting, vacancy.clamp(max=self.weights.components - 1), second)
        labels = torch.cat([first, second], 1)
        union = (allocations == first) | (allocations == second)

        log_odds = self._launch(state, union, anchors, generator)
        drawn = random.uniform(log_odds, generator) < log_odds.sigmoid()
        parted = union & torch.where(splitting, drawn, allocations == second)
        moved = torch.where(parted & splitting, second, torch.where(union, first, allocations))
        atoms, gain = self._redraw_atoms(state, labels, moved, generator)
        places = vacancy + splitting
        spot = (random.uniform(self.weights.anchor, generator, places.shape) * places).long()
        target = torch.where(splitting, spot, vacancy - 1).clamp(0, self.weights.components - 1)
        atoms, moved = self._reorder(atoms, moved, second, target)
        after = self.weights.counts({ALLOCATIONS: moved})
        sticks, gains = self.weights.transport(state, counts, after, generator)

        # The Hastings ratio: the probability of proposing this split over that of its merge.
        log_choices = torch.nn.functional.logsigmoid(torch.where(parted, log_odds, -log_odds))
        size = union.sum(1).double()
        outside = allocations.shape[1] - size + parted.sum(1)
        log_offer = log_choices.where(union, 0).sum(1) + (outside / (size - 1) / places[:, 0]).log()
        log_ratio = gain + gains.sum(1) + torch.where(splitting[:, 0], -log_offer, log_offer)
        log_ratio = log_ratio.where(possible[:, 0], -torch.inf)
        return metropolis(state, atoms | sticks | {ALLOCATIONS: moved}, log_ratio, generator)

    def _reorder(
        self, atoms: State, allocations: Tensor, source: Tensor, target: Tensor
    ) -> tuple[State, Tensor]:
        """Relabel component `source` as `target`, shifting the labels between them by one."""

        def places(source: Tensor, target: Tensor) -> Tensor:
            labels = torch.arange(self.weights.components, device=source.device)
            closed = labels - (labels > source).long()
            return torch.where(labels == source, target, closed + (closed >= target))

        origins = places(target, source)
        moved = take(places(source, target), allocations)
        return {name: take(value, origins) for name, value in atoms.items()}, moved

    def _pick(self, allocations: Tensor, generator: Generator) -> tuple[Tensor, Tensor]:
        """Whether to split (chain, 1), and two anchor items: of one cluster if so, else of two."""
        coin, spot = random.uniform(self.weights.anchor, generator, (2, len(allocations), 1))
        splitting, one = coin < 0.5, (spot * allocations.shape[1]).long()
        eligible = ((allocations == take(allocations, one)) == splitting).scatter(1, one, False)
        other = random.categorical(torch.where(eligible, 0.0, -60.0), 1, generator)[0]
        return splitting, torch.cat([one, other[:, None]], 1)

    def _launch(self, state: State, union: Tensor, anchors: Tensor, generator: Generator) -> Tensor:
        """(chain, item): log odds of joining the second anchor, ignoring the current split."""
        nobody = union.new_zeros((len(union), 2, union.shape[1]), dtype=torch.float64)
        responsibilities = pinned = nobody.scatter(2, anchors[..., None], 1.0)
        certain = 1000 * (pinned[:, 1] - pinned[:, 0])
        for _ in range(LAUNCH_SCANS):
            table = self.likelihood(
                state | self.likelihood.atom_posterior(state, responsibilities).draw(generator)
            )
            table = table + responsibilities.sum(2, keepdim=True).log()
            log_odds = (table[:, 1] - table[:, 0]).clamp(-30, 30) + certain
            responsibilities = torch.stack([-log_odds, log_odds], 1).sigmoid() * union[:, None]
        return log_odds

    def _redraw_atoms(
        self, state: State, labels: Tensor, moved: Tensor, generator: Generator
    ) -> tuple[State, Tensor]:
        """Redraw the two atoms in `labels` given `moved`. Return all atoms and the log ratio."""
        members = [each[:, None] == labels[..., None] for each in (state[ALLOCATIONS], moved)]
        laws = [self.likelihood.atom_posterior(state, member.double()) for member in members]
        old = {name: take(state[name], labels) for name in self.likelihood.kernel.atoms}
        new = laws[1].draw(generator)
        here, there = (
            self.likelihood(state | pair).where(member, 0).sum((1, 2), dtype=torch.float64)
            + (self.likelihood.kernel.log_base(state | pair) - law.log_density(pair)).sum(1)
            for pair, member, law in zip((old, new), members, laws, strict=True)
        )
        atoms = {
            name: state[name].scatter(1, align(labels, pair).expand_as(pair), pair)
            for name, pair in new.items()
        }
        return atoms, there - here
