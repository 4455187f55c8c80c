"""Inputs that other tools get wrong, where no other test already has the case."""

import numpy as np
import pandas as pd
import pytest

import certify
from tests.support import ERRORS, RATIO, Rule, people, scheme


@pytest.mark.parametrize("labels", [("TRUE", "FALSE"), ("1.0", "0.0")])
def test_labels_match_a_models_own_ones_and_zeros_by_value(project, labels):
    data = project.write("data.csv", "x,y\n1,{}\n0,{}\n".format(*labels))
    model = Rule(["x"], lambda rows: rows.x, [0, 1])
    report = certify.assess(model=model, data=data, label="y", scheme=scheme(ERRORS))
    assert (report.findings[0].estimate, report.findings[0].n) == (0, 2)


def test_a_favorable_first_class_gets_its_own_probability_and_so_does_a_last():
    model = Rule(["x"], lambda rows: np.where(rows.x > 0.5, "deny", "approve"), ["approve", "deny"])
    model.predict_proba = lambda rows: np.column_stack([1 - rows.x, rows.x])
    data = pd.DataFrame({"x": [0.9, 0.8, 0.1, 0.5], "g": list("aabb")})
    for favorable, counts in (("deny", [2, 0]), ("approve", [0, 1])):
        settings = {"favorable": favorable, "decision_threshold": 0.7, "protected": ["g"]}
        report = certify.assess(model=model, data=data, scheme=scheme(RATIO), **settings)
        assert [group.count for group in report.findings[0].groups] == counts


def test_columns_are_matched_by_name_and_no_others_reach_the_model():
    def predict(rows):
        assert list(rows) == ["age", "x"]
        return np.where(rows.iloc[:, 1] > 0, "yes", "no")

    data = people(50).assign(id=range(50), y=lambda frame: np.where(frame.x > 0, "yes", "no"))
    settings = {"model": Rule(["age", "x"], predict, ["no", "yes"]), "scheme": scheme(ERRORS)}
    finding = certify.assess(data=data, label="y", **settings).findings[0]
    assert (finding.estimate, finding.n) == (0, 50)
    with pytest.raises(certify.InputError, match='needs "age" and "x"'):
        certify.assess(data=data[["id", "y"]], label="y", **settings)
