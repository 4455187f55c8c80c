"""Monitors rows that have weights, units, segments or a joined table."""

import shutil

import numpy as np
import pandas as pd
import pytest
import skops.io
from fairlearn.metrics import demographic_parity_ratio
from sklearn.metrics import accuracy_score
from sklearn.tree import DecisionTreeClassifier

from tests.monitoring.logs import ARGUMENTS, RECORDED, STRICT, log, state_of
from tests.support import FLOOR, GAP, RATIO, ROOT, given


def monitor(project, *batches, flags=()):
    start = len(list(project.folder.glob("batch*")))
    paths = [project.write(f"batch{start + n}.csv", batch) for n, batch in enumerate(batches)]
    return project.run("monitor", "target.yaml", *paths, *ARGUMENTS, *flags)


def details(project):
    return {alarm["requirement"]: alarm["detail"] for alarm in state_of(project)["alarms"]}


def estimate(project, requirement):
    return state_of(project)["batches"][-1]["readings"][requirement]["estimate"]


def weighted(rows, of_errors, of_others):
    return rows.assign(w=np.where(rows.y != rows.p, of_errors, of_others))


@pytest.mark.parametrize(("errors", "weights", "code"), [(0.3, (1, 9), 0), (0.05, (9, 1), 1)])
def test_the_weighted_rate_decides_an_alarm(project, errors, weights, code):
    rows = weighted(log(4000, errors), *weights)
    project.prepare(rows[:100], STRICT, weight="w", **RECORDED)
    assert monitor(project, rows).code == code
    assert [item["id"] for item in state_of(project)["assumptions"]] == ["no-larger-weights"]
    expected = 1 - accuracy_score(rows.y, rows.p, sample_weight=rows.w)
    assert estimate(project, "errors") == pytest.approx(expected)


def test_weights_show_a_ratio_that_the_rows_hide(project):
    rows = log(6000)
    rows["w"] = np.where(rows.g == "a", 0.01, np.where(rows.p == 1, 10, 40))
    project.prepare(rows[:100], RATIO, weight="w", **RECORDED)
    assert monitor(project, rows[:3000], rows[3000:]).code == 1
    assert details(project) == {"ratio": "for b against a"}
    last = rows[3000:]
    expected = demographic_parity_ratio(
        last.y, last.p, sensitive_features=last.g, sample_weight=last.w
    )
    assert estimate(project, "ratio") == pytest.approx(expected)


def test_one_huge_weight_does_not_silence_the_monitor(project):
    project.prepare(log(100).assign(w=1), STRICT, weight="w", **RECORDED)
    monitor(project, log(100, 0).assign(w=[10**9] + [1] * 99))
    result = monitor(project, log(3000, 0.4, 1).assign(w=1))
    assert (result.code, "weights differ" in result.out) == (3, True)


def visits(people, errors, seed=0, first=1):
    """Three rows for each person, who is always judged rightly or always wrongly."""
    rows = log(people, errors, seed).assign(who=np.arange(first, first + people))
    return pd.concat([rows.assign(visit=f"{seed}-{n}") for n in range(3)])


@pytest.mark.parametrize(("people", "wrong"), [(10, 6), (60, 16)])
def test_units_that_return_in_every_batch_raise_no_false_alarm(project, people, wrong):
    """They are too few for an alarm, though 12 batches of new people like them would raise one."""
    rows = visits(people, 0)
    rows["p"] = rows.p ^ (rows.who <= wrong)
    project.prepare(rows, STRICT, RATIO, unit="who", **RECORDED)
    monitor(project, *(rows.assign(day=day) for day in range(12)))
    assert (state_of(project)["rows"], details(project)) == (12 * len(rows), {})


def test_a_model_that_gets_worse_for_the_same_units_raises_an_alarm(project):
    project.prepare(visits(400, 0.05), STRICT, RATIO, FLOOR, unit="who", **RECORDED)
    assert monitor(project, visits(400, 0.05)).code == 0
    assert (monitor(project, visits(400, 0.4, 1)).code, "errors" in details(project)) == (1, True)


def test_a_breach_among_a_minority_of_returning_units_is_a_doubt(project):
    project.prepare(visits(100, 0.05), STRICT, unit="who", **RECORDED)
    monitor(project, visits(400, 0.05))
    result = monitor(project, pd.concat([visits(400, 0.9, 1), visits(500, 0.0, 2, first=1000)]))
    assert (result.code, "counted before" in " ".join(result.out.split())) == (3, True)


def test_a_unit_counts_once_with_all_its_rows(project):
    """One person has 1,000 errors, and 199 others have one in ten."""
    rows = pd.DataFrame({"who": np.append([500] * 1000, np.arange(1990) // 10 + 1), "y": 1})
    rows = rows.assign(g="a", p=((rows.who != 500) & (rows.index % 10 > 0)) * 1, at=rows.index)
    project.prepare(log(100).assign(who=range(100)), STRICT, unit="who", **RECORDED)
    monitor(project, rows)
    assert (state_of(project)["alarms"], state_of(project)["doubts"]) == ([], {})
    assert estimate(project, "errors") == pytest.approx((1 + 199 * 0.1) / 200)


@pytest.mark.parametrize(("denied", "code"), [(0, 0), (0.8, 1)])
def test_units_may_have_rows_of_both_groups(project, denied, code):
    rows = log(8000, denied=denied).assign(who=np.arange(8000) // 4 + 1)
    project.prepare(rows[:100], RATIO, unit="who", **RECORDED)
    assert monitor(project, rows).code == code


def test_a_candidate_is_compared_by_the_weights(project):
    """It is better on the light rows, and worse on the heavy ones."""
    y, luck = log(3000).y, np.random.default_rng(1).random(3000)
    heavy = y.index % 2 == 0
    rows = pd.DataFrame({"y": y, "a": y ^ (~heavy & (luck < 0.6)), "b": y ^ (heavy & (luck < 0.3))})
    rows = rows.assign(w=np.where(heavy, 9, 1), at=luck)
    for name in "ab":
        model = DecisionTreeClassifier().fit(rows[[name]], rows[name])
        project.write(f"{name}.skops", skops.io.dumps(model))
    project.prepare(rows[:100], STRICT, model="a.skops", label="y", weight="w")
    monitor(project, rows, flags=["--candidate", "b.skops"])
    (candidate,) = state_of(project)["candidates"]
    assert (list(candidate["better"]), list(candidate["worse"])) == ([], ["errors"])


def test_a_limit_must_hold_within_each_segment(project):
    """Each job favors another group, so together they look fair, and err on 15% of the rows."""
    first, second = log(4000, 0, 1, 0.7), log(4000, 0, 2, 0.7).replace({"a": "b", "b": "a"})
    rows = pd.concat([first.assign(job="cook"), second.assign(job="clerk")]).sample(
        frac=1, random_state=0
    )
    within = {**given(RATIO, within=["job"]), "id": "by-job"}
    project.prepare(rows[:200], RATIO, within, **RECORDED)
    result = monitor(project, rows)
    assert (result.code, "strongest in job" in " ".join(result.out.split())) == (1, True)
    assert "tested within each job" in (project / "state/timeline.html").read_text("utf-8")
    assert details(project) in (
        {"by-job": "in job cook, for b against a"},
        {"by-job": "in job clerk, for a against b"},
    )
    assert estimate(project, "by-job") < 0.4


def test_blanking_the_segment_of_errors_is_a_doubt(project):
    rows = pd.concat([log(3000, 0.02).assign(site="A"), log(600, 0.4, 1).assign(site="B")])
    project.prepare(rows[:100], given(STRICT, within=["site"]), **RECORDED)
    blanked = rows.assign(site=rows.site.where((rows.site == "A") | (rows.y == rows.p)))
    result = monitor(project, blanked)
    assert (result.code, "groups-missing-at-random" in result.out) == (3, True)
    assert (monitor(project, rows).code, details(project)) == (1, {"errors": "in site B"})


def test_labels_that_arrive_in_the_joined_table_count_once(project):
    rows = log(2100, 0.3).assign(id=range(2100), note="")
    labels, join = rows[["id", "y", "note"]].assign(note="seen"), {"data": "late.csv", "on": "id"}
    project.write("late.csv", labels[:100])
    project.prepare(rows[:100].drop(columns=["y", "note"]), STRICT, join=join, **RECORDED)
    batch = rows[100:].drop(columns=["y", "note"])
    assert (monitor(project, batch).code, state_of(project)["rows"]) == (0, 2000)
    project.write("late.csv", labels)
    result = monitor(project, batch, batch)
    assert (result.code, state_of(project)["rows"]) == (1, 2000)
    assert state_of(project)["deployed"]["tests"]["errors"]["rows"] == 2000


@pytest.mark.parametrize(
    ("settings", "columns", "reason"),
    [
        ({"time": "w"}, {"w": 1}, "cannot honor time"),
        ({"weight": "w"}, {}, "give each row the weight 1"),
        ({"weight": "w"}, {"w": -1}, "negative in row 0"),
        ({}, {"sample_weight": range(100)}, "looks like sampling weights"),
    ],
)
def test_what_it_cannot_honor_is_refused_with_the_reason(project, settings, columns, reason):
    project.prepare(log(100).assign(w=range(1, 101)), STRICT, **settings, **RECORDED)
    result = monitor(project, log(100).assign(**columns))
    assert (result.code, reason in " ".join(result.err.split())) == (2, True)


def test_a_state_takes_no_weights_later_but_may_be_told_that_there_are_none(project):
    rows = log(100).assign(w=range(1, 101))
    for settings, code in (({}, 0), ({"weight": False}, 0), ({"weight": "w"}, 2)):
        project.prepare(rows, STRICT, **settings, **RECORDED)
        assert monitor(project, rows).code == code


def test_a_state_of_release_0_1_0_with_units_goes_on(project):
    shutil.copytree(ROOT / "tests/runs/release_0_1_0", project.folder, dirs_exist_ok=True)
    (project / "visits-state").rename(project / "state")
    rows = pd.read_csv("visits.csv")
    project.write("worse.csv", rows.assign(y=1 - rows.y, person=rows.person + "x"))
    arguments = ["--scheme", "visits-scheme.yaml", "--state", "state"]
    result = project.run("monitor", "visits.yaml", "visits.csv", "worse.csv", *arguments)
    assert (result.code, state_of(project)["rows"]) == (1, 1200)
    assert set(details(project)) == {"errors", "auc"}


def test_late_labels_count_by_weight_and_unit_in_every_kind_of_stream(project):
    rows = log(3000, 0.05, denied=0.95).assign(who=np.arange(3000) // 2 + 1, at=range(3000))
    rows["w"] = 1 + rows.index % 2 - (rows.index % 100 == 0)
    slices = {"id": "slices", "spec": "performance/worst-slice", "at_least": 0.9}
    settings = {"weight": "w", "unit": "who", "slices": {"late": {"at": {"at_least": 1000}}}}
    project.prepare(rows[:200], STRICT, GAP, FLOOR, slices, **settings, **RECORDED)
    assert monitor(project, rows.drop(columns="y")).code == 0
    assert monitor(project, rows).code == 1
    assert (sorted(details(project)), state_of(project)["rows"]) == (
        ["errors", "floor", "gap", "slices"],
        3000,
    )
