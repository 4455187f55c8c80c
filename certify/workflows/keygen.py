"""Make a key pair for signing."""

from pathlib import Path

from certify.certifier import keys
from certify.files import StrPath


def keygen(out: StrPath, *, passphrase: keys.Passphrase = None) -> tuple[Path, Path]:
    """Write `out`.key and `out`.pub, and return their paths. Neither is ever overwritten.

    The passphrase comes from CERTIFY_KEY_PASSPHRASE unless it is given.
    """
    return keys.generate(Path(out), passphrase)
