"""Normal atoms whose means drift."""

import numpy as np
import torch
from torch import Generator, Tensor

from bnpts.data.censoring import Bounds
from bnpts.data.panel import Panel
from bnpts.data.rounding import RoundingStep
from bnpts.errors import InputError
from bnpts.gibbs import State
from bnpts.modules.kernels.normal_gamma import NormalGamma
from bnpts.modules.kernels.normal_linear import LinearNormalKernel, Products
from bnpts.modules.latent.ar1 import AR1
from bnpts.modules.part import Jump, Moves, Proposal
from bnpts.modules.scalar import Prior, Scalar, start_scalars
from bnpts.numerics import random
from bnpts.numerics.indexing import columns, sum_by, take
from bnpts.numerics.logspace import log_sum_exp

MAX_TIMES = 200


class DriftingNormalKernel(LinearNormalKernel):
    """`y ~ N(m[k, t] + effects, 1 / tau[k])`, with `m[k]` an AR(1) whose law is always `base`.

    Args:
        psi: its correlation, by default Uniform(-1, 1). In the posterior it is "atom_psi".

    Example:
        Mixture(DirichletSticks(), DriftingNormalKernel("y"))  # fixed weights, dependent atoms
    """

    time: Tensor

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

    def attach(self, rows: Panel) -> Panel:
        self.keep(time=self.process.attach(rows))
        self.keep(level=np.ones(self.process.times))
        return super().attach(rows)

    def footprint(self) -> int:
        return super().footprint() + self.components * (
            3 * len(self.time) + 6 * len(self.level) ** 2
        )

    def scalars(self) -> list[Scalar]:
        return [*super().scalars(), self.process.psi]

    def unit_precision(self, state: State) -> Tensor:
        return self.process(state).dense_precision()

    def products(self, y: Tensor, shares: Tensor) -> Products:
        sizes, xy = (
            sum_by(x.flatten(0, 1), self.time, len(self.level)).unflatten(0, x.shape[:2])
            for x in (shares, shares * y[:, None])
        )
        return Products(
            sizes.sum(2), sizes.diag_embed(), xy, (shares @ y.square()[..., None])[..., 0]
        )

    def at_rows(self, locations: Tensor, rows: slice = slice(None)) -> Tensor:
        return columns(locations, self.time[rows])

    def at_own_rows(self, locations: Tensor, allocations: Tensor) -> Tensor:
        return take(locations.flatten(1), torch.add(self.time, allocations, alpha=len(self.level)))

    def project(self, state: State, generator: Generator) -> State:
        sharpness = (self.base.mean_precision(state)[:, None] * state[self.precisions]).sqrt()[
            ..., None
        ]
        paths = self.process.extend(
            state, (state[self.locations] - self.base.mean) * sharpness, generator
        )
        return {self.locations: self.base.mean + paths / sharpness}

    def start_atoms(self, locations: Tensor, generator: Generator) -> State:
        psi = start_scalars([self.process.psi], len(locations), generator, 0.9, 0.999)
        return super().start_atoms(locations, generator) | psi

    def atom_values(self, state: State) -> State:
        first, last = self.labels[[0, -1]].astype(str)
        means = {f"mean at {t}": state[self.locations][..., i] for i, t in [(0, first), (-1, last)]}
        return means | {"sd": state[self.precisions].rsqrt()}

    def moves(self) -> Moves:
        return [*super().moves(), Jump(self.key("uncross paths"), self._exchange, every=4)]

    def _exchange(
        self, state: State, log_weights: Tensor, group: Tensor, generator: Generator
    ) -> Proposal:
        """Exchange two atoms' means over a span of times. Else crossed paths would never part."""
        paths, times = state[self.locations], torch.arange(len(self.level), device=group.device)
        popularity = log_sum_exp(log_weights, 2)
        one = random.categorical(popularity, 1, generator)[0][:, None]
        other = random.categorical(popularity.scatter(1, one, -1e30), 1, generator)[0][:, None]
        ends = random.uniform(paths, generator, (2, len(paths), 1, 1)) * (len(times) + 2) - 1.5
        pair = torch.cat([one, other], 1)
        old = take(paths, pair)
        new = torch.where((times > ends[0]) != (times > ends[1]), old.flip(1), old)
        proposal = {self.locations: paths.scatter(1, pair[..., None].expand_as(new), new)}
        return Proposal(proposal, (self.log_base(state | proposal) - self.log_base(state)).sum(1))

    def priors(self) -> dict[str, str]:
        return super().priors() | self.process.psi.priors()
