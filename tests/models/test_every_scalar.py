"""The joint test under a fixed, a grid and a continuous prior on every scalar of every part.

The scalars, and the steps that move them, are found in the designs, so a new one inherits this.
"""

import ast
import inspect
import itertools
import math
import textwrap

import pytest
from torch.distributions import Uniform

from bnpts import Grid
from bnpts.gibbs import Batch, Schedule, Scheduler
from bnpts.modules.part import Part
from bnpts.modules.scalar import Scalar
from bnpts.numerics import random
from bnpts.testing import check_joint
from tests.designs import COSTLY, MODELS, bound

PRIORS = {
    "fixed": lambda low, high: high,
    "grid": lambda low, high: Grid(low, high, 4),
    "continuous": Uniform,
}


def scalars_of(part):
    """The paths to the scalars that all of a part's clusters share."""
    return [path for path, each in part.named_modules() if each in part.scalars()]


def with_priors(name, number, kinds):
    """A design, with those kinds of prior in turn on one part's scalars. And the new scalars."""
    model = bound(name)
    part, state, scalars = model.parts[number], model.draw_prior(200, random.seeded(0)), []
    for path, kind in zip(scalars_of(part), itertools.cycle(kinds)):
        entry = part.get_submodule(path).entry
        usual = state[entry].quantile(0.85).item() or 0.5
        scalars.append(Scalar(entry, PRIORS[kind](usual / 4, usual), -math.inf))
        part.set_submodule(path, scalars[-1])
    return model, scalars


def writes(step, state):
    scheduler = Scheduler(Schedule([step]), Batch(state, random.seeded(0)))
    scheduler.run(1)
    return {name for name, value in scheduler.batch.state.items() if value is not state[name]}


def parts():
    """Each distinct part that has scalars: its design, its number, and the steps that move them."""
    found = {}
    for name in MODELS:
        for number, part in enumerate(bound(name).parts):
            model, scalars = with_priors(name, number, ["continuous"])
            if not scalars:
                continue
            state, entries = model.draw_prior(2, random.seeded(0)), {x.entry for x in scalars}
            steps = [step.name for step in model.schedule() if entries & writes(step, state)]
            kinds = [type(x).__name__ for x in part.modules()]
            key = *kinds, *(step.removeprefix(f"{part.name}_") for step in steps)
            found.setdefault(key, (name, number, len(scalars), steps))
    return found


PARTS = parts()


def cases(mixed):
    """Three scalars in a row meet in every pair of kinds."""
    names = list(PRIORS)
    for key, (name, number, count, steps) in PARTS.items():
        for first, shift in itertools.product(range(3), [0, 1, 2] if mixed and count > 1 else [0]):
            kinds = [names[(first + i * shift) % 3] for i in range(min(count, 3))]
            if mixed or kinds[0] == "grid":
                yield pytest.param(name, number, kinds, steps, id=f"{name}, {key[0]}: {kinds}")


def relevant(model, name, number, steps):
    """Those of `steps` that remain, and any that stand in for the others."""
    usual = with_priors(name, number, ["continuous"])[0].schedule().names
    return [step for step in model.schedule() if step.name in steps or step.name not in usual]


def test_the_designs_have_every_part_that_makes_a_scalar():
    def makes_a_scalar(kind):
        nodes = ast.walk(ast.parse(textwrap.dedent(inspect.getsource(kind))))
        return any(isinstance(x, ast.Call) and ast.unparse(x.func) == "Scalar" for x in nodes)

    built_in = {x for x in Part.kinds if x.__module__.startswith("bnpts.")}
    names = {name for key in PARTS for name in key}
    covered = {base for kind in built_in if kind.__name__ in names for base in kind.__mro__}
    assert set(filter(makes_a_scalar, built_in)) <= covered


@pytest.mark.parametrize(("name", "number", "kinds", "steps"), list(cases(mixed=False)))
def test_a_sweep_keeps_to_a_grid_and_visits_all_of_it(name, number, kinds, steps, generator):
    model, scalars = with_priors(name, number, kinds)
    chunk = Scheduler(model.schedule(), Batch(model.draw_prior(60, generator), generator)).run(5)
    for scalar in scalars:
        draws = chunk.draws[scalar.entry]
        assert draws[:, 1:][draws.diff() != 0].unique().equal(scalar.points())


@pytest.mark.parametrize(("name", "number", "kinds", "steps"), list(cases(mixed=False)))
def test_a_chain_that_stands_off_a_grid_returns(name, number, kinds, steps, generator):
    """As one may that is resumed from a checkpoint."""
    model, scalars = with_priors(name, number, kinds)
    state = model.draw_prior(20, generator)
    batch = Batch(state | {x.entry: 0.9 * x(state) for x in scalars}, generator)
    assert model.log_prior(batch.state).isneginf().all()
    Scheduler(Schedule(relevant(model, name, number, steps)), batch).run(1)
    assert model.log_prior(batch.state).isfinite().all()


@pytest.mark.slow
@pytest.mark.parametrize(("name", "number", "kinds", "steps"), list(cases(mixed=True)))
def test_the_joint_law_is_kept(name, number, kinds, steps):
    model, _ = with_priors(name, number, kinds)
    chains = 500 if name in COSTLY else 1500
    # Where all is fixed and no step stands in, that leaves none, and so means the whole sweep.
    check_joint(model, relevant(model, name, number, steps), chains, 12, false_alarm=1e-5)
