"""Taddy's Beta autoregression."""

import torch
from torch import Generator, Tensor
from torch.distributions import Gamma, Uniform
from torch.nn.functional import logsigmoid

from bnpts.gibbs import State
from bnpts.modules.moves.collapsed import Moves
from bnpts.modules.moves.conjugate import Collapsed, collapsed_step
from bnpts.modules.scalar import Prior, Scalar
from bnpts.modules.weights.base import Truncation, stick_counts
from bnpts.modules.weights.markov_sticks import MarkovSticks
from bnpts.numerics import random
from bnpts.numerics.beta import log_beta_function, log_logit_density


class BetaARSticks(MarkovSticks):
    """`xi[t] = 1 - u + u v xi[t-1]`, `u ~ Beta(alpha, 1 - rho)`, `v ~ Beta(rho, 1 - rho)`.

    Each time has a DP's weights, and at lag k the sticks have the correlation
    `(rho alpha / (1 + alpha - rho))^k` (Taddy, 2010). The state holds logit u and logit v,
    (chain, stick, time, 2). At the first time `u ~ Beta(alpha, 1)`, and v plays no part.

    Args:
        alpha, rho: by default Gamma(2, 2) and Uniform(0, 1). Results call rho "persistence".
    """

    def __init__(
        self,
        alpha: Prior | None = None,
        rho: Prior | None = None,
        truncation: Truncation = "auto",
        name: str | None = None,
    ) -> None:
        super().__init__(truncation, name)
        self.alpha = Scalar(self.key("alpha"), Gamma(2.0, 2.0) if alpha is None else alpha)
        self.rho = Scalar(self.key("persistence"), Uniform(0.0, 1.0) if rho is None else rho, 0, 1)

    def advance(
        self, state: State, previous: Tensor | None, shape: torch.Size, generator: Generator
    ) -> Tensor:
        a, b = (
            x[:, :, int(previous is not None)].expand(*shape, 2) for x in self._shapes(state, 2)
        )
        return _after(previous, torch.sub(*random.log_beta(a, b, generator)))

    def read(self, state: State, hidden: Tensor) -> tuple[Tensor, Tensor]:
        return hidden[..., 2], hidden[..., 3]

    def unpack(self, sticks: Tensor) -> Tensor:
        hidden: list[Tensor] = []
        for logits in sticks.unbind(2):
            hidden.append(_after(hidden[-1] if hidden else None, logits))
        return torch.stack(hidden)

    def pack(self, hidden: Tensor) -> Tensor:
        return hidden[..., :2].movedim(0, 2).contiguous()

    def log_prior(self, state: State) -> Tensor:
        sticks = log_logit_density(state[self.sticks], *self._shapes(state, self.groups))
        return super().log_prior(state) + sticks.sum((1, 2, 3))

    def moves(self) -> Moves:
        return [collapsed_step(self.sticks, self.scalars(), self._given_coins)]

    def _shapes(self, state: State, times: int) -> tuple[Tensor, Tensor]:
        """The two Beta shape parameters of (u, v), each (chain, 1, time, 2)."""
        alpha, rho = (x(state)[:, None, None].expand(-1, 1, times) for x in self.scalars())
        rest = torch.cat([torch.ones_like(rho[..., :1]), 1 - rho[..., 1:]], 2)
        return torch.stack([alpha, rho], 3), torch.stack([rest, 1 - rho], 3)

    def _given_coins(self, state: State, generator: Generator) -> Collapsed:
        wins, losses = self._trace_back(state, generator)

        def log_evidence(trial: State) -> Tensor:
            a, b = self._shapes(trial, self.groups)
            gain = log_beta_function(a + wins, b + losses) - log_beta_function(a, b)
            return gain.sum((1, 2, 3))

        def draw(trial: State) -> State:
            a, b = self._shapes(trial, self.groups)
            return {self.sticks: torch.sub(*random.log_beta(a + wins, b + losses, generator))}

        return Collapsed(log_evidence, draw)

    def _trace_back(self, state: State, generator: Generator) -> tuple[Tensor, Tensor]:
        """Draw latent Bernoullis that make u and v conjugate. Count their successes and failures.

        An item takes the stick if its Bernoulli(u) is 0. Otherwise it passes if its Bernoulli(v)
        is 0, and if both are 1 the same rule is applied at the previous time.
        """
        taken, passed = stick_counts(self.counts(state))
        hidden = self.unpack(state[self.sticks])
        log_u, log_not_v = logsigmoid(hidden[..., 0]), logsigmoid(-hidden[..., 1])
        ends = torch.stack([logsigmoid(-hidden[..., 0]), log_u + log_not_v], -1) - hidden[..., 2:]
        chances, arriving = ends.exp().clamp(max=1), torch.stack([taken, passed], -1)
        carried, wins, losses = torch.zeros_like(arriving[:, :, 0]), [], []
        for time in reversed(range(self.groups)):
            here = arriving[:, :, time] + carried
            ended = torch.binomial(here, chances[time], generator=generator) if time else here
            carried = here - ended
            onward = carried.sum(-1)
            wins.append(torch.stack([onward + ended[..., 1], onward], -1))
            losses.append(ended if time else torch.stack([ended[..., 0], onward], -1))
        return torch.stack(wins[::-1], 2), torch.stack(losses[::-1], 2)


def _after(previous: Tensor | None, logits: Tensor) -> Tensor:
    """One step of the recursion: logit u, logit v, log xi and log(1 - xi) on the last axis."""
    (log_u, log_v), (log_not_u, log_not_v) = (logsigmoid(x).unbind(-1) for x in (logits, -logits))
    log_take, log_leave = log_not_u, log_u
    if previous is not None:
        log_take = torch.logaddexp(log_not_u, log_u + log_v + previous[..., 2])
        log_leave = log_u + torch.logaddexp(log_not_v, log_v + previous[..., 3])
    return torch.cat([logits, log_take[..., None], log_leave[..., None]], -1)
