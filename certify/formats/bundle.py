"""The wrapping of all that we sign: an in-toto statement, in DSSE, in a Sigstore bundle."""

from typing import Final, Literal

from pydantic import Field

from certify.formats.base import Digest, Format

BUNDLE_TYPE: Final = "application/vnd.dev.sigstore.bundle.v0.3+json"
PAYLOAD_TYPE: Final = "application/vnd.in-toto+json"
STATEMENT_TYPE: Final = "https://in-toto.io/Statement/v1"


class Subject(Format):
    """What a statement is about."""

    name: str
    """Its name."""
    digest: dict[Literal["sha256"], Digest]
    """Its digest."""


class Signature(Format):
    """ECDSA P-256 with SHA-256, in DER and base64, with the key's OpenSSH fingerprint."""

    keyid: str = ""
    sig: str


class Envelope(Format):
    """A DSSE envelope. cosign accepts exactly one signature and no further fields."""

    payload: str
    payloadType: Literal["application/vnd.in-toto+json"]
    signatures: list[Signature] = Field(min_length=1, max_length=1)


class Bundle(Format):
    """The files `certificate.json` and `status.json`."""

    mediaType: Literal["application/vnd.dev.sigstore.bundle.v0.3+json"]
    verificationMaterial: dict[Literal["publicKey"], dict[Literal["hint"], str]]
    dsseEnvelope: Envelope
