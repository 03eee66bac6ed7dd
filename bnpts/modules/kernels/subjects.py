"""Kernels that follow each subject from visit to visit."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from torch import Generator, Tensor

from bnpts.data.panel import Panel
from bnpts.data.spacing import Spacing
from bnpts.data.visits import Visits
from bnpts.errors import InputError
from bnpts.gibbs import State
from bnpts.modules.kernels.base import Kernel, Likelihood


class Paths(NamedTuple):
    """Subjects' simulated futures.

    Args:
        values: (chain, subject, step, response), from step 0, the latest visit.
        course: the same without any measurement noise.
        first: (chain, subject, response), the course at the first visit.
        means, noise: the mean and standard deviation of each step after 0, given those before.
    """

    values: Tensor
    course: Tensor
    first: Tensor
    means: Tensor
    noise: Tensor


Forecaster = Callable[[State, Tensor, Generator], Paths]
"""Carries each subject on from a completed state, in components (chain, subject, step)."""


class SubjectKernel(Kernel):
    follows_subjects = True
    spacing: Spacing
    time_unit = 1.0
    """The unit of time that answers use, on the calendar's line."""
    baseline: Sequence[str]
    """The weights' covariates."""
    needed_covariates: Sequence[str]
    """Those that a new subject must have: no usual value can stand for them."""

    def arrange(self, panel: Panel, horizon: int = 0) -> Panel:
        """With missed visits added, and `horizon` more after each subject's last response."""
        return self.with_steps(self.with_baseline(Visits.of(panel)), horizon)

    def with_baseline(self, visits: Visits) -> Visits:
        """With the weights' covariates checked, and on every row."""
        for name in self.baseline:
            fault = "is a baseline covariate of the weights, but changes within a subject"
            visits.panel.refuse(
                name, visits.varies(name), fault, "Use its value at the first visit."
            )
        names = [name for name in self.baseline if name not in self.covariates]
        return visits.fill(names, np.ones(len(visits.panel), bool))

    def with_steps(self, visits: Visits, horizon: int) -> Panel:
        """Visits without a response take the covariates of the one before."""
        visits = self.spacing.complete(visits, self.responses, horizon)
        missed = np.isnan(visits.responses(self.responses)).all(1)
        return visits.fill(sorted({*self.covariates, *self.baseline}), missed).panel


class SubjectLikelihood(Likelihood):
    kernel: SubjectKernel

    @staticmethod
    def of(likelihood: Likelihood) -> "SubjectLikelihood":
        if not isinstance(likelihood, SubjectLikelihood):
            raise InputError(
                "Only a TrajectoryKernel or a VARKernel follows subjects from visit to visit. For "
                "this model, use `forecast`, `fitted` or `distribution`."
            )
        return likelihood

    def forecaster(self, visits: Panel) -> Forecaster:
        """For future `visits`: equally many a subject, in their order."""
        raise NotImplementedError
