"""The flat direction that an effect shares with the atoms."""

from collections.abc import Callable

from torch import Generator, Tensor

from bnpts.gibbs import Move, State, Step
from bnpts.modules.effects.base import Likelihood
from bnpts.numerics import random
from bnpts.numerics.indexing import align


def level_step(
    name: str, entry: str, likelihood: Likelihood, prior: Callable[[State], tuple[Tensor, Tensor]]
) -> Step:
    """Atoms + c and `entry` - c have the same likelihood, so the priors alone give c.

    Args:
        prior: the (chain,) precision and shift in c of the effect's own prior.
    """

    def move(state: State, generator: Generator) -> Move:
        _, score, information = likelihood.expand_atoms(state)
        precision, shift = prior(state)
        precision, shift = precision + information.sum(1), shift + score.sum(1)
        c = shift / precision + precision.rsqrt() * random.normal(shift, generator)
        effect, atoms = state[entry], likelihood.raised(state[likelihood.locations], c[:, None])
        return Move({entry: effect - align(c, effect), likelihood.locations: atoms})

    return Step(name, move)
