"""One point of a sweep, as a job that any worker can run."""

import hashlib
import json
import pickle
import tempfile
import time
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd

from bnpts.app.config import Config
from bnpts.errors import ConvergenceWarning, NotSavedWarning
from bnpts.fitting.backtest import hold_out
from bnpts.fitting.fit import fit, read_panel
from bnpts.fitting.folder import LOCK, SETUP
from bnpts.fitting.resume import resume
from bnpts.models.mixture import Mixture
from bnpts.models.plain import from_plain, to_plain
from bnpts.results.comparison import score_terms

Outcome = tuple[dict[str, Any], dict[str, bytes]]
"""A trial's figures, and the files of its run unless it wrote them in place."""


@dataclass(frozen=True)
class Trial:
    """The `arguments` of a fit, which hold its data and name no file, and any rows to score.

    Its `identity` is the model as plain data, with how often each step runs.
    """

    arguments: dict[str, Any]
    held: pd.DataFrame | None
    identity: object

    @classmethod
    def of(cls, config: Config, horizon: int | None, subjects: float | None) -> "Trial":
        arguments = config.arguments()
        del arguments["out"]
        model, held = arguments["model"], None
        keys = [arguments[name] for name in ("unit", "time", "time_step")]
        panel = read_panel(model, arguments["data"], *keys)
        bound = model.bind(panel)
        plain, steps = to_plain(bound), arguments.get("schedule", Mixture.schedule)(bound)
        model, table, step = from_plain(plain), panel.table, keys[2]
        if horizon is not None or subjects is not None:
            table, held, step = hold_out(model, panel, step, horizon, subjects)
        own = {
            "model": model,
            "data": table,
            "unit": panel.unit,
            "time": panel.time,
            "time_step": step,
            "progress": False,
        }
        # One core by default, so that the draws do not depend on the worker's machine.
        return cls(
            arguments | own | {"cores": arguments["cores"] or 1},
            held,
            [plain, [(x.name, x.every, x.repeats) for x in steps]],
        )

    def digest(self) -> str:
        """Of all that decides its score."""
        settings = {
            name: getattr(value, "__qualname__", value)
            for name, value in self.arguments.items()
            if name not in ("model", "data", "callbacks", "executor", "keep")
        }
        tables = [self.arguments["data"], self.held]
        return digest(
            [self.identity, settings, [table is None or table_digest(table) for table in tables]]
        )

    def job(self) -> bytes:
        return cloudpickle.dumps(self)

    def run(self, folder: Path) -> dict[str, Any]:
        began = time.perf_counter()
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            warnings.simplefilter("error", NotSavedWarning)
            if (folder / SETUP).exists():
                code = {k: v for k, v in self.arguments.items() if k in ("schedule", "callbacks")}
                result = resume(folder, progress=False, **code)
            else:
                result = fit(**self.arguments, out=folder)
        if result.settings.interrupted:
            raise InterruptedError("The trial was interrupted.")
        scored, terms, extras = score_terms(
            result if self.held is None else result.score(self.held)
        )
        return {
            "score": float(terms.sum()),
            "se": float(terms.std(ddof=1) * np.sqrt(len(terms))),
            **{name: float(value) for name, value in extras.items() if name != "converged"},
            "converged": result.converged,
            "r_hat": float(result.diagnosis.r_hat.max()),
            "ess": float(result.diagnosis.ess.min()),
            "seconds": time.perf_counter() - began,
            "scored": table_digest(scored),
        }


def run_job(job: bytes, folder: Path | None) -> Outcome:
    """Without a `folder`, it runs in a temporary one and returns the files."""
    trial = pickle.loads(job)
    if folder is not None:
        return trial.run(folder), {}
    with tempfile.TemporaryDirectory() as scratch:
        figures = trial.run(Path(scratch))
        return figures, {f.name: f.read_bytes() for f in Path(scratch).iterdir() if f.name != LOCK}


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:10]


def table_digest(table: pd.DataFrame) -> str:
    rows = pd.util.hash_pandas_object(table, index=False).to_numpy()
    return digest([list(table.columns), hashlib.sha256(rows.tobytes()).hexdigest()])
