"""The Poisson kernel."""

import numpy as np
import torch
from torch import Generator, Tensor
from torch.distributions import Normal

from bnpts.data.censoring import Bounds
from bnpts.data.counts import Counts
from bnpts.data.panel import Panel
from bnpts.errors import listing
from bnpts.gibbs import State
from bnpts.modules.kernels.base import GaussianAtoms
from bnpts.modules.kernels.counts import CountKernel
from bnpts.modules.newton import Expansion
from bnpts.modules.part import Table
from bnpts.numerics.gaussian import Gaussian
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

    link = "log rate"
    log_exposure: Tensor
    hidden: Tensor
    bounds: Tensor

    def __init__(
        self,
        response: str,
        exposure: str | None = None,
        base: Normal | None = None,
        censored: Bounds | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(Counts.of(response, exposure, censored), base, name)
        self.intervals = self.key("intervals")

    def to_link(self, rates: np.ndarray) -> np.ndarray:
        return np.log(rates)

    def attach(self, rows: Panel) -> Panel:
        super().attach(rows)
        counts = self.counts.read(rows)
        self.keep(y=counts.values[None], log_exposure=np.log(counts.exposure.clip(min=1e-300)))
        self.keep(hidden=np.flatnonzero(counts.censored), bounds=counts.bounds[counts.censored])
        return rows

    def forget(self) -> None:
        super().forget()
        self.keep(hidden=self.hidden[:0], bounds=self.bounds[:0])

    def data(self) -> State:
        """A censored row's response is only a guide for proposals: its interval is the datum."""
        return super().data() | {self.intervals: self.bounds[None].clamp(max=1e18)}

    def footprint(self) -> int:
        return super().footprint() + 14 * self.components * len(self.hidden)

    def mean(self, location: Tensor) -> Tensor:
        return location.exp()

    def expectations(self, state: State, response: int = 0) -> Tensor:
        return (self.all_locations(state) + self.log_exposure).exp()

    def cdf(self, state: State, y: Tensor, response: int = 0) -> Tensor:
        counts = (y[:, None].floor() + 1).clamp(min=0)
        counts, means = torch.broadcast_tensors(counts, self.expectations(state))
        # The incomplete gamma function is slow, and most entries are 0 or 1 to float precision.
        near = (counts.sqrt() - means.sqrt()).abs() < 6
        exact = torch.special.gammaincc(counts[near], means[near])
        return (counts > means).double().masked_scatter_(near, exact)

    def atom_law(self, state: State, shares: Tensor) -> GaussianAtoms:
        cases = (shares * state[self.response][:, None]).sum(2) + 0.5 * shares.amax(2)
        exposure = (shares * (self.offset(state) + self.log_exposure).exp()[:, None]).sum(2)
        precision = cases + self.prior_scale**-2
        shift = (
            torch.xlogy(cases, cases / exposure.clamp(min=1e-300))
            + self.prior_mean / self.prior_scale**2
        )
        return GaussianAtoms(self.locations, Gaussian.scalar(precision, shift))

    def table(self, state: State) -> Table:
        # The terms are far larger than their sum, so only the sum may be rounded to float32.
        y, log_size = state[self.response], self.offset(state) + self.log_exposure
        terms = torch.broadcast_tensors(y * log_size - torch.lgamma(y + 1), y, log_size.exp())
        m = state[self.locations].clamp(max=300)
        atoms = torch.stack([torch.ones_like(m), m, -m.exp()], 2)
        features = torch.stack(terms, 1)

        def of(rows: slice) -> Tensor:
            return (atoms @ features[..., rows]).float().clamp_(min=-1e30)

        if not len(self.hidden):
            return Table(of)
        lower, upper = state[self.intervals][:, None].unbind(-1)
        mass = log_poisson_between(lower, upper, log_size[:, None, self.hidden] + m[..., None])
        whole = of(slice(None)).index_copy(2, self.hidden, mass.clamp(min=-1e30).float())
        return Table(lambda rows: whole[..., rows])

    def simulate(self, state: State, generator: Generator) -> State:
        """A row that was censored reports whether it fell below its interval, in it, or above."""
        mean = (self.location(state) + self.log_exposure).clamp(max=40).exp()
        y = torch.poisson(mean.nan_to_num(), generator).where(~mean.isnan(), torch.nan)
        count, (lower, upper) = y[:, self.hidden], self.bounds.clamp(max=1e18).T
        below, above = count < lower, count > upper
        first = torch.where(above, upper + 1, lower * ~below)
        last = torch.where(above, 1e18, torch.where(below, lower - 1, upper))
        guide = torch.minimum((first + last) / 2, 2 * first + 10)
        intervals = torch.stack([first, last], -1)
        return {self.response: y.index_copy(1, self.hidden, guide), self.intervals: intervals}

    def own_locations(self, state: State) -> tuple[Tensor, Tensor]:
        size = state[self.response] + 0.5
        return size.log() - self.log_exposure, size

    def expand(self, state: State) -> Expansion:
        log_mean = self.location(state) + self.log_exposure
        y, mean = state[self.response], log_mean.exp()
        log_density = y * log_mean - mean
        if len(self.hidden):
            lower, upper = state[self.intervals].unbind(-1)
            mass = log_poisson_between(lower, upper, log_mean[:, self.hidden])
            log_density = log_density.index_copy(1, self.hidden, mass)
            y = y.expand_as(mean).index_copy(
                1, self.hidden, mean[:, self.hidden].clamp(lower, upper)
            )
        # With this curvature a Newton step is log(y / mean) to third order, and never overshoots.
        return Expansion(log_density, y - mean, 0.5 * (y + mean))

    def notes(self) -> list[str]:
        ranges = (
            listing(f"{low:g} to {high:g}" for low, high in self.bounds.unique(dim=0).tolist())
            if len(self.hidden)
            else ""
        )
        censored = f"{len(self.hidden):,} counts are censored, within " + ranges.replace("'", "")
        return super().notes() + [censored] * bool(ranges)
