"""A Python function as the model: what runs is what the digest covers."""

import os
import pickle
import py_compile
import sys

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

import certify
from certify.files import list_files
from tests.support import BODY, ERRORS, VARIANCE, given, people, pipeline, scheme

TRUST = ["--trust-model-code"]
CLASSES = {"label": "y", "classes": ["no", "yes"]}
RULE = 'def predict(rows):\n    return (rows.x > -0.5).map({True: "yes", False: "no"})\n'
PACKAGE = {
    "m/scoring/__init__.py": "",
    "m/scoring/main.py": (
        "from .rule import above\n"
        "def predict(rows):\n"
        "    import words\n"
        "    return above(rows).map(words.ANSWERS)\n"
    ),
    "m/scoring/rule.py": (
        "from pathlib import Path\n"
        "CUT = float((Path(__file__).parent / 'cut.txt').read_text())\n"
        "def above(rows):\n"
        "    return rows.x > CUT\n"
    ),
    "m/scoring/cut.txt": "-0.5",
    "m/words.py": "ANSWERS = {True: 'yes', False: 'no'}\n",
}
FOLDER = {"model": "m", "function": "scoring.main:predict"}


def expected(data, cut=-0.5):
    return np.where(data.x > cut, "yes", "no").tolist()


def answers(project, data, flags=(), **settings):
    result = project.assess(data, ERRORS, flags=[*TRUST, *flags], **{**CLASSES, **settings})
    assert result.code != 2, result.err
    return project.evidence("errors").prediction.tolist()


def refusal(project, **settings):
    result = project.assess(people(30), ERRORS, flags=TRUST, **{**CLASSES, **settings})
    assert result.code == 2
    return result.err


def write(project, files):
    for name, text in files.items():
        project.write(name, text)


def in_memory(function, data, requirement=ERRORS, **settings):
    report = certify.assess(
        model=function, data=data, scheme=scheme(requirement), **{**CLASSES, **settings}
    )
    return report.findings[0].estimate


@pytest.mark.parametrize(
    "settings",
    [
        {"model": "code.py:predict"},
        {"model": "code.py", "function": "predict"},
        {"model": "code.py", "function": "code:predict"},
        FOLDER,
        {"model": "m", "function": "scoring/main.py:predict"},
    ],
    ids=str,
)
def test_a_function_is_assessed_replayed_signed_and_verified(project, settings):
    write(project, {**PACKAGE, "code.py": RULE})
    data = people(400)
    reasons = {"id": "reasons", "spec": "transparency/reasoning-errors", "at_most": 0.05}
    more = {"protected": ["sex"], "reasoning": {"forbidden": ["sex"]}, **CLASSES, **settings}
    assert project.assess(data, ERRORS, VARIANCE, reasons, flags=TRUST, **more).code == 0
    assert project.evidence("errors").prediction.tolist() == expected(data)
    assert project.run("replay", "run", *TRUST).code == 0
    assert project.issue(*BODY, *TRUST).code == 0
    path = settings["model"].removesuffix(":predict")
    assert project.verify("--model", path).code == 0
    assert not list(project.folder.rglob("__pycache__"))
    write(project, {"code.py": RULE + "\n", "m/scoring/cut.txt": "0"})
    assert project.verify("--model", path).code == 1


def test_decisions_on_adult_equal_those_of_the_pipeline_that_it_wraps(project, public_data):
    train, test = (pd.read_csv(public_data / f"adult/{name}.csv.gz") for name in ("train", "test"))
    columns = ["education_num", "marital_status", "sex"]
    model = pipeline(train, columns, "income", DecisionTreeClassifier(random_state=0))
    project.write(
        "m/serve.py",
        "import joblib, pathlib\nmodel = joblib.load(pathlib.Path(__file__).parent / 'm.joblib')\n",
    )
    joblib.dump(model, project / "m/m.joblib")
    settings = {"model": "m", "function": "serve:model.predict", "label": "income"}
    settings |= {"classes": ["<=50K", ">50K"], "features": columns, "weight": False}
    assert answers(project, test, **settings) == model.predict(test).tolist()
    backwards = answers(project, test[test.columns[::-1]], ["--batch-size", 997], **settings)
    assert backwards == model.predict(test).tolist()


def test_no_code_runs_without_the_flag(project):
    project.write("code.py", "open('touched', 'w')\n" + RULE)
    result = project.assess(people(9), ERRORS, model="code.py:predict", **CLASSES)
    assert (result.code, "--trust-model-code" in result.err) == (2, True)
    assert project.run("check", "target.yaml").code == 0
    assert project.run("init", "data.csv", "--model", "code.py", "--out", "t.yaml").code == 0
    assert not (project / "touched").exists()


@pytest.mark.parametrize("name", ["words", "by_path"])
def test_stale_bytecode_never_runs(project, name):
    write(project, PACKAGE)
    project.write(
        "m/by_path.py",
        "import importlib.util as u, os\n"
        "spec = u.spec_from_file_location('w', os.path.dirname(__file__) + '/words.py')\n"
        "words = u.module_from_spec(spec)\n"
        "spec.loader.exec_module(words)\n"
        "def predict(rows):\n"
        "    return (rows.x > -0.5).map(words.ANSWERS)\n",
    )
    source = project.write("m/words.py", "ANSWERS = {True: 'no', False: 'yes'}\n")
    py_compile.compile(source, invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH)
    write(project, PACKAGE)
    before, function = list_files(project / "m"), {"by_path": "by_path:predict"}.get(name)
    found = answers(project, people(50), model="m", function=function or FOLDER["function"])
    assert found == expected(people(50))
    assert list_files(project / "m") == before


def test_two_models_may_use_the_same_module_names(project):
    write(project, PACKAGE)
    assert answers(project, people(50), **FOLDER) == expected(people(50))
    project.write("m/scoring/cut.txt", "1")
    assert answers(project, people(50), **FOLDER) == expected(people(50), 1)
    assert not {"scoring", "words"} & set(sys.modules)


@pytest.mark.parametrize(
    ("start", "says"),
    [
        ("import os, sys\nsys.path.insert(0, os.getcwd())\nimport helper_of_a_model", "imports"),
        ("open('weights.txt').read()", "reads"),
        ("try:\n    open('weights.txt')\nexcept Exception:\n    pass", "reads"),
    ],
)
def test_code_and_files_outside_the_digest_are_refused(project, monkeypatch, start, says):
    monkeypatch.setattr(sys, "path", list(sys.path))
    write(project, {"code.py": f"{start}\n{RULE}", "helper_of_a_model.py": "", "weights.txt": "1"})
    error = refusal(project, model="code.py:predict")
    assert f"the code {says} {project.folder.resolve()}{os.sep}" in error
    assert "model: FOLDER" in error


def test_a_pickled_function_is_refused_since_it_holds_only_a_name(project):
    project.write("m.pkl", pickle.dumps(expected))
    assert "digest would miss" in refusal(project, model="m.pkl")


def test_code_may_import_libraries_and_use_scratch_files(project):
    project.write(
        "code.py",
        "import dataclasses, tempfile, sklearn.isotonic, scipy.signal, zoneinfo\n"
        "zoneinfo.ZoneInfo('Asia/Tokyo')\n"
        "@dataclasses.dataclass\nclass Cut:\n    at: 'float'\n"
        "with tempfile.NamedTemporaryFile() as scratch:\n    open(scratch.name).read()\n" + RULE,
    )
    assert answers(project, people(30), model="code.py:predict") == expected(people(30))


@pytest.mark.parametrize(
    ("code", "settings", "says"),
    [
        (RULE, {"model": "m/code.py"}, "code.py:predict"),
        (RULE, {"model": "m"}, "function: module:name"),
        (RULE, {"model": "m/code.py:predcit"}, 'Did you mean "predict"?'),
        (RULE, {"model": "m", "function": "os:getcwd"}, 'no module "os"'),
        (RULE, {"model": "m", "function": "code:"}, "form module:name"),
        (RULE, {"model": "m/code.py:predict", "function": "other"}, "Remove one"),
        (RULE, {"model": "data.csv", "function": "predict"}, "damaged"),
        (RULE, {"model": "m/code.py:predict", "classes": []}, "task: regression"),
        (RULE, {"model": "m/code.py:predict", "classes": ["no", "si"]}, 'answers "yes"'),
        ("def predict(:", {"model": "m/code.py:predict"}, "SyntaxError"),
        ("import absent_library", {"model": "m/code.py:predict"}, "Install what it needs"),
        ("open('m/log', 'w')\n" + RULE, {"model": "m", "function": "code:predict"}, 'added: "log"'),
    ],
)
def test_a_function_that_cannot_be_used_gets_a_fix(project, code, settings, says):
    project.write("m/code.py", code)
    assert says in refusal(project, **settings)


@pytest.mark.parametrize(
    "function",
    [
        expected,
        lambda rows: np.array(expected(rows))[:, None],
        lambda rows: rows.assign(answer=expected(rows)).sort_values("x").answer,
    ],
    ids=["list", "column", "sorted"],
)
def test_a_callable_works_in_memory_whatever_holds_its_answers(function):
    data = people(200)
    assert in_memory(function, data) == pytest.approx((data.y != expected(data)).mean())


def test_a_function_never_sees_the_label_and_may_give_amounts():
    data = people(50).assign(y=lambda frame: frame.x + 4)
    found = in_memory(
        lambda rows: rows.x + rows.shape[1],
        data,
        given(ERRORS, tolerance=0.1),
        classes=[],
        task="regression",
    )
    assert found == 0


def chance(rows):
    return 1 / (1 + np.exp(-rows.x))


@pytest.mark.parametrize(
    "function",
    [
        chance,
        lambda rows: np.column_stack([1 - chance(rows), chance(rows)]),
        lambda rows: pd.DataFrame({"yes": chance(rows), "no": 1 - chance(rows)}),
    ],
    ids=["one", "by position", "by name"],
)
def test_probabilities_must_be_declared_and_are_found_by_class(function):
    data, settings = people(200), {"favorable": "yes", "decision_threshold": 0.2}
    found = in_memory(function, data, returns="probabilities", **settings)
    assert found == pytest.approx((data.y != expected(data, np.log(0.2 / 0.8))).mean())
    with pytest.raises(certify.InputError, match="returns: probabilities"):
        in_memory(function, data)


@pytest.mark.parametrize(
    ("function", "favorable", "says"),
    [(chance, "no", "one probability for each"), (lambda rows: rows.x, "yes", "from 0 to 1")],
)
def test_unclear_probabilities_are_refused(function, favorable, says):
    with pytest.raises(certify.InputError, match=says):
        in_memory(function, people(50), returns="probabilities", favorable=favorable)


def test_the_shorthand_works_in_python_and_for_rivals(project):
    write(project, {"a.py": RULE, "b.py": RULE.replace("-0.5", "2")})
    data = people(1000)
    found = in_memory("a.py:predict", data, trust_model_code=True)
    assert found == pytest.approx((data.y != expected(data)).mean())
    project.prepare(data, ERRORS, model="a.py:predict", **CLASSES)
    flags = ["--scheme", "scheme.yaml", "--requirement", "errors", "--out", "c", *TRUST]
    rivals = ["--model", "a.py:predict", "--model", "b.py:predict"]
    assert project.run("compare", "target.yaml", *flags, *rivals).code == 0
    assert '"winner": "a.py:predict"' in (project / "c/comparison.json").read_text()
