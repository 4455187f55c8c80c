"""What `certify verify` and the browser must both answer. Each answer is stated by hand."""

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
_FOLDER_DIGEST = sha256(b"".join(hashlib.sha256(part).digest() for part in WEIGHTS.values()))


@dataclass
class Case:
    """The dictionaries are edits to a certificate that is in force on `day`."""

    state: str
    reason: str = ""
    """Words that both give."""
    run: str = "model"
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


def forged(edit):
    return Case("invalid", "changed after signing", bundle=signature(edit))


def mirrored(der):
    r, s = utils.decode_dss_signature(der)
    return utils.encode_dss_signature(r, P256_ORDER - s)


def in_file(old, new):
    return lambda bundle, status: encoded(bundle).replace(old, new, 1)


def in_payload(old, new):
    return lambda statement: encoded(statement).replace(old, new, 1)


def folder(state, files, reason="", digest=_FOLDER_DIGEST):
    listing = {name: sha256(content) for name, content in reversed(WEIGHTS.items())}
    claim = {"model.sha256": digest, "model.files": listing}
    subject = {"subject.0.digest.sha256": digest}
    return Case(state, reason, claim=claim, statement=subject, model=files)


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


SUSPENDED = change("suspended", "2031-04-01")
REINSTATED = change("valid", "2031-05-01")
WITHDRAWN = change("withdrawn", "2031-06-01")
AS_VENDOR = {"role": "vendor", "kind": "declaration", "decision": None}
ELSEWHERE = {"issuers": lambda known: [*known, {"name": "Example B", "keys": [trusted(STRANGER)]}]}
OWN, SECOND = "issuers.0.keys.0", "issuers.0.keys.1"
ID = numbered(1)

CASES = {
    "valid": valid(),
    "audit report": valid(run="audit"),
    "declaration": valid(claim=AS_VENDOR, trust={"issuers.0.role": "vendor"}),
    "written otherwise": valid(
        file=lambda bundle, _: json.dumps(bundle, indent=3).encode("utf-8-sig")
    ),
    "other key hint": valid(bundle={"dsseEnvelope.signatures.0.keyid": "anything"}),
    "mirrored signature": valid(bundle=signature(mirrored)),
    "defaults left out": valid(
        claim={"scheme.conditions": ..., "scheme.confidence": ..., "format": ...}
    ),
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
    "first day": valid(day="2031-03-02"),
    "not yet valid": Case("early", "starts on 2031-03-02", day="2031-03-01"),
    "last day": valid(day="2032-02-29", listed=around("2032-02-29")),
    "expired": Case(
        "expired", "last day was 2032-02-29", day="2032-03-01", listed=around("2032-03-01")
    ),
    # Status
    "suspended": Case("suspended", "suspended on 2031-04-01", changes=[SUSPENDED]),
    "reinstated": valid(changes=[SUSPENDED, REINSTATED]),
    "day of reinstatement": valid(changes=[SUSPENDED, REINSTATED], day="2031-05-01"),
    "while suspended": Case(
        "suspended", "did not stand", changes=[SUSPENDED, REINSTATED], day="2031-04-30"
    ),
    "withdrawn": Case("withdrawn", "reason: It is withdrawn.", changes=[WITHDRAWN]),
    "before it was withdrawn": Case(
        "withdrawn", "withdrawn on", changes=[WITHDRAWN], day="2031-04-01"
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
        claim={"issued_at": "2031-03-02T23:00:00-02:00"},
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
    "later format": incoherent({"format": 2}),
    "unknown field": incoherent({"target.exempt": True}),
    "missing field": incoherent({"warnings": ...}),
    "script as directory": incoherent({"directory": "javascript:alert(1)/"}),
    "repeated key in payload": incoherent(
        payload=in_payload(b'"kind":', b'"kind": "declaration", "kind":')
    ),
    "payload is a list": incoherent(payload=lambda _: b"[]"),
}
