"""A Dirichlet process for each time, with or without one that all times share."""

import numpy as np
import torch
from torch import Generator, Tensor
from torch.distributions import Beta, constraints
from torch.nn.functional import pad

from bnpts.data.panel import Panel
from bnpts.errors import InputError
from bnpts.gibbs import Move, State, Step
from bnpts.modules.moves.collapsed import Moves
from bnpts.modules.part import Variable
from bnpts.modules.scalar import Prior, read_prior
from bnpts.modules.weights.base import NEVER, Truncation
from bnpts.modules.weights.dirichlet_sticks import DirichletSticks
from bnpts.numerics import random
from bnpts.numerics.beta import log_logit_density
from bnpts.numerics.logspace import break_sticks

MAX_TIMES = 100
FIRST_TRUNCATION = 12


class IndependentDPs(DirichletSticks):
    """Each time has a DP with its own atoms. Times share only alpha and the base measure.

    Each process has `truncation` components. One extra process serves all new times.
    """

    moves_in_time = True
    shared_processes = 0

    def __init__(
        self, alpha: Prior | None = None, truncation: Truncation = "auto", name: str | None = None
    ) -> None:
        super().__init__(alpha, truncation, name)
        self.truncation = FIRST_TRUNCATION if self.automatic else self.truncation

    def bind(self, panel: Panel, items: Panel) -> None:
        if len(panel.timeline) > MAX_TIMES:
            raise InputError(f"{type(self).__name__} takes at most {MAX_TIMES} times.")
        self.groups, self.labels = len(panel.timeline) + 1, list(panel.timeline.labels)
        self.processes = self.groups + self.shared_processes

    def attach(self, items: Panel) -> None:
        self.keep(group=np.minimum(items.times, self.groups - 1))

    def log_shares(self, state: State) -> Tensor:
        """Each process's log mixing proportion, which broadcasts to (chain, process, group)."""
        return NEVER * (1 - torch.eye(self.groups, dtype=torch.float64, device=self.anchor.device))

    def forward(self, state: State) -> Tensor:
        within = break_sticks(*self.log_sticks(state))[..., None]
        return (within + self.log_shares(state).unsqueeze(-3)).flatten(1, 2)

    def within_reach(self) -> Tensor:
        process = torch.arange(self.components, device=self.group.device)[:, None] % self.processes
        return (process == self.group) | (process == self.groups)


class SharedPlusOwn(IndependentDPs):
    """`G[t] = share[t] G + (1 - share[t]) G*[t]`, all DPs (Müller, Quintana and Rosner, 2004).

    Args:
        share: the Beta prior of each time's share. By default Beta(1, 1).
    """

    shared_processes = 1
    shapes: Tensor

    def __init__(
        self,
        alpha: Prior | None = None,
        share: Beta | None = None,
        truncation: Truncation = "auto",
        name: str | None = None,
    ) -> None:
        super().__init__(alpha, truncation, name)
        if not (share is None or isinstance(share, Beta)):
            raise InputError(f"SharedPlusOwn's `share` must be a Beta, not {share!r}.")
        self.keep(shapes=np.array([*read_prior("share", share or Beta(1.0, 1.0))[1].values()]))
        self.share = self.key("share")
        self.supports[self.share] = constraints.unit_interval

    def log_shares(self, state: State) -> Tensor:
        # A placeholder for new times' share, which `project` draws and no fitted item uses.
        share = pad(state[self.share], (0, self.groups - state[self.share].shape[1]), value=0.5)
        own = super().log_shares(state) + torch.log1p(-share)[:, None]
        return torch.cat([own, share.log()[:, None]], 1)

    def draw_prior(self, chains: int, generator: Generator) -> State:
        nothing = self.anchor.new_zeros(chains, self.groups - 1)
        return super().draw_prior(chains, generator) | self._draw(nothing, nothing, generator)

    def project(self, state: State, generator: Generator) -> State:
        nothing = torch.zeros_like(state[self.share][:, :1])
        later = self._draw(nothing, nothing, generator)[self.share]
        return {self.share: torch.cat([state[self.share][:, : self.groups - 1], later], 1)}

    def log_prior(self, state: State) -> Tensor:
        share = state[self.share]
        density = log_logit_density(share.logit(), *self.shapes) - (share * (1 - share)).log()
        return super().log_prior(state) + density.sum(1)

    def start(self, state: State, generator: Generator) -> State:
        return super().start(state, generator) | self._update_shares(state, generator).updates

    def moves(self) -> Moves:
        return [*super().moves(), Step(self.share, self._update_shares)]

    def variables(self) -> list[Variable]:
        return [*super().variables(), Variable(self.share, {"time": self.labels})]

    def priors(self) -> dict[str, str]:
        return super().priors() | {self.share: "Beta({:g}, {:g})".format(*self.shapes.tolist())}

    def _update_shares(self, state: State, generator: Generator) -> Move:
        by_process = self.counts(state)[..., :-1].unflatten(1, (-1, self.processes)).sum(1)
        return Move(self._draw(by_process[:, -1], by_process[:, :-1].sum(1), generator))

    def _draw(self, shared: Tensor, own: Tensor, generator: Generator) -> State:
        log_share = random.log_beta(self.shapes[0] + shared, self.shapes[1] + own, generator)[0]
        return {self.share: log_share.exp().clamp(1e-300, 1 - 1e-15)}
