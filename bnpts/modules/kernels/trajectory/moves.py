"""The clusters' curves and scales, and the effects, from each cluster's sums of products."""

from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Generator, Tensor
from torch.nn.functional import pad

from bnpts.gibbs import State
from bnpts.modules.kernels.trajectory.courses import Courses
from bnpts.modules.moves.conjugate import Collapsed
from bnpts.modules.moves.newton import Expansion, newton_update
from bnpts.numerics import random
from bnpts.numerics.gaussian import Gaussian, log_diagonal, solve
from bnpts.numerics.student import draw_scale, log_scale

MODE_ROUNDS = 3


@dataclass(frozen=True)
class Clusters:
    """What some subjects say of each component's atom. As a whole, it is a law for the atoms.

    Args:
        totals: (chain, component, response, column, response, column).
        dof: (chain, component, response), the number of cells plus the prior's.
    """

    data: Courses
    state: State
    totals: Tensor
    dof: Tensor

    @classmethod
    def of(
        cls, data: Courses, state: State, responsibilities: Tensor, weights: Tensor
    ) -> "Clusters":
        """`weights` are the precisions of the subjects' own scales."""
        shape = (data.y.shape[2], 1 + data.basis.shape[1] + data.regressions.x.shape[1]) * 2
        totals = ((responsibilities * weights) @ state[data.products])[..., :-1].unflatten(2, shape)
        return cls(data, state, totals, responsibilities @ data.counts + data.kernel.scale_dof)

    @cached_property
    def prior(self) -> Tensor:
        """(chain, 1, coefficient): the precision of the curves about their `mean`."""
        return self.data.kernel.curve_deviations(self.state).pow(-2).flatten(2)

    @property
    def mean(self) -> Tensor:
        return self.state[self.data.kernel.mean_curve].flatten(2)

    def blocks(self, scale: Tensor) -> tuple[Tensor, ...]:
        """Given the scales: the products of curves (c), effects (x) and responses (y).

        Returns:
            cc, cx, cy, xx and xy, each (chain, component, ...).
        """
        weights = (scale[..., None] * scale[:, :, None]).reciprocal()
        totals, terms = self.totals * weights[:, :, :, None, :, None], self.data.basis.shape[1]
        c, x, y = slice(1, 1 + terms), slice(1 + terms, None), slice(1)
        pairs = (c, c), (c, x), (c, y), (x, x), (x, y)
        cc, cx, cy, xx, xy = (totals[:, :, :, a, :, b].flatten(4).flatten(2, 3) for a, b in pairs)
        return cc, cx, cy.sum(3), xx, xy.sum(3)

    def curves(self, scale: Tensor) -> Gaussian:
        """Their full conditional, flattened."""
        cc, cx, cy, _, _ = self.blocks(scale)
        effects = self.data.regressions(self.state).mT.flatten(1)[:, None, None]
        shift = cy - (cx * effects).sum(3) + self.prior * self.mean
        return Gaussian.from_information(cc + self.prior.diag_embed(), shift)

    def squares(self, curves: Tensor) -> Tensor:
        """(chain, component, response, response): the residuals' products, with the prior's."""
        kernel = self.data.kernel
        contrast = self.data.contrast(self.state | {kernel.coefficients: curves})
        half = (self.totals * contrast[:, :, None, None]).sum(5)
        prior = kernel.scale_dof.expand(contrast.shape[2]).diag()
        return (half * contrast[..., None]).sum(3) + prior

    def typical_scale(self) -> Tensor:
        """Near the scales' mode, given the curves' mean at scales of 1."""
        curves = self.curves(torch.ones_like(self.dof)).mean
        squares = self.squares(curves.unflatten(2, (self.dof.shape[2], -1)))
        own = squares.diagonal(dim1=2, dim2=3)
        inverse = (self.dof / own).sqrt()
        for _ in range(
            MODE_ROUNDS * (own.shape[2] > 1)
        ):  # each given the others solves a quadratic
            others = (squares * inverse[:, :, None]).sum(3) - own * inverse
            inverse = ((others.square() + 4 * own * self.dof).sqrt() - others) / (2 * own)
        return inverse.reciprocal()


@dataclass(frozen=True)
class TrajectoryAtoms:
    """Scales near their posterior, and the curves' exact law given those."""

    clusters: Clusters
    typical: Tensor

    def draw(self, generator: Generator) -> State:
        kernel = self.clusters.data.kernel
        scale = draw_scale(self.clusters.dof, self.typical, generator)
        curves = self.clusters.curves(scale).draw(generator).unflatten(2, (scale.shape[2], -1))
        return {kernel.coefficients: curves, kernel.factor: scale}

    def log_density(self, atoms: State) -> Tensor:
        curves, scale = (atoms[name] for name in self.clusters.data.kernel.atoms)
        given = self.clusters.curves(scale).log_density(curves.flatten(2))
        return given + log_scale(scale, self.clusters.dof, self.typical).sum(2)


def collapse_curves(data: Courses, state: State, generator: Generator) -> Collapsed:
    """The curves' prior is judged with them integrated out, and then they are drawn."""
    weights = data.impute(state, generator)[data.own_scale].pow(-2)[:, None]
    clusters = Clusters.of(data, state, data.members(state), weights)

    def log_evidence(trial: State) -> Tensor:
        own = replace(clusters, state=trial)
        law = own.curves(state[data.kernel.factor])
        terms = law.to_standard(data.anchor).square() + own.prior.log() - own.prior * own.mean**2
        return (terms.sum(2) / 2 - log_diagonal(law.factor)).sum(1)

    return Collapsed(log_evidence, lambda trial: _draw(replace(clusters, state=trial), generator))


def _draw(clusters: Clusters, generator: Generator) -> State:
    """Effects and the mean curve, with the curves integrated out. Then those, then the scales."""
    data, state = clusters.data, clusters.state
    kernel, scale, prior = data.kernel, state[data.kernel.factor], clusters.prior.diag_embed()
    cc, cx, cy, xx, xy = clusters.blocks(scale)
    law, size, shape = Gaussian.from_information(cc + prior, cy), cy.shape[2], (scale.shape[2], -1)
    coupling = torch.cat([cx, -prior.expand_as(cc)], 3)
    half = solve(law.factor, coupling)
    vague = kernel.height.pow(-2)[:, None].expand(kernel.curve.pooled.shape).flatten().diag()
    own = pad(xx.sum(1) + data.regressions.precision, (0, size, 0, size))
    own[:, -size:, -size:] = cc.shape[1] * prior[:, 0] + vague
    shift = pad(xy, (0, size)) - (coupling * law.mean[..., None]).sum(2)
    shared = Gaussian.from_information(own - (half.mT @ half).sum(1), shift.sum(1)).draw(generator)
    updates = data.regressions.entries(shared[:, :-size]) if len(data.effects) else {}
    updates[kernel.mean_curve] = shared[:, None, -size:].unflatten(2, shape)
    standard = random.normal(cy, generator) - (half * shared[:, None, None]).sum(3)
    curves = law.from_standard(standard).unflatten(2, shape)
    squares = replace(clusters, state=state | updates).squares(curves)

    def expand(logs: Tensor) -> Expansion:
        inverse = (-logs).exp()
        terms = squares * inverse[..., None] * inverse[:, :, None]
        log_density = -(clusters.dof * logs).sum(2) - terms.sum((2, 3)) / 2
        return Expansion(
            log_density, terms.sum(3) - clusters.dof, terms + clusters.dof.diag_embed()
        )

    logs, _ = newton_update(scale.log(), expand, generator)
    return updates | {kernel.coefficients: curves, kernel.factor: logs.exp()}
