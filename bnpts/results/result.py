"""A fitted model."""

import dataclasses
import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import torch
import xarray as xr

from bnpts.errors import InputError
from bnpts.gibbs import State
from bnpts.models.mixture import Mixture
from bnpts.models.plain import to_plain
from bnpts.results import diagnostics, storage
from bnpts.results.files import user_path, write_file
from bnpts.results.held_out import HeldOut
from bnpts.results.inference import Inference, Settings

if TYPE_CHECKING:
    from bnpts.results.plots.gallery import Plots


class Result(Inference):
    """A fit's `Inference`, with the means to show and save it."""

    def __repr__(self) -> str:
        settings = self.settings
        return f"<Result: {settings.chains} chains of {settings.draws:,} draws. {self.verdict}>"

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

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
        backtest: HeldOut | None = None,
    ) -> Path:
        """Write one self-contained HTML page. It has no estimate of a suppressed count.

        Args:
            geojson, key: the areas' outlines for a risk map, as for `plot.risk_map`.
            units: those whose own history and forecast to show. It shows no other individual.
            backtest: what `backtest` or `score` returned, to show beside its baselines.
        """
        from bnpts.results.report import Report

        return write_file(
            user_path(path), Report(self, geojson, key, units, backtest).page().encode()
        )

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


def label(model: Mixture, draws: State, centre: bool) -> xr.Dataset:
    """`draws` under the user's own names. With `centre`, effects are about their means."""
    arrays = {}
    for variable in model.variables():
        values = draws[variable.name].numpy()
        values = diagnostics.identified(values, variable) if centre else values
        axes = {"chain": range(len(values)), "draw": range(values.shape[1])} | variable.axes
        shape = [len(labels) for labels in axes.values()]
        coords = {axis: pd.Index(labels).to_numpy() for axis, labels in axes.items()}
        arrays[variable.name] = xr.DataArray(values.reshape(shape), coords, list(axes))
    return xr.Dataset(arrays)
