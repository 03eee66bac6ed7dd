"""The VAR's parameters and priors, and the arrangement of a table into visits."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd
import torch
from torch import Generator, Tensor
from torch.distributions import constraints

from bnpts.data.panel import Panel
from bnpts.data.spacing import Spacing
from bnpts.data.visits import Visits
from bnpts.errors import InputError, listing
from bnpts.gibbs import State
from bnpts.modules.effects.base import Effect, Scale
from bnpts.modules.effects.regression import Regressions
from bnpts.modules.kernels.subjects import SubjectKernel
from bnpts.modules.kernels.var.first_visit import FirstVisit
from bnpts.modules.kernels.var.priors import GammaLaw, InverseWishart, NormalInverseWishart
from bnpts.modules.part import Variable
from bnpts.modules.weights.base import Weights
from bnpts.numerics import random
from bnpts.numerics.gaussian import Gaussian, cholesky, inverse

MAX_LAGS = 12
HELD_DOF = 10_000
"""The default base's: it holds the atoms' spread at its scale, so their tails are Normal."""
FACTOR_SHAPE = 1.0
"""The shape and the rate of the Gamma prior on a cluster's precision factor."""


class Dynamics(SubjectKernel):
    sweeps_per_draw = 8  # a sweep is cheap, and real panels' clusters change slowly

    def __init__(
        self,
        responses: Sequence[str] | str,
        base: NormalInverseWishart | None = None,
        noise: InverseWishart | None = None,
        lags: int = 1,
        intercept: bool = False,
        name: str | None = None,
        uneven: Literal["refuse", "consecutive"] = "refuse",
    ) -> None:
        super().__init__(name)
        self.responses = [responses] if isinstance(responses, str) else list(responses)
        if not 0 < len(self.responses) == len(set(self.responses)):
            raise InputError(f"VARKernel needs distinct response columns, not {responses!r}.")
        self.default_base = base is None
        self.base = base or NormalInverseWishart(dof=HELD_DOF)
        self.noise = noise or InverseWishart()
        if (type(self.base), type(self.noise)) != (NormalInverseWishart, InverseWishart):
            raise InputError(
                "VARKernel's `base` is a NormalInverseWishart, its `noise` an InverseWishart."
            )
        if lags not in range(1, MAX_LAGS + 1):
            raise InputError(f"VARKernel's `lags` is from 1 to {MAX_LAGS}, not {lags!r}.")
        if uneven not in ("refuse", "consecutive"):
            raise InputError(f"VARKernel's `uneven` is 'refuse' or 'consecutive', not {uneven!r}.")
        self.consecutive = uneven == "consecutive"
        self.lags, self.intercept, self.first_visit = int(lags), bool(intercept), FirstVisit(name)
        self.dynamics, self.covariance = self.key("dynamics"), self.key("noise_covariance")
        self.base_mean, self.base_covariance = self.key("base_mean"), self.key("base_covariance")
        self.factor = self.key("precision_factor")

    def assemble(self, weights: Weights, effects: Sequence[Effect]) -> None:
        Regressions.check(effects, "A VAR")
        self.allocates_subjects, self.baseline = not weights.moves_in_time, weights.covariates
        self.covariates = sorted({name for effect in effects for name in effect.covariates})
        # Were the noise shared, only a cluster's dynamics could account for one bad value.
        self.own_noise = self.default_base and weights.truncation > 1
        factors = [self.factor] * self.own_noise
        matrices = self.covariance, self.base_covariance, self.first_visit.covariance
        self.atoms = [self.dynamics, *factors]
        self.supports = dict.fromkeys(matrices, constraints.positive_definite)
        self.supports |= dict.fromkeys(factors, constraints.positive)

    def bind(self, panel: Panel, effects: Sequence[Effect]) -> Panel:
        visits = Visits.of(panel)
        self.spacing = Spacing.of(visits, self.consecutive)
        if not self.allocates_subjects and (step := panel.timeline.step):
            # Future visits need weights, which lie on the table's own grid.
            self.spacing = replace(
                self.spacing, step=step * max(1, round(self.spacing.step / step))
            )
        rows = self.arrange(panel)
        visits = Visits.of(rows)
        y = pd.DataFrame(visits.responses(self.responses))
        if empty := [
            name for name, count in zip(self.responses, y.count(), strict=True) if not count
        ]:
            raise InputError(f"Column {listing(empty)} has no values to fit.")
        if not visits.position.any():
            raise InputError("No subject has a response after its first visit.")
        variances = y.var(ddof=0).replace(0, 1).to_numpy()
        # The median ignores the large steps of explosive subjects, which are not noise.
        steps = y.diff()[visits.position > 0].abs().replace(0, np.nan).median().to_numpy()
        changes = np.where(np.isnan(steps), variances, steps**2)
        # With factors, the prior also sets the noise of a new cluster, so it must not be too low.
        self.noise.resolve(changes if self.own_noise else 0.1 * changes)
        self.means = y.mean().to_numpy()
        squares = variances + self.means**2
        # Where subjects hardly move, a small jump could pass for dynamics. So by default clusters
        # differ by half a step, within 0.1 to 0.2 of the responses' standard deviations.
        narrowed = np.clip(changes * (0.5 / 0.2) ** 2, variances / 4, variances)
        reach = narrowed if self.default_base else variances
        self.base.resolve_atoms(reach, np.append(np.tile(squares, self.lags), [1] * self.intercept))
        scale = Scale(
            self.responses, np.sqrt(variances), None if self.intercept else np.sqrt(squares)
        )
        for effect in effects:
            effect.bind(rows, np.ones(len(rows), bool), scale)
        constant = [name for name in self.covariates if not visits.varies(name).any()]
        first = y.iloc[visits.first]
        spread = first.var(ddof=0).replace(0, np.nan).fillna(pd.Series(variances)).to_numpy()
        self.needed_covariates = columns = sorted({*self.baseline, *constant})
        self.first_visit.bind(
            rows.rows(visits.first), columns, first.mean().fillna(y.mean()).to_numpy(), spread
        )
        return rows

    def atom_values(self, state: State) -> State:
        lags = ["last", *(f"lag {lag} of" for lag in range(2, self.lags + 1))]
        columns = [f"on {lag} {name}" for lag in lags for name in self.responses]
        pairs = itertools.product(self.responses, columns + ["intercept"] * self.intercept)
        names, values = list(map(" ".join, pairs)), state[self.dynamics].flatten(2)
        if self.own_noise:
            names += [f"{name} noise sd" for name in self.responses]
            values = torch.cat([values, self.noise_sd(state)], 2)
        return dict(zip(names, values.unbind(2), strict=True))

    def factors(self, state: State) -> Tensor:
        """(chain, component): each cluster's noise covariance is Sigma over this."""
        dynamics = state[self.dynamics]
        return state[self.factor] if self.own_noise else dynamics.new_ones(dynamics.shape[:2])

    def noise_sd(self, state: State) -> Tensor:
        """(chain, component, response)."""
        variances = state[self.covariance].diagonal(dim1=1, dim2=2)
        return (variances[:, None] / self.factors(state)[..., None]).sqrt()

    def factor_prior(self) -> GammaLaw:
        return GammaLaw(self.anchor + FACTOR_SHAPE, self.anchor + FACTOR_SHAPE)

    def atom_prior(self, state: State) -> Gaussian:
        factor = cholesky(inverse(state[self.base_covariance]))
        return Gaussian(state[self.base_mean], factor[:, None])

    def draw_prior(self, chains: int, generator: Generator) -> State:
        mean, covariance = self.base.hierarchy().draw((chains,), generator)
        state = {self.base_mean: mean, self.base_covariance: covariance}
        noise = random.normal(mean, generator, (chains, self.components, mean.shape[-1]))
        state[self.dynamics] = (
            self.atom_prior(state).from_standard(noise).unflatten(2, self.base.centre.shape)
        )
        state[self.covariance] = self.noise().draw((chains,), generator)
        if self.own_noise:
            state[self.factor] = self.factor_prior().draw(noise.shape[:2], generator)
        return state | self.first_visit.draw_prior(chains, generator)

    def log_base(self, state: State) -> Tensor:
        log_density = self.atom_prior(state).log_density(state[self.dynamics].flatten(2))
        if self.own_noise:
            return log_density + self.factor_prior().log_density(state[self.factor])
        return log_density

    def log_prior(self, state: State) -> Tensor:
        base = self.base.hierarchy().log_density(state[self.base_mean], state[self.base_covariance])
        noise = self.noise().log_density(state[self.covariance])
        return base + noise + self.log_base(state).sum(1) + self.first_visit.log_prior(state)

    def variables(self) -> list[Variable]:
        axes = dict.fromkeys(["response", "response_2"], self.responses)
        return [Variable(self.covariance, dict(axes), symmetric=True)]

    def priors(self) -> dict[str, str]:
        priors = {self.dynamics: str(self.base), self.covariance: str(self.noise)}
        factor = {self.factor: f"Gamma({FACTOR_SHAPE:g}, {FACTOR_SHAPE:g})"}
        return priors | factor if self.own_noise else priors
