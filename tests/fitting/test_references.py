import pytest

from experiments.benchmark.references import disagreements

DRAWS = {"small-normal": 2500, "small-regression": 2500, "small-poisson": 2500, "small-varx": 600}


@pytest.mark.parametrize("name", DRAWS)
def test_the_posterior_matches_jags(name):
    assert disagreements(name, DRAWS[name]) == []


@pytest.mark.cuda
@pytest.mark.parametrize("name", DRAWS)
def test_the_posterior_matches_jags_on_cuda(name):
    assert disagreements(name, 1000, device="cuda", chains=256) == []
