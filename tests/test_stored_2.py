"""What format 2 was the first to store still opens. The fixtures are never made again."""

import json
import shlex
import shutil
from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import certify
from certify.formats.diagnosis import Diagnosis
from certify.models.language import journal
from tests.stored_files import BOUNDARY, is_wrong, open_stored, picked, read, registry, signed

SUMS = ["language/target.yaml", "--trust-model-code", "--scheme"]


@pytest.fixture
def stored(project, monkeypatch):
    return open_stored(project, monkeypatch, "format-2")


def findings(report):
    return {item.requirement: item for item in report.findings}


def survey():
    data = pd.read_csv("survey/data.csv").merge(pd.read_csv("survey/people.csv"))
    return data.assign(wrong=is_wrong(data), approved=data.x > BOUNDARY)


def weighted(data, column, by):
    return (data[column] * data.w).groupby(data[by]).sum() / data.w.groupby(data[by]).sum()


def hand_in(stored, folder):
    """Give the true outcomes of all the picks that are still open."""
    sheet = certify.load_audit(folder).sheet
    sheet["true outcome"] = stored.data.y.to_numpy()[sheet["row"]]
    return certify.audit_judge(folder, sheet, reviewer="Team B")


@pytest.mark.parametrize("folder", [".", "survey", "series", "language", "hiring"])
def test_each_run_is_reproduced_and_exported(stored, folder):
    result = certify.replay(f"{folder}/run")
    assert (result.differences, result.reproduced) == ([], True)
    assert stored.run("export", f"{folder}/run", "--out", "summary.md").code == 0


def test_its_run_is_signed_again_and_equals_a_new_assessment(stored):
    assert stored.issue("--out", "again.json").code == 0
    assert certify.verify("again.json", key="k.pub", model="model.onnx", run="run")
    certify.assess("target.yaml", out="new")
    changes = json.loads(stored.run("diff", "run", "new", "--json").out)
    assert {item["trend"] for item in changes["findings"]} == {"same"}
    assert changes["answers"] == {"compared": 1500, "changed": 0}


def test_its_certificate_and_status_list_expire(stored):
    stored.now += timedelta(days=9)
    assert certify.verify("run/certificate.json", trust="trust.json")
    with pytest.raises(certify.InvalidCertificate, match="status list"):
        certify.verify("run/certificate.json", **stored.checks)
    stored.now += timedelta(days=365)
    with pytest.raises(certify.InvalidCertificate, match="expired"):
        certify.verify("run/certificate.json", trust="trust.json")


def test_weights_units_segments_assumptions_and_a_checklist_keep_their_meaning(stored):
    data = survey()
    rates = weighted(data, "approved", "sex")
    again = certify.assess("survey/target.yaml", "survey/scheme.yaml")
    for report in (certify.load_report("survey/run"), again):
        found = findings(report)
        assert (found["errors"].n, found["errors"].units) == (600, 300)
        assert found["errors"].estimate == pytest.approx(np.average(data.wrong, weights=data.w))
        assert found["ratio"].estimate == pytest.approx(rates.min() / rates.max())
        by_site = {item.segment["site"]: item.estimate for item in found["each-site"].segments}
        assert by_site == pytest.approx(dict(1 - weighted(data, "wrong", "site")))
        assert (report.verdict, found["appeals"].verdict) == ("fail", "pass")
        assert "inputs-as-in-use" in [item.id for item in report.assumptions]
    stored.write("survey/procedures.md", "# Procedures\n\nNobody reads an appeal.\n")
    changed = certify.assess("survey/target.yaml", "survey/scheme.yaml")
    assert findings(changed)["appeals"].verdict == "inconclusive"


def test_a_series_keeps_its_blocks(stored):
    data = pd.read_csv("series/data.csv")
    (found,) = certify.load_report("series/run").findings
    assert (found.verdict, found.n) == ("pass", 400)
    assert found.estimate == pytest.approx((data.p - data.y).abs().mean())
    assert 1 < found.units < 400


def test_its_signed_report_is_genuine_and_no_certificate(stored):
    path, given = "survey/run/signed-report.json", {"trust": "trust.json", "model": "model.onnx"}
    result = certify.verify(path, report=True, run="survey/run", **given)
    assert (result.claim.kind, result.claim.verdict, bool(result)) == ("report", "fail", False)
    with pytest.raises(certify.InvalidCertificate, match="report"):
        certify.verify(path, **given)
    assert stored.run("export", path, "--trust", "trust.json", "--out", "report.html").code == 0
    assert stored.run("check", "details.yaml", "trust.json").code == 0


@pytest.mark.parametrize("ending", ["html", "pdf"])
def test_an_auditors_summary_is_the_signed_one(stored, ending):
    page = Path(f"hiring/run/signed-report-summary.{ending}")
    given = {"key": "hiring/auditor.pub", "report": True, "dossier": page}
    claim = certify.verify("hiring/run/signed-report.json", **given).claim
    data = pd.read_csv("hiring/data.csv")
    for name, by in {"sex": "sex", "race": "race", "intersectional": ["sex", "race"]}.items():
        rates = data.groupby(by).selected.mean()
        assert findings(claim)[name].estimate == pytest.approx(rates.min() / rates.max())
    page.write_bytes(page.read_bytes() + b"\n")
    with pytest.raises(certify.InvalidCertificate):
        certify.verify("hiring/run/signed-report.json", **given)


def test_an_auditors_details_still_sign(stored):
    flags = ["--role", "auditor", "--details", "hiring/details.yaml", "--out", "again.json"]
    stored.run("keygen", "--out", "k")
    result = stored.run(
        "issue", "hiring/run", "--report", "--key", "k.key", "--issuer", "A", *flags
    )
    assert (result.code, signed("again.json")["role"]) == (0, "auditor")


def test_its_submission_replays_with_no_other_file(stored):
    shutil.move("survey/submission.zip", ".")
    shutil.rmtree("survey")
    Path("model.onnx").unlink()
    received = certify.unpack("submission.zip", out="received")
    assert certify.replay(received.run).reproduced


def test_its_diagnosis_opens(stored):
    leads = findings(Diagnosis.model_validate(read("survey/diagnosis/diagnosis.json")))
    rates = weighted(survey(), "approved", "sex")
    assert leads["ratio"].gaps[0].gap == pytest.approx(rates["Male"] - rates["Female"])
    assert [item.column for item in leads["ratio"].drivers] == ["x"]
    assert leads["errors"].slices[0].rate == 1  # From x = 1 on, every true outcome is "no".


def test_a_language_models_declaration_holds_for_its_recorded_replies(stored):
    given = {"key": "language/vendor.pub", "model": "language/assistant.py", "run": "language/run"}
    (found,) = certify.verify("language/run/certificate.json", **given).claim.findings
    assert (found.n, found.estimate) == (60, pytest.approx(0.9))  # Every tenth sum is wrong.
    Path("language/assistant.py").unlink()
    assert certify.replay("language/run").replies == "recorded"


def test_an_interrupted_assessment_resumes_from_its_journal(stored, monkeypatch):
    # A journal is named for the place of its run, and serves for a week.
    monkeypatch.setenv("CERTIFY_JOURNALS", str(stored / "journals"))
    monkeypatch.setattr(journal, "digest_json", lambda command: "0" * 32)
    monkeypatch.setattr(journal, "KEPT_DAYS", 10**6)
    stored.write(f"journals/{'0' * 32}.jsonl", Path("language/journal.jsonl").read_bytes())
    result = stored.run("assess", *SUMS, "language/scheme.yaml", "--out", "resumed")
    assert (result.code, "This makes 40 calls" in result.err) == (0, True)
    assert certify.load_report("resumed").findings[0].estimate == pytest.approx(0.9)


def test_its_drawn_replies_are_judged_and_settle_their_requirement(stored):
    sheet = certify.load_audit("language/drawn").sheet.assign(judgement="answered")
    assert certify.audit_judge("language/drawn", sheet, reviewer="Team B").verdict == "pass"
    flags = ["language/refusals.yaml", "--attach", "language/drawn", "--out", "judged"]
    assert stored.run("assess", *SUMS, *flags).code == 0
    assert certify.load_report("judged").findings[0].estimate == 0


def test_its_registry_knows_what_is_due_and_closes_it(stored):
    def listed():
        rows = json.loads(registry(stored, "list", "--json").out)
        return next(row for row in rows if row["id"] == name)

    name = signed("run/certificate.json")["id"]
    stored.now += timedelta(days=40)  # The correction had 30 days, and the next visit 90.
    row = listed()
    assert [(item["number"], item["overdue"]) for item in row["nonconformities"]] == [(2, True)]
    assert (row["status"], row["visit_overdue"], bool(row["last_visit"])) == ("valid", False, True)
    assert registry(stored, "extract", name, "--monitor-state", "--out", "state.json").code == 0
    assert read("state.json") == read("certified/monitor.json")
    assert registry(stored, "close", name, "--reason", "It was corrected").code == 0
    assert (listed()["nonconformities"], registry(stored, "check").code) == ([], 0)


def test_its_monitor_goes_on_under_its_certificate_and_the_drift_ends(stored):
    def monitor(batch):
        given = {"certificate": "run/certificate.json", "state": "certified", **stored.checks}
        return certify.monitor("target.yaml", batch, **given)

    state = monitor("shifted.csv")
    assert (state.rows, state.alarms, bool(state)) == (400, [], False)
    assert {item.column for item in state.drift} == {"x", "score", "decision"}
    usual = pd.concat([stored.data] * 3).sample(frac=1, random_state=0).assign(case=range(4500))
    state = monitor(usual)
    assert (state.rows, state.alarms, state.drift) == (4900, [], [])


def test_its_fixed_draw_is_judged_to_its_verdict(stored):
    assert len(certify.load_audit("fixed").judgements) == 20
    assert hand_in(stored, "fixed").verdict == "pass"
    found = findings(certify.assess("unlabelled.yaml", attach="fixed"))["wrong-predictions"]
    assert (found.verdict, found.n) == ("pass", len(picked("fixed")))
    assert found.lower < stored.wrong.mean() < found.upper


def test_its_draw_for_outcomes_goes_on_from_its_first_look(stored):
    looks = read("outcomes/audit.json")["certifying"]["looks"]
    assert findings(certify.load_audit("outcomes"))["wrong-predictions"].n == looks[0]["picks"]
    hand_in(stored, "outcomes")
    found = findings(certify.assess("unlabelled.yaml", attach="outcomes"))
    errors, floor = found["wrong-predictions"], found["performance-floor"]
    assert errors.n == len(picked("outcomes")) > looks[0]["picks"]
    assert errors.lower < stored.wrong.mean() < errors.upper
    assert floor.lower < 1 - stored.wrong.groupby(stored.data.y).mean().max() < floor.upper


def test_its_audit_takes_a_third_round_under_the_policy_that_it_learned(stored):
    rows, policy = picked("rounds"), Path("rounds/agent.npz").read_bytes()
    assert sorted(certify.load_audit("rounds").errors) == sorted(
        row for row in rows[:30] if stored.wrong[row]
    )
    assert len(hand_in(stored, "rounds").errors) == stored.wrong[rows].sum()
    assert len(certify.audit_next("rounds", budget=20).sheet) == 20
    assert (picked("rounds")[:40], len(set(picked("rounds")))) == (rows, 60)
    assert Path("rounds/agent.npz").read_bytes() == policy


def test_its_comparison_on_groups_leads_to_the_winners_assessment(stored):
    assert stored.run(*shlex.split(read("fairer/comparison.json")["command"])[1:]).code == 0
    report, data = certify.load_report("fairer-run"), pd.read_csv("fairer/set-aside.csv")
    rates = (data.x > BOUNDARY).groupby(data.sex).mean()
    assert findings(report)["four-fifths"].estimate == pytest.approx(rates.min() / rates.max())
    assert [item.kind for item in report.setup.attachments] == ["comparison"]
