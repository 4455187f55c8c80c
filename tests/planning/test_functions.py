"""`certify.plan`, from stated rates and from a pilot."""

import json

import pytest

import certify
from tests.support import ERRORS, RATIO, people, pipeline, scheme

RATES = {"groups": {"sex": {"Female": 0.1, "Male": 0.9}}, "rates": {"errors": 0.2, "ratio": 0.5}}


def test_rates_may_be_a_file_a_mapping_or_keywords(project):
    own = scheme(ERRORS, RATIO)
    command = ["plan", project.write("rates.yaml", RATES), "--scheme", project.write("s.yaml", own)]
    plan = certify.plan(RATES, own)
    assert json.loads(plan.to_json()) == json.loads(project.run(*command, "--json").out)
    assert f"{plan}\n" == project.run(*command).out
    assert plan == certify.plan("rates.yaml", own) == certify.plan(scheme=own, **RATES)
    worse = certify.plan("rates.yaml", own, rates={"errors": 0.4, "ratio": 0.5})
    assert (worse.rows_needed, worse.requirements[0].status) == (None, "no size")
    with pytest.raises(TypeError, match="no verdict"):
        bool(worse)


def test_a_pilot_may_be_an_estimator_and_a_dataframe(project):
    model, pilot = pipeline(people(seed=1)), people(300)
    project.prepare(pilot, ERRORS, model=model, label="y")
    from_files = json.loads(
        project.run("plan", "target.yaml", "--scheme", "scheme.yaml", "--json").out
    )
    plan = certify.plan(scheme="scheme.yaml", model=model, data=pilot, label="y")
    assert plan.rows_needed == from_files["rows_needed"] > 0


@pytest.mark.parametrize("target", [None, 3, {"rates": {"errors": "often"}}])
def test_bad_targets(target):
    with pytest.raises(certify.InputError):
        certify.plan(target, scheme(ERRORS))


def test_a_pilot_in_place_of_a_target_is_not_passed_over_for_stated_rates():
    with pytest.raises(certify.InputError, match="a file or a mapping"):
        certify.plan(people(30), scheme(ERRORS), rates={"errors": 0.1})
