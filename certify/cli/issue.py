"""The command that signs a run."""

from pathlib import Path
from typing import Annotated

from typer import Option

from certify.cli import flags, terminal
from certify.cli.terminal import say
from certify.models.options import RunOptions
from certify.text import visible


@flags.run_options(*flags.LOADING, "allow_host", "batch_size", "scheduler")
def issue(
    run: flags.Run,
    key: flags.PrivateKey,
    issuer: Annotated[
        str, Option(metavar="TEXT", help="Who signs, as the certificate names them.")
    ],
    out: Annotated[
        Path | None, Option(metavar="FILE", help="A new file, in place of the one in RUN.")
    ] = None,
    report: Annotated[
        bool, Option("--report", help="Sign any verdict, as a report that certifies nothing.")
    ] = False,
    role: Annotated[
        str,
        Option(
            metavar="vendor|body|auditor",
            help="A vendor declares; a body replays and certifies; an auditor replays and reports.",
        ),
    ] = "vendor",
    evaluator: Annotated[
        str | None, Option(metavar="TEXT", help="For a body or an auditor: who evaluated.")
    ] = None,
    decided_by: Annotated[
        str | None, Option(metavar="TEXT", help="For a body: who decided; someone else.")
    ] = None,
    details: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="For a body or an auditor: YAML with the addresses, the client and accepts.",
        ),
    ] = None,
    checklist: Annotated[
        Path | None,
        Option(metavar="FILE", help="For a body or an auditor: your evaluator's own filled form."),
    ] = None,
    registry: Annotated[
        Path | None, Option(metavar="FILE", help="Record the certificate, or the refusal, there.")
    ] = None,
    supersedes: Annotated[
        str | None, Option(metavar="ID", help="A certificate in the registry that this replaces.")
    ] = None,
    renamed: Annotated[
        bool, Option("--renamed", help="With --supersedes: it is that model, under a new name.")
    ] = False,
    directory: Annotated[
        str | None, Option(metavar="URL", help="Where you publish the registry. It is signed.")
    ] = None,
    sample: flags.Sample = None,
    model: flags.MovedModel = None,
    data: flags.MovedData = None,
    train_data: flags.MovedTrainData = None,
    seed: flags.OwnSeed = None,
    *,
    options: RunOptions,
) -> None:
    """Check a run and sign it.

    The key's passphrase comes from CERTIFY_KEY_PASSPHRASE or a prompt.
    """
    from certify.certifier.basis import basis_words
    from certify.certifier.bias_audit import summary_paths
    from certify.certifier.issue import IssueRequest, sign_run
    from certify.certifier.wording import outcome
    from certify.formats.assumptions import assumption_words
    from certify.formats.certificate import Statement
    from certify.runs.replay import ReplayRequest
    from certify.signing.envelope import unchecked_payload

    request = IssueRequest(
        key=key,
        issuer=issuer,
        passphrase=terminal.ask,
        out=out,
        role=role,
        evaluator=evaluator,
        decided_by=decided_by,
        details=details,
        registry=registry,
        supersedes=supersedes,
        renamed=renamed,
        directory=directory,
        report=report,
        checklist=checklist,
    )
    replay = ReplayRequest(model=model, data=data, train_data=train_data, sample=sample, seed=seed)
    path = sign_run(run, request, replay, options)
    claim = Statement.model_validate_json(unchecked_payload(path.read_bytes())).predicate
    say(f"Signed the {claim.kind}: {path}")
    if report:
        say(outcome(claim))
    for name, page in summary_paths(path).items():
        if name in claim.run_files:
            say(f"Summary for publishing: {page}")
    say(f"Id: {claim.id}")
    for item in claim.assumptions:
        say(f"Assumed: {visible(assumption_words(item.id, item.reason))}", "  ")
    say(f"Basis: {basis_words(claim)}", "  ")
