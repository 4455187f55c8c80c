"""Finds the private key that `--key` names: in a file, or in a token."""

from pathlib import Path

from certify.certifier import keys, tokens
from certify.files import StrPath, read_bytes


def load_signer(key: StrPath, passphrase: keys.Passphrase) -> keys.Signer:
    """`key` is a PKCS#11 URI, a file that holds one, or a file that holds the key itself."""
    if str(key).startswith(tokens.SCHEME):
        return tokens.open_key(str(key), passphrase)
    content = read_bytes(Path(key), keys.MOST_BYTES).decode("utf-8-sig", errors="replace")
    if content.lstrip().startswith(tokens.SCHEME):
        return tokens.open_key(content, passphrase)
    return keys.load_private(Path(key), passphrase)
