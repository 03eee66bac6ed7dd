"""The VAR's full conditionals, from sums of squares and products of (y, lag, x)."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from torch import Generator, Tensor

from bnpts.gibbs import Move, State, Step, metropolis
from bnpts.modules.kernels.base import AtomLaw, GaussianAtoms
from bnpts.modules.kernels.var.dynamics import Dynamics
from bnpts.modules.kernels.var.priors import GammaLaw
from bnpts.modules.kernels.var.transitions import Transitions
from bnpts.modules.moves.collapsed import Moves
from bnpts.modules.part import ALLOCATIONS
from bnpts.numerics import random
from bnpts.numerics.conjugate import InverseWishartLaw, Statistics
from bnpts.numerics.gaussian import Gaussian, correlated, inverse, kronecker, solve
from bnpts.numerics.indexing import choose, take


@dataclass(frozen=True)
class NoisyAtoms:
    """A Gamma `law` for the precision factors `name`, and the law of the dynamics given them."""

    name: str
    law: GammaLaw
    dynamics: Callable[[Tensor], GaussianAtoms]

    def draw(self, generator: Generator) -> State:
        factors = self.law.draw(self.law.rate.shape, generator)
        return {self.name: factors} | self.dynamics(factors).draw(generator)

    def log_density(self, atoms: State) -> Tensor:
        factors = atoms[self.name]
        return self.law.log_density(factors) + self.dynamics(factors).log_density(atoms)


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
            *[Step(key("precision factors"), self.factors)] * self.kernel.own_noise,
            Step(key("base"), self.base, every=4),
            # Only the imputation of a first visit depends on this.
            Step(key("first visit"), self.first_visit, every=1 if imputation else 16),
        ]

    def start(self, chains: int, generator: Generator) -> State:
        """A pooled fit, and then each atom fitted to one item."""
        kernel, state, items = self.kernel, self.data.data(), self.data.series.items
        for part in [kernel, *self.data.effects]:
            state = state | part.draw_prior(chains, generator)
        spread = kernel.base.matrix / (kernel.base.degrees if kernel.default_base else 1)
        state[kernel.base_mean] = kernel.base.centre.view(1, 1, -1).repeat(chains, 1, 1)
        state[kernel.base_covariance] = spread.repeat(chains, 1, 1)
        if kernel.own_noise:  # held at 1, or one noisy cluster could take in several groups
            state[kernel.factor] = state[kernel.factor].new_ones(chains, kernel.components)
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
        totals = self._totals(state, responsibilities)
        state |= self._dynamics_law(state, totals, kernel.factors(state)).draw(generator)
        # The pooled fit's effects absorb differences between clusters. A few sweeps with equal
        # weights keep the clusters occupied while the effects adjust.
        for _ in range(10):
            state[ALLOCATIONS] = random.categorical(self.data(state), 1, generator)[0]
            for move in (redraw, self.noise):
                state |= move(state, generator).updates
        order = self.data.members(state).sum(2).argsort(dim=1, descending=True)
        return state | {name: take(state[name], order) for name in kernel.atoms}

    def impute(self, state: State, generator: Generator) -> Move:
        return Move(self.data.impute(state, generator))

    def atom_posterior(self, state: State, responsibilities: Tensor) -> AtomLaw:
        """Exact for the dynamics. The factors' law is that given a point estimate of those."""
        kernel, totals = self.kernel, self._totals(state, responsibilities)
        dynamics = partial(self._dynamics_law, state, totals)
        ones = totals.new_ones(totals.shape[:2])
        if not kernel.own_noise:
            return dynamics(ones)
        factors = ones
        for _ in range(3):
            estimate = dynamics(factors).law.mean.unflatten(2, kernel.base.centre.shape)
            trial = state | {kernel.dynamics: estimate, kernel.factor: ones}
            law = self._factor_law(trial, responsibilities, totals)
            factors = law.shape / law.rate
        return NoisyAtoms(kernel.factor, law, dynamics)

    def dynamics(self, state: State, generator: Generator, overrelax: bool = True) -> Move:
        """The effects with the atoms integrated out (a Schur complement), and then the atoms.

        Lags and covariates are nearly collinear, so separate Gibbs steps would mix slowly.
        """
        kernel, (size, width) = self.kernel, self.kernel.base.centre.shape
        x, renew = slice(size + width, None), random.overrelax if overrelax else random.normal
        totals = self._totals(state, self.data.members(state))
        totals = totals * kernel.factors(state)[..., None, None]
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

    def factors(self, state: State, generator: Generator) -> Move:
        """Rescale Sigma and the occupied clusters' factors together, and then draw all factors.

        The likelihood sees only their ratio, so Gibbs steps alone would hardly change their scale.
        """
        kernel, members, size = self.kernel, self.data.members(state), len(self.kernel.responses)
        used, prior, noise = members.amax(2), kernel.factor_prior(), kernel.noise()
        curvature = prior.shape * used.sum(1) + noise.dof * size / 2
        log_scale = 2.4 * curvature.rsqrt() * random.normal(curvature, generator)
        covariance, factors = state[kernel.covariance], state[kernel.factor]
        scale = log_scale.exp()[:, None]
        proposal = {
            kernel.covariance: scale[..., None] * covariance,
            kernel.factor: scale * factors,
        }
        gains = prior.log_density(proposal[kernel.factor]) - prior.log_density(factors)
        gain = noise.log_density(proposal[kernel.covariance]) - noise.log_density(covariance)
        log_jacobian = (used.sum(1) + size * (size + 1) / 2) * log_scale
        move = metropolis(state, proposal, gain + (gains * used).sum(1) + log_jacobian, generator)
        law = self._factor_law(state | move.updates, members, self._totals(state, members))
        drawn = {kernel.factor: law.draw(factors.shape, generator)}
        return Move(move.updates | drawn, move.statistics)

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

    def _dynamics_law(self, state: State, totals: Tensor, factors: Tensor) -> GaussianAtoms:
        precision, shift, coupling = self._atom_terms(state, totals * factors[..., None, None])
        effects = self.data.regressions(state).mT.flatten(1)[:, None, None]
        law = Gaussian.from_information(precision, shift - (coupling * effects).sum(3))
        return GaussianAtoms(self.kernel.dynamics, law, self.kernel.base.centre.shape)

    def _factor_law(self, state: State, responsibilities: Tensor, totals: Tensor) -> GammaLaw:
        """The factors' full conditional."""
        kernel, contrast = self.kernel, self.data.contrast(state)
        precision = inverse(state[kernel.covariance])[:, None]
        squares = (precision * (contrast @ totals @ contrast.mT)).sum((2, 3))
        cells = responsibilities @ self.data.series.transitions * len(kernel.responses)
        return kernel.factor_prior().given(cells, squares / state[kernel.factor])

    def _atom_terms(self, state: State, totals: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each atom's precision, precision times mean at zero effects, and cross-precision."""
        kernel, (size, width) = self.kernel, self.kernel.base.centre.shape
        noise, prior = (
            inverse(state[name])[:, None] for name in (kernel.covariance, kernel.base_covariance)
        )
        y, lag, x = totals[:, :, size : size + width].tensor_split([size, size + width], 3)
        shift = (noise @ y.mT).flatten(2) + state[kernel.base_mean] @ prior[:, 0]
        return prior + kronecker(noise, lag), shift, kronecker(noise, x)
