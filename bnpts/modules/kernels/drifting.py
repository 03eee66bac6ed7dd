"""Normal atoms whose means drift."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Generator, Tensor

from bnpts.data.censoring import Bounds
from bnpts.data.panel import Panel
from bnpts.data.rounding import RoundingStep
from bnpts.errors import InputError
from bnpts.gibbs import State
from bnpts.modules.effects.base import Effect
from bnpts.modules.kernels.normal_gamma import NormalGamma
from bnpts.modules.kernels.normal_linear import LinearLikelihood, LinearNormalKernel
from bnpts.modules.latent.ar1 import AR1
from bnpts.modules.moves.collapsed import CollapsedMetropolis, Moves, Proposal
from bnpts.modules.scalar import Prior
from bnpts.numerics import random
from bnpts.numerics.design import DesignMatrix
from bnpts.numerics.indexing import take
from bnpts.numerics.logspace import log_sum_exp

MAX_TIMES = 200


class DriftingNormalKernel(LinearNormalKernel):
    """`y ~ N(m[k, t] + effects, 1 / tau[k])`, with `m[k]` an AR(1) whose law is always `base`.

    Args:
        psi: its correlation, by default Uniform(-1, 1). In the posterior it is "atom_psi".

    Example:
        Mixture(DirichletSticks(), DriftingNormalKernel("y"))  # fixed weights, dependent atoms
    """

    def __init__(
        self,
        response: str,
        base: NormalGamma | None = None,
        psi: Prior | None = None,
        name: str | None = None,
        censored: Bounds | None = None,
        rounding: RoundingStep = "auto",
    ) -> None:
        super().__init__(response, base, name, censored, rounding)
        self.process = AR1(psi, self.key("atom"))

    def resolve(self, rows: Panel) -> None:
        if rows.grid_size(type(self).__name__) > MAX_TIMES:
            raise InputError(f"DriftingNormalKernel takes at most {MAX_TIMES} times.")
        self.labels = rows.timeline.labels
        super().resolve(rows)

    def on(self, rows: Panel, effects: Sequence[Effect], blind: bool) -> "DriftingLikelihood":
        design = DesignMatrix(self.process.attach(rows), self.process.times)
        self.keep(level=np.ones(self.process.times))
        return DriftingLikelihood(self, rows, effects, blind, design)

    def unit_precision(self, state: State) -> Tensor:
        return self.process(state).dense_precision()

    def project(self, state: State, generator: Generator) -> State:
        precision = self.base.mean_precision(state)[:, None] * state[self.precisions]
        scale = precision.rsqrt()[..., None]
        standard = (state[self.locations] - self.base.mean) / scale
        return {
            self.locations: self.base.mean + scale * self.process.extend(state, standard, generator)
        }

    def atom_values(self, state: State) -> State:
        first, last = self.labels[[0, -1]].astype(str)
        means = {f"mean at {t}": state[self.locations][..., i] for i, t in [(0, first), (-1, last)]}
        return means | {"sd": state[self.precisions].rsqrt()}


class DriftingLikelihood(LinearLikelihood):
    kernel: DriftingNormalKernel

    def start(self, chains: int, generator: Generator) -> State:
        return super().start(chains, generator) | self.kernel.process.psi.start(
            chains, generator, 0.9, 0.999
        )

    def moves(self) -> Moves:
        return [
            *super().moves(),
            CollapsedMetropolis(self.kernel.key("uncross paths"), self._exchange, 4),
        ]

    def _exchange(
        self, state: State, log_weights: Tensor, group: Tensor, generator: Generator
    ) -> Proposal:
        """Swap two atoms' means over a span of times, to undo label switching along the paths."""
        paths, times = state[self.entry], torch.arange(self.design.size, device=group.device)
        popularity = log_sum_exp(log_weights, 2)
        one = random.categorical(popularity, 1, generator)[0][:, None]
        other = random.categorical(popularity.scatter(1, one, -1e30), 1, generator)[0][:, None]
        ends = random.uniform(paths, generator, (2, len(paths), 1, 1)) * (len(times) + 2) - 1.5
        pair = torch.cat([one, other], 1)
        old = take(paths, pair)
        new = torch.where((times > ends[0]) != (times > ends[1]), old.flip(1), old)
        proposal = {self.entry: paths.scatter(1, pair[..., None].expand_as(new), new)}
        gain = self.kernel.log_base(state | proposal) - self.kernel.log_base(state)
        return Proposal(proposal, gain.sum(1))
