"""Scoring predictions of data that the fit did not see, beside carrying the last value forward."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import torch
from scipy import stats
from scipy.special import logsumexp

from bnpts.data.panel import Panel
from bnpts.data.reading import TableLike
from bnpts.data.visits import Visits
from bnpts.errors import InputError
from bnpts.models.mixture import Mixture
from bnpts.modules.kernels.rows import RowLikelihood
from bnpts.numerics import random
from bnpts.results.baselines import MOMENT, last_value, own_line
from bnpts.results.draws import Draws
from bnpts.results.forecast import simulate
from bnpts.results.new_rows import row_kernel
from bnpts.results.patients import Histories, predict, subject_kernel
from bnpts.results.summary import levels_of

if TYPE_CHECKING:
    from bnpts.results.plots.canvas import Picture

MODEL, SHARED, LAST_VALUE = "model", "model, where there is a last value", "last value"
OWN_LINE = "own line"


@dataclass(frozen=True, repr=False)
class HeldOut:
    """`predictions` has one row for each method and held-out value. Counts are scored as rates."""

    predictions: pd.DataFrame
    unit: str | None
    interval: float = 0.9
    owners: pd.Series | None = None
    """By unit, what it is nested in."""

    @property
    def scores(self) -> pd.DataFrame:
        """Means over the held-out values. MSE is of the median, and summed over responses."""
        table = self.predictions.assign(mse=lambda t: (t["median"] - t.value) ** 2)
        table["coverage"] = table.value.between(table.lower, table.upper)
        means = table.groupby("method", sort=False)[["mse", "crps", "log_score", "coverage"]].mean()
        means["mse"] = table.groupby(["method", "response"]).mse.mean().groupby("method").sum()
        return means.assign(values=table.groupby("method").size())

    def plot(self) -> "Picture":
        """Each method's CRPS and coverage, by response and by how far ahead it forecast."""
        from bnpts.results.plots.backtests import backtest  # slow to import

        return backtest(self.predictions.assign(ahead=self._ahead), self.interval)

    def of_crowds(self, fewest: int) -> "HeldOut":
        """Only the steps ahead that score so many individuals."""
        table = self.predictions
        people = table.index.to_series() if self.unit is None else table[self.unit]
        people = people if self.owners is None else people.map(self.owners)
        sizes = people.groupby([table.method, table.response, self._ahead]).transform("nunique")
        if not (sizes >= fewest).any():
            raise InputError(f"The back-test holds out fewer than {fewest} individuals.")
        return replace(self, predictions=table[sizes >= fewest])

    @property
    def _ahead(self) -> pd.Series:
        """Each value's steps since its unit's last fitted one."""
        steps = self.predictions.groupby(["response", *filter(None, [self.unit])]).step
        return self.predictions.step - steps.transform("min") + 1

    def __repr__(self) -> str:
        return repr(self.scores)


def score(draws: Draws, table: TableLike, interval: float) -> HeldOut:
    model = draws.model
    scorer = _score_subjects if model.kernel.follows_subjects else _score_rows
    found, past = scorer(draws, panel := model.panel.like(table), interval)
    found = found.dropna(subset="value").reset_index(drop=True)
    if found.empty:
        raise InputError("The table has no response to score.")
    methods = [found.assign(method=MODEL)]
    if past is not None:
        carried = last_value(found, past, interval)
        if 0 < len(carried) < len(found):
            methods.append(found.loc[carried.index].assign(method=SHARED))
        methods.append(carried.assign(method=LAST_VALUE))
        if model.panel.columns.real_time:
            methods.append(own_line(found, past, interval).assign(method=OWN_LINE))
    table = pd.concat(methods, ignore_index=True)
    table, owners = table.drop(columns=["exposure", MOMENT], errors="ignore"), None
    if panel.columns.within in panel.table:
        owners = panel.table.groupby(panel.unit, observed=True)[panel.columns.within].first()
    return HeldOut(table, panel.unit, interval, owners)


def _figures(
    samples: np.ndarray, value: np.ndarray, log_density: np.ndarray, interval: float
) -> dict[str, np.ndarray]:
    """From (draw, cell) predictive samples and log densities."""
    size = len(samples)
    spread = (2 * np.arange(size) + 1 - size) @ np.sort(samples, 0) / size**2
    lower, median, upper = np.quantile(samples, levels_of(interval), axis=0)
    scores = {
        "crps": abs(samples - value).mean(0) - spread,
        "log_score": logsumexp(log_density, 0) - np.log(size),
    }
    return {"value": value, "median": median, "lower": lower, "upper": upper} | scores


def _score_rows(
    draws: Draws, panel: Panel, interval: float
) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    model, kernel = draws.model, row_kernel(draws.model)

    def cells(panel: Panel, name: str) -> pd.DataFrame:
        exposure = kernel.exposure(panel)
        return panel.keys().assign(
            step=panel.places,
            response=name,
            exposure=exposure if kernel.counts_events else np.nan,
            value=panel.numbers(name) / exposure,
        )

    panel = panel.rows(kernel.observed(panel) & panel.any_known(kernel.responses))
    if not len(panel):
        raise InputError("The table has no response to score.")
    figures = []
    for number, name in enumerate(kernel.responses):
        for part, values, _, _ in simulate(draws, panel, number, blind=True):
            keys, samples = cells(part.rows, name), values / kernel.exposure(part.rows)
            log_density = _log_predictive(draws, part, number)
            figures.append(
                keys.assign(**_figures(samples, keys.value.to_numpy(), log_density, interval))
            )
    past = pd.concat([cells(model.rows, name) for name in kernel.responses])
    tracked = model.panel.unit is not None and model.panel.time is not None
    return pd.concat(figures, ignore_index=True), past if tracked else None


def _log_predictive(draws: Draws, model: Mixture, response: int) -> np.ndarray:
    """(draw, row): the log density of one response of the rows attached to `model`."""
    rows, kernel, generator, found = (
        RowLikelihood.of(model.likelihood),
        model.kernel,
        random.seeded(0),
        [],
    )
    y = torch.from_numpy(model.rows.numbers(kernel.responses[response]))[None]
    # A lone response is scored as it was fitted, which for a rounded one is by its interval.
    seeing = model.on(model.rows).likelihood if len(kernel.responses) == 1 else None
    for state in draws.for_partitions.batches(len(model.rows)):
        state = model.project(state, generator)
        if seeing is None:
            table = rows.log_margin(state | rows.data(), y, response)
        else:
            table = seeing.log_observed(state | seeing.data())
        log_weights = model.weights(state).index_select(2, model.weights.group)
        found.append((log_weights + table).logsumexp(1))
    return torch.cat(found).numpy()


def _score_subjects(
    draws: Draws, panel: Panel, interval: float
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A fitted subject is predicted from its fitted visits, and a new one from its first."""
    model, kernel = draws.model, subject_kernel(draws.model)
    fitted = model.rows
    if panel.columns.real_time:  # then a visit without a response is no step
        fitted, panel = (x.rows(x.any_known(kernel.responses)) for x in (fitted, panel))
        if not len(panel):
            raise InputError("The table has no response to score.")
    new, unit = Visits.of(panel), str(panel.unit)
    own = fitted.keyed_table()[fitted.units("").isin(panel.units(""))]
    given = ~new.panel.units("").isin(fitted.units("")) & (new.position == 0)
    table = new.panel.keyed_table()
    hidden = table[~given].assign(**dict.fromkeys(kernel.responses, np.nan))
    whole = Visits.of(kernel.arrange(model.panel.like(pd.concat([own, table], ignore_index=True))))
    shown = pd.concat([own, table[given], hidden], ignore_index=True)
    past = Visits.of(Histories.read(model, shown, 0).past)
    known = np.bincount(past.subject)
    horizon = int((np.bincount(whole.subject) - known).max())
    histories = Histories.read(model, shown, horizon, every_step=False)
    prediction = predict(draws.thinned(1000), histories)

    def cells(visits: Visits) -> pd.DataFrame:
        keys = visits.panel.keys().assign(step=visits.position, exposure=np.nan)
        keys[MOMENT] = visits.panel.moments
        keys = keys.merge(pd.DataFrame({"response": kernel.responses}), how="cross")
        return keys.assign(value=visits.responses(kernel.responses).ravel())

    target = cells(whole)
    subject = np.repeat(whole.subject, len(kernel.responses))
    ahead = target.step.to_numpy() - known[subject] + 1
    target, subject, ahead = target[ahead > 0], subject[ahead > 0], ahead[ahead > 0]
    column, value = pd.Index(kernel.responses).get_indexer(target.response), target.value.to_numpy()
    law = stats.norm(
        *(x[:, subject, ahead - 1, column] for x in (prediction.means, prediction.noise))
    )
    found = target.assign(
        **_figures(prediction.values[:, subject, ahead, column], value, law.logpdf(value), interval)
    )
    return found, pd.concat([cells(Visits.of(fitted)), cells(past)]).drop_duplicates(
        [unit, "step", "response"]
    )
