"""Is `progression` calibrated? It is asked about the two held-out visits of each eye of UWHVF.

Progression is a fall of the latent course by over 2 dB since the latest fitted visit. No test shows
that, so the table has two checks. `hindsight` is its probability once the held-out tests are known,
whose mean must equal that of a calibrated forecast. And `seen` is the share of eyes with a held-out
test so far below the latest one, beside the share that the same simulations `expected`.
"""

import numpy as np
import pandas as pd
import torch

import bnpts
from bnpts.numerics import random
from experiments.benchmark.jobs import JOBS, Job
from experiments.output import Study

CHANGE = -2.0


def hindsight(result: bnpts.Result, whole: pd.DataFrame) -> pd.Series:
    """By unit, for units whose last two rows were held out."""
    model = result.model.on(result.model.kernel.arrange(result.model.panel.like(whole)))
    generator, last = random.seeded(0), np.bincount(model.likelihood.item).cumsum() - 1
    states = result.draws.thinned(400).complete(model, generator)
    course = torch.cat([model.likelihood.draw_course(x, generator)[..., 0] for x, _ in states])
    fall = torch.minimum(course[:, last], course[:, last - 1]) - course[:, last - 2]
    return pd.Series((fall < CHANGE).double().mean(0), model.items.units(""))


def reliability(job: Job, result: bnpts.Result) -> pd.DataFrame:
    (kept, held), response = job.split(), job.responses[0]
    held = held[held.groupby("unit").time.transform("size") == 2]
    kept, dates = kept[kept.unit.isin(held.unit)], held[["unit", "time"]]
    ranked = result.progression(dates, response=response, change=CHANGE, horizon=2, since="latest")
    eyes, prediction = ranked.set_index("unit")[["probability"]], result.predict(dates, 2)
    tests = prediction.values[..., 0]
    chances = (tests[..., 1:].min(2) - tests[..., 0] < CHANGE).mean(0)
    eyes["hindsight"] = hindsight(result, pd.concat([kept, held]))
    eyes["expected"] = pd.Series(chances, prediction.keys.unit.unique())
    fall = held.groupby("unit")[response].min() - kept.groupby("unit")[response].last()
    eyes["seen"] = fall < CHANGE
    tenths = np.arange(len(eyes)) * 10 // len(eyes)
    groups = {f"tenth {k + 1}": eyes[tenths == k] for k in range(10)}
    groups |= {"top 50": eyes.head(50), "top 6": eyes.head(6), "all": eyes}
    table = {name: {"eyes": len(own), **own.mean()} for name, own in groups.items()}
    return pd.DataFrame(table).T.reset_index(names="group")


def main(study: Study) -> None:
    job = JOBS[study.inputs[0] if study.inputs else "uwhvf"]()
    result = job.fit(job.split()[0], **study.settings(None))
    study.table("reliability", reliability(job, result))


if __name__ == "__main__":
    main(Study.from_command_line(__file__, __doc__))
