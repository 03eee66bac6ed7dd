"""`check_model` must pass every built-in row kernel, and catch a wrong answer in any kernel."""

import numpy as np
import pytest
import torch
from scipy import stats
from torch.distributions import Normal

from bnpts import DirichletSticks, Mixture
from bnpts.data.panel import Panel
from bnpts.extending import PerCluster, RowKernel
from bnpts.testing import check_model
from bnpts.testing.kernel import check_kernel
from tests import designs

ROW_MODELS = {
    name: type(kernel)
    for name, build in designs.MODELS.items()
    if isinstance(kernel := build().kernel, RowKernel)
}


@pytest.mark.parametrize("name", list({kind: name for name, kind in ROW_MODELS.items()}.values()))
def test_each_built_in_kernel_passes(name, monkeypatch):
    monkeypatch.setattr("bnpts.testing.kernel.DRAWS", 500)
    check_kernel(designs.bound(name))


@pytest.mark.slow
@pytest.mark.parametrize("name", ROW_MODELS)
def test_every_design_passes_in_full(name):
    check_kernel(designs.bound(name))


@pytest.fixture
def plant(monkeypatch):
    """Pass what a kernel's method returns through `fault(result, *arguments)`."""
    monkeypatch.setattr("bnpts.testing.kernel.DRAWS", 1000)
    monkeypatch.setattr("bnpts.testing.kernel.SWEEPS", 8)

    def plant(kernel, method, fault):
        right = getattr(type(kernel), method)
        monkeypatch.setattr(type(kernel), method, lambda *a: fault(right(*a), *a))

    return plant


def raised(table, *_):
    return lambda rows: table(rows) + 0.1


def uncorrelated(table, kernel, state):
    margins = sum(kernel.log_margin(state, state["response"][..., j], j) for j in (0, 1))
    return lambda rows: margins[..., rows]


def unfloored(cdf, kernel, state, y, response=0):
    return torch.special.gammaincc((y[:, None] + 1).clamp(min=0), kernel.expectations(state))


FAULTS = {
    "a CDF a little off": ("density", "cdf", lambda p, *_: p**1.05, "`cdf`"),
    "a survival function": ("binomial", "cdf", lambda p, *_: 1 - p, "`cdf`"),
    "a count's CDF that rises between counts": ("independent dps", "cdf", unfloored, "`cdf`"),
    "a mean a little off": ("binomial", "expectations", lambda m, *_: 1.03 * m, "`mean`"),
    "a mean that is NaN": ("binomial", "expectations", lambda m, *_: m * np.nan, "`mean`"),
    "a density without its constant": ("density", "table", raised, "`table`|`log_density`"),
    "a mass without its constant": ("binomial", "table", raised, "`table`|`log_density`"),
    "a joint density without its constant": (
        "multivariate",
        "table",
        raised,
        "`table`|`log_density`",
    ),
    "a joint density without correlation": ("multivariate", "table", uncorrelated, "`table`"),
    "a wrong second margin": (
        "multivariate",
        "log_margin",
        lambda x, kernel, state, y, j: x + 0.05 * j,
        "`log_density`",
    ),
    "levels that keep the exposure": (
        "independent dps",
        "levels",
        lambda x, kernel, state: x * kernel.exposure[:, None],
        "exposure",
    ),
    "levels of swapped responses": ("multivariate", "levels", lambda x, *_: x.flip(2), "exposure"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_named(fault, plant):
    name, method, change, named = FAULTS[fault]
    model = designs.bound(name)
    plant(model.likelihood, method, change)
    with pytest.raises(AssertionError, match=named):
        check_kernel(model)


def test_check_model_runs_it(plant):
    model = Mixture(designs.dp(), designs.normal())
    plant(model.kernel, "mean", lambda mean, *_: mean + 0.5)
    with pytest.raises(AssertionError, match="The kernel's"):
        check_model(model, designs.table())


class Shifted(RowKernel):
    """A law of SciPy's about each atom, with a stated `mean`."""

    def __init__(self, law, mean):
        super().__init__("y")
        self.law, self.stated, self.shift = law, mean, PerCluster("shift", Normal(-3.0, 0.1), -9)

    def log_density(self, y, given):
        return torch.tensor(self.law.logpdf(y - given[self.shift]))

    def draw(self, given, generator):
        shift, seed = given[self.shift], int(torch.randint(2**31, [], generator=generator))
        return shift + torch.tensor(self.law.rvs(shift.shape, random_state=seed))

    def mean(self, given):
        return given[self.shift] + self.stated

    def cdf(self, y, given):
        return torch.tensor(self.law.cdf(y - given[self.shift]))


def shifted(law, mean):
    model = Mixture(DirichletSticks(truncation=1), Shifted(law, mean))
    return model.bind(Panel.read(designs.table().head(3)))


@pytest.mark.parametrize(
    "law",
    [stats.lomax(1.2), stats.lognorm(3), stats.laplace()]
    + [pytest.param(law, marks=pytest.mark.slow) for law in (stats.t(1.5), stats.gamma(0.3))],
    ids=lambda law: law.dist.name,
)
def test_heavy_tails_and_sharp_peaks(law):
    check_kernel(shifted(law, law.mean()))
    with pytest.raises(AssertionError, match="`mean`"):
        check_kernel(shifted(law, law.mean() + 0.2 * law.expect(abs)))


def test_a_law_without_a_mean():
    check_kernel(shifted(stats.cauchy(), np.nan))


def test_a_kernel_without_a_cdf_is_still_checked(monkeypatch, plant):
    monkeypatch.delattr(Shifted, "cdf")
    check_kernel(model := shifted(stats.expon(), 1))
    with pytest.raises(AssertionError, match="`mean`"):
        check_kernel(shifted(stats.expon(), np.log(2) / 2))
    plant(model.likelihood, "table", raised)
    with pytest.raises(AssertionError, match="`table`|`log_density`"):
        check_kernel(model)
