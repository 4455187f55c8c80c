"""The command that shows the whole product on synthetic data."""

from pathlib import Path
from typing import Annotated

from typer import Option

from certify.cli import flags
from certify.cli.terminal import say, show
from certify.models.options import RunOptions


@flags.run_options("seed", *flags.LOADING)
def demo(
    out: Annotated[Path | None, Option(metavar="DIR", help="A new folder for its files.")] = None,
    *,
    options: RunOptions,
) -> None:
    """Compare, audit, assess, sign and verify two models on synthetic data."""
    from certify.auditor.printouts import auditor_printout
    from certify.authoring.demo import demo
    from certify.cli import compare, views
    from certify.formats.auditor import Auditor
    from certify.formats.comparison import Comparison
    from certify.formats.report import Report

    for step in demo(out, options):
        if isinstance(step, str):
            say(step)
        elif isinstance(step, Report):
            views.show_report(step)
        elif isinstance(step, Comparison):
            compare.show_comparison(step)
        elif isinstance(step, Auditor):
            show(auditor_printout(step))
        else:
            views.show_verification(step)
        say()
