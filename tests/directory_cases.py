"""What `certify verify` and the browser must both answer. No answer is computed."""

import base64
import hashlib
import json
from dataclasses import dataclass, field

from cryptography.hazmat.primitives.asymmetric import utils

from tests.directory_site import (
    KEY,
    NEXT_KEY,
    STRANGER,
    TODAY,
    b64,
    change,
    edited,
    encoded,
    numbered,
    sha256,
    trusted,
)

P256_ORDER = 0xFFFFFFFF00000000FFFFFFFFFFFFFFFFBCE6FAADA7179E84F3B9CAC2FC632551

# In the order of their path components by code points, which no plain sort of the names gives.
WEIGHTS = {"__proto__": b"0", "a/b": b"1", "a.txt": b"2", "empty": b"", "\uff5e": b"3", "😀": b"4"}
GIT = {".git/HEAD": b"5", ".gitattributes": b"6", ".github/a/b": b"7", ".gitignore": b"8"}


@dataclass
class Case:
    """The dictionaries are edits to a certificate that is in force on `day`."""

    state: str
    reason: str = ""
    """Words that both give."""
    run: str = "model"
    formats: tuple = (1, 2)
    claim: dict = field(default_factory=dict)
    statement: dict = field(default_factory=dict)
    payload: object = encoded
    key: object = KEY
    bundle: dict = field(default_factory=dict)
    file: object = lambda bundle, status: bundle
    changes: tuple = ()
    listed: dict = field(default_factory=dict)
    list_key: object = NEXT_KEY
    list_file: object = lambda bundle, status: status
    trust: dict = field(default_factory=dict)
    model: object = None
    """A file of the run's project by name, or a file's bytes, or a folder's files."""
    day: str = TODAY


def valid(**settings):
    return Case("in-force", **settings)


def damaged(**settings):
    return Case("invalid", "damaged, or no signed file", **settings)


def incoherent(claim=None, reason="no valid statement", **settings):
    return Case("invalid", reason, claim=claim or {}, **settings)


def unreliable(reason, **settings):
    return Case("unconfirmed", reason, **settings)


def recoded(edit):
    return lambda text: b64(edit(base64.b64decode(text)))


def signature(edit):
    return {"dsseEnvelope.signatures.0.sig": recoded(edit)}


def url_safe(bundle, status):
    """The bundle in the other alphabet, which a payload with `???>>>` cannot do without."""
    other = str.maketrans("+/", "-_")
    paths = ("dsseEnvelope.payload", "dsseEnvelope.signatures.0.sig")
    recoded = edited(bundle, dict.fromkeys(paths, lambda text: text.translate(other)))
    assert {"-", "_"} <= set(recoded["dsseEnvelope"]["payload"])
    return recoded


def forged(edit):
    return Case("invalid", "changed after signing", bundle=signature(edit))


def mirrored(der):
    r, s = utils.decode_dss_signature(der)
    return utils.encode_dss_signature(r, P256_ORDER - s)


def in_file(old, new):
    return lambda bundle, status: encoded(bundle).replace(old, new, 1)


def in_payload(old, new):
    return lambda statement: encoded(statement).replace(old, new, 1)


def folder(state, files, reason="", digest=None, signed=WEIGHTS, **settings):
    listing = {name: sha256(content) for name, content in reversed(signed.items())}
    digest = digest or sha256(b"".join(hashlib.sha256(part).digest() for part in signed.values()))
    claim = {"model.sha256": digest, "model.files": listing}
    subject = {"subject.0.digest.sha256": digest}
    return Case(state, reason, claim=claim, statement=subject, model=files, **settings)


def endpoint(state, reason="", responses=b"answers", **settings):
    claim = {
        "model.kind": "endpoint",
        "model.sha256": sha256(b"answers"),
        "basis.outputs": "endpoint responses",
        "run_files": lambda files: {**files, "responses.csv": sha256(responses)},
    }
    subject = {"subject.0.digest.sha256": sha256(b"answers")}
    return Case(state, reason, claim=claim, statement=subject, **settings)


def around(day):
    return {"issued_at": f"{day}T00:00:00Z", "valid_until": day}


def mistyped(path, value):
    return incoherent({path: value})


def issued(at, assessed_at):
    return {"assessed_at": assessed_at, "issued_at": at, "valid_until": "2031-12-31"}


def redigested(statement):
    """With the digest of its scheme, by the steps of docs/format.md."""
    defaults = {"confidence": 0.95, "valid_for_days": 365, "counts": "are counted by the score"}
    defaults |= {"part": "part", "range": [0, 1], "basis": "measured"}

    def bare(record, **parts):
        pairs = {**record, **parts}.items()
        empty = (None, False, [], {})
        return {
            key: value
            for key, value in pairs
            if not any(value == item and type(value) is type(item) for item in empty)
            and value != defaults.get(key)
        }

    scheme = statement["predicate"]["scheme"]
    specs = {
        name: bare(spec, parameters={key: bare(item) for key, item in spec["parameters"].items()})
        for name, spec in scheme["specs"].items()
    }
    content = bare(scheme, requirements=list(map(bare, scheme["requirements"])), specs=specs)
    digest = sha256(json.dumps(content, sort_keys=True, separators=(",", ":")).encode())
    return encoded(edited(statement, {"predicate.scheme_sha256": digest}))


SUSPENDED = change("suspended", "2031-04-01")
REINSTATED = change("valid", "2031-05-01")
WITHDRAWN = change("withdrawn", "2031-06-01")
AS_VENDOR = {"role": "vendor", "kind": "declaration", "decision": None}
ELSEWHERE = {"issuers": lambda known: [*known, {"name": "Example B", "keys": [trusted(STRANGER)]}]}
OWN, SECOND = "issuers.0.keys.0", "issuers.0.keys.1"
ID = numbered(1)
OWN_ROWS = {
    "decision.details.accepts": [],
    "decision.details.data_supplied_by": "body",
    "basis.data_supplied_by": "body",
}
LATER = {
    "assumptions": lambda known: [*known, {"id": "steady-prompts", "reason": "They are fixed."}],
    "decision.details.accepts": lambda known: [*known, "steady-prompts"],
    "target.choices": {"weight": "w", "join": {"on": "id"}, "slices": {"new": {"x": {"near": 1}}}},
    "outcomes.task": "generation",
    "basis.not_replayed": {"errors": "judge"},
    "findings.0.row_counts.unjoined": 0,
}
_SPEC = "scheme.specs.reliability/prediction-errors"
LATER_SCHEME = {
    "scheme.language": "en",
    "scheme.conditions.max_weight": 2.0,
    "scheme.requirements.0.owner": "Team C",
    "scheme.requirements.0.with.within": ["city"],
    f"{_SPEC}.statistic": "weighted_share",
    f"{_SPEC}.tasks": ["generation"],
    f"{_SPEC}.parameters.judge": {"type": "prompt", "default": None, "at_most": 1e-7},
}
UNMET = "passes without bounds that meet its limit"
FAILED = {"verdict": "fail", "findings.0.verdict": "fail", "findings.0.upper": 0.9}
UNSETTLED = {
    "verdict": "inconclusive",
    "findings.0.verdict": "inconclusive",
    "findings.0.upper": None,
}
REPORT_TYPE = {"predicateType": "urn:ml-certify:report:v1"}
AUDITOR = {
    "auditor_address": "3 Street",
    "independence": "We have no stake.",
    "client_name": "Employer",
    "client_address": "2 Lane",
    "scope": None,
    "evaluator": None,
    "data_supplied_by": "vendor",
    "accepts": ["unseen-in-training"],
}
AS_AUDITOR = {"role": "auditor", "decision": None, "auditor": AUDITOR}


def about_its_run(statement):
    digest = statement["predicate"]["run_files"]["report.json"]
    return encoded(edited(statement, {"subject.0.digest.sha256": digest}))


def report(claim=None, state="report", reason="", statement=REPORT_TYPE, **settings):
    claim, settings = {"kind": "report", **(claim or {})}, {"payload": about_its_run, **settings}
    return Case(state, reason, claim=claim, statement=statement, formats=(2,), **settings)


def audited(claim=None, *answer):
    return report(AS_AUDITOR | (claim or {}), *answer, trust={"issuers.0.role": "auditor"})


CASES = {
    "valid": valid(),
    "audit report": valid(run="audit"),
    "declaration": valid(claim=AS_VENDOR, trust={"issuers.0.role": "vendor"}),
    "written otherwise": valid(
        file=lambda bundle, _: json.dumps(bundle, indent=3).encode("utf-8-sig")
    ),
    "other key hint": valid(bundle={"dsseEnvelope.signatures.0.keyid": "anything"}),
    "hint as in release 0.1.0": valid(bundle={"verificationMaterial.publicKey.hint": "Ro9f+Cs="}),
    "no key hint": valid(bundle={"dsseEnvelope.signatures.0.keyid": ...}),
    "no key hint, and another key": Case(
        "invalid", "names no key", key=STRANGER, bundle={"dsseEnvelope.signatures.0.keyid": ...}
    ),
    "URL-safe base64": valid(claim={"target.name": "???>>>"}, file=url_safe),
    "mirrored signature": valid(bundle=signature(mirrored)),
    "defaults left out": valid(claim={"scheme.conditions": ..., "scheme.confidence": ...}),
    "format left out": valid(claim={"format": ...}, formats=(1,)),
    "format 2 left out": incoherent({"format": ...}, formats=(2,)),
    # The signature and the bundle
    "altered payload": Case(
        "invalid",
        "changed after signing",
        bundle={"dsseEnvelope.payload": recoded(lambda text: text.replace(b"Loans", b"Jails"))},
    ),
    "altered signature": forged(lambda der: der[:-1] + bytes([der[-1] ^ 1])),
    "no signature": forged(lambda der: b""),
    "zero signature": forged(lambda der: utils.encode_dss_signature(0, 0)),
    "bytes after DER": forged(lambda der: der + b"\0"),
    "bytes inside DER": forged(lambda der: bytes([0x30, der[1] + 1]) + der[2:] + b"\0"),
    "long length in DER": forged(lambda der: b"\x30\x81" + der[1:]),
    "padded integer in DER": forged(
        lambda der: bytes([0x30, der[1] + 1, 2, der[3] + 1, 0]) + der[4:]
    ),
    "not DER": forged(
        lambda der: b"".join(n.to_bytes(32) for n in utils.decode_dss_signature(der))
    ),
    "other key": Case("invalid", "names another key", key=STRANGER),
    "empty": damaged(file=lambda *_: b""),
    "cut short": damaged(file=lambda bundle, _: encoded(bundle)[:900]),
    "text after it": damaged(file=lambda bundle, _: encoded(bundle) + b"{}"),
    "not UTF-8": damaged(file=in_file(b"SHA256:", b"\xff")),
    "deeply nested": damaged(file=lambda *_: b"[" * 9000),
    "repeated key": damaged(file=in_file(b'"payload":', b'"p\\u0061yload": "e30=", "payload":')),
    "extra field": damaged(bundle={"dsseEnvelope.note": "approved"}),
    "extra field of JavaScript's": damaged(bundle={"__proto__": {}}),
    "extra material": damaged(bundle={"verificationMaterial.certificate": {}}),
    "two signatures": damaged(bundle={"dsseEnvelope.signatures": lambda one: one * 2}),
    "other payload type": damaged(bundle={"dsseEnvelope.payloadType": "text/plain"}),
    "base64 with lines": damaged(
        bundle={"dsseEnvelope.payload": lambda t: t[:64] + "\r\n\r\n" + t[64:]}
    ),
    "base64 without padding": damaged(
        payload=lambda statement: (text := encoded(statement)) + b" " * ((1 - len(text)) % 3),
        bundle={"dsseEnvelope.payload": lambda text: text.rstrip("=")},
    ),
    "status list as certificate": Case(
        "invalid", "This is a status list", file=lambda _, status: status
    ),
    # Dates
    "first day": valid(day="2031-03-02", listed=around("2031-03-02")),
    "not yet valid": Case("early", "starts on 2031-03-02", day="2031-03-01"),
    "last day": valid(day="2032-02-29", listed=around("2032-02-29")),
    "expired": Case(
        "expired", "last day was 2032-02-29", day="2032-03-01", listed=around("2032-03-01")
    ),
    # Status
    "suspended": Case("suspended", "suspended on 2031-04-01", changes=[SUSPENDED]),
    "reinstated": valid(changes=[SUSPENDED, REINSTATED]),
    "day of reinstatement": valid(
        changes=[SUSPENDED, REINSTATED], day="2031-05-01", listed=around("2031-05-01")
    ),
    "while suspended": Case(
        "suspended",
        "did not stand",
        changes=[SUSPENDED, REINSTATED],
        day="2031-04-30",
        listed=around("2031-05-01"),
    ),
    "withdrawn": Case("withdrawn", "reason: It is withdrawn.", changes=[WITHDRAWN]),
    "before it was withdrawn": Case(
        "withdrawn",
        "withdrawn on",
        changes=[WITHDRAWN],
        day="2031-05-31",
        listed=around("2031-06-01"),
    ),
    "superseded": Case(
        "superseded",
        f"superseded by {numbered(2)}",
        changes=[change("superseded", "2031-06-01", successor=numbered(2))],
    ),
    "list's last day": valid(day="2031-06-15"),
    "stale list": unreliable("stale", day="2031-06-16"),
    "list for 90 days": valid(listed={"valid_until": "2031-09-06"}),
    "list for 91 days": unreliable("within 90 days", listed={"valid_until": "2031-09-07"}),
    "list of tomorrow": valid(listed={"issued_at": "2031-06-11T23:59:59Z"}),
    "list of the day after": unreliable("in the future", listed=around("2031-06-12")),
    "list of the day after, in UTC": unreliable(
        "dated 2031-06-12", listed={"issued_at": "2031-06-11T23:00:00-02:00"}
    ),
    "list of the last day there is": unreliable("in the future", listed=around("9999-12-31")),
    "list with a number in quotes": unreliable("no valid statement", listed={"number": "7"}),
    "list with seconds for a moment": unreliable(
        "no valid statement", changes=[{"status": "valid", "at": 1938000000}]
    ),
    "list with a moment before all days": unreliable(
        "no valid statement", changes=[{"status": "valid", "at": "0001-01-01T00:00:00+01:00"}]
    ),
    "silent list": unreliable("silent", listed={"certificates": {}}),
    "list for another payload": Case(
        "invalid", "another certificate", listed={f"certificates.{ID}.sha256": "0" * 64}
    ),
    "list with unknown status": unreliable(
        "no valid statement", changes=[change("paused", "2031-04-01")]
    ),
    "list with no changes": unreliable(
        "no valid statement", listed={f"certificates.{ID}.changes": []}
    ),
    "list with a bad id": unreliable(
        "no valid statement", listed={"certificates": lambda c: {**c, "x": c[ID]}}
    ),
    "list by a stranger": unreliable("names another key", list_key=STRANGER),
    "foreign list": unreliable(
        "another issuer", list_key=STRANGER, listed={"issuer": "Example B"}, trust=ELSEWHERE
    ),
    "list in a borrowed name": unreliable("with a key of", list_key=STRANGER, trust=ELSEWHERE),
    "altered list": unreliable(
        "changed after signing",
        changes=[WITHDRAWN],
        list_file=lambda _, status: edited(
            status,
            {"dsseEnvelope.payload": recoded(lambda text: text.replace(b"withdrawn", b"valid"))},
        ),
    ),
    "certificate as list": unreliable("no status list", list_file=lambda bundle, _: bundle),
    # Keys
    "key retired since": valid(trust={f"{OWN}.retired": "2031-03-02"}),
    "key retired before": Case(
        "invalid", "retired on 2031-03-01", trust={f"{OWN}.retired": "2031-03-01"}
    ),
    "key retired before, in UTC": Case(
        "invalid",
        "signed on 2031-03-03",
        claim={"issued_at": "2031-03-02T23:00:00-02:00", "valid_from": "2031-03-03"},
        trust={f"{OWN}.retired": "2031-03-02"},
    ),
    "compromised key": Case("invalid", "compromised", trust={f"{OWN}.compromised": True}),
    "list's key retired": unreliable("retired", trust={f"{SECOND}.retired": "2031-06-07"}),
    "list's key compromised": unreliable("compromised", trust={f"{SECOND}.compromised": True}),
    "borrowed name": Case("invalid", "with a key of", key=STRANGER, trust=ELSEWHERE),
    "vendor as body": Case("invalid", "trusted as a vendor", trust={"issuers.0.role": "vendor"}),
    # The model
    "right model": valid(model="model.skops"),
    "wrong model": Case("other-model", "its digest is " + sha256(b"other"), model=b"other"),
    "right model, withdrawn": Case(
        "withdrawn", "withdrawn", model="model.skops", changes=[WITHDRAWN]
    ),
    "right outputs": valid(run="audit", model="outputs.csv"),
    "wrong outputs": Case(
        "other-model", "file of recorded outputs", run="audit", model="model.skops"
    ),
    "right responses": endpoint("in-force", model=b"answers"),
    "wrong responses": endpoint("other-model", "responses", model=b"other"),
    "right folder": folder("in-force", WEIGHTS),
    "changed file": folder("other-model", {**WEIGHTS, "a/b": b"9"}, 'changed: "a/b"'),
    "hidden file added": folder("other-model", {**WEIGHTS, ".x": b""}, 'added: ".x"'),
    "git's files added": folder("in-force", {**GIT, **WEIGHTS}, formats=(2,)),
    "git's files added, where none were allowed": folder(
        "other-model", {**GIT, **WEIGHTS}, "added: ", formats=(1,)
    ),
    "git's files signed": folder("in-force", {**GIT, **WEIGHTS}, signed={**GIT, **WEIGHTS}),
    "git's files signed, and changed": folder(
        "other-model",
        {**GIT, **WEIGHTS, ".git/HEAD": b"9"},
        'changed: ".git/HEAD"',
        signed={**GIT, **WEIGHTS},
    ),
    "git's file further down": folder(
        "other-model", {**WEIGHTS, "a/.gitignore": b""}, 'added: "a/.gitignore"'
    ),
    "file that starts like git's": folder(
        "other-model", {**WEIGHTS, ".gitmodules": b""}, 'added: ".gitmodules"'
    ),
    "renamed file": folder(
        "other-model",
        {name.replace("a.txt", "b.txt"): content for name, content in WEIGHTS.items()},
        'missing: "a.txt"; added: "b.txt"',
    ),
    "folder against its own list": folder("other-model", WEIGHTS, "its digest is", digest="1" * 64),
    "file for a folder": folder(
        "other-model",
        b"".join(hashlib.sha256(part).digest() for part in WEIGHTS.values()),
        "which is a folder",
    ),
    "folder for a file": Case("other-model", "which is a single file", model=WEIGHTS),
    # Truly signed, but incoherent
    "failed finding": incoherent(
        {"findings.0.verdict": "fail"}, "does not follow from the findings"
    ),
    "unjudged finding": incoherent({"findings.0.verdict": "reported"}),
    # The first finding is held to at most 0.3, and the second to at least 0.8.
    "bounds on their limits": valid(claim={"findings.0.upper": 0.3, "findings.1.lower": 0.8}),
    "pass above its limit": incoherent({"findings.0.upper": 0.30000000000000004}, UNMET),
    "pass below its limit": incoherent({"findings.1.lower": 0.79}, UNMET),
    "pass with crossed bounds": incoherent({"findings.0.lower": 0.9}, UNMET),
    "pass with a null bound": incoherent({"findings.0.upper": None}, UNMET),
    "pass without a bound": incoherent({"findings.0.lower": ...}, UNMET),
    "finding of another spec": incoherent(
        {"findings.0.spec": "fairness/impact-ratio"}, "another spec"
    ),
    "audit of another spec": incoherent({"findings.0.spec": "a/b"}, "another spec", run="audit"),
    "starts before its issue": incoherent({"valid_from": "2031-03-01"}, "day of issue"),
    "starts after its issue": incoherent({"valid_from": "2031-03-03"}, "day of issue"),
    "starts on its local day": incoherent(
        {"issued_at": "2031-03-02T23:00:00-02:00"}, "day of issue"
    ),
    "clocks that differ at midnight": valid(
        claim=issued("2031-03-02T23:59:59Z", assessed_at="2031-03-03T00:09:59Z")
    ),
    "starts before its assessment": incoherent(
        issued("2031-03-02T23:59:59Z", assessed_at="2031-03-03T00:10:00Z"), "before the day of"
    ),
    "starts before its assessment, in UTC": incoherent(
        issued("2031-03-02T09:00:00Z", assessed_at="2031-03-02T23:00:00-02:00"), "before the day of"
    ),
    "missing finding": incoherent({"findings": lambda found: found[:1]}),
    "findings out of order": incoherent({"findings": lambda found: found[::-1]}),
    "failed verdict": incoherent({"verdict": "fail"}),
    "audit as a pass": incoherent({"verdict": "pass", "kind": "certificate"}, run="audit"),
    "audit with a pass in it": incoherent({"findings.0.verdict": "pass"}, run="audit"),
    "audit as a certificate": incoherent(
        {"kind": "certificate"}, "kind does not follow", run="audit"
    ),
    "no decision": incoherent({"decision": None}, "only a body"),
    "one person": incoherent(
        {"decision.evaluator": "Team Straße", "decision.decided_by": "STRASSE, team"},
        "must not be the one",
    ),
    "blank scope": incoherent({"decision.details.scope": " "}),
    "wrong basis": incoherent({"basis.outputs": "recorded outputs"}, "where the answers came from"),
    "unstated sample": incoherent({"basis.reproduced": "sample"}, "states that sample"),
    "other responses": endpoint("invalid", "recorded responses", responses=b"other"),
    "lasts too long": incoherent({"valid_until": "2032-03-01"}, "longer than the scheme allows"),
    "no such day": incoherent({"valid_until": "2032-02-30"}),
    "no time zone": incoherent({"issued_at": "2031-03-02T09:00:00"}),
    "laxer limit": incoherent({"scheme.requirements.0.at_most": 0.9}, "stated digest"),
    "laxer conditions": incoherent({"scheme.conditions.max_unlabelled": 1}, "stated digest"),
    "other subject": incoherent(
        statement={"subject.0.digest.sha256": "0" * 64}, reason="subject is not"
    ),
    "no subject": incoherent({"model.sha256": None}, statement={"subject.0.digest": {}}),
    "two subjects": incoherent(statement={"subject": lambda one: one * 2}),
    "other type": incoherent(statement={"predicateType": "urn:other"}),
    "later format": incoherent({"format": 3}, "has format 3"),
    "other format": incoherent({"format": lambda own: 3 - own}),
    "unknown field": incoherent({"target.exempt": True}),
    "missing field": incoherent({"warnings": ...}),
    "script as directory": incoherent({"directory": "javascript:alert(1)/"}),
    "repeated key in payload": incoherent(
        payload=in_payload(b'"kind":', b'"kind": "declaration", "kind":')
    ),
    "payload is a list": incoherent(payload=lambda _: b"[]"),
    # Reports
    "report of a pass": report(),
    "report of a failure": report(FAILED, model="model.skops"),
    "report that is inconclusive": report(UNSETTLED),
    "report without limits": report(run="audit"),
    "report without limits or a figure": report(UNSETTLED, run="audit"),
    "report that no list has": report(FAILED, listed={"certificates": {}}),
    "report that is out of date": report(FAILED, "expired", "last day was", day="2032-03-01"),
    "report of another model": report(FAILED, "other-model", "its digest is", model=b"other"),
    "report that hides a failure": report(FAILED | {"verdict": "pass"}, "invalid", "not follow"),
    "report that fails no limit": report(FAILED, "invalid", "not follow", run="audit"),
    "report with an unmet pass": report({"findings.0.upper": 0.9}, "invalid", UNMET),
    "report with a certificate's type": report({}, "invalid", "predicate type", statement={}),
    "certificate with a report's type": incoherent(statement=REPORT_TYPE),
    "report that vouches for the model": report({}, "invalid", "subject is not", payload=encoded),
    "report in format 1": incoherent({"kind": "report"}, statement=REPORT_TYPE, formats=(1,)),
    "certificate of a failure": incoherent(FAILED),
    "auditor's report": audited(FAILED),
    "auditor's own rows": audited(
        {
            "auditor": AUDITOR | {"data_supplied_by": "auditor", "accepts": []},
            "basis.data_supplied_by": "auditor",
        }
    ),
    "auditor who accepts nothing": audited(
        {"auditor": AUDITOR | {"accepts": []}}, "invalid", "auditor has not accepted"
    ),
    "auditor who states nothing": audited({"auditor": None}, "invalid", "only an auditor"),
    "body that states independence": report({"auditor": AUDITOR}, "invalid", "only an auditor"),
    "auditor trusted as a body": report(AS_AUDITOR, "invalid", "signed as an auditor"),
    "auditor's declaration": incoherent(
        AS_AUDITOR | {"kind": "declaration"}, "kind does not follow", formats=(2,)
    ),
    # Assumptions. The run makes unseen-in-training, and the body accepts it.
    "assumption not accepted": incoherent(
        {"decision.details.accepts": ["independent-rows"]},
        'has not accepted "unseen-in-training"',
        formats=(2,),
    ),
    "body's own rows": valid(claim=OWN_ROWS, formats=(2,)),
    "body's own rows, with another assumption": incoherent(
        {**OWN_ROWS, "assumptions.0.id": "independent-rows"}, "has not accepted", formats=(2,)
    ),
    "body's own prompts": incoherent(
        {**OWN_ROWS, "outcomes.task": "generation"}, "has not accepted", formats=(2,)
    ),
    "two suppliers": incoherent(
        {**OWN_ROWS, "basis.data_supplied_by": "vendor"}, "two suppliers", formats=(2,)
    ),
    "assumptions left out": incoherent({"assumptions": ...}, formats=(2,)),
    "assumption without a reason": incoherent({"assumptions.0.reason": " "}, formats=(2,)),
    "assumption hidden in format 1": incoherent(
        {"target.assumptions": {"independent-rows": "So."}}, "cannot hold assumptions", formats=(1,)
    ),
    # What a later release may sign in format 2
    "later vocabulary": valid(claim=LATER, formats=(2,)),
    "later scheme": valid(claim=LATER_SCHEME, payload=redigested, formats=(2,)),
    "later scheme, with the old digest": incoherent(LATER_SCHEME, "stated digest", formats=(2,)),
    "later key of the claim": incoherent({"void_if": "It rains."}),
    "later key of a finding": incoherent({"findings.0.void_if": "It rains."}),
    "limit on the wrong side": incoherent(
        {"scheme.requirements.0.at_most": None, "scheme.requirements.0.at_least": 0.0},
        "wrong side",
        payload=redigested,
        formats=(2,),
    ),
    # Truly signed, but of another type. Converted, each would be a value that holds.
    "seconds for a moment": mistyped("issued_at", 1930208400),
    "negative moment": incoherent({"issued_at": -1, "valid_from": "1969-12-31"}),
    "seconds for a day": mistyped("valid_until", 1956528000),
    "seconds in quotes": mistyped("valid_until", "1956528000"),
    "moment for a day": mistyped("valid_until", "2032-01-01T00:00:00Z"),
    "moment with a space": mistyped("issued_at", "2031-03-02 09:00:00Z"),
    "moment without seconds": mistyped("issued_at", "2031-03-02T09:00Z"),
    "moment after all days": mistyped("issued_at", "9999-12-31T23:00:00-02:00"),
    "Boolean for a text": mistyped("issuer", True),
    "number for a text": mistyped("target.name", 7),
    "number in quotes": mistyped("seed", "0"),
    "point in an integer": mistyped("seed", 0.0),
    "Boolean for an integer": mistyped("format", True),
    "Boolean for a number": mistyped("findings.0.lower", False),
    "integer for a Boolean": mistyped("scheme.shipped", 0),
    "percentage": mistyped("scheme.confidence", "95%"),
    "one value for a list": mistyped("target.favorable", "yes"),
    "number in a list of texts": mistyped("target.favorable", [1]),
    "name for a record": mistyped("target.protected", ["sex"]),
    "value for a condition": incoherent({"target.slices": {"town": {"city": "A"}}}, formats=(1,)),
    "integer for a number": valid(claim={"findings.0.lower": 0}),
    "moment with an offset": valid(claim={"issued_at": "2031-03-02T10:00:00.123456789+01:00"}),
}
