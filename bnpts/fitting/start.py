"""Starting states, with the user's own values laid over them."""

from collections.abc import Mapping

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Generator, Tensor

from bnpts.errors import InputError, listing
from bnpts.gibbs import State
from bnpts.models.mixture import CLUSTERS, Mixture
from bnpts.modules.scalar import Scalar


def start(
    model: Mixture, chains: int, generator: Generator, init: Mapping[str, ArrayLike]
) -> State:
    clusters = None
    if CLUSTERS in init:
        clusters = _shaped(CLUSTERS, init[CLUSTERS], model.weights.anchor.expand(chains))
        if not ((clusters >= 1) & (clusters <= model.components)).all():
            raise InputError(
                f"`init` needs {CLUSTERS!r} from 1 to {model.components}, the truncation."
            )
    state = model.start(chains, generator, clusters)
    fixed = {part.entry for part in model.modules() if isinstance(part, Scalar) and not part.free}
    free = [name for name in model.parameters_of(state) if name not in fixed]
    for name in init.keys() - {CLUSTERS}:
        if name not in free:
            raise InputError(
                f"`init` cannot set {name!r}. It takes {listing([CLUSTERS, *free], 20)}."
            )
        state[name] = _shaped(name, init[name], state[name])
    if init and not model.log_prior(state).isfinite().all():
        raise InputError(f"`init` puts one of {listing(init)} where its prior has no mass.")
    return state


def _shaped(name: str, value: ArrayLike, like: Tensor) -> Tensor:
    try:
        return torch.from_numpy(np.broadcast_to(np.asarray(value, float), like.shape).copy()).to(
            like
        )
    except ValueError:
        raise InputError(f"`init[{name!r}]` must broadcast to {tuple(like.shape)}.") from None
