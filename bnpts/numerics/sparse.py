"""Cholesky factors of sparse precision matrices that share a pattern, as batches of dense ones.

Variables are eliminated in rounds. A round is a batch of supernodes: sets of variables, no two of
which touch. What is left at the end is dense.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn.functional import pad

from bnpts.numerics.buffers import Buffered
from bnpts.numerics.dissection import WHOLE, dissect
from bnpts.numerics.gaussian import cholesky, log_diagonal, solve


class Round(Buffered):
    """The `pivots` (supernode, pivot), and the later variables that each supernode touches.

    Those `neighbours` are first its own `boundary`, and then a `border` of the leading dense
    variables, which all share. A matrix's entries are (supernode, pivot, pivots and neighbours).
    """

    pivots: Tensor
    neighbours: Tensor
    targets: Tensor

    def __init__(self, pivots: np.ndarray, boundary: np.ndarray, border: np.ndarray) -> None:
        super().__init__()
        self.keep(
            pivots=pivots, neighbours=np.hstack([boundary, np.tile(border, (len(pivots), 1))])
        )
        self.boundary, self.border = boundary.shape[1], len(border)
        self.shape = (*pivots.shape, pivots.shape[1] + self.neighbours.shape[1])


class Block(NamedTuple):
    """A round's part of the factor L: on its pivots, that inverted, and from them to the rest."""

    round: Round
    factor: Tensor
    inverse: Tensor
    coupling: Tensor


class Elimination(Buffered):
    """The symbolic factorisation: where each entry is stored, and what each round updates.

    Args:
        pattern: symmetric, with its diagonal.
        tiers: the sparse variables. Each tier is eliminated before the next, and any may be empty.
        common: variables that touch all others, whatever the pattern says. They are dense.
    """

    rounds: list[Round]
    dense: Tensor
    padding: Tensor

    def __init__(
        self, pattern: sparse.csr_array, tiers: Sequence[np.ndarray], common: Sequence[int] = ()
    ) -> None:
        super().__init__()
        self.size = size = pattern.shape[0]  # also the number of a dummy that pads ragged sets
        tiers = tiers if size > WHOLE else []
        others = np.setdiff1d(np.arange(size), np.concatenate([common, *tiers]))
        dense = np.concatenate([common, others]).astype(int)
        self.rounds = list(_rounds(pattern, tiers, dense, len(common)))
        self.first_rounds = sum(int(each.pivots[0, 0]) in tiers[0] for each in self.rounds)
        self._lay_out([*self.rounds, Round(dense[None], np.zeros((1, 0), int), dense[:0])])
        for each in self.rounds:
            later = each.neighbours.numpy()
            targets = self.position(later[:, : each.boundary, None], later[:, None])
            each.keep(targets=targets.ravel())
        self.on_device = torch.nn.ModuleList(self.rounds)
        self.keep(dense=dense)

    def position(self, row: np.ndarray, column: np.ndarray) -> np.ndarray:
        """Where those entries are stored. One that mirrors a stored one goes to a spare place."""
        keys = self._supernode[row] * (self.size + 1) + column
        found = np.searchsorted(self._keys, keys).clip(max=len(self._keys) - 1)
        stored = (self._keys[found] == keys) & (row < self.size) & (column < self.size)
        return np.where(stored, self._start[row] + self._offsets[found], self.entries - 1)

    def forward(self, positions: Sequence[Tensor], values: Sequence[Tensor]) -> "SparseCholesky":
        """Factorise the sum of `values` (chain or 1, entry) at their `positions`."""
        entries = self.anchor.new_zeros(max(map(len, values)), self.entries)
        entries = _add(entries.index_fill_(1, self.padding, 1), positions, values)
        first, rest = self._eliminate(entries, self.rounds[: self.first_rounds], 0)
        return self.finish(first, rest.clone())

    def finish(self, first: list[Block], rest: Tensor) -> "SparseCholesky":
        """From the first tier's blocks, and the `rest` of the entries once it is eliminated."""
        offset, size = self.entries - rest.shape[1], len(self.dense)
        later, corner = self._eliminate(rest.clone(), self.rounds[len(first) :], offset)
        corner = cholesky(corner[:, :-1].unflatten(1, (size, size)))
        return SparseCholesky(self, first + later, corner, rest)

    def _eliminate(
        self, entries: Tensor, rounds: list[Round], offset: int
    ) -> tuple[list[Block], Tensor]:
        """Those rounds' blocks and the later entries, from `entries` that begin at `offset`."""
        blocks, size = [], len(self.dense)
        for each in rounds:
            pivots, length = each.shape[1], math.prod(each.shape)
            front = entries[:, :length].unflatten(1, each.shape)
            entries, offset = entries[:, length:], offset + length
            entries = entries.clone() if entries.requires_grad else entries
            factor = cholesky(front[..., :pivots])
            # Products are batched far better than triangular solves.
            inverse = solve(factor, torch.eye(pivots, dtype=front.dtype, device=front.device))
            coupling = inverse @ front[..., pivots:]
            update = coupling[..., : each.boundary].mT @ coupling
            entries.index_add_(1, each.targets - offset, update.flatten(1), alpha=-1)
            border = coupling.flatten(1, 2)[..., each.boundary :]
            corner = entries[:, -1 - size**2 : -1].unflatten(1, (size, size))
            corner[:, : each.border, : each.border] -= border.mT @ border
            blocks.append(Block(each, factor, inverse, coupling))
        return blocks, entries

    def _lay_out(self, rounds: list[Round]) -> None:
        self._supernode, self._start = np.zeros((2, self.size + 1), int)
        keys, offsets, padding, supernodes, entries = [], [], [], 0, 0
        for each in rounds:
            pivots = each.pivots.numpy()
            columns = np.hstack([pivots, each.neighbours.numpy()])
            numbers = supernodes + np.arange(len(pivots))[:, None]
            starts = entries + columns.shape[1] * np.arange(pivots.size).reshape(pivots.shape)
            self._supernode[pivots], self._start[pivots] = numbers, starts
            keys.append((numbers * (self.size + 1) + columns).ravel())
            offsets.append(np.tile(np.arange(columns.shape[1]), len(columns)))
            padding.append((starts + np.arange(pivots.shape[1]))[pivots == self.size])
            supernodes, entries = supernodes + len(pivots), entries + pivots.size * columns.shape[1]
        order = np.argsort(np.concatenate(keys))
        self._keys, self._offsets = np.concatenate(keys)[order], np.concatenate(offsets)[order]
        self.entries = entries + 1
        self.keep(padding=np.concatenate(padding))


@dataclass(frozen=True)
class SparseCholesky:
    """The lower factor L of a precision matrix.

    Vectors on the side of the variables are (chain, variable). Standardised ones are in the order
    of elimination, with entries for the padding, which touch nothing.
    """

    elimination: Elimination
    blocks: list[Block]
    corner: Tensor
    rest: Tensor

    def plus(self, positions: Sequence[Tensor], values: Sequence[Tensor]) -> "SparseCholesky":
        """The factor of the matrix with those entries added, none of them in the first tier."""
        offset = self.elimination.entries - self.rest.shape[1]
        rest = _add(self.rest.clone(), [where - offset for where in positions], values)
        return self.elimination.finish(self.blocks[: self.elimination.first_rounds], rest)

    def log_determinant(self) -> Tensor:
        """(chain,): that of L."""
        terms = (log_diagonal(block.factor).sum(1) for block in self.blocks)
        return sum(terms, log_diagonal(self.corner))

    def solve(self, gradient: Tensor) -> Tensor:
        """`L^-1 gradient`: a gradient in the variables, as one in the standardised ones."""
        rest, found = pad(gradient, (0, 1))[..., None], []
        for each, _, inverse, coupling in self.blocks:
            own = inverse @ rest[:, each.pivots]
            change = (coupling.mT @ own).flatten(1, 2)
            rest.index_add_(1, each.neighbours.flatten(), change, alpha=-1)
            found.append(own.flatten(1))
        return torch.cat([*found, solve(self.corner, rest[:, self.elimination.dense])[..., 0]], 1)

    def to_standard(self, x: Tensor) -> Tensor:
        """`L' x`."""
        x = pad(x, (0, 1))[..., None]
        found = [
            (factor.mT @ x[:, each.pivots] + coupling @ x[:, each.neighbours]).flatten(1)
            for each, factor, _, coupling in self.blocks
        ]
        return torch.cat([*found, (self.corner.mT @ x[:, self.elimination.dense])[..., 0]], 1)

    def from_standard(self, noise: Tensor) -> Tensor:
        """The inverse of `to_standard`."""
        *pieces, last = noise[..., None].split(self.sizes, 1)
        x = noise.new_zeros(len(noise), self.elimination.size + 1, 1)
        x.index_copy_(1, self.elimination.dense, solve(self.corner, last, transposed=True))
        for (each, _, inverse, coupling), own in zip(self.blocks[::-1], pieces[::-1], strict=True):
            rest = own.unflatten(1, each.pivots.shape) - coupling @ x[:, each.neighbours]
            x.index_copy_(1, each.pivots.flatten(), (inverse.mT @ rest).flatten(1, 2))
        return x[:, :-1, 0]

    @property
    def sizes(self) -> list[int]:
        """Of each round's part of a standardised vector."""
        return [*(block.round.pivots.numel() for block in self.blocks), self.corner.shape[1]]


def _add(entries: Tensor, positions: Sequence[Tensor], values: Sequence[Tensor]) -> Tensor:
    for where, each in zip(positions, values, strict=True):
        entries.scatter_add_(1, where.expand(len(entries), -1), each.expand(len(entries), -1))
    return entries


def _rounds(
    pattern: sparse.csr_array, tiers: Sequence[np.ndarray], dense: np.ndarray, common: int
) -> Iterator[Round]:
    """Eliminating a supernode joins up all that it touches."""
    size = pattern.shape[0]
    left, is_dense = ~np.isin(np.arange(size), dense[:common]), np.isin(np.arange(size), dense)
    for tier in tiers:
        for sets in dissect(pattern[tier][:, tier]):
            pivots, numbers = tier[sets >= 0], np.unique(sets[sets >= 0], return_inverse=True)[1]
            shape, left[pivots] = (numbers.max() + 1, size), False
            members = sparse.csr_array((np.ones(len(pivots)), (numbers, pivots)), shape)
            touched = sparse.csr_array((members @ pattern) * left > 0, dtype=float)
            boundary = sparse.csr_array(touched * ~is_dense > 0, dtype=float)
            # The dense variables' own fill needs no record.
            pattern = pattern + boundary.T @ touched
            # One product over a border is far faster than scattering, unless it is mostly zeros.
            if 5 * (touched @ is_dense).max() < len(dense) - common:
                yield Round(_padded(members), _padded(touched), dense[:common])
            else:
                yield Round(_padded(members), _padded(boundary), dense)


def _padded(sets: sparse.csr_array) -> np.ndarray:
    """Each row's columns in order, filled up with the number of columns."""
    sets.sort_indices()
    sizes = np.diff(sets.indptr)
    table = np.full((len(sizes), sizes.max()), sets.shape[1])
    table[np.arange(sizes.max()) < sizes[:, None]] = sets.indices
    return table
