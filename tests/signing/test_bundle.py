"""The bundle, as `sigstore_bundle.proto` and DSSE specify it."""

import base64
import hashlib
import json
import subprocess

from cryptography.hazmat.primitives.asymmetric import ec

from certify.formats.certificate import CLAIM_TYPE
from certify.signing import envelope, keys

KEY = ec.derive_private_key(7, ec.SECP256R1())


def in_url_safe(bundle):
    content = bundle["dsseEnvelope"]
    for place, name in ((content, "payload"), (content["signatures"][0], "sig")):
        place[name] = base64.urlsafe_b64encode(base64.b64decode(place[name])).decode()
    return json.dumps(bundle).encode()


def test_keyid_and_hint_are_the_same():
    bundle = json.loads(envelope.seal(b"{}", KEY))
    hint = bundle["verificationMaterial"]["publicKey"]["hint"]
    assert hint == bundle["dsseEnvelope"]["signatures"][0]["keyid"]
    assert hint == keys.fingerprint(KEY.public_key())


def test_the_url_safe_alphabet_is_taken_in_the_payload_and_the_signature():
    bundles = (in_url_safe(json.loads(envelope.seal(b"???>>>", KEY))) for _ in range(100))
    content = next(item for item in bundles if {*b"-_"} <= {*item.rpartition(b'"sig"')[2]})
    assert b"Pz8_Pj4-" in content
    assert envelope.unseal(content, [KEY.public_key()]) == (b"???>>>", 0)


def test_cosign_verifies_a_bundle_in_either_alphabet(project, program):
    subject = {"name": "???>>>", "digest": {"sha256": hashlib.sha256(b"weights").hexdigest()}}
    statement = {"_type": "https://in-toto.io/Statement/v1", "subject": [subject]}
    statement |= {"predicateType": CLAIM_TYPE, "predicate": {}}
    content = envelope.seal(json.dumps(statement).encode(), KEY)
    project.write("k.pub", keys.public_pem(KEY.public_key()))
    command = [program("cosign"), "verify-blob-attestation", "--key", "k.pub", "--bundle", "c.json"]
    command += ["--insecure-ignore-tlog", "--type", CLAIM_TYPE, project.write("model", "weights")]
    for form in (content, in_url_safe(json.loads(content))):
        project.write("c.json", form)
        assert subprocess.run(command, check=False).returncode == 0
