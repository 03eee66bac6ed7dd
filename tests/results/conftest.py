"""One short fit of each kind, shared by the tests of answers."""

import numpy as np
import pytest

import bnpts
from bnpts import examples
from tests import designs

HOSTILE = {"r0c0": "<script>", "r0c1": "$x_1$", "r0c2": "=1+1", "r1c0": r"$\broken{$"}
SHORT = {"warmup": 150, "draws": 100, "chains": 4, "seed": 1, "progress": False}


@pytest.fixture(scope="session")
def dose():
    model = bnpts.Mixture(
        designs.latent(8), bnpts.NormalKernel("log_count"), [bnpts.Regression("ctx", by_time=True)]
    )
    return bnpts.fit(model, examples.dose_escalation(20), unit="patient", time="day", **SHORT)


@pytest.fixture(scope="session")
def disease():
    """With censored counts, an area without rows, names that look like code, and dates."""
    table, edges = (
        frame.replace(HOSTILE)
        for frame in (examples.disease_map(3, 6), examples.disease_neighbours(3))
    )
    table = table[table.area != "r2c2"].assign(cases=lambda t: t.cases.where(t.cases > 110))
    table["population"] *= 1.02 ** (table.year - 2010)
    table["year"] = table.year.astype(str).astype("datetime64[s]")
    kernel = bnpts.PoissonKernel("cases", "population", censored=(0, 110))
    model = bnpts.Mixture(designs.latent(6), kernel, [bnpts.LerouxCAR(edges), bnpts.Trend()])
    return bnpts.fit(model, table, unit="area", time="year", **SHORT)


@pytest.fixture(scope="session")
def eyes():
    table = examples.glaucoma(40).astype({"sex": "category"})
    kernel = bnpts.VARKernel(["md", "rnfl"], noise=bnpts.InverseWishart(np.diag([0.5, 2]), 4))
    model = bnpts.Mixture(
        bnpts.LogitSticks("age + sex", truncation=4), kernel, [bnpts.Regression("iop")]
    )
    return bnpts.fit(model, table, unit="patient", time="visit", thin=1, **SHORT)


@pytest.fixture(params=["dose", "disease", "eyes"])
def result(request):
    return request.getfixturevalue(request.param)
