"""A body that signs whatever a test asks for, on fixed dates, and a web host on loopback."""

import base64
import copy
import hashlib
import json
import mimetypes
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec

from certify.certifier.directory import Published, render_directory
from certify.formats.certificate import statement_model
from certify.formats.registry import StatusList, Trust
from certify.signing import keys

ISSUER = "Example Certification"
TODAY = "2031-06-10"
DATES = {
    "assessed_at": "2031-03-01T09:00:00Z",
    "issued_at": "2031-03-02T09:00:00Z",
    "valid_from": "2031-03-02",
    "valid_until": "2032-02-29",
}
KEY, NEXT_KEY, STRANGER = (ec.derive_private_key(n, ec.SECP256R1()) for n in (1001, 1002, 1003))
ISSUED = {"status": "valid", "at": DATES["issued_at"]}
FOLDER = "/some%20body/public/"


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def b64(content):
    return base64.b64encode(content).decode()


def encoded(value):
    return value if isinstance(value, bytes) else json.dumps(value).encode()


def numbered(number):
    return f"{number:08x}-0000-4000-8000-000000000000"


def payload_of(content):
    return base64.b64decode(json.loads(content)["dsseEnvelope"]["payload"])


def edited(value, changes):
    """A copy with each `a.0.b` set to a value, or to what a function makes of the old one."""
    value = copy.deepcopy(value)
    for path, new in changes.items():
        *steps, last = (int(step) if step.isdigit() else step for step in path.split("."))
        place = value
        for step in steps:
            place = place[step]
        if new is ...:
            del place[last]
        else:
            place[last] = new(place[last]) if callable(new) else new
    return value


def sealed(statement, key=KEY):
    """A bundle, made as docs/format.md says and without certify's own code for it."""
    payload, kind = encoded(statement), "application/vnd.in-toto+json"
    signed = f"DSSEv1 28 {kind} {len(payload)} ".encode() + payload
    signature = key.sign(signed, ec.ECDSA(hashes.SHA256()))
    return {
        "mediaType": "application/vnd.dev.sigstore.bundle.v0.3+json",
        "verificationMaterial": {"publicKey": {"hint": keys.fingerprint(key.public_key())}},
        "dsseEnvelope": {
            "payload": b64(payload),
            "payloadType": kind,
            "signatures": [{"keyid": keys.fingerprint(key.public_key()), "sig": b64(signature)}],
        },
    }


def trusted(key, **marks):
    return {"key": keys.public_pem(key.public_key()).decode(), **marks}


def trust_file():
    return {"issuers": [{"name": ISSUER, "keys": [trusted(KEY), trusted(NEXT_KEY)]}]}


def change(status, day, **more):
    return {"status": status, "at": f"{day}T12:00:00Z", "reason": f"It is {status}.", **more}


def listing(statement, *changes):
    return {"sha256": sha256(encoded(statement)), "changes": [ISSUED, *changes]}


def status_statement(listings):
    return {
        "_type": "https://in-toto.io/Statement/v1",
        "subject": [{"name": "registry history", "digest": {"sha256": "0" * 64}}],
        "predicateType": "urn:ml-certify:status:v1",
        "predicate": {
            "issuer": ISSUER,
            "number": 7,
            "issued_at": "2031-06-08T08:00:00Z",
            "valid_until": "2031-06-15",
            "certificates": listings,
        },
    }


def directory(*histories, trust=None, **status):
    """A whole site. Each history is a statement, followed by what became of it."""
    trust = trust or trust_file()
    listed = status_statement({item[0]["predicate"]["id"]: listing(*item) for item in histories})
    listed["predicate"].update(status)
    signer = keys.fingerprint(KEY.public_key())
    published = [
        Published(
            statement_model(statement).model_validate(statement).predicate,
            encoded(sealed(statement)),
            signer,
        )
        for statement, *_ in histories
    ]
    pages = render_directory(
        published, StatusList.model_validate(listed["predicate"]), Trust.model_validate(trust)
    )
    return {**pages, "status.json": encoded(sealed(listed, NEXT_KEY)), "trust.json": encoded(trust)}


@contextmanager
def hosting():
    """Serves `files` from a sub-path, and tells browsers to keep the JSON ones for a year."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            name = urlsplit(self.path).path.removeprefix(FOLDER)
            content = server.files.get(name)
            self.send_response(404 if content is None else 200)
            self.send_header("Content-Type", mimetypes.guess_type(name)[0] or "text/plain")
            self.send_header("Cache-Control", "max-age=31536000" if ".json" in name else "no-cache")
            self.end_headers()
            self.wfile.write(content or b"")

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.url = {}, f"http://127.0.0.1:{server.server_port}{FOLDER}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()
