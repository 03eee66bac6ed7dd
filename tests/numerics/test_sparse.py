"""The sparse factorisation, against dense algebra."""

import numpy as np
import pytest
import torch
from scipy import sparse

from bnpts.numerics import random
from bnpts.numerics.dissection import colours
from bnpts.numerics.sparse import Elimination
from bnpts.numerics.structure import Structure


def path(size):
    return sparse.diags_array([np.ones(size - 1)] * 2, offsets=[-1, 1])


def lattice(side):
    return sparse.kronsum(path(side), path(side))


def scattered(size):
    graph = sparse.random_array((size, size), density=1.5 / size, random_state=0)
    return graph + graph.T


GRAPHS = {
    "small": lambda: lattice(4),
    "lattice": lambda: lattice(17),
    "paths": lambda: sparse.block_diag([path(size) for size in (2, 5, 40, 150)]),
    "scattered": lambda: scattered(300),
    "complete": lambda: np.ones((110, 110)) - np.eye(110),
}


def structure_of(name):
    graph = sparse.csr_array(GRAPHS[name]())
    return Structure(sparse.diags_array(graph.sum(1)) - graph, sparse.eye_array(graph.shape[0]))


def weights():
    return torch.tensor([[2.0, 0.3], [0.5, 1.0]], dtype=torch.float64)


def dense(structure, precision):
    matrix = precision.new_zeros(len(precision), structure.size, structure.size)
    matrix[:, structure.row, structure.column] = precision
    return matrix


def check(factor, matrix, generator):
    x = random.normal(matrix[..., 0], generator)
    standard, product = factor.to_standard(x), (matrix @ x[..., None])[..., 0]
    torch.testing.assert_close(2 * factor.log_determinant(), matrix.logdet())
    torch.testing.assert_close(factor.from_standard(standard), x)
    torch.testing.assert_close(factor.solve(product), standard)
    torch.testing.assert_close(standard.square().sum(1), (x * product).sum(1))


@pytest.mark.parametrize("name", GRAPHS)
def test_a_factor_is_the_dense_one(name, generator):
    structure = structure_of(name)
    precision = structure(*weights())
    check(structure.factorise(precision), dense(structure, precision), generator)


def test_tiers_and_a_dense_border(generator):
    """Five shared variables, 144 areas, and a path of 40 times in each."""
    cells = sparse.kron(sparse.eye_array(144), np.ones((40, 1)), "csr")[:800]
    shared = sparse.random_array((800, 5), density=0.3, random_state=0)
    design = sparse.hstack([shared, cells, sparse.eye_array(800)])
    paths = sparse.kron(sparse.eye_array(20), path(40))
    graph = sparse.block_diag([np.zeros((5, 5)), lattice(12), paths])
    structure = Structure(design.T @ design, 5 * sparse.eye_array(949) - graph)
    precision = structure(*weights())
    elimination = Elimination(structure.pattern, [np.arange(149, 949), np.arange(5, 149)])
    positions = torch.from_numpy(elimination.position(*structure.pattern.nonzero()))
    check(elimination([positions], [precision]), dense(structure, precision), generator)


def test_the_log_determinant_has_its_gradient():
    structure = structure_of("lattice")

    def log_determinant(weights):
        return structure.factorise(structure(*weights)).log_determinant()

    assert torch.autograd.gradcheck(log_determinant, weights().requires_grad_())


def test_storage_grows_little_faster_than_a_map():
    small, large = (
        Elimination(sparse.csr_array(lattice(n) + sparse.eye_array(n * n)), [np.arange(n * n)])
        for n in (18, 57)
    )
    assert large.entries < 25 * small.entries


def test_decoupled_draws_keep_the_law(generator):
    matrix = np.array([[2.0, -0.9, 0.5], [-0.9, 1.5, 0.0], [0.5, 0.0, 1.0]])
    structure, one = Structure(matrix), torch.ones(200_000, dtype=torch.float64)
    precision, x = structure(one), torch.zeros(200_000, 3, dtype=torch.float64)
    for _ in range(25):
        mean, diagonal = structure.decouple(precision, x, generator)
        x = mean + random.normal(x, generator) * diagonal.rsqrt()
    assert x.T.cov().numpy() == pytest.approx(np.linalg.inv(matrix), abs=0.02)


def test_neighbours_differ_in_colour():
    graph = sparse.csr_array(GRAPHS["scattered"]())
    graph.setdiag(0)
    row, column = graph.nonzero()
    assert (colours(graph)[row] != colours(graph)[column]).all()
    assert colours(sparse.csr_array(path(9) + sparse.eye_array(9))).max() == 1
