"""What is written to be passed on shows no individual, and no estimate of a suppressed count."""

import pandas as pd
import pytest

import bnpts


@pytest.mark.parametrize("answer", ["risk", "fitted"])
def test_export_leaves_out_the_estimates_of_censored_rows(disease, answer, tmp_path):
    table = getattr(disease, answer)().assign(mine=1.5)
    estimates = table.columns[4:-1]
    written = pd.read_csv(bnpts.export(table, tmp_path / "a.csv"))
    assert written[estimates].isna().eq(table.censored, axis=0).all(axis=None)
    assert written.drop(columns=estimates).notna().all(axis=None)
    assert table.censored.any()
    assert table.notna().all(axis=None)
    kept = pd.read_csv(bnpts.export(table, tmp_path / "a.csv", keep_censored=True))
    pd.testing.assert_frame_equal(kept[estimates], table[estimates])


def test_export_leaves_a_users_own_censored_rows_alone(tmp_path):
    table = pd.DataFrame({"censored": [True, False], "rate": 0.5, "mean": 2.5, "lower": 1.5})
    pd.testing.assert_frame_equal(pd.read_csv(bnpts.export(table, tmp_path / "a.csv")), table)
