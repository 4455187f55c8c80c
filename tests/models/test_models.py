import pickle
import re

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
import skops.io
from sklearn import calibration, ensemble, naive_bayes, neighbors, neural_network, svm, tree
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

import certify
from tests.support import ERRORS, RATIO, UNAWARE, Rule, people, pipeline, scheme

TRUST = ["--trust-model-code"]


def doubled(values):
    return values * 2


class Touches:
    def __reduce__(self):
        return open, ("touched", "w")


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "last",
    [
        tree.DecisionTreeClassifier(),
        ensemble.RandomForestClassifier(3),
        ensemble.GradientBoostingClassifier(n_estimators=3),
        ensemble.HistGradientBoostingClassifier(max_iter=3),
        ensemble.VotingClassifier([("a", LogisticRegression())]),
        neighbors.KNeighborsClassifier(),
        naive_bayes.GaussianNB(),
        svm.SVC(),
        neural_network.MLPClassifier(max_iter=5),
        calibration.CalibratedClassifierCV(LogisticRegression()),
        GridSearchCV(LogisticRegression(), {"C": [1, 2]}, scoring="accuracy"),
    ],
    ids=lambda last: type(last).__name__,
)
def test_ordinary_pipelines_load_without_a_flag_and_decide_as_in_scikit_learn(project, last):
    model, data = pipeline(people(200, seed=1), last=last), people(200)
    project.assess(data, ERRORS, model=model, label="y")
    assert project.evidence("errors").prediction.tolist() == model.predict(data).tolist()


def test_missing_values_reach_an_imputer_as_they_did_in_training(project):
    data = people(300)
    data.loc[::7, "x"], data.loc[::5, "city"] = np.nan, np.nan
    text = make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder())
    encode = make_column_transformer((SimpleImputer(), ["x"]), (text, ["city"]))
    model = make_pipeline(encode, LogisticRegression()).fit(data[["x", "city"]], data.y)
    for blank in ("", "NA"):
        project.assess(data.to_csv(index=False, na_rep=blank), ERRORS, model=model, label="y")
        assert project.evidence("errors").prediction.tolist() == model.predict(data).tolist()
        assert project.warnings == ""


@pytest.mark.parametrize("name", ["model.pkl", "model.skops"])
def test_a_pickle_is_never_opened_without_the_flag_whatever_its_name(project, name):
    project.write(name, pickle.dumps(Touches()))
    result = project.assess(people(9), ERRORS, model=name, label="y")
    assert result.code == 2
    assert "--trust-model-code" in result.err
    assert project.run("check", "target.yaml").code == 0
    assert not (project / "touched").exists()


@pytest.mark.parametrize("compress", [0, 3, "gzip", "xz"])
def test_joblib_files_load_with_the_flag(project, compress):
    joblib.dump(pipeline(people()), project / "m.joblib", compress=compress)
    assert (
        project.assess(people(seed=1), ERRORS, model="m.joblib", label="y", flags=TRUST).code == 0
    )


def test_a_skops_file_with_a_function_of_its_own_needs_the_flag(project):
    model = make_pipeline(FunctionTransformer(doubled), LogisticRegression()).fit(
        people()[["x"]], people().y
    )
    result = project.assess(people(), ERRORS, model=model, label="y")
    assert result.code == 2
    assert "doubled" in result.err
    assert project.assess(people(), ERRORS, model=model, label="y", flags=TRUST).code == 0


@pytest.mark.parametrize("form", ["skops", "pickle"])
def test_another_scikit_learn_version_is_named(project, monkeypatch, form):
    with monkeypatch.context() as patch:
        patch.setattr("sklearn.base.__version__", "1.0.2")
        model = LogisticRegression().fit(people()[["x"]], people().y)
        content = (skops.io if form == "skops" else pickle).dumps(model)
    project.write("m", content)
    project.assess(people(), ERRORS, model="m", label="y", flags=TRUST)
    assert f"scikit-learn 1.0.2 and run with {sklearn.__version__}" in project.dossier
    if form == "pickle":
        project.write("m", content.replace(b"LogisticRegression", b"LogisticRegressioN"))
        result = project.assess(people(), ERRORS, model="m", label="y", flags=TRUST)
        assert result.code == 2
        assert re.search(f"does not load.*1.0.2, and {sklearn.__version__}", result.err)


@pytest.mark.parametrize(
    ("content", "says"),
    [
        (b"", "no skops, pickle or joblib"),
        (skops.io.dumps(LogisticRegression())[:200], "damaged"),
        (skops.io.dumps(LogisticRegression()), "not fitted"),
        (skops.io.dumps({"model": 1}), "cannot predict"),
    ],
    ids=["empty", "cut", "unfitted", "dict"],
)
def test_an_unusable_model_is_bad_input_not_a_failed_model(project, content, says):
    project.write("m.skops", content)
    result = project.assess(people(9), ERRORS, model="m.skops", label="y")
    assert result.code == 2
    assert says in result.err


def test_an_empty_model_folder_is_refused(project):
    (project / "model").mkdir()
    assert "holds nothing" in project.assess(people(9), ERRORS, model="model", label="y").err


def test_missing_inputs_are_named_and_a_model_may_not_take_the_label(project):
    data = people(50)
    result = project.assess(
        data.rename(columns={"city": "cty"}), ERRORS, model=pipeline(data), label="y"
    )
    assert re.search('needs "city".*Did you mean "cty"', result.err)
    assert (
        "told the outcome"
        in project.assess(data, ERRORS, model=pipeline(data, ("x", "y")), label="y").err
    )


def test_a_model_without_names_needs_its_columns_in_order(project):
    data = people(200)
    model = LogisticRegression().fit(data[["age", "x"]].to_numpy(), data.y)
    assert "features" in project.assess(data, ERRORS, model=model, label="y").err
    project.assess(data, ERRORS, model=model, label="y", features=["age", "x"])
    assert project.finding["estimate"] == pytest.approx(
        1 - model.score(data[["age", "x"]].to_numpy(), data.y)
    )
    project.assess(data[["y", "age", "x"]], ERRORS, model=model, label="y")
    assert '"age" and "x", in that order' in project.warnings


def test_a_threshold_applies_to_the_favorable_classs_own_probability(project):
    data = people(300).replace({"yes": "approve", "no": "deny"})
    model = pipeline(data)
    project.assess(
        data, RATIO, model=model, favorable="deny", protected=["sex"], decision_threshold=0.2
    )
    assert (
        project.evidence("ratio").score.tolist()
        == (model.predict_proba(data)[:, 1] >= 0.2).tolist()
    )


def test_with_several_classes_a_threshold_picks_the_likeliest_class_on_its_side(project):
    data = people(300).assign(y=lambda frame: pd.qcut(frame.x, 3, labels=False))
    model = pipeline(data)
    project.assess(data, ERRORS, model=model, label="y", favorable=2, decision_threshold=0.1)
    chances = model.predict_proba(data)
    expected = np.where(chances[:, 2] >= 0.1, 2, chances[:, :2].argmax(axis=1))
    assert project.evidence("errors").prediction.astype(int).tolist() == expected.tolist()


def test_values_are_respelled_for_the_model_and_unseen_ones_counted_without_being_shown(project):
    data = people(200)
    model, sent = pipeline(data, unknown="ignore"), data.copy()
    sent.loc[:9, "city"] = " " + sent.city[:10].str.lower()
    sent.loc[10:12, "city"] = data.loc[10:12, "city"] = "Secretville"
    project.assess(sent, ERRORS, model=model, label="y")
    assert project.evidence("errors").prediction.tolist() == model.predict(data).tolist()
    assert re.search(
        "10 values had to be respelled.*not trained on the value of 3 rows", project.warnings
    )
    assert "Secretville" not in project.dossier


def test_rows_that_the_model_raises_on_are_listed_and_counted_against_it(project):
    data, model = people(400), pipeline(people(seed=1))
    strict = {**ERRORS, "at_most": 0.2}
    assert project.assess(data, strict, model=model, label="y").code == 0
    data.loc[100:139, "city"] = "unseen"
    assert project.assess(data, strict, model=model, label="y").code == 3
    assert project.evidence("errors").query("status == 'failed'").row.tolist() == list(
        range(100, 140)
    )
    assert project.finding["n"] == 360
    assert "100, 101" in project.dossier


def test_a_model_that_answers_nothing_or_ends_the_process_is_an_error():
    for function, says in (
        (lambda frame: 1 / 0, "ZeroDivisionError"),
        (lambda frame: exit(0), "end the process"),
    ):
        with pytest.raises(certify.InputError, match=says):
            certify.assess(model=Rule(["x"], function), data=people(50), scheme=scheme(ERRORS))


def test_a_column_that_the_pipeline_drops_is_no_input(project):
    data = people(200)
    for kept, estimate in ((["x"], 0), (["x", "age"], 1), (slice(0, 4, 3), 1)):
        encode = make_column_transformer(("passthrough", kept))
        model = make_pipeline(encode, LogisticRegression()).fit(data.drop(columns="y"), data.y)
        result = project.assess(data, UNAWARE, model=model, protected=["sex", "age"])
        assert (result.code, project.finding["estimate"]) == (estimate, estimate)


def test_cuda_without_a_gpu_is_an_error_not_a_fallback(project, monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    assert project.assess("y,p\n1,1\n", ERRORS, label="y", flags=["--device", "cuda"]).code == 2
    project.assess("y,p\n1,1\n", ERRORS, label="y")
    assert project.report["setup"]["device"] == "cpu"


def coded(rows=300):
    """The outcome is the code, so a model that cannot read the code does no better than chance."""
    return people(rows).assign(
        y=lambda frame: frame.sex == "Male",
        sex=lambda frame: frame.sex.map({"Female": "1", "Male": "2"}),
    )


def encoding(*before):
    encode = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), [0]))
    return make_pipeline(*before, encode, tree.DecisionTreeClassifier(random_state=0))


@pytest.mark.parametrize(
    "model",
    [
        encoding(
            make_column_transformer((SimpleImputer(strategy="most_frequent"), ["sex"])).set_output(
                transform="pandas"
            )
        ),
        ensemble.VotingClassifier([("a", encoding())]),
        calibration.CalibratedClassifierCV(encoding()),
    ],
    ids=["nested", "voting", "calibrated"],
)
def test_codes_that_look_like_numbers_reach_a_distant_encoder_as_text(project, model):
    project.assess(coded(), ERRORS, model=model.fit(coded()[["sex"]], coded().y), label="y")
    assert project.finding["estimate"] == 0


def test_an_encoder_that_would_ignore_a_misread_column_is_an_error_with_a_way_out(project):
    model = encoding(FunctionTransformer(doubled)).fit(coded()[["sex"]].astype(object), coded().y)
    result = project.assess(coded(), ERRORS, model=model, label="y", flags=TRUST)
    assert result.code == 2
    assert "read: {text: [COLUMN]}" in result.err
    project.assess(coded(), ERRORS, model=model, label="y", flags=TRUST, read={"text": ["sex"]})
    assert project.finding["estimate"] == 0


@pytest.mark.parametrize("saved", ["csv", "parquet"])
@pytest.mark.parametrize(
    ("values", "dtype"),
    [
        (["", "a", "b"], object),
        ([np.nan, True, False], object),
        ([None, "a", "b"], object),
        ([0.1, 0.2, 0.3], "float32"),
    ],
    ids=["empty text", "booleans", "none", "float32"],
)
def test_every_category_reaches_the_model_as_it_was_in_training(project, saved, values, dtype):
    data = pd.DataFrame({" x": pd.Series(values * 20, dtype=dtype), "y": [0, 1, 2] * 20})
    model = encoding().fit(data[[" x"]], data.y)
    getattr(data, f"to_{saved}")(project / "table", index=False)
    project.assess(project / "table", ERRORS, model=model, label="y")
    assert (project.finding["estimate"], project.finding["n"], project.warnings) == (0, 60, "")
