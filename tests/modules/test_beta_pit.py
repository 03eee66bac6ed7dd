import mpmath
import pytest
import torch
from scipy import stats

from bnpts import BetaPIT


def transform(alpha, eps):
    state = {"alpha": torch.tensor([alpha], dtype=torch.float64)}
    paths = torch.as_tensor(eps, dtype=torch.float64).view(1, 1, -1)
    return [term.flatten() for term in BetaPIT()(state, paths)]


@pytest.mark.parametrize("alpha", [0.01, 0.3, 1.0, 7.0, 50.0])
@pytest.mark.parametrize("eps", [-30.0, -9.0, -1.0, 0.0, 2.0, 9.0, 30.0])
def test_the_tails_match_mpmath(alpha, eps):
    with mpmath.workdps(400):
        log_leave = mpmath.log(mpmath.ncdf(-eps)) / alpha
        expected = [float(mpmath.log1p(-mpmath.exp(log_leave))), float(log_leave)]
    found = [term.item() for term in transform(alpha, eps)]
    assert found == pytest.approx(expected, rel=1e-11, abs=1e-300)


def test_it_is_the_beta_quantile():
    levels = [0.01, 0.4, 0.97]
    found = transform(2.5, stats.norm.ppf(levels))[0].exp()
    assert found.tolist() == pytest.approx(stats.beta(1, 2.5).ppf(levels))
