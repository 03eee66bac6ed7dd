"""The sticks of the generalised Dirichlet process."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.distributions import Gamma

from bnpts.errors import InputError
from bnpts.gibbs import State
from bnpts.modules.scalar import Prior, Scalar
from bnpts.modules.transforms.base import Transform


class GeneralBetaPIT(Transform):
    """Every stick is Beta(a, b), where a and b may differ by time.

    Args:
        a, b: each a number or a prior, by default Gamma(2, 2). Or a list with one for each fitted
            time, whose last also holds for later times.
    """

    def __init__(
        self,
        a: Prior | Sequence[Prior] | None = None,
        b: Prior | Sequence[Prior] | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(name)
        self.a, self.b = self._by_time("a", a), self._by_time("b", b)

    def bind(self, times: int) -> None:
        for word, side in [("a", self.a), ("b", self.b)]:
            if len(side) not in (1, times):
                raise InputError(
                    f"GeneralBetaPIT's `{word}` has {len(side)} entries for {times} times."
                )

    def shapes(self, state: State, sticks: int) -> tuple[Tensor, Tensor]:
        def stack(side: torch.nn.ModuleList) -> Tensor:
            values = [scalar(state) for scalar in side]
            later = values[-1:] * (self.times - len(side) if len(side) > 1 else 0)
            return torch.stack(values + later, 1)[:, None]

        return stack(self.a), stack(self.b)

    def _by_time(self, word: str, given: Prior | Sequence[Prior] | None) -> torch.nn.ModuleList:
        if not isinstance(given, Sequence):
            return torch.nn.ModuleList(
                [Scalar(self.key(word), Gamma(2.0, 2.0) if given is None else given)]
            )
        return torch.nn.ModuleList(
            Scalar(self.key(f"{word}_{t}"), x) for t, x in enumerate(given, 1)
        )
