import base64
import json
import shutil
from datetime import date
from pathlib import Path

import pytest
import skops.io
import yaml

from tests.monitoring.logs import state_of
from tests.support import people, pipeline

SIGNED = ["--certificate", "run/certificate.json"]
STORED = Path(__file__).parents[1] / "stored/format-1"


def monitor(project, *flags):
    return project.run("monitor", "target.yaml", "batch.csv", "--state", "state", *flags)


def changed(project, **settings):
    project.write("target.yaml", yaml.safe_load((project / "target.yaml").read_text()) | settings)


def test_a_certificate_gives_the_limits_and_covers_nothing_but_what_was_signed(project):
    project.passing_run()
    assert project.issue().code == 0
    (project / "scheme.yaml").unlink()
    project.write("batch.csv", people(seed=5))
    shutil.copy(project / "model.skops", project / "deployed.skops")
    assumed = yaml.safe_load((project / "target.yaml").read_text()).get("assumptions", {})
    assumed["labels-missing-at-random"] = "A random tenth is looked up."
    changed(project, name="Renamed", model="deployed.skops", assumptions=assumed)
    result = monitor(project, *SIGNED, "--key", "k.pub")
    assert (result.code, "are the signed ones" in result.err) == (0, True), result.err
    state, target = state_of(project), (project / "target.yaml").read_text()
    assert state["scheme"]["requirements"] == project.report["setup"]["scheme"]["requirements"]

    project.write("other.skops", skops.io.dumps(pipeline(people(seed=2))))
    project.write("batch.csv", people(seed=6))
    for settings, said in (
        ({"model": "other.skops"}, "The deployed model is not the certified one."),
        ({"model": None, "prediction": "p"}, "the target names recorded outputs"),
        ({"decision_threshold": 0.9}, "in decision_threshold"),
        ({"favorable": "no"}, "in favorable"),
        ({"read": {"replace": {"sex": {"F": "M"}}}}, "only by a digest"),
        ({"data": "batch.csv"}, "is not the certified"),
    ):
        project.write("target.yaml", yaml.safe_load(target) | settings)
        result = monitor(project, *SIGNED, "--key", "k.pub")
        assert (result.code, said in result.err) == (1, True), result.err
        assert state_of(project) == state


def test_a_previous_model_must_be_the_signed_one_but_documents_may_be_left_out(project):
    project.passing_run()
    (project / "docs").mkdir()
    project.write("docs/card.md", "A model card")
    shutil.copy(project / "model.skops", project / "docs/old.skops")
    changed(project, documents={"card": "docs/card.md"}, previous_model="docs/old.skops")
    moved = {"data": "data.csv", "model": "model.skops"}
    changed(project, **{key: str(shutil.move(name, "docs")) for key, name in moved.items()})
    shutil.rmtree(project / "run")
    assert project.run("assess", "target.yaml", "--scheme", "scheme.yaml", "--out", "run").code == 0
    assert project.issue().code == 0
    project.write("batch.csv", people(seed=5))
    for documents in ({"card": "docs/card.md"}, {}):
        changed(project, documents=documents)
        result = monitor(project, *SIGNED, "--key", "k.pub")
        assert result.code == 0, result.err
    project.write("docs/old.skops", skops.io.dumps(pipeline(people(seed=2))))
    result = monitor(project, *SIGNED, "--key", "k.pub")
    assert (result.code, "previous_model is not the certified" in result.err) == (1, True)


def test_a_signed_report_is_no_certificate_even_of_a_pass(project):
    project.passing_run()
    assert project.issue("--report", "--out", "report.json").code == 0
    project.write("batch.csv", people(seed=5))
    result = monitor(project, "--certificate", "report.json", "--key", "k.pub")
    assert (result.code, "certifies nothing" in result.err) == (1, True), result.err


@pytest.fixture
def stored(project, monkeypatch):
    """What release 0.1.0 certified, on the day of its issue."""
    shutil.copytree(STORED, project.folder, dirs_exist_ok=True)
    rows = (STORED / "test.csv").read_text().splitlines(True)
    project.write("batch.csv", "".join(rows[:501]))
    payload = json.loads((STORED / "run/certificate.json").read_text())
    payload = payload.get("dsseEnvelope", payload)["payload"]
    day = date.fromisoformat(json.loads(base64.b64decode(payload))["predicate"]["valid_from"])
    monkeypatch.setattr("certify.signing.verification._today", lambda: day)
    return project


def test_a_format_1_certificate_serves_too(stored):
    flags = [*SIGNED, "--trust", "trust.json"]
    changed(stored, weight=False)
    result = monitor(stored, *flags)
    assert (result.code, state_of(stored)["rows"]) == (0, 500), result.err
    changed(stored, features=["x", "sex"])
    assert "certified one in features" in monitor(stored, *flags).err
    changed(stored, model="rival.onnx")
    assert "model is not the certified one" in monitor(stored, *flags).err


def test_no_certificate_is_taken_unchecked(stored):
    stored.run("keygen", "--out", "other")
    for flags, code, said in (
        (SIGNED, 2, "--key"),
        ([*SIGNED, "--key", "other.pub"], 1, "no rows were counted"),
        ([*SIGNED, "--trust", "trust.json", "--status", "withdrawn.json"], 1, "status list"),
        ([*SIGNED, "--scheme", "general"], 2, "either --scheme or --certificate"),
        (["--scheme", "general", "--key", "other.pub"], 2, "Give --certificate"),
        ([], 2, "either --scheme or --certificate"),
    ):
        result = monitor(stored, *flags)
        assert (result.code, said in result.err) == (code, True), result.err
    assert not (stored / "state").exists()
