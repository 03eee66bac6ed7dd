"""The Poisson kernel."""

import math

import numpy as np
import torch
from torch import Generator, Tensor
from torch.distributions import Normal

from bnpts.data.counts import Bounds, Counts
from bnpts.data.panel import Panel
from bnpts.errors import InputError, listing
from bnpts.gibbs import Move, State, Step
from bnpts.modules.kernels.base import Display, GaussianAtoms
from bnpts.modules.kernels.location import LocationKernel
from bnpts.modules.newton import Expansion, newton_update
from bnpts.modules.part import ALLOCATIONS, Jump, Moves, Proposal, Table
from bnpts.modules.scalar import read_prior
from bnpts.numerics import random
from bnpts.numerics.gaussian import Gaussian
from bnpts.numerics.indexing import take
from bnpts.numerics.logspace import log_normal, log_poisson_between, log_sum_exp

SPREAD = 0.5
"""A typical deviation of a log rate, which has no units to scale to."""


class PoissonKernel(LocationKernel):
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

    counts_events = True
    log_exposure: Tensor
    hidden: Tensor
    bounds: Tensor
    prior_mean: float
    prior_scale: float

    def __init__(
        self,
        response: str,
        exposure: str | None = None,
        base: Normal | None = None,
        censored: Bounds | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(response, name)
        if not (base is None or isinstance(base, Normal)):
            raise InputError(f"PoissonKernel's `base` must be a Normal, not {base!r}.")
        self.base = None if base is None else tuple(read_prior("base", base)[1].values())
        self.counts = Counts(response, exposure, censored)
        self.exposure_column = exposure
        self.intervals = self.key("intervals")

    def inputs(self) -> list[str]:
        return self.counts.others

    def observed(self, panel: Panel) -> np.ndarray:
        return self.counts.read(panel).informative

    def resolve(self, rows: Panel) -> float:
        counts = self.counts.read(rows)
        self.centre = math.log((counts.values.sum() + 0.5) / counts.exposure.sum())
        rates = np.log((counts.values + 0.5) / (counts.exposure + 0.5 / math.exp(self.centre)))
        self.prior_mean, self.prior_scale = self.base or (self.centre, max(1, 2 * rates.std()))
        return SPREAD

    def attach(self, rows: Panel) -> Panel:
        super().attach(rows)
        counts = self.counts.read(rows)
        self.keep(y=counts.values[None], log_exposure=np.log(counts.exposure.clip(min=1e-300)))
        self.keep(hidden=np.flatnonzero(counts.censored), bounds=counts.bounds[counts.censored])
        return rows

    def forget(self) -> None:
        super().forget()
        self.keep(hidden=self.hidden[:0], bounds=self.bounds[:0])

    def placeholders(self) -> dict[str, float]:
        return {self.responses[0]: 1.0}

    def data(self) -> State:
        """A censored row's response is only a guide for proposals: its interval is the datum."""
        return super().data() | {self.intervals: self.bounds[None].clamp(max=1e18)}

    def display(self, rows: Panel, state: State) -> Display:
        label, rates = f"log rate of {self.responses[0]}", self.own_locations(state)[0]
        return super().display(rows, state)._replace(label=label, values=rates)

    def scored_as(self, rows: Panel) -> dict[str, object]:
        lower, upper = self.counts.read(rows).bounds.T
        return {"<item>": "count", "<lower>": lower, "<upper>": upper}

    def atoms(self) -> list[str]:
        return [self.locations]

    def mean(self, location: Tensor) -> Tensor:
        return location.exp()

    def expectations(self, state: State) -> Tensor:
        return (super().expectations(state) + self.log_exposure).exp()

    def cdf(self, state: State) -> Tensor:
        counts = (state[self.response][:, None].floor() + 1).clamp(min=0)
        counts, means = torch.broadcast_tensors(counts, self.expectations(state))
        # The incomplete gamma function is slow, and most entries are 0 or 1 to float precision.
        near = (counts.sqrt() - means.sqrt()).abs() < 6
        exact = torch.special.gammaincc(counts[near], means[near])
        return (counts > means).double().masked_scatter_(near, exact)

    def atom_values(self, state: State) -> State:
        return {"rate": state[self.locations].exp()}

    def draw_prior(self, chains: int, generator: Generator) -> State:
        noise = random.normal(self.anchor, generator, (chains, self.components))
        return {self.locations: self.prior_mean + self.prior_scale * noise}

    def log_base(self, state: State) -> Tensor:
        return log_normal(state[self.locations], self.prior_mean, self.anchor + self.prior_scale**2)

    def log_prior(self, state: State) -> Tensor:
        return self.log_base(state).sum(1)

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

    def expand_atoms(self, state: State) -> Expansion:
        precision = self.anchor + self.prior_scale**-2
        return Expansion.normal(state[self.locations] - self.prior_mean, precision)

    def moves(self) -> Moves:
        births = Jump(self.key("atom from data"), self._propose_atom, every=8)
        return [Step(self.key("atoms"), self._update_atoms), *super().moves(), births]

    def priors(self) -> dict[str, str]:
        return {self.key("base"): f"Normal({self.prior_mean:.6g}, {self.prior_scale:.6g})"}

    def notes(self) -> list[str]:
        ranges = (
            listing(f"{low:g} to {high:g}" for low, high in self.bounds.unique(dim=0).tolist())
            if len(self.hidden)
            else ""
        )
        censored = f"{len(self.hidden):,} counts are censored, within " + ranges.replace("'", "")
        return super().notes() + [censored] * bool(ranges)

    def _update_atoms(self, state: State, generator: Generator) -> Move:
        def expand(locations: Tensor) -> Expansion:
            trial = state | {self.locations: locations}
            rows = self.expand(trial).sum_by(state[ALLOCATIONS], self.components)
            return rows.plus(self.expand_atoms(trial))

        locations, statistics = newton_update(state[self.locations], expand, generator, exact=False)
        return Move({self.locations: locations}, statistics)

    def _propose_atom(
        self, state: State, log_weights: Tensor, group: Tensor, generator: Generator
    ) -> Proposal:
        """Replace one atom by a draw from the base or, as often, from near a row's own rate.

        A vague base almost never offers an atom near the data, so clusters would rarely be born.
        """
        locations = state[self.locations]
        own, size = self.own_locations(state)
        centres = (own - self.offset(state)).expand(len(locations), -1)
        variances = size.reciprocal().expand_as(centres)
        which, row, source = random.uniform(locations, generator, (3, len(locations), 1))
        which, row = (which * self.components).long(), (row * centres.shape[1]).long()
        noise = random.normal(source, generator)
        near = take(centres, row) + take(variances, row).sqrt() * noise
        new = torch.where(source < 0.5, near, self.prior_mean + self.prior_scale * noise)
        both = torch.cat([take(locations, which), new], 1)
        from_rows = log_sum_exp(
            log_normal(both[..., None], centres[:, None], variances[:, None]), 2
        )
        log_base = self.log_base({self.locations: both})
        excess = log_base - torch.logaddexp(log_base, from_rows - math.log(centres.shape[1]))
        return Proposal({self.locations: locations.scatter(1, which, new)}, excess.diff()[:, 0])
