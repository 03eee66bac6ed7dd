import pytest
import torch

from bnpts.numerics import random


@pytest.fixture
def generator():
    return random.seeded(0)


def pytest_runtest_setup(item):
    if "cuda" in item.keywords and not torch.cuda.is_available():
        pytest.skip("no CUDA device")
