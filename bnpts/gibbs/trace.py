"""Draws kept between chunks, in bounded memory."""

import torch

from bnpts.gibbs.step import State


class Trace:
    """Keeps at most `capacity` evenly spaced draws a chain, on the CPU.

    When full it drops every other draw, and from then on keeps half as many of the new ones.
    """

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.stride = 1
        self.seen = 0
        self._pieces: list[State] = []

    def __len__(self) -> int:
        return -(-self.seen // self.stride)

    def extend(self, draws: State) -> None:
        """Add (chain, draw, ...) tensors."""
        kept = slice(-self.seen % self.stride, None, self.stride)
        self._pieces.append({name: x[:, kept].to("cpu", copy=True) for name, x in draws.items()})
        self.seen += next(iter(draws.values())).shape[1]
        while len(self) > self.capacity:
            self._pieces = [{name: x[:, ::2].clone() for name, x in self.draws.items()}]
            self.stride *= 2

    @property
    def draws(self) -> State:
        """All that is kept, as (chain, draw, ...) tensors."""
        if len(self._pieces) > 1:
            names = self._pieces[0]
            self._pieces = [{n: torch.cat([piece[n] for piece in self._pieces], 1) for n in names}]
        return self._pieces[0] if self._pieces else {}
