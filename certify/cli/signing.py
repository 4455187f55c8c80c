"""The commands for keys and certificates."""

import getpass
import json
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from certify.cli import options
from certify.cli.terminal import say
from certify.errors import InputError, InvalidCertificate
from certify.inputs.hosting import TIMEOUT


def _ask(prompt: str = "Passphrase of the key: ") -> str:
    try:
        if sys.stdin is not None and not sys.stdin.isatty():
            return ""
        return getpass.getpass(prompt)
    except EOFError:
        return ""


def _ask_twice() -> str:
    passphrase = _ask("Passphrase for the new key: ")
    if passphrase and passphrase != _ask("The same again: "):
        raise InputError("The two passphrases differ. Try again.")
    return passphrase


def keygen(
    out: Annotated[Path, Option(metavar="NAME", help="Writes NAME.key and NAME.pub.")],
) -> None:
    """Make a key pair for signing.

    The passphrase comes from CERTIFY_KEY_PASSPHRASE or a prompt.
    """
    from certify.certifier import keys
    from certify.workflows.keygen import keygen

    private, public = keygen(out, passphrase=_ask_twice)
    say(f"Private key: {private} (encrypted; keep it to yourself)")
    say(f"Public key:  {public} (give it to whoever verifies)")
    say(f"Fingerprint: {keys.fingerprint(keys.load_public(public))}")


def issue(
    run: Annotated[Path, Argument(help="The run's folder.")],
    key: Annotated[Path, Option(metavar="NAME.key", help="The private key.")],
    issuer: Annotated[str, Option(help="The name to sign in.")],
    out: Annotated[
        Path | None, Option(metavar="FILE", help="In place of RUN/certificate.json.")
    ] = None,
    role: Annotated[
        str, Option(metavar="vendor|body", help="A vendor declares; a body replays and certifies.")
    ] = "vendor",
    evaluator: Annotated[str | None, Option(help="For a body: who evaluated.")] = None,
    decided_by: Annotated[str | None, Option(help="For a body: who decided; someone else.")] = None,
    details: Annotated[
        Path | None,
        Option(
            metavar="FILE", help="For a body: YAML with body_address, client_address and scope."
        ),
    ] = None,
    model: options.MovedModel = None,
    data: options.MovedData = None,
    train_data: options.MovedTrainData = None,
    seed: options.OwnSeed = None,
    device: options.Device = "auto",
    trust_model_code: options.TrustModelCode = False,
    model_memory: options.ModelMemory = None,
    model_timeout: options.ModelTimeout = TIMEOUT,
    allow_host: options.AllowHost = None,
) -> None:
    """Check a run and sign it.

    The key's passphrase comes from CERTIFY_KEY_PASSPHRASE or a prompt.
    """
    from certify.formats.certificate import kind_of
    from certify.formats.runs import read_report
    from certify.workflows.issue import issue

    path = issue(
        run,
        key=key,
        issuer=issuer,
        out=out,
        role=role,
        evaluator=evaluator,
        decided_by=decided_by,
        details=details,
        passphrase=_ask,
        model=model,
        data=data,
        train_data=train_data,
        seed=seed,
        device=device,
        trust_model_code=trust_model_code,
        model_memory=model_memory,
        model_timeout=model_timeout,
        allow_host=allow_host,
    )
    kind = kind_of("body" if role == "body" else "vendor", read_report(run).verdict)
    say(f"Signed the {kind}: {path}")


def verify(
    certificate: Annotated[Path, Argument(help="The signed file.")],
    key: options.PublicKey = None,
    trust: options.TrustFile = None,
    status: Annotated[
        Path | None,
        Option(metavar="FILE", help="The issuer's status list. Check that it still stands."),
    ] = None,
    model: Annotated[Path | None, Option(help="Check that this is the signed model.")] = None,
    run: Annotated[Path | None, Option(help="Check that this is the signed run.")] = None,
    dossier: Annotated[Path | None, Option(help="Check that this is the signed dossier.")] = None,
    scheme: Annotated[
        str | None, Option(metavar="ID_OR_FILE", help="Check that it was issued under this scheme.")
    ] = None,
    at: Annotated[str | None, Option(metavar="DATE", help="Check for this day, not today.")] = None,
    as_json: options.Json = False,
) -> None:
    """Check a certificate, and say what it states."""
    from certify.certifier.verification import verify
    from certify.cli import views

    try:
        result = verify(
            certificate,
            key=key,
            trust=trust,
            status=status,
            model=model,
            run=run,
            dossier=dossier,
            scheme=scheme,
            at=at,
        )
    except InvalidCertificate as error:
        if as_json:
            print(json.dumps(views.invalid_json(error), indent=2))
        else:
            say(f"Invalid. {error}")
        raise Exit(1) from error
    if as_json:
        print(json.dumps(views.verification_json(result), indent=2))
    else:
        views.show_verification(result)
