"""A fitted model."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
import xarray as xr

from bnpts.data.table import TableLike
from bnpts.errors import InputError, listing
from bnpts.gibbs import State
from bnpts.models.mixture import HEADROOM, Mixture
from bnpts.results import diagnostics
from bnpts.results.draws import Draws, steps
from bnpts.results.fitted import fitted
from bnpts.results.partition import Loss
from bnpts.results.patients import Histories, Prediction, predict
from bnpts.results.progression import progression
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
        return fitted(self.model, lambda size: self.draws.batches(2000), interval)

    def clusters(self, loss: Loss = "vi") -> pd.DataFrame:
        """Each item's cluster in the partition of least expected loss, numbered by falling size."""
        return self.model.item_keys().assign(cluster=self.draws.partition(loss) + 1)

    def predict(
        self, table: TableLike | None = None, horizon: int = 1, interval: float = 0.9, seed: int = 0
    ) -> Prediction:
        """Subjects' paths for `horizon` steps after their latest response, under a VAR.

        Args:
            table: new or known subjects, by default the fitted ones. Baseline covariates alone
                suffice. Rows after the latest response, with empty responses, give future
                covariates. Without them, the last known ones are carried forward.
        """
        return predict(
            self.draws, Histories.read(self.model, table, steps(horizon, 0)), interval, seed
        )

    def progression(
        self,
        table: TableLike | None = None,
        *,
        response: str,
        change: float,
        horizon: int,
        since: Literal["latest", "first"] = "latest",
    ) -> pd.DataFrame:
        """Subjects ranked by the probability that `response` changes by more than `change`.

        Args:
            table: as for `predict`.
            change: negative for a fall, measured `since` the latest or the first visit.

        Returns:
            The `probability` of that at some visit within the horizon; the same `within_k` steps,
            which is the distribution of the time until it happens; that time's median, in steps
            and in the data's units; the `latest_percentile` of the latest value in its forecast
            from earlier visits; and its `surprise`, the two-sided tail probability in bits.
        """
        histories = Histories.read(self.model, table, steps(horizon, 1))
        return progression(self.draws, histories, response, change, since)

    @cached_property
    def draws(self) -> Draws:
        """The kept parameters, with chains and draws on one axis."""
        return Draws(self.model, {name: x.flatten(0, 1) for name, x in self.parameters.items()})

    def _quantities(self, names: tuple[str, ...]) -> dict[str, np.ndarray]:
        variables = {variable.name: variable for variable in self.model.variables()}
        if unknown := [name for name in names if name not in variables]:
            raise InputError(f"No variable {listing(unknown)}. There are {listing(variables, 20)}.")
        monitored = [name for name, variable in variables.items() if variable.monitored]
        return diagnostics.quantities(self.posterior, [variables[n] for n in names or monitored])
