"""Whether each effect declares a proper prior, and a design that holds for any rows."""

import numpy as np

from bnpts.models.mixture import Mixture
from bnpts.numerics import random


def check_effects(model: Mixture) -> None:
    """Raise an AssertionError unless the effects of a bound model do both."""
    generator, later = random.seeded(0), np.arange(len(model.rows) // 2, len(model.rows))
    for number, effect in enumerate(model.effects):
        name, pattern = type(effect).__name__, effect.structure.pattern
        if effect.design.size != pattern.shape[0]:
            raise AssertionError(f"{name}'s `design` and `structure` differ in their size.")
        state = effect.draw_prior(20, generator)
        matrix = effect.structure.blocks(effect.precision(state), pattern.shape[0]).numpy()[:, 0]
        scale = np.sqrt(np.abs(matrix.diagonal(axis1=1, axis2=2)))
        matrix = np.nan_to_num(matrix / scale[:, None] / scale[..., None])
        symmetric = np.allclose(matrix, matrix.transpose(0, 2, 1))
        if not (symmetric and np.median(np.linalg.eigvalsh(matrix)[:, 0]) > 1e-13):
            raise AssertionError(f"{name}'s `precision` is not symmetric and positive definite.")
        part = model.on(model.rows.rows(later)).effects[number]
        if not part(state | part.project(state, generator)).allclose(effect(state)[:, later]):
            raise AssertionError(f"{name}'s `attach` gives a row another value among other rows.")
