"""Starting states, with the user's own values laid over them."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Generator, Tensor

from bnpts.errors import InputError, listing
from bnpts.fitting.plan import Plan
from bnpts.gibbs import Batch, State
from bnpts.models.mixture import CLUSTERS, Mixture
from bnpts.modules.scalar import scalars_of
from bnpts.numerics import random


def start(model: Mixture, plan: Plan, seed: int, init: Mapping[str, ArrayLike]) -> list[Batch]:
    """Dispersed starts, one for each superchain."""
    batches: list[Batch] = []
    seeds = np.random.SeedSequence(seed).generate_state(len(plan.batches))
    for chains, own_seed in zip(plan.batches, seeds.tolist(), strict=True):
        first = sum(batch.chains for batch in batches)
        generator = random.seeded(own_seed, plan.device)
        given = partial(_given, init, plan, slice(first, first + chains, plan.superchain))
        state = _start(model, chains // plan.superchain, generator, list(init), given)
        shared = {name for name in model.likelihood.entries if len(state[name]) == 1}
        state |= {
            name: value.repeat_interleave(plan.superchain, 0)
            for name, value in state.items()
            if name not in shared
        }
        batches.append(Batch(state, generator, first))
    return batches


def _start(
    model: Mixture,
    chains: int,
    generator: Generator,
    names: list[str],
    given: Callable[[str, torch.Size], Tensor],
) -> State:
    clusters = given(CLUSTERS, torch.Size()) if CLUSTERS in names else None
    if clusters is not None and not ((clusters >= 1) & (clusters <= model.truncation)).all():
        raise InputError(f"`init` needs {CLUSTERS!r} from 1 to {model.truncation}, the truncation.")
    state = model.start(chains, generator, clusters)

    fixed = {scalar.entry for scalar in scalars_of(model) if not scalar.free}
    free = [name for name in model.parameters_of(state) if name not in fixed]
    for name in set(names) - {CLUSTERS}:
        if name not in free:
            raise InputError(
                f"`init` cannot set {name!r}. It takes {listing([CLUSTERS, *free], 20)}."
            )
        state[name] = given(name, state[name].shape[1:])
    if names and not model.log_prior(state).isfinite().all():
        raise InputError(f"`init` puts one of {listing(names)} where its prior has no mass.")
    return state


def _given(
    init: Mapping[str, ArrayLike], plan: Plan, chains: slice, name: str, shape: torch.Size
) -> Tensor:
    whole = plan.chains, *shape
    try:
        values = np.broadcast_to(np.asarray(init[name], float), whole)
    except ValueError:
        raise InputError(f"`init[{name!r}]` must broadcast to {whole}.") from None
    if (values != values[:: plan.superchain].repeat(plan.superchain, 0)).any():
        raise InputError(
            f"Each {plan.superchain} chains in a row share a start, so `init[{name!r}]` must too."
        )
    return torch.from_numpy(values[chains].copy()).to(plan.device)
