"""A code such as NA or -999 in place of a blank cell withholds as much, and helps as little."""

import numpy as np
import pandas as pd
import pytest

import certify
from tests.support import ERRORS, RATIO, groups, reasons, scheme

RECORDED = {"prediction": "p", "label": "y"}
BY_GROUP = {"prediction": "p", "favorable": "1", "protected": ["g"]}
REAL = {"assumptions": {"codes-are-values": "They are."}}


def finding(data, requirement=ERRORS, **target):
    return certify.assess(data=data, scheme=scheme(requirement), **target).findings[0]


def decisions(good="yes", bad="no"):
    """Of 1,000 decisions, the first 400 are wrong."""
    y = np.array([good, bad] * 500, dtype=object)
    return pd.DataFrame({"y": y, "p": np.concatenate([y[1:401], y[400:]])})


@pytest.mark.parametrize("code", ["NA", "NULL", "#N/A", "unknown", "ERROR", "-1", "-999"])
def test_a_code_in_both_the_label_and_the_output_is_no_right_prediction(code):
    data = decisions()
    data[:350] = code
    assert reasons(finding(data, **RECORDED))[0] == "outcomes-mark-missing"
    assert finding(data, **RECORDED, **REAL).verdict == "pass"


def test_nor_is_it_among_amounts():
    data = pd.DataFrame({"y": np.arange(1000) + 0.5, "p": np.arange(1000) + 0.25})
    errors = {**ERRORS, "with": {"tolerance": 1}}
    assert finding(data, errors, **RECORDED).verdict == "pass"
    data[:350] = -999
    assert reasons(finding(data, errors, **RECORDED))[0] == "outcomes-mark-missing"


@pytest.mark.parametrize("outcomes", [(1, -1), ("approved", "declined"), ("some", "none")])
def test_one_of_two_outcomes_is_no_code(outcomes):
    assert finding(decisions(*outcomes)[350:], **RECORDED).verdict == "pass"


@pytest.mark.parametrize("code", ["?", "Unknown", "-", "none", "0", "00000", "-1", "999999"])
def test_rows_with_a_code_for_their_unit_do_not_become_one_person(code):
    data = decisions().assign(who=[code] * 350 + [str(1000 + row) for row in range(650)])
    found = finding(data, **RECORDED, unit="who")
    assert (found.verdict, found.row_counts.no_unit) == ("inconclusive", 350)


def test_the_unit_0_is_a_unit_among_its_like():
    found = finding(decisions()[400:].assign(who=np.arange(600) // 3), **RECORDED, unit="who")
    assert (found.verdict, found.units) == ("pass", 200)


def test_guests_with_the_id_0_are_not_one_customer():
    data = decisions()[400:].assign(customer_id=[0] * 200 + list(range(1, 401)))
    assert finding(data, **RECORDED).verdict == "pass"


@pytest.mark.parametrize("code", ["NA", "nan", "#N/A", "?", "Prefer not to say", "-9"])
def test_a_code_for_the_group_cannot_hide_a_gap(code):
    # If it hides 500 approved people of a and 500 refused ones of b, the ratio is 0.4 / 0.6.
    data = groups(a=(1000, 2000), b=(1000, 2000), **{code: (500, 1000)})
    found = finding(data, RATIO, **BY_GROUP)
    assert (found.verdict, reasons(found)[0]) == ("inconclusive", "pass-rests-on-group-codes")
    assert len(found.groups) == 3
    assert finding(data, RATIO, **BY_GROUP, **REAL).verdict == "pass"


def test_nor_can_it_stand_in_for_the_only_other_group():
    # It may hold 400 of 1,000 approved in b, and 600 of 1,000 in a: 0.4 / 0.533 is 0.75.
    data = groups(a=(1000, 2000), NA=(1000, 2000))
    found = finding(data, RATIO, **BY_GROUP)
    assert (found.verdict, reasons(found)[0]) == ("inconclusive", "pass-rests-on-group-codes")
    assert finding(data, RATIO, **BY_GROUP, **REAL).verdict == "pass"


def test_a_small_group_with_such_a_name_and_one_of_two_pass():
    small = groups(a=(20_000, 40_000), b=(20_000, 40_000), NA=(400, 800))
    assert finding(small, RATIO, **BY_GROUP).verdict == "pass"
    two = groups(**{"-1": (1000, 2000), "1": (1000, 2000)})
    assert finding(two, RATIO, **BY_GROUP).verdict == "pass"


def test_a_code_cannot_take_errors_out_of_a_slice():
    data = decisions().assign(region=["NULL"] * 400 + ["north"] * 600)
    worst = {"id": "slice", "spec": "performance/worst-slice", "at_least": 0.8}
    slices = {"north": {"region": "north"}}
    assert finding(data, worst, **RECORDED, slices=slices).verdict == "inconclusive"
    data["region"] = data.region.replace("NULL", "south")
    assert finding(data, worst, **RECORDED, slices=slices).verdict == "pass"


@pytest.mark.parametrize(
    ("batch", "code"),
    [
        (groups(a=(500, 1000), b=(500, 1000)), 0),
        (groups(a=(500, 1000), b=(500, 1000)).assign(g=None), 3),
        (groups(a=(500, 1000), b=(500, 1000), NA=(500, 1000)), 3),
    ],
)
def test_the_monitor_does_not_call_a_batch_without_groups_well(project, batch, code):
    project.prepare(groups(a=(50, 100), b=(50, 100)), RATIO, favorable="1", protected=["g"])
    project.write("batch.csv", batch.sample(frac=1, random_state=0))
    command = ["monitor", "target.yaml", "batch.csv", "--scheme", "scheme.yaml", "--state", "state"]
    assert project.run(*command).code == code
