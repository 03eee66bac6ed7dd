import pyro
import pytest
import torch
from pyro import poutine
from pyro.infer import SVI, Trace_ELBO
from pyro.infer.autoguide import AutoNormal
from scipy import stats

from bnpts.models.pyro_view import _covariance
from bnpts.numerics.indexing import align
from experiments import pyro_agreement
from tests import designs


def view(name):
    return designs.MODELS[name]().to_pyro(designs.table_for(name), unit="unit", time="time", seed=0)


@pytest.mark.parametrize("name", designs.MODELS)
def test_the_density_is_the_modules_own_and_its_gradient_is_right(name, generator):
    model = view(name)
    state = designs.bound(name).draw_prior(1, generator)
    values = {key: x.clone() if key not in state else state[key][0] for key, x in model().items()}
    values = {key: x.clone().requires_grad_() for key, x in values.items()}
    slopes = torch.autograd.grad(model.log_joint(values), list(values.values()))
    for (key, x), slope in zip(values.items(), slopes, strict=True):
        noise = torch.rand(x.shape[:-2] if "covariance" in key else x.shape, generator=generator)
        step = 5e-4 * x.detach() * align(noise, x)
        step *= (1 - x.detach().abs()).clamp(0.01, 1) if x.ndim == 0 else 1
        # The tolerance allows for a table in float32.
        up, down = (model.log_joint(values | {key: x + sign * step}) for sign in (1, -1))
        assert (up - down).item() / 2 == pytest.approx(
            (slope * step).sum().item(), rel=0.02, abs=5e-5 + 2e-7 * abs(up.item())
        ), key
    assert poutine.trace(model).get_trace().log_prob_sum().isfinite()


def test_a_grid_is_summed_out():
    model = view("disease")
    values, mixture = model(), designs.bound("disease")
    state = {key: x[None] for key, x in values.items()} | mixture.likelihood.data()
    terms = [
        mixture.log_prior(state | {"rho": rho[None]}) + mixture(state).sum(1)
        for rho in torch.arange(20).double() / 20
    ]
    assert model.log_joint(values).item() == pytest.approx(torch.cat(terms).logsumexp(0).item())


def test_a_covariances_jacobian():
    start = torch.tensor(stats.wishart(4, [1, 2, 3]).rvs(random_state=0))
    free = poutine.trace(_covariance).get_trace("c", start).nodes["c_root"]["value"]

    def triangle(free):
        matrix = poutine.condition(_covariance, {"c_root": free})("c", start)[0]
        return matrix[tuple(torch.tril_indices(3, 3))]

    matrix, volume = _covariance("c", start)
    torch.testing.assert_close(matrix, start)
    torch.testing.assert_close(
        volume, torch.autograd.functional.jacobian(triangle, free).slogdet()[1]
    )


def test_svi_runs_on_a_model_that_embeds_it():
    inner = view("varx")

    def outer():
        slope = inner()["coefficient"].flatten()[0]
        pyro.sample("trial", pyro.distributions.Normal(slope, 0.01), obs=torch.tensor(2.0))

    with pyro.get_param_store().scope(), torch.random.fork_rng():
        torch.manual_seed(0)
        guide = AutoNormal(outer, init_scale=0.01)
        svi = SVI(outer, guide, pyro.optim.Adam({"lr": 0.05}), Trace_ELBO())
        for _ in range(200):
            svi.step()
        assert guide.median()["coefficient"].flatten()[0].item() == pytest.approx(2, abs=0.1)


@pytest.mark.slow
@pytest.mark.parametrize("name", pyro_agreement.PROBLEMS)
def test_nuts_agrees_with_the_sampler(name):
    table = pyro_agreement.compare(name, draws=400)
    assert table.z.abs().max() < 4
    assert table["NUTS ESS"].min() > 20
