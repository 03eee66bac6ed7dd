"""Whether a row kernel's densities, CDF and means all describe the law that it simulates.

The joint test cannot tell: a sampler reads only ratios of densities, and never the rest.
"""

import itertools
import math
from dataclasses import dataclass

import torch
from torch import Generator, Tensor

from bnpts.gibbs import Batch, Scheduler, State
from bnpts.models.mixture import Mixture
from bnpts.modules.kernels.rows import RowLikelihood
from bnpts.modules.part import ALLOCATIONS
from bnpts.numerics import random
from bnpts.testing.tails import integrate_mean

CHAINS, SWEEPS, DRAWS = 6, 20, 4000
LEVELS = [0, 0.002, 0.02, *(i / 10 for i in range(1, 10)), 0.98, 0.998, 1]
FALSE_ALARM = 1e-9
"""Of one comparison with simulations, of which there are thousands."""


@dataclass(frozen=True)
class Laws:
    """The law of each row under its own atom, in a few chains. Values are (any, chain, row)."""

    rows: RowLikelihood
    state: State

    def repeated(self, copies: int) -> State:
        """The state that many times over. Data that the chains share stay shared."""
        return {
            name: x if len(x) == 1 else x.repeat(copies, *[1] * (x.ndim - 1))
            for name, x in self.state.items()
        }

    def own(self, table: Tensor, copies: int = 1) -> Tensor:
        """From what broadcasts to (copies x chain, component, row)."""
        allocations = self.state[ALLOCATIONS].repeat(copies, 1)
        whole = table.expand(len(allocations), self.rows.kernel.components, allocations.shape[1])
        return whole.gather(1, allocations[:, None]).view(copies, CHAINS, -1)

    def draw(self, generator: Generator) -> Tensor:
        """(draw, chain, row, response)."""
        state = self.repeated(DRAWS)
        y = self.rows.values(state | self.rows.simulate(state, generator))
        return y.unflatten(0, (DRAWS, CHAINS)).double()

    def cdf(self, y: Tensor, response: int) -> Tensor:
        return self.own(self.rows.cdf(self.repeated(len(y)), y.flatten(0, 1), response), len(y))

    def log_margin(self, y: Tensor, response: int) -> Tensor:
        table = self.rows.log_margin(self.repeated(len(y)), y.flatten(0, 1), response)
        return self.own(table, len(y)).double()

    def log_joint(self, y: Tensor) -> Tensor:
        """The `table` at `y`, which ends in the responses' axis."""
        data = self.rows.with_values(y.flatten(0, 1))
        return self.own(self.rows(self.repeated(len(y)) | data), len(y)).double()

    def gives(self, method: str) -> bool:
        """A kernel that is only fitted needs no `cdf` or `mean`."""
        try:
            with_y = [self.rows.values(self.state)[..., 0]] * (method == "cdf")
            getattr(self.rows, method)(self.state, *with_y)
        except NotImplementedError:
            return False
        return True


@torch.inference_mode()
def check_kernel(model: Mixture, seed: int = 0) -> None:
    """Raise an AssertionError unless `table`, `log_margin`, `cdf`, `expectations` and `levels`
    agree with `draw` and with each other, for a bound model with a row kernel.
    """
    generator = random.seeded(seed)
    laws = _after_some_sweeps(model, generator)
    pilot, y = laws.draw(generator), laws.draw(generator)
    _require(y.isfinite(), "`draw` gives values that are not finite")
    _check_pieces(laws, generator)
    for response in range(y.shape[3]):
        points = pilot[..., response].sort(0).values[[round(p * (DRAWS - 1)) for p in LEVELS]]
        _check_total_mass(laws, points, y[..., response], response)
        if laws.gives("cdf"):
            _check_cdf(laws, points, y[..., response], response)
            _check_density(laws, points, response)
        if laws.gives("expectations"):
            _check_mean(laws, points, y[..., response], response)
    if y.shape[3] == 1:
        same = laws.log_joint(y[:200]).isclose(laws.log_margin(y[:200, ..., 0], 0), 1e-3, 1e-3)
        _require(same, "`table` and `log_margin` differ")
    else:
        _check_dependence(laws, y, pilot.median(0).values, generator)
    if laws.gives("expectations"):
        _check_levels(laws, torch.tensor(model.kernel.exposure(model.rows)))


def _after_some_sweeps(model: Mixture, generator: Generator) -> Laws:
    """Parameters near the data, where answers use them. A vague prior's draws would overflow."""
    batch = Batch(model.start(CHAINS, generator), generator)
    Scheduler(model.schedule(), batch).run(1, SWEEPS, adapt=True)
    rows = RowLikelihood.of(model.on(model.rows, blind=True).likelihood)  # none is censored
    return Laws(rows, batch.state | rows.data())


def _check_pieces(laws: Laws, generator: Generator) -> None:
    table = laws.rows.table(laws.state | laws.rows.simulate(laws.state, generator))
    whole, piece = table(slice(None))[..., 1:], table(slice(1, None))
    same = piece.shape == whole.shape and piece.allclose(whole, 1e-3, 1e-3)
    _require(torch.tensor(same), "`table` of some rows is not that part of the whole")


def _check_total_mass(laws: Laws, points: Tensor, y: Tensor, response: int) -> None:
    """Between two quantiles, the density must integrate to the share of the draws."""
    counts = bool((y % 1 == 0).all())
    if not counts and (y.sort(0).values.diff(dim=0) == 0).double().mean() > 0.01:
        return  # other point masses: only the CDF can say where they are
    edges = points[LEVELS.index(0.2) : LEVELS.index(0.8) + 1] + counts / 2
    edges[0] -= int(counts)
    mass, midpoints = 0 * edges[0], (torch.arange(200.0).double()[:, None, None] + 0.5) / 200
    for low, high in itertools.pairwise(edges):
        nodes = low.lerp(high, midpoints)
        density = laws.log_margin(nodes.round() if counts else nodes, response).exp()
        mass += (density.mean(0) * (high - low)).where(high > low, 0)
    fault = "`log_density` is not the normalised density of what `draw` draws"
    _require_equal(((edges[0] < y) & (y < edges[-1])).double().mean(0), mass, fault, slack=0.005)


def _check_cdf(laws: Laws, points: Tensor, y: Tensor, response: int) -> None:
    """At the quantiles, just under them, where a count's CDF has not yet risen, and far outside."""
    span = points[-1:] - points[:1] + 1
    edges = torch.cat([points, points - _steps(points), points[:1] - span, points[-1:] + span])
    for edge, chance in zip(edges, laws.cdf(edges, response), strict=True):
        fault = "`cdf` is not that of what `draw` draws"
        _require_equal((y <= edge).double().mean(0), chance, fault)


def _check_density(laws: Laws, points: Tensor, response: int) -> None:
    """It is the CDF's jump, or its slope on one side."""
    y, step = points[2:-2], _steps(points)[2:-2]
    below, under, at, above = (laws.cdf(y + k * step, response) for k in (-1, -1e-4, 0, 1))
    candidates = torch.stack([at - under, (at - below) / step, (above - at) / step])
    agree = (candidates.log() - laws.log_margin(y, response)).abs() < 0.02
    fault = "`log_density` is neither the slope nor the jump of `cdf`"
    _require(agree.any(0), fault)


def _check_mean(laws: Laws, points: Tensor, y: Tensor, response: int) -> None:
    """Against the CDF where there is one, since under heavy tails a sample's mean says little."""
    if laws.gives("cdf"):
        centre, width = points[LEVELS.index(0.5)], _steps(points)[LEVELS.index(0.5)]
        mean, error = integrate_mean(lambda values: laws.cdf(values, response), centre, width)
    else:
        mean, error = y.mean(0), 6 * (y.std(0) / DRAWS**0.5 + (y.amax(0) - y.amin(0)) / DRAWS)
    claimed = laws.own(laws.rows.expectations(laws.state, response))[0]
    agree = (claimed - mean).abs() <= error + 1e-6 * mean.abs()
    _require(agree | error.isinf(), "`mean` is not the mean of what `draw` draws")


def _check_dependence(laws: Laws, y: Tensor, medians: Tensor, generator: Generator) -> None:
    """Bridge the table p and the product q of its margins, both of which can be drawn from.

    For any f, `E_p[f q / (p + q)] = E_q[f p / (p + q)]`, and both are bounded. f = 1 tests p's
    constant, and a sign for each pair of responses tests how they move together.
    """
    responses = range(y.shape[3])
    apart = torch.stack([laws.draw(generator)[..., j] for j in responses], 3)
    sides = []
    for values, sign in [(y, -1), (apart, 1)]:
        margins = sum(laws.log_margin(values[..., j], j) for j in responses)
        share, high = (sign * (laws.log_joint(values) - margins)).sigmoid(), values > medians
        alike = [high[..., i] == high[..., j] for i, j in itertools.combinations(responses, 2)]
        sides.append([(share * f).mean(0) for f in [torch.ones_like(share), *alike]])
    for first, second in zip(*sides, strict=True):
        fault = "`table` is not the normalised joint density of what `draw` draws"
        _require_equal(first, second, fault, samples=2)


def _check_levels(laws: Laws, exposure: Tensor) -> None:
    rows, state = laws.rows, laws.state
    means = [laws.own(rows.expectations(state, j))[0] for j in range(len(rows.kernel.responses))]
    expected, levels = (torch.stack(means, 2) / exposure[:, None]).double(), rows.levels(state)
    same = levels.shape == expected.shape and levels.double().allclose(expected, 1e-4, 0, True)
    _require(torch.tensor(same), "`mean` is not in proportion to the exposure")


def _steps(points: Tensor) -> Tensor:
    """A small part of each quantile's distance to the next different one, or of 1 if all tie."""
    gaps = (points[:, None] - points).abs()
    return gaps.where(gaps > 0, torch.inf).amin(1).nan_to_num(posinf=1.0) / 200


def _require_equal(
    first: Tensor, second: Tensor, fault: str, samples: int = 1, slack: float = 0.0
) -> None:
    """Two (chain, row) means of values from 0 to 1, of which `samples` are over the draws.

    Hoeffding's bound holds for any law. Each row is judged, and then all of them together.
    """
    gap, bound = first - second, math.sqrt(samples * math.log(2 / FALSE_ALARM) / (2 * DRAWS))
    _require(gap.abs() <= bound + slack, fault)
    _require(gap.mean().abs() <= bound / gap.numel() ** 0.5 + slack, fault)


def _require(holds: Tensor, fault: str) -> None:
    if not holds.all():
        raise AssertionError(f"The kernel's {fault}.")
