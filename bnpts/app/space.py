"""The points of a sweep."""

import itertools
import math
import zlib
from collections.abc import Mapping, Sequence

import numpy as np
from torch.distributions import Distribution

from bnpts.app.calls import read_prior_text
from bnpts.errors import InputError
from bnpts.modules.scalar import Scalar
from bnpts.numerics import random

MAX_TRIALS = 10_000


def points(space: Mapping[str, object], trials: int | None, seed: int) -> list[dict[str, object]]:
    """The whole grid, or `trials` random points. More trials extend the same sequence."""
    if not isinstance(space, Mapping) or not space:
        raise InputError("A sweep needs a `space`: config keys, each with a list of values.")
    choices = {key: _choices(key, values) for key, values in space.items()}
    lists = [values for values in choices.values() if isinstance(values, list)]
    if trials is None and len(lists) < len(choices):
        raise InputError("A `space` with a distribution has no grid. Give a number of `trials`.")
    if (count := trials or math.prod(map(len, lists))) > MAX_TRIALS:
        raise InputError(f"That is {count:,} trials, and the limit is {MAX_TRIALS:,}.")
    if len(lists) < len(choices):
        return [{k: _draw(k, x, seed, i) for k, x in choices.items()} for i in range(count)]
    sizes = [len(values) for values in lists]
    picks = itertools.product(*map(range, sizes)) if trials is None else _some(sizes, count, seed)
    return [{k: x[i] for k, x, i in zip(choices, lists, pick, strict=True)} for pick in picks]


def _choices(key: str, values: object) -> list[object] | Distribution:
    if isinstance(values, str) and "(" in values:
        return read_prior_text(values, key)
    if isinstance(values, Distribution):
        return values
    if isinstance(values, Sequence | np.ndarray) and not isinstance(values, str) and len(values):
        return values.tolist() if isinstance(values, np.ndarray) else list(values)
    raise InputError(f"In `space`, {key!r} needs a list of values or a distribution.")


def _some(sizes: list[int], count: int, seed: int) -> list[tuple[int, ...]]:
    """Distinct points of a grid, at random."""
    rng, found = np.random.default_rng(seed), dict[tuple[int, ...], None]()
    while len(found) < min(count, math.prod(sizes)):
        found[tuple(rng.integers(sizes).tolist())] = None
    return list(found)


def _draw(key: str, choices: list[object] | Distribution, seed: int, trial: int) -> object:
    rng = np.random.default_rng([seed, trial, zlib.crc32(key.encode())])
    if isinstance(choices, list):
        return choices[rng.integers(len(choices))]
    drawn = Scalar(key, choices, -math.inf).draw([1], random.seeded(int(rng.integers(2**62))))
    value = float(f"{drawn.item():.4g}")
    return int(value) if value.is_integer() else value
