"""A step is a named MCMC move: state and generator in, updates and statistics out."""

from collections.abc import Callable
from dataclasses import dataclass, field

from torch import Generator, Tensor

from bnpts.numerics import random
from bnpts.numerics.indexing import choose

State = dict[str, Tensor]
"""Named tensors, the chain axis first. Data that all chains share have a chain axis of length 1."""


@dataclass(frozen=True)
class Move:
    """What a step did.

    Args:
        updates: the new values of the entries it changed. It never writes into the old ones.
        statistics: (chain, ...) tensors to monitor, such as "acceptance".
        byproducts: functions of the new state that it found on the way. They spare the recorder
            that work if no other step follows.
    """

    updates: State
    statistics: dict[str, Tensor] = field(default_factory=dict)
    byproducts: State = field(default_factory=dict)


@dataclass(frozen=True)
class Tuned:
    """A move that also takes a (chain,) proposal scale, which warm-up adapts chain by chain.

    The scale begins at `initial` and is steered until the move's "acceptance" is `target`. For a
    move of several `proposals`, scales and acceptance are (chain, proposal).
    """

    move: Callable[[State, Generator, Tensor], Move]
    initial: float = 1.0
    target: float = 0.44
    proposals: int | None = None


@dataclass(frozen=True)
class Step:
    """Run `move` `repeats` times in every `every`-th sweep.

    A move must leave the posterior unchanged on its own, so it redraws whatever it summed out
    before it returns. Steps can then run in any order.
    """

    name: str
    move: Callable[[State, Generator], Move] | Tuned
    every: int = 1
    repeats: int = 1


def metropolis(state: State, proposal: State, log_ratio: Tensor, generator: Generator) -> Move:
    """Accept or reject `proposal`. `log_ratio` is (chain,), or (chain, block) for blocks apart."""
    accepted = random.accept(log_ratio, generator)
    updates = {name: choose(accepted, value, state[name]) for name, value in proposal.items()}
    return Move(updates, {"acceptance": accepted})
