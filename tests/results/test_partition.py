import itertools

import numpy as np
import pytest
from scipy.stats import entropy

from bnpts.results.partition import distances, point_partition


def partitions(size):
    for labels in itertools.product(*(range(i + 1) for i in range(size))):
        if all(label <= max(labels[:i], default=-1) + 1 for i, label in enumerate(labels)):
            yield np.array(labels)


def noisy_draws(rng, size=7):
    draws = np.tile(rng.integers(3, size=size), (60, 1))
    return np.where(
        rng.random(draws.shape) < rng.uniform(0.2, 0.8), rng.integers(4, size=draws.shape), draws
    )


def test_the_losses_match_their_definitions():
    a, b = np.array([0, 0, 1, 1, 2]), np.array([0, 1, 1, 1, 0])
    pairs = [(a[i] == a[j]) != (b[i] == b[j]) for i, j in itertools.combinations(range(5), 2)]
    first, second, joint = (entropy(np.bincount(x), base=2) for x in (a, b, 3 * a + b))
    assert distances(a[None], b, "binder") == pytest.approx([np.mean(pairs)])
    assert distances(a[None], b, "vi") == pytest.approx([2 * joint - first - second])


@pytest.mark.parametrize("loss", ["vi", "binder"])
@pytest.mark.parametrize("seed", range(12))
def test_the_search_finds_the_exact_optimum_whatever_the_labels(loss, seed):
    rng = np.random.default_rng(seed)
    draws = noisy_draws(rng)
    found = point_partition(draws, loss)
    best = min(distances(draws, labels, loss).mean() for labels in partitions(7))
    assert distances(draws, found, loss).mean() == pytest.approx(best)
    relabelled = np.stack([rng.permutation(4)[draw] for draw in draws])
    assert point_partition(relabelled, loss).tolist() == found.tolist()
