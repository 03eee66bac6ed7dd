"""How a subject varies about its cluster's curve, and the priors of that."""

import itertools
import math
import re
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import torch
from torch import Generator, Tensor
from torch.distributions import HalfCauchy, HalfNormal, InverseGamma, Uniform

from bnpts.errors import InputError
from bnpts.gibbs import State
from bnpts.modules.scalar import Prior, Scalar, scalars_of
from bnpts.numerics.kalman import Process

Priors = Prior | Sequence[Prior | None] | None
"""One for all responses, or one each. None is the default, which is scaled to the data."""
DEVIATIONS = "level", "slope", "walk", "drift", "noise"


class Variation(torch.nn.Module):
    """Each response's `Process`, and the correlations between responses, as scalars.

    Args:
        priors: by the fields of `Process`.
        key: from a word to its entry in the state.
    """

    def __init__(
        self, responses: list[str], priors: Mapping[str, Priors], key: Callable[[str], str]
    ) -> None:
        super().__init__()
        names = [re.sub(r"\W+", "_", name) for name in responses]
        self.names = names if len(set(names)) == len(names) else list(map(str, range(len(names))))
        self.given = {word: _each(word, prior, len(names)) for word, prior in priors.items()}
        self.prefix = key("")
        self.resolve(dict.fromkeys([*DEVIATIONS, "damping", "shape"], np.ones(len(names))), 1.0)
        pairs = itertools.combinations(self.names, 2)
        between = [Scalar(key(f"correlation_{a}_{b}"), Uniform(-1.0, 1.0), -1, 1) for a, b in pairs]
        self.between: Sequence[Scalar] = torch.nn.ModuleList(between)  # type: ignore[assignment]

    def resolve(self, typical: Mapping[str, np.ndarray], gap: float) -> None:
        """From a typical (response,) value of each scalar, and the usual time between visits."""
        self.typical, self.gap = typical, gap
        shapes = [self._scalar("shape", j) for j in range(len(self.names))]
        self.shapes: Sequence[Scalar] = torch.nn.ModuleList(shapes)  # type: ignore[assignment]
        self.own: Mapping[str, Sequence[Scalar]] = torch.nn.ModuleDict(  # type: ignore[assignment]
            {
                word: torch.nn.ModuleList(self._scalar(word, j) for j in range(len(self.names)))
                for word in Process._fields
            }
        )

    def spreads(self, state: State) -> Tensor:
        """(chain, response): how far the clusters' curves differ in shape."""
        return torch.stack([scalar(state) for scalar in self.shapes], 1)

    def forward(self, state: State) -> Process:
        by_word = ([scalar(state) for scalar in self.own[word]] for word in Process._fields)
        return Process(*(torch.stack(values, 1)[..., None] for values in by_word))

    def correlation_factor(self, state: State) -> Tensor:
        """(chain, response, response): a Cholesky factor, from the partial correlations."""
        one, size = torch.ones_like(self.own["noise"][0](state)), len(self.names)
        found = dict(zip(itertools.combinations(range(size), 2), self.between, strict=True))
        cells = [
            found[j, i](state) if j < i else one * (i == j)
            for i, j in itertools.product(range(size), repeat=2)
        ]
        partial = torch.stack(cells, 1).view(-1, size, size)
        logs = torch.log1p(-partial.tril(-1).square()) / 2
        return partial * (logs.cumsum(2) - logs).exp()

    def scalable(self) -> dict[int, list[Scalar]]:
        """By response, its standard deviations other than zeros, if they can all be rescaled."""
        by_response = zip(*(self.own[word] for word in DEVIATIONS), strict=True)
        found = ([x for x in scalars if x.free or x.high > 0] for scalars in by_response)
        return {j: each for j, each in enumerate(found) if all(x.continuous for x in each)}

    def start(self, chains: int, generator: Generator) -> State:
        """Dispersed, but within reach of the data."""
        state: State = {}
        for word in (*DEVIATIONS, "damping"):
            for scalar, size in zip(self.own[word], self.typical[word].tolist(), strict=True):
                state |= scalar.start(chains, generator, size / 10, size)
        for scalar, size in zip(self.shapes, self.typical["shape"].tolist(), strict=True):
            state |= scalar.start(chains, generator, size / 10, size)
        for scalar in [*self.own["correlation"], *self.between]:
            state |= scalar.start(chains, generator, -0.5, 0.5)
        return state

    def __repr__(self) -> str:
        return f"Variation({', '.join(x.entry for x in scalars_of(self) if x.high)})"

    def _scalar(self, word: str, response: int) -> Scalar:
        prior, suffix = (
            self.given[word][response],
            f"_{self.names[response]}" * (len(self.names) > 1),
        )
        if word == "correlation":
            prior = Uniform(-1.0, 1.0) if prior is None else prior
            return Scalar(f"{self.prefix}level_slope_correlation{suffix}", prior, -1, 1)
        # A slope that faded well within a gap could not be told from the walk.
        high = 3 / self.gap if prior is None and word == "damping" else math.inf
        if prior is None:
            size = torch.tensor(self.typical[word][response])
            # Were the noise free to vanish, subjects stuck at a floor would have no end of density.
            special = {"noise": InverseGamma(1.0, size / 20), "damping": HalfCauchy(size)}
            prior = special.get(word, HalfNormal(2 * size))
        return Scalar(
            f"{self.prefix}{word}{suffix}", prior, 0, high, closed=word not in ("noise", "shape")
        )


def _each(word: str, prior: Priors, responses: int) -> list[Prior | None]:
    priors = list(prior) if isinstance(prior, Sequence) else [prior] * responses
    if len(priors) != responses:
        raise InputError(f"`{word}` takes one prior, or one for each of {responses} responses.")
    return priors
