"""What a module of your own builds on. Other paths within the package may change."""

from bnpts.data.panel import Panel
from bnpts.gibbs import Move, State, Step, Tuned, metropolis
from bnpts.modules.effects.base import Effect, Scale
from bnpts.modules.kernels.base import Kernel, Likelihood
from bnpts.modules.kernels.counts import CountKernel
from bnpts.modules.kernels.location import LocationKernel
from bnpts.modules.kernels.rows import Given, RowKernel
from bnpts.modules.latent.process import Process
from bnpts.modules.part import ALLOCATIONS, Variable
from bnpts.modules.scalar import PerCluster, Prior, Scalar
from bnpts.modules.transforms.base import Transform
from bnpts.modules.weights.base import Weights
from bnpts.numerics import random
from bnpts.numerics.design import DesignMatrix
from bnpts.numerics.indexing import take
from bnpts.numerics.markov import GaussianChain
from bnpts.numerics.structure import Structure

__all__ = [
    "ALLOCATIONS",
    "CountKernel",
    "DesignMatrix",
    "Effect",
    "GaussianChain",
    "Given",
    "Kernel",
    "Likelihood",
    "LocationKernel",
    "Move",
    "Panel",
    "PerCluster",
    "Prior",
    "Process",
    "RowKernel",
    "Scalar",
    "Scale",
    "State",
    "Step",
    "Structure",
    "Transform",
    "Tuned",
    "Variable",
    "Weights",
    "metropolis",
    "random",
    "take",
]
