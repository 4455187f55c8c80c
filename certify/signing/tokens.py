"""Keys that stay in a PKCS#11 token, named by a URI as in RFC 7512."""

import hashlib
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote, unquote_to_bytes

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from certify.errors import InputError, missing_extra
from certify.signing.keys import PASSPHRASE_VARIABLE, Passphrase, PublicKey, secret
from certify.text import joined, listed, quoted

SCHEME = "pkcs11:"
_EXAMPLE = "pkcs11:token=LABEL;object=NAME?module-path=/path/to/library.so"
_PATH_KEYS = ("token", "serial", "object", "id", "manufacturer", "model", "type")

log = logging.getLogger("certify")


@dataclass(frozen=True)
class KeyLocation:
    """The library, the token and the object that a URI names."""

    module: str
    token: str
    serial: str | None
    label: str | None
    id: bytes | None

    @classmethod
    def parse(cls, uri: str) -> "KeyLocation":
        """Parse a URI. No error repeats it, since it might hold a PIN."""
        path, _, query = uri.strip().removeprefix(SCHEME).partition("?")
        found: dict[str, str] = {}
        for part in filter(None, [*path.split(";"), *query.split("&")]):
            name, _, value = part.partition("=")
            if name.startswith("pin"):
                raise InputError(
                    "A PIN in the PKCS#11 URI would show in the list of processes. Take it out, "
                    f"and set {PASSPHRASE_VARIABLE} to it."
                )
            if name in found or name not in (*_PATH_KEYS, "module-path"):
                raise InputError(
                    f"The PKCS#11 URI has an unknown or repeated part, {quoted(name)}. Write it "
                    f"like {_EXAMPLE}."
                )
            found[name] = value
        missing = [name for name in ("token", "module-path") if not found.get(name)]
        missing += [] if found.get("object") or found.get("id") else ["object"]
        if missing or not uri.strip().startswith(SCHEME):
            raise InputError(
                f"The PKCS#11 URI lacks {joined(missing or [SCHEME])}. Write it like {_EXAMPLE}, "
                "in quotes."
            )
        module, token, serial, label = (
            unquote(found.get(name, "")) for name in ("module-path", "token", "serial", "object")
        )
        key_id = unquote_to_bytes(found.get("id", ""))
        return cls(module, token, serial or None, label or None, key_id or None)

    def __str__(self) -> str:
        return f"token {quoted(self.token)}, key {quoted(self.label or (self.id or b'').hex())}"


@dataclass(frozen=True)
class TokenKey:
    """Signs as a key from a file does. No session stays open, since a replay can take hours."""

    location: KeyLocation
    public: PublicKey
    pin: str = field(repr=False)

    def public_key(self) -> PublicKey:
        return self.public

    def sign(self, data: bytes, signature_algorithm: ec.ECDSA) -> bytes:
        pkcs11 = _library()
        with _session(self.location, self.pin) as session:
            private = _find(session, self.location, pkcs11.ObjectClass.PRIVATE_KEY)
            # Such a key needs the PIN again for each signature. Any other refuses a second login.
            flag = pkcs11.Attribute.ALWAYS_AUTHENTICATE
            pin = self.pin if private.get_attributes([flag]).get(flag) else None
            digest = hashlib.sha256(data).digest()
            pair = private.sign(digest, mechanism=pkcs11.Mechanism.ECDSA, pin=pin)
        signature: bytes = pkcs11.util.ec.encode_ecdsa_signature(pair)
        try:
            self.public.verify(signature, data, ec.ECDSA(hashes.SHA256()))
        except InvalidSignature as error:
            raise InputError(
                f"{self.location}: the private and the public key of this name are no pair. Give "
                "each pair its own label."
            ) from error
        return signature


def open_key(uri: str, passphrase: Passphrase, *, create: bool = False) -> TokenKey:
    """Open a key in a token. With `create`, the token makes it unless it has one of that name."""
    location, pkcs11 = KeyLocation.parse(uri), _library()
    pin = secret(passphrase, "The token needs its PIN").decode(errors="replace")
    with _session(location, pin, write=create) as session:
        if create:
            _create(session, location)
        _find(session, location, pkcs11.ObjectClass.PRIVATE_KEY)
        found = _find(session, location, pkcs11.ObjectClass.PUBLIC_KEY)
        public = None
        if found.key_type == pkcs11.KeyType.EC:
            try:
                der = pkcs11.util.ec.encode_ec_public_key(found)
                public = serialization.load_der_public_key(der)
            except (ValueError, UnsupportedAlgorithm):
                public = None
    if not isinstance(public, PublicKey) or not isinstance(public.curve, ec.SECP256R1):
        raise InputError(f"{location}: this is no ECDSA P-256 key. Make one with keygen --token.")
    return TokenKey(location, public, pin)


def _create(session: Any, location: KeyLocation) -> None:
    pkcs11 = _library()
    attribute = pkcs11.Attribute
    named = {attribute.LABEL: location.label, attribute.ID: location.id}
    if list(session.get_objects({name: value for name, value in named.items() if value})):
        log.warning("The %s exists already, so no new key is made.", location)
        return
    curve = {attribute.EC_PARAMS: pkcs11.util.ec.encode_named_curve_parameters("secp256r1")}
    session.create_domain_parameters(pkcs11.KeyType.EC, curve, local=True).generate_keypair(
        label=location.label,
        id=location.id or hashlib.sha256((location.label or "").encode()).digest()[:8],
        store=True,
        capabilities=pkcs11.MechanismFlag.SIGN | pkcs11.MechanismFlag.VERIFY,
        private_template={attribute.SENSITIVE: True, attribute.EXTRACTABLE: False},
    )


def _find(session: Any, location: KeyLocation, kind: Any) -> Any:
    pkcs11, half = _library(), kind.name.lower().replace("_", " ")
    try:
        return session.get_key(kind, label=location.label, id=location.id)
    except pkcs11.NoSuchKey as error:
        labels = [item.label for item in session.get_objects({pkcs11.Attribute.CLASS: kind})]
        raise InputError(
            f"{location}: there is no such {half}. The token has {listed(labels)}."
        ) from error
    except pkcs11.MultipleObjectsReturned as error:
        raise InputError(f"{location}: more than one {half} fits. Add id= to the URI.") from error


@contextmanager
def _session(location: KeyLocation, pin: str, *, write: bool = False) -> Iterator[Any]:
    pkcs11 = _library()
    if not Path(location.module).is_file():
        raise InputError(
            f"{location.module}: no such file. Give the token's library as module-path."
        )
    try:
        library = pkcs11.lib(location.module)
        tokens = [
            token
            for token in library.get_tokens(token_label=location.token)
            if location.serial in (None, token.serial.decode(errors="replace").strip())
        ]
        if len(tokens) != 1:
            present = [token.label for token in library.get_tokens() if token.label]
            raise InputError(
                f"{location}: {len(tokens)} tokens fit, of {listed(present)}. Plug it in, and "
                "check token= and serial= in the URI."
            )
        with tokens[0].open(rw=write, user_pin=pin) as session:
            yield session
    except (pkcs11.PinIncorrect, pkcs11.PinInvalid, pkcs11.PinLenRange) as error:
        raise InputError(f"{location}: the PIN is wrong. A few wrong ones can lock it.") from error
    except (pkcs11.PKCS11Error, RuntimeError) as error:
        raise InputError(
            f"{location}: {location.module} reports {str(error) or type(error).__name__}. Check "
            "the token and its library with their maker's tools."
        ) from error
    finally:
        pkcs11.unload(location.module)


def _library() -> Any:
    try:
        import pkcs11
        import pkcs11.util.ec
    except ImportError as error:
        raise missing_extra("A token needs python-pkcs11", "pkcs11", error) from error
    return pkcs11
