"""The command that finds leads for mending a model."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Option

from certify.cli import flags
from certify.cli.loading import importing
from certify.cli.terminal import progress_bar, say
from certify.models.options import RunOptions


@flags.run_options("seed", *flags.LOADING, "allow_host")
def diagnose(
    run: flags.Run,
    out: Annotated[Path, Option(metavar="DIR", help="A new folder for the diagnosis.")],
    model: flags.MovedModel = None,
    data: flags.MovedData = None,
    train_data: flags.MovedTrainData = None,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace an earlier diagnosis there.")
    ] = False,
    *,
    options: RunOptions,
) -> None:
    """Find leads for mending a run's model: drivers of gaps, thresholds and weak slices."""
    with importing():
        from certify.diagnosis.diagnose import run_diagnosis
        from certify.formats.diagnosis import DIAGNOSIS_PAGE

    moved = {"model": model, "data": data, "train_data": train_data}
    with progress_bar("Trying thresholds") as progress:
        found = run_diagnosis(run, out, moved, replace(options, progress=progress), overwrite)
    say(str(found), "  ")
    say(f"Diagnosis: {out / DIAGNOSIS_PAGE}")
