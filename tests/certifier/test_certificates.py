import base64
import hashlib
import json
import shutil
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import jsonschema
import pytest
import skops.io
import yaml
from cryptography.hazmat.primitives import serialization
from securesystemslib.dsse import Envelope
from securesystemslib.exceptions import VerificationError
from securesystemslib.signer import SSlibKey

import certify
from certify.certifier.claims import make_statement
from certify.formats.schemas import json_schema
from certify.signing import envelope, keys
from tests.support import (
    BODY,
    ERRORS,
    RATIO,
    UNAWARE,
    groups,
    in_days,
    people,
    pipeline,
    scheme,
    unlimited,
)


@pytest.fixture
def signed(project):
    project.passing_run()
    assert project.issue().code == 0
    return project


def bundle_of(project):
    return json.loads((project / "run/certificate.json").read_text())


def statement_of(project):
    return json.loads(base64.b64decode(bundle_of(project)["dsseEnvelope"]["payload"]))


def test_a_private_key_is_encrypted_private_and_never_overwritten(project, monkeypatch):
    assert project.run("keygen", "--out", "a.b").code == 0
    content = (project / "a.b.key").read_bytes()
    assert (project / "a.b.key").stat().st_mode & 0o777 == 0o600
    with pytest.raises(TypeError):
        serialization.load_pem_private_key(content, None)
    assert project.run("keygen", "--out", "a.b").code == 2
    assert (project / "a.b.key").read_bytes() == content
    monkeypatch.setenv("CERTIFY_KEY_PASSPHRASE", "")
    assert "CERTIFY_KEY_PASSPHRASE" in project.run("keygen", "--out", "c").err


def test_a_wrong_passphrase_or_key_file_is_bad_input(signed, monkeypatch):
    assert signed.run("verify", "run/certificate.json", "--key", "k.key").code == 2
    assert (
        signed.run("issue", "run", "--key", "k.pub", "--issuer", "I", "--out", "c.json").code == 2
    )
    monkeypatch.setenv("CERTIFY_KEY_PASSPHRASE", "wrong")
    assert "passphrase is wrong" in signed.issue("--out", "c.json").err


def test_the_statement_binds_model_data_and_run_and_nothing_private(signed):
    statement = statement_of(signed)
    jsonschema.validate(statement, json.loads(json_schema("statement")))
    jsonschema.validate(signed.report, json.loads(json_schema("report")))

    def digest(name):
        return hashlib.sha256((signed / name).read_bytes()).hexdigest()

    claim = statement["predicate"]
    assert statement["subject"] == [
        {"name": "model.skops", "digest": {"sha256": digest("model.skops")}}
    ]
    assert claim["data"]["sha256"] == digest("data.csv")
    names = ("report.json", "dossier.html", "evidence/errors.parquet", "evidence/ratio.parquet")
    assert claim["run_files"] == {name: digest(f"run/{name}") for name in names}
    assert signed.finding["cases"]
    assert not any({"cases", "failed_rows"} & set(finding) for finding in claim["findings"])
    assert str(signed.folder) not in json.dumps(statement) + signed.dossier


def test_verify_says_what_it_checked_and_what_it_did_not(signed):
    result = signed.verify()
    assert result.out.startswith("Valid declaration.")
    assert "as claimed" in result.out
    assert "- model:" in result.out.split("Not checked")[1]
    everything = ["--model", "model.skops", "--run", "run", "--scheme", "scheme.yaml", "--json"]
    printed = json.loads(signed.verify(*everything).out)
    assert (printed["valid"], printed["role"], printed["checked"]) == (
        True,
        "vendor",
        ["model", "run", "scheme"],
    )
    assert printed["not_checked"] == ["status", "issuer"]
    assert signed.verify("--at", in_days(365), "--dossier", "run/dossier.html").code == 0


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        (["--model", "data.csv"], "not the signed model"),
        (["--key", "other.pub"], "not from this key"),
        (["--at", in_days(367)], "expired"),
        (["--at", in_days(-2)], "not yet valid"),
        (["--scheme", "general"], "another scheme"),
        (["--scheme", "laxer.yaml"], "content differs"),
        (["--dossier", "data.csv"], "not the signed dossier"),
        (["--run", "edited"], 'changed: "dossier.html"'),
    ],
    ids=["model", "key", "late", "early", "scheme", "laxer", "dossier", "run"],
)
def test_verify_exits_with_one_and_the_reason(signed, flags, reason):
    signed.run("keygen", "--out", "other")
    signed.write("laxer.yaml", scheme({**ERRORS, "at_most": 0.9}, RATIO))
    shutil.copytree("run", "edited")
    signed.write("edited/dossier.html", "Pass")
    result = signed.verify(*flags, "--json")
    assert (result.code, json.loads(result.out)["valid"]) == (1, False)
    assert reason in json.loads(result.out)["reason"]


def test_a_changed_or_damaged_certificate_is_invalid(signed):
    bundle, text = bundle_of(signed), json.dumps(statement_of(signed))
    original = json.dumps(bundle)
    bundle["dsseEnvelope"]["payload"] = base64.b64encode(
        text.replace("Issuer", "Another").encode()
    ).decode()
    signed.write("run/certificate.json", json.dumps(bundle))
    assert "changed after signing" in signed.verify().out
    twice = original.replace('"payload":', '"payload": "e30=", "payload":')
    for content in ("", "[]", "{}", original[:500], twice, "[" * 100_000, b"\xff"):
        signed.write("run/certificate.json", content)
        assert signed.verify().code == 1


@pytest.mark.parametrize(
    "edit",
    [
        lambda s: s["predicate"].update(kind="certificate"),
        lambda s: s["predicate"].update(valid_until="2099-01-01"),
        lambda s: s["predicate"].update(format=1),
        lambda s: s["predicate"].update(format=3),
        lambda s: s["predicate"]["findings"][0].update(verdict="fail"),
        lambda s: s["predicate"]["scheme"].update(title="Another"),
        lambda s: s["subject"].append(s["subject"][0]),
        lambda s: s["subject"][0]["digest"].update(sha256="0" * 64),
        lambda s: s.update(predicateType="urn:other"),
    ],
)
def test_an_incoherent_statement_is_invalid_though_truly_signed(signed, edit):
    edit(statement := statement_of(signed))
    key = keys.load_private(signed / "k.key", None)
    signed.write("run/certificate.json", envelope.seal(json.dumps(statement).encode(), key))
    assert signed.verify().code == 1


def test_securesystemslib_verifies_the_envelope(signed):
    dsse = bundle_of(signed)["dsseEnvelope"]
    public = serialization.load_pem_public_key((signed / "k.pub").read_bytes())
    key = SSlibKey.from_crypto(public, keyid=dsse["signatures"][0]["keyid"])
    parsed = Envelope.from_dict(dsse)
    assert list(parsed.verify([key], 1)) == [key.keyid]
    parsed.payload += b" "
    with pytest.raises(VerificationError):
        parsed.verify([key], 1)


def test_a_body_replays_and_names_its_people_addresses_and_scope(signed):
    assert signed.issue(*BODY).code == 2, "the vendor's declaration must not be overwritten"
    assert signed.issue(*BODY, "--out", "body.json").code == 0
    claim = certify.verify("body.json", key="k.pub", run="run").claim
    assert (claim.kind, claim.basis.reproduced) == ("certificate", "every row")
    shown = signed.run("verify", "body.json", "--key", "k.pub").out
    for text in ("Team A", "Panel B", "1 Road", "Vendor, 2 Lane", "Loans"):
        assert text in shown


def test_a_body_needs_two_people_its_details_and_the_model(project):
    project.passing_run()
    assert project.issue(*BODY[:-2]).code == 2
    assert project.issue(*BODY, "--decided-by", " a,  TEAM").code == 1
    assert project.issue("--evaluator", "Team A").code == 2
    (project / "model.skops").unlink()
    assert "--model" in project.issue(*BODY).err
    assert not (project / "run/certificate.json").exists()


@pytest.mark.parametrize(
    ("data", "settings", "says"),
    [
        ("y,p\n" + "1,0\n0,1\n" * 20, {}, "failed"),
        ("y,p\n1,1\n0,0\n", {}, "inconclusive"),
        ("y,p\n" + "1,1\n0,0\n" * 20, {"vendor": None}, "vendor"),
        ("y,p\n" + "1,1\n0,0\n" * 20, {"vendor": "YOUR COMPANY"}, 'still says "YOUR COMPANY"'),
    ],
    ids=["failed", "inconclusive", "no vendor", "a draft's vendor"],
)
def test_issue_refuses(project, data, settings, says):
    project.assess(data, ERRORS, label="y", **settings)
    result = project.issue()
    assert result.code == 1
    assert says in result.err


@pytest.mark.parametrize(("days", "says"), [(-400, "expired"), (3, "in the future")])
def test_validity_runs_from_the_assessment(project, days, says):
    project.passing_run()
    project.forge(lambda setup: setup.update(assessed_at=f"{in_days(days)}T12:00:00Z"))
    assert says in project.issue().err


def test_a_check_on_its_limit_verifies(project):
    target = {"model": pipeline(people(seed=1)), "label": "y", "protected": ["sex"]}
    assert project.assess(people(), UNAWARE, **target).code == 0
    assert (project.issue().code, project.verify().code) == (0, 0)


def test_a_run_from_a_clock_that_is_ahead_at_midnight_can_be_signed(signed):
    basis = certify.verify("run/certificate.json", key="k.pub").claim.basis
    now = datetime(2031, 3, 2, 23, 59, 59, tzinfo=UTC)
    report = certify.load_report("run")
    setup = report.setup.model_copy(update={"assessed_at": now + timedelta(minutes=10)})
    ahead = report.model_copy(update={"setup": setup})
    statement = make_statement(ahead, issuer="I", decision=None, basis=basis, run_files={}, now=now)
    signer = keys.load_private(signed / "k.key", None)
    signed.write("run/certificate.json", envelope.seal(statement.to_json(), signer))
    assert signed.verify("--at", "2031-03-02").code == 0


def test_a_model_in_memory_cannot_be_certified(project):
    project.prepare(people(), ERRORS, model=pipeline(people()), label="y")
    certify.assess("target.yaml", "scheme.yaml", model=pipeline(people()), out="run")
    assert "in memory" in project.issue().err
    assert project.run("replay", "run").code == 2


def test_an_audit_report_never_says_pass_and_names_whom_it_leaves_out(project):
    data, conditions = groups(a=(5, 9), b=(4, 9), c=(1, 1)), {"exclude_groups_under_rows": 2}
    project.assess(data, unlimited(RATIO), favorable=1, protected=["g"], conditions=conditions)
    assert project.issue(*BODY).code == 1
    details = yaml.safe_load((project / "details.yaml").read_text())
    project.write("details.yaml", {**details, "accepts": list(project.assumptions)})
    assert project.issue(*BODY).code == 0
    shown = project.verify("--model", "data.csv").out
    assert shown.startswith("Valid audit report.")
    assert 'does not cover "c", with 1 row. (small-groups-not-covered)' in " ".join(shown.split())
    assert "the model itself was not examined" in shown
    assert "pass" not in (shown + json.dumps(statement_of(project))).lower()


def test_a_file_added_to_or_renamed_in_a_model_folder_is_named(project):
    paths = [
        project.write("m/a/model.skops", skops.io.dumps(pipeline(people()))),
        project.write("m/a.txt", "a"),
    ]
    project.assess(people(), ERRORS, model="m", label="y")
    project.issue(*BODY)
    digests = b"".join(hashlib.sha256(path.read_bytes()).digest() for path in paths)
    assert (
        statement_of(project)["subject"][0]["digest"]["sha256"]
        == hashlib.sha256(digests).hexdigest()
    )
    assert project.verify("--model", "m").code == 0
    paths[1].rename(project / "m/b.txt")
    assert 'missing: "a.txt"; added: "b.txt"' in project.verify("--model", "m").out
    project.write("m/a.txt", "a")
    assert (project.verify("--model", "m").code, project.run("replay", "run").code) == (1, 1)


@pytest.mark.parametrize(
    "arguments",
    [
        ["--help"],
        [
            "verify",
            "run/certificate.json",
            "--key",
            "k.pub",
            "--run",
            "run",
            "--scheme",
            "scheme.yaml",
        ],
    ],
)
def test_help_and_verify_import_nothing_heavy(signed, arguments):
    command = [sys.executable, "-X", "importtime", "-m", "certify", *arguments]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    imported = {line.rpartition("|")[2].strip() for line in lines}
    assert "typer" in imported
    assert imported.isdisjoint({"pandas", "torch", "numpy", "sklearn", "pyarrow"})
