"""ECDSA P-256 keys in PEM, and the keys that a verifier trusts."""

import base64
import hashlib
import logging
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Protocol

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from certify.errors import InputError, SettingError
from certify.files import StrPath, read_bytes
from certify.formats.certificate import Role
from certify.formats.documents import Document
from certify.formats.registry import Trust

log = logging.getLogger("certify")

PublicKey = ec.EllipticCurvePublicKey
PrivateKey = ec.EllipticCurvePrivateKey
Passphrase = str | Callable[[], str] | None
"""The passphrase, or a way to ask for it. None takes it from the environment."""

PASSPHRASE_VARIABLE = "CERTIFY_KEY_PASSPHRASE"
MAX_BYTES = 100_000


class Signer(Protocol):
    """A private key, in memory or in a token."""

    def public_key(self) -> PublicKey: ...

    def sign(self, data: bytes, signature_algorithm: ec.ECDSA) -> bytes: ...


def secret(passphrase: Passphrase, need: str = "The key needs a passphrase") -> bytes:
    """Return the passphrase as given, from the environment, or from a prompt, in that order."""
    text = passphrase if isinstance(passphrase, str) else os.environ.get(PASSPHRASE_VARIABLE)
    if not text and callable(passphrase):
        text = passphrase()
    if not text:
        raise InputError(f"{need}. Set {PASSPHRASE_VARIABLE} to it.")
    encoded = text.encode(errors="surrogateescape")
    if len(encoded) > 1000:
        raise InputError("The passphrase is longer than 1,000 bytes. Use a shorter one.")
    return encoded


def generate(passphrase: Passphrase) -> tuple[Signer, bytes]:
    """Return a new key, and the encrypted content of its file."""
    encryption = serialization.BestAvailableEncryption(secret(passphrase))
    key, pem = ec.generate_private_key(ec.SECP256R1()), serialization.Encoding.PEM
    return key, key.private_bytes(pem, serialization.PrivateFormat.PKCS8, encryption)


def load_private(path: Path, passphrase: Passphrase) -> PrivateKey:
    """Read a private key, and warn if it is unencrypted or others can read it."""
    content = read_bytes(path, MAX_BYTES)
    if b"PRIVATE KEY" not in content:
        raise InputError(f"{path}: this is no private key. Use the .key file from certify keygen.")
    encrypted = b"ENCRYPTED" in content
    try:
        key = serialization.load_pem_private_key(content, secret(passphrase) if encrypted else None)
    except (ValueError, TypeError, UnsupportedAlgorithm) as error:
        raise InputError(
            f"{path}: the passphrase is wrong, or the key is damaged. Try again."
        ) from error
    if not isinstance(key, PrivateKey) or not isinstance(key.curve, ec.SECP256R1):
        raise InputError(f"{path}: this is no ECDSA P-256 key. Make one with certify keygen.")
    if not encrypted:
        log.warning("%s is not encrypted. Whoever copies it can sign in your name.", path)
    if os.name == "posix" and path.stat().st_mode & 0o077:
        log.warning("Other users can read %s. Run chmod 600 on it.", path)
    return key


def load_public(path: Path) -> PublicKey:
    return parse_public(read_bytes(path, MAX_BYTES), str(path))


def parse_public(content: bytes, name: str) -> PublicKey:
    """Return the one P-256 key in this PEM. Errors call it `name`."""
    if content.count(b"-----BEGIN") > 1:
        raise InputError(f"{name}: this holds more than one key. Give each by itself.")
    try:
        key = serialization.load_pem_public_key(content)
    except (ValueError, UnsupportedAlgorithm) as error:
        raise InputError(
            f"{name}: this is no public key in PEM. Use the issuer's .pub file."
        ) from error
    if not isinstance(key, PublicKey) or not isinstance(key.curve, ec.SECP256R1):
        raise InputError(f"{name}: this is no ECDSA P-256 key. Use the issuer's .pub file.")
    return key


def public_pem(key: PublicKey) -> bytes:
    return key.public_bytes(
        serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo
    )


def fingerprint(key: PublicKey) -> str:
    """Return a key's fingerprint as OpenSSH writes it, which cosign expects for `keyid`."""
    line = key.public_bytes(serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH)
    digest = hashlib.sha256(base64.b64decode(line.split()[1])).digest()
    return "SHA256:" + base64.b64encode(digest).decode().rstrip("=")


@dataclass(frozen=True)
class Anchor:
    """A key that the verifier accepts, with all that the verifier knows of it."""

    key: PublicKey = field(repr=False)
    holder: str | None = None
    """None for a key that was given alone. Name and role are then only what it claims."""
    role: Role | None = None
    retired: date | None = None
    compromised: bool = False

    @property
    def fingerprint(self) -> str:
        return fingerprint(self.key)


def load_anchors(key: StrPath | None, trust: StrPath | None) -> list[Anchor]:
    """Return the keys to trust, from either one public key or a trust file."""
    if key is not None and trust is None:
        return [Anchor(load_public(Path(key)))]
    if trust is not None and key is None:
        return _from_trust_file(Path(trust))
    raise InputError("Give either the issuer's public key with --key, or a file with --trust.")


def _from_trust_file(path: Path) -> list[Anchor]:
    document = Document.from_yaml(path)
    anchors: dict[str, Anchor] = {}
    for number, issuer in enumerate(document.parse(Trust).issuers):
        for index, item in enumerate(issuer.keys):
            place = ("issuers", number, "keys", index)
            with document.locating():
                try:
                    public = _public_key(item.key, path.parent)
                except InputError as error:
                    raise SettingError(str(error), *place) from error
                anchor = Anchor(public, issuer.name, issuer.role, item.retired, item.compromised)
                if anchors.setdefault(anchor.fingerprint, anchor) is not anchor:
                    raise SettingError(
                        f"The key {anchor.fingerprint} occurs twice. Keep one entry.", *place
                    )
    return list(anchors.values())


def _public_key(text: str, folder: Path) -> PublicKey:
    if "-----BEGIN" in text:
        return parse_public(text.encode(), "key")
    return load_public(folder / text)
