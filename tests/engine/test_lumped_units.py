"""A pass that the rows do not bear out lists the choice of units as an assumption."""

import numpy as np
import pandas as pd
import pytest

import certify
from tests.support import reasons, scheme

ERRORS = {"id": "errors", "spec": "reliability/prediction-errors", "at_most": 0.2}
RECALL = {"id": "recall", "spec": "performance/worst-class-recall", "at_least": 0.8}


def assessed(wrong_share, requirement, **conditions):
    """The wrong rows fill ten units, and every other row is a unit."""
    random = np.random.default_rng(0)
    y, wrong = random.integers(0, 2, 1000), random.random(1000) < wrong_share
    rows, site = np.arange(1000), random.choice(["north", "south"], 1000)
    data = pd.DataFrame({"y": y, "p": y ^ wrong, "x": random.normal(size=1000), "site": site})
    data = data.assign(who=np.where(wrong, 1000 + rows % 10, rows))
    target = {"name": "Model", "data": data, "label": "y", "prediction": "p", "unit": "who"}
    return certify.assess(target, {**scheme(requirement), "conditions": conditions})


def listed(report):
    return [item.id for item in report.assumptions]


@pytest.mark.parametrize("requirement", [ERRORS, RECALL, {**ERRORS, "with": {"within": ["site"]}}])
def test_units_that_hide_the_wrong_rows_are_listed_as_an_assumption(requirement):
    lumped, sound = assessed(0.35, requirement), assessed(0.1, requirement)
    assert (lumped.verdict, sound.verdict) == ("pass", "pass")
    assert "units-count-equally" in listed(lumped)
    assert "units-count-equally" not in listed(sound)


def test_a_scheme_can_forbid_that_assumption():
    (finding,) = assessed(0.35, ERRORS, forbidden_assumptions=["units-count-equally"]).findings
    assert (finding.verdict, reasons(finding)[0]) == ("inconclusive", "pass-rests-on-units")
