import numpy as np
import pandas as pd
import pytest

from bnpts.data.columns import Columns
from bnpts.data.panel import Panel


@pytest.mark.parametrize(
    ("times", "step"),
    [
        ([2021, 2019, 2020], None),
        (["2020/21", "2019/20", "2022/23"], None),
        ([202401, 202312, 202402], 1),
        (["2024-01-15", "2024-02-20", "2024-03-02"], "1 month"),
        (pd.to_timedelta([0, 7, 14], unit="D"), None),
        (pd.date_range("2024-10-27 01:00", periods=3, freq="h", tz="Europe/Berlin"), None),
    ],
)
def test_a_panel_is_restored_from_its_table_and_times(times, step):
    panel = Panel.read(pd.DataFrame({"u": list("bab"), "t": times}), "u", "t", step)
    again = Panel.restore(panel.table, panel.read_times, step, panel.columns)
    pd.testing.assert_frame_equal(again.table, panel.table)
    assert again.timeline.calendar == panel.timeline.calendar
    assert np.array_equal(again.moments, panel.moments)


def test_restoring_refuses_nothing_that_reading_would():
    table = pd.DataFrame({"u": ["Total", "a"], "t": ["spring", "autumn"]})
    panel = Panel.restore(table, pd.Series([2, 1]), None, Columns("u", "t"))
    assert panel.keys().to_dict("list") == {"u": ["a", "Total"], "t": [1, 2]}
    assert panel.like(panel.keyed_table()).keys().equals(panel.keys())
