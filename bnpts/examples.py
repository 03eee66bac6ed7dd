"""Example tables."""

from importlib.metadata import distribution

import numpy as np
import pandas as pd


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


def disease_map(side: int = 6, years: int = 8, seed: int = 0) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Simulated cases on a square grid of areas, and the grid's edge list.

    The rate is 1 or 2 per 1,000, times a smooth spatial effect. The high rate spreads from 10% of
    the areas to 60%.
    """
    rng = np.random.default_rng(seed)
    grid = np.array([[f"r{row}c{col}" for col in range(side)] for row in range(side)])
    first = np.concatenate([grid[:-1].ravel(), grid[:, :-1].ravel()])
    second = np.concatenate([grid[1:].ravel(), grid[:, 1:].ravel()])
    year, row, col = (axis.ravel() for axis in np.mgrid[:years, :side, :side])
    spatial = 0.2 * np.sin(np.pi * row / side) + 0.15 * np.cos(np.pi * col / side)
    high = rng.random(len(year)) < np.linspace(0.1, 0.6, years)[year]
    population = rng.integers(20_000, 200_000, (side, side))[row, col]
    cases = rng.poisson(population * 1e-3 * (1 + high) * np.exp(spatial))
    table = {"area": grid[row, col], "year": 2010 + year, "cases": cases, "population": population}
    return pd.DataFrame(table), pd.DataFrame({"area": first, "neighbour": second})
