"""The command that assesses a model."""

import shlex
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from certify.cli import flags
from certify.cli.loading import importing
from certify.cli.terminal import progress_bar, say
from certify.models.options import RunOptions


@flags.run_options("seed", *flags.LOADING, "allow_host", "batch_size", "scheduler")
def assess(
    target: flags.Target,
    scheme: flags.Scheme,
    out: Annotated[Path, Option(metavar="RUN", help="A new folder for the run.")],
    attach: Annotated[
        list[Path] | None,
        Option(metavar="DIR", help="Bind a comparison or an audit of this model. May be repeated."),
    ] = None,
    export: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="Also write NAME.pdf, .xml (JUnit) or .md. May be repeated."),
    ] = None,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace an earlier run there, and earlier exports.")
    ] = False,
    show_values: flags.ShowValues = False,
    *,
    options: RunOptions,
) -> None:
    """Measure a model, judge it by a scheme, and write the dossier."""
    with importing():
        from certify.cli import views
        from certify.formats.runs import DOSSIER, SUMMARY
        from certify.runs.assess import run_assessment

    with progress_bar("Scoring rows") as progress:
        report = run_assessment(
            target,
            scheme,
            replace(options, progress=progress),
            out=out,
            attach=attach or (),
            export=export or (),
            overwrite=overwrite,
            show_values=show_values,
        )
    views.show_report(report)
    say(f"Dossier: {out / DOSSIER}")
    if report.setup.scheme.summary:
        say(f"Draft summary, for an auditor to sign: {out / SUMMARY}")
    for path in export or ():
        say(f"Exported: {path}")
    if report.verdict == "fail":
        say(f"To look for the cause:\n  certify diagnose {shlex.quote(str(out))} --out diagnosis")
    raise Exit(flags.EXIT_CODES[report.verdict])
