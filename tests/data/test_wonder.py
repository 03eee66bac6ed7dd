"""On an invented table, in the layout of an export."""

import numpy as np
import pytest

import bnpts
from bnpts import InputError

ROWS = """"Notes"\t"State"\t"State Code"\t"Year"\tDeaths\tPopulation\tCrude Rate
\t"North"\t"01"\t"2022"\t0\t1000\tUnreliable
\t"North"\t"01"\t"2023 (provisional)"\tSuppressed\t1100\tSuppressed
"Total"\t"North"\t"01"\t\t7\t2100\tUnreliable
\t"South"\t"02"\t"2022"\tMissing\t5000\tMissing
\t"South"\t"02"\t"2023 (provisional)"\t40\t5100\t784.3
"Total"\t\t\t\t47\t12200\t385.2
"---"
"Dataset: Invented"
"Show Suppressed: True"
"---"
Caveats:
"""
LIMIT = (
    '"1. Counts are suppressed if there are fewer"\n"than 10 deaths, or less than 5,000 persons."\n'
)


def bind(tmp_path, text, censored=None):
    (tmp_path / "export.txt").write_text(text)
    kernel = bnpts.PoissonKernel("deaths", "population", censored=censored)
    model = bnpts.Mixture(bnpts.DirichletSticks(truncation=2), kernel)
    return model.bind(model.read(tmp_path / "export.txt", "state code", "year", None))


@pytest.mark.parametrize(
    ("footer", "censored", "bounds"),
    [(LIMIT, None, [0, 9]), (LIMIT, (1, 9), [1, 9]), ("", (1, 5), [1, 5])],
)
def test_zero_missing_and_suppressed_differ(footer, censored, bounds, tmp_path):
    model = bind(tmp_path, ROWS + footer, censored)
    assert model.rows.keys().to_numpy().tolist() == [["01", 2022], ["01", 2023], ["02", 2023]]
    np.testing.assert_array_equal(model.rows.numbers("deaths"), [0, np.nan, 40])
    assert (model.likelihood.limits.tolist(), len(model.panel) - len(model.rows)) == ([bounds], 1)
    assert "without its 2 totals" in " ".join(model.notes())


def test_a_limit_is_never_guessed(tmp_path):
    with pytest.raises(InputError, match="suppressed at no stated limit in line 3.*censored="):
        bind(tmp_path, ROWS)


def test_hidden_rows_are_refused(tmp_path):
    with pytest.raises(InputError, match="hides rows"):
        bind(tmp_path, ROWS + LIMIT + '"2. Rows with zero Deaths are hidden."\n')


def test_bounds_in_cells_survive_saving(tmp_path):
    (tmp_path / "t.csv").write_text("cases,t\n<5,1\n<=5,1\n,1\n12,1\n")
    model = bnpts.Mixture(bnpts.DirichletSticks(truncation=2), bnpts.PoissonKernel("cases"))
    bnpts.fit(model, tmp_path / "t.csv", warmup=5, draws=5, progress=False).save(tmp_path)
    rows = bnpts.load(tmp_path).model.likelihood
    assert (rows.limits.tolist(), len(rows.rows)) == ([[0, 4], [0, 5]], 3)
