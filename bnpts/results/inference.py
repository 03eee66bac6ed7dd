"""All of a result but its output, so that figures and the report can be built on it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import xarray as xr

from bnpts.errors import InputError, listing
from bnpts.gibbs import State
from bnpts.models.mixture import HEADROOM, Mixture
from bnpts.results import diagnostics, scores
from bnpts.results.answers import Answers
from bnpts.results.draws import Draws
from bnpts.results.summary import Summary, summarise


@dataclass(frozen=True)
class Settings:
    """Every choice behind a run, the automatic ones included."""

    seed: int
    device: str
    chains: int
    batches: Sequence[int]
    superchain: int
    warmup: int
    draws: int
    thin: int
    truncation: int
    time_step: float | str | None
    steps: Sequence[str]
    interrupted: bool


@dataclass(repr=False, eq=False)
class Inference(Answers):
    """The draws of a fit, whether they can be trusted, and the `Answers` they give.

    Args:
        model: the copy of the model that was bound to the data.
        priors: those used, in the data's units.
        posterior: the quantities that ignore labels, led by (chain, draw).
        parameters: up to 2,000 evenly spaced draws of all parameters, (chain, draw, ...).
        statistics: each step's acceptance rate and the like, while sampling.
        keep: the columns that it saves besides those that the model reads.
    """

    model: Mixture
    priors: dict[str, str]
    posterior: xr.Dataset
    parameters: State
    statistics: pd.Series
    settings: Settings
    keep: Sequence[str] = ()

    @cached_property
    def draws(self) -> Draws:  # type: ignore[override]
        """The kept parameters, with chains and draws on one axis."""
        return Draws(self.model, {name: x.flatten(0, 1) for name, x in self.parameters.items()})

    @cached_property
    def diagnosis(self) -> pd.DataFrame:
        """ESS, R-hat and status of the quantities that convergence is judged on."""
        return diagnostics.diagnose(self.quantities(), self.settings.superchain)

    @property
    def assessment(self) -> diagnostics.Assessment:
        """What the `verdict` says, as values to decide from."""
        settings = self.settings
        crowded = float((self.parameters[HEADROOM] == 0).double().mean())
        interrupted_after = settings.draws * settings.thin if settings.interrupted else None
        return diagnostics.assess(self.diagnosis, self.model.truncation, crowded, interrupted_after)

    @property
    def converged(self) -> bool:
        return self.assessment.converged

    @property
    def verdict(self) -> str:
        """Whether the fit can be trusted, in plain words."""
        return str(self.assessment)

    def summary(self, *names: str, interval: float = 0.95) -> Summary:
        """Mean, sd, central interval, ESS, R-hat and status, under a verdict on the whole fit.

        Args:
            names: variables of the posterior, such as "spatial_effect" or "trend". By default,
                those that convergence is judged on.
        """
        named = self.quantities(*names)
        diagnosis = (
            diagnostics.diagnose(named, self.settings.superchain) if names else self.diagnosis
        )
        table = summarise(named, diagnosis, interval)
        table.verdict = self.verdict
        return table

    def quantities(self, *names: str) -> dict[str, np.ndarray]:
        """The (chain, draw) array behind each row of the summary."""
        variables = {variable.name: variable for variable in self.model.variables()}
        if unknown := [name for name in names if name not in variables]:
            raise InputError(f"No variable {listing(unknown)}. There are {listing(variables, 20)}.")
        monitored = [name for name, variable in variables.items() if variable.monitored]
        return diagnostics.quantities(self.posterior, [variables[n] for n in names or monitored])

    @cached_property
    def log_likelihood(self) -> xr.DataArray:
        """(chain, draw, item): each item's, with its allocation and missing values summed out."""
        chains, kept = self.parameters[HEADROOM].shape
        stride = max(
            1,
            min(chains * kept * len(self.model.items) // scores.MOST_VALUES, chains * kept // 400),
        )
        some = {name: x[:, ::stride].flatten(0, 1) for name, x in self.parameters.items()}
        values = scores.log_likelihood(Draws(self.model, some)).reshape(
            chains, -1, len(self.model.items)
        )
        axes = dict(zip(("chain", "draw", "item"), map(np.arange, values.shape), strict=True))
        return xr.DataArray(values, axes, list(axes))

    @cached_property
    def pointwise(self) -> pd.DataFrame:
        """Each item's term of LPML and of WAIC, and the Pareto k that says how reliable it is."""
        values = self.log_likelihood.to_numpy()
        return self.model.item_keys().join(scores.pointwise(values.reshape(-1, values.shape[2])))

    def scores(self) -> pd.DataFrame:
        """LPML (higher is better) and WAIC (lower), with the count of items whose k is over 0.7."""
        return scores.totals(self.pointwise)
