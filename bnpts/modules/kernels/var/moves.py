"""The VAR's full conditionals, from sums of squares and products of (y, lag, x)."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import torch
from torch import Generator, Tensor

from bnpts.gibbs import Move, State, Step
from bnpts.modules.effects.regression import joint_root, split_effects
from bnpts.modules.kernels.base import GaussianAtoms
from bnpts.modules.part import ALLOCATIONS, Moves
from bnpts.numerics import random
from bnpts.numerics.gaussian import Gaussian, correlated, inverse, kronecker
from bnpts.numerics.indexing import choose, take
from bnpts.numerics.wishart import InverseWishartLaw

if TYPE_CHECKING:
    from bnpts.modules.kernels.var.kernel import VARKernel


@dataclass(frozen=True)
class VARMoves:
    kernel: "VARKernel"

    def all(self) -> Moves:
        key = self.kernel.key
        imputation = (
            [Step(key("missing responses"), self.impute)] if len(self.kernel.series.gaps) else []
        )
        return [
            *imputation,
            Step(key("dynamics and effects"), self.dynamics),
            Step(key("noise"), self.noise),
            Step(key("base"), self.base, every=4),
            # Only the imputation of a first visit depends on this.
            Step(key("first visit"), self.first_visit, every=1 if imputation else 16),
        ]

    def start(self, state: State, chains: int, generator: Generator) -> State:
        """A pooled fit, and then each atom fitted to one item."""
        kernel = self.kernel
        items = kernel.series.items
        for part in [kernel, *kernel.effects]:
            state = state | part.draw_prior(chains, generator)
        state[kernel.base_mean] = kernel.base.centre.view(1, 1, -1).repeat(chains, 1, 1)
        state[kernel.base_covariance] = kernel.base.matrix.repeat(chains, 1, 1)
        state[ALLOCATIONS] = kernel.series.first.new_zeros(chains, items)
        redraw: Callable[[State, Generator], Move] = partial(self.dynamics, overrelax=False)
        for move in [redraw, self.noise] * 2 + [self.first_visit, self.impute]:
            state |= move(state, generator).updates
        state[kernel.covariance] = state[kernel.covariance] / 4
        picks = (
            random.uniform(kernel.anchor, generator, (chains, kernel.components, 1)) * items
        ).long()
        shares = kernel.anchor.new_zeros(chains, kernel.components, items).scatter(2, picks, 1.0)
        state |= self.atom_law(state, shares).draw(generator)
        # Pooled effects absorb differences between clusters. Under equal weights the clusters
        # survive until the effects have let go.
        for _ in range(10):
            state[ALLOCATIONS] = random.categorical(kernel(state), 1, generator)[0]
            for move in (redraw, self.noise):
                state |= move(state, generator).updates
        sizes = self.kernel.members(state).sum(2)
        return state | {
            kernel.dynamics: take(state[kernel.dynamics], sizes.argsort(dim=1, descending=True))
        }

    def impute(self, state: State, generator: Generator) -> Move:
        return Move(self.kernel.impute(state, generator))

    def atom_law(self, state: State, shares: Tensor) -> GaussianAtoms:
        precision, shift, coupling = self._atom_terms(state, self._totals(state, shares))
        effects = self.kernel.coefficients(state).mT.flatten(1)[:, None, None]
        law = Gaussian.from_information(precision, shift - (coupling * effects).sum(3))
        return GaussianAtoms(self.kernel.dynamics, law, self.kernel.base.centre.shape)

    def dynamics(self, state: State, generator: Generator, overrelax: bool = True) -> Move:
        """The effects with the atoms integrated out (a Schur complement), and then the atoms.

        Lags and effects explain much the same, so each would crawl given the other.
        """
        kernel, (size, width) = self.kernel, self.kernel.base.centre.shape
        x, renew = slice(size + width, None), random.overrelax if overrelax else random.normal
        totals = self._totals(state, self.kernel.members(state))
        precision, shift, coupling = self._atom_terms(state, totals)
        atoms = Gaussian.from_information(precision, shift)
        # Given effects b, an atom's standard noise is `atoms.whiten(atom) + half @ b`.
        half = torch.linalg.solve_triangular(atoms.root, coupling, upper=False).flatten(1, 2)
        effects, updates = kernel.coefficients(state).mT.flatten(1), {}
        white = atoms.whiten(state[kernel.dynamics].flatten(2)).flatten(1)
        white = renew(white + (half * effects[:, None]).sum(2), generator)
        if len(kernel.effects):
            noise, pooled = inverse(state[kernel.covariance]), totals.sum(1)
            prior = joint_root(kernel.effects)
            own = kronecker(noise, pooled[:, x, x]) + prior @ prior.T
            explained = (coupling * atoms.mean[..., None]).sum((1, 2))
            target = (noise @ pooled[:, :size, x]).flatten(1) - explained
            law = Gaussian.from_information(own - half.mT @ half, target)
            effects = law.colour(renew(law.whiten(effects), generator))
            updates = split_effects(kernel.effects, effects)
        dynamics = atoms.colour((white - (half * effects[:, None]).sum(2)).view_as(shift))
        return Move(updates | {kernel.dynamics: dynamics.unflatten(2, (size, width))})

    def noise(self, state: State, generator: Generator) -> Move:
        kernel, contrast = self.kernel, self.kernel.contrast(state)
        squares = (contrast @ self._totals(state, self.kernel.members(state)) @ contrast.mT).sum(1)
        law = InverseWishartLaw(
            kernel.noise.matrix + squares, kernel.noise.degrees + len(kernel.series.later)
        )
        return Move({kernel.covariance: law.draw(generator)})

    def base(self, state: State, generator: Generator) -> Move:
        """The hierarchy given the atoms in use, which alone know the data, and then the others."""
        kernel, used = self.kernel, self.kernel.members(state).amax(2, keepdim=True)
        atoms = state[kernel.dynamics]
        posterior = kernel.base.hierarchy().given(used, used * atoms.flatten(2), used.sum((1, 2)))
        mean, covariance = posterior.draw(len(atoms), generator)
        fresh = (mean + correlated(atoms.flatten(2), covariance, generator)).view_as(atoms)
        atoms = choose(used[..., 0] > 0, atoms, fresh)
        return Move(
            {kernel.base_mean: mean, kernel.base_covariance: covariance, kernel.dynamics: atoms}
        )

    def first_visit(self, state: State, generator: Generator) -> Move:
        first = state[self.kernel.response][:, self.kernel.series.first]
        return Move(self.kernel.first_visit.update(first, len(state[ALLOCATIONS]), generator))

    def _totals(self, state: State, shares: Tensor) -> Tensor:
        """(chain, component, column, column)."""
        products = state[self.kernel.products]
        return (shares @ products.flatten(2).squeeze(0)).unflatten(2, products.shape[2:])

    def _atom_terms(self, state: State, totals: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each atom's precision and shift at zero effects, and its precision with the effects."""
        kernel, (size, width) = self.kernel, self.kernel.base.centre.shape
        noise, prior = (
            inverse(state[name])[:, None] for name in (kernel.covariance, kernel.base_covariance)
        )
        y, lag, x = totals[:, :, size : size + width].tensor_split([size, size + width], 3)
        shift = (noise @ y.mT).flatten(2) + state[kernel.base_mean] @ prior[:, 0]
        return prior + kronecker(noise, lag), shift, kronecker(noise, x)
