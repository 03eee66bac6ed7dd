"""The Poisson kernel."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Generator, Tensor
from torch.distributions import Normal

from bnpts.data.censoring import Bounds
from bnpts.data.panel import Panel
from bnpts.errors import listing
from bnpts.gibbs import State
from bnpts.modules.effects.base import Effect
from bnpts.modules.kernels.counts import CountKernel, CountLikelihood
from bnpts.modules.kernels.rows import ALL, Given
from bnpts.modules.moves.collapsed import Table
from bnpts.numerics import random
from bnpts.numerics.logspace import log_poisson_between


class PoissonKernel(CountKernel):
    """`y ~ Poisson(exposure exp(m[k] + effects))`, with atoms `m[k] ~ base`.

    Args:
        exposure: the column of populations or expected counts. Without one, it is 1.
        base: a Normal on the log rate. By default it is centred on the pooled rate, with a
            standard deviation of 1 or twice that of the rows' log rates, whichever is more.
        censored: `(lower, upper)`, each a number or a column. A row whose count is empty is known
            to lie within them, both included. If its bounds are empty too, it is just missing.

    Example:
        PoissonKernel("cases", exposure="population", censored=(0, 15))
    """

    censors = True

    def __init__(
        self,
        response: str,
        exposure: str | None = None,
        base: Normal | None = None,
        censored: Bounds | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(response, exposure, base, name)
        self._read_with(censored)

    def log_density(self, y: Tensor, given: Given) -> Tensor:
        """With the atom apart from the offset, a table needs no exponential of its own."""
        atom, log_size = given.atom.clamp(max=300), given.offset + _log(given.exposure)
        events = torch.addcmul(y * log_size - torch.lgamma(y + 1), y, atom)
        return events.addcmul_(atom.exp(), log_size.exp(), value=-1)

    def draw(self, given: Given, generator: Generator) -> Tensor:
        return random.poisson(self.mean(given), generator)

    def cdf(self, y: Tensor, given: Given) -> Tensor:
        counts, means = torch.broadcast_tensors((y.floor() + 1).clamp(min=0), self.mean(given))
        # The incomplete gamma function is slow, and most entries are 0 or 1 to float precision.
        near = (counts.sqrt() - means.sqrt()).abs() < 6
        exact = torch.special.gammaincc(counts[near], means[near])
        return (counts > means).double().masked_scatter_(near, exact)

    def on(self, rows: Panel, effects: Sequence[Effect], blind: bool) -> "CensoredCounts":
        return CensoredCounts(self, rows, effects, blind)


class CensoredCounts(CountLikelihood):
    """The `hidden` rows have the Poisson mass of their `limits`.

    Their response in the state is a count within those, which only guides proposals.
    """

    hidden: Tensor
    limits: Tensor

    def __init__(
        self, kernel: PoissonKernel, rows: Panel, effects: Sequence[Effect], blind: bool
    ) -> None:
        super().__init__(kernel, rows, effects, blind)
        counts, self.intervals = kernel.counts.read(rows), kernel.key("intervals")
        hidden = np.flatnonzero(counts.censored & (not blind))
        self.keep(y=counts.values[None], hidden=hidden, limits=counts.bounds[hidden])

    def data(self) -> State:
        return super().data() | {self.intervals: self.limits[None].clamp(max=1e18)}

    def log_density(self, state: State, given: Given, rows: slice = ALL) -> Tensor:
        found = super().log_density(state, given, rows)
        if not len(self.hidden):
            return found
        atom, offset = (
            x[..., self.hidden] if x.shape[-1:] > (1,) else x for x in (given.atom, given.offset)
        )
        log_mean = atom + offset + _log(self.exposure[self.hidden])
        lower, upper = state[self.intervals][:, None].unbind(-1)
        mass = log_poisson_between(lower, upper, log_mean)
        return found.index_copy(-1, self.hidden, mass.expand(*found.shape[:-1], -1))

    def table(self, state: State) -> Table:
        if not len(self.hidden):
            return super().table(state)
        whole = super().table(state)(ALL)
        return lambda rows: whole[..., rows]

    def simulate(self, state: State, generator: Generator) -> State:
        """A row that was censored reports whether it fell below its interval, in it, or above."""
        y = super().simulate(state, generator)[self.response]
        count, (lower, upper) = y[:, self.hidden], self.limits.clamp(max=1e18).T
        below, above = count < lower, count > upper
        first = torch.where(above, upper + 1, lower * ~below)
        last = torch.where(above, 1e18, torch.where(below, lower - 1, upper))
        within = torch.minimum((first + last) / 2, 2 * first + 10)
        intervals = torch.stack([first, last], -1)
        return {self.response: y.index_copy(1, self.hidden, within), self.intervals: intervals}

    def footprint(self) -> int:
        return super().footprint() + 14 * max(6, self.kernel.components) * len(self.hidden)

    def notes(self, panel: Panel) -> list[str]:
        if not len(self.hidden):
            return super().notes(panel)
        ranges = listing(f"{low:g} to {high:g}" for low, high in self.limits.unique(dim=0).tolist())
        note = f"{len(self.hidden):,} counts are censored, within " + ranges.replace("'", "")
        return [*super().notes(panel), note]


def _log(exposure: Tensor) -> Tensor:
    return exposure.clamp(min=1e-300).log()
