"""Status lists, trust files and the rotation of keys."""

import json
import shutil
import subprocess

import jsonschema
import pytest

import certify
from certify.signing import envelope, keys
from tests.support import BODY, ROOT, in_days

DB = ("--registry", "body.db")
STATUS = ("--status", "site/status.json")


@pytest.fixture
def body(project):
    project.passing_run()
    assert project.issue(*BODY, *DB).code == 0
    project.id = certify.verify("run/certificate.json", key="k.pub").claim.id
    assert publish(project).code == 0
    return project


def publish(project, *more):
    return project.run("registry", "publish", *DB, "--key", "k.key", "--out", "site", *more)


def statement_in(path):
    return json.loads(envelope.unchecked_payload(path.read_bytes()))


def sign_again(project, name, edit, key="k.key"):
    edit((statement := statement_in(project / name))["predicate"])
    private = keys.load_private(project / key, None)
    project.write(name, envelope.seal(json.dumps(statement).encode(), private))


def reason(result):
    printed = json.loads(result.out)
    assert (result.code, printed["valid"]) == (1, False)
    return printed["reason"]


def trusting(project, *entries, name="Issuer", **more):
    project.write("trust.yaml", {"issuers": [{"name": name, "keys": list(entries), **more}]})
    return lambda *flags, file="run/certificate.json": project.run(
        "verify", file, "--trust", "trust.yaml", "--json", *flags
    )


def test_verify_follows_the_list_and_says_when_it_has_none(body):
    assert "- status: whether it has been suspended or withdrawn" in body.verify().out
    assert json.loads(body.verify(*STATUS, "--json").out)["checked"] == ["status"]
    for number, (action, code) in enumerate((("suspend", 1), ("reinstate", 0), ("withdraw", 1)), 2):
        body.run("registry", action, body.id, *DB, "--reason", "Drift in <b>")
        publish(body)
        assert statement_in(body / "site/status.json")["predicate"]["number"] == number
        assert body.verify(*STATUS).code == code
    assert (
        f"withdrawn on {in_days(0)}. The issuer's reason: Drift in <b>" in body.verify(*STATUS).out
    )
    assert body.verify().code == 0


def test_a_list_expires(body):
    assert body.verify(*STATUS, "--at", in_days(7)).code == 0
    assert "stale" in reason(body.verify(*STATUS, "--at", in_days(8), "--json"))
    assert publish(body, "--valid-days", 91).code == 2
    publish(body, "--valid-days", 90)
    assert body.verify(*STATUS, "--at", in_days(90)).code == 0
    sign_again(body, "site/status.json", lambda p: p.update(valid_until=str(in_days(91))))
    assert "within 90 days" in reason(body.verify(*STATUS, "--json"))


def test_a_list_that_is_silent_foreign_altered_or_no_list_makes_it_invalid(body):
    def with_list(name, certificate="run/certificate.json"):
        return reason(body.run("verify", certificate, "--key", "k.pub", "--status", name, "--json"))

    body.issue(*BODY, "--out", "unlisted.json")
    assert "silent" in with_list("site/status.json", "unlisted.json")
    sign_again(body, "unlisted.json", lambda claim: claim.update(id=body.id))
    assert "another certificate under its id" in with_list("site/status.json", "unlisted.json")
    body.run("keygen", "--out", "other")
    for name, key, says in (
        ("Issuer", "other.key", "not from this key"),
        ("B", "k.key", "another issuer"),
    ):
        shutil.copy("site/status.json", "foreign.json")
        sign_again(body, "foreign.json", lambda p, name=name: p.update(issuer=name), key)
        assert says in with_list("foreign.json")
    assert "no status list" in with_list("run/certificate.json")
    assert "damaged" in with_list("data.csv")
    assert "--status" in with_list("site/status.json", "site/status.json")


def test_a_day_in_the_past_is_judged_by_the_status_then(body):
    def suspended_for_a_day(listed):
        changes = [("valid", 0), ("suspended", 1), ("valid", 2)]
        listed["certificates"][body.id]["changes"] = [
            {"status": status, "at": f"{in_days(day)}T12:00:00Z"} for status, day in changes
        ]

    sign_again(body, "site/status.json", suspended_for_a_day)
    assert [body.verify(*STATUS, "--at", in_days(day)).code for day in range(3)] == [0, 1, 0]


def test_a_list_follows_its_schema_and_vouches_for_no_model(body, program):
    statement = statement_in(body / "site/status.json")
    jsonschema.validate(statement, json.loads((ROOT / "schemas/status.json").read_text()))
    cosign = [
        program("cosign"),
        "verify-blob-attestation",
        "--key",
        "k.pub",
        "--insecure-ignore-tlog",
    ]
    cosign += ["--bundle", "site/status.json", "--type", "urn:ml-certify:status:v1"]
    link = ["--digest", statement["subject"][0]["digest"]["sha256"], "--digestAlg", "sha256"]
    assert subprocess.run([*cosign, *link], check=False).returncode == 0
    assert subprocess.run([*cosign, "model.skops"], check=False).returncode != 0


def test_publishing_takes_no_folder_with_other_things_in_it(body):
    body.write("mine/index.html", "Mine")
    assert publish(body, "--out", "mine").code == 2
    assert (body / "mine/index.html").read_text() == "Mine"
    assert "not public" in publish(body, "--out", ".").err
    assert "not public" in publish(body, "--key", shutil.copy("k.key", "site")).err


def test_a_trust_file_binds_a_key_to_a_name_and_a_role(body):
    printed = json.loads(trusting(body, {"key": "k.pub"})(*STATUS).out)
    assert printed["checked"] == ["status", "issuer"]
    assert (
        "as claimed" not in body.run("verify", "run/certificate.json", "--trust", "trust.yaml").out
    )
    assert 'a key of "Another"' in reason(trusting(body, {"key": "k.pub"}, name="Another")())
    assert "trusted as a vendor" in reason(trusting(body, {"key": "k.pub"}, role="vendor")())
    assert trusting(body, {"key": (body / "k.pub").read_text()})().code == 0
    assert "more than one" in trusting(body, {"key": 2 * (body / "k.pub").read_text()})().err


def test_one_trusted_body_cannot_speak_for_another(body):
    body.run("keygen", "--out", "other")
    issuers = [
        {"name": n, "keys": [{"key": k}]} for n, k in (("Issuer", "k.pub"), ("B", "other.pub"))
    ]
    body.write("trust.yaml", {"issuers": issuers})
    verify = ("verify", "run/certificate.json", "--trust", "trust.yaml", *STATUS, "--json")
    sign_again(body, "site/status.json", lambda listed: None, "other.key")
    assert 'with a key of "B"' in reason(body.run(*verify))
    sign_again(body, "site/status.json", lambda listed: listed.update(issuer="B"), "other.key")
    assert "another issuer" in reason(body.run(*verify))


@pytest.mark.parametrize(
    ("entries", "says"),
    [
        ([{"key": "missing.pub"}], "trust.yaml:4: missing.pub: no such file"),
        ([{"key": "k.key"}], "no public key"),
        ([{"key": "k.pub", "compromized": True}], 'Did you mean "compromised"'),
        ([{"key": "k.pub", "compromised": None}], "has no value"),
        ([{"key": "k.pub", "retired": "01/02/2027"}], "year-month-day"),
        ([{"key": "k.pub"}, {"key": "k.pub", "compromised": True}], "occurs twice"),
    ],
)
def test_a_faulty_trust_file_is_bad_input(project, entries, says):
    project.run("keygen", "--out", "k")
    result = trusting(project, *entries)()
    assert (result.code, says in result.err) == (2, True), result.err
    assert project.run("verify", "c.json").code == 2
    assert project.run("verify", "c.json", "--key", "k.pub", "--trust", "trust.yaml").code == 2


def test_after_a_rotation_old_certificates_verify_and_the_old_key_signs_no_more(body):
    body.run("keygen", "--out", "new")
    assert "add-key" in publish(body, "--key", "new.key").err
    assert publish(body, "--key", "new.key", "--out", "elsewhere").code == 0
    assert (body / "elsewhere/trust.json").read_text() == (body / "site/trust.json").read_text()
    assert body.run("registry", "add-key", "new.pub", *DB, "--reason", "Yearly").code == 0
    assert body.run("registry", "retire-key", "k.pub", *DB, "--reason", "Yearly").code == 0
    assert "was retired" in publish(body).err
    assert "was retired" in body.issue(*BODY, *DB, "--out", "late.json").err
    assert publish(body, "--key", "new.key").code == 0
    verify = ("verify", "run/certificate.json", "--trust", "site/trust.json", *STATUS, "--json")
    assert body.run(*verify).code == 0
    old = {"key": "k.pub", "retired": str(in_days(-1))}
    assert "retired on" in reason(trusting(body, old, {"key": "new.pub"})())

    result = body.run("registry", "retire-key", "k.pub", *DB, "--reason", "Lost", "--compromised")
    assert body.id in result.out
    assert f"{body.id}  compromised" in body.run("registry", "list", *DB).out
    publish(body, "--key", "new.key")
    assert "compromised" in reason(body.run(*verify))


def test_a_list_by_a_compromised_key_cannot_vouch_for_a_sound_keys_certificate(body):
    body.run("keygen", "--out", "lost")
    sign_again(body, "site/status.json", lambda listed: None, "lost.key")
    verify = trusting(body, {"key": "k.pub"}, {"key": "lost.pub", "compromised": True})
    assert verify().code == 0
    assert "compromised" in reason(verify(*STATUS))
