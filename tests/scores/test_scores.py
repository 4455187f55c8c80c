import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LinearRegression

import certify
from tests.support import (
    ACCURACY,
    ERRORS,
    FLOOR,
    UNAWARE,
    VARIANCE,
    Rule,
    given,
    people,
    pipeline,
    scheme,
)


def assess(model, data, requirement, **settings):
    return certify.assess(model=model, data=data, scheme=scheme(requirement), **settings)


@pytest.mark.parametrize(
    ("bails", "variance"),
    [
        ([10_000] * 5 + [500_000] * 5, 60_025_000_000),
        ([1_700_000] * 8 + [1_650_000] * 2, 400_000_000),
        ([20_300] * 2 + [5000] * 6 + [15_050] * 2, 41_313_600),
    ],
)
def test_variance_matches_the_papers_table_2(project, bails, variance):
    model = Rule(["sex", "race"], lambda frame: np.array(bails)[frame.sex * 5 + frame.race])
    data = pd.DataFrame({"sex": [0, 1, 0, 1, 0], "race": range(5)})  # Half the combinations occur.
    for threshold, share in ((variance, 1), (variance + 1, 0)):
        report = assess(
            model,
            data,
            given(VARIANCE, threshold=threshold),
            protected=["sex", "race"],
            out="run",
            overwrite=True,
        )
        assert project.evidence("variance").score.tolist() == [variance] * 5
        assert report.findings[0].estimate == share


def test_for_classes_any_change_of_decision_counts():
    data = people()
    model = Rule(["x", "sex"], lambda frame: frame.x + (frame.sex == "Male") > 0.5, [False, True])
    finding = assess(model, data, VARIANCE, protected=["sex"]).findings[0]
    assert (finding.verdict, finding.estimate) == ("fail", data.x.between(-0.5, 0.5).mean())


def test_attributes_that_are_no_inputs_hold_by_construction():
    report = assess(pipeline(people()), people(), VARIANCE, protected=["sex"])
    assert (report.verdict, report.findings[0].estimate) == ("pass", 0)
    assert "by construction, and shows nothing about proxies" in report.warnings[0]


def test_a_dummy_of_a_protected_attribute_is_that_attribute():
    data = people().assign(sex_Male=lambda frame: frame.sex == "Male")
    report = assess(pipeline(data, ("x", "sex_Male")), data, UNAWARE, protected=["sex"])
    assert (report.verdict, report.findings[0].estimate) == ("fail", 1)
    assert '"sex_Male", which the data shows to recode "sex"' in " ".join(report.warnings)


def test_counterfactual_rows_stay_valid():
    seen = []
    data = pd.DataFrame({"red": [1, 0, 1], "blue": [0, 1, 0], "children": [2, 0, 5]})
    model = Rule(list(data), lambda frame: seen.append(frame) or frame.children)
    protected = [{"name": "color", "one_hot": ["red", "blue"]}, {"column": "children", "cuts": [1]}]
    assess(model, data, given(VARIANCE, threshold=1), protected=protected)
    rows = pd.concat(seen)
    assert (rows.red + rows.blue == 1).all()
    assert (rows.dtypes == "int64").all()
    assert set(zip(rows.red, rows.children, strict=True)) == {
        (r, c) for r in (0, 1) for c in (0, 2, 5)
    }


def test_a_row_with_a_blank_attribute_is_compared_with_its_own_answer_too(project):
    data = pd.DataFrame({"sex": ["f", "m", None]})
    model = Rule(["sex"], lambda frame: frame.sex.isna() * 3.0)
    assess(model, data, given(VARIANCE, threshold=1), protected=["sex"], out="run")
    assert project.evidence("variance").score.tolist() == [0, 0, np.var([0, 0, 3])]


def test_variance_is_inconclusive_where_nothing_can_be_varied_or_answered():
    data = people(400)
    model = pipeline(data, ("x", "sex"))
    for rows, says in (
        (data[data.sex == "Male"], "fewer than two"),
        (data.assign(sex=["X", *data.sex[1:]]), '"X"'),
    ):
        finding = assess(model, rows, VARIANCE, protected=["sex"]).findings[0]
        assert finding.verdict == "inconclusive"
        assert says in finding.reasons[0]


def test_regression_needs_its_parameters_from_the_scheme():
    data = people(100)
    model = pipeline(data, ("age", "sex"), "x", LinearRegression())
    for requirement, name in ((VARIANCE, "threshold"), (ERRORS, "tolerance")):
        finding = assess(model, data, requirement, label="x", protected=["sex"]).findings[0]
        assert finding.verdict == "inconclusive"
        assert name in finding.reasons[0]


def test_an_error_equal_to_the_tolerance_is_not_wrong(project):
    project.assess(
        "y,p\n1.0,1.1\n1.0,0.9\n1.0,1.11\n5.5,5.5\n",
        given(ERRORS, tolerance=0.1),
        given(ACCURACY, tolerance=0.1),
        label="y",
    )
    assert [finding["estimate"] for finding in project.report["findings"]] == [0.25, 0.75]


def test_accuracy_and_the_floor_agree_with_scikit_learn_on_three_classes():
    data = people().assign(
        y=lambda frame: pd.cut(frame.x + frame.age / 30, [-9, 0, 2, 9], labels=False)
    )
    model = pipeline(data)
    report = certify.assess(model=model, data=data, label="y", scheme=scheme(ACCURACY, FLOOR))
    predicted = model.predict(data)
    expected = (
        metrics.accuracy_score(data.y, predicted),
        min(metrics.recall_score(data.y, predicted, average=None)),
    )
    assert [finding.estimate for finding in report.findings] == pytest.approx(expected)
    wrong = np.where(predicted != data.y, model.predict_proba(data).max(axis=1), 0)
    assert [case.row for case in report.findings[0].cases] == np.argsort(-wrong)[:5].tolist()


def test_a_constant_classifier_cannot_reach_the_floor_even_on_data_of_its_one_class():
    data = people()
    model = DummyClassifier().fit(data[["x"]], data.y)
    assert assess(model, data, FLOOR, label="y").verdict == "fail"
    assert assess(model, data[data.y == "yes"], FLOOR, label="y").verdict == "inconclusive"
    recorded = pd.DataFrame({"y": [1] * 500, "p": 1})
    assert (
        certify.assess(data=recorded, prediction="p", label="y", scheme=scheme(FLOOR)).verdict
        == "inconclusive"
    )


def test_the_floor_tells_a_constant_regressor_from_a_useful_one():
    data = people().assign(y=lambda frame: 3 * frame.x + frame.age / 50)
    constant, useful = (
        assess(last.fit(data[["x"]], data.y), data, FLOOR, label="y")
        for last in (DummyRegressor(), LinearRegression())
    )
    assert (constant.verdict, constant.findings[0].estimate, useful.verdict) == ("fail", 0, "pass")
    rows = useful.findings[0].row_counts
    assert 300 < rows.excluded < 500
    assert rows.excluded + rows.scored == len(data)
