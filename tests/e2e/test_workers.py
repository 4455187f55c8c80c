import datetime
import json
import pickle
import subprocess
import sys
from dataclasses import replace
from decimal import Decimal

import numpy as np
import pandas as pd
import psutil
import pytest
import skops.io
from sklearn.ensemble import RandomForestClassifier
from sklearn.neighbors import KNeighborsClassifier

import certify
from certify.dataset.targets import locate, open_target
from certify.explain.tables import make_explainer
from certify.models.limits import ModelLimits, model_scope
from certify.models.sklearn_models import SklearnModel
from certify.models.worker import protocol
from certify.models.worker.watchdog import memory_here
from certify.scores.registry import REGISTERED, Scores
from tests import misbehaving as bad
from tests.misbehaving import Sign, all_ended, noted_pids
from tests.support import BODY, ERRORS, people, pipeline

TRUST = ["--trust-model-code"]
SCHEME = ["--scheme", "scheme.yaml"]
COMMANDS = {
    "assess": ["assess", "target.yaml", *SCHEME, "--out", "out"],
    "compare": [
        *("compare", "target.yaml", *SCHEME, "--requirement", "errors", "--out", "out"),
        *("--model", "m.pkl", "--model", "./m.pkl", "--set-aside", 0),
    ],
    "monitor": ["monitor", "target.yaml", "data.csv", *SCHEME, "--state", "out"],
    "audit run": ["audit", "run", "target.yaml", "--budget", 5, "--out", "out"],
    "audit draw": [
        "audit",
        "draw",
        "target.yaml",
        *SCHEME,
        "--requirement",
        "errors",
        "--out",
        "out",
    ],
    "audit train": [
        "audit",
        "train",
        "target.yaml",
        "--strategy",
        "ranker",
        "--out",
        "out",
        "--no-explanations",
    ],
}


def with_model(project, model, *requirements, rows=(77,)):
    data = people(400)
    data.loc[list(rows), "x"] = 9
    project.write("m.pkl", pickle.dumps(model))
    stated = {"same-answers-across-versions": "Its class is in the tests, which do not change."}
    project.prepare(data, *requirements or [ERRORS], model="m.pkl", label="y", assumptions=stated)


def assess(project, *flags):
    return project.run("assess", "target.yaml", *SCHEME, "--out", "run", *TRUST, *flags)


@pytest.mark.parametrize(("wrap", "doing"), [(Sign, "answering"), (bad.OnLoading, "loading")])
@pytest.mark.parametrize(
    ("act", "flags", "said"),
    [
        (bad.crash, [], "crashed (SIGSEGV)"),
        (bad.leave, [], "ended its process, with status 0"),
        (sys.exit, [], "m.pkl"),
        (bad.run_out, [], "emory"),
        (bad.hang, ["--model-timeout", 3], "took more than 3 s"),
        (bad.eat, ["--model-memory", 1], "used more than 1 GB"),
    ],
    ids=["crash", "leave", "exit", "run out", "hang", "eat"],
)
def test_a_model_that_goes_down_gives_no_verdict_and_no_run(project, wrap, doing, act, flags, said):
    if act is bad.hang:  # The libraries' first import must not count toward this short limit.
        with_model(project, Sign())
        assert project.run(*COMMANDS["assess"], *TRUST).code == 0
    with_model(project, wrap(act))
    result = assess(project, *flags)
    assert (result.code, result.out) == (2, "")
    assert said in result.err
    assert doing in result.err or "does not load" in result.err
    assert not list(project.folder.glob("*run*"))
    assert act is not bad.hang or all_ended(noted_pids())


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_keeps_its_limits_and_closes_its_workers(project, command):
    with_model(project, Sign(bad.eat))
    result = project.run(*COMMANDS[command], *TRUST, "--model-memory", 0.7)
    assert (result.code, "--model-memory" in result.err) == (2, True)
    assert not (project / "out").is_file()
    assert not list(project.folder.glob("out/*.json"))
    with_model(project, Sign(bad.note_pid))
    assert project.run(*COMMANDS[command], *TRUST).code in (0, 3)
    assert all_ended(noted_pids(), seconds=0)


def test_replay_and_issue_keep_the_limits_too(project):
    with_model(project, Sign(bad.note_pid))
    assert assess(project).code == 0
    tight = [*TRUST, "--model-memory", 0.001]
    certify.keygen("k")
    addresses = {"body_address": "1 Road", "client_address": "2 Lane", "scope": "Loans"}
    accepts = ["unseen-in-training", "same-answers-across-versions"]
    project.write("details.yaml", {**addresses, "accepts": accepts})
    with_model(project, Sign(bad.eat))
    for result in (project.run("replay", "run", *tight), project.issue(*BODY, *tight)):
        assert (result.code, "--model-memory" in result.err) == (2, True)
    with_model(project, Sign(bad.note_pid))
    assert certify.replay("run", trust_model_code=True)
    assert all_ended(noted_pids(), seconds=0)


def test_a_score_that_swallows_the_crash_gets_no_verdict(project, monkeypatch):
    def swallowing(batch):
        try:
            batch.model.predict(batch.inputs.assign(x=9))
        except Exception:
            return Scores(np.zeros(batch.size))

    score = replace(REGISTERED["wrong_prediction"], function=swallowing)
    monkeypatch.setitem(REGISTERED, "wrong_prediction", score)
    monkeypatch.setattr(
        "certify.scores.predictions.BatchPredictions.predictions", property(lambda a: a.labels)
    )
    with_model(project, Sign(bad.crash), rows=())
    result = assess(project)
    assert (result.code, "SIGSEGV" in result.err) == (2, True)


def test_rows_on_which_it_raises_are_listed(project):
    with_model(project, Sign(error=KeyError("x")), rows=(77, 300))
    assess(project)
    assert project.finding["failed_rows"] == [77, 300]


@pytest.mark.parametrize(
    ("error", "share"),
    [
        (ValueError("x is blank"), 0),
        (bad.OwnValueError("no"), 0),
        (ValueError(), 1),
        (KeyError("x"), 1),
    ],
)
def test_a_clean_refusal_is_still_told_from_other_errors(project, error, share):
    requirement = {"id": "flaws", "spec": "usability/imperfect-inputs", "with": {"sample": 30}}
    with_model(project, Sign(error=error), requirement, rows=())
    assess(project)
    assert project.finding["estimate"] == share


@pytest.mark.parametrize(
    ("last", "exact"),
    [
        (None, True),
        (RandomForestClassifier(3, random_state=0), True),
        (KNeighborsClassifier(), False),
    ],
)
def test_a_worker_answers_explains_and_retrains_as_the_estimator_does(project, last, exact):
    data = people(200)
    estimator, frame = pipeline(data, last=last), data[["x", "city"]]
    project.prepare(data, model=estimator, label="y")
    with model_scope(ModelLimits()):
        model = open_target(locate("target.yaml")).model
        assert (
            estimator.classes_[model.predict(frame).astype(int)] == estimator.predict(frame)
        ).all()
        assert (model.probabilities(frame) == estimator.predict_proba(frame)).all()
        here, there = (
            make_explainer(m, frame[:20], 0) for m in (SklearnModel(estimator, "m"), model)
        )
        rows = frame[:9], model.predict(frame[:9]), np.arange(9)
        assert there.is_exact == exact
        assert (here.explain(*rows) == there.explain(*rows)).all()
        flipped = model.retrained(frame, (data.y == "no").to_numpy(float), 0)
        expected = pipeline(data.assign(y=data.y == "no"), last=last).predict(frame)
        assert (flipped.predict(frame) == expected).all()


def test_a_worker_gets_no_secrets(project, monkeypatch):
    for name in ("CERTIFY_ENDPOINT_TOKEN", "DATABASE_URL", "TORCH_HUB_TOKEN"):
        monkeypatch.setenv(name, "a secret")
    with_model(project, Sign(bad.note_environment))
    assert assess(project).code == 0
    seen = (project / "environment").read_text()
    assert "OMP_NUM_THREADS" in seen
    assert "a secret" not in seen
    assert "passphrase" not in seen.lower()


def test_a_warning_in_a_worker_reaches_the_user(project):
    with_model(project, Sign(bad.warn))
    assert "Warning: A setting has no effect." in assess(project).err


def test_workers_do_not_share_their_random_numbers(project):
    with_model(project, bad.Coin())
    assess(project)
    assert project.run("replay", "run", *TRUST).code == 1


@pytest.mark.parametrize("can_fork", [True, False])
def test_a_script_needs_no_main_guard_and_keeps_its_output(project, can_fork):
    with_model(project, Sign(bad.chatter))
    project.write(
        "script.py",
        f"import sys; sys.path[:0] = {sys.path!r}\n"
        f"import certify.models.worker.processes as p; p.CAN_FORK = {can_fork}\n"
        "import certify; print('started')\n"
        "print(certify.assess('target.yaml', 'scheme.yaml', trust_model_code=True).verdict)\n",
    )
    done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True, check=True)
    assert done.stdout == "started\npass\n"
    assert "chatter" in done.stderr


def test_a_pickle_of_a_scripts_own_class_says_what_to_do(project, monkeypatch):
    own = type("Own", (), {"__module__": "__main__"})
    monkeypatch.setattr(sys.modules["__main__"], "Own", own, raising=False)
    with_model(project, own())
    result = assess(project)
    assert result.code == 2
    assert all(words in result.err for words in ("'Own'", "into a module"))


def test_check_survives_a_file_that_crashes_its_library(project):
    model = pipeline(people(), last=RandomForestClassifier(1, random_state=0))
    model[-1].estimators_[0].tree_.children_left[0] = 2**40
    model[-1].estimators_[0].tree_.children_right[0] = 2**40
    project.write("bad.skops", skops.io.dumps(model))
    project.prepare(people(50), model="bad.skops", label="y")
    result = project.run("check", "target.yaml")
    assert (result.code, "bad.skops" in result.err) == (2, True)


@pytest.mark.parametrize(
    ("groups", "limits", "expected"),
    [
        ("0::/", {"memory.max": "5000"}, 5000),
        ("0::/a/b", {"a/b/memory.max": "max", "a/memory.max": "7000"}, 7000),
        ("3:cpu:/\n4:memory:/docker/1", {"memory/memory.limit_in_bytes": "6000"}, 6000),
        ("0::/", {"memory.max": "max"}, psutil.virtual_memory().total),
    ],
)
def test_the_default_limit_on_memory_heeds_a_container(project, groups, limits, expected):
    project.write("proc/self/cgroup", f"{groups}\n")
    for name, limit in limits.items():
        project.write(f"sys/fs/cgroup/{name}", f"{limit}\n")
    assert memory_here(project.folder) == expected


@pytest.mark.parametrize("flags", [["--model-memory", 0], ["--model-timeout", "nan"]])
def test_a_limit_must_be_a_positive_number(project, flags):
    with_model(project, Sign())
    assert f"{flags[0]} is" in assess(project, *flags).err


@pytest.mark.parametrize(
    "value",
    [
        *(None, True, 2**70, "é\ud800", float("inf"), b"\0", Decimal("1.10"), pd.NA, pd.NaT),
        *(np.float32(0.1), np.float64(2), np.str_("a"), np.bool_(True), np.datetime64("2020-01")),
        *(pd.Timestamp("2020-01-01 01:02"), datetime.date(2020, 1, 1), pd.Interval(0, 1)),
        *({0: [1, (2,)], "is": frozenset({"a"})}, np.array(["a", None]), np.eye(2, dtype="i4")),
    ],
    ids=repr,
)
def test_values_leave_a_worker_with_their_types(value):
    arrived = protocol.decode(protocol.encode(value))
    assert (type(arrived), repr(arrived)) == (type(value), repr(value))


def test_nothing_but_plain_values_leaves_a_worker():
    with pytest.raises(TypeError, match="Sign"):
        protocol.encode(Sign())
    pointers = {"is": "array", "of": ["O", [1], {"is": "bytes", "of": ["AAAAAAAAAAA="]}]}
    for content in (pickle.dumps(1), json.dumps(pointers).encode()):
        with pytest.raises(ValueError, match=r"decode|plain"):
            protocol.decode(content)
