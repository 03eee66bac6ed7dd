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

    def at(self, index: Tensor) -> Tensor:
        """The values of the points with those numbers, which count from 0."""
        return self.low + (self.high - self.low) * index / (self.points - 1)

    def nearest(self, value: Tensor) -> Tensor:
        """The number of the point that is nearest to `value`."""
        share = ((value - self.low) / (self.high - self.low)).nan_to_num().clamp(0, 1)
        return (share * (self.points - 1)).round()

    def log_prob(self, value: Tensor) -> Tensor:
        rounding = 1e-12 * (self.low.abs() + self.high.abs())  # 0.15 is not quite 3 * 0.05
        on_grid = (value - self.at(self.nearest(value))).abs() <= rounding
        return torch.where(on_grid, -self.points.log(), -torch.inf)

    def icdf(self, value: Tensor) -> Tensor:
        return self.at((value * self.points).floor().minimum(self.points - 1))
