"""Subjects' latent courses, their rates of change, and what is left of the data."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import torch

from bnpts.data.reading import TableLike
from bnpts.data.visits import Visits
from bnpts.errors import InputError
from bnpts.models.mixture import Mixture
from bnpts.modules.kernels.trajectory.paths import CoursePaths
from bnpts.numerics import random
from bnpts.results.draws import Draws
from bnpts.results.membership import probabilities
from bnpts.results.patients import Histories, predict
from bnpts.results.rows import response_number
from bnpts.results.summary import Limit, describe

MOST_VALUES = 20_000_000
FEWEST_DRAWS = 400


def fitted(draws: Draws, model: Mixture, interval: float) -> pd.DataFrame:
    """The course at each of the visits attached to `model`."""
    subjects = CoursePaths.of(model.likelihood)
    draws = draws.thinned(max(100, MOST_VALUES // subjects.y.numel()))
    course = torch.cat([each.float() for each in _courses(draws, model)])
    figures = describe(course.flatten(1).numpy(), interval, median=True)
    return _cells(model).assign(observed=subjects.known.flatten().numpy(), **figures)


def residuals(draws: Draws) -> pd.DataFrame:
    """Under one posterior draw. Averages over draws would be narrower than a standard Normal."""
    subjects = CoursePaths.of(draws.model.likelihood)
    state, _ = next(draws.thinned(1).complete(draws.model, random.seeded(0)))
    mean, deviation = subjects.one_step(state)
    expected, residual = (x.flatten().numpy() for x in (mean, (subjects.y - mean) / deviation))
    elapsed = subjects.kernel.curve.elapsed(subjects.visits).repeat(subjects.y.shape[2])
    table = _cells(draws.model).assign(elapsed=elapsed, expected=expected, residual=residual)
    return table[subjects.known.flatten().numpy()].reset_index(drop=True)


def slopes(
    draws: Draws,
    table: TableLike | None,
    response: str | None,
    limit: Limit | None,
    by: str | None,
    interval: float,
) -> pd.DataFrame:
    names = CoursePaths.of(draws.model.likelihood).kernel.responses
    shown = range(len(names)) if response is None else [response_number(draws.model, response)]
    visits = Visits.of(Histories.read(draws.model, table, 0).past)
    subjects, rates = visits.panel.rows(visits.first), _rates(draws, visits)[..., shown]
    keys, figures = subjects.keys().iloc[:, :1], {}
    if by is not None:
        groups = _clusters(draws, visits, table) if by == "cluster" else _constant(visits, by)
        known = ~np.isnan(rates[0, :, 0])
        groups, rates = groups[known], rates[:, known]
        codes, labels = pd.factorize(groups, sort=True, use_na_sentinel=False)
        order, sizes = np.argsort(codes), np.bincount(codes)

        def means(values: np.ndarray) -> np.ndarray:
            return np.add.reduceat(values[:, order], sizes.cumsum() - sizes, 1) / sizes[:, None]

        keys = pd.DataFrame({by: labels, "subjects": sizes})
        figures = {"share": means(limit.passed(rates).mean(0)[None]).ravel()} if limit else {}
        rates = means(rates)
    rates = rates.reshape(len(rates), -1)
    beyond = (
        {"probability": np.where(np.isnan(rates[0]), np.nan, limit.passed(rates).mean(0))}
        if limit
        else {}
    )
    keys = keys.merge(pd.DataFrame({"response": [names[j] for j in shown]}), how="cross")
    return keys.assign(**describe(rates, interval), **beyond, **figures)


def _rates(draws: Draws, visits: Visits) -> np.ndarray:
    """(draw, subject, response). NaN for one followed briefly whose next covariates are unknown."""
    kernel, panel = CoursePaths.of(draws.model.likelihood).kernel, visits.panel
    spans = np.maximum.reduceat(kernel.curve.elapsed(visits), visits.first)
    brief, size = spans * kernel.time_unit < kernel.spacing.step / 2, len(kernel.responses)
    draws = draws.thinned(max(FEWEST_DRAWS, MOST_VALUES // (len(panel) * size)))
    rates = np.full((len(draws), len(spans), size), np.nan)
    if not brief.all():
        model = draws.model.on(panel.rows(~brief[visits.subject]))
        first = CoursePaths.of(model.likelihood).first
        changes = [x[:, first.roll(-1) - 1] - x[:, first] for x in _courses(draws, model)]
        rates[:, ~brief] = torch.cat(changes).numpy() / spans[~brief, None]
    if brief.any():
        try:
            histories = Histories.of(draws.model, panel.rows(brief[visits.subject]), 1, True)
        except InputError:
            if brief.all():
                raise
            return rates
        paths, ahead = predict(draws, histories), histories.ahead[:, 1] / kernel.time_unit
        found = (paths.course[:, :, 1] - paths.first) / (spans[brief] + ahead)[:, None]
        rates[:, brief] = found[np.arange(len(draws)) % len(found)]
    return rates


def _courses(draws: Draws, model: Mixture) -> Iterator[torch.Tensor]:
    """(draw, row, response), batch by batch."""
    subjects, generator = CoursePaths.of(model.likelihood), random.seeded(0)
    return (subjects.draw_course(state, generator) for state, _ in draws.complete(model, generator))


def _clusters(draws: Draws, visits: Visits, table: TableLike | None) -> np.ndarray:
    if table is None:
        return draws.partition("vi") + 1
    return probabilities(draws, draws.model.on(visits.panel), "vi").argmax(1)


def _constant(visits: Visits, name: str) -> np.ndarray:
    if visits.varies(name).any():
        raise InputError(f"Column {name!r} changes within a subject, so it cannot group subjects.")
    every = np.ones(len(visits.panel), bool)
    return visits.fill([name], every).panel.column(name).to_numpy()[visits.first]


def _cells(model: Mixture) -> pd.DataFrame:
    return model.rows.keys().merge(pd.DataFrame({"response": model.kernel.responses}), how="cross")
