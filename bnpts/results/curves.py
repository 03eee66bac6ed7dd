"""The clusters' curves, free of labels."""

import numpy as np
import pandas as pd

from bnpts.modules.kernels.trajectory.paths import CoursePaths
from bnpts.results.draws import Draws
from bnpts.results.partition import Loss, overlaps
from bnpts.results.summary import describe

POINTS = 50


def curves(draws: Draws, loss: Loss, interval: float) -> pd.DataFrame:
    """In each draw, a cluster's curve is the mean of its members' components' curves."""
    subjects, labels = CoursePaths.of(draws.model.likelihood), draws.partition(loss)
    kernel, visits, sizes = subjects.kernel, subjects.visits, np.bincount(labels)
    shares = overlaps(draws.allocations, labels, kernel.components) / sizes
    atoms = draws.for_partitions.parameters[kernel.coefficients].numpy() + kernel.curve.pooled
    inputs, axis, pieces = kernel.curve.inputs(visits), kernel.curve.axis(visits), []
    for cluster, coefficients in enumerate(np.einsum("dkc,dkjp->cdjp", shares, atoms)):
        own = labels[visits.subject] == cluster
        grid = np.unique(np.linspace(axis[own].min(), axis[own].max(), POINTS))
        rows = inputs.rows(np.zeros(len(grid), int))
        usual = {name: inputs.usual(name) for name in kernel.curve.columns}
        values = coefficients @ kernel.curve.basis(rows.assign(usual | {str(axis.name): grid})).T
        keys = pd.MultiIndex.from_product([kernel.responses, grid], names=["response", axis.name])
        figures = describe(values.reshape(len(values), -1), interval)
        table = pd.DataFrame({"cluster": cluster + 1, "items": sizes[cluster]}, range(len(keys)))
        pieces.append(table.join(keys.to_frame(index=False)).assign(**figures))
    return pd.concat(pieces, ignore_index=True)
