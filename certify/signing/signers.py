"""Makes a private key, and finds the one that `--key` names, in a file or in a token."""

import logging
from pathlib import Path

from certify.errors import InputError
from certify.files import StrPath, read_bytes, require_absent, write_file
from certify.signing import keys, tokens

log = logging.getLogger("certify")


def load_signer(key: StrPath, passphrase: keys.Passphrase) -> keys.Signer:
    """Open a private key, given as a PKCS#11 URI, a file that holds one, or the key's own file."""
    if str(key).startswith(tokens.SCHEME):
        return tokens.open_key(str(key), passphrase)
    content = read_bytes(Path(key), keys.MAX_BYTES).decode("utf-8-sig", errors="replace")
    if content.lstrip().startswith(tokens.SCHEME):
        return tokens.open_key(content, passphrase)
    return keys.load_private(Path(key), passphrase)


def keygen(
    out: StrPath, *, passphrase: keys.Passphrase = None, token: str | None = None
) -> tuple[Path, Path]:
    """Write `out`.key and `out`.pub, and return their paths. Neither is ever overwritten.

    The passphrase comes from CERTIFY_KEY_PASSPHRASE unless it is given. With `token`, a PKCS#11
    URI, the key is made in that token, the passphrase is its PIN, and the .key holds only the URI.
    A .key that stands alone, as after a kill between the two writes, gets its .pub.
    """
    name = Path(out)
    stem = name.name.removesuffix(".key").removesuffix(".pub")
    if not stem:
        raise InputError(f"{name}: this is no name for a key. Give one, as in --out vendor.")
    private, public = name.with_name(f"{stem}.key"), name.with_name(f"{stem}.pub")
    if private.is_file() and not public.exists():
        log.warning("%s exists, so no new key is made. It only gets its public key.", private)
        key = load_signer(private, passphrase)
    else:
        require_absent(private)
        require_absent(public)
        if token is None:
            key, content = keys.generate(passphrase)
        else:
            key, content = tokens.open_key(token, passphrase, create=True), f"{token}\n".encode()
        write_file(private, content, mode=0o600)
    write_file(public, keys.public_pem(key.public_key()))
    return private, public
