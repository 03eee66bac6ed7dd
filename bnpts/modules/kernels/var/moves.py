"""The VAR's full conditionals, from sums of squares and products of (y, lag, x)."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from torch import Generator, Tensor

from bnpts.gibbs import Move, State, Step
from bnpts.modules.kernels.base import GaussianAtoms
from bnpts.modules.kernels.var.dynamics import Dynamics
from bnpts.modules.kernels.var.transitions import Transitions
from bnpts.modules.moves.collapsed import Moves
from bnpts.modules.part import ALLOCATIONS
from bnpts.numerics import random
from bnpts.numerics.conjugate import InverseWishartLaw, Statistics
from bnpts.numerics.gaussian import Gaussian, correlated, inverse, kronecker, solve
from bnpts.numerics.indexing import choose, take


@dataclass(frozen=True)
class VARMoves:
    data: Transitions

    @property
    def kernel(self) -> Dynamics:
        return self.data.kernel

    def all(self) -> Moves:
        key = self.kernel.key
        imputation = (
            [Step(key("missing responses"), self.impute)] if len(self.data.series.gaps) else []
        )
        return [
            *imputation,
            Step(key("dynamics and effects"), self.dynamics),
            Step(key("noise"), self.noise),
            Step(key("base"), self.base, every=4),
            # Only the imputation of a first visit depends on this.
            Step(key("first visit"), self.first_visit, every=1 if imputation else 16),
        ]

    def start(self, chains: int, generator: Generator) -> State:
        """A pooled fit, and then each atom fitted to one item."""
        kernel, state, items = self.kernel, self.data.data(), self.data.series.items
        for part in [kernel, *self.data.effects]:
            state = state | part.draw_prior(chains, generator)
        state[kernel.base_mean] = kernel.base.centre.view(1, 1, -1).repeat(chains, 1, 1)
        state[kernel.base_covariance] = kernel.base.matrix.repeat(chains, 1, 1)
        state[ALLOCATIONS] = self.data.series.first.new_zeros(chains, items)
        redraw: Callable[[State, Generator], Move] = partial(self.dynamics, overrelax=False)
        for move in [redraw, self.noise] * 2 + [self.first_visit, self.impute]:
            state |= move(state, generator).updates
        state[kernel.covariance] = state[kernel.covariance] / 4
        picks = (
            random.uniform(kernel.anchor, generator, (chains, kernel.components, 1)) * items
        ).long()
        responsibilities = kernel.anchor.new_zeros(chains, kernel.components, items).scatter(
            2, picks, 1.0
        )
        state |= self.atom_posterior(state, responsibilities).draw(generator)
        # The pooled fit's effects absorb differences between clusters. A few sweeps with equal
        # weights keep the clusters occupied while the effects adjust.
        for _ in range(10):
            state[ALLOCATIONS] = random.categorical(self.data(state), 1, generator)[0]
            for move in (redraw, self.noise):
                state |= move(state, generator).updates
        sizes = self.data.members(state).sum(2)
        return state | {
            kernel.dynamics: take(state[kernel.dynamics], sizes.argsort(dim=1, descending=True))
        }

    def impute(self, state: State, generator: Generator) -> Move:
        return Move(self.data.impute(state, generator))

    def atom_posterior(self, state: State, responsibilities: Tensor) -> GaussianAtoms:
        precision, shift, coupling = self._atom_terms(state, self._totals(state, responsibilities))
        effects = self.data.regressions(state).mT.flatten(1)[:, None, None]
        law = Gaussian.from_information(precision, shift - (coupling * effects).sum(3))
        return GaussianAtoms(self.kernel.dynamics, law, self.kernel.base.centre.shape)

    def dynamics(self, state: State, generator: Generator, overrelax: bool = True) -> Move:
        """The effects with the atoms integrated out (a Schur complement), and then the atoms.

        Lags and covariates are nearly collinear, so separate Gibbs steps would mix slowly.
        """
        kernel, (size, width) = self.kernel, self.kernel.base.centre.shape
        x, renew = slice(size + width, None), random.overrelax if overrelax else random.normal
        totals = self._totals(state, self.data.members(state))
        precision, shift, coupling = self._atom_terms(state, totals)
        atoms = Gaussian.from_information(precision, shift)
        # Given effects b, an atom standardises to `atoms.to_standard(atom) + half @ b`.
        half = solve(atoms.factor, coupling).flatten(1, 2)
        effects, updates = self.data.regressions(state).mT.flatten(1), {}
        standard = atoms.to_standard(state[kernel.dynamics].flatten(2)).flatten(1)
        standard = renew(standard + (half * effects[:, None]).sum(2), generator)
        if len(self.data.effects):
            noise, pooled = inverse(state[kernel.covariance]), totals.sum(1)
            own = kronecker(noise, pooled[:, x, x]) + self.data.regressions.precision
            explained = (coupling * atoms.mean[..., None]).sum((1, 2))
            target = (noise @ pooled[:, :size, x]).flatten(1) - explained
            law = Gaussian.from_information(own - half.mT @ half, target)
            effects = law.from_standard(renew(law.to_standard(effects), generator))
            updates = self.data.regressions.entries(effects)
        dynamics = atoms.from_standard((standard - (half * effects[:, None]).sum(2)).view_as(shift))
        return Move(updates | {kernel.dynamics: dynamics.unflatten(2, (size, width))})

    def noise(self, state: State, generator: Generator) -> Move:
        kernel, contrast = self.kernel, self.data.contrast(state)
        squares = (contrast @ self._totals(state, self.data.members(state)) @ contrast.mT).sum(1)
        law = InverseWishartLaw(
            kernel.noise.matrix + squares, kernel.noise.degrees + len(self.data.series.later)
        )
        return Move({kernel.covariance: law.draw(squares.shape[:1], generator)})

    def base(self, state: State, generator: Generator) -> Move:
        """Draw the base's mean and covariance given the occupied atoms, then the empty atoms."""
        kernel, used = self.kernel, self.data.members(state).amax(2, keepdim=True)
        atoms = state[kernel.dynamics]
        prior = kernel.base.hierarchy()
        rows = Statistics.of(used, used * atoms.flatten(2), used.sum((1, 2)), prior.mean)
        posterior = prior.given(rows)
        mean, covariance = posterior.draw((len(atoms),), generator)
        fresh = (mean + correlated(atoms.flatten(2), covariance, generator)).view_as(atoms)
        atoms = choose(used[..., 0] > 0, atoms, fresh)
        return Move(
            {kernel.base_mean: mean, kernel.base_covariance: covariance, kernel.dynamics: atoms}
        )

    def first_visit(self, state: State, generator: Generator) -> Move:
        first = state[self.data.response][:, self.data.series.first]
        return Move(self.kernel.first_visit.update(first, len(state[ALLOCATIONS]), generator))

    def _totals(self, state: State, responsibilities: Tensor) -> Tensor:
        """(chain, component, column, column): each cluster's sums of squares and products."""
        products = state[self.data.products]
        return (responsibilities @ products.flatten(2).squeeze(0)).unflatten(2, products.shape[2:])

    def _atom_terms(self, state: State, totals: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each atom's precision, precision times mean at zero effects, and cross-precision."""
        kernel, (size, width) = self.kernel, self.kernel.base.centre.shape
        noise, prior = (
            inverse(state[name])[:, None] for name in (kernel.covariance, kernel.base_covariance)
        )
        y, lag, x = totals[:, :, size : size + width].tensor_split([size, size + width], 3)
        shift = (noise @ y.mT).flatten(2) + state[kernel.base_mean] @ prior[:, 0]
        return prior + kronecker(noise, lag), shift, kronecker(noise, x)
