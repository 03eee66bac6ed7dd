import torch
from torch.testing import assert_close

from bnpts.numerics import random
from bnpts.numerics.gaussian import Gaussian
from bnpts.numerics.markov import GaussianChain, Sites


def test_a_chain_given_sites_matches_dense_algebra(generator):
    slope, scale, strength, shift, path = random.normal(torch.zeros(5, 6).double(), generator)
    slope[0] = 0
    prior = GaussianChain(slope, torch.zeros(6).double(), scale.exp())
    root = prior.from_standard(torch.eye(6).double())
    precision = (root.T @ root).inverse()
    diagonal, coupling = prior.precision()
    assert_close(diagonal, precision.diagonal())
    assert_close(coupling[1:], -precision.diagonal(1))

    posterior = prior.given(Sites(strength.square(), shift))
    dense = Gaussian.from_information(precision + strength.square().diag(), shift)
    assert_close(posterior.log_density(path), dense.log_density(path))
    assert_close(posterior.from_standard(posterior.to_standard(path)), path)
