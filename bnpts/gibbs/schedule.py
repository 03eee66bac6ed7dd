"""The steps of a sweep, in order."""

import dataclasses
from collections.abc import Iterable, Iterator

from bnpts.errors import InputError, listing
from bnpts.gibbs.step import Step


class Schedule:
    """Steps with distinct names. Each edit returns a new schedule.

    Example:
        model.schedule().without("swap labels").often("psi", repeats=2).add(my_step)
    """

    def __init__(self, steps: Iterable[Step]) -> None:
        self.steps = tuple(steps)
        self.names = [step.name for step in self.steps]
        for step in self.steps:
            if self.names.count(step.name) > 1:
                raise InputError(f"Two steps are named {step.name!r}. Rename one of them.")
            if step.every < 1 or step.repeats < 1:
                raise InputError(f"Step {step.name!r} needs `every` and `repeats` of at least 1.")

    def __iter__(self) -> Iterator[Step]:
        return iter(self.steps)

    def __getitem__(self, name: str) -> Step:
        return self.steps[self._position(name)]

    def __repr__(self) -> str:
        return f"Schedule({self.names})"

    def add(self, step: Step, before: str | None = None) -> "Schedule":
        """With `step` at the end, or before the step named."""
        position = len(self.steps) if before is None else self._position(before)
        return Schedule([*self.steps[:position], step, *self.steps[position:]])

    def replace(self, name: str, *steps: Step) -> "Schedule":
        """With `steps` in place of the one named."""
        position = self._position(name)
        return Schedule([*self.steps[:position], *steps, *self.steps[position + 1 :]])

    def without(self, name: str) -> "Schedule":
        return self.replace(name)

    def often(self, name: str, every: int = 1, repeats: int = 1) -> "Schedule":
        """With the step named running `repeats` times in every `every`-th sweep."""
        return self.replace(name, dataclasses.replace(self[name], every=every, repeats=repeats))

    def _position(self, name: str) -> int:
        if name not in self.names:
            raise InputError(f"No step is named {name!r}. There are {listing(self.names, 50)}.")
        return self.names.index(name)
