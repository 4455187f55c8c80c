"""Times in any ordinary spelling give the order of their periods."""

import numpy as np
import pandas as pd
import pytest

from certify.errors import InputError
from certify.formats.target_settings import Reading
from certify.tables.columns import profile
from certify.tables.readers import open_table
from certify.tables.times import holds_times, read_periods

MOMENTS = pd.to_datetime(["2023-02-14 09:05", "2023-11-03 15:30", "2024-01-25 08:00"])
ORDER = [2, 0, 1, 0]


def column_of(tmp_path, values, suffix="csv", **reading):
    path, frame = tmp_path / f"data.{suffix}", pd.DataFrame({"when": values, "x": 1})
    getattr(frame, f"to_{suffix}")(path, index=False)
    table = open_table(path, Reading(**reading))
    return table, profile(table)[0]["when"]


def periods(*arguments, **reading):
    return read_periods(*column_of(*arguments, **reading)).tolist()


@pytest.mark.parametrize(
    "spelling",
    [
        *("%Y-%m-%d", "%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M:%S UTC", "%Y/%m/%d", "%Y%m%d"),
        *("%d/%m/%Y", "%m/%d/%Y %I:%M %p", "%d.%m.%Y %H:%M", "%d%m%Y", "%d %b %Y", "%B %d, %Y"),
        *("%a, %d %b %Y %H:%M:%S +0000", "%A, %B %d, %Y", "%d%b%Y"),
        *("%Y-%m", "%YM%m", "%m/%Y", "%m.%Y", "%b %Y", "%Y %B", "%b-%y", "%G-W%V", "week %V, %Y"),
    ],
)
def test_dates_months_and_weeks_are_ranked(tmp_path, spelling):
    assert periods(tmp_path, MOMENTS.strftime(spelling)[ORDER]) == ORDER


@pytest.mark.parametrize(
    "rising",
    [
        [-1.5, 2, 10],
        [1999, 2004, 2024],
        ["2023Q4", "2024Q1", "2024Q2"],
        ["Q4 2023", "Q1 2024", "Q2 2024"],
        ["2024.1", "2024.9", "2024.10"],
        ["2023-12-25/2023-12-31", "2024-01-01/2024-01-07", "2024-01-08/2024-01-14"],
        ["Jan 4, 2024 9:04 AM EST", "Jan 4, 2024 3:04 PM EST", "Jul 1, 2024 1:00 PM EDT"],
        ["FY2019", "FY2020", "FY2021"],
        ["2018/19", "2019/20", "2020/21"],
        ["week 2", "week 9", "week 10"],
        ["February", "April", "August"],
        ["9:05", "10:00", "23:59"],
        ["2024-01-01", "2024-01-01 00:00:01", "2 Jan 2024"],
        ["2024-01-01T12:00+05:00", "2024-01-01T08:00+00:00", "2024-01-01T04:00-05:00"],
    ],
    ids=lambda rising: str(rising[0]),
)
def test_other_periods_are_ranked(tmp_path, rising):
    assert periods(tmp_path, [rising[at] for at in ORDER]) == ORDER


@pytest.mark.parametrize(
    "values",
    [
        MOMENTS,
        MOMENTS.tz_localize("UTC"),
        MOMENTS.date,
        MOMENTS.to_period("M"),
        MOMENTS - MOMENTS[0],
    ],
    ids=["timestamp", "zoned", "date", "period", "duration"],
)
def test_typed_times_are_ranked(tmp_path, values):
    assert periods(tmp_path, values[ORDER], "parquet") == ORDER


@pytest.mark.parametrize(
    ("values", "problem"),
    [
        (["2024-01-05", "2024-01-06", None], "row 2 (from 0) is blank"),
        (["2024-01-05", "soon", "2024-01-06"], 'row 1 (from 0) holds "soon"'),
        (["01/02/2024", "25/02/2024", "31/02/2024"], 'row 2 (from 0) holds "31/02/2024"'),
        (["1", "2", "x3"], 'row 2 (from 0) holds "x3"'),
        (["NA", "2024-01-05", "2024-01-06"], 'row 0 (from 0) holds "NA"'),
        ([1, np.inf, 3], 'row 1 (from 0) holds "inf"'),
        (["week 1", "day 2"], 'row 1 (from 0) holds "day 2"'),
    ],
)
def test_a_blank_or_unreadable_time_names_its_row(tmp_path, values, problem):
    with pytest.raises(InputError) as raised:
        periods(tmp_path, values)
    assert problem in str(raised.value)


def test_dates_that_could_be_in_two_orders_need_their_spelling(tmp_path):
    values = ["01/02/2024", "02/01/2024"]
    with pytest.raises(InputError, match='"%d/%m/%Y" or "%m/%d/%Y"'):
        periods(tmp_path, values)
    assert periods(tmp_path, values, dates={"when": "%d/%m/%Y"}) == [1, 0]
    assert periods(tmp_path, values, dates={"when": "%m/%d/%Y"}) == [0, 1]
    assert periods(tmp_path, ["01/03/2024", "01/02/2024"]) == [1, 0]


@pytest.mark.parametrize(
    ("value", "is_time"),
    [("2024-03", True), ("Q1 2024", True), ("Mar 2024", True), ("25 - 45", False), ("A11", False)],
)
def test_periods_are_told_from_other_text(tmp_path, value, is_time):
    assert holds_times(column_of(tmp_path, [value, value])[1]) == is_time
