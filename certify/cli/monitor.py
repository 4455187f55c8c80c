"""The command that watches a deployed model."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from certify.cli import flags
from certify.cli.terminal import complain, say, table
from certify.errors import InputError
from certify.models.options import RunOptions
from certify.text import visible


@flags.run_options("seed", *flags.LOADING, "allow_host")
def monitor(
    target: Annotated[Path, Argument(metavar="TARGET", help="The deployed model's target file.")],
    batches: Annotated[
        list[Path], Argument(metavar="BATCH", help="Files of production rows, the oldest first.")
    ],
    state: Annotated[
        Path, Option(metavar="DIR", help="The folder that carries the evidence from call to call.")
    ],
    scheme: Annotated[
        str | None, Option(metavar="ID_OR_FILE", help="A shipped scheme's id, or a scheme file.")
    ] = None,
    certificate: Annotated[
        Path | None,
        Option(metavar="FILE", help="In place of --scheme: the certificate whose limits to watch."),
    ] = None,
    key: flags.PublicKey = None,
    trust: flags.TrustFile = None,
    status: flags.Status = None,
    candidates: Annotated[
        list[str] | None,
        Option("--candidate", metavar="MODEL", help="A possible substitute. May be repeated."),
    ] = None,
    *,
    options: RunOptions,
) -> None:
    """Raise an alarm when production rows show that a limit no longer holds."""
    from certify.dossier.assessment import assumed
    from certify.formats.monitor import TIMELINE
    from certify.monitoring import summary
    from certify.monitoring.certified import CertificateFiles
    from certify.monitoring.drift_summary import drift_lines
    from certify.monitoring.run import monitor

    limits = CertificateFiles(certificate, key, trust, status) if certificate else scheme
    if limits is None or (certificate and scheme):
        raise InputError("Say where the limits come from, with either --scheme or --certificate.")
    if not certificate and (key or trust or status):
        raise InputError("--key, --trust and --status check a certificate. Give --certificate.")
    result = monitor(target, batches, limits, state, candidates or (), options, complain)
    tracks = summary.tracks(result)
    rows = [
        [
            track.latest.requirement.id,
            track.status + (f" at row {track.alarm.row:,}" if track.alarm else ""),
            track.latest.estimate,
            track.latest.limit,
            f"{track.rows:,}",
        ]
        for track in tracks
    ]
    table(["Requirement", "State", "Latest figure", "Limit", "Rows used"], rows)
    say()
    lines = [
        f"{own.requirement}: {summary.alarm_words(result, result.deployed, own)}"
        for own in result.alarms
    ]
    lines += [
        f"{track.latest.requirement.id}: {summary.WHY_NOT_APPLICABLE}"
        for track in tracks
        if track.status == summary.NOT_APPLICABLE
    ]
    lines += [f"{name}: {reason}" for name, reason in result.unwatched.items()]
    lines += [f"{name}: {' '.join(reasons)}" for name, reasons in result.doubts.items()]
    lines += [
        f"Candidate {item.model}: {summary.standing(item)}."
        for item in result.candidates
        if item.active
    ]
    lines += [*drift_lines(result), *summary.advice(result), summary.headline(result)]
    lines += [summary.how_alarms_end(result)] if result.alarms else []
    lines += assumed(result.assumptions)
    for line in lines:
        say(visible(line))
    say(f"Timeline: {state / TIMELINE}")
    raise Exit(
        1 if result.alarms else 3 if result.unwatched or result.doubts or result.drift else 0
    )
