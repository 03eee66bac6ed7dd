"""The trajectory kernel."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Generator, Tensor

from bnpts.data.panel import Panel
from bnpts.gibbs import State
from bnpts.modules.effects.base import Effect
from bnpts.modules.kernels.trajectory.moves import Clusters, TrajectoryAtoms, collapse_curves
from bnpts.modules.kernels.trajectory.paths import CoursePaths
from bnpts.modules.kernels.trajectory.priors import Trajectories
from bnpts.modules.kernels.trajectory.walks import VariationWalks, dof_steps
from bnpts.modules.moves.collapsed import Moves
from bnpts.modules.moves.conjugate import collapsed_step
from bnpts.modules.part import ALLOCATIONS
from bnpts.numerics import random


class TrajectoryKernel(Trajectories):
    """Each subject follows a latent course in real time, which its visits measure with noise.

    In cluster k, each response is

        y(t) = curve(t)' beta[k] + effects + scale[k] own (level(t) + noise)

    The subject's level starts from a Normal, and moves by its slope and a Brownian walk. That slope
    starts from a Normal too, and may drift and fade. The subject's `own` scale makes the whole a
    Student t. Time is in years for dates, and counts from the subject's first response. Visits may
    be uneven, repeated or partly observed. With one cluster and `walk=0` it is the mixed model.

    Args:
        curve: a formula, such as "cr(age, df=6)". `elapsed` in it is the time since the subject's
            first response, and is the default: a line.
        within: the column that units are nested in, as eyes are in patients.
        level, slope, walk, drift, noise: the priors of their standard deviations, for all responses
            or one for each. A number fixes one, and 0 leaves the term out. Without a walk there is
            by default no drift and no damping.
        damping: the same for the rate at which a subject's slope fades into its cluster's.
        correlation: the same for that of a subject's level and slope.
        shape: the same for how far the clusters' curves differ, apart from their height.
        dof: the t's degrees of freedom. By default Gamma(2, 0.1), and a Normal for one cluster.
        heterogeneity: about the prior standard deviation of a cluster's log scale, by default 0.5.

    Example:
        Mixture(LogitSticks("age + sex"), TrajectoryKernel(["md", "psd"]), [Regression("iop")])
    """

    def on(self, rows: Panel, effects: Sequence[Effect], blind: bool) -> "TrajectoryLikelihood":
        return TrajectoryLikelihood(self, rows, effects, np.full(len(rows), blind))


class TrajectoryLikelihood(CoursePaths):
    def atom_posterior(self, state: State, responsibilities: Tensor) -> TrajectoryAtoms:
        clusters = Clusters.of(self, state, responsibilities, self.anchor + 1)
        return TrajectoryAtoms(clusters, clusters.typical_scale())

    @property
    def starting_clusters(self) -> tuple[float, float]:
        """Few, since overlapping clusters of subjects are slow to die."""
        return 0.1, 0.4

    def start(self, chains: int, generator: Generator) -> State:
        """A pooled fit of the effects, and then each atom fitted to one subject."""
        kernel, state = self.kernel, self.data()
        for part in [kernel, *self.effects]:
            state |= part.draw_prior(chains, generator)
        state |= kernel.variation.start(chains, generator)
        state |= kernel.dof.start(chains, generator, 3, 30)
        state[self.products] = self.summarise(state)
        for name in (kernel.mean_curve, kernel.coefficients):
            state[name] = torch.zeros_like(state[name])
        state[ALLOCATIONS] = self.first.new_zeros(chains, len(self.first))
        state |= collapse_curves(self, state, generator).draw(state)
        chances = random.uniform(self.anchor, generator, (chains, kernel.components, 1))
        picks = self.members(state).zero_().scatter_(2, (chances * len(self.first)).long(), 1.0)
        return state | self.atom_posterior(state, picks).draw(generator)

    def moves(self) -> Moves:
        key, collapse = self.kernel.key, partial(collapse_curves, self)
        shapes = [scalar for scalar in self.kernel.variation.shapes if scalar.free]
        steps = [replace(collapsed_step(key("shape"), shapes, collapse), every=4)] * bool(shapes)
        steps.append(collapsed_step(key("curves and scales"), [], collapse))
        return [*VariationWalks(self).steps(), *dof_steps(self), *steps]
