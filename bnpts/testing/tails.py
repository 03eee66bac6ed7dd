"""A law's mean from its CDF, however heavy its tails."""

from collections.abc import Callable

import torch
from torch import Tensor

DECADES, STEPS = 40, 200


def integrate_mean(
    cdf: Callable[[Tensor], Tensor], centre: Tensor, width: Tensor
) -> tuple[Tensor, Tensor]:
    """`centre` plus the area above the CDF on its right, less that under it on its left.

    Args:
        cdf: takes and gives (any, chain, row).
        centre, width: (chain, row), a point in the bulk and a distance that is small beside it.

    Returns:
        The mean and a bound on its error, which is infinite where the mean is or may be.
    """
    right = _area(lambda distance: 1 - cdf(centre + distance), width)
    left = _area(lambda distance: cdf(centre - distance), width)
    return centre + right[0] - left[0], right[1] + left[1]


def _area(tail: Callable[[Tensor], Tensor], width: Tensor) -> tuple[Tensor, Tensor]:
    """Under a falling `tail`, a decade of distances at a time until it is lost in rounding."""
    ratios = torch.logspace(0, 1, STEPS + 1, dtype=width.dtype)[:, None, None]
    distances = torch.cat([0 * width[None], ratios * width / 1000])
    area, error, far = width.new_zeros(3, *width.shape)
    for _ in range(DECADES):
        heights = tail(distances)
        floor = max(1e-12, 2 * torch.finfo(heights.dtype).eps)
        heights, steps = heights.where(~(heights < floor), 0).double(), distances.diff(dim=0)
        # A monotone function's area lies between its upper and lower sums.
        strips = steps * (heights[:-1] + heights[1:]) / 2
        area += strips.sum(0)
        error += (steps * heights.diff(dim=0).abs()).sum(0) / 2
        far += strips.where(heights[1:] < 30 * floor, 0).sum(0)
        if not heights[-1].any():
            break
        distances = ratios * distances[-1]
    # The last stretch that can be seen is a guide to what lies beyond it.
    endless = (heights[-1] > 0) | (far > area / 20) & (far > 1e4 * floor * width)
    return area, (error + 6 * far).where(~endless, torch.inf)
