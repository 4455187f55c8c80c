"""Rows of group means directly below continuous scores."""

import numpy as np
import pandas as pd
import pytest

from certify.errors import InputError
from certify.formats.target_settings import Reading
from certify.tables.readers import open_table
from tests.support import RATIO

RANDOM = np.random.default_rng(0)
CASES = pd.DataFrame({"sex": ["Female", "Male"] * 100, "race": list("aabb") * 50})
CASES["p"] = (RANDOM.uniform(0, 0.7, 200) + 0.3 * (CASES.sex == "Male")).round(3)
TWO = CASES[["sex", "p"]]


def rows_read(path):
    return sum(len(rows.numbers) for rows in open_table(path, Reading()).batches())


def by(cases, keys="sex", statistic="mean", digits=2):
    return cases.groupby(keys).p.agg(statistic).round(digits).reset_index()


def test_the_means_stop_the_run_and_the_way_out_gives_the_right_ratio(project):
    data = pd.concat([TWO, by(TWO)])
    target = {"favorable": 1, "decision_threshold": 0.5, "favorable_scores": "high"}
    result = project.assess(data, RATIO, protected=["sex"], **target)
    assert (result.code, "data.csv:202" in result.err) == (2, True)
    assert "footer_rows: 2" in " ".join(result.err.split())
    project.assess(data, RATIO, protected=["sex"], read={"footer_rows": 2}, **target)
    rates = (TWO.p >= 0.5).groupby(TWO.sex).mean()
    assert project.finding["estimate"] == pytest.approx(rates.Female / rates.Male)


CODED = TWO.assign(sex=[1, 2] * 100)
MARKS = TWO.assign(p=(100 * TWO.p).round().astype(int).astype(object))
SUMMARIES = {
    "all digits": (TWO, by(TWO, digits=15)),
    "one digit": (TWO, by(TWO, digits=1)),
    "medians": (TWO, by(TWO, statistic="median", digits=4)),
    "sums": (TWO, by(TWO, statistic="sum")),
    "counts": (TWO, by(TWO, statistic="count")),
    "sorted": (TWO.sort_values("sex"), by(TWO)),
    "codes": (CODED, by(CODED)),
    "marks": (MARKS, by(MARKS.astype({"p": int}), digits=1)),
    "two attributes": (CASES, by(CASES, ["sex", "race"])),
    "one of two attributes": (CASES, by(CASES)),
    "worded": (TWO, by(TWO).assign(sex=["Mean (Female)", "Male average"])),
    "above the whole": (TWO, pd.concat([by(TWO), by(TWO.assign(sex="All"))])),
}


@pytest.mark.parametrize("form", [{}, {"sep": ";", "decimal": ","}], ids=["point", "comma"])
@pytest.mark.parametrize("name", SUMMARIES)
def test_each_kind_of_summary_is_found_whole(project, name, form):
    cases, summary = SUMMARIES[name]
    text = cases.to_csv(index=False, **form)
    assert rows_read(project.write("d.csv", text)) == 200
    text += summary.reindex(columns=cases.columns).to_csv(index=False, header=False, **form)
    with pytest.raises(InputError, match=f"footer_rows: {len(summary)}}}"):
        rows_read(project.write("d.csv", text))


def test_cases_on_a_coarse_scale_may_well_equal_their_groups_mean(project):
    data = pd.DataFrame({"sex": ["Female", "Male"] * 90, "p": [0.4, 0.4, 0.6, 0.6, 0.5, 0.5] * 30})
    assert rows_read(project.write("d.csv", data)) == 180


FINE = CASES.assign(p=RANDOM.uniform(0, 1, 200).round(4), age=RANDOM.integers(18, 80, 200))
FINE["y"] = RANDOM.integers(0, 2, 200)


def one(cases, statistic="mean", digits=2, of=None, **labels):
    own = cases if of is None else cases[cases.sex == of]
    numbers = own.drop(columns=["sex", "race"], errors="ignore").agg(statistic).round(digits)
    return cases, pd.DataFrame([{**numbers, **labels}])


SINGLE = {
    "a group's mean": one(FINE[["sex", "p"]], of="Male", sex="Male"),
    "sorted": one(FINE[["sex", "p"]].sort_values("sex"), digits=4, of="Male", sex="Male"),
    "more digits than the cases": one(MARKS.astype({"p": int}), of="Female", sex="Female"),
    "a group's sum": one(MARKS.astype({"p": int}), "sum", of="Female", sex="Female"),
    "worded": one(FINE[["sex", "p"]], of="Female", sex="Female (mean)"),
    "a code": one(FINE[["sex", "p"]].assign(sex=[1, 2] * 100), of=2, sex=2),
    "several columns": one(FINE, of="Female", sex="Female"),
    "all rows, with no name": one(FINE),
    "all rows, under a group's name": one(FINE[["sex", "p"]], "sum", sex="Male"),
    "only numbers": one(FINE[["p", "age", "y"]]),
    "twenty cases": one(FINE[["sex", "p"]][:20], digits=4, of="Male", sex="Male"),
}


@pytest.mark.parametrize("form", [{}, {"sep": ";", "decimal": ","}], ids=["point", "comma"])
@pytest.mark.parametrize("name", SINGLE)
def test_a_single_row_of_means_or_sums_is_found(project, name, form):
    cases, summary = SINGLE[name]
    text = cases.to_csv(index=False, **form)
    assert rows_read(project.write("d.csv", text)) == len(cases)
    text += summary.reindex(columns=cases.columns).to_csv(index=False, header=False, **form)
    with pytest.raises(InputError, match=rf"d.csv:{len(cases) + 2}: .* a mean.*footer_rows: 1}}"):
        rows_read(project.write("d.csv", text))


def test_a_last_case_with_one_number_at_the_mean_is_a_case(project):
    last = {"sex": "Male", "race": "a", "p": round(FINE.p.mean(), 4), "age": 79}
    data = pd.concat([FINE.drop(columns="y"), pd.DataFrame([last])])
    assert rows_read(project.write("d.csv", data)) == 201


def coarse():
    """Each of 21 scores is as common as the others, so one case in 21 is at its group's mean."""
    random, scale = np.random.default_rng(1), np.arange(40, 61).repeat(10) / 100
    scores = {name: np.r_[random.permutation(scale), random.permutation(scale)] for name in "pq"}
    cases = pd.DataFrame({"sex": np.repeat(["Female", "Male"], 210), **scores})
    return cases.assign(id=[f"A{row}" for row in range(420)]).sample(frac=1, random_state=0)


COARSE, AT_MEAN = coarse(), {"sex": "Female", "p": 0.5}
SCORES = COARSE[["sex", "p"]]
LAST_ROWS = {
    "worded": (SCORES, {**AT_MEAN, "sex": "Mean (Female)"}, True),
    "no name": (SCORES, {"p": 0.5}, True),
    "no id": (COARSE[["id", "sex", "p"]], AT_MEAN, True),
    "apart from its group": (SCORES.sort_values("sex"), AT_MEAN, True),
    "out of order": (SCORES.sort_values("p"), AT_MEAN, True),
    "two scores": (COARSE[["sex", "p", "q"]], {**AT_MEAN, "q": 0.5}, True),
    "like any case": (SCORES, AT_MEAN, False),
    "with its group": (SCORES.sort_values("sex"), {**AT_MEAN, "sex": "Male"}, False),
    "a copied score": (SCORES.assign(q=SCORES.p + 0.1), {**AT_MEAN, "q": 0.6}, False),
    "no id, not at the mean": (COARSE[["id", "sex", "p"]], {**AT_MEAN, "p": 0.55}, False),
    "blank like others": (SCORES.assign(note=["", "late"] * 210), AT_MEAN, False),
}


@pytest.mark.parametrize("name", LAST_ROWS)
def test_a_mean_with_the_cases_digits_stops_the_run_if_the_row_is_odd_too(project, name):
    cases, last, stops = LAST_ROWS[name]
    data = pd.concat([cases, pd.DataFrame([last])])
    path = project.write("d.csv", data.to_csv(index=False, float_format="%.2f"))
    if stops:
        with pytest.raises(InputError, match="footer_rows: 1}"):
            rows_read(path)
    else:
        assert rows_read(path) == 421
