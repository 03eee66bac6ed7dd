"""Kernels that follow each subject from visit to visit."""

from collections.abc import Sequence
from typing import NamedTuple

from torch import Generator, Tensor

from bnpts.data.panel import Panel
from bnpts.data.spacing import Spacing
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


class SubjectKernel(Kernel):
    follows_subjects = True
    spacing: Spacing
    constant_covariates: Sequence[str]
    """Those that a new subject must have, since they never change within one."""

    def arrange(self, panel: Panel, horizon: int = 0) -> Panel:
        """With missed visits added, and `horizon` more after each subject's last response."""
        raise NotImplementedError


class SubjectLikelihood(Likelihood):
    kernel: SubjectKernel

    @staticmethod
    def of(likelihood: Likelihood) -> "SubjectLikelihood":
        if not isinstance(likelihood, SubjectLikelihood):
            raise InputError(
                "Only a VARKernel follows subjects from visit to visit. For this model, use "
                "`forecast`, `fitted` or `distribution`."
            )
        return likelihood

    def future(self, visits: Panel) -> Tensor:
        """What `forecast` needs of future `visits`: equally many a subject, in their order."""
        raise NotImplementedError

    def forecast(
        self, state: State, future: Tensor, allocations: Tensor, generator: Generator
    ) -> Paths:
        """Carry each subject on from a completed `state`, in components (chain, subject, step)."""
        raise NotImplementedError
