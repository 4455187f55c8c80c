"""What was stored in each format version still opens. The fixtures are never made again."""

import json
import shutil

import pytest

import certify
from tests.support import ROOT

DAYS = {"format-1": "2026-12-25"}
"""For each folder in tests/stored, the day on which it was signed."""


@pytest.fixture(params=sorted(path.name for path in (ROOT / "tests/stored").iterdir()))
def stored(project, request):
    shutil.copytree(ROOT / "tests/stored" / request.param, project.folder, dirs_exist_ok=True)
    project.checks = {"trust": "trust.json", "status": "status.json", "at": DAYS[request.param]}
    return project


def test_its_certificates_keep_their_standing(stored):
    everything = {"model": "model.onnx", "run": "run", "scheme": "general", **stored.checks}
    result = certify.verify("run/certificate.json", **everything)
    assert (result.claim.basis.reproduced, result.not_checked) == ("every row", ())
    with pytest.raises(certify.InvalidCertificate, match="withdrawn"):
        certify.verify("withdrawn.json", **stored.checks)


def test_its_run_opens_and_replays(stored, monkeypatch):
    monkeypatch.setattr("certify.workflows.replay.VERSION", "a later one")
    assert certify.load_report("run").verdict == "pass"
    assert certify.replay("run").differences == []
    assert stored.run("export", "run", "--out", "summary.md").code == 0
    assert stored.run("check", "target.yaml", "trust.json").code == 0


def test_its_registry_is_whole_and_takes_further_events(stored):
    def registry(*arguments):
        return stored.run("registry", *arguments, "--registry", "registry.db")

    assert registry("check", "--status", "status.json").code == 0
    events = json.loads(registry("history", "--json").out)
    assert " ".join(event["action"] for event in events) == (
        "refuse issue add-key retire-key issue supersede withdraw suspend reinstate publish"
    )
    assert registry("withdraw", events[4]["certificate"], "--reason", "A test").code == 0
    assert [row["status"] for row in json.loads(registry("list", "--json").out)] == [
        "withdrawn"
    ] * 2
