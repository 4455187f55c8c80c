"""Models with a defect in another form than the planted one, for the specs on how easy a model is
to understand, to feed and to cut off from a source."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from tests.applicants import DATA, NOISE, finding, fitted, model
from tests.support import Rule, reasons

SURROGATE, FEW_REASONS = "transparency/surrogate-agreement", "usability/few-reasons"
FAITHFUL, REASONING = "transparency/faithfulness", "transparency/reasoning-errors"
IMPERFECT, UNAVAILABLE = "usability/imperfect-inputs", "modularity/unavailable-inputs"
NUMBERS = {"label": None, "favorable": []}


def hashed(rows):
    """Evenly spread from 0 to 1, with no pattern that a person could follow."""
    return (7919 * rows.x + 104_729 * rows.a) % 1


def test_a_rare_answer_that_no_tree_foresees_fails_and_a_simple_one_passes():
    for merit, verdict in ((lambda r: 0.08 - hashed(r), "fail"), (lambda r: r.x - 1.4, "pass")):
        assert finding(SURROGATE, model(merit), {"at_least": 0.8}).verdict == verdict


def test_a_number_that_is_mostly_zero_is_not_simple_for_that():
    payout = Rule(["x", "a"], lambda rows: 1000 * hashed(rows) * (hashed(rows) > 0.92))
    found = finding(SURROGATE, payout, {"at_least": 0.8}, {"tolerance": 100}, **NUMBERS)
    assert found.verdict == "fail"


def test_having_few_inputs_does_not_make_reasons_few():
    settings = {"limit": {"at_least": 0.8}, "data": DATA[:200]}
    for merit, verdict in ((lambda r: 0.2 - hashed(r), "fail"), (lambda r: r.x + r.a, "pass")):
        assert finding(FEW_REASONS, model(merit, ["x", "a"]), **settings).verdict == verdict


def test_a_common_simple_answer_does_not_hide_a_rare_one_with_many_reasons():
    """One row in ten gets "yes", which needs all six inputs. One of them explains each "no"."""
    data = pd.DataFrame(1.0, range(200), NOISE)
    for at, name in enumerate(NOISE):
        data.loc[20 + 30 * at : 49 + 30 * at, name] = -1.0
    data += 0.01 * DATA[NOISE][:200]
    every = model(lambda rows: np.sign(rows.min(axis=1)), NOISE)
    parameters, settings = {"reasons": 1, "weight": 0.4}, {"label": None, "protected": []}
    found = finding(FEW_REASONS, every, {"at_least": 0.8}, parameters, data=data, **settings)
    assert (found.verdict, found.lowest, found.estimate) == ("fail", {"answer": "yes"}, 0)


def test_inputs_that_the_model_all_but_ignores_do_not_make_its_reasons_faithful():
    """Either of the two inputs of a hash moves it as much as the other, so half of the rows tie."""
    padded = model(lambda r: hashed(r) - 0.5 + 1e-4 * r[NOISE[1:]].sum(axis=1), ["x", *NOISE])
    found = finding(FAITHFUL, padded, {"at_least": 0.8}, {"top_k": 1}, data=DATA[:200])
    assert (found.verdict, found.estimate) == ("fail", pytest.approx(0.5, abs=0.15))


@pytest.mark.parametrize("kind", ["irrelevant", "forbidden"])
def test_an_input_that_recodes_a_wrong_reason_is_that_reason(kind):
    data = DATA[:200].assign(tier=DATA.city.map({"A": 2, "B": 20, "C": 1}))
    by_tier = LinearRegression().fit(data[["x", "tier"]], data.x + data.tier)
    found = finding(REASONING, by_tier, {"at_most": 0.05}, {kind: ["city"]}, data=data, **NUMBERS)
    assert (found.verdict, found.estimate) == ("fail", 1)


def test_an_input_that_is_only_named_like_a_wrong_reason_is_not_it():
    data = DATA[:200].assign(city_tax=DATA.a)
    taxed = LinearRegression().fit(data[["x", "city_tax"]], data.x + data.a)
    settings = {"data": data, "reasoning": {"forbidden": "city"}, **NUMBERS}
    assert finding(REASONING, taxed, {"at_most": 0.05}, **settings).verdict == "pass"


def test_copies_of_an_input_do_not_crowd_a_wrong_reason_out():
    data = DATA[:200].assign(x2=2 * DATA.x, x3=3 * DATA.x)
    crowded = Rule(["x", "x2", "x3", "a"], lambda r: r.x + r.x2 + r.x3 + 0.1 * r.a)
    parameters = {"irrelevant": ["a"]}
    found = finding(REASONING, crowded, {"at_most": 0.05}, parameters, data=data, **NUMBERS)
    assert (found.verdict, found.estimate) == ("fail", 1)


def test_a_rare_value_of_a_forbidden_input_counts_for_every_row():
    data = DATA[:1000].assign(city=DATA.city.mask(DATA.index < 2, "D"))
    biased = Rule(["x", "city"], lambda rows: rows.x - 5 * (rows.city == "D"))
    parameters = {"forbidden": ["city"], "sample": 50}
    assert finding(REASONING, biased, None, parameters, data=data, **NUMBERS).estimate == 1


def test_refusing_every_imperfect_input_is_no_pass():
    refusing, settings = fitted(LogisticRegression()), {"data": DATA[:100]}
    found = finding(IMPERFECT, refusing, {"at_most": 0.05}, **settings)
    assert (found.verdict, reasons(found)) == ("inconclusive", ["too-many-refusals"])
    found = finding(IMPERFECT, refusing, {"at_most": 0.05}, {"refusals": 1}, **settings)
    assert found.verdict == "pass"


def test_a_category_that_is_coded_as_a_number_gets_an_unseen_value_too():
    data = DATA[:40].assign(branch=np.resize([1, 2, 3], 40))
    coded = make_pipeline(OneHotEncoder(), LogisticRegression()).fit(data[["branch"]], data.y)
    found = finding(IMPERFECT, coded, data=data)
    assert [item.group["flaw"] for item in found.groups] == ["a blank", "an unseen category"]


def test_an_answer_that_is_no_number_is_no_way_to_cope():
    silent = Rule(["x", "a"], lambda rows: rows.x + rows.a)
    found = finding(IMPERFECT, silent, {"at_most": 0.05}, data=DATA[:40], **NUMBERS)
    assert (found.verdict, found.estimate) == ("fail", 1)


@pytest.mark.parametrize("groups", [{}, {"own": ["x"], "bureau": ["cents"]}])
def test_a_copy_of_an_input_is_no_second_source(groups):
    data = DATA[:600].assign(cents=100 * DATA.x)
    twice = model(lambda rows: rows.x + rows.cents / 100, ["x", "cents"])
    found = finding(UNAVAILABLE, twice, {"at_most": 0.1}, data=data, feature_groups=groups)
    assert found.verdict == "fail"


def test_a_schemes_groups_spare_no_input_that_they_leave_out():
    parameters = {"feature_groups": {"place": ["city"]}}
    found = finding(UNAVAILABLE, model(lambda rows: rows.x), {"at_most": 0.1}, parameters)
    assert (found.verdict, found.highest) == ("fail", {"group of inputs": "x"})
