"""Priors that torch lacks."""

from typing import ClassVar

import torch
from torch import Tensor
from torch.distributions import Distribution, constraints


class _Interval(Distribution):
    arg_constraints: ClassVar[dict[str, constraints.Constraint]] = {
        "low": constraints.real,
        "high": constraints.real,
    }

    def __init__(
        self, low: float | Tensor, high: float | Tensor, validate_args: bool | None = None
    ) -> None:
        self.low, self.high = (torch.as_tensor(end, dtype=torch.float64) for end in (low, high))
        super().__init__(validate_args=validate_args)

    @property
    def support(self) -> constraints.Constraint:
        return constraints.interval(self.low, self.high)


class LogUniform(_Interval):
    """Uniform in the logarithm, between `low` and `high`."""

    def log_prob(self, value: Tensor) -> Tensor:
        return -value.log() - (self.high / self.low).log().log()

    def cdf(self, value: Tensor) -> Tensor:
        return (value / self.low).log() / (self.high / self.low).log()

    def icdf(self, value: Tensor) -> Tensor:
        return self.low * (self.high / self.low) ** value


class Grid(_Interval):
    """Uniform on `points` equally spaced values from `low` to `high`."""

    arg_constraints: ClassVar[dict[str, constraints.Constraint]] = {
        **_Interval.arg_constraints,
        "points": constraints.greater_than(1),
    }

    def __init__(
        self,
        low: float | Tensor,
        high: float | Tensor,
        points: int | Tensor,
        validate_args: bool | None = None,
    ) -> None:
        self.points = torch.as_tensor(points, dtype=torch.float64)
        super().__init__(low, high, validate_args)

    def log_prob(self, value: Tensor) -> Tensor:
        return -self.points.log().expand_as(value)

    def icdf(self, value: Tensor) -> Tensor:
        return self.low + (self.high - self.low) * (value * self.points).floor() / (self.points - 1)
