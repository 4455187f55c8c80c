"""Signing with a key that never leaves a PKCS#11 token, which SoftHSM provides."""

import subprocess
import sys
from pathlib import Path

import pytest

from certify.signing import envelope, tokens
from tests.support import BODY

PIN = "a passphrase for tests"


@pytest.fixture
def uri(project, program, monkeypatch):
    tool = Path(program("softhsm2-util"))
    module = next((tool.parent.parent / "lib").glob("softhsm/libsofthsm2.so"))
    (project / "tokens").mkdir()
    settings = project.write("softhsm2.conf", f"directories.tokendir = {project / 'tokens'}\n")
    monkeypatch.setenv("SOFTHSM2_CONF", str(settings))
    start = [
        tool,
        "--init-token",
        "--free",
        "--label",
        "the body",
        "--pin",
        PIN,
        "--so-pin",
        "1234",
    ]
    subprocess.run(start, check=True, capture_output=True)
    project.module = str(module)
    return f"pkcs11:token=the%20body;object=signing?module-path={module}"


def test_a_tokens_certificate_and_list_verify_with_certify_and_cosign(project, uri, program):
    project.passing_run()
    assert project.run("keygen", "--out", "k", "--token", uri).code == 0
    assert (project / "k.key").read_text() == uri + "\n"
    project.write(
        "details.yaml",
        {"body_address": "A", "client_address": "B", "scope": "C", "data_supplied_by": "body"},
    )
    assert project.issue(*BODY, "--registry", "r.db").code == 0
    assert (
        project.run("registry", "publish", "--registry", "r.db", "--key", uri, "--out", "site").code
        == 0
    )
    assert project.verify("--status", "site/status.json").code == 0
    cosign = [
        program("cosign"),
        "verify-blob-attestation",
        "--key",
        "k.pub",
        "--insecure-ignore-tlog",
    ]
    cosign += ["--bundle", "run/certificate.json", "--type", "urn:ml-certify:certificate:v1"]
    assert subprocess.run([*cosign, "model.skops"], check=False).returncode == 0
    assert subprocess.run([*cosign, "data.csv"], check=False).returncode != 0


def test_the_key_cannot_be_taken_out_and_is_never_replaced(project, uri):
    import pkcs11

    project.run("keygen", "--out", "k", "--token", uri)
    assert "exists already" in project.run("keygen", "--out", "again", "--token", uri).err
    assert (project / "again.pub").read_bytes() == (project / "k.pub").read_bytes()
    try:
        with (
            pkcs11.lib(project.module)
            .get_token(token_label="the body")
            .open(user_pin=PIN) as session
        ):
            key = session.get_key(pkcs11.ObjectClass.PRIVATE_KEY)
            assert not key[pkcs11.Attribute.EXTRACTABLE]
            with pytest.raises(pkcs11.AttributeSensitive):
                key[pkcs11.Attribute.VALUE]
    finally:
        pkcs11.unload(project.module)


def test_a_key_that_needs_the_pin_for_each_signature_signs(project, uri):
    import pkcs11.util.ec

    attribute = pkcs11.Attribute
    curve = {attribute.EC_PARAMS: pkcs11.util.ec.encode_named_curve_parameters("secp256r1")}
    token = pkcs11.lib(project.module).get_token(token_label="the body")
    try:
        with token.open(rw=True, user_pin=PIN) as session:
            domain = session.create_domain_parameters(pkcs11.KeyType.EC, curve, local=True)
            _, private = domain.generate_keypair(
                label="signing", store=True, private_template={attribute.ALWAYS_AUTHENTICATE: True}
            )
            with pytest.raises(pkcs11.UserNotLoggedIn):
                private.sign(bytes(32), mechanism=pkcs11.Mechanism.ECDSA)
    finally:
        pkcs11.unload(project.module)
    key = tokens.open_key(uri, PIN)
    for payload in (b"a certificate", b"a status list"):
        assert envelope.unseal(envelope.seal(payload, key), [key.public_key()]) == (payload, 0)


def test_what_is_wrong_with_a_token_is_said_and_no_pin_is_shown(project, uri, monkeypatch):
    project.passing_run()
    project.run("keygen", "--out", "k", "--token", uri)

    def error(key):
        result = project.issue("--key", key)
        assert result.code == 2
        return result.err

    assert 'The token has "signing"' in error(uri.replace("signing", "other"))
    assert '0 tokens fit, of "the body"' in error(uri.replace("the%20body", "other"))
    assert "lacks module-path" in error(uri.partition("?")[0])
    assert "no such file" in error(uri + ".missing")
    assert "reports" in error(uri.replace(project.module, str(project / "data.csv")))
    assert "s3cret" not in error(uri + "&pin-value=s3cret")
    monkeypatch.setenv("CERTIFY_KEY_PASSPHRASE", "wrong")
    assert "PIN is wrong" in error("k.key")
    monkeypatch.setitem(sys.modules, "pkcs11", None)
    assert 'pip install ".[pkcs11]"' in error("k.key")
    assert not (project / "run/certificate.json").exists()
