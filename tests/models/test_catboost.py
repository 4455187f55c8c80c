"""CatBoost predicts from its own file as it does in its library."""

import sys

import catboost
import numpy as np
import pandas as pd
import pytest

import certify
from certify.explain.split_points import split_points
from certify.formats.target import Target
from certify.models.loading import load_model
from tests.models.model_files import answers, save
from tests.support import BODY, ERRORS, VARIANCE, given, people

SMALL = {
    "iterations": 12,
    "depth": 3,
    "verbose": 0,
    "allow_writing_files": False,
    "thread_count": 1,
}
COLUMNS = ["x", "city", "sex", "age"]
TARGET = Target(name="M", data="d", model="m")


def biased(rows=300):
    data = people(rows)
    score = data.x + (data.sex == "Male") + 2 * (data.city == "B")
    return data.assign(y=np.where(score > 1, "grant", "deny"))


def fit(data, columns=COLUMNS, kind=catboost.CatBoostClassifier, categories=None, **more):
    categories = categories or [name for name in ("city", "sex") if name in columns]
    return kind(**{**SMALL, **more}).fit(data[columns], data.y, cat_features=categories)


@pytest.mark.parametrize("name", ["m.cbm", "m.json", "m.skops"])
def test_decisions_equal_the_librarys_with_its_classes_categories_and_threshold(project, name):
    data = biased()
    model = fit(data)
    usual = model.predict(data[COLUMNS])
    model.set_probability_threshold(0.3)
    expected = model.predict(data[COLUMNS])
    assert (usual != expected).any()
    if name == "m.json":
        model.save_model(name, format="json")
    else:
        save(model, name)
    found = answers(project, data[data.columns[::-1]], name, flags=["--batch-size", "77"])
    assert (found, project.warnings) == (expected.tolist(), "")


def test_a_run_is_explained_replayed_signed_and_verified(project):
    data = people(400)
    save(fit(data, ["x", "sex"]), "m.cbm")
    reasons = {"id": "reasons", "spec": "transparency/reasoning-errors", "at_most": 0.5}
    settings = {
        "label": "y",
        "protected": ["sex"],
        "reasoning": {"irrelevant": ["sex"], "top_k": 1},
    }
    requirements = (ERRORS, {**VARIANCE, "at_most": 0.2}, given(reasons, sample=40))
    assert project.assess(data, *requirements, model="m.cbm", **settings).code == 0
    assert project.issue(*BODY).code == 0
    assert project.verify("--model", "m.cbm").code == 0


def test_amounts_and_several_classes_equal_the_librarys():
    data = biased()
    for truths, kind in [
        (data.x * 3, catboost.CatBoostRegressor),
        (data.age // 20 * 1.0, catboost.CatBoostClassifier),
    ]:
        own = fit(data.assign(y=truths), kind=kind)
        model = load_model(own, TARGET, trust_code=False).model
        found, classes = model.predict(data[COLUMNS]), model.signature.classes
        assert list(classes) == (["1", "2", "3"] if kind is catboost.CatBoostClassifier else [])
        assert found + bool(classes) == pytest.approx(own.predict(data[COLUMNS]).ravel())


@pytest.mark.parametrize(
    "codes",
    [
        (10, 20, 30),
        ("07", "7", "1"),
        ("Köln", "", "NA"),
        (True, False, False),
        ("True", "False", "x"),
        ("1.0", "2.0", "3.0"),
    ],
    ids=str,
)
def test_a_category_reaches_the_model_as_in_training(project, codes):
    data = biased().assign(city=lambda frame: frame.city.map(dict(zip("ABC", codes, strict=True))))
    model = fit(data)
    assert answers(project, data, save(model, "m.cbm")) == model.predict(data[COLUMNS]).tolist()
    assert project.finding["verdict"] == "pass"


def test_a_blank_category_costs_its_own_row_and_leaves_the_other_codes_whole(project):
    data = biased().assign(city=lambda frame: frame.city.map({"A": 1, "B": 2, "C": 3}))
    model = fit(data)
    found = answers(
        project, data.assign(city=data.city.mask(data.index == 0)), save(model, "m.cbm")
    )
    assert project.evidence("errors").query("status == 'failed'").row.tolist() == [0]
    assert found[1:] == model.predict(data[COLUMNS]).tolist()[1:]


@pytest.mark.parametrize(
    ("column", "spelling"), [("sex", {"Female": "F", "Male": "M"}), ("city", {"B": "Bern"})]
)
def test_categories_that_the_model_never_saw_block_a_pass(project, column, spelling):
    save(fit(biased()), "m.cbm")
    data = biased().replace({column: spelling})
    result = project.assess(data, {**ERRORS, "at_most": 0.9}, model="m.cbm", label="y")
    assert (result.code, f'"{column}"' in project.warnings) == (3, True)


def test_split_points_are_the_models_borders_by_column():
    data = biased().assign(y=lambda frame: frame.age > 44)
    own, pool = fit(data, ["city", "age"], depth=1, iterations=1), data[["city", "age"]]
    model = load_model(own, TARGET, trust_code=False).model
    assert 44.5 in split_points(model, pool, ["age"])["age"]


def test_a_file_from_a_later_version_blocks_and_a_damaged_one_is_bad_input(project):
    data = biased()
    model = fit(data)
    model.get_metadata()["catboost_version_info"] = "Branch: tags/v9.1.0"
    assert project.assess(data, ERRORS, model=save(model, "m.cbm"), label="y").code == 3
    assert "saved with catboost 9.1.0" in project.warnings
    project.write("m.cbm", (project / "m.cbm").read_bytes()[:300])
    assert "does not load" in project.assess(data, ERRORS, model="m.cbm", label="y").err


def test_several_outputs_are_refused_and_a_missing_library_is_named(project, monkeypatch):
    rows = pd.DataFrame({"x": np.arange(9.0)})
    model = catboost.CatBoostRegressor(loss_function="MultiRMSE", **SMALL)
    save(model.fit(rows, rows.assign(z=-rows.x)), "m.cbm")
    with pytest.raises(certify.InputError, match="several outputs"):
        load_model(project / "m.cbm", TARGET, trust_code=False)
    monkeypatch.setitem(sys.modules, "catboost", None)
    with pytest.raises(certify.InputError, match=r'pip install "\.\[catboost\]"'):
        load_model(project / "m.cbm", TARGET, trust_code=False)
