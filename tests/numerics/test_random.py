import math

import pytest
import torch
from scipy import special, stats

from bnpts.numerics import random

SIZE = 200_000


def test_categorical_follows_its_masses_and_skips_impossible_ones(generator):
    masses = torch.tensor([0.0, 0.2, 0.0, 0.8, 0.0])
    picks, log_total = random.categorical(
        (masses.log() + 500)[:, None].repeat(1, SIZE), 0, generator
    )
    counts = picks.bincount(minlength=5)
    assert counts[[0, 2, 4]].sum() == 0
    assert stats.binomtest(int(counts[1]), SIZE, 0.2).pvalue > 1e-4
    assert log_total[0].item() == pytest.approx(500)


def test_log_gamma_does_not_underflow_for_tiny_shapes(generator):
    draws = random.log_gamma(torch.full([SIZE], 1e-3, dtype=torch.float64), generator)
    error = (special.polygamma(1, 1e-3) / SIZE) ** 0.5
    assert draws.mean().item() == pytest.approx(special.digamma(1e-3), abs=4 * error)


def test_a_nan_ratio_rejects(generator):
    ratios = torch.tensor([torch.nan, -torch.inf, 0.0, torch.inf])
    assert random.accept(ratios, generator).tolist() == [False, False, True, True]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("end", [0, 1])
def test_no_uniform_picks_a_zero_mass(dtype, end, monkeypatch, generator):
    """The first mass runs through the lowest point, so some column ends just under it."""
    step = torch.finfo(dtype).eps / 2
    monkeypatch.setattr(random, "uniform", lambda like, _: torch.full_like(like, end * (1 - step)))
    log_mass = torch.full((2001, 6), -torch.inf, dtype=dtype)
    log_mass[:, 1] = math.log(step) + torch.linspace(-1, 1, 2001, dtype=dtype) * step * 2e6
    log_mass[:, 4] = 0
    assert set(random.categorical(log_mass, 1, generator)[0].tolist()) <= {1, 4}
    for index in torch.tensor([[1], [4]]).expand(-1, 2001):
        assert set(random.antithetic(log_mass, index, generator)[0].tolist()) <= {1, 4}
