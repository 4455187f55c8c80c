"""A model that is told the true outcome does not pass on what needs labels."""

import numpy as np
import pytest

import certify
from tests.support import ERRORS, RATIO, Rule, given, people, pipeline, reasons, scheme

DATA = people(400)
YES = DATA.y == "yes"
CODE = "input-copies-label"


def assess(data, model, *requirements, **target):
    asked = scheme(*requirements or [ERRORS])
    return certify.assess(data=data, model=model, label="y", scheme=asked, **target)


def is_blocked(data, model, *requirements):
    return CODE in reasons(assess(data, model, *requirements).findings[0])


def reading(is_yes):
    return Rule(["x", "v"], lambda rows: np.where(is_yes(rows.v), "yes", "no"), ["no", "yes"])


@pytest.mark.parametrize("copy", [DATA.y, YES, 7 - 3 * YES, np.where(YES, "closed", "open")])
def test_a_copy_blocks_in_any_coding(copy):
    data = DATA.assign(v=copy)
    (finding,) = assess(data, pipeline(data, ["x", "v"])).findings
    assert (finding.verdict, finding.estimate) == ("inconclusive", 0)
    assert CODE in reasons(finding)


def test_blanks_and_further_classes_hide_no_copy():
    data = DATA.assign(v=YES * 1.0)
    model = reading(lambda v: v == 1)
    assert is_blocked(data.assign(y=data.y.mask(data.index < 8)), model)
    assert is_blocked(data.assign(v=data.v.mask(data.index < 8)), model)
    assert is_blocked(data.assign(v=data.v.where(YES)), model)
    three = DATA.assign(y=DATA.city, v=DATA.city.map({"A": 2, "B": 0, "C": 1}))
    assert is_blocked(three, pipeline(three, ["x", "v"]))


def test_only_what_needs_labels_is_blocked_until_someone_answers_for_it():
    data, model = DATA.assign(v=YES * 1), reading(lambda v: v == 1)
    both, target = (ERRORS, RATIO | {"at_least": 0.5}), {"protected": ["sex"], "favorable": "yes"}
    found = assess(data, model, *both, **target).findings
    assert [item.verdict for item in found] == ["inconclusive", "pass"]
    stated = assess(data, model, assumptions={"inputs-as-in-use": "It is known beforehand."})
    assert stated.verdict == "pass"
    assert "inputs-as-in-use" in [item.id for item in stated.assumptions]


def test_an_input_that_only_predicts_well_is_no_copy():
    swapped = YES ^ DATA.index.isin([YES.idxmax(), YES.idxmin()])  # Its counts are the label's.
    for values in (YES + DATA.age / 100, YES + DATA.index % 2 / 10, swapped * 1):
        assert assess(DATA.assign(v=values), reading(lambda v: v >= 1)).verdict == "pass"


def test_a_copy_that_the_model_ignores_does_not_block():
    model = Rule(["x", "v"], lambda rows: np.where(rows.x > -0.5, "yes", "no"), ["no", "yes"])
    assert assess(DATA.assign(v=YES), model).verdict == "pass"


@pytest.mark.parametrize(("each", "blocked"), [(27, False), (28, True)])
def test_a_match_that_chance_could_give_is_no_copy(each, blocked):
    # 2 / C(54, 27) is 1.03e-15, and 2 / C(56, 28) is 2.6e-16.
    data = people(2 * each).assign(y=["yes", "no"] * each, v=[1, 0] * each)
    assert is_blocked(data, reading(lambda v: v == 1)) == blocked


@pytest.mark.parametrize(("noise", "blocked"), [(0, True), (0.01, False)])
def test_an_amount_in_other_units_is_a_copy(noise, blocked):
    data = DATA.assign(y=DATA.x, v=1.8 * DATA.x + 32 + noise * (DATA.index % 3))
    model = Rule(["v"], lambda rows: (rows.v.to_numpy() - 32) / 1.8)
    assert is_blocked(data, model, given(ERRORS, tolerance=0.5)) == blocked
