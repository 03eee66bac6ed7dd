"""A fitted model."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import xarray as xr

from bnpts.errors import InputError, listing
from bnpts.gibbs import State
from bnpts.models.mixture import HEADROOM, Mixture
from bnpts.results import diagnostics
from bnpts.results.fitted import fitted
from bnpts.results.summary import Summary, summarise

CROWDED = 0.1
"""The share of draws using the last component above which a truncation is too low."""


@dataclass(frozen=True)
class Settings:
    """Every choice behind a run, the automatic ones included."""

    seed: int
    device: str
    chains: int
    warmup: int
    draws: int
    thin: int
    truncation: int
    steps: list[str]


@dataclass(repr=False, eq=False)
class Result:
    """The draws of a fit, and the answers they give.

    Args:
        model: the copy of the model that was bound to the data.
        posterior: the quantities that ignore labels, led by (chain, draw).
        parameters: about a thousand evenly spaced draws of all parameters, (chain, draw, ...).
        statistics: each step's acceptance rate and the like, while sampling.
    """

    model: Mixture
    posterior: xr.Dataset
    parameters: State
    statistics: pd.Series
    settings: Settings

    @classmethod
    def label(cls, model: Mixture, draws: State) -> xr.Dataset:
        """`draws` under the user's own names."""
        arrays = {}
        for variable in model.variables():
            values = draws[variable.name].numpy()
            axes = {"chain": range(len(values)), "draw": range(values.shape[1])} | variable.axes
            shape = [len(labels) for labels in axes.values()]
            coords = {axis: pd.Index(labels).to_numpy() for axis, labels in axes.items()}
            arrays[variable.name] = xr.DataArray(values.reshape(shape), coords, list(axes))
        return xr.Dataset(arrays)

    def __repr__(self) -> str:
        settings = self.settings
        return f"<Result: {settings.chains} chains of {settings.draws:,} draws. {self.verdict}>"

    @property
    def priors(self) -> dict[str, str]:
        """The priors used, in the data's units."""
        return self.model.priors()

    @cached_property
    def diagnosis(self) -> pd.DataFrame:
        """ESS, R-hat and status of the quantities that convergence is judged on."""
        return diagnostics.diagnose(self._quantities(()))

    @property
    def converged(self) -> bool:
        return bool((self.diagnosis.status == "ok").all())

    @property
    def verdict(self) -> str:
        """Whether the fit can be trusted, in plain words."""
        crowded = float((self.parameters[HEADROOM] == 0).double().mean())
        note = (
            f" The last of the {self.model.components} components is in use in {crowded:.0%} of "
            "draws, so the truncation limits the clusters."
        )
        limited = crowded > CROWDED and self.model.components > 1
        return diagnostics.verdict(self.diagnosis) + note * limited

    def summary(self, *names: str, interval: float = 0.95) -> Summary:
        """Mean, sd, central interval, ESS, R-hat and status, under a verdict on the whole fit.

        Args:
            names: variables of the posterior. By default, all but fixed and per-unit ones.
        """
        named = self._quantities(names)
        table = summarise(named, diagnostics.diagnose(named) if names else self.diagnosis, interval)
        table.verdict = self.verdict
        return table

    def fitted(self, interval: float = 0.95) -> pd.DataFrame:
        """Each row's expected response, or its rate where the response is a count.

        Rows without a response are predicted. So are areas of a graph that have no rows, at every
        time, unless that needs covariates.
        """
        return fitted(self.model, self.states, interval)

    def states(self, size: int) -> Iterator[State]:
        """The kept parameters with chains and draws on one axis, `size` draws at a time."""
        pooled = {name: value.flatten(0, 1) for name, value in self.parameters.items()}
        for start in range(0, len(pooled[HEADROOM]), size):
            yield {name: value[start : start + size] for name, value in pooled.items()}

    def _quantities(self, names: tuple[str, ...]) -> dict[str, np.ndarray]:
        variables = {variable.name: variable for variable in self.model.variables()}
        if unknown := [name for name in names if name not in variables]:
            raise InputError(f"No variable {listing(unknown)}. There are {listing(variables, 20)}.")
        monitored = [name for name, variable in variables.items() if variable.monitored]
        return diagnostics.quantities(self.posterior, [variables[n] for n in names or monitored])
