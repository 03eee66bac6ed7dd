"""Point partitions, from draws (draw, item) of allocations. No item-by-item matrix is built.

Both losses have the form `sum f(n_a) + sum f(n_b) - 2 sum f(n_ab)` over the cluster sizes of two
partitions and of their overlaps: f(n) = n^2 for Binder's, and n log n for the variation of
information. So a search needs only each draw's table of overlaps with the candidate.
"""

from typing import Literal

import numpy as np
from scipy import sparse
from scipy.special import xlogy

from bnpts.errors import InputError

Loss = Literal["vi", "binder"]
MAX_CLUSTERS = 100
EFFORT = 10_000
"""Starts times items. There are always from 2 to 40 starts."""

TOLERANCE = 1e-9


def point_partition(draws: np.ndarray, loss: Loss = "vi") -> np.ndarray:
    """The labels, from 0 by falling size, that minimise the mean loss against `draws`.

    From several of the draws, it moves single items and merges clusters while that helps.
    """
    draws = np.stack([by_first_item(draw) for draw in draws])
    starts = draws[
        np.linspace(0, len(draws) - 1, np.clip(EFFORT // draws.shape[1], 2, 40)).astype(int)
    ]
    costs = _costs(loss, draws.shape[1])
    found = [_Search(draws, costs, start).run() for start in np.unique(starts, axis=0)]
    found.append(np.zeros_like(found[0]))
    best = by_first_item(min(found, key=lambda labels: distances(draws, labels, loss).mean()))
    return np.argsort(np.argsort(-np.bincount(best), kind="stable"))[best]


def distances(draws: np.ndarray, labels: np.ndarray, loss: Loss) -> np.ndarray:
    """(draw,): the variation of information in bits, or Binder's loss as a share of all pairs."""
    costs, table = _costs(loss, len(labels)), overlaps(draws, labels)
    total = costs[table.sum(1)].sum(1) + costs[table.sum(2)].sum(1) - 2 * costs[table].sum((1, 2))
    return total / (
        len(labels) * np.log(2) if loss == "vi" else max(1, len(labels) * (len(labels) - 1))
    )


def overlaps(
    draws: np.ndarray, labels: np.ndarray, components: int = 0, clusters: int = 0
) -> np.ndarray:
    """(draw, component, cluster): how many items each pair shares."""
    shape = max(components, int(draws.max()) + 1), max(clusters, int(labels.max()) + 1)
    cells = (draw.astype(int) * shape[1] + labels for draw in draws)
    return np.stack([np.bincount(cell, minlength=shape[0] * shape[1]) for cell in cells]).reshape(
        -1, *shape
    )


def by_first_item(labels: np.ndarray) -> np.ndarray:
    """The same partition, numbered in order of appearance."""
    _, first, inverse = np.unique(labels, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first)).astype(np.int16)[inverse]


def _costs(loss: Loss, items: int) -> np.ndarray:
    if loss not in ("vi", "binder"):
        raise InputError(f"`loss` is 'vi' or 'binder', not {loss!r}.")
    sizes = np.arange(items + 2.0)
    return xlogy(sizes, sizes) if loss == "vi" else sizes**2


class _Search:
    """Steepest descent from `labels`. `table` is (draw and component, cluster)."""

    def __init__(self, draws: np.ndarray, costs: np.ndarray, labels: np.ndarray) -> None:
        self.costs, self.increase, self.labels = costs, np.diff(costs), labels.astype(int)
        self.draws = len(draws)
        table = overlaps(draws, self.labels, clusters=int(labels.max()) + 2)
        self.table, self.sizes = table.reshape(-1, table.shape[2]), table[0].sum(0)
        self.cells = draws.T.astype(np.int32, order="C") + table.shape[1] * np.arange(
            len(draws), dtype=np.int32
        )
        pointers = np.arange(0, self.cells.size + 1, len(draws))
        ones = np.ones(self.cells.size, np.float32)
        self.members = sparse.csr_array(
            (ones, self.cells.ravel(), pointers), (len(labels), len(self.table))
        )

    def run(self) -> np.ndarray:
        while sum(self._move(item) for item in self._restless()) or self._merge():
            pass
        return self.labels

    def _restless(self) -> np.ndarray:
        """The items that would gain by moving, if no other did."""
        items = np.arange(len(self.labels))
        join, stay = (
            self.increase[self.sizes - own]
            - 2 / self.draws * (self.members @ self.increase[self.table - own].astype(np.float32))
            for own in (0, 1)
        )
        join[items, self.labels] = np.inf
        return np.flatnonzero(join.min(1) < stay[items, self.labels] + 1e-4)

    def _move(self, item: int) -> bool:
        cells, old = self.cells[item], self.labels[item]
        self.table[cells, old] -= 1
        self.sizes[old] -= 1
        cost = self.increase[self.sizes] - 2 * self.increase[self.table[cells]].mean(0)
        new = self.labels[item] = cost.argmin() if cost.min() < cost[old] - TOLERANCE else old
        self.table[cells, new] += 1
        self.sizes[new] += 1
        if self.sizes.all() and len(self.sizes) < MAX_CLUSTERS:  # keep an empty cluster on offer
            self.table, self.sizes = np.pad(self.table, [(0, 0), (0, 1)]), np.append(self.sizes, 0)
        return bool(new != old)

    def _merge(self) -> bool:
        best, pair = -TOLERANCE, None
        for a in np.flatnonzero(self.sizes).tolist():
            shared = self.table[self.table[:, a] > 0]
            change = (
                self._joining(self.sizes[None], a)[0]
                - 2 * self._joining(shared, a).sum(0) / self.draws
            )
            if a and change.min() < best:
                best, pair = change.min(), (a, change.argmin())
        if pair is None:
            return False
        self.labels[self.labels == pair[0]] = pair[1]
        for counts in (self.table, self.sizes[None]):
            counts[:, pair[1]] += counts[:, pair[0]]
            counts[:, pair[0]] = 0
        return True

    def _joining(self, counts: np.ndarray, a: int) -> np.ndarray:
        """The rise in f from joining column `a` of `counts` to each column before it."""
        own, others = counts[:, a, None], counts[:, :a]
        return self.costs[own + others] - self.costs[own] - self.costs[others]
