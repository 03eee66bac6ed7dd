"""The clusters' curves: their design in time, and their prior."""

import numpy as np
import pandas as pd

from bnpts.data.formula import Design, required_columns
from bnpts.data.panel import Panel
from bnpts.data.times import YEAR
from bnpts.data.visits import Visits
from bnpts.errors import InputError

ELAPSED = "elapsed"
"""A curve's name for the time since the subject's first visit."""


class Curve:
    """A formula's terms, rotated to be orthonormal over the fitted visits.

    A cluster's coefficients are in that basis, as departures from the least-squares curve of all
    visits. The first is its height, and the others its shape. So no unit or origin of time matters.
    """

    def __init__(self, formula: str | None) -> None:
        self.formula = ELAPSED if formula is None else formula
        self.columns = required_columns(self.formula)

    def bind(self, visits: Visits, y: np.ndarray) -> np.ndarray:
        """Learn the basis, and the pooled curve of `y` (row, response). Return its residuals."""
        panel = visits.panel
        self.year = 1.0 if panel.timeline.calendar.unit == "number" else YEAR
        self.origin = panel.moments.min() if panel.time in self.columns else None
        self.design = Design.learn(self.formula, self.inputs(visits))
        x = self.design.matrix(self.inputs(visits))
        sizes = np.sqrt(np.square(x).mean(0)) + (x == 0).all(0)
        _, lengths, axes = np.linalg.svd(x / sizes / len(x) ** 0.5, full_matrices=False)
        kept = lengths > 1e-10 * lengths[0]  # a spline may span the intercept
        if not kept.any():
            raise InputError(f"The curve {self.formula!r} is zero at every visit.")
        rotation = axes[kept].T / lengths[kept] / sizes[:, None]
        constant_first = np.column_stack([(x @ rotation).mean(0), np.eye(kept.sum())])
        self.rotation = rotation @ np.linalg.qr(constant_first).Q
        basis = x @ self.rotation
        fits = [np.linalg.lstsq(basis[each == each], each[each == each])[0] for each in y.T]
        self.pooled = np.stack(fits)
        return y - basis @ self.pooled.T

    def elapsed(self, visits: Visits) -> np.ndarray:
        """(row,): in years if the times are dates."""
        moments = visits.panel.moments
        return (moments - moments[visits.first][visits.subject]) / self.year

    def gaps(self, visits: Visits) -> np.ndarray:
        """(row,): the time since the visit before, and at a first visit since the course began."""
        moments = visits.panel.moments
        entry = 0 if self.origin is None else (moments - self.origin).clip(min=0)
        return np.where(visits.position > 0, visits.gaps, entry) / self.year

    def inputs(self, visits: Visits) -> Panel:
        """The rows as the formula reads them, where a date is a year and its fraction."""
        panel = visits.panel
        times = panel.moments / self.year + 1970 * (self.year != 1)
        return panel.assign({str(panel.time): times, ELAPSED: self.elapsed(visits)})

    def basis(self, inputs: Panel) -> np.ndarray:
        """(row, term)."""
        return self.design.matrix(inputs) @ self.rotation

    def axis(self, visits: Visits) -> pd.Series:
        """What to draw it against: the first column that it reads and that moves with time."""
        inputs = Visits(self.inputs(visits), visits.subject, visits.position)
        moving = [x for x in self.columns if x not in self.design.categories]
        name = next((x for x in moving if inputs.varies(x).any()), ELAPSED)
        return pd.Series(inputs.panel.numbers(name), name=name)
