"""Whether a sweep could run on a GPU without waiting for it, checked without one."""

import copy
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from bnpts.gibbs import Batch, Scheduler
from bnpts.models.allocation import LOG_LIKELIHOOD
from bnpts.models.mixture import Mixture
from bnpts.numerics import random

CHAINS = 3


def check_device(model: Mixture) -> None:
    """Sweep a bound model on the `meta` device, where reading a value raises.

    Every entry must also keep its shape, as a CUDA graph needs.
    """
    generator = random.seeded(0)
    start = model.start(CHAINS, generator)
    model.log_prior(start)  # which makes the symbolic factorisations that a sweep uses
    before = {name: x.to("meta") for name, x in start.items()}
    model = copy.deepcopy(model).to("meta")
    scheduler = Scheduler(model.schedule(), Batch(before, generator), model.record)
    with _OnlyMeta():
        chunk = scheduler.run(1, adapt=True)
    shapes = [
        {name: x.shape for name, x in state.items()} for state in (before, scheduler.batch.state)
    ]
    if shapes[0] != shapes[1] or chunk.draws[LOG_LIKELIHOOD].shape != (CHAINS, 1):
        raise AssertionError(f"A sweep changed the state's shapes from {shapes[0]} to {shapes[1]}.")


class _OnlyMeta(TorchDispatchMode):
    """Some operations accept a CPU tensor beside a meta one, which CUDA would copy and wait for."""

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if any(isinstance(x, torch.Tensor) and x.ndim and not x.is_meta for x in args):
            raise AssertionError(f"{func} got a tensor that is not on the model's device.")
        if func is torch.ops.aten.binomial.default:  # it has no rule for its shape
            return args[0].new_empty(args[0].shape)
        return func(*args, **kwargs or {})
