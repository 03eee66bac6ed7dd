"""Leave-one-out scores, from each item's likelihood with its allocation summed out."""

import numpy as np
import pandas as pd
import torch
from arviz_stats.base import array_stats
from scipy.special import logsumexp

from bnpts.errors import InputError
from bnpts.numerics import random
from bnpts.results.draws import Draws
from bnpts.results.own_effects import OwnEffects

MOST_VALUES = 40_000_000
FEWEST_DRAWS = 30
HIGH_K = 0.7


def log_likelihood(draws: Draws) -> np.ndarray:
    """(draw, item), in float32, with any effects that are a row's own integrated out."""
    own, pieces = OwnEffects.of(draws.model, draws.thinned(5).parameters), []
    for state, log_joint in draws.complete(draws.model, random.seeded(0)):
        values = log_joint.logsumexp(1).float()
        pieces.append(values if own is None else own.integrate(state, values))
    return torch.cat(pieces).numpy()


def pointwise(values: np.ndarray) -> pd.DataFrame:
    """Each item's terms of LPML and WAIC, by Pareto-smoothed importance sampling.

    Where it fails for many items they would flatter the model, and are left empty.
    """
    if len(values) < FEWEST_DRAWS:
        raise InputError(f"Scores need at least {FEWEST_DRAWS} draws over all chains.")
    pieces = []
    for block in np.array_split(values.T, -(-values.shape[1] // 5000)):
        block = block.astype(float)
        # Where the lowest likelihoods tie, the weights are bounded and have no tail to fit.
        varies, log_weights, k = (
            (block < block.min(1, keepdims=True) + 1e-9).sum(1) < 5,
            np.zeros_like(block),
            np.zeros(len(block)),
        )
        if varies.any():
            with np.errstate(divide="ignore", invalid="ignore"):  # a tail of ties is left as it is
                log_weights[varies], k[varies] = array_stats.psislw(block[varies])
        lpml = logsumexp(block + log_weights, 1) - logsumexp(log_weights, 1)
        waic = -2 * (logsumexp(block, 1) - np.log(block.shape[1]) - block.var(1, ddof=1))
        pieces.append(pd.DataFrame({"lpml": lpml, "waic": waic, "pareto_k": k}))
    table = pd.concat(pieces, ignore_index=True)
    # With few draws, k is often high by chance.
    tolerated = (0.1 if len(values) >= 1000 else 0.3) * len(table) + len(table) ** 0.5
    withheld = (table.pareto_k > HIGH_K).sum() > tolerated
    return table.assign(lpml=np.nan, waic=np.nan) if withheld else table


def totals(table: pd.DataFrame) -> pd.DataFrame:
    if table.lpml.isna().all():
        raise InputError(
            f"LPML and WAIC are withheld: {(table.pareto_k > HIGH_K).sum():,} of {len(table):,} "
            "items each sway the fit too much to be left out by reweighting its draws. Score "
            "held-out data instead: `backtest`, or a sweep's `horizon` or `subjects`."
        )
    terms = table[["lpml", "waic"]].rename(columns=str.upper)
    found = pd.DataFrame({"estimate": terms.sum(), "se": terms.std() * len(terms) ** 0.5})
    return found.assign(items=len(table), unreliable=(table.pareto_k > HIGH_K).sum()).rename_axis(
        "score"
    )


def replicate(draws: Draws, count: int, prior: bool, seed: int) -> pd.DataFrame:
    """Responses simulated again for the fitted rows."""
    model, generator = draws.model.on(draws.model.rows, blind=True), random.seeded(seed)
    if prior:
        state = model.draw_prior(count, generator)
    else:
        state = draws.thinned(count).parameters | model.likelihood.data()
        state |= model.replicate(state, generator)
    values = model.likelihood.values(state)
    table = pd.DataFrame({"draw": range(len(values))}).merge(model.rows.keys(), how="cross")
    return table.assign(
        **dict(zip(model.kernel.responses, values.flatten(0, 1).T.numpy(), strict=True))
    )
