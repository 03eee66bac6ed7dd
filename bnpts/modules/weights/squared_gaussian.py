"""DeYoreo and Kottas's squared Gaussian sticks."""

from functools import partial

import torch
from torch import Generator, Tensor
from torch.distributions import Gamma, Uniform
from torch.nn.functional import pad

from bnpts.gibbs import Move, State, Step, Tuned, metropolis
from bnpts.modules.moves.collapsed import Moves
from bnpts.modules.scalar import Prior, Scalar
from bnpts.modules.weights.base import Truncation, stick_counts
from bnpts.modules.weights.markov_sticks import MarkovSticks
from bnpts.numerics import random
from bnpts.numerics.indexing import choose
from bnpts.numerics.logspace import log1mexp
from bnpts.numerics.markov import GaussianChain


class SquaredGaussianSticks(MarkovSticks):
    """`1 - xi[t] = exp(-(zeta^2 + eta[t]^2) / (2 alpha))`, with eta a unit-variance AR(1).

    zeta ~ N(0, 1) is constant in time, so the sticks are correlated even at psi = 0 (DeYoreo and
    Kottas, 2018). The state holds zeta and then eta, (chain, stick, 1 + time).

    Args:
        alpha, psi: by default Gamma(2, 2) and Uniform(0, 1), since psi's sign has no effect.
    """

    def __init__(
        self,
        alpha: Prior | None = None,
        psi: Prior | None = None,
        truncation: Truncation = "auto",
        name: str | None = None,
    ) -> None:
        super().__init__(truncation, name)
        self.alpha = Scalar(self.key("alpha"), Gamma(2.0, 2.0) if alpha is None else alpha)
        self.psi = Scalar(self.key("psi"), Uniform(0.0, 1.0) if psi is None else psi, -1, 1)

    def advance(
        self, state: State, previous: Tensor | None, shape: torch.Size, generator: Generator
    ) -> Tensor:
        if previous is None:
            return random.normal(self.anchor, generator, (*shape, 2))
        (zeta, eta), psi = previous.unbind(-1), self.psi(state)[:, None]
        noise = random.normal(eta, generator)
        return torch.stack([zeta, psi * eta + (1 - psi.square()).sqrt() * noise], -1)

    def read(self, state: State, hidden: Tensor) -> tuple[Tensor, Tensor]:
        log_leave = hidden.square().sum(-1) / (-2 * self.alpha(state)[:, None])
        return log1mexp(log_leave), log_leave

    def unpack(self, sticks: Tensor) -> Tensor:
        both = torch.broadcast_tensors(sticks[..., :1], sticks[..., 1:])
        return torch.stack(both, -1).movedim(2, 0)

    def pack(self, hidden: Tensor) -> Tensor:
        return torch.cat([hidden[:1, ..., 0], hidden[..., 1]]).movedim(0, 2).contiguous()

    def log_prior(self, state: State) -> Tensor:
        return super().log_prior(state) + self._law(state).log_density(state[self.sticks]).sum(1)

    def moves(self) -> Moves:
        free = [scalar for scalar in self.scalars() if scalar.free]
        return [
            Step(self.key("every other time"), self._update_times, repeats=2),
            Step(self.key("zeta"), self._update_zeta),
            *(Step(scalar.entry, Tuned(partial(self._walk, scalar), 0.3)) for scalar in free),
        ]

    def _law(self, state: State) -> GaussianChain:
        slope = self.psi(state)[:, None, None].expand(-1, 1, self.groups - 1)
        return GaussianChain.stationary(pad(slope, (1, 0)))

    def _log_likelihood(self, state: State, counts: tuple[Tensor, Tensor]) -> Tensor:
        """(chain, stick, time)."""
        log_take, log_leave = self.log_sticks(state)
        return counts[0] * log_take + counts[1] * log_leave

    def _update_times(self, state: State, generator: Generator) -> Move:
        """Metropolis on eta at all even or all odd times, by a random walk or a change of sign."""
        sticks, counts = state[self.sticks], stick_counts(self.counts(state))
        diagonal, coupling = self._law(state).precision()
        mean = sticks + GaussianChain.score(sticks, diagonal, coupling) / diagonal
        size, flip = random.uniform(sticks, generator, (2, *sticks.shape))
        spread = (diagonal * (1 + size * pad(counts[0] + counts[1], (1, 0))).pow(size)).rsqrt()
        new = torch.where(
            flip < 0.2, -sticks, sticks + 2 * spread * random.normal(sticks, generator)
        )
        times = torch.arange(self.groups + 1, device=sticks.device)
        new = new.where((times > 0) & ((times % 2 == 0) == (flip[:, :, :1] < 0.5)), sticks)
        here, there = (
            pad(self._log_likelihood(state | {self.sticks: x}, counts), (1, 0))
            - 0.5 * diagonal * (x - mean).square()
            for x in (sticks, new)
        )
        return metropolis(state, {self.sticks: new}, there - here, generator)

    def _update_zeta(self, state: State, generator: Generator) -> Move:
        """A random walk on zeta, holding fixed either eta or `zeta^2 + eta^2`, and so xi."""
        sticks, counts = state[self.sticks], stick_counts(self.counts(state))
        zeta, eta = sticks[..., :1], sticks[..., 1:]
        size, turn = random.uniform(zeta, generator, (2, *zeta.shape))
        new = zeta + (1 - 4 * size).exp() * random.normal(zeta, generator)
        turned = eta.sign() * (eta.square() + zeta.square() - new.square()).sqrt()
        moved = torch.where(turn < 0.5, turned, eta)
        proposal = {self.sticks: torch.cat([new, moved], 2)}
        here, there = (self._log_target(each, counts) for each in (state, state | proposal))
        return metropolis(state, proposal, there - here + (eta / moved).log().sum(2), generator)

    def _walk(self, scalar: Scalar, state: State, generator: Generator, scale: Tensor) -> Move:
        """Update a hyperparameter, holding occupied sticks' xi and empty ones' innovations."""
        sticks, counts = state[self.sticks], stick_counts(self.counts(state))
        proposal, log_ratio = scalar.propose(state, generator, scale)
        trial, used = state | proposal, counts[0].sum(2) > 0
        growth = (self.alpha(trial) / self.alpha(state)).sqrt()[:, None]
        before, after = self._law(state), self._law(trial)
        carried = after.from_standard(before.to_standard(sticks))
        proposal[self.sticks] = choose(used, sticks * growth[..., None], carried)
        log_jacobian = after.log_determinant() - before.log_determinant()
        log_jacobian = torch.where(used, (1 + self.groups) * growth.log(), log_jacobian)
        gain = self._log_target(state | proposal, counts) - self._log_target(state, counts)
        return metropolis(state, proposal, log_ratio + (gain + log_jacobian).sum(1), generator)

    def _log_target(self, state: State, counts: tuple[Tensor, Tensor]) -> Tensor:
        prior = self._law(state).log_density(state[self.sticks])
        return prior + self._log_likelihood(state, counts).sum(2)
