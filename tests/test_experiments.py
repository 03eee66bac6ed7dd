import importlib

import pandas as pd
import pytest

from experiments.output import Study

DRAWN = [
    "stick_law",
    "priors",
    "simulations",
    "drifting_weights",
    "disease",
    "dose",
    "var_comparison",
    "growth",
]


@pytest.mark.slow
@pytest.mark.parametrize("name", [*DRAWN, "pyro_agreement", "backtests", "var_groups"])
def test_quick_mode_writes_its_tables_and_figures(name, tmp_path):
    importlib.import_module(f"experiments.{name}").main(Study(tmp_path, quick=True))
    tables = [pd.read_csv(path) for path in tmp_path.glob("*.csv")]
    assert tables
    assert all(len(table) for table in tables)
    assert any(tmp_path.glob("*.png")) == (name in DRAWN)
