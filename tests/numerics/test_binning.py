import numpy as np
import pytest

from bnpts.numerics.binning import choose_knots, interpolate

RNG = np.random.default_rng(0)
SAMPLES = {
    "smooth": RNG.normal(size=5000),
    "distant groups": RNG.normal(np.repeat([0, 50, 1e6], [4000, 900, 3])),
    "ties": RNG.integers(0, 4, 500).astype(float),
    "two values": np.array([1.0, 0.0, 1.0]),
    "constant": np.ones(9),
}


@pytest.mark.parametrize("y", SAMPLES.values(), ids=SAMPLES)
def test_knots_stand_for_the_values_in_a_smooth_sum(y):
    knots = y[choose_knots(y, 100)]
    index, shares = interpolate(y, knots)
    assert len(knots) < 110
    errors = abs((shares * np.cos(knots[index])).sum(0) - np.cos(y))
    assert errors.mean() < 1e-3
    assert errors.max() < 0.1
