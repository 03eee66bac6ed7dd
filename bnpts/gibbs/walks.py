"""Random walks on several parameters in turn, with others integrated out or carried along."""

from collections.abc import Callable, Sequence

import torch
from torch import Generator, Tensor

from bnpts.gibbs.step import Move, State, metropolis

RandomWalk = Callable[[State, Generator, Tensor], tuple[State, Tensor]]
"""From a state, a generator and a scale: a proposal, and its log prior and proposal ratio."""


def walk(
    walks: Sequence[RandomWalk],
    evaluate: Callable[[State], tuple[State, Tensor]],
    state: State,
    generator: Generator,
    scales: Tensor,
    current: Tensor | None = None,
) -> Move:
    """A Metropolis step for each walk, with its column of `scales` (chain, walk).

    Args:
        evaluate: at a proposed state, the entries that move along with it, and the (chain,) log
            of what the walks' own ratios leave out of the target.
        current: that log at `state`, if it is known.
    """
    here, decisions = evaluate(state)[1] if current is None else current, []
    updates: State = {}
    for propose, scale in zip(walks, scales.unbind(1), strict=True):
        proposal, log_ratio = propose(state, generator, scale)
        carried, there = evaluate(state | proposal)
        move = metropolis(state, proposal | carried, log_ratio + there - here, generator)
        state, updates = state | move.updates, updates | move.updates
        decisions.append(move.statistics["acceptance"])
        here = torch.where(decisions[-1], there, here)
    return Move(updates, {"acceptance": torch.stack(decisions, 1)})
