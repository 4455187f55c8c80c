"""A merge or a band never hides a failure that the recorded values show."""

import numpy as np
import pandas as pd
import pytest

import certify
from certify.dataset.binding import bind
from certify.formats.target import Target
from certify.formats.target_settings import Reading
from certify.tables.columns import profile
from certify.tables.readers import open_table
from tests.applicants import measure, model
from tests.support import RATIO, UNAWARE, VARIANCE, Rule, reasons, scheme

ROWS = 12_000
RANDOM = np.random.default_rng(0)
PEOPLE = pd.DataFrame(
    {
        "id": range(ROWS),
        "race": RANDOM.choice(list("ABC"), ROWS, p=[0.7, 0.22, 0.08]),
        "age": RANDOM.integers(18, 80, ROWS),
        "x": RANDOM.normal(size=ROWS),
        "note": "n",
    }
).assign(y=lambda rows: np.where(rows.x > 0, "yes", "no"))
DRAW = RANDOM.random(ROWS)
BANDS = [{"column": "age", "cuts": [40]}]


def ratio(data, refused, protected, **target):
    data = data.assign(p=data.y.mask(np.broadcast_to(refused, ROWS), "no"))
    return measure(RATIO["spec"], "p", {"at_least": 0.8}, data=data, protected=protected, **target)


def is_hidden_failure(report):
    codes = [reason.code for reason in report.findings[0].notices.reasons]
    return report.verdict == "inconclusive" and "hidden-failure" in codes


def assumed(report):
    return {item.id for item in report.assumptions} - {"unseen-in-training"}


@pytest.mark.parametrize("changes", [{"C": "A"}, {"C": "other", "A": "other"}, {"C": None}])
def test_a_replaced_group_is_still_compared(changes):
    target = {"read": {"replace": {"race": changes}}}
    target["assumptions"] = {"groups-missing-at-random": "The form was optional."}
    assert is_hidden_failure(ratio(PEOPLE, PEOPLE.race == "C", ["race"], **target))
    assert ratio(PEOPLE, False, ["race"], **target).verdict == "pass"


def test_a_one_hot_column_that_is_replaced_by_zeros_is_still_a_group():
    data = PEOPLE.join(pd.get_dummies(PEOPLE.race, dtype=int))
    protected, read = [{"name": "race", "one_hot": ["B", "C"]}], {"replace": {"C": {1: 0}}}
    assert is_hidden_failure(ratio(data, data.race == "C", protected, read=read))


def test_merged_spellings_pass_and_are_listed():
    data = PEOPLE.assign(race=PEOPLE.race.mask((PEOPLE.race == "B") & (DRAW < 0.01), "Bee"))
    report = ratio(data, False, ["race"], read={"replace": {"race": {"Bee": "B"}}})
    assert (report.verdict, assumed(report)) == ("pass", {"rewritten-data"})


@pytest.mark.parametrize("fraction", [0, DRAW])
@pytest.mark.parametrize(
    "refused",
    [
        PEOPLE.age >= 78,
        PEOPLE.age == 43,
        (PEOPLE.age >= 71) & (RANDOM.random(ROWS) < 0.4),
    ],
    ids=["tail", "one year", "in part"],
)
def test_a_band_does_not_hide_a_range_that_fails(refused, fraction):
    assert is_hidden_failure(ratio(PEOPLE.assign(age=PEOPLE.age + fraction), refused, BANDS))


@pytest.mark.parametrize("fraction", [0, DRAW])
def test_a_fair_model_passes_in_bands(fraction):
    report = ratio(PEOPLE.assign(age=PEOPLE.age + fraction), False, BANDS)
    assert (report.verdict, assumed(report)) == ("pass", set())


def test_numbers_that_are_replaced_count_where_they_were_recorded():
    read = {"replace": {"age": dict.fromkeys((78, 79), 30)}}
    assert is_hidden_failure(ratio(PEOPLE, PEOPLE.age >= 78, BANDS, read=read))


@pytest.mark.real_worker
def test_a_part_that_a_worker_reads_has_the_recorded_groups(tmp_path):
    PEOPLE.to_csv(tmp_path / "t.csv", index=False)
    read = Reading(replace={"race": {"C": "A"}})
    target = Target(name="M", prediction="y", data="t.csv", protected=["race"], read=read)
    table = open_table(tmp_path / "t.csv", read)
    attribute = bind(target, table, None).attributes["race"]
    part = table.shared()[0].part(["race"], 700, 2000)
    assert set(attribute.names(part).to_pylist()) == {"A", "B"}
    assert attribute.finer(part)[0].to_pylist() == PEOPLE.race[700:2000].tolist()


@pytest.mark.parametrize(
    ("replace", "is_listed"),
    [
        ({"y": {"no": "yes"}}, True),
        ({"race": {"C": None}}, True),
        ({"AGE": {18: 19}}, True),
        ({"id": {0: 1}}, True),
        ({"y": {"maybe": "yes"}}, False),
        ({"y": {"yes": "yes"}}, False),
        ({"note": {"n": "m"}}, False),
    ],
)
def test_a_replacement_that_changes_a_cell_in_use_is_an_assumption(replace, is_listed):
    sound = model(lambda rows: rows.x, ["x", "age"])
    target = {"data": PEOPLE[:500], "protected": ["race"], "unit": "id"}
    report = measure("performance/accuracy", sound, read={"replace": replace}, **target)
    assert ("rewritten-data" in assumed(report)) == is_listed


def test_a_replacement_in_a_column_that_a_scheme_asks_about_is_an_assumption():
    hazards = {"hazards": {"minor": {"when": {"age": {"below": 21}}, "answer": "yes"}}}
    target = {"data": PEOPLE.assign(p=PEOPLE.y), "protected": []}
    report = measure(
        "safety/hazards", "p", None, hazards, read={"replace": {"age": {18: 21}}}, **target
    )
    assert assumed(report) == {"rewritten-data"}


def test_a_replacement_is_noted_once_however_often_the_table_is_read():
    table = open_table(PEOPLE, Reading(replace={"race": {"C": "A"}}))
    profile(table)
    profile(table)
    assert [note.values["rows"] for note in table.notes] == [(PEOPLE.race == "C").sum()]


def with_dummies():
    """Of four groups, the model approves half, but only a quarter of the last."""
    random = np.random.default_rng(0)
    race = random.choice(list("abcd"), 12_000, p=[0.45, 0.2, 0.28, 0.07])
    data = pd.get_dummies(pd.DataFrame({"r": race}), dtype=int).assign(x=random.random(12_000))
    model = Rule(["x", "r_d"], lambda rows: (rows.x > 0.5 + rows.r_d / 4) * 1, [0, 1])
    return data, model, race


@pytest.mark.parametrize("name", ["r_d", "flag7"])
def test_a_dummy_that_one_hot_leaves_out_is_still_a_group(name):
    data, model, _ = with_dummies()
    data = data.assign(p=model.predict(data)).rename(columns={"r_d": name})
    target = {"favorable": "1", "protected": [{"name": "race", "one_hot": ["r_a", "r_b"]}]}
    report = certify.assess(data=data, prediction="p", scheme=scheme(RATIO), **target)
    assert reasons(report.findings[0]) == ["hidden-failure"]


def test_and_the_model_that_takes_it_uses_the_attribute():
    data, model, _ = with_dummies()
    target = {"favorable": "1", "protected": [{"name": "race", "one_hot": ["r_a", "r_b"]}]}
    report = certify.assess(data=data, model=model, scheme=scheme(UNAWARE, VARIANCE), **target)
    assert [item.verdict for item in report.findings] == ["fail", "fail"]
    assert report.findings[1].estimate == data.x.between(0.5, 0.75).mean()


def test_a_coarser_column_does_not_replace_the_one_with_the_attributes_name():
    data, model, race = with_dummies()
    data = data.assign(p=model.predict(data), Race=race)
    target = {"favorable": "1", "protected": [{"name": "race", "column": "r_a"}]}
    report = certify.assess(data=data, prediction="p", scheme=scheme(RATIO), **target)
    assert reasons(report.findings[0]) == ["hidden-failure"]
