"""An audit from Python, from the first picks to the assessment."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest

import certify
from tests.support import ACCURACY, ERRORS, Rule, people, pipeline, scheme

DATA = people(600)
BY = {"reviewer": "Team A"}


def with_truth(sheet, data=DATA):
    return sheet.assign(**{"true outcome": data.y.to_numpy()[sheet.row]})


@pytest.fixture
def model(project):
    model = pipeline(people(seed=1))
    project.prepare(DATA, ERRORS, ACCURACY, model=model, label="y")
    return model


def test_rounds_from_python_are_those_of_the_commands(project, model):
    audit = certify.audit(model="model.skops", data="data.csv", label="y", budget=20, out="a")
    said = project.run("audit", "run", "target.yaml", "--budget", 20, "--out", "b").out
    assert str(audit).splitlines()[:2] == said.splitlines()[:2]
    assert json.loads(audit.to_json()) == json.loads((project / "a/audit.json").read_text())
    on_disk = pd.read_csv("a/sheet.csv", dtype=str, keep_default_na=False)
    assert audit.sheet.astype(str).to_dict("list") == on_disk.to_dict("list")
    sheet = with_truth(audit.sheet)

    audit = certify.audit_judge(audit.folder, sheet[:15], **BY)
    wrong = np.flatnonzero(model.predict(DATA) != DATA.y)
    assert audit.errors == sorted(set(wrong) & set(sheet.row[:15])) != []
    assert (len(audit.judgements), list(audit.sheet.index)) == (15, list(sheet.row[15:]))
    project.write("filled.csv", sheet[:15].drop(columns="audit"))
    project.run("audit", "judge", "b", "filled.csv", "--reviewer", "Team A")

    audit = certify.audit_next("a", budget=10)
    project.run("audit", "next", "b", "--budget", 10)
    assert audit.picks == certify.load_audit("b").picks
    assert (len(audit.sheet), all(pick.reasons for pick in audit.picks)) == (15, True)
    assert "Round 2" in str(pickle.loads(pickle.dumps(audit)))
    assert "<iframe" in audit._repr_html_()
    with pytest.raises(TypeError, match="no verdict"):
        bool(audit)


def test_an_estimator_and_a_dataframe_can_be_audited_but_never_stand_for_others(project, caplog):
    data = DATA.set_axis(DATA.index[::-1]).assign(y=lambda rows: (rows.x > 0).astype(int))
    blind = Rule(["x", "city"], lambda rows: ((rows.x > 0) != (rows.city == "A")) * 1, [0, 1])
    data["city"] = np.where(np.arange(600) % 6, "B", "A")
    target = {"model": blind, "data": data, "label": "y"}
    audit = certify.audit(**target, budget=60, out="a", strategy="random")
    certify.audit_judge("a", with_truth(audit.sheet, data), **BY)
    audit = certify.audit_next("a", budget=30)
    assert "of an estimator or a DataFrame" in caplog.text
    audit.sheet["true outcome"] = data.y.to_numpy(float)[audit.sheet.row]
    audit = certify.audit_judge("a", audit.sheet, **BY)
    (fault,) = audit.faults
    assert (fault.description, fault.size) == ("city is A", 100)
    assert (
        sorted(fault.errors) == audit.errors == sorted(p.row for p in audit.picks if p.row % 6 == 0)
    )
    with pytest.raises(certify.InputError, match="by its digest"):
        certify.assess(scheme=scheme(ERRORS), **target, attach="a")


@pytest.mark.parametrize(("flipped", "verdict"), [(False, "pass"), (True, "fail")])
@pytest.mark.parametrize("requirement", ["errors", None])
def test_a_draw_is_judged_until_it_is_finished(project, requirement, flipped, verdict):
    random = np.random.default_rng(0)
    data = pd.DataFrame({"id": range(2000), "p": random.choice(["yes", "no"], 2000)})
    truth = data.assign(y=data.p.replace({"yes": "no", "no": "yes"}) if flipped else data.p)
    project.write("pool.csv", data)
    target = {"data": "pool.csv", "prediction": "p", "task": "classification"}
    audit = certify.audit_draw(target, scheme(ERRORS), requirement=requirement, out="a")
    assert (audit.verdict, bool(audit), audit.finished) == ("inconclusive", False, False)
    while not audit.finished:
        audit = certify.audit_judge("a", with_truth(audit.sheet[:100], truth), **BY)
    assert (audit.verdict, bool(audit)) == (verdict, not flipped)
    assert certify.load_audit("a").findings == audit.findings
    (ours,), (assessed,) = (
        item.findings for item in (audit, certify.assess(target, scheme(ERRORS), attach="a"))
    )
    assert (ours.verdict, ours.upper) == (assessed.verdict, assessed.upper)


def test_the_sheet_of_a_language_model_holds_its_replies(project):
    replies = pd.DataFrame({"q": [f"Ask {n}" for n in range(300)]}).assign(
        r=lambda own: own.q + "\nYes"
    )
    target = {"task": "generation", "prompt": "q", "prediction": "r"}
    limit = scheme({"id": "refusals", "spec": "usability/over-refusal", "at_most": 0.2})
    audit = certify.audit_draw(
        target, limit, data=project.write("log.csv", replies), requirement="refusals", out="a"
    )
    assert list(audit.sheet.reply) == list(replies.r[audit.sheet.row])
    assert certify.audit_judge("a", audit.sheet.assign(judgement="answered"), **BY)


def test_an_auditor_is_trained_on_a_dataframe(project, model):
    target = {"model": "model.skops", "label": "y"}
    auditor = certify.audit_train(**target, data=DATA, strategy="ranker", out="auditor.json")
    assert json.loads(auditor.to_json()) == json.loads((project / "auditor.json").read_text())
    wrong = (model.predict(DATA) != DATA.y).sum()
    assert str(auditor).startswith(f"It learned from 600 rows with {wrong} errors")
    with pytest.raises(TypeError, match="no verdict"):
        bool(auditor)
    audit = certify.audit(**target, data=people(200, 5), auditor="auditor.json", budget=5, out="a")
    assert (audit.strategy, audit.warnings) == ("ranker", [])
    with pytest.raises(certify.InputError, match="a path, not a result"):
        certify.audit("target.yaml", auditor=auditor, budget=5, out="b")


@pytest.mark.parametrize(
    ("function", "key", "more"),
    [
        ("audit_train", "model", {}),
        ("audit_train", "data", {"judgements": "earlier"}),
        ("audit", "model", {"auditor": "auditor.json", "budget": 5}),
        ("audit_draw", "model", {}),
        ("audit_draw", "data", {"requirement": "wrong-predictions"}),
    ],
)
def test_what_could_be_taken_for_another_is_refused(project, model, function, key, more):
    given = {key: model if key == "model" else DATA, **more}
    with pytest.raises(certify.InputError, match=f"{key} is an object in memory.*give that file"):
        getattr(certify, function)("target.yaml", out="a", **given)
    assert not (project / "a").exists()


def test_a_dataframe_is_checked_as_any_sheet(project):
    target = {"data": DATA, "prediction": "y", "budget": 5}
    audit, other = (certify.audit(**target, out=out) for out in "ab")
    for sheet, message in (
        (audit.sheet, "DataFrame: no pick is judged"),
        (audit.sheet.assign(judgement="wrng"), r'DataFrame: for row \d+, the judgement "wrng"'),
        (other.sheet.assign(judgement="right"), "no pick of this audit"),
        (audit.sheet.drop(columns="row"), "needs the columns"),
        ({3: "right"}, "sheet must be a path"),
    ):
        with pytest.raises(certify.InputError, match=message):
            certify.audit_judge("a", sheet, **BY)
    assert certify.load_audit("a").judgements == []
    bare = pd.DataFrame({"row": audit.sheet.row[:2], "judgement": ["both", None]})
    assert certify.audit_judge("a", bare, **BY).errors == [audit.picks[0].row]
