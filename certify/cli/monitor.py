"""The command that watches a deployed model."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from certify.cli import flags
from certify.cli.terminal import complain, say, show
from certify.models.options import RunOptions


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
    from certify.formats.monitor import TIMELINE
    from certify.monitoring.certified import limits_from
    from certify.monitoring.results import is_quiet, state_printout
    from certify.monitoring.run import BatchSource, run_monitor

    limits = limits_from(scheme, certificate, key, trust, status)
    sources = [BatchSource(path) for path in batches]
    result = run_monitor(target, sources, limits, state, candidates or (), options, complain)
    show(state_printout(result))
    say(f"Timeline: {state / TIMELINE}")
    raise Exit(0 if is_quiet(result) else 1 if result.alarms else 3)
