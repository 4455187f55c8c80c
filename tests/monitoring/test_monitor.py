import gzip
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LinearRegression
from sklearn.tree import DecisionTreeClassifier

from certify.files import digest_json
from certify.monitoring.storage import read_state
from certify.monitoring.timeline import render_timeline
from tests.monitoring.logs import ARGUMENTS, RECORDED, STRICT, alarmed, log, monitor
from tests.support import (
    ERRORS,
    FLOOR,
    GAP,
    RATIO,
    UNAWARE,
    VARIANCE,
    given,
    groups,
    people,
    pipeline,
    scheme,
)

AT_RANDOM = {"labels-missing-at-random": "A random third is looked up."}


def test_an_alarm_comes_soon_after_a_jump_and_then_stands(project):
    project.prepare(log(100), STRICT, **RECORDED)
    assert monitor(project, log(40_000, 0.1, 1), log(10_000, 0.1, 2)).code == 0
    result = monitor(project, log(2000, 0.25, 3))
    assert (result.code, result.state["rows"]) == (1, 52_000)
    assert 50_000 < result.state["alarms"][0]["row"] < 51_000
    later = monitor(project, log(9000, 0.0, 4))
    assert (later.code, later.state["alarms"]) == (1, result.state["alarms"])
    assert f"at row {result.state['alarms'][0]['row']:,}" in (
        project / "state/timeline.html"
    ).read_text("utf-8")


def test_how_rows_are_split_into_batches_does_not_move_an_alarm(project):
    project.prepare(log(100), STRICT, RATIO, **RECORDED)
    rows = log(4000, 0.1, denied=0.5)
    whole = monitor(project, rows).state["alarms"]
    (project / "state").rename(project / "earlier")
    parts = monitor(project, *(rows[start : start + 700] for start in range(0, 4000, 700))).state[
        "alarms"
    ]
    assert len(whole) == 2
    assert [alarm["row"] for alarm in parts] == [alarm["row"] for alarm in whole]


@pytest.mark.parametrize("by_group", [False, True])
def test_group_requirements_and_the_floor_alarm_and_name_who_is_affected(project, by_group):
    project.prepare(log(100), RATIO, GAP, FLOOR, **RECORDED)
    assert monitor(project, log(5000, seed=1)).code == 0
    rows = log(4000, seed=2, denied=0.95)
    details = {
        alarm["requirement"]: alarm["detail"]
        for alarm in monitor(project, rows.sort_values("g") if by_group else rows).state["alarms"]
    }
    assert details == {
        "ratio": "for b against a",
        "gap": "for b against a",
        "floor": "where the true outcome is 1",
    }


def test_a_group_that_first_appears_in_production_is_watched(project):
    project.prepare(log(100), RATIO, **RECORDED)
    monitor(project, log(3000, seed=1))
    assert alarmed(monitor(project, log(2000, seed=2, denied=0.9).replace({"b": "new"}))) == [
        "ratio"
    ]


def test_a_batch_given_twice_counts_once_whatever_its_name_or_format(project):
    project.prepare(log(100), STRICT, **RECORDED)
    rows = log(500, seed=1)
    before = monitor(project, rows).state
    rows.to_parquet(project / "again.parquet")
    assert (
        monitor(project, gzip.compress(rows.to_csv(index=False).encode()), rows.iloc[:, ::-1]).state
        == before
    )
    assert (
        "already counted" in project.run("monitor", "target.yaml", "again.parquet", *ARGUMENTS).err
    )


def test_labels_are_used_where_rows_have_them_and_may_come_later(project):
    project.prepare(log(100), STRICT, RATIO, assumptions=AT_RANDOM, **RECORDED)
    rows, some = log(1000, 0.4, 1), log(300, seed=2).astype({"y": "Int64"})
    some.loc[100:, "y"] = None
    first = monitor(project, rows.drop(columns="y"), some)
    assert (first.code, first.state["deployed"]["tests"]["errors"]["rows"]) == (0, 100)
    late = monitor(project, rows, rows, rows.drop(columns="y"))
    tests = late.state["deployed"]["tests"]
    assert (late.state["rows"], tests["ratio"]["rows"], tests["errors"]["rows"]) == (
        1300,
        1300,
        1100,
    )
    assert late.state["alarms"][0]["row"] < 1000


def used(result, requirement):
    return result.state["deployed"]["tests"][requirement]["rows"]


@pytest.mark.parametrize("with_ids", [False, True])
def test_labels_that_arrive_little_by_little_count_once_each(project, with_ids):
    project.prepare(log(100), STRICT, RATIO, **RECORDED)
    rows = log(200, errors=0).astype({"y": "Int64"})
    rows.loc[:9, "y"] = 1 - rows.p[:10]
    rows = rows.assign(id=range(200)) if with_ids else rows
    first, second = (rows.assign(y=rows.y.where(rows.index < n)) for n in (50, 120))
    assert used(monitor(project, first, second), "errors") == 120
    last = rows.sample(frac=1, random_state=0) if with_ids else rows
    result = monitor(project, last, first, rows, rows.drop(columns="y"))
    assert (result.state["rows"], used(result, "errors"), used(result, "ratio")) == (200, 200, 200)
    (batch,) = result.state["batches"]
    assert (batch["readings"]["errors"]["n"], batch["readings"]["errors"]["estimate"]) == (
        200,
        0.05,
    )


def test_a_model_that_has_gone_constant_does_not_make_its_batches_look_alike(project):
    project.prepare(log(100), STRICT, label="y")
    result = monitor(project, *(log(100, seed=n)[["y"]].assign(p=1) for n in range(3)))
    assert (result.code, used(result, "errors")) == (1, 300)
    assert "in its labels alone" in result.err


def test_a_quiet_day_is_skipped_and_a_bad_batch_hides_no_alarm(project):
    project.prepare(log(100), STRICT, **RECORDED)
    assert (result := monitor(project, log(0))).code == 0
    assert 'No rows have tested "errors" yet' in result.out
    result = monitor(project, log(500, 0.9), "g,y\na,1\n")
    assert (result.code, result.state["rows"]) == (2, 500)
    assert 'no longer meets "errors"' in result.err
    assert "With " + str(project / "batch3.csv") in monitor(project, "g,y,p\na,no,1\n").err


def test_a_limit_that_nothing_can_test_does_not_look_as_if_it_held(project):
    project.prepare(log(100), STRICT, RATIO, **RECORDED)
    result = monitor(project, log(500).assign(g=None).rename(columns={"y": "z"}))
    assert [result.out.count(state) for state in ("Not tested yet", "In doubt")] == [1, 1]
    assert 'No two groups of "g"' in result.err
    assert 'no column "y"' in result.err


def test_a_group_is_excluded_by_all_its_rows_as_in_an_assessment(project):
    """Group b has 50% of the rows, but only 1/11 of those that merit the favorable outcome."""
    project.prepare(log(100), GAP, conditions={"exclude_groups_under_share": 0.2}, **RECORDED)
    rows = [("a", 1, 1)] * 10 + [("b", 1, 0)] + [("b", 0, 0)] * 9
    assert alarmed(monitor(project, pd.DataFrame(rows * 100, columns=["g", "y", "p"]))) == ["gap"]


def test_two_spellings_of_a_group_lose_no_rows(project):
    project.prepare(log(100), RATIO, **RECORDED)
    result = monitor(project, "g,y,p\n1,1,1\n1.0,1,0\nother,1,1\n")
    assert result.state["batches"][0]["readings"]["ratio"]["estimate"] == 0.5


def test_wrong_reasons_raise_an_alarm(project):
    reasons = {"id": "reasons", "spec": "transparency/reasoning-errors", "at_most": 0.05}
    project.prepare(people(200), given(reasons, forbidden=["x"]), model=pipeline(people()))
    result = monitor(project, people(100, 1))
    assert alarmed(result) == ["reasons"]
    assert result.state["batches"][0]["readings"]["reasons"]["estimate"] == 1


def test_a_model_without_column_names_gets_its_inputs_in_the_targets_order(project):
    rows = people(300)[["x", "age"]].assign(y=lambda frame: frame.x.gt(0).astype(int))
    model = DecisionTreeClassifier().fit(rows[["x", "age"]].to_numpy(), rows.y)
    project.prepare(rows, STRICT, model=model, label="y")
    result = monitor(project, rows[["age", "y", "x"]][:150], rows.assign(id=range(300))[150:])
    assert [batch["readings"]["errors"]["estimate"] for batch in result.state["batches"]] == [0, 0]


@pytest.mark.parametrize("held", [[-1e9] * 6, [0.5]])
def test_a_damaged_state_is_refused(project, held):
    project.prepare(log(100), STRICT, **RECORDED)
    state = monitor(project, log(100, seed=1)).state
    state["deployed"]["tests"]["errors"]["held"][""] = held
    project.write("state/monitor.json", json.dumps(state))
    result = monitor(project, log(500, 0.9))
    assert (result.code, result.state) == (2, state)


def test_a_tiny_batch_need_not_show_every_class_or_group(project):
    train = people(seed=1)
    biased = pipeline(train.assign(y=np.where(train.sex == "Male", "yes", "no")), ("x", "sex"))
    project.prepare(
        people(200), VARIANCE, UNAWARE, model=biased, favorable="yes", protected=["sex"]
    )
    assert sorted(alarmed(monitor(project, people(200).query("sex == 'Male'")))) == [
        "unaware",
        "variance",
    ]
    (project / "state").rename(project / "earlier")
    project.prepare(
        "g,y,p\na,x,x\nb,z,z\nb,w,w\n", ERRORS, RATIO, label="y", favorable="w", protected=["g"]
    )
    assert monitor(project, "g,y,p\na,x,z\n").code == 0


def test_what_cannot_be_monitored_is_inconclusive_and_bad_input_loses_nothing(project):
    project.prepare(log(100), STRICT, VARIANCE, **RECORDED)
    assert monitor(project, log(100, seed=1)).code == 3
    result = monitor(project, log(50, seed=2), "g,y\na,1\n")
    assert (result.code, result.state["rows"]) == (2, 150)
    project.prepare(log(100), ERRORS, **RECORDED)
    assert "another scheme" in monitor(project, log(9)).err


@pytest.fixture
def deployed(project):
    train = people(seed=1)
    project.weak, project.strong = pipeline(train.assign(x=train.x - 0.6)), pipeline(train)
    project.prepare(
        people(200),
        ERRORS,
        FLOOR,
        VARIANCE,
        model=project.weak,
        label="y",
        favorable="yes",
        protected=["sex"],
    )
    project.write("scheme.yaml", (project / "scheme.yaml").read_text().replace("0.6", "0.3"))
    return project


def test_a_candidate_can_join_and_be_retrained_and_is_recommended_once_shown_better(deployed):
    monitor(deployed, people(3000, 2))
    deployed.write("new.skops", skops.io.dumps(pipeline(people(seed=1), ["city"])))
    assert (
        monitor(deployed, people(20_000, 3), candidates=["new.skops"]).state["recommendations"]
        == []
    )
    deployed.write("new.skops", skops.io.dumps(deployed.strong))
    result = monitor(deployed, people(3000, 4), candidates=["new.skops"])
    assert result.state["recommendations"] == [
        {"model": "new.skops", "better_on": ["errors"], "cautions": []}
    ]
    assert result.state["candidates"][0]["since"] == 23_000
    assert "No certificate covers it yet" in result.out
    assert monitor(deployed, people(100, 5)).state["recommendations"] == []


def test_late_labels_say_nothing_about_a_model_that_may_have_been_trained_on_them(deployed):
    rows, more = people(1500, 2), people(100, 3)
    monitor(deployed, rows.drop(columns="y"), more.drop(columns="y"))
    memory = pipeline(rows, last=DecisionTreeClassifier())
    deployed.write("new.skops", skops.io.dumps(memory))
    result = monitor(deployed, rows, candidates=["new.skops"])
    assert (used(result, "errors"), result.state["candidates"][0]["tests"]) == (1500, {})
    assert result.state["recommendations"] == []
    deployed.write("model.skops", skops.io.dumps(memory))
    result = monitor(deployed, more)
    assert result.state["deployed"]["tests"] == {}
    assert result.out.count("Not tested yet") == 3


def test_a_candidate_that_cannot_be_used_is_named(deployed):
    deployed.write("other.skops", skops.io.dumps(pipeline(people().assign(z=1), ["z"])))
    assert "With other.skops" in monitor(deployed, people(9), candidates=["other.skops"]).err
    assert "not valid UTF-8" in monitor(deployed, people(9), candidates=["caf\udce9"]).err


def test_a_regressor_is_no_substitute_for_a_classifier(project):
    rows = people(200)
    project.prepare(rows, given(VARIANCE, threshold=1), model=pipeline(rows), protected=["sex"])
    project.write("new.skops", skops.io.dumps(LinearRegression().fit(rows[["x"]], rows.x)))
    result = monitor(project, rows, candidates=["new.skops"])
    assert (result.code, result.state) == (2, None)
    assert "does regression" in result.err


def test_an_equal_candidate_or_a_useless_fair_one_is_not_recommended(deployed):
    train = people(seed=1)
    deployed.write(
        "model.skops",
        skops.io.dumps(
            pipeline(train.assign(x=train.x + 0.4 * (train.sex == "Male")), ("x", "sex"))
        ),
    )
    deployed.write("same.skops", (deployed / "model.skops").read_bytes())
    deployed.write("constant.skops", skops.io.dumps(DummyClassifier().fit(train[["x"]], train.y)))
    state = monitor(deployed, people(4000, 2), candidates=["same.skops", "constant.skops"]).state
    assert [list(item["better"]) for item in state["candidates"]] == [[], ["variance"]]
    assert state["recommendations"] == []


def test_a_new_deployed_model_starts_afresh_and_an_earlier_one_keeps_its_alarm(deployed):
    broken = skops.io.dumps(pipeline(people(seed=1), ["city"]))
    deployed.write("model.skops", broken)
    first = monitor(deployed, people(2000, 2))
    assert (first.code, "until the model is replaced" in words(first.out)) == (1, True)
    deployed.write("model.skops", skops.io.dumps(deployed.strong))
    second = monitor(deployed, people(1500, 3))
    assert second.code == 0
    for said in (words(second.out), timeline(deployed)):
        assert "broken after 1,500 rows of the present model" in said
        assert "An earlier model broke" in said
    assert "Rows 0 to 1,999" in timeline(deployed)
    assert "New model" in timeline(deployed)
    deployed.write("model.skops", broken)
    back = monitor(deployed, people(1, 4))
    assert (back.code, back.state["alarms"]) == (1, first.state["alarms"])
    assert "when this same model was deployed before" in words(back.out)


def test_a_replaced_model_keeps_its_alarm_as_a_candidate(deployed):
    broken = skops.io.dumps(pipeline(people(seed=1), ["city"]))
    deployed.write("model.skops", broken)
    alarms = monitor(deployed, people(2000, 2)).state["alarms"]
    deployed.write("model.skops", skops.io.dumps(deployed.strong))
    deployed.write("old.skops", broken)
    (old,) = monitor(deployed, people(1, 3), candidates=["old.skops"]).state["candidates"]
    assert old["alarms"] == alarms != []


def test_an_earlier_model_whose_labels_never_came_is_shown_as_untested(deployed):
    monitor(deployed, people(200, 2).drop(columns="y"))
    deployed.write("model.skops", skops.io.dumps(deployed.strong))
    monitor(deployed, people(200, 3))
    assert "No rows tested" in timeline(deployed).partition("Earlier models")[2]


def test_a_candidate_that_broke_a_limit_brings_its_alarm_when_it_is_deployed(deployed):
    broken = skops.io.dumps(pipeline(people(seed=1), ["city"]))
    deployed.write("model.skops", skops.io.dumps(deployed.strong))
    deployed.write("other.skops", broken)
    assert monitor(deployed, people(2000, 2), candidates=["other.skops"]).code == 0
    deployed.write("model.skops", broken)
    assert "floor" in alarmed(monitor(deployed, people(1, 3)))
    assert "when this same model was a candidate" in timeline(deployed)
    assert ">Alarm</text>" not in timeline(deployed)  # The curve there is another model's.


def words(text):
    return " ".join(text.split())


def test_an_alarm_keeps_its_date_batch_and_figure_when_later_batches_are_sound(project):
    project.prepare(log(100), STRICT, **RECORDED)
    bad = log(1000, 0.0, 1)
    bad.loc[::4, "p"] = 1 - bad.y
    (alarm,) = monitor(project, log(500, 0.0), bad).state["alarms"]
    later = monitor(project, log(1000, 0.0, 2))
    for said in (words(later.out), timeline(project)):
        assert (
            f"Raised on {alarm['raised_at'][:10]} at row {alarm['row']:,}, in batch1.csv. The "
            "figure in that batch was 25.0%, and the scheme asks for at most 15%."
        ) in said
        assert "An alarm stays up" in said


def test_the_timeline_withholds_the_figure_of_a_small_batch_that_raised_an_alarm(project):
    project.prepare(log(100), STRICT, **RECORDED)
    wrong = [log(9, 1.0, seed).assign(x=np.arange(9) + 9 * seed) for seed in range(8)]
    assert "in that batch was 100.0%" in words(monitor(project, *wrong).out)
    assert "too few rows to show its figure" in timeline(project)
    assert "100.0%" not in timeline(project)


def test_a_state_of_format_1_shows_its_earlier_model_and_the_dates_of_its_alarms():
    state = read_state(Path(__file__).parent / "replaced_in_format_1")
    (earlier,) = state.replaced
    (old,), (standing,) = earlier.alarms, state.alarms
    assert (old.batch, old.reading.estimate) == ("first.csv", 0.5)
    assert (standing.batch, standing.reading) == ("third.csv", state.batches[2].readings["errors"])
    assert standing.raised_at == state.events[-1].at
    assert b"Rows 0 to 399" in render_timeline(state)


def test_an_outage_is_a_doubt_until_enough_rows_have_come_after_it(project):
    project.prepare(log(100), STRICT, **RECORDED)
    result = monitor(project, log(300, seed=1).assign(p=None))
    assert (result.code, alarmed(result)) == (3, [])
    assert "rows without a prediction" in result.state["doubts"]["errors"][0]
    assert [monitor(project, log(1000, seed=n)).code for n in (2, 3)] == [3, 0]
    assert "Doubt about errors" in timeline(project)


def timeline(project):
    return (project / "state/timeline.html").read_text("utf-8")


def numbered(rows):
    return rows.assign(x=np.random.default_rng(0).normal(size=len(rows))).astype({"y": "Int64"})


@pytest.mark.parametrize(
    ("errors", "blank_the_wrong", "at_last"), [(0.3, True, 1), (0.1, False, 0)]
)
def test_which_labels_come_first_neither_hides_an_alarm_nor_raises_one(
    project, errors, blank_the_wrong, at_last
):
    project.prepare(log(100), STRICT, **RECORDED)
    rows = numbered(log(1000, errors, 1))
    result = monitor(project, rows.assign(y=rows.y.mask((rows.y != rows.p) == blank_the_wrong)))
    assert (result.code, alarmed(result)) == (3, [])
    assert "labels-missing-at-random" in result.out
    result = monitor(project, rows)
    assert (result.code, result.state["doubts"]) == (at_last, {})


def test_blanking_the_groups_of_the_refused_leaves_a_doubt_that_an_assumption_lifts(project):
    project.prepare(log(100), RATIO, **RECORDED)
    rows = log(3000, 0, 1, denied=0.5)
    rows = rows.assign(g=rows.g.mask((rows.g == "b") & (rows.y == 0)))
    result = monitor(project, rows)
    assert (result.code, "group is not recorded" in timeline(project)) == (3, True)
    project.prepare(log(100), RATIO, assumptions={"groups-missing-at-random": "A bug"}, **RECORDED)
    result = monitor(project, rows)
    assert (result.state["doubts"], alarmed(result), result.state["rows"]) == ({}, [], 3000)
    assert all("A bug" in place for place in (result.out, timeline(project)))


def test_merging_a_refused_group_into_a_large_one_leaves_a_doubt(project):
    project.prepare(log(100), RATIO, read={"replace": {"g": {"c": "a"}}}, **RECORDED)
    rows = numbered(log(4000, 0, 1))
    rows = rows.assign(g=rows.g.mask(rows.index % 25 == 0, "c"))
    assert monitor(project, rows).code == 0
    result = monitor(project, rows.assign(p=rows.p.mask(rows.g == "c", 0)))
    assert (result.code, "replacements hide that" in result.state["doubts"]["ratio"][0]) == (
        3,
        True,
    )


def test_a_few_blanks_neither_trouble_a_sound_model_nor_shield_a_bad_one(project):
    def with_blanks(rows):
        rows, at = numbered(rows), rows.index % 100
        return rows.assign(y=rows.y.mask(at == 0), g=rows.g.mask(at == 1), p=rows.p.mask(at == 2))

    project.prepare(log(100), STRICT, RATIO, FLOOR, **RECORDED)
    assert monitor(project, with_blanks(log(3000, seed=1))).code == 0
    result = monitor(project, with_blanks(log(3000, seed=2, denied=0.95)))
    assert sorted(alarmed(result)) == ["errors", "floor", "ratio"]


def test_rows_without_a_unit_and_pasted_rows_raise_a_doubt_and_no_alarm(project):
    rows = numbered(log(1000, 0.3, 1))
    rows = rows.assign(who=rows.index.astype(str).where(rows.y == rows.p))
    project.prepare(rows, STRICT, unit="who", **RECORDED)
    result = monitor(project, rows)
    assert (result.code, "no unit" in result.state["doubts"]["errors"][0]) == (3, True)
    (project / "state").rename(project / "earlier")
    project.prepare(log(100), STRICT, **RECORDED)
    few = numbered(log(40, 0)).assign(p=lambda few: few.p.where(few.index >= 10, 1 - few.p))
    result = monitor(project, pd.concat([few.assign(z=few.x**2)] * 25))
    assert (result.code, "independent-rows" in result.out) == (3, True)


@pytest.mark.parametrize(
    ("favored", "conditions", "code"),
    [
        (8, {}, 3),
        (24, {}, 0),
        (8, {"exclude_groups_under_rows": 40}, 3),
        (8, {"exclude_groups_under_rows": 41}, 0),
    ],
)
def test_a_small_group_whose_rows_all_lack_a_unit_is_not_overlooked(
    project, favored, conditions, code
):
    rows = groups(a=(3000, 5000), b=(3000, 5000), c=(favored, 40))
    rows = rows.assign(who=(rows.index + 1).where(rows.g != "c")).sample(frac=1, random_state=0)
    project.prepare(rows, RATIO, unit="who", **RECORDED)
    project.write("scheme.yaml", scheme(RATIO, conditions=conditions))
    result = monitor(project, rows)
    assert (result.code, "no unit" in str(result.state["doubts"])) == (code, code == 3)


def test_a_small_segment_whose_rows_all_lack_a_unit_is_not_overlooked(project):
    rows = log(4000, 0.02, 1)
    rows = rows.assign(site=np.where(rows.index % 100, "north", "south"))
    is_north = rows.site == "north"
    rows = rows.assign(who=(rows.index + 1).where(is_north), p=rows.p.where(is_north, 1 - rows.y))
    project.prepare(rows, {**STRICT, "with": {"within": ["site"]}}, unit="who", **RECORDED)
    result = monitor(project, rows)
    assert (result.code, "no unit" in str(result.state["doubts"])) == (3, True)


def test_the_timeline_withholds_a_small_group_and_a_small_batch(project):
    project.prepare(log(100), RATIO, STRICT, **RECORDED)
    rows = pd.concat([groups(a=(50, 100), b=(47, 100)), groups(c=(3, 7))])
    rows = rows.sample(frac=1, random_state=0)
    result = monitor(project, rows)
    assert "0.86" in result.out  # 3/7 over 1/2.
    assert ("0.86" in timeline(project), "0.94" in timeline(project)) == (False, True)
    assert "42.9%" in monitor(project, groups(a=(3, 7)).assign(y=0)).out
    assert "42.9%" not in timeline(project)


def test_a_hazard_that_needs_no_label_does_not_wait_for_one_nor_count_twice(project):
    hazards = {"missed": {"truth": 1, "answer": 0}, "refused": {"when": {"g": "b"}, "answer": 0}}
    requirement = {"id": "harm", "spec": "safety/hazards", "at_most": 0.6}
    project.prepare(log(100), requirement, hazards=hazards, **RECORDED)
    rows = numbered(log(1000, seed=1, denied=0.5))
    result = monitor(project, rows.drop(columns="y"))
    assert result.state["alarms"][0]["detail"] == 'for the hazard "refused"'
    held = [
        item.state["deployed"]["tests"]["harm"]["held"] for item in (result, monitor(project, rows))
    ]
    assert (held[1]["refused"], "missed" in held[1]) == (held[0]["refused"], True)


def test_after_an_upgrade_only_the_revised_requirements_start_afresh(project, monkeypatch):
    project.prepare(log(100), STRICT, RATIO, **RECORDED)
    assert alarmed(monitor(project, log(500, 0.4, 1))) == ["errors"]
    monkeypatch.setattr("certify.monitoring.run.VERSION", "a later one")
    project.prepare(log(100), STRICT, {**RATIO, "at_least": 0.7}, **RECORDED)
    result = monitor(project, log(200, seed=2))
    assert (alarmed(result), used(result, "errors"), used(result, "ratio")) == (
        ["errors"],
        700,
        200,
    )


def test_rows_from_before_a_revised_limit_are_not_shown_as_meeting_it(project, monkeypatch):
    project.prepare(log(100), STRICT, **RECORDED)
    assert monitor(project, log(500, 0.4, 1)).code == 1
    monkeypatch.setattr("certify.monitoring.run.VERSION", "a later one")
    project.prepare(log(100), {**STRICT, "at_most": 0.1}, **RECORDED)
    said = words(monitor(project, log(200, seed=2)).out)
    assert "at most 10% 200 " in said
    assert 'revised at row 500, and earlier rows do not count for "errors"' in said
    assert "were about limits that it no longer has" in timeline(project)


def test_the_timeline_withholds_group_figures_of_format_1_whose_sizes_are_unknown(project):
    project.prepare(log(100), RATIO, STRICT, **RECORDED)
    rows = pd.concat([groups(a=(50, 100), b=(47, 100)), groups(c=(3, 7))])
    state = monitor(project, rows.sample(frac=1, random_state=0)).state | {"format": 1}
    for reading in state["batches"][0]["readings"].values():
        del reading["has_small_cell"], reading["without_small_cells"]
    del state["digest"]
    project.write("state/monitor.json", json.dumps(state | {"digest": digest_json(state)}))
    stored = read_state(project / "state")
    assert stored.batches[0].readings["ratio"].estimate == pytest.approx(6 / 7)
    assert not stored.batches[0].readings["errors"].has_small_cell
    assert b">0.86<" not in render_timeline(stored)


def test_stating_the_direction_that_was_taken_keeps_the_state_and_ends_the_doubt(project):
    def scores(seed):
        return log(400, seed=seed).assign(p=np.random.default_rng(seed + 9).random(400))[["g", "p"]]

    settings = {"favorable": 1, "protected": ["g"], "decision_threshold": 0.5}
    for seed, (side, code) in enumerate([(None, 3), ("low", 2), ("high", 0)], 1):
        project.prepare(scores(0), {**RATIO, "at_least": 0.3}, favorable_scores=side, **settings)
        assert monitor(project, scores(seed)).code == code


def test_a_code_is_doubted_as_in_an_assessment_unless_the_scheme_requires_that_group(project):
    def coded(seed):
        return log(1500, seed=seed).assign(g=["a", "b", "NA"] * 500)

    for conditions, code in (({}, 3), ({"required_groups": {"g": ["a", "b", "NA"]}}, 0)):
        settings = {"conditions": conditions, **RECORDED}
        assert project.assess(coded(0), {**RATIO, "at_least": 0.7}, **settings).code == code
        assert monitor(project, coded(1 + code)).code == code
        shutil.rmtree(project / "state")


def test_a_small_batch_is_left_out_of_the_charts_and_not_drawn_as_no_evidence(project):
    project.prepare(log(100), STRICT, **RECORDED)
    monitor(project, log(200, seed=1))
    dots = timeline(project).count("<circle")
    monitor(project, log(6, seed=2))
    assert timeline(project).count("<circle") == dots == 2


def test_each_hazard_is_watched_also_when_its_labels_come_late(project):
    hazards = {"in a": {"when": {"g": "a"}, "truth": 1, "answer": 0}}
    hazards["in b"] = {**hazards["in a"], "when": {"g": "b"}}
    requirement = {"id": "harm", "spec": "safety/hazards", "at_most": 0.15}
    project.prepare(log(100), requirement, hazards=hazards, **RECORDED)
    batch = log(4000, seed=1, denied=0.3).assign(id=range(4000))
    assert monitor(project, log(4000, seed=2), batch.drop(columns="y")).code == 0
    (alarm,) = monitor(project, batch).state["alarms"]
    assert alarm["detail"] == 'for the hazard "in b"'


def test_one_case_raises_an_alarm_on_a_strict_spec(project):
    requirement = {"id": "banned", "spec": "legality/prohibited-influence", "at_most": 0.9}
    tree = pipeline(people(), ["x", "age"], last=DecisionTreeClassifier(random_state=0))
    project.prepare(people(), requirement, model=tree, prohibited=["age"])
    result = monitor(project, people(200, seed=1))
    assert (
        alarmed(result),
        result.state["batches"][0]["readings"]["banned"]["estimate"] < 0.5,
    ) == (["banned"], True)
