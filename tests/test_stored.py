"""What was stored in each format version still opens. The fixtures are never made again.

These tests use what every folder in tests/stored has.
"""

import json
import shlex
from base64 import b64decode
from pathlib import Path

import pandas as pd
import pytest

import certify
from certify.models.options import RunOptions
from certify.review.opening import open_review
from tests.stored_files import FORMATS, open_stored, picked, read, registry


@pytest.fixture(params=FORMATS)
def stored(project, monkeypatch, request):
    return open_stored(project, monkeypatch, request.param)


only_in_format_1 = pytest.mark.parametrize("stored", ["format-1"], indirect=True)


def test_its_certificates_keep_their_standing(stored):
    everything = {"model": "model.onnx", "run": "run", "scheme": "general", **stored.checks}
    result = certify.verify("run/certificate.json", **everything)
    assert (result.claim.basis.reproduced, result.not_checked) == ("every row", ())
    with pytest.raises(certify.InvalidCertificate, match="withdrawn"):
        certify.verify("withdrawn.json", **stored.checks)


@only_in_format_1
def test_its_run_opens_and_only_the_requirement_with_a_changed_spec_needs_a_new_assessment(stored):
    assert certify.load_report("run").verdict == "pass"
    result = certify.replay("run")
    assert (list(result.outdated), result.is_only_outdated) == (["protected-variance"], True)
    assert (result.reproduced, result.compared) == (False, 1500)
    said = stored.run("replay", "run")
    assert (said.code, "Assess the model again" in said.out) == (1, True)
    assert "fairness/protected-variance version 1" in " ".join(said.out.split())
    assert stored.run("export", "run", "--out", "summary.md").code == 0
    assert "This run is outdated" in (stored / "summary.md").read_text()
    assert stored.run("check", "target.yaml", "trust.json").code == 0


@only_in_format_1
def test_its_run_is_compared_with_a_new_assessment(stored):
    assert stored.run("assess", "target.yaml", "--scheme", "general", "--out", "new").code == 0
    changes = json.loads(stored.run("diff", "run", "new", "--json").out)
    trends = {item["requirement"]: item["trend"] for item in changes["findings"]}
    assert trends.pop("protected-variance") == "not comparable"
    assert set(trends.values()) == {"same"}
    assert changes["answers"] == {"compared": 1500, "changed": 0}
    assert [item["id"] for item in changes["new_assumptions"]] == ["unseen-in-training"]
    assert "altered" not in " ".join(changes["cautions"])


@only_in_format_1
def test_its_run_is_not_signed_again_under_a_changed_spec(stored):
    result = stored.issue("--out", "again.json")
    assert (result.code, "protected-variance: its spec has changed" in result.err) == (1, True)
    assert certify.verify("run/certificate.json", run="run", **stored.checks)


def test_its_registry_is_whole_and_takes_further_events(stored):
    assert registry(stored, "check", "--status", "status.json").code == 0
    events = json.loads(registry(stored, "history", "--json").out)
    assert " ".join(event["action"] for event in events[:9]) == (
        "refuse issue add-key retire-key issue supersede withdraw suspend reinstate"
    )
    assert events[-1]["action"] == "publish"
    assert registry(stored, "withdraw", events[4]["certificate"], "--reason", "A test").code == 0
    listed = json.loads(registry(stored, "list", "--json").out)
    assert [row["status"] for row in listed] == ["withdrawn"] * 2


def test_a_users_scheme_and_spec_still_judge(stored):
    assert stored.run("check", "own-scheme.yaml", "own-spec.yaml").code == 0
    report = certify.assess("target.yaml", "own-scheme.yaml")
    (own,) = (item for item in report.findings if item.requirement == "right-decisions")
    assert (report.verdict, len(report.findings)) == ("pass", 6)
    assert own.estimate == pytest.approx(1 - stored.wrong.mean())


def test_its_audit_keeps_its_judgements_undo_and_answer_and_takes_more(stored):
    rows = picked("audit")
    with open_review(stored / "audit", RunOptions(), background=False) as review:
        assert review.overview().warnings == []
        assert review.judged.judged == {*rows[:5], 0}  # The sixth pick's was undone.
        assert review.state("Team A").errors == stored.wrong[rows[:5]].sum() > 0
        assert [item.relies_on for item in review.judged.standing_answers] == ["x"]
        assert review.undo("Team A").judged == 5
    sheet = pd.read_csv("audit/sheet.csv", encoding="utf-8-sig").assign(judgement="unsure")
    stored.write("sheet.csv", sheet)
    result = stored.run("audit", "judge", "audit", "sheet.csv", "--reviewer", "Team B")
    assert (result.code, "Stored 10 new judgements" in result.out) == (0, True)
    report = certify.assess("target.yaml", attach="audit")
    assert "The input lies near the boundary." in " ".join(report.setup.attachments[0].answers)


def test_its_sheet_handed_in_again_reverts_no_change_on_the_screen(stored):
    with open_review(stored / "audit", RunOptions(), background=False) as review:
        first = review.judged.judgements[0]
        review.judge("Team A", first.row, "unsure", note="On second thought")
        stored.write("sheet.csv", f"row,true outcome\n{first.row},{first.label}\n")
        result = stored.run("audit", "judge", "audit", "sheet.csv", "--reviewer", "Team A")
        assert "Stored 0 new judgements" in result.out
        assert review.judged.rows_called(["unsure"]) == {first.row}


def test_its_drawn_audit_still_settles_a_requirement_without_labels(stored):
    assert stored.run("audit", "judge", "drawn", "--labels", "target.yaml").code == 0
    stored.write("bare.yaml", (stored / "target.yaml").read_text().replace("label: y\n", ""))
    report = certify.assess("bare.yaml", attach="drawn")
    (found,) = (item for item in report.findings if item.requirement == "wrong-predictions")
    assert (found.verdict, found.n) == ("pass", len(picked("drawn")))
    assert found.lower < stored.wrong.mean() < found.upper


@pytest.mark.parametrize("strategy", ["ranker", "agent"])
def test_its_auditors_still_pick_where_the_errors_are(stored, strategy):
    flags = ["--auditor", f"{strategy}.json", "--budget", 100, "--out", "again"]
    assert stored.run("audit", "run", "target.yaml", *flags).code == 0
    assert read("again/audit.json")["strategy"] == strategy
    assert stored.wrong[picked("again")].mean() > 2 * stored.wrong.mean()
    if strategy == "ranker":
        assert picked("again")[:10] == picked("audit")


def test_its_monitor_knows_its_batch_and_goes_on_to_an_alarm(stored):
    def monitor(batch):
        flags = ["--scheme", "own-scheme.yaml", "--state", "monitoring"]
        return stored.run("monitor", "target.yaml", batch, *flags, "--candidate", "rival.onnx")

    stored.write("seen.csv", "".join(Path("test.csv").read_text().splitlines(True)[:501]))
    result = monitor("seen.csv")
    assert (result.code, "already counted as batch.csv" in result.err) == (0, True)
    stored.write("drifted.csv", stored.data[500:].assign(x=lambda rows: -rows.x))
    assert monitor("drifted.csv").code == 1
    state = read("monitoring/monitor.json")
    assert state["rows"] == 1500
    assert all(alarm["row"] >= 500 for alarm in state["alarms"])


def test_its_comparison_leads_to_the_winners_assessment(stored):
    with (stored / "comparison/winner.yaml").open("a") as target:
        target.write("assumptions: {independent-rows: Each row was drawn by itself.}\n")
    assert stored.run(*shlex.split(read("comparison/comparison.json")["command"])[1:]).code == 0
    report = certify.load_report("comparison-run")
    assert report.rows == 0.3 * 1500
    assert "the rows that the comparison set aside" in report.setup.attachments[0].summary[-1]


def test_every_stored_file_says_which_format_it_has(stored):
    documents = [read(path) for path in Path().rglob("*.json")]
    for path in Path().rglob("*.jsonl"):
        documents += map(json.loads, path.read_text("utf-8").splitlines())
    for document in documents:
        if "dsseEnvelope" in document:
            document = json.loads(b64decode(document["dsseEnvelope"]["payload"]))["predicate"]
        assert document["format"] >= 1
