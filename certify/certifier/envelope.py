"""Signs bytes into a Sigstore bundle, and returns them only once the signature is checked."""

import base64

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec

from certify.certifier.keys import PrivateKey, PublicKey, fingerprint, hint
from certify.errors import InputError, InvalidCertificate
from certify.formats.certificate import BUNDLE_TYPE, PAYLOAD_TYPE, Bundle, Envelope, Signature
from certify.formats.documents import Document, parse_json
from certify.text import quoted

MOST_BYTES = 64_000_000
_MOST_VALUES = 10_000
"""In the bundle, which anyone can write. The payload is only parsed once its signature holds."""


def _signed_bytes(payload: bytes) -> bytes:
    """DSSE's pre-authentication encoding."""
    return b"DSSEv1 %d %b %d %b" % (len(PAYLOAD_TYPE), PAYLOAD_TYPE.encode(), len(payload), payload)


def seal(payload: bytes, key: PrivateKey) -> bytes:
    signature = key.sign(_signed_bytes(payload), ec.ECDSA(hashes.SHA256()))
    public = key.public_key()
    envelope = Envelope(
        payload=base64.b64encode(payload).decode(),
        payloadType=PAYLOAD_TYPE,
        signatures=[Signature(keyid=fingerprint(public), sig=base64.b64encode(signature).decode())],
    )
    material = {"publicKey": {"hint": hint(public)}}
    content = Bundle.model_validate(
        {"mediaType": BUNDLE_TYPE, "verificationMaterial": material, "dsseEnvelope": envelope}
    ).to_json()
    if len(content) > MOST_BYTES:
        raise InputError(
            f"The certificate would have more than {MOST_BYTES:,} bytes, too many to be verified. "
            "Put fewer files in the model's and the data's folders."
        )
    return content


def unseal(content: bytes, key: PublicKey) -> bytes:
    try:
        envelope = (
            Document("the file", parse_json(content, _MOST_VALUES)).parse(Bundle).dsseEnvelope
        )
        payload = base64.b64decode(envelope.payload, validate=True)
        signature = base64.b64decode(envelope.signatures[0].sig, validate=True)
    except (ValueError, InputError) as error:
        cause = str(error).splitlines()[0].removeprefix("the file: ")
        raise InvalidCertificate(f"This is damaged, or no certificate: {cause}") from error
    try:
        key.verify(signature, _signed_bytes(payload), ec.ECDSA(hashes.SHA256()))
    except InvalidSignature as error:
        named = envelope.signatures[0].keyid
        if named != fingerprint(key):
            raise InvalidCertificate(
                f"The signature is not from this key, {fingerprint(key)}. The file names another "
                f"key, {quoted(named)}."
            ) from error
        raise InvalidCertificate(
            "The signature does not match the payload: the content was changed after signing."
        ) from error
    return payload
