"""The binomial kernel."""

import numpy as np
import torch
from scipy import special, stats
from torch import Generator, Tensor
from torch.distributions import Normal
from torch.nn.functional import logsigmoid

from bnpts.data.counts import Counts
from bnpts.data.panel import Panel
from bnpts.data.table import is_censored
from bnpts.gibbs import State
from bnpts.modules.kernels.base import GaussianAtoms
from bnpts.modules.kernels.counts import CountKernel
from bnpts.modules.newton import Expansion
from bnpts.modules.part import Table
from bnpts.numerics.gaussian import Gaussian


class BinomialKernel(CountKernel):
    """`y ~ Binomial(trials, p)`, with `logit p = m[k] + effects` and atoms `m[k] ~ base`.

    Args:
        trials: their column. Without one, each row is one trial.
        base: a Normal on the log odds. By default it is centred on the pooled odds, with a
            standard deviation of 1 or twice that of the rows' log odds, whichever is more.
    """

    link = "log odds"
    trials: Tensor

    def __init__(
        self,
        response: str,
        trials: str | None = None,
        base: Normal | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(Counts.of(response, trials), base, name)

    def observed(self, panel: Panel) -> np.ndarray:
        name, remedy = self.responses[0], "Use a PoissonKernel, which can censor."
        panel.refuse(name, is_censored(panel.column(name)), "is suppressed", remedy)
        rows = self.counts.read(panel)
        panel.refuse(
            name, rows.values > rows.exposure, "exceeds its trials", "Name them with `trials=`."
        )
        if self.exposure_column is not None:
            broken = rows.informative & (rows.exposure % 1 > 0)
            panel.refuse(
                self.exposure_column, broken, "is not a whole number", "Give numbers of trials."
            )
        return rows.informative

    def attach(self, rows: Panel) -> Panel:
        self.keep(trials=self.exposure(rows).round())  # a forecast's are extrapolated
        return super().attach(rows)

    def pool(self, events: float, exposure: float) -> float:
        return (events + 0.5) / (exposure + 1)

    def to_link(self, rates: np.ndarray) -> np.ndarray:
        return special.logit(rates)

    def footprint(self) -> int:
        return super().footprint() + 2 * self.components * self.y.numel()

    def mean(self, location: Tensor) -> Tensor:
        return location.sigmoid()

    def expectations(self, state: State, response: int = 0) -> Tensor:
        return self.trials * self.all_locations(state).sigmoid()

    def cdf(self, state: State, y: Tensor, response: int = 0) -> Tensor:
        chances = self.all_locations(state).sigmoid()
        return torch.from_numpy(stats.binom.cdf(y[:, None].floor(), self.trials, chances))

    def table(self, state: State) -> Table:
        y, offset = state[self.response][:, None], self.offset(state)[:, None]
        failures = self.trials - y
        ways = torch.lgamma(self.trials + 1) - torch.lgamma(y + 1) - torch.lgamma(failures + 1)

        def of(rows: slice) -> Tensor:
            logits = state[self.locations][..., None] + (
                offset[..., rows] if len(self.effects) else 0
            )
            mass = torch.addcmul(ways[..., rows], self.trials[rows], logsigmoid(logits))
            return (
                torch.addcmul(mass, failures[..., rows], logits, value=-1).float().clamp(min=-1e30)
            )

        return Table(of)

    def simulate(self, state: State, generator: Generator) -> State:
        chances = self.location(state).sigmoid()
        trials = self.trials.expand_as(chances)
        y = torch.binomial(trials.nan_to_num(), chances, generator=generator)
        return {self.response: y.where(~trials.isnan(), torch.nan)}

    def own_locations(self, state: State) -> tuple[Tensor, Tensor]:
        return _log_odds(state[self.response] + 0.5, self.trials - state[self.response] + 0.5)

    def atom_law(self, state: State, shares: Tensor) -> GaussianAtoms:
        y, extra = state[self.response], 0.5 * shares.amax(2) + 1e-9
        wins, losses, offset = (
            (shares * x[:, None]).sum(2)
            for x in (y, self.trials - y, self.offset(state) * self.trials)
        )
        centre, precision = _log_odds(wins + extra, losses + extra)
        centre = centre - offset / (wins + losses + 1e-9)
        prior = self.prior_scale**-2
        law = Gaussian.scalar(precision + prior, precision * centre + prior * self.prior_mean)
        return GaussianAtoms(self.locations, law)

    def expand(self, state: State) -> Expansion:
        logits, y = self.location(state), state[self.response]
        chance, failures = logits.sigmoid(), self.trials - y
        # As for a Poisson, the observed rate in the curvature keeps a step from overshooting.
        curvature = 0.5 * (y * (1 - chance) + failures * chance)
        return Expansion(
            self.trials * logsigmoid(logits) - failures * logits,
            y - self.trials * chance,
            curvature,
        )


def _log_odds(wins: Tensor, losses: Tensor) -> tuple[Tensor, Tensor]:
    """And its precision."""
    return (wins / losses).log(), wins * losses / (wins + losses)
