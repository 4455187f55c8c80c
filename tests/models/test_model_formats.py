"""ONNX, XGBoost and LightGBM answer as they do in their own libraries."""

import json
import os
import sys

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnx
import pandas as pd
import pytest
import xgboost
from onnx import TensorProto, helper, numpy_helper
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, OrdinalEncoder
from sklearn.svm import SVC

import certify
from tests.models.model_files import (
    ANSWERS,
    FILES,
    answers,
    as_onnx,
    by_city,
    categorical,
    fitted,
    lgb,
    named,
    save,
    xgb,
)
from tests.support import BODY, ERRORS, VARIANCE, given, people, pipeline, scheme

INCOMES = ["<=50K", ">50K"]


def refusal(project, data, model, **settings):
    result = project.assess(data, ERRORS, model=model, **{"label": "y", **settings})
    assert result.code == 2
    return result.err


@pytest.fixture(scope="module")
def adult(public_data):
    train, test = (pd.read_csv(public_data / f"adult/{name}.csv.gz") for name in ("train", "test"))
    return train.drop(columns="income"), (train.income == ">50K").astype(int), test


@pytest.mark.parametrize(
    "name",
    ["m.onnx", "xgb.json", "xgb.ubj", "lgb.txt", "xgb.skops", "lgb.skops", "xgb-pipe", "lgb-pipe"],
)
def test_decisions_on_adult_equal_the_librarys_in_any_column_order_and_batch(project, adult, name):
    (inputs, truths, test), settings = adult, {"label": "income", "classes": INCOMES}
    rows, last = test[list(inputs)], xgb() if "xgb" in name else lgb(n_estimators=20)
    text = list(inputs.select_dtypes(exclude="number"))
    encode = make_column_transformer((OneHotEncoder(), text), remainder="passthrough")
    if name == "m.onnx":
        forest = RandomForestClassifier(5, max_depth=8, random_state=0)
        expected = as_onnx(make_pipeline(encode, forest).fit(inputs, truths), rows)[0]
    elif name.endswith("pipe"):
        model = make_pipeline(encode, last).fit(inputs, truths)
        expected, name = model.predict(rows), save(model, "m.skops")
    else:
        expected = last.fit(categorical(inputs), truths).predict(categorical(rows))
        save(last, name)
    assert len(expected) == 16_281
    assert 0.05 < expected.mean() < 0.4
    assert answers(project, test, name, **settings) == named(expected, INCOMES)
    backwards, flags = test[test.columns[::-1]], ["--batch-size", "997"]
    assert answers(project, backwards, name, flags=flags, **settings) == named(expected, INCOMES)


@pytest.mark.parametrize("name", FILES)
def test_amounts_equal_the_librarys(project, name):
    data = people(300).assign(y=lambda frame: frame.x * 3 + (frame.city == "B"))
    expected = fitted(data, name, task="regression")
    found = answers(project, data, name, given(ERRORS, tolerance=1))
    assert found == pytest.approx(expected.tolist(), abs=1e-6)


@pytest.mark.parametrize(
    ("name", "more"),
    [
        *((name, {}) for name in FILES),
        ("xgb.json", {"objective": "multi:softmax"}),
        ("xgb.json", {"booster": "dart"}),
        ("lgb.txt", {"objective": "multiclassova"}),
    ],
)
def test_several_classes_equal_the_librarys(project, name, more):
    data = people(300).assign(y=lambda frame: pd.qcut(frame.x, 3, labels=list("abc")).astype(str))
    expected = named(fitted(data, name, **more), list("abc"))
    assert answers(project, data, name, classes=list("abc")) == expected
    assert "the model has 3" in refusal(project, data, name, classes=list("ab"))


@pytest.mark.parametrize("name", FILES)
def test_a_run_is_explained_replayed_signed_and_verified(project, name):
    data = people(400)
    fitted(data, name)
    reasons = {"id": "reasons", "spec": "transparency/reasoning-errors", "at_most": 0.5}
    settings = {"label": "y", "classes": ANSWERS, "protected": ["sex"]}
    rule = {"irrelevant": ["sex"], "top_k": 1}
    requirements = (ERRORS, {**VARIANCE, "at_most": 0.2}, given(reasons, sample=40))
    result = project.assess(data, *requirements, model=name, reasoning=rule, **settings)
    assert result.code == 0, result.out + result.err
    assert project.run("replay", "run", "--batch-size", "77").code == 0
    assert project.issue(*BODY).code == 0
    assert project.verify("--model", name).code == 0


@pytest.mark.parametrize("make", [xgb, lgb])
def test_counterfactuals_and_thresholds_follow_the_library(project, make):
    data = people(300)
    data["y"] = (data.x + (data.sex == "Male") > 0.5).astype(int)
    inputs = categorical(data[["x", "sex"]])
    model = make().fit(inputs, data.y)
    name = save(model, "m.json" if make is xgb else "m.txt")
    swapped = inputs.assign(sex=pd.Categorical(np.where(data.sex == "Male", "Female", "Male")))
    own, other = (model.predict_proba(rows)[:, 1] >= 0.3 for rows in (inputs, swapped))
    settings = {"classes": [0, 1], "favorable": 1, "decision_threshold": 0.3, "protected": ["sex"]}
    project.assess(data, VARIANCE, model=name, **settings)
    assert project.finding["estimate"] == pytest.approx((own != other).mean())
    assert project.finding["estimate"] > 0.1


@pytest.mark.parametrize("name", ["xgb.json", "lgb.txt"])
def test_classes_are_never_guessed_for_a_booster(project, name):
    fitted(people(99), name)
    assert "target.yaml:5: The model's file does not name its 2" in refusal(
        project, people(9), name
    )


@pytest.mark.parametrize("make", [xgb, lgb])
def test_boosters_and_their_wrappers_work_in_memory(make):
    data = people(300).assign(y=lambda frame: (frame.y == "yes").astype(int))
    inputs = categorical(data[["city", "x"]])
    model = make().fit(inputs, data.y)
    booster = model.get_booster() if make is xgb else model.booster_
    for item in (model, booster):
        report = certify.assess(
            model=item, data=data, label="y", classes=[0, 1], scheme=scheme(ERRORS)
        )
        assert report.findings[0].estimate == pytest.approx(1 - model.score(inputs, data.y))


def test_xgboost_stops_at_its_best_round_unless_the_target_says_otherwise(project):
    data, held = people(300), people(100, seed=1)
    (rows, truths), check = ((part[["x", "age"]], part.y == "yes") for part in (data, held))
    model = xgb(n_estimators=99, max_depth=8, learning_rate=1, early_stopping_rounds=20)
    model.fit(rows, truths, eval_set=[check], verbose=False)
    best, every = model.predict(rows), model.get_booster().predict(xgboost.DMatrix(rows)) > 0.5
    assert (best != every).any()
    assert answers(project, data, save(model, "m.json"), classes=ANSWERS) == named(best)
    assert project.warnings == ""
    assert answers(project, data, "m.json", classes=ANSWERS, early_stopping=False) == named(every)
    model.get_booster().save_model("m.json")
    assert answers(project, data, "m.json", classes=ANSWERS) == named(best)
    assert "early_stopping: true or false" in project.warnings


@pytest.mark.parametrize("name", ["m.json", "m.skops"])
def test_sparse_training_must_be_stated(project, name):
    data = people(300).assign(male=lambda frame: (frame.sex == "Male") * 1)
    data["y"], settings = np.where(data.male, "yes", "no"), {"features": ["x", "male"]}
    matrix = data[["x", "male"]].to_numpy()
    model = xgb().fit(sparse.csr_matrix(matrix), data.male)
    assert (model.predict(matrix) != data.male).any()
    settings["classes"] = ANSWERS
    assert "zero_is_missing: true" in refusal(project, data, save(model, name), **settings)
    assert answers(project, data, name, zero_is_missing=True, **settings) == data.y.tolist()


def test_a_number_that_xgboost_took_as_missing_can_be_stated(project):
    data = people(300).assign(x=lambda frame: frame.x.mask(frame.x > 1, -999))
    model = xgb(missing=-999).fit(data[["x"]], data.y == "yes")
    found = answers(project, data, save(model, "m.json"), classes=ANSWERS, missing_value=-999)
    assert found == named(model.predict(data[["x"]]))
    assert "add missing_value" not in project.warnings
    assert answers(project, data, "m.json", classes=ANSWERS) != found
    assert "add missing_value: -999." in project.warnings


@pytest.mark.parametrize("cities", [("C", "A", "B"), (30, 10, 20), ("07", "7", "1")])
@pytest.mark.parametrize("name", ["xgb.json", "lgb.txt", "xgb.skops", "lgb.skops"])
def test_category_codes_come_from_the_model_and_not_from_the_data(project, name, cities):
    data = by_city(cities)
    fitted(data, name, ("x", "city"))
    some = data[data.city != cities[1]][::-1]
    assert answers(project, some, name, classes=ANSWERS) == some.y.tolist()


@pytest.mark.parametrize("name", ["xgb.json", "xgb.skops"])
def test_categories_that_xgboost_garbles_must_be_stated(project, name):
    cities = ["Łódź", "Köln", "Bern"]
    data, settings = by_city(cities), {"classes": ANSWERS}
    fitted(data, name, ("x", "city"))
    assert 'no readable categories for "city"' in refusal(project, data, name, **settings)
    assert answers(project, data, name, categories={"city": cities}, **settings) == data.y.tolist()


def test_an_ordered_category_in_lightgbm_must_be_placed_and_cannot_be_contradicted(project):
    data, settings = by_city(), {"classes": ANSWERS}
    save(lgb().fit(data[["x"]].assign(city=data.city.cat.as_ordered()), data.y), "m.txt")
    assert "which columns have these" in refusal(project, data, "m.txt", **settings)
    wrong, right = ({"city": list(order)} for order in ("ABC", "CAB"))
    assert "in that order" in refusal(project, data, "m.txt", categories=wrong, **settings)
    assert answers(project, data, "m.txt", categories=right, **settings) == data.y.tolist()


def test_text_that_was_coded_before_training_needs_its_codes(project):
    data, settings = by_city(), {"classes": ANSWERS}
    save(lgb().fit(data[["x"]].assign(city=data.city.cat.codes), data.y), "m.txt")
    assert 'takes "city" as numbers' in refusal(project, data, "m.txt", **settings)
    found = answers(project, data, "m.txt", categories={"city": list("CAB")}, **settings)
    assert found == data.y.tolist()


@pytest.mark.parametrize(("name", "answered"), [("xgb.json", 117), ("lgb.txt", 120)])
def test_unseen_categories_are_counted_and_treated_as_the_library_does(project, name, answered):
    fitted(by_city(), name, ("x", "city"))
    data = by_city().astype({"city": str})
    data.loc[:2, "city"] = "Z"
    answers(project, data, name, classes=ANSWERS)
    assert project.finding["n"] == answered
    assert "not trained on the value of 3 rows" in project.warnings


@pytest.mark.parametrize("name", ["m.onnx", "lgb.txt", "lgb.skops"])
def test_inputs_that_an_exporter_renamed_are_found_or_listed(project, name):
    data, columns = people(200).rename(columns={"x": "hours a week"}), ["hours a week", "city"]
    expected = named(fitted(data, name, columns))
    assert answers(project, data, name, classes=ANSWERS, features=columns) == expected
    assert answers(project, data, name, classes=ANSWERS) == expected
    assert "own inputs" in refusal(project, data, name, classes=ANSWERS, features=columns[::-1])


def test_lightgbm_with_windows_line_ends_loads_and_one_cut_short_does_not(project):
    data = people(200)
    expected, content = named(fitted(data, "lgb.txt")), (project / "lgb.txt").read_bytes()
    project.write("lgb.txt", content.replace(b"\n", b"\r\n"))
    assert answers(project, data, "lgb.txt", classes=ANSWERS) == expected
    for end in (b"Tree=3", b"[num_leaves"):
        project.write("lgb.txt", content[: content.index(end)])
        assert "cut short" in refusal(project, data, "lgb.txt", classes=ANSWERS)


@pytest.mark.parametrize("name", ["m.onnx", "xgb.json"])
def test_a_file_that_is_cut_short_is_bad_input(project, name):
    fitted(people(99), name)
    project.write(name, (project / name).read_bytes()[:300])
    assert "does not load" in refusal(project, people(9), name, classes=ANSWERS)


def test_a_folder_may_hold_other_json_and_text_beside_a_booster(project):
    project.write("m/config.json", '{"threshold": 0.5}')
    project.write("m/README.txt", "tree model")
    expected = named(fitted(people(99), "m/xgb.json"))
    assert answers(project, people(99), "m", classes=ANSWERS) == expected


def test_a_booster_class_that_a_skops_file_would_call_needs_the_flag(project):
    model = pipeline(people(50))
    model.steps.insert(0, ("call", FunctionTransformer(xgboost.Booster)))
    assert "--trust-model-code" in refusal(project, people(9), model)


def test_a_setting_that_the_model_ignores_is_a_warning_and_other_classes_an_error(project):
    data = people(50)
    fitted(data, "lgb.txt")
    settings = {"label": "y", "classes": ANSWERS, "zero_is_missing": True}
    assert "no effect" in project.assess(data, ERRORS, model="lgb.txt", **settings).err
    assert "own classes" in refusal(project, data, pipeline(data), classes=["deny", "grant"])


def test_models_of_different_formats_can_be_compared(project):
    data = people(1500)
    fitted(data, "xgb.json")
    fitted(data, "lgb.txt", ["age"])
    fitted(data, "m.onnx", ["city"])
    project.prepare(data, ERRORS, model="xgb.json", label="y", classes=ANSWERS)
    models = [part for name in FILES for part in ("--model", name)]
    flags = ["--scheme", "scheme.yaml", "--requirement", "errors", "--out", "c"]
    assert project.run("compare", "target.yaml", *flags, *models).code == 0
    assert json.loads((project / "c/comparison.json").read_text())["winner"] == "xgb.json"


def test_blanks_reach_an_onnx_imputer_and_its_encoders_values_are_known(project):
    data = people(200).astype({"city": object})
    data.loc[::5, "city"], data.loc[::7, "x"] = "", np.nan
    text = make_pipeline(
        SimpleImputer(missing_values="", strategy="most_frequent"), OneHotEncoder()
    )
    encode = make_column_transformer((SimpleImputer(), ["x"]), (text, ["city"]))
    inputs = data[["x", "city"]]
    labels = as_onnx(make_pipeline(encode, LogisticRegression()).fit(inputs, data.y), inputs)[0]
    assert answers(project, data.replace({"A": "a"}), "m.onnx") == labels.tolist()
    assert "respelled" in project.warnings
    assert "not trained" not in project.warnings


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("maps", [True, False])
@pytest.mark.parametrize("last", [LogisticRegression(), MLPClassifier(4, random_state=0)])
def test_onnx_probabilities_are_found_by_class_in_maps_and_tensors(project, last, maps):
    data = people(200)
    labels, chances = as_onnx(pipeline(data, last=last), data[["x", "city"]], zipmap=maps)
    assert answers(project, data, "m.onnx") == labels.tolist()
    refused = np.array([row["no" if maps else 0] for row in chances]) >= 0.2
    found = answers(project, data, "m.onnx", favorable="no", decision_threshold=0.2)
    assert found == named(~refused)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_onnx_margins_are_not_taken_as_probabilities(project):
    data = people(200)
    labels = as_onnx(pipeline(data, last=SVC()), data[["x", "city"]])[0]
    assert answers(project, data, "m.onnx") == labels.tolist()
    settings = {"favorable": "yes", "decision_threshold": 0.5}
    assert "no probabilities" in refusal(project, data, "m.onnx", **settings)


def test_an_onnx_label_with_nan_probabilities_is_no_answer(project):
    data = people(200)
    fitted(data, "m.onnx")
    data.loc[[3, 5], "x"] = np.nan
    answers(project, data, "m.onnx", classes=ANSWERS)
    assert project.evidence("errors").query("status == 'failed'").row.tolist() == [3, 5]


@pytest.mark.parametrize("encoder", [OneHotEncoder(), OrdinalEncoder()])
def test_onnx_categories_are_read_from_its_encoders(project, encoder):
    data = people(200).replace({"city": {"A": "1", "B": "2", "C": "3"}})
    inputs = data[["x", "sex", "city"]]
    encode = make_column_transformer((encoder, ["sex", "city"]), remainder="passthrough")
    labels = as_onnx(make_pipeline(encode, LogisticRegression()).fit(inputs, data.y), inputs)[0]
    assert answers(project, data.assign(sex=" " + data.sex), "m.onnx") == labels.tolist()
    assert "200 values had to be respelled" in project.warnings


def network(weights, last="Identity", rows=None, kind=TensorProto.FLOAT):
    """`last(x @ weights)`, as a neural network is exported."""
    weights = np.array(weights, dtype=np.float32)
    graph = helper.make_graph(
        [
            helper.make_node("Cast", ["x"], ["floats"], to=TensorProto.FLOAT),
            helper.make_node("MatMul", ["floats", "w"], ["sum"]),
            helper.make_node(last, ["sum"], ["out"]),
        ],
        "network",
        [helper.make_tensor_value_info("x", kind, [rows, len(weights)])],
        [helper.make_tensor_value_info("out", TensorProto.FLOAT, [rows, weights.shape[1]])],
        [numpy_helper.from_array(weights, "w")],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)


SIGNS = pd.DataFrame({"a": [2, 0, 5, 1, 0], "b": [1, 3, 1, 4, 2], "y": named([1, 0, 1, 0, 0])})


@pytest.mark.parametrize("rows", [None, 1, 4])
@pytest.mark.parametrize(
    ("weights", "last"),
    [([[1], [-1]], "Sigmoid"), ([[0, 1], [1, 0]], "Softmax"), ([[0, 1], [1, 0]], "Identity")],
)
def test_a_network_needs_its_classes_and_may_fix_its_batch_size(project, weights, last, rows):
    onnx.save(network(weights, last, rows), "m.onnx")
    assert "classes: [0, 1]" in refusal(project, SIGNS, "m.onnx")
    assert answers(project, SIGNS, "m.onnx", classes=ANSWERS) == SIGNS.y.tolist()


def test_a_fraction_or_a_blank_is_never_cast_to_a_whole_number(project):
    onnx.save(network([[1], [-1]], "Sigmoid", kind=TensorProto.INT64), "m.onnx")
    answers(project, SIGNS.assign(a=[2, 0.5, 5, None, 0]), "m.onnx", classes=ANSWERS)
    assert project.evidence("errors").query("status == 'failed'").row.tolist() == [1, 3]


def test_external_weights_must_be_inside_the_folder_and_are_certified_with_it(project):
    (project / "m").mkdir()
    external = {"save_as_external_data": True, "location": "weights", "size_threshold": 0}
    onnx.save(network([[1], [-1]], "Sigmoid"), "m/m.onnx", **external)
    data = pd.concat([SIGNS] * 10)
    assert "model: FOLDER" in refusal(project, data, "m/m.onnx", classes=ANSWERS)
    assert answers(project, data, "m", classes=ANSWERS, features=["a", "b"]) == data.y.tolist()
    assert project.issue().code == 0
    weights = (project / "m/weights").read_bytes()
    project.write("m/weights", weights[::-1])
    result = project.verify("--model", "m")
    assert 'changed: "weights"' in result.out + result.err
    (project / "run/certificate.json").unlink()
    for location in ("../weights", str(project.write("weights", weights))):
        graph = onnx.load("m/m.onnx", load_external_data=False)
        graph.graph.initializer[0].external_data[0].value = location
        project.write("m/m.onnx", graph.SerializeToString())
        assert "no file inside" in refusal(project, data, "m", classes=ANSWERS)


@pytest.mark.parametrize(
    ("name", "module", "extra"),
    [
        ("m.onnx", "onnxruntime", "onnx"),
        ("xgb.json", "xgboost", "xgboost"),
        ("lgb.txt", "lightgbm", "lightgbm"),
        ("lgb.skops", "lightgbm", "lightgbm"),
    ],
)
def test_a_missing_library_gives_its_install_command(project, monkeypatch, name, module, extra):
    from certify.formats.target import Target
    from certify.models.loading import load_model

    fitted(people(99), name)
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(certify.InputError, match=rf'pip install "\.\[{extra}\]"'):
        load_model(project / name, Target(name="M", data="d", model=name), trust_code=False)
