"""Make a key pair for signing."""

import logging
from pathlib import Path

from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from certify.certifier import keys
from certify.files import StrPath, write_file

log = logging.getLogger("certify")


def keygen(out: StrPath, *, passphrase: keys.Passphrase = None) -> tuple[Path, Path]:
    """Write `out`.key and `out`.pub, and return their paths. Neither is ever overwritten.

    The passphrase comes from CERTIFY_KEY_PASSPHRASE unless it is given. A .key that stands alone,
    as after a kill between the two writes, gets its .pub.
    """
    stem = str(Path(out)).removesuffix(".key").removesuffix(".pub")
    private, public = Path(f"{stem}.key"), Path(f"{stem}.pub")
    if not private.is_file() or public.exists():
        return keys.generate(Path(out), passphrase)
    log.warning("%s exists already, so no new key is made. It only gets its public key.", private)
    key = keys.load_private(private, passphrase).public_key()
    write_file(public, key.public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo))
    return private, public
