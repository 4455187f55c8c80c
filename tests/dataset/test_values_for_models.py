"""What certify makes of a value does not change what the model gets."""

import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import certify
from tests.support import ACCURACY, scheme


def test_the_model_gets_every_digit_every_code_and_every_name(tmp_path):
    data = pd.DataFrame({"v": np.float32([0.7, 0.2, 0.9]).astype(float), "age": [30, 55, 999]})
    data = pd.concat([data.assign(sex=["F", "Female", "M"])] * 10, ignore_index=True)
    data.assign(y=1).to_csv(tmp_path / "t.csv", index=False)
    seen = set()

    def model(rows):
        seen.update(rows.itertuples(index=False, name=None))
        return np.ones(len(rows))

    target = {"label": "y", "classes": [0, 1], "protected": ["sex", {"column": "age", "cuts": 40}]}
    certify.assess(model=model, data=tmp_path / "t.csv", scheme=scheme(ACCURACY), **target)
    assert seen >= set(data.itertuples(index=False, name=None))
    assert {row[0] for row in seen} == set(data.v)


def test_a_word_among_numbers_costs_only_its_own_row(tmp_path):
    data = pd.DataFrame({"v": np.where(np.arange(100) % 5 == 4, np.nan, np.arange(100))})
    data["y"] = (np.arange(100) > 50) * 1
    model = make_pipeline(SimpleImputer(), LogisticRegression()).fit(data[["v"]], data.y)
    worded = data.astype({"v": object}).replace({"v": {70.0: "Exempt"}})
    worded.to_csv(tmp_path / "t.csv", index=False, na_rep="NA")
    report = certify.assess(
        model=model, data=tmp_path / "t.csv", label="y", scheme=scheme(ACCURACY)
    )
    rest = data.drop(70)
    assert report.findings[0].n == 99
    assert report.findings[0].estimate == pytest.approx(model.score(rest[["v"]], rest.y))


@pytest.mark.parametrize(
    ("labels", "is_plain"),
    [((0, 1), True), ((0.0, 1.0), True), ((False, True), True), ((1, 2), False), ("ny", False)],
)
def test_classes_are_asked_for_only_where_the_labels_leave_a_doubt(project, labels, is_plain):
    data = pd.DataFrame({"x": np.arange(100.0), "y": [0] * 50 + [1] * 50})
    xgboost.XGBClassifier(n_estimators=5).fit(data[["x"]], data.y).save_model(project / "m.json")
    data["y"] = data.y.map(dict(enumerate(labels)))
    result = project.assess(data, ACCURACY, model="m.json", label="y")
    if is_plain:
        assert project.finding["estimate"] == 1
        assert project.run("replay", "run", "--model", "m.json", "--data", "data.csv").code == 0
    else:
        assert (result.code, "classes: [0, 1]" in result.err) == (2, True)
