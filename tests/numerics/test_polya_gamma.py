import mpmath
import pytest
import torch

from bnpts.numerics import polya_gamma as module
from bnpts.numerics.polya_gamma import polya_gamma

SIZE = 1_500_000


def moments(tilt):
    with mpmath.workdps(80):
        c = mpmath.mpf(max(abs(tilt), 1e-15))
        variance = (mpmath.sinh(c) - c) / (4 * c**3 * mpmath.cosh(c / 2) ** 2)
        return float(mpmath.tanh(c / 2) / (2 * c)), float(variance)


@pytest.mark.parametrize("tilt", [0, 1e-8, 1, 1.99, 2.01, 5, 25, 178, -178, 1e4, 1e14])
def test_mean_and_variance(tilt, generator):
    mean, variance = moments(tilt)
    draws = polya_gamma(torch.full([SIZE], tilt, dtype=torch.float64), generator)
    for values, expected in [(draws, mean), ((draws - mean).square(), variance)]:
        allowed = 4 * values.std().item() / SIZE**0.5
        assert allowed < 0.01 * expected
        assert abs(values.mean().item() - expected) < allowed


@pytest.mark.parametrize("z", [0, 0.5, 0.999, 1, 2, 1e6])
def test_the_stated_bound_on_rejections_holds(z, generator):
    accepted = module._attempt(torch.full([300_000], z, dtype=torch.float64), generator)[1]
    assert 1 - accepted.double().mean() < module.REJECTION


def test_it_ends_even_on_values_that_are_not_finite(generator):
    draws = polya_gamma(torch.tensor([torch.nan, torch.inf, 1.0], dtype=torch.float64), generator)
    assert draws[0].isnan()
    assert 0 < draws[2] < 10
