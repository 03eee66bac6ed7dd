"""What every experiment shares: its options, and where its table and figures go."""

import argparse
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

import bnpts


@dataclass(frozen=True)
class Study:
    """`quick` only shows that the experiment runs. Its figures mean nothing."""

    out: Path
    quick: bool = False
    inputs: tuple[str, ...] = ()

    @classmethod
    def from_command_line(cls, path: str, description: str | None) -> "Study":
        parser = argparse.ArgumentParser(description=description)
        parser.add_argument("inputs", nargs="*")
        parser.add_argument("--quick", action="store_true", help="a few draws, to see that it runs")
        parser.add_argument("--out", type=Path, default=Path("runs/experiments") / Path(path).stem)
        given = parser.parse_args()
        warnings.simplefilter("ignore", bnpts.ConvergenceWarning)  # the tables show R-hat
        return cls(given.out, given.quick, tuple(given.inputs))

    def settings(self, draws: int | None, **more: Any) -> dict[str, Any]:
        """Those of a fit."""
        short = {"warmup": 10, "draws": 16, "chains": 2, "thin": 1} if self.quick else {}
        return {"draws": draws, "seed": 1, "progress": False} | more | short

    def table(self, name: str, table: pd.DataFrame) -> None:
        print(f"\n{name}\n{table.to_string(float_format='{:.4g}'.format)}", flush=True)
        bnpts.export(table, self.out / f"{name}.csv")

    def figure(self, name: str, figure: Figure) -> None:
        self.out.mkdir(parents=True, exist_ok=True)
        figure.savefig(self.out / f"{name}.png", dpi=110)
        print(f"Drew {self.out / name}.png")
