"""The joint-distribution test must catch the faults that it exists for."""

import pytest
import torch

from bnpts.gibbs import Move, Step, metropolis
from bnpts.numerics import random
from bnpts.testing import JointTestError, check_joint
from tests.designs import bound


def walk_on_log_alpha(model, jacobian):
    def log_target(state):
        allocated = (model.weights.counts(state) * model.weights(state)).sum((1, 2))
        return model.log_prior(state) + allocated + jacobian * state["alpha"].log()

    def move(state, generator):
        proposal = {"alpha": state["alpha"] * random.normal(state["alpha"], generator).exp()}
        return metropolis(
            state, proposal, log_target(state | proposal) - log_target(state), generator
        )

    return Step("alpha", move)


def test_a_dropped_jacobian():
    model = bound("density")
    check_joint(model, [walk_on_log_alpha(model, jacobian=True)])
    with pytest.raises(JointTestError, match="changed the joint law of .*alpha"):
        check_joint(model, [walk_on_log_alpha(model, jacobian=False)])


@pytest.mark.parametrize("updates", [lambda state: {}, lambda state: {"psi": state["psi"].clone()}])
def test_a_step_that_does_nothing(updates):
    with pytest.raises(JointTestError, match="did not move"):
        check_joint(bound("density"), [Step("idle", lambda state, generator: Move(updates(state)))])


def test_a_step_that_ignores_the_data():
    """Atoms from the prior keep every parameter's marginal law. Only the likelihood shows it."""
    model = bound("density")

    def from_prior(state, generator):
        drawn = model.kernel.draw_prior(len(state["psi"]), generator)
        return Move({name: drawn[name] for name in model.kernel.atoms})

    with pytest.raises(JointTestError, match="changed the joint law of .*log likelihood"):
        check_joint(model, [Step("atoms", from_prior)])


def test_a_step_that_leaves_a_grid_though_the_next_returns_to_it():
    model = bound("disease")
    stray = Step("stray", lambda state, generator: Move({"rho": state["rho"] * 1.001}))
    with pytest.raises(JointTestError, match="'stray' left the support of the prior of 'rho'"):
        check_joint(model, [stray, model.schedule()["rho"]], chains=100)


@pytest.mark.parametrize("entry", ["alpha", "sticks"], ids=["a fixed scalar", "a positive entry"])
def test_a_step_that_takes_one_chain_out_of_the_support(entry):
    def move(state, generator):
        return Move({entry: torch.cat([-state[entry][:1].abs(), state[entry][1:]])})

    with pytest.raises(JointTestError, match=f"left the support of the prior of '{entry}'"):
        check_joint(bound("binomial"), [Step("stray", move)], chains=100, rounds=1)
