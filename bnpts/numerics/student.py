"""The random scale that turns a Normal into a Student t."""

import math

import torch
from torch import Generator, Tensor

from bnpts.numerics import random


def draw_scale(dof: Tensor, typical: Tensor, generator: Generator) -> Tensor:
    """`typical * sqrt(dof / chi-squared)`."""
    return typical * (((dof / 2).log() - random.log_gamma(dof / 2, generator)) / 2).exp()


def log_scale(scale: Tensor, dof: Tensor, typical: Tensor) -> Tensor:
    """The log density of that draw."""
    half = dof / 2 * (typical / scale).square()
    return dof / 2 * half.log() - half - torch.lgamma(dof / 2) + math.log(2) - scale.log()


def log_student(distances: Tensor, cells: Tensor, dof: Tensor) -> Tensor:
    """What takes the place of `-distances / 2` in a Normal's log density under such a scale."""
    power = (dof + cells) / 2
    constant = torch.lgamma(power) - torch.lgamma(dof / 2) - cells / 2 * (dof / 2).log()
    return torch.addcmul(constant, power, torch.log1p(distances / dof), value=-1)
