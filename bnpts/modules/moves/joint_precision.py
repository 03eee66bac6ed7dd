"""The joint precision of the atoms' locations and some effects, given the allocations."""

import itertools
from collections.abc import Sequence

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from bnpts.gibbs import State
from bnpts.modules.effects.base import Effect
from bnpts.modules.part import ALLOCATIONS
from bnpts.numerics.buffers import Buffered
from bnpts.numerics.design import DesignMatrix
from bnpts.numerics.indexing import sum_by, take
from bnpts.numerics.sparse import Elimination, SparseCholesky

WIDEST = 600
"""The largest effect that is kept in the dense part of the factor."""


def blocks_of(effects: Sequence[Effect]) -> list[list[Effect]]:
    """One block, except that a wide effect which cuts across the units has its own."""
    wide = [each for each in effects if not each.by_unit and each.design.size > WIDEST]
    blocks = [each for each in effects if each not in wide], *([each] for each in wide)
    return [block for block in blocks if block]


class JointPrecision(Buffered):
    """`Q + A' W A`, for a vector of the atoms' levels and then each effect's values.

    Q is the prior's precision, A the design and W the rows' precisions. A unit's own values touch
    no other unit's, and are eliminated first. Then come those on a map, and the few others last.
    """

    border: Tensor
    """(variable,): where its entry with the first atom is stored. The other atoms' follow."""

    def __init__(self, effects: Sequence[Effect], components: int) -> None:
        super().__init__()
        self.effects, self.sizes = list(effects), [components, *(x.design.size for x in effects)]
        variables = np.arange(sum(self.sizes))
        atoms, *places = np.split(variables, np.cumsum(self.sizes[:-1]))
        own = dict(zip(effects, places, strict=True))
        reads = [own[each][each.design.columns()] for each in effects]
        tiers, common = _tiers(own), [atoms, *(own[x] for x in effects if x.design.groups == 1)]
        self.elimination = Elimination(
            _pattern(effects, reads, components), tiers, [*np.hstack(common)]
        )
        self.later = [each for each in effects if own[each][0] not in tiers[0]]
        position, spare = self.elimination.position, self.elimination.entries - 1
        self.keep(border=position(variables, 0 * variables))
        self.pairs = list(itertools.combinations_with_replacement(range(len(effects)), 2))
        for i, j in self.pairs:
            rows = self._representatives(f"cells_{i}_{j}", effects[i].design, effects[j].design)
            one, other = reads[j][rows, :, None], reads[i][rows, None]
            found = position(one, other)
            if i != j:  # of the two mirror images, the one that is stored, or else the lower
                found = np.maximum(found % spare, position(other, one) % spare)
            self.keep(**{f"pair_{i}_{j}": found.ravel()})
        for i, each in enumerate(effects):
            prior = position(*(own[each][x] for x in each.structure.pattern.nonzero()))
            self.keep(**{f"prior_{i}": prior, f"atoms_{i}": position(reads[i], 0 * reads[i])})

    def footprint(self) -> int:
        rows, terms = len(self.effects[0].design.labels), [x.design.terms for x in self.effects]
        products = sum(self.get_buffer(f"pair_{i}_{j}").numel() for i, j in self.pairs)
        return 8 * self.elimination.entries + 2 * products + 4 * rows * sum(terms)

    def vector(self, state: State, levels: Tensor) -> Tensor:
        return torch.cat([levels, *(state[each.entry].flatten(1) for each in self.effects)], 1)

    def split(self, state: State, vector: Tensor) -> tuple[Tensor, State]:
        """The inverse of `vector`: the levels, and the effects' entries."""
        levels, *values = vector.split(self.sizes, 1)
        pairs = zip(self.effects, values, strict=True)
        return levels, {each.entry: x.reshape(state[each.entry].shape) for each, x in pairs}

    def forward(self, state: State, vector: Tensor) -> Tensor:
        """(chain, row): `A vector`."""
        levels, *values = vector.split(self.sizes, 1)
        terms = (each.design(x) for each, x in zip(self.effects, values, strict=True))
        return sum(terms, take(levels, state[ALLOCATIONS]))

    def transposed(self, state: State, weights: Tensor) -> Tensor:
        """(chain, variable): `A' weights`."""
        levels = sum_by(weights, state[ALLOCATIONS], self.sizes[0])
        return torch.cat([levels, *(each.design.transposed(weights) for each in self.effects)], 1)

    def factorise(self, state: State, weights: Tensor, level_precision: Tensor) -> SparseCholesky:
        """For the rows' precisions `weights` (chain, row), at the state's scalars."""
        allocations, atoms = state[ALLOCATIONS], self.sizes[0]
        diagonal = self.border[:atoms] + torch.arange(atoms, device=allocations.device)
        terms = [(diagonal, sum_by(weights, allocations, atoms) + level_precision)]
        weighted = [weights[..., None] * each.design.x for each in self.effects]
        for i, each in enumerate(self.effects):
            with_atoms = self.get_buffer(f"atoms_{i}") + allocations[..., None]
            terms.append((with_atoms.flatten(1), weighted[i].flatten(1)))
            terms.append((self.get_buffer(f"prior_{i}"), each.precision(state)))
        for i, j in self.pairs:
            first, second = self.effects[i].design, self.effects[j].design
            where = self.get_buffer(f"pair_{i}_{j}")
            if min(first.terms, second.terms) == 1:
                products = weighted[j][..., None] * first.x[:, None]
            elif (cells := len(where) // (first.terms * second.terms)) == 1:
                products = weighted[j].mT @ first.x
            else:  # a term at a time, so that memory does not grow with their square
                cell = self.get_buffer(f"cells_{i}_{j}")
                sums = [sum_by(weighted[j] * x[:, None], cell, cells) for x in first.x.T]
                products = torch.stack(sums, 3)
            terms.append((where, products.flatten(1)))
        return self.elimination(*zip(*terms, strict=True))

    def refactorise(self, factor: SparseCholesky, state: State, trial: State) -> SparseCholesky:
        """From the state's `factor`, where `trial` differs only in the `later` effects' scalars."""
        positions = [self.get_buffer(f"prior_{self.effects.index(each)}") for each in self.later]
        return factor.plus(positions, [x.precision(trial) - x.precision(state) for x in self.later])

    def _representatives(self, name: str, one: DesignMatrix, other: DesignMatrix) -> np.ndarray:
        """A row for each sum of products. Those of several terms are first summed by cell."""
        if min(one.terms, other.terms) == 1:
            return np.arange(len(one.labels))
        pairs = one.labels * other.groups + other.labels
        _, rows, cells = np.unique(pairs, return_index=True, return_inverse=True)
        self.keep(**{name: cells})
        return rows


def _tiers(places: dict[Effect, np.ndarray]) -> list[np.ndarray]:
    """Units' own values, and those on a map. Failing both, the largest sparse effect."""
    grouped = [each for each in places if each.design.groups > 1]
    own, mapped = ([x for x in grouped if x.by_unit and bool(x.map) == on] for on in (False, True))
    if not (own or mapped):
        thin = [x for x in grouped if 4 * x.structure.pattern.nnz < x.design.size**2]
        mapped = sorted(thin, key=lambda each: each.design.size)[-1:]
    return [np.hstack([np.zeros(0, int), *map(places.__getitem__, tier)]) for tier in (own, mapped)]


def _pattern(effects: Sequence[Effect], reads: list[np.ndarray], atoms: int) -> sparse.csr_array:
    """Which values touch, through a prior or a row. Those that every row reads are left out."""
    prior = sparse.block_diag([sparse.eye_array(atoms), *(x.structure.pattern for x in effects)])
    grouped = [own for own, each in zip(reads, effects, strict=True) if each.design.groups > 1]
    columns = np.hstack([reads[0][:, :0], *grouped])
    where = np.indices(columns.shape)[0].ravel(), columns.ravel()
    design = sparse.csr_array((np.ones(columns.size), where), (len(columns), prior.shape[0]))
    return sparse.csr_array(prior + design.T @ design)
