"""What a module of your own builds on. Other paths within the package may change."""

from bnpts.data.panel import Panel
from bnpts.gibbs import Move, State, Step, Tuned, metropolis
from bnpts.modules.effects.base import Effect
from bnpts.modules.kernels.base import Kernel
from bnpts.modules.kernels.location import LocationKernel
from bnpts.modules.kernels.rows import RowKernel
from bnpts.modules.latent.process import Process
from bnpts.modules.part import ALLOCATIONS, Table, Variable
from bnpts.modules.scalar import Prior, Scalar
from bnpts.modules.transforms.base import Transform
from bnpts.modules.weights.base import Weights
from bnpts.numerics import random
from bnpts.numerics.indexing import take
from bnpts.numerics.markov import GaussianChain

__all__ = [
    "ALLOCATIONS",
    "Effect",
    "GaussianChain",
    "Kernel",
    "LocationKernel",
    "Move",
    "Panel",
    "Prior",
    "Process",
    "RowKernel",
    "Scalar",
    "State",
    "Step",
    "Table",
    "Transform",
    "Tuned",
    "Variable",
    "Weights",
    "metropolis",
    "random",
    "take",
]
