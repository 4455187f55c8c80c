"""The command that says how much data a scheme needs."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument

from certify.cli import flags
from certify.cli.terminal import progress_bar, show
from certify.models.options import RunOptions


@flags.run_options("seed", *flags.LOADING, "allow_host", "batch_size")
def plan(
    target: Annotated[
        Path,
        Argument(metavar="TARGET", help="A target whose data is a pilot, or a file of rates."),
    ],
    scheme: flags.Scheme,
    as_json: flags.Json = False,
    *,
    options: RunOptions,
) -> None:
    """Say how many rows, and how many of each group, a scheme needs."""
    from certify.planning.plan import plan_sample
    from certify.planning.summary import plan_printout

    with progress_bar("Scoring the pilot") as progress:
        result = plan_sample(target, scheme, replace(options, progress=progress))
    if as_json:
        print(result.model_dump_json(indent=2))
    else:
        show(plan_printout(result))
