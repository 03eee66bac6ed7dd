"""A fitted model."""

import dataclasses
import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import torch
import xarray as xr

from bnpts.errors import InputError, listing
from bnpts.gibbs import State
from bnpts.models.mixture import HEADROOM, Mixture
from bnpts.models.plain import to_plain
from bnpts.results import diagnostics, scores, storage
from bnpts.results.answers import Answers
from bnpts.results.diagnostics import CROWDED as CROWDED
from bnpts.results.draws import Draws
from bnpts.results.files import user_path, write_file
from bnpts.results.summary import Summary, summarise

if TYPE_CHECKING:
    from bnpts.results.plots.gallery import Plots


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
class Result(Answers):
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

    def __repr__(self) -> str:
        settings = self.settings
        return f"<Result: {settings.chains} chains of {settings.draws:,} draws. {self.verdict}>"

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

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

    @cached_property
    def plot(self) -> "Plots":
        """Figures, as in `result.plot.traces()`."""
        from bnpts.results.plots.gallery import Plots  # slow to import

        return Plots(self)

    def report(
        self,
        path: str | os.PathLike[str] = "report.html",
        geojson: object = None,
        key: str | None = None,
        units: Sequence[object] = (),
    ) -> Path:
        """Write one self-contained HTML page. It has no estimate of a suppressed count.

        Args:
            geojson, key: the areas' outlines for a risk map, as for `plot.risk_map`.
            units: those whose own history and forecast to show. It shows no other individual.
        """
        from bnpts.results.report import Report

        return write_file(user_path(path), Report(self, geojson, key, units).page().encode())

    def save(
        self,
        path: str | os.PathLike[str],
        overwrite: bool = False,
        keep: Sequence[str] | None = None,
    ) -> Path:
        """Write a `.nc` file, or `result.nc` in a folder, for `bnpts.load` and for ArviZ.

        Args:
            keep: columns to save besides those that the model reads. By default those of `fit`.
        """
        keep = storage.kept_columns(self.model.panel, self.keep if keep is None else keep)
        parameters = {
            name: (("chain", "draw", *(f"{name}_axis_{i}" for i in range(x.ndim - 2))), x.numpy())
            for name, x in self.parameters.items()
        }
        # ArviZ cannot smooth a constant, such as the likelihood of a subject with one visit.
        informative = np.ptp(self.log_likelihood.to_numpy(), axis=(0, 1)) > 1e-5
        groups = {
            "posterior": self.posterior,
            "log_likelihood": xr.Dataset({"response": self.log_likelihood[..., informative]}),
            "parameters": xr.Dataset(parameters),
        }
        record = {
            "priors": self.priors,
            "keep": keep,
            "time_step": self.settings.time_step,
            "settings": dataclasses.asdict(self.settings),
            "statistics": self.statistics.reset_index().to_dict("list"),
        }
        return storage.write(self.model, groups, to_plain(record), path, overwrite, keep)


def load(path: str | os.PathLike[str]) -> Result:
    """Open a run's folder, or a file that `Result.save` wrote."""
    return storage.read(path, _restore)


def _restore(model: Mixture, groups: dict[str, xr.Dataset], record: dict[str, Any]) -> Result:
    if "plan" in record:
        raise InputError("That is a run's set-up, which holds no draws. Open the run's folder.")
    settings = Settings(**record["settings"])
    model.truncate(settings.truncation)
    parameters = {str(name): torch.tensor(x.to_numpy()) for name, x in groups["parameters"].items()}
    statistics = pd.DataFrame(record["statistics"]).set_index(["step", "statistic"])["value"]
    found = record["priors"], groups["posterior"], parameters, statistics, settings
    return Result(model, *found, record.get("keep", ()))


def label(model: Mixture, draws: State) -> xr.Dataset:
    """`draws` under the user's own names."""
    arrays = {}
    for variable in model.variables():
        values = draws[variable.name].numpy()
        axes = {"chain": range(len(values)), "draw": range(values.shape[1])} | variable.axes
        shape = [len(labels) for labels in axes.values()]
        coords = {axis: pd.Index(labels).to_numpy() for axis, labels in axes.items()}
        arrays[variable.name] = xr.DataArray(values.reshape(shape), coords, list(axes))
    return xr.Dataset(arrays)
