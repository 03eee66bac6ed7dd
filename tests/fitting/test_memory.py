"""The estimate of a run's memory, against what PyTorch really allocates."""

import numpy as np
import pandas as pd
import pytest
import torch

from bnpts.fitting import memory
from bnpts.gibbs import Batch, Scheduler
from tests import designs

CHAINS = 8
SHAPES = {"wide": (120, 5, 1, 32), "long": (8, 60, 1, 16), "sparse": (60, 30, 0.15, 4)}
"""Units, times, the share of their pairs that have a row, and the truncation."""
QUICK = [("censored", "wide"), ("trend", "wide"), ("trend of counts", "sparse"), ("arma", "long")]
CASES = [
    pytest.param(name, shape, marks=() if (name, shape) in QUICK else pytest.mark.slow)
    for name in designs.MODELS
    for shape in SHAPES
    if name != "continuous"  # its transform is written for three times
]


def enlarged(name, units, times, share, truncation, monkeypatch):
    """A design, bound to its own rows drawn again and again."""
    ids = [*"abcdefg", *map(str, range(units - 7))]
    monkeypatch.setattr(designs, "EDGES", pd.DataFrame({"area": ids[:-1], "neighbour": ids[1:]}))
    cells = pd.MultiIndex.from_product([ids, range(times)], names=["unit", "time"])
    cells = cells.to_frame(index=False).sample(frac=share, random_state=0, ignore_index=True)
    rows = designs.table_for(name).drop(columns=["unit", "time"])
    table = cells.join(rows.sample(len(cells), replace=True, random_state=0, ignore_index=True))
    for response in table.columns.intersection(["y", "y1", "y2"]):
        table[response] += np.random.default_rng(len(response)).normal(size=len(table))
    if "y1" in table:  # a VAR's weights take covariates that are constant within a subject
        table["z"] = table.groupby("unit").z.transform("first")
    model = designs.MODELS[name]()
    model = model.bind(model.read(table, "unit", "time", None))
    model.truncate(truncation)
    return model


def peak_bytes(call):
    with torch.profiler.profile(profile_memory=True) as profile:
        call()
    events = [e for e in profile.profiler.kineto_results.events() if e.name() == "[memory]"]
    return np.cumsum([e.nbytes() for e in sorted(events, key=lambda e: e.start_ns())]).max()


@pytest.mark.parametrize(("name", "shape"), CASES)
def test_a_sweep_stays_within_its_footprint(name, shape, monkeypatch, generator):
    monkeypatch.setattr("bnpts.models.allocation.PIECE", {})  # whole tables, as on a GPU
    model = enlarged(name, *SHAPES[shape], monkeypatch)
    batch = Batch(model.start(CHAINS, generator), generator)
    scheduler = Scheduler(model.schedule(), batch, model.record)
    peak = peak_bytes(lambda: scheduler.run(1, adapt=True))  # every step is due in the first
    assert 0.15 < peak / (CHAINS * memory.Footprint.of(model).working) < 1


def test_a_gpu_must_also_hold_the_graphs_pool(monkeypatch):
    footprint = memory.Footprint(working=10**9, state=1000, draw=8)
    monkeypatch.setattr(memory, "available", lambda device: 6 * 10**9)
    assert footprint.batches_at_once([4], torch.device("cpu")) >= 1
    with pytest.raises(memory.InputError, match="needs about 8.0 GB"):
        footprint.batches_at_once([4], torch.device("cuda"))
