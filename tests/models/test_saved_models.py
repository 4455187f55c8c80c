"""A pickle with modules of its own, an MLflow folder, and a random search in a skops file."""

import importlib
import json
import pickle
import sys
from functools import partial

import numpy as np
import pytest
import skops.io
import torch
from catboost import CatBoostClassifier
from scipy import stats
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import HalvingRandomSearchCV, RandomizedSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import certify
from certify.formats.target import Target
from certify.models.loading import load_model
from tests.models.model_files import ANSWERS, answers, fitted, named
from tests.support import ERRORS, people, pipeline

TRUST = ["--trust-model-code"]
DATA = people(200)
TARGET = Target(name="M", data="d", model="m")
STEPS = "def scaled(rows):\n    from sizes.unit import UNIT\n    return rows * UNIT\n"
MODULES = {"own_steps.py": STEPS, "sizes/__init__.py": "", "sizes/unit.py": "UNIT = 2\n"}


def with_modules(project, file, folder, modules=MODULES):
    """Pickle a pipeline whose first step is in `folder`, and return its predictions."""
    for name, text in modules.items():
        project.write(f"{folder}/{name}", text)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(project / folder)
        patch.setattr(sys, "dont_write_bytecode", True)
        step = FunctionTransformer(importlib.import_module("own_steps").scaled)
        model = make_pipeline(step, LogisticRegression()).fit(DATA[["x"]], DATA.y)
        project.write(file, pickle.dumps(model))
        expected = model.predict(DATA[["x"]]).tolist()
    for name in ("own_steps", "sizes", "sizes.unit"):
        sys.modules.pop(name, None)
    return expected


@pytest.mark.parametrize(("model", "folder"), [("m.pkl", "."), ("m", "m")])
def test_the_digest_covers_the_modules_beside_a_pickle(project, model, folder):
    expected = with_modules(project, f"{folder}/m.pkl", folder)
    project.write("train.py", "")
    assert answers(project, DATA, model, flags=TRUST) == expected
    assert set(project.report["setup"]["model"]["files"]) == {"m.pkl", *MODULES}
    assert project.run("replay", "run", *TRUST).code == 0
    assert project.issue().code == 0
    assert project.verify("--model", model).code == 0
    assert not list(project.folder.rglob("__pycache__"))
    project.write(f"{folder}/sizes/unit.py", "UNIT = 2  # The same predictions.\n")
    for result in (project.verify("--model", model), project.run("replay", "run", *TRUST)):
        assert (result.code, "sizes/unit.py" in result.out + result.err) == (1, True)


def test_a_pickle_without_modules_of_its_own_keeps_its_files_digest(project):
    project.write("sklearn.py", "raise SystemExit")
    project.write("train.py", "")
    path = project.write("m.pkl", pickle.dumps(pipeline(DATA)))
    assert load_model(path, TARGET, trust_code=True).facts.files == {}


def test_a_module_from_elsewhere_blocks_a_pass(project, monkeypatch):
    expected = with_modules(project, "models/m.pkl", "src")
    monkeypatch.syspath_prepend(project / "src")
    lax = {**ERRORS, "at_most": 0.9}
    assert answers(project, DATA, "models/m.pkl", lax, flags=TRUST) == expected
    assert project.finding["verdict"] == "inconclusive"
    assert '"own_steps", which is neither installed' in " ".join(project.finding["reasons"])
    (project / "models/m.pkl").rename(project / "src/m.pkl")
    answers(project, DATA, "src/m.pkl", lax, flags=[*TRUST, "--overwrite"])
    assert project.finding["verdict"] == "pass"


def test_a_replay_notices_a_change_in_the_previous_models_modules(project):
    with_modules(project, "old/m.pkl", "old")
    regressions = {"id": "errors", "spec": "maintainability/regressions", "at_most": 0.9}
    settings = {"model": pipeline(DATA), "label": "y", "previous_model": "old/m.pkl"}
    assert project.assess(DATA, regressions, **settings, flags=TRUST).code == 0
    assert certify.replay("run", trust_model_code=True).differences == []
    project.write("old/sizes/unit.py", "UNIT = 2  # The same predictions.\n")
    assert "remarks" in " ".join(certify.replay("run", trust_model_code=True).differences)


def test_a_file_that_the_module_reads_needs_a_folder(project):
    read = "import pathlib\nUNIT = int((pathlib.Path(__file__).parent / 'unit.txt').read_text())\n"
    with_modules(project, "m/m.pkl", "m", {**MODULES, "sizes/unit.py": read, "sizes/unit.txt": "2"})
    with pytest.raises(certify.InputError, match=r"reads .*unit\.txt.*model: FOLDER"):
        load_model(project / "m/m.pkl", TARGET, trust_code=True).model.predict(DATA[["x"]])
    model = load_model(project / "m", TARGET, trust_code=True).model
    assert len(model.predict(DATA[["x"]])) == len(DATA)
    (project / "m/own_steps.py").unlink()
    with pytest.raises(certify.InputError, match="put it beside the model's file"):
        load_model(project / "m/m.pkl", TARGET, trust_code=True)


def mlmodel(project, flavor, inputs=None, loader=None, **settings):
    """Write `MLmodel` with the keys that MLflow 3 writes."""
    served = {"loader_module": loader or f"mlflow.{flavor}", "code": settings.get("code")}
    description = {"flavors": {"python_function": served, flavor: settings}}
    if inputs:
        columns = [{"type": kind, "name": name, "required": True} for name, kind in inputs.items()]
        description["signature"] = {"inputs": json.dumps(columns), "params": None}
    project.write("m/MLmodel", description)


def test_an_mlflow_folder_finds_its_code_and_needs_the_flag_for_a_pickle(project):
    expected = with_modules(project, "m/model.pkl", "m/code")
    project.write("m/artifacts/other.pkl", pickle.dumps(None))
    mlmodel(project, "sklearn", pickled_model="model.pkl", code="code")
    with pytest.raises(certify.InputError, match="--trust-model-code"):
        load_model(project / "m", TARGET, trust_code=False)
    assert answers(project, DATA, "m", flags=TRUST) == expected
    assert "code/own_steps.py" in project.report["setup"]["model"]["files"]


def test_an_mlflow_signature_names_the_columns_of_a_matrix(project):
    rows = DATA[["age", "x"]].to_numpy()
    model = LogisticRegression().fit(rows, DATA.y)
    project.write("m/model.skops", skops.io.dumps(model))
    mlmodel(project, "sklearn", {"age": "long", "x": "double"}, pickled_model="model.skops")
    assert answers(project, DATA, "m") == model.predict(rows).tolist()
    assert project.warnings == ""


def test_an_mlflow_signature_says_which_digits_are_text(project):
    data = DATA.assign(code=np.where(DATA.y == "yes", "10", "20"))
    model = make_pipeline(FunctionTransformer(partial(np.equal, "10")), LogisticRegression())
    project.write("m/model.pkl", pickle.dumps(model.fit(data[["code"]], data.y)))
    mlmodel(project, "sklearn", {"code": "string"}, pickled_model="model.pkl")
    assert (answers(project, data, "m", flags=TRUST), project.warnings) == (data.y.tolist(), "")


@pytest.mark.parametrize(
    ("flavor", "name", "file"),
    [
        ("xgboost", "xgb.ubj", "model.ubj"),
        ("lightgbm", "lgb.txt", "model.lgb"),
        ("onnx", "m.onnx", "model.onnx"),
    ],
)
def test_other_mlflow_flavors_load_without_a_flag(project, flavor, name, file):
    expected = named(fitted(DATA, name))
    project.write(f"m/{file}", (project / name).read_bytes())
    mlmodel(project, flavor, {"x": "double", "city": "string", "sex": "string"}, data=file)
    assert answers(project, DATA, "m", classes=ANSWERS) == expected


def test_mlflows_catboost_flavor(project):
    model = CatBoostClassifier(iterations=5, verbose=0, thread_count=1, allow_writing_files=False)
    model.fit(DATA[["x", "city"]], DATA.y, cat_features=["city"])
    mlmodel(project, "catboost", data="model.cb")
    model.save_model("m/model.cb")
    assert answers(project, DATA, "m") == model.predict(DATA[["x", "city"]]).tolist()


def test_mlflows_pytorch_flavor(project):
    module = torch.nn.Linear(1, 2, bias=False)
    module.weight.data = torch.tensor([[0.0], [1.0]])
    mlmodel(project, "pytorch", {"x": "double"}, model_data="data")
    project.write("m/data/pickle_module_info.txt", "mlflow.pytorch.pickle_module")
    torch.save(module, "m/data/model.pth")
    assert answers(project, DATA, "m", classes=ANSWERS, flags=TRUST) == named(DATA.x > 0)


@pytest.mark.parametrize(
    ("settings", "says"),
    [
        ({"flavor": "spark"}, 'flavors are "python_function" and "spark"'),
        ({"flavor": "sklearn", "loader": "own", "pickled_model": "a.skops"}, "function: module"),
        ({"flavor": "sklearn", "pickled_model": "../a.skops"}, "which the folder lacks"),
        ({"flavor": "sklearn", "pickled_model": ".git/a.skops"}, "which the folder lacks"),
        ({"flavor": "sklearn"}, "not as MLflow writes it"),
    ],
)
def test_an_mlflow_folder_that_cannot_be_loaded_says_why(project, settings, says):
    for name in ("a.skops", "m/a.skops", "m/.git/a.skops"):
        project.write(name, skops.io.dumps(pipeline(DATA)))
    mlmodel(project, **settings)
    with pytest.raises(certify.InputError, match=says):
        load_model(project / "m", TARGET, trust_code=False)


def search(kind=RandomizedSearchCV, **more):
    space = {"C": stats.loguniform(0.01, b=10), "tol": stats.uniform(0, 1e-3)}
    return kind(LogisticRegression(), {**space, "max_iter": range(90, 99)}, cv=2, **more)


@pytest.mark.parametrize(
    "last",
    [
        search(n_iter=2, scoring=["accuracy", "roc_auc"], refit="roc_auc"),
        search(HalvingRandomSearchCV, n_candidates=2, min_resources=100),
    ],
    ids=["random", "halving"],
)
def test_a_random_search_loads_without_a_flag(project, last):
    model = pipeline(DATA, last=last)
    assert answers(project, DATA, model) == model.predict(DATA).tolist()


def test_a_search_is_retrained_from_the_same_distributions_without_their_stored_source(project):
    own = search(n_iter=2, random_state=3).fit(DATA[["x"]], DATA.y)
    own.param_distributions["C"].dist._parse_arg_template += "\nopen('touched', 'w')\n"
    path = project.write("m.skops", skops.io.dumps(own))
    model = load_model(path, TARGET, trust_code=False).model
    again = model.retrained(DATA[["x"]], np.asarray(DATA.y == "yes", dtype=float), 3)
    assert again.estimator.cv_results_["params"] == own.cv_results_["params"]
    assert not (project / "touched").exists()
