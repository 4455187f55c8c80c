"""The command that checks a certificate."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from certify.cli import flags
from certify.cli.loading import importing
from certify.cli.terminal import say
from certify.errors import InvalidCertificate


def verify(
    certificate: Annotated[
        Path, Argument(metavar="CERTIFICATE", help="The signed file, or the PDF that carries it.")
    ],
    key: flags.PublicKey = None,
    trust: flags.TrustFile = None,
    status: flags.Status = None,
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
    report: Annotated[
        bool,
        Option("--report", help="Exit 0 for a report too, if its run passed or has no limits."),
    ] = False,
    as_json: flags.Json = False,
) -> None:
    """Check a certificate or a report, and say what it states.

    A genuine report is no certificate. It exits 1 if its run failed, and otherwise 3.
    """
    with importing():
        from certify.cli import views
        from certify.signing.verification import NotACertificate, verify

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
            report=True,
        )
    except InvalidCertificate as error:
        if as_json:
            print(json.dumps(views.invalid_json(error), indent=2))
        else:
            say(f"Invalid. {error}")
        raise Exit(1) from error
    is_accepted = result.claim.kind != "report" or (report and bool(result))
    refusal = None if is_accepted else NotACertificate(result)
    if as_json:
        print(json.dumps(views.verification_json(result, refusal), indent=2))
    else:
        views.show_verification(result)
        if refusal and result:
            say("\nThis is no certificate, so it exits 3. If a report will do, add --report.")
    if refusal:
        raise Exit(refusal.exit_code)
