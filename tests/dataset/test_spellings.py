"""Two names of one group are noticed, and two codes of different classes stay apart."""

import re

import pandas as pd
import pytest

import certify
from certify.dataset.group_names import doubtful_pairs, joining_keys
from tests.support import ACCURACY, RATIO, groups, reasons, scheme

BY_GROUP = {"prediction": "p", "favorable": 1, "protected": ["g"]}


def finding(data, requirement=RATIO, **target):
    return certify.assess(data=data, scheme=scheme(requirement), **target).findings[0]


def test_initials_join_their_words():
    data = groups(F=(30, 60), Female=(20, 40), M=(60, 60), male=(40, 40))
    found = finding(data, **BY_GROUP)
    assert {group.group["g"]: group.n for group in found.groups} == {"Female": 100, "male": 100}
    assert found.estimate == 0.5


def test_they_are_not_two_groups_that_pass():
    found = finding(groups(F=(500, 1000), Female=(500, 1000)), **BY_GROUP)
    assert (found.verdict, reasons(found)) == ("inconclusive", ["one-group"])


def test_joining_hides_no_failure():
    data = groups(Woman=(20, 200), Female=(1500, 3000), Male=(1500, 3000))
    assert reasons(finding(data, **BY_GROUP)) == ["hidden-failure"]


@pytest.mark.parametrize(
    ("names", "count"),
    [
        ("f|Women|female|m|Men", 2),
        ("w|weiblich|m|männlich", 2),
        ("Y|yes|TRUE|1|N|No|0.0", 2),
        ("African-American|african american|African_American|Māori|Maori", 2),
        ("Y|True|N|False", 2),
        ("M|Married|Male", 3),
        ("H|M|Male", 3),
        ("A+|A-|A|<25|>25|1-2|12|1.1|1.10", 9),
    ],
)
def test_only_sure_names_are_joined(names, count):
    assert len(set(joining_keys(names.split("|")))) == count


@pytest.mark.parametrize(
    "pair",
    [
        ("W", "White"),
        ("Hisp.", "Hispanic"),
        ("AA", "African American"),
        ("Femle", "Female"),
        ("Caucasian", "White"),
        ("Asian", "Asians"),
        ("1", "Male"),
        ("01", "1"),
    ],
)
def test_names_that_may_be_one_group_are_found(pair):
    assert list(doubtful_pairs([*pair, "Other"])) == [pair]


@pytest.mark.parametrize(
    "names",
    [
        "Female|Male|Non-binary|X|Unknown|U",
        "A|B|AB|O|\u0301",
        "Iceland|Ireland|Iran|Iraq|Niger|Nigeria|Mali|Malawi",
        "Hispanic|Non-Hispanic|No|Not stated",
        "Group A|Group B|1|2|3+",
        "男|女|女性向け",
    ],
)
def test_ordinary_groups_raise_no_doubt(names):
    assert not list(doubtful_pairs(names.split("|")))


def test_such_names_block_until_someone_answers_for_them():
    data = groups(A=(500, 1000), Asian=(500, 1000))
    assert reasons(finding(data, **BY_GROUP))[0] == "groups-may-be-one"
    stated = {"groups-are-distinct": "A is for Arab."}
    assert finding(data, assumptions=stated, **BY_GROUP).verdict == "pass"


def test_the_monitor_keeps_one_name_from_batch_to_batch(project):
    project.prepare(groups(Female=(5, 10), Male=(5, 10)), RATIO, favorable=1, protected=["g"])
    project.write("1.csv", groups(F=(5, 10), M=(5, 10)))
    project.write("2.csv", groups(female=(6, 11), male=(6, 11)))
    project.run(
        "monitor", "target.yaml", "1.csv", "2.csv", "--scheme", "scheme.yaml", "--state", "s"
    )
    state = (project / "s/monitor.json").read_text()
    names = re.findall(r'\[\\"(f|m|female|male)\\"\]', state.lower())
    assert set(names) == {"female", "male"}


@pytest.mark.parametrize(
    ("rows", "accuracy"),
    [
        ("2.a,2.a 1.1,1.1 1.10,1.10 1.10,1.1", 0.75),
        ("2,2 1.1,1.1 1.10,1.10 1.10,1.1", 0.75),
        ("2,2 1.1,1.10 1.10,1.10 1.10,1.10", 0.75),
        ("2,2 1,1 01,01 01,1", 0.75),
        ("2,2 1,1 01,1 01,1", 0.5),
        ("2,2 1e3,1e3 10e2,1e3 2,2", 0.75),
        ("2,2 1,1.0 1.0,1 +1,1", 1),
        ("02,2 01,1 1.10,1.1 02,2", 1),
    ],
)
def test_class_codes_that_differ_in_one_column_stay_different(project, rows, accuracy):
    data = "y,p\n" + (rows.replace(" ", "\n") + "\n") * 5
    project.assess(data, ACCURACY, label="y", task="classification", read={"units_row": False})
    assert project.finding["estimate"] == accuracy


def test_favorable_groups_and_slices_keep_them_apart_too(project):
    data = "g,p,y\n" + "1.1,1.1,1.1\n1.1,1.10,1.1\n1.10,1.10,1.10\n" * 10
    worst = {"id": "worst", "spec": "performance/worst-slice"}
    target = {"favorable": "1.10", "protected": ["g"], "slices": {"first": {"g": "1.1"}}}
    project.assess(data, RATIO, worst, label="y", **target)
    assert [item["estimate"] for item in project.report["findings"]] == [0.5, 0.5]


@pytest.mark.parametrize("word", ["unknown", "NA", "Missing"])
def test_a_placeholder_is_not_one_of_two_outcomes(word):
    data = pd.DataFrame({"y": ["approved", word] * 100}).assign(p=lambda rows: rows.y)
    target = {"prediction": "p", "label": "y"}
    assert reasons(finding(data, ACCURACY, **target))[0] == "outcomes-mark-missing"
    real = {"codes-are-values": "It is."}
    assert finding(data, ACCURACY, assumptions=real, **target).verdict == "pass"


def test_unknown_is_the_opposite_of_known():
    data = pd.DataFrame({"y": ["known", "unknown"] * 100}).assign(p=lambda rows: rows.y)
    assert finding(data, ACCURACY, prediction="p", label="y").verdict == "pass"


def test_an_output_of_unknown_cannot_close_a_gap():
    data = groups(a=(500, 1000), b=(900, 1000)).astype({"p": str})
    data.loc[1000:1399, "p"] = "unknown"
    assert reasons(finding(data, **BY_GROUP))[0] == "placeholder-as-outcome"
