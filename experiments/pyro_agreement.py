"""Pyro's NUTS on `to_pyro` beside our sampler, on a small AR-DP and a small VARx."""

import numpy as np
import pandas as pd
import pyro
import torch
from pyro.infer import MCMC, NUTS
from pyro.infer.autoguide import init_to_sample
from torch.distributions import Beta, Gamma

import bnpts
from bnpts import AR1, BetaPIT, LatentSticks, LogitSticks, Mixture, NormalGamma, NormalKernel
from bnpts.results.diagnostics import diagnose, quantities
from experiments.output import Study


def ar_dp() -> tuple[Mixture, pd.DataFrame]:
    """Clusters overlap, since NUTS cannot cross between distant orders of them."""
    rng, time = np.random.default_rng(0), np.repeat(range(4), 8)
    y = rng.normal(2.0 * (rng.random(32) < 0.2 + 0.2 * time), 1)
    weights = LatentSticks(AR1(Beta(2.0, 2.0)), BetaPIT(Gamma(3.0, 2.0)), truncation=3)
    model = Mixture(weights, NormalKernel("y", NormalGamma(1.0, 0.5, 4.0, 4.0)))
    return model, pd.DataFrame({"unit": np.arange(32) % 8, "time": time, "y": y})


def varx() -> tuple[Mixture, pd.DataFrame]:
    rng, subjects = np.random.default_rng(0), 10
    z, x = rng.normal(size=subjects), rng.normal(size=(subjects, 4))
    y = rng.normal(size=(subjects, 4, 2)) + x[..., None] * [0.8, -0.4]
    for visit in range(1, 4):
        y[:, visit] += y[:, visit - 1] @ np.array([[0.6, 0.3], [-0.2, 0.4]]).T
    y[0, 1, 0] = y[3, 0, 1] = np.nan
    unit, time = np.divmod(np.arange(4 * subjects), 4)
    columns = {"y1": y[..., 0].ravel(), "y2": y[..., 1].ravel(), "x": x.ravel(), "z": z[unit]}
    base = bnpts.NormalInverseWishart(0.5, 1.0, 0.6, 16)
    kernel = bnpts.VARKernel(["y1", "y2"], base, bnpts.InverseWishart(4.0, 7))
    model = Mixture(LogitSticks("z", truncation=2), kernel, [bnpts.Regression("0 + x", 1.0)])
    return model, pd.DataFrame({"unit": unit, "time": time} | columns)


PROBLEMS = {"AR-DP": ar_dp, "VARx": varx}


def compare(name: str, draws: int) -> pd.DataFrame:
    """Posterior means, and their difference in Monte Carlo standard errors."""
    (model, table), keys = PROBLEMS[name](), {"unit": "unit", "time": "time", "seed": 1}
    result = bnpts.fit(model, table, draws=draws, chains=8, cores=1, progress=False, **keys)
    view, variables = (
        model.to_pyro(table, **keys),
        [v for v in result.model.variables()[:-2] if v.monitored],
    )
    with torch.random.fork_rng():
        torch.manual_seed(1)
        nuts = MCMC(
            NUTS(view, max_tree_depth=6, init_strategy=init_to_sample),
            draws,
            draws // 2,
            disable_progbar=True,
        )
        nuts.run()
    sites = nuts.get_samples()
    states = [pyro.condition(view, {k: x[i] for k, x in sites.items()}) for i in range(draws)]
    values = [pyro.poutine.trace(each).get_trace().nodes["_RETURN"]["value"] for each in states]
    drawn = {v.name: torch.stack([each[v.name] for each in values])[None] for v in variables}
    theirs, ours = quantities(drawn, variables), result.summary()
    ess = diagnose(theirs).ess
    found = pd.DataFrame({"ours": ours["mean"], "our sd": ours.sd}).loc[list(theirs)]
    found["NUTS"], found["NUTS sd"] = zip(
        *((x.mean(), x.std()) for x in theirs.values()), strict=True
    )
    error = np.hypot(ours.sd / ours.ess**0.5, found["NUTS sd"] / ess**0.5)
    return found.assign(**{"NUTS ESS": ess, "z": (found.NUTS - found.ours) / error})


def main(study: Study) -> None:
    tables = {name: compare(name, 6 if study.quick else 1500) for name in PROBLEMS}
    study.table("agreement", pd.concat(tables, names=["problem"]))


if __name__ == "__main__":
    main(Study.from_command_line(__file__, __doc__))
