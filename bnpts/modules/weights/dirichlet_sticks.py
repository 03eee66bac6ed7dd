"""The Dirichlet process."""

import numpy as np
from torch import Generator, Tensor
from torch.distributions import Gamma, constraints

from bnpts.data.panel import Panel
from bnpts.gibbs import State
from bnpts.modules.moves.collapsed import Moves
from bnpts.modules.moves.conjugate import Collapsed, collapsed_step
from bnpts.modules.part import ALLOCATIONS
from bnpts.modules.scalar import Prior, Scalar
from bnpts.modules.weights.base import Truncation, Weights, stick_counts
from bnpts.numerics import random
from bnpts.numerics.beta import log_beta_function
from bnpts.numerics.logspace import log1mexp


class DirichletSticks(Weights):
    """One set of weights for all items: `xi[k] ~ Beta(1, alpha)`.

    The state holds `-log(1 - xi)`, which is Exponential(alpha) and never rounds to a bound.

    Args:
        alpha: the concentration. By default Gamma(2, 2).
        truncation: 1 gives the parametric model.
    """

    def __init__(
        self, alpha: Prior | None = None, truncation: Truncation = "auto", name: str | None = None
    ) -> None:
        super().__init__(truncation, name)
        if alpha is None:
            alpha = Gamma(2.0, 2.0) if self.truncation > 1 else 1.0
        self.alpha = Scalar(self.key("alpha"), alpha)
        self.supports[self.sticks] = constraints.positive

    def attach(self, items: Panel) -> None:
        self.groups = 1
        self.keep(group=np.zeros(len(items), dtype=int))

    def draw_sticks(self, state: State, chains: int, generator: Generator) -> Tensor:
        counts = self.anchor.new_zeros(chains, self.components, 1)
        return self._draw_sticks(state, counts, generator)[self.sticks]

    def log_prior(self, state: State) -> Tensor:
        alpha = self.alpha(state)[:, None, None]
        return super().log_prior(state) + (alpha.log() - alpha * state[self.sticks]).sum((1, 2))

    def log_sticks(self, state: State) -> tuple[Tensor, Tensor]:
        return log1mexp(-state[self.sticks]), -state[self.sticks]

    def start(self, state: State, generator: Generator) -> State:
        alpha = self.alpha.start(len(state[ALLOCATIONS]), generator, 0.1, 10)
        return alpha | self._draw_sticks(alpha, self.counts(state), generator)

    def moves(self) -> Moves:
        return [collapsed_step(self.sticks, self.scalars(), self._given_counts)]

    def transport(
        self, state: State, counts: Tensor, after: Tensor, generator: Generator
    ) -> tuple[State, Tensor]:
        log_ratio = self._log_evidence(state, after) - self._log_evidence(state, counts)
        return self._draw_sticks(state, after, generator), log_ratio.squeeze(2)

    def _given_counts(self, state: State, generator: Generator) -> Collapsed:
        counts = self.counts(state)
        return Collapsed(
            lambda trial: self._log_evidence(trial, counts).sum((1, 2)),
            lambda trial: self._draw_sticks(trial, counts, generator),
        )

    def _draw_sticks(self, state: State, counts: Tensor, generator: Generator) -> State:
        taken, passed = self._stick_counts(counts)
        alpha = self.alpha(state)[:, None, None]
        return {self.sticks: -random.log_beta(1 + taken, alpha + passed, generator)[1]}

    def _log_evidence(self, state: State, counts: Tensor) -> Tensor:
        """(chain, stick, process): log B(1 + taken, alpha + passed) - log B(1, alpha)."""
        taken, passed = self._stick_counts(counts)
        alpha = self.alpha(state)[:, None, None]
        return alpha.log() + log_beta_function(1 + taken, alpha + passed)

    def _stick_counts(self, counts: Tensor) -> tuple[Tensor, Tensor]:
        return stick_counts(counts.sum(2).unflatten(1, (self.truncation, self.processes)))
