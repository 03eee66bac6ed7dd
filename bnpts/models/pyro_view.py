"""A bound mixture as a Pyro model, from its modules' own log densities."""

import math
from collections.abc import Callable
from typing import Any, ClassVar

import pyro
import torch
from pyro.distributions import TorchDistribution
from torch import Tensor
from torch.distributions import constraints

from bnpts.gibbs import State
from bnpts.modules.kernels.base import Likelihood
from bnpts.modules.kernels.intervals import ENDLESS
from bnpts.modules.part import ALLOCATIONS, Part
from bnpts.modules.scalar import scalars_of


class PyroModel:
    """Calling it samples each parameter under its name in the state, and returns them.

    The sites are flat, and one factor holds the joint density, with the allocations and any
    `Grid` hyperparameters summed out. A covariance is sampled as `<name>_root`: its Cholesky
    factor's lower triangle, with the log of the diagonal.
    """

    def __init__(
        self,
        parts: list[Part],
        likelihood: Likelihood,
        log_likelihood: Callable[[State], Tensor],
        start: State,
    ) -> None:
        self.parts, self.likelihood, self.log_likelihood = parts, likelihood, log_likelihood
        scalars = [scalar for part in parts for scalar in scalars_of(part)]
        self.start, self.given = start, {x.entry: x.points() for x in scalars if not x.continuous}
        known = {ALLOCATIONS, *likelihood.entries, *self.given}
        self.supports: dict[str, constraints.Constraint] = {
            x: constraints.real for x in start if x not in known
        }
        self.supports |= {scalar.entry: scalar.support for scalar in scalars if scalar.continuous}
        self.supports |= {name: x for part in parts for name, x in part.supports.items()}
        self.latent = _latent_responses(likelihood)

    def __call__(self) -> State:
        values, log_jacobian = {}, self.likelihood.anchor
        for name, support in self.supports.items():
            start = self.start[name][0]
            if isinstance(support, type(constraints.positive_definite)):
                values[name], volume = _covariance(name, start)
                log_jacobian = log_jacobian + volume
            else:
                values[name] = _site(name, start, support)
        for name, (cells, support) in self.latent.items():
            values[name] = _site(name, self.likelihood.values(self.start)[0, cells], support)
        pyro.factor("log_joint", self.log_joint(values) + log_jacobian)
        return values

    def log_joint(self, values: State) -> Tensor:
        """Of the data and of `values`, which have no chain axis."""
        rows = self.likelihood
        grids = torch.meshgrid(*self.given.values(), indexing="ij") if self.given else ()
        state = {name: grid.flatten() for name, grid in zip(self.given, grids, strict=True)}
        points = math.prod(map(len, self.given.values()))
        state |= {name: x.expand(points, *x.shape) for name, x in values.items()} | rows.data()
        for name, (cells, _) in self.latent.items():
            state |= rows.with_values(rows.values(state).masked_scatter(cells, values[name]))
        log_joint = self.log_likelihood(state).sum(1) + rows.log_given(state)
        return sum((part.log_prior(state) for part in self.parts), log_joint).logsumexp(0)


def _latent_responses(rows: Likelihood) -> dict[str, tuple[Tensor, constraints.Constraint]]:
    """By site, the (row, response) cells that are not known exactly, and where they may lie."""
    lower, upper = rows.bounds().unbind(2)
    low, high = lower == -ENDLESS, upper == ENDLESS
    within = lower.isfinite() & ~low & ~high
    sites = {
        "missing_responses": (rows.unknown | (low & high), constraints.real),
        "responses_within": (within, constraints.interval(lower[within], upper[within])),
        "responses_below": (low & ~high, constraints.less_than(upper[low & ~high])),
        "responses_above": (high & ~low, constraints.greater_than(lower[high & ~low])),
    }
    return {name: site for name, site in sites.items() if site[0].any()}


class _Flat(TorchDistribution):
    """Its samples are the sampler's own starting value, near which NUTS and guides then begin."""

    arg_constraints: ClassVar[dict[str, Any]] = {}

    def __init__(self, start: Tensor, support: constraints.Constraint) -> None:
        self.start, self._support = start, constraints.independent(support, start.ndim)
        super().__init__(event_shape=start.shape, validate_args=False)

    @property
    def support(self) -> constraints.Constraint:
        return self._support

    def sample(self, sample_shape: Any = ()) -> Tensor:
        return self.start.expand((*sample_shape, *self.start.shape)).clone()

    def log_prob(self, value: Tensor) -> Tensor:
        return value.new_zeros(value.shape[: value.ndim - self.start.ndim])


def _site(name: str, start: Tensor, support: constraints.Constraint) -> Tensor:
    return pyro.sample(name, _Flat(start, support)) if start.numel() else start


def _covariance(name: str, start: Tensor) -> tuple[Tensor, Tensor]:
    """Covariances (..., size, size), and the log Jacobian of their site."""
    size, root = start.shape[-1], torch.linalg.cholesky(start)
    rows, columns = torch.tril_indices(size, size, device=start.device)
    diagonal, entries = rows == columns, root[..., rows, columns]
    free = _site(f"{name}_root", torch.where(diagonal, entries.log(), entries), constraints.real)
    root = torch.zeros_like(start)
    root[..., rows, columns] = torch.where(diagonal, (free * diagonal).exp(), free)
    volume = ((size + 1 - rows[diagonal]) * free[..., diagonal] + math.log(2)).sum()
    return pyro.deterministic(name, root @ root.mT), volume
