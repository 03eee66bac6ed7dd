import numpy as np
import pytest

import bnpts
from bnpts import examples
from configs import published

CASES, EDGES = examples.disease_map()


@pytest.mark.parametrize(
    ("model", "table", "unit", "time"),
    [
        (published.evolving_density("life_expectancy"), examples.gapminder(), "country", "year"),
        (published.disease_mapping(EDGES), CASES, "area", "year"),
        (published.dose_escalation(), examples.dose_escalation(), "patient", "day"),
        (published.glaucoma(), examples.glaucoma(), "patient", "visit"),
    ],
    ids=["density", "disease", "dose", "glaucoma"],
)
def test_each_application_fits_its_example(model, table, unit, time):
    result = bnpts.fit(
        model, table, unit=unit, time=time, warmup=30, draws=10, chains=2, progress=False, seed=1
    )
    assert np.isfinite(result.summary()["mean"]).all()
    assert result.posterior.n_clusters.min() >= 2
