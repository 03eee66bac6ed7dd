"""Particle filters for any state-space model, batched over any leading axes.

Particles are (particle, *batch, *state), log weights (particle, *batch) and paths
(time, *batch, *state). Members of a batch never interact.
"""

from bnpts.smc.conditional import Renewal, conditional_smc
from bnpts.smc.filtering import Filtered, particle_filter
from bnpts.smc.resampling import multinomial, stratified, systematic
from bnpts.smc.targets import Bootstrap, Dynamics, Guided, Target

__all__ = [
    "Bootstrap",
    "Dynamics",
    "Filtered",
    "Guided",
    "Renewal",
    "Target",
    "conditional_smc",
    "multinomial",
    "particle_filter",
    "stratified",
    "systematic",
]
