"""Example tables."""

from importlib.metadata import distribution
from typing import Literal

import numpy as np
import pandas as pd

__all__ = [
    "clinic",
    "disease_map",
    "disease_neighbours",
    "dose_escalation",
    "gapminder",
    "glaucoma",
    "growth",
    "var_groups",
]


def gapminder() -> pd.DataFrame:
    """Life expectancy, population and GDP of 142 countries, every five years from 1952 to 2007.

    From the Gapminder Foundation, as excerpted by Jennifer Bryan (CC0).
    """
    # The package's own loader needs pkg_resources, which setuptools no longer ships.
    path = distribution("gapminder").locate_file("gapminder/gapminder.csv")
    names = {"lifeExp": "life_expectancy", "pop": "population", "gdpPercap": "gdp_per_capita"}
    return pd.read_csv(str(path)).rename(columns=names)


def dose_escalation(patients: int = 52, seed: int = 0) -> pd.DataFrame:
    """A simulated chemotherapy study: log white cell counts on nine days, under two doses.

    Counts fall suddenly and recover along an S-shaped curve, early in 60% of patients and late in
    the rest. Each g/m2 of `ctx` lowers the log count by up to 0.25 around day 9, and each
    microgram/kg of `gm_csf` raises it by up to 0.08 around day 15.
    """
    rng = np.random.default_rng(seed)
    patient, day = (axis.ravel() for axis in np.mgrid[:patients, 0:27:3])
    ctx = rng.choice([1.5, 3.0, 4.5, 6.0], patients)[patient]
    gm_csf = rng.choice([2.5, 5.0, 10.0], patients)[patient]
    recovery = np.where(rng.random(patients) < 0.6, 13.0, 19.0)[patient]
    curve = 2.0 - 3.0 * (day >= 6) / (1 + np.exp((day - recovery) / 1.2))
    dose = -0.25 * (ctx - 3.75) * np.exp(-(((day - 9) / 5) ** 2))
    dose += 0.08 * (gm_csf - 6.0) * np.exp(-(((day - 15) / 5) ** 2))
    columns = {"patient": patient + 1, "day": day, "ctx": ctx, "gm_csf": gm_csf}
    return pd.DataFrame(columns | {"log_count": rng.normal(curve + dose, 0.25)})


def disease_map(side: int = 6, years: int = 8, seed: int = 0) -> pd.DataFrame:
    """Simulated cases on a square grid of areas, whose graph is `disease_neighbours`.

    The rate is 1 or 2 per 1,000, times a smooth spatial effect. The high rate spreads from 10% of
    the areas to 60%.
    """
    rng = np.random.default_rng(seed)
    grid = _grid(side)
    year, row, col = (axis.ravel() for axis in np.mgrid[:years, :side, :side])
    spatial = 0.2 * np.sin(np.pi * row / side) + 0.15 * np.cos(np.pi * col / side)
    high = rng.random(len(year)) < np.linspace(0.1, 0.6, years)[year]
    population = rng.integers(20_000, 200_000, (side, side))[row, col]
    cases = rng.poisson(population * 1e-3 * (1 + high) * np.exp(spatial))
    table = {"area": grid[row, col], "year": 2010 + year, "cases": cases, "population": population}
    return pd.DataFrame(table)


def disease_neighbours(side: int = 6) -> pd.DataFrame:
    """The edge list of `disease_map`."""
    grid = _grid(side)
    first = np.concatenate([grid[:-1].ravel(), grid[:, :-1].ravel()])
    second = np.concatenate([grid[1:].ravel(), grid[:, 1:].ravel()])
    return pd.DataFrame({"area": first, "neighbour": second})


def glaucoma(patients: int = 108, seed: int = 0) -> pd.DataFrame:
    """A simulated glaucoma clinic, with 1 to 12 visits a patient and 3% of responses missing.

    The responses are mean deviation `md` (dB), `rim_area` (mm2) and nerve-fibre thickness `rnfl`
    (micrometres). Eye pressure `iop`, ocular perfusion pressure `opp`, and peak systolic velocity
    `psv` and resistive index `ri` of the retinal artery vary by visit. Older patients and those
    with diabetes are more often `progressing`, which is the truth and not a covariate.
    """
    rng = np.random.default_rng(seed)
    age, diabetes = rng.normal(65, 10, patients).round(), rng.random(patients) < 0.2
    progressing = rng.logistic(size=patients) < 0.12 * (age - 70) + 1.2 * diabetes
    stable = [[0.97, 0.0, 0.0], [0.001, 0.99, 0.0], [0.05, 0.0, 0.995]]
    falling = [[1.05, 0.0, -0.008], [0.002, 0.96, 0.0], [0.15, 0.0, 0.975]]
    dynamics = np.where(progressing[:, None, None], falling, stable)
    covariates = rng.normal([16, 48, 9, 0.7], [3, 6, 2, 0.05], (patients, 12, 4))
    effects = np.array([[-0.05, -0.002, -0.1], [0.01, 0, 0.03], [0.04, 0.001, 0], [-1, 0, -2]])
    root = np.array([[0.5, 0, 0], [0.008, 0.025, 0], [0.4, 0.3, 1.2]])
    inputs = (covariates - [16, 48, 9, 0.7]) @ effects + rng.normal(size=(patients, 12, 3)) @ root.T
    inputs[:, 0] = rng.normal([-3.5, 1.05, 80], [2.5, 0.2, 11], (patients, 3))
    responses = _autoregress(dynamics, inputs)
    responses[rng.random(responses.shape) < 0.03] = np.nan
    baseline = {
        "age": age,
        "sex": rng.choice(["F", "M"], patients),
        "diabetes": diabetes.astype(int),
    }
    by_visit = dict(
        zip(
            ["md", "rim_area", "rnfl", "iop", "opp", "psv", "ri"],
            np.dstack([responses, covariates]).T,
            strict=True,
        )
    )
    table = _long("patient", by_visit, baseline | {"progressing": progressing}).round(3)
    visits = np.minimum(12, rng.integers(1, 16, patients))
    return table[table.visit <= visits[table.patient - 1]].reset_index(drop=True)


def clinic(patients: int = 100, visits: int = 8, seed: int = 0) -> pd.DataFrame:
    """A simulated glaucoma clinic in real time: two eyes a patient, tested at uneven dates.

    The responses are mean deviation `md` and pattern standard deviation `psd` (dB), which is
    missing at 5% of tests. A patient has 1 to `2 * visits - 1` of them. An eye that is
    `progressing` loses about 1.2 dB a year and tests more noisily, and old age makes that likelier.
    It and the true `course` of `md` are not covariates.
    """
    rng = np.random.default_rng(seed)
    shape = 2 * patients, 2 * visits - 1
    days = rng.gamma(4, 50, (patients, shape[1])).round().cumsum(1).repeat(2, 0)
    gaps = np.diff(days, prepend=days[:, :1]) / 365.25
    age = rng.normal(65, 10, patients).round().repeat(2)
    progressing = rng.logistic(size=len(age)) < 0.1 * (age - 75)
    kind, noise = progressing[:, None], np.where(progressing, 1.3, 0.7)[:, None]
    slope = np.where(kind, -1.2, -0.05) + noise * rng.normal(0, 0.15, kind.shape)
    walk = 0.4 * noise * gaps**0.5 * rng.normal(size=shape)
    course = np.where(kind, -6, -2) + 2 * noise * rng.normal(size=kind.shape)
    course = course + (slope * gaps + walk).cumsum(1)
    errors = noise * rng.normal(size=(2, *shape))
    psd = np.where(rng.random(shape) < 0.05, np.nan, 2.5 - 0.4 * course + 0.4 * errors[1])
    by_visit = {"days": days, "md": course + errors[0], "psd": psd - 0.2 * errors[0]}
    own = {"patient": np.arange(len(age)) // 2 + 1, "age": age}
    own |= {"sex": rng.choice(["F", "M"], patients).repeat(2), "progressing": progressing}
    table = _long("eye", {name: x.T for name, x in (by_visit | {"course": course}).items()}, own)
    table = table[table.visit <= rng.integers(1, 2 * visits, patients)[table.patient - 1]].round(2)
    table["eye"] = table.patient.astype(str) + np.where(table.eye % 2, " left", " right")
    table.insert(2, "date", pd.Timestamp("2015-01-01") + pd.to_timedelta(table.pop("days"), "D"))
    return table.reset_index(drop=True)


def growth(children: int = 200, seed: int = 0) -> pd.DataFrame:
    """Simulated body mass index `bmi` at eight uneven ages from 2 to 12, in three true `group`s.

    It stays low, rises early and levels off, or rises late. The last two end at the same height.
    """
    rng = np.random.default_rng(seed)
    group = rng.choice(3, children, p=[0.5, 0.25, 0.25])
    age = np.sort(rng.uniform(2, 12, (children, 8)), 1)
    onset = np.array([np.inf, 4.5, 9])[group, None]
    curve = 15.5 + 0.04 * (age - 6) ** 2 + 4 / (1 + np.exp((onset - age) / 0.8))
    own = rng.normal(0, 0.7, (children, 1)) + rng.normal(0, 0.05, (children, 1)) * (age - 2)
    by_visit = {"age": age.T, "bmi": rng.normal(curve + own, 0.4).T}
    return _long("child", by_visit, {"group": group}).round(2)


def var_groups(
    design: Literal["two groups", "heavy tails", "moons"], subjects: int = 300, seed: int = 0
) -> pd.DataFrame:
    """The simulations of Beraha, Guglielmi and Quintana: three responses over ten visits.

    Each subject's dynamics follow its true `group`, which the covariates `z1` and `z2` reveal.
    """
    rng = np.random.default_rng(seed)
    group = rng.integers(2, size=subjects)
    if design == "moons":
        angle = rng.uniform(0, np.pi, subjects)
        arc = np.column_stack([np.cos(angle), np.sin(angle)])
        z = np.where(group[:, None], [1, 0.5] - arc, arc) + rng.normal(0, 0.1, (subjects, 2))
        group = np.where(group, 2, z[:, 0] > 0)
        dynamics = [[[0.9, -0.1, 0], [-0.1, 0.9, 0], [-0.1, 0, 1.5]], np.eye(3), 0.7 * np.eye(3)]
    else:
        z = rng.normal(size=(subjects, 2)) + np.outer(6 * group - 3, [1, 0])
        dynamics = [1.1 * np.eye(3), [[1.1, -0.1, 0], [-0.1, 1.1, 0], [-0.1, 0, 0.9]]]
    shape = subjects, 10, 3
    inputs = rng.standard_t(2, shape) if design == "heavy tails" else rng.normal(size=shape)
    inputs *= 0.2**0.5
    inputs[:, 0] = rng.normal(5, 1, (subjects, 3))
    responses = dict(
        zip(["y1", "y2", "y3"], _autoregress(np.array(dynamics)[group], inputs).T, strict=True)
    )
    return _long("subject", responses, {"z1": z[:, 0], "z2": z[:, 1], "group": group})


def _grid(side: int) -> np.ndarray:
    return np.array([[f"r{row}c{col}" for col in range(side)] for row in range(side)])


def _autoregress(dynamics: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    """(subject, visit, response): each visit is its input plus the dynamics times the last."""
    for visit in range(1, inputs.shape[1]):
        inputs[:, visit] += (dynamics @ inputs[:, visit - 1, :, None])[..., 0]
    return inputs


def _long(
    unit: str, by_visit: dict[str, np.ndarray], baseline: dict[str, np.ndarray]
) -> pd.DataFrame:
    """A table from (visit, subject) and (subject,) arrays."""
    visits, subjects = next(iter(by_visit.values())).shape
    subject, visit = (axis.ravel() for axis in np.mgrid[:subjects, :visits])
    columns = {name: values[visit, subject] for name, values in by_visit.items()}
    columns |= {name: values[subject] for name, values in baseline.items()}
    return pd.DataFrame({unit: subject + 1, "visit": visit + 1} | columns)
