"""Proposals for a response's process that follow the ridges of its posterior."""

from functools import partial

from torch import Generator, Tensor

from bnpts.gibbs import State
from bnpts.gibbs.walks import RandomWalk
from bnpts.modules.kernels.trajectory.variation import Variation
from bnpts.modules.scalar import Scalar
from bnpts.numerics import random


def rounds(variation: Variation) -> list[dict[int, RandomWalk]]:
    """Each has a proposal of one kind, for every response that it can move."""
    found: dict[str, dict[int, RandomWalk]] = {}
    gap = variation.gap
    for j in range(len(variation.names)):
        own = {word: scalars[j] for word, scalars in variation.own.items()}
        walks: dict[str, RandomWalk] = {word: x.propose for word, x in own.items() if x.free}
        if own["damping"].free:
            carried = [own[word] for word in ("slope", "drift") if own[word].continuous]
            walks["damping"] = partial(_damp, own["damping"], carried, 2 * gap)
        # Over one gap, these weights make each add to the variance of a change as the walk does.
        for word, weight in {"noise": (2 / gap) ** 0.5, "drift": gap / 3**0.5}.items():
            if own["walk"].continuous and own[word].continuous:
                walks[f"walk for {word}"] = partial(_trade, own["walk"], own[word], weight)
        for kind, walk in walks.items():
            found.setdefault(kind, {})[j] = walk
    return list(found.values())


def _trade(
    first: Scalar, second: Scalar, weight: float, state: State, generator: Generator, scale: Tensor
) -> tuple[State, Tensor]:
    """Rotate `(first, weight * second)`, and reflect it at the axes. That is symmetric."""
    x, y = first(state), weight * second(state)
    angle = scale.clamp(max=3) * random.normal(x, generator)
    proposal = {
        first.entry: (x * angle.cos() - y * angle.sin()).abs(),
        second.entry: (x * angle.sin() + y * angle.cos()).abs() / weight,
    }
    return proposal, _prior_ratio([first, second], state, proposal)


def _damp(
    damping: Scalar,
    carried: list[Scalar],
    span: float,
    state: State,
    generator: Generator,
    scale: Tensor,
) -> tuple[State, Tensor]:
    """A walk on the damping, with the slope's sizes scaled to move the level as far over `span`."""
    proposal, log_ratio = damping.propose(state, generator, scale)
    factor = (1 + span * damping(proposal) / 2) / (1 + span * damping(state) / 2)
    proposal |= {scalar.entry: scalar(state) * factor for scalar in carried}
    return proposal, log_ratio + len(carried) * factor.log() + _prior_ratio(
        carried, state, proposal
    )


def _prior_ratio(scalars: list[Scalar], state: State, proposal: State) -> Tensor:
    ratios = (scalar.log_prior(proposal) - scalar.log_prior(state) for scalar in scalars)
    return sum(ratios, next(iter(proposal.values())).new_zeros(()))
