import mpmath
import pytest
import torch

from bnpts.numerics.logspace import break_sticks, log1mexp, log_poisson_between

mpmath.mp.dps = 400


def double(*values):
    return torch.tensor(values, dtype=torch.float64)


@pytest.mark.parametrize("x", [-1e-200, -1e-9, -0.69, -0.7, -40.0, -700.0])
def test_log1mexp_is_exact_at_both_ends(x):
    expected = float(mpmath.log(1 - mpmath.exp(x)))
    assert log1mexp(double(x)).item() == pytest.approx(expected, rel=1e-13, abs=0)


def test_sticks_break_into_weights():
    xi = double(0.5, 0.2)[:, None]
    weights = break_sticks(xi.log(), (1 - xi).log()).exp()[:, 0]
    assert weights.tolist() == pytest.approx([0.5, 0.1, 0.4])


@pytest.mark.parametrize(("lower", "upper"), [(0, 15), (1, 9), (7, 7), (16, float("inf"))])
@pytest.mark.parametrize("log_rate", [-80.0, -3.0, 1.0, 2.5, 5.0, 9.0])
def test_poisson_interval_mass(lower, upper, log_rate):
    rate = mpmath.exp(log_rate)

    def below(count):
        return mpmath.exp(-rate) * mpmath.fsum(rate**j / mpmath.factorial(j) for j in range(count))

    with mpmath.workdps(1000):
        expected = mpmath.log((1 if upper > 1e9 else below(upper + 1)) - below(lower))
    found = log_poisson_between(double(lower), double(upper), double(log_rate)).item()
    assert found == pytest.approx(float(expected), rel=1e-8, abs=1e-9)
