"""Draws kept between chunks, in bounded memory."""

from dataclasses import dataclass, field
from typing import Any

import torch

from bnpts.gibbs.step import State


@dataclass
class Trace:
    """Keeps at most `capacity` evenly spaced draws a chain, on the CPU.

    When full it drops every other draw, and from then on keeps half as many of the new ones.
    """

    capacity: int
    stride: int = 1
    seen: int = 0
    pieces: list[State] = field(default_factory=list, repr=False)

    def snapshot(self) -> dict[str, Any]:
        """The arguments of a trace as this one is now."""
        return vars(self) | {"pieces": list(self.pieces)}

    def __len__(self) -> int:
        return -(-self.seen // self.stride)

    def extend(self, draws: State) -> None:
        """Add (chain, draw, ...) tensors."""
        kept = slice(-self.seen % self.stride, None, self.stride)
        self.pieces.append({name: x[:, kept].to("cpu", copy=True) for name, x in draws.items()})
        self.seen += next(iter(draws.values())).shape[1]
        while len(self) > self.capacity:
            self.pieces = [{name: x[:, ::2].clone() for name, x in self.draws.items()}]
            self.stride *= 2

    @property
    def draws(self) -> State:
        """All that is kept, as (chain, draw, ...) tensors."""
        if len(self.pieces) > 1:
            names = self.pieces[0]
            self.pieces = [{n: torch.cat([piece[n] for piece in self.pieces], 1) for n in names}]
        return self.pieces[0] if self.pieces else {}
