"""The commands for keys and certificates."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from certify.cli import options, terminal
from certify.cli.terminal import say
from certify.errors import InvalidCertificate
from certify.models.limits import TIMEOUT
from certify.text import visible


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


def issue(
    run: options.Run,
    key: options.PrivateKey,
    issuer: Annotated[
        str, Option(metavar="TEXT", help="Who signs, as the certificate names them.")
    ],
    out: Annotated[
        Path | None, Option(metavar="FILE", help="A new file, in place of RUN/certificate.json.")
    ] = None,
    role: Annotated[
        str, Option(metavar="vendor|body", help="A vendor declares; a body replays and certifies.")
    ] = "vendor",
    evaluator: Annotated[
        str | None, Option(metavar="TEXT", help="For a body: who evaluated.")
    ] = None,
    decided_by: Annotated[
        str | None, Option(metavar="TEXT", help="For a body: who decided; someone else.")
    ] = None,
    details: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="For a body: YAML with body_address, client_address, scope and accepts.",
        ),
    ] = None,
    registry: Annotated[
        Path | None, Option(metavar="FILE", help="Record the certificate, or the refusal, there.")
    ] = None,
    supersedes: Annotated[
        str | None, Option(metavar="ID", help="A certificate in the registry that this replaces.")
    ] = None,
    directory: Annotated[
        str | None, Option(metavar="URL", help="Where you publish the registry. It is signed.")
    ] = None,
    sample: options.Sample = None,
    model: options.MovedModel = None,
    data: options.MovedData = None,
    train_data: options.MovedTrainData = None,
    seed: options.OwnSeed = None,
    device: options.Device = "auto",
    trust_model_code: options.TrustModelCode = False,
    model_memory: options.ModelMemory = None,
    model_timeout: options.ModelTimeout = TIMEOUT,
    allow_host: options.AllowHost = None,
    batch_size: options.BatchSize = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Check a run and sign it.

    The key's passphrase comes from CERTIFY_KEY_PASSPHRASE or a prompt.
    """
    from certify.certifier.issue import issue
    from certify.certifier.wording import assumption_words, basis_words
    from certify.formats.certificate import Statement
    from certify.signing.envelope import unchecked_payload

    path = issue(
        run,
        key=key,
        issuer=issuer,
        out=out,
        role=role,
        evaluator=evaluator,
        decided_by=decided_by,
        details=details,
        registry=registry,
        supersedes=supersedes,
        directory=directory,
        sample=sample,
        passphrase=terminal.ask,
        model=model,
        data=data,
        train_data=train_data,
        seed=seed,
        device=device,
        trust_model_code=trust_model_code,
        model_memory=model_memory,
        model_timeout=model_timeout,
        allow_host=allow_host,
        batch_size=batch_size,
        scheduler=scheduler,
    )
    claim = Statement.model_validate_json(unchecked_payload(path.read_bytes())).predicate
    say(f"Signed the {claim.kind}: {path}")
    say(f"Id: {claim.id}")
    for item in claim.assumptions:
        say(f"Assumed: {visible(assumption_words(item))}", "  ")
    say(f"Basis: {basis_words(claim)}", "  ")


def verify(
    certificate: Annotated[Path, Argument(metavar="CERTIFICATE", help="The signed file.")],
    key: options.PublicKey = None,
    trust: options.TrustFile = None,
    status: options.Status = None,
    model: Annotated[
        Path | None, Option(metavar="PATH", help="Check that this is the signed model.")
    ] = None,
    run: Annotated[
        Path | None, Option("--run", metavar="RUN", help="Check that this is the signed run.")
    ] = None,
    dossier: Annotated[
        Path | None, Option(metavar="FILE", help="Check that this is the signed dossier.")
    ] = None,
    scheme: Annotated[
        str | None, Option(metavar="ID_OR_FILE", help="Check that it was issued under this scheme.")
    ] = None,
    at: Annotated[str | None, Option(metavar="DATE", help="Check for this day, not today.")] = None,
    as_json: options.Json = False,
) -> None:
    """Check a certificate, and say what it states."""
    from certify.cli import views
    from certify.signing.verification import verify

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
