"""The command that makes a key pair."""

from pathlib import Path
from typing import Annotated

from typer import Option

from certify.cli import terminal
from certify.cli.terminal import say


def keygen(
    out: Annotated[Path, Option(metavar="NAME", help="Writes NAME.key and NAME.pub.")],
    token: Annotated[
        str | None,
        Option(metavar="URI", help="Make the key in this PKCS#11 token, which it never leaves."),
    ] = None,
) -> None:
    """Make a key pair for signing.

    The passphrase, or the token's PIN, comes from CERTIFY_KEY_PASSPHRASE or a prompt.
    """
    from certify.signing import keys
    from certify.signing.signers import keygen

    private, public = keygen(
        out, passphrase=terminal.ask if token else terminal.ask_twice, token=token
    )
    kept = (
        "it only says where in the token the key is" if token else "encrypted; keep it to yourself"
    )
    say(f"Private key: {private} ({kept})")
    say(f"Public key:  {public} (give it to whoever verifies)")
    say(f"Fingerprint: {keys.fingerprint(keys.load_public(public))}")
