"""Subjects' latent courses and simulated responses, given their clusters."""

from functools import partial

import numpy as np
import torch
from torch import Generator, Tensor

from bnpts.data.panel import Panel
from bnpts.data.visits import Visits
from bnpts.errors import InputError
from bnpts.gibbs import State
from bnpts.modules.kernels.base import Likelihood
from bnpts.modules.kernels.subjects import Forecaster, Paths
from bnpts.modules.kernels.trajectory.courses import Courses
from bnpts.modules.part import ALLOCATIONS
from bnpts.numerics import random
from bnpts.numerics.student import draw_scale


class CoursePaths(Courses):
    @staticmethod
    def of(likelihood: Likelihood) -> "CoursePaths":
        if not isinstance(likelihood, CoursePaths):
            raise InputError(
                "That is about subjects' latent courses, which only a TrajectoryKernel has. Fit "
                "`recipes.trajectories`."
            )
        return likelihood

    def one_step(self, state: State) -> list[Tensor]:
        """(chain, row, response): the mean and standard deviation given the earlier visits."""
        sequences, kalman, (mean, scale) = self.sequences, self.filter(state), self.own_atoms(state)
        expected = mean + kalman.predict(sequences.pack(state[self.response]) - mean)
        return [sequences.unpack(x) for x in (expected, kalman.variance.sqrt() * scale)]

    def simulate(self, state: State, generator: Generator) -> State:
        dof = self.kernel.dof(state)[:, None].expand_as(state[ALLOCATIONS])
        own = {self.own_scale: draw_scale(dof, self.anchor + 1, generator)}
        y = self._continue(state | own, torch.zeros_like(self.known), generator)[0]
        return {self.response: y, self.products: self.summarise(state | {self.response: y})}

    def draw_course(self, state: State, generator: Generator) -> Tensor:
        """(chain, row, response): the responses without their noise, given the allocations."""
        (mean, scale), y = self.own_atoms(state), self.sequences.pack(state[self.response])
        return self.sequences.unpack(
            mean + self.filter(state).draw_course(y - mean, scale, generator)
        )

    def forecaster(self, visits: Panel) -> Forecaster:
        whole = Visits.of(
            self.rows.then(visits.assign(dict.fromkeys(self.kernel.responses, np.nan)))
        )
        latest = np.bincount(self.visits.subject) - 1
        drawn = whole.position >= latest[whole.subject]
        joined = CoursePaths(self.kernel, whole.panel, self.effects, drawn)
        return partial(joined._paths, torch.from_numpy(np.flatnonzero(drawn)).view(len(latest), -1))

    def _continue(self, state: State, known: Tensor, generator: Generator) -> list[Tensor]:
        """(chain, row, response): responses that keep those `known`, with their one-step laws."""
        sequences, kalman, (mean, scale) = self.sequences, self.filter(state), self.own_atoms(state)
        deviation, known = kalman.variance.sqrt() * scale, sequences.pack(known)
        factor = self.kernel.variation.correlation_factor(state)
        errors, y = deviation * (factor @ random.normal(mean, generator)), sequences.pack(self.y)
        expected = mean + kalman.predict(torch.where(known, y - mean, errors), known)
        return [*map(sequences.unpack, [y.where(known, expected + errors), expected, deviation])]

    def _paths(
        self, rows: Tensor, state: State, allocations: Tensor, generator: Generator
    ) -> Paths:
        """`rows` (subject, step) are the latest visits and those to come."""
        y, means, noise = self._continue(state, self.known, generator)
        course, later = self.draw_course(state | {self.response: y}, generator), rows[:, 1:]
        first = course[:, self.first]
        return Paths(y[:, rows], course[:, rows], first, means[:, later], noise[:, later])
