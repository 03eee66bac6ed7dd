"""Orders in which to visit a graph's vertices, many at a time."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse import csgraph

LEAF = 32
WHOLE = 100
"""Up to so many vertices, one dense factorisation beats several sparse ones."""


def dissect(graph: sparse.csr_array) -> list[np.ndarray]:
    """Nested dissection (George, 1973): rounds of sets, for a Cholesky factor with little fill.

    Each round gives each vertex the number of its set, or -1. No edge joins two sets of a round,
    even once the earlier rounds are eliminated.
    """
    size = graph.shape[0]
    leaves, separators, left = np.full(size, -1), [], np.arange(size)
    while len(left):
        part = graph[left][:, left]
        piece = csgraph.connected_components(part, directed=False)[1]
        small = np.bincount(piece)[piece] <= (WHOLE if size <= WHOLE else LEAF)
        leaves[left[small]] = leaves.max() + 1 + piece[small]
        cut = ~small & _middle(part, piece)
        separators.append(np.full(size, -1))
        separators[-1][left[cut]] = piece[cut]
        left = left[~small & ~cut]
    return [sets for sets in [leaves, *reversed(separators)] if (sets >= 0).any()]


def colours(graph: sparse.csr_array) -> np.ndarray:
    """A greedy colouring: no edge joins two vertices of one colour."""
    found = [-1] * graph.shape[0]
    for vertex, neighbours in enumerate(np.split(graph.indices, graph.indptr[1:-1])):
        taken = {found[other] for other in neighbours.tolist()}
        found[vertex] = min(set(range(len(taken) + 1)) - taken)
    return np.array(found)


def _middle(graph: sparse.csr_array, piece: np.ndarray) -> np.ndarray:
    """In each connected piece, the vertices at the median distance from one of its far ends."""
    distance = pd.Series(np.zeros(len(piece)))
    for _ in range(3):
        ends = distance.groupby(piece).idxmax().to_numpy()
        distance = pd.Series(csgraph.dijkstra(graph, indices=ends, unweighted=True, min_only=True))
    return (distance == np.floor(distance.groupby(piece).transform("median"))).to_numpy()
