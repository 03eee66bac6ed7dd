"""One self-contained HTML page, which leads with whether the fit can be trusted."""

import base64
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import jinja2
import numpy as np
import pandas as pd

from bnpts.errors import InputError
from bnpts.results import profiles
from bnpts.results.clusters import unit_codes
from bnpts.results.diagnostics import Status
from bnpts.results.held_out import HeldOut
from bnpts.results.inference import Inference
from bnpts.results.plots import chains, clusters, population, responses, subjects
from bnpts.results.plots.canvas import Picture, per_exposure, rounded
from bnpts.results.plots.gallery import Plots
from bnpts.results.privacy import FEWEST, Privacy, of_shown, suppressed
from bnpts.results.selection import among, as_list, label

TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("bnpts.results", "templates"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
MOST_ROWS = 60
HORIZON = 3


class Image(NamedTuple):
    description: str
    png: str  # in base 64


class Table(NamedTuple):
    columns: list[str]
    rows: list[list[str]]
    more: int  # the number of rows left out


Block = str | Image | Table


class Report:
    """The template's values. Each section yields paragraphs of plain text, images and tables."""

    def __init__(
        self,
        result: Inference,
        geojson: object,
        key: str | None,
        units: object,
        backtest: HeldOut | None = None,
    ) -> None:
        self.backtest = backtest
        self.result, self.model, self.plot = result, result.model, Plots(result)
        if named := as_list(() if units is None else units):
            among(self.model.panel.units("`units`").to_series(), named, "unit")
        self.has_outlines = geojson is not None
        mapped = self.has_outlines and self.model.kernel.counts_events
        self.map = self.plot.risk_map(geojson, key=key) if mapped else None
        self.privacy = Privacy(self.model, named, mapped)

    def page(self) -> str:
        return TEMPLATES.get_template("report.html.jinja").render(
            responses=self.model.kernel.responses,
            status=self.result.assessment.status,
            verdict=self.privacy.redact(self.result.verdict),
            notes=[self.privacy.redact(note) for note in self.model.notes()],
            has_individuals=self.privacy.has_individuals,
            has_censored=suppressed(self.model).any(),
            has_unused_outlines=self.has_outlines and self.map is None,
            sections={name: self._gather(blocks) for name, blocks in self._sections().items()},
            Status=Status,
            FEWEST=FEWEST,
        )

    def _sections(self) -> dict[str, Iterator[Block]]:
        kernel = self.model.kernel
        if kernel.follows_subjects:
            findings = {"Paths": self._mean_paths(), "Chosen subjects": self._subjects()}
            if kernel.clock == "real":
                findings |= {"Paths": self._curves(), "Rates of change": self._slopes()}
                findings |= {"Residuals": self._residuals()}
        else:
            first = "Risk" if kernel.counts_events else "Distribution"
            findings = {first: self._risk() if kernel.counts_events else self._densities()}
            findings |= {"Forecast": self._forecast(), "Chosen units": self._chosen_fans()}
        return findings | {
            "Clusters": self._clusters(),
            "Moves between clusters": self._flows(),
            "Who is in each cluster": self._profiles(),
            "Parameters": self._parameters(),
            "Chains": self._chains(),
            "Back-test": self._backtest(),
            "Predictive scores": self._scores(),
            "Priors and settings": self._settings(),
        }

    def _gather(self, blocks: Iterator[Block]) -> list[Block]:
        """A section that the fit refuses gives the reason instead."""
        try:
            return list(blocks)
        except InputError as refusal:
            return [self._left_out(refusal)]

    def _left_out(self, refusal: InputError) -> str:
        return f"Left out. {self.privacy.redact(str(refusal))}"

    def _mean_paths(self) -> Iterator[Block]:
        yield _image(population.mean_paths(self.result, self.privacy), "Mean paths")

    def _curves(self) -> Iterator[Block]:
        yield _image(subjects.curves(self.result, self.privacy), "The clusters' curves")

    def _slopes(self) -> Iterator[Block]:
        table = self.result.slopes(by="cluster")
        yield "The mean rate of change of each cluster's members, with its 95% interval:"
        yield _table(table[table.cluster.isin(self._labels[self._shown] + 1)].drop(columns="sd"))

    def _residuals(self) -> Iterator[Block]:
        yield _image(subjects.residuals(self.result, self.privacy), "Residuals")

    def _backtest(self) -> Iterator[Block]:
        if self.backtest is not None:
            shown = self.backtest.of_crowds(FEWEST if self.privacy.has_individuals else 0)
            yield _image(shown.plot(), "The back-test")
            yield _table(shown.scores.reset_index())

    def _subjects(self) -> Iterator[Block]:
        for unit in self.privacy.named:
            yield _image(self.plot.patient(unit), "A predicted path")

    def _densities(self) -> Iterator[Block]:
        rows = self.model.rows
        if self.privacy.has_individuals and self.model.by_unit and len(rows.timeline) > 1:
            return  # the density may be a comb, with a tooth at each individual's own level
        if not (shown := self.privacy.in_crowd(rows, rows.moments)).any():
            raise InputError(population.TOO_FEW)
        for name in self.model.kernel.responses:
            figure = responses.densities(self.result, 0, name, shown)
            yield _image(figure, "The fitted density")

    def _risk(self) -> Iterator[Block]:
        if self.map is not None:
            yield _image(self.map, "A map of relative risk")
        if self.privacy.has_individuals:
            return
        panel, risk, when = self.model.panel, self.result.risk(), ""
        if panel.keys().duplicated().any() or panel.unit is None:  # the covariates tell rows apart
            for name in [name for name in self.model.covariates if name not in risk]:
                risk.insert(panel.keys().shape[1], name, panel.column(name).to_numpy())
        if panel.time is not None:
            risk = risk[risk[panel.time] == risk[panel.time].max()]
            when = f" at {panel.time} {label(risk.pop(panel.time).iloc[0])}"
        if (top := risk[~risk.censored].nlargest(10, "relative_risk")).empty:
            yield f"Every count{when} is censored."
            return
        factor = per_exposure(top.rate)
        words = {"relative_risk_lower": "2.5%", "relative_risk_upper": "97.5%"}
        words |= {"relative_risk": "relative risk", "exceedance": "P(risk > 1)"}
        words |= {"rate": f"rate per {factor:,.0f}"} if factor > 1 else {}
        top = top.drop(columns=["observed", "censored", "rate_lower", "rate_upper"])
        yield f"The highest risks{when}, relative to the pooled rate:"
        yield _table(top.assign(rate=top.rate * factor).rename(columns=words))

    def _forecast(self) -> Iterator[Block]:
        kernel = self.model.kernel
        if len(self.model.panel.timeline) == 1:
            return
        if not self.privacy.has_individuals:
            if self.model.by_unit:
                yield _image(self.plot.forecast(HORIZON), "Forecasts")
        elif self.model.by_unit or kernel.counts_events:
            try:
                yield from self._spreads(HORIZON)
            except InputError as refusal:
                yield from [*self._spreads(0), self._left_out(refusal)]

    def _spreads(self, horizon: int) -> Iterator[Block]:
        for name in self.model.kernel.responses:
            figure = population.spread(self.result, self.privacy, horizon, name)
            yield _image(figure, "The spread of all units")

    def _chosen_fans(self) -> Iterator[Block]:
        for name in self.model.kernel.responses if self.privacy.named else []:
            figure = self.plot.forecast(HORIZON, self.privacy.named, name)
            yield _image(figure, "Forecasts of the chosen units")

    @cached_property
    def _labels(self) -> np.ndarray:
        return self.result.draws.partition("vi")

    @cached_property
    def _shown(self) -> np.ndarray:
        """(item,): whether it counts in the tables and figures of clusters."""
        groups = np.where(suppressed(self.model), np.nan, self._labels)
        return self.privacy.in_crowd(self.model.items, groups)

    @property
    def _has_clusters(self) -> bool:
        return len(np.unique(self._labels[self._shown])) > 1

    def _clusters(self) -> Iterator[Block]:
        table = of_shown(self.result.cluster_parameters(), pd.Series(self._labels[self._shown] + 1))
        table = table.loc[[self.privacy.allows(name) for name in table.parameter]]
        if len(table):
            yield "The best single partition, with posterior means and 95% intervals:"
            yield _table(_side_by_side(table))
        total = self._labels.max() + 1
        if hidden := total - table.cluster.nunique():
            few = f"fewer than {FEWEST} individuals"
            cause = few if self.privacy.has_individuals else "only censored counts"
            yield f"A cluster with {cause} is left out: here, {hidden} of {total}."
        if self._has_clusters:
            named = self.privacy.may_name(self.model.items)
            figure = clusters.coclustering(
                self.result.draws, self._most_mixed(), self._shown, named
            )
            yield _image(figure, "Co-clustering probabilities")

    def _most_mixed(self) -> object:
        """The latest time with the most items outside its largest cluster, if there is one."""
        keys, time = self.model.item_keys()[self._shown], self.model.items.time
        if time not in keys:
            return None
        sizes = keys.groupby([time, self._labels[self._shown]]).size().groupby(level=0)
        outside = (sizes.sum() - sizes.max()).iloc[::-1]
        return outside.idxmax() if outside.any() else None

    def _flows(self) -> Iterator[Block]:
        keys = self.model.item_keys()
        if self._has_clusters and keys.shape[1] == 2 and keys.iloc[:, 0].duplicated().any():
            times = np.where(self._shown, self.model.items.moments, np.nan)
            if (shown := self.privacy.in_crowd(self.model.items, times)).any():
                yield _image(clusters.flows(self.result.draws, shown), "Flows between clusters")

    def _profiles(self) -> Iterator[Block]:
        model = self.model
        if not (self._has_clusters and model.covariates):
            return
        names = profiles.uncensored(model.items, [*model.covariates, *model.kernel.responses])
        features = profiles.features(model.items, names)
        features = features[[name for name in features if self.privacy.allows(name)]]
        for name, values in features.items():
            groups = np.where(self._shown & values.notna(), self._labels, np.nan)
            features = features.assign(
                **{name: values.where(self.privacy.in_crowd(model.items, groups))}
            )
        table = profiles.compare(features, self._labels, unit_codes(model.items), 0.95)
        yield _image(clusters.profiles(table), "Covariates by cluster")

    def _parameters(self) -> Iterator[Block]:
        summary = self.result.summary().round({"ess": 0})
        summary = summary.loc[[self.privacy.allows(name) for name in summary.index]]
        yield _image(self.plot.posterior(), "Posterior distributions")
        yield _table(summary.rename(columns={"lower": "2.5%", "upper": "97.5%"}).reset_index())

    def _chains(self) -> Iterator[Block]:
        named = {
            name: x for name, x in self.result.quantities().items() if self.privacy.allows(name)
        }
        yield _image(chains.traces(named, self.result.diagnosis.loc[list(named)]), "Traces")

    def _scores(self) -> Iterator[Block]:
        yield _table(self.result.scores().reset_index())
        yield "Unreliable items have a Pareto k over 0.7. Where there are many, use a back-test."

    def _settings(self) -> Iterator[Block]:
        priors = [entry for entry in self.result.priors.items() if self.privacy.allows(entry[0])]
        yield _table(pd.DataFrame(priors, columns=["parameter", "prior"]))
        settings = vars(self.result.settings).items()
        yield ", ".join(f"{k} {v}" for k, v in settings if k != "steps" and v is not None)


def _side_by_side(parameters: pd.DataFrame) -> pd.DataFrame:
    """A row for each cluster, and a column for each parameter."""
    figures = parameters[["mean", "lower", "upper"]].map(rounded)
    words = figures["mean"] + " (" + figures.lower + " to " + figures.upper + ")"
    wide = parameters.assign(words=words).pivot(
        index=["cluster", "items"], columns="parameter", values="words"
    )
    return wide[parameters.parameter.unique()].rename_axis(columns=None).reset_index()


def _table(table: pd.DataFrame) -> Table:
    shown = table.head(MOST_ROWS)
    rows = shown.apply(_cells).to_numpy().tolist()
    return Table(list(shown), rows, len(table) - len(shown))


def _cells(column: pd.Series) -> pd.Series:
    floats = column.dtype.kind == "f"
    words = column.map(rounded, na_action="ignore") if floats else column.astype(str)
    return words.astype(object).where(column.notna(), "")


def _image(figure: Picture, description: str) -> Image:
    return Image(description, base64.b64encode(figure._repr_png_()).decode())
