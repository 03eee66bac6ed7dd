import mpmath
import numpy as np
import pytest
import torch
from scipy import special

from bnpts.numerics.beta import logit_quantile, normal_score


def cases(size):
    rng = np.random.default_rng(1)
    a, b = np.where(
        rng.random((2, size)) < 0.2,
        rng.choice([0.01, 1, 1000], (2, size)),
        10 ** rng.uniform(-2, 3, (2, size)),
    )
    return (rng.normal(size=size) * rng.choice([0.05, 1, 3], size)).clip(-8, 8), a, b


def test_both_ends_match_scipy():
    eps, a, b = cases(100_000)
    z = logit_quantile(*map(torch.tensor, (eps, a, b))).numpy()
    tail = special.ndtr(-abs(eps))
    for logit, first, second, lower in [(z, a, b, eps < 0), (-z, b, a, eps > 0)]:
        x = np.where(
            lower, special.betaincinv(first, second, tail), special.betainccinv(first, second, tail)
        )
        normal = x > 1e-300
        np.testing.assert_allclose(special.expit(logit[normal]), x[normal], rtol=1e-8)


@pytest.mark.parametrize(
    ("a", "b"), [(0.01, 0.01), (0.01, 1000), (1000, 0.01), (1000, 1000), (0.7, 5)]
)
@pytest.mark.parametrize("eps", [-30.0, -9.0])
def test_far_tails_match_mpmath(eps, a, b):
    z = logit_quantile(*torch.tensor([eps, a, b], dtype=torch.float64)).item()
    with mpmath.workdps(60):
        tail = mpmath.betainc(a, b, 0, 1 / (1 + mpmath.exp(-z)), regularized=True)
        assert float(tail / mpmath.ncdf(eps)) == pytest.approx(1, abs=1e-8)


def test_it_is_differentiable_and_invertible():
    eps, a, b = (torch.tensor(x, requires_grad=True) for x in cases(40))
    assert torch.autograd.gradcheck(
        logit_quantile, (eps, a, b), atol=1e-4, rtol=1e-4, fast_mode=True
    )
    torch.testing.assert_close(normal_score(logit_quantile(eps, a, b), a, b), eps)
