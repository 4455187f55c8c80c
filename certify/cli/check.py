"""The command that validates the files that users write."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from certify.cli import flags
from certify.cli.loading import importing
from certify.cli.terminal import complain, progress_bar, say
from certify.errors import InputError
from certify.models.options import RunOptions
from certify.text import joined, plural, visible

if TYPE_CHECKING:
    from certify.authoring.forecast import Forecast

_ALL = 1000


@flags.run_options("seed", *flags.LOADING, "allow_host", "batch_size")
def check(
    files: Annotated[list[Path], Argument(metavar="FILE", help="The YAML files.")],
    scheme: Annotated[
        str | None,
        Option(metavar="ID_OR_FILE", help="Say what of a target will be inconclusive under it."),
    ] = None,
    *,
    options: RunOptions,
) -> None:
    """Validate specs, schemes, targets, details and trust files."""
    with importing():
        from certify.authoring.check import check
        from certify.formats.catalog import load_scheme

    resolved = None if scheme is None else load_scheme(scheme)
    is_valid, is_clear = True, True
    for path in files:
        try:
            with progress_bar("Checking rows") as progress:
                kind, forecast = check(path, resolved, replace(options, progress=progress))
        except InputError as error:
            complain(f"Error: {error}")
            is_valid = False
            continue
        say(f"{path}: a valid {kind}.")
        if forecast:
            _show(forecast)
            is_clear &= not forecast.obstacles
    raise Exit(flags.EXIT_CODES["pass" if is_clear else "inconclusive"] if is_valid else 2)


def _show(forecast: "Forecast") -> None:
    for names, outcome, reasons in forecast.obstacles:
        say(visible(f"{joined(names, _ALL)} {outcome}. {' '.join(reasons)}"), "  ")
    if forecast.unchecked:
        say(f"Not fully checked without the model: {joined(forecast.unchecked, _ALL)}.", "  ")
    if forecast.clear:
        clear = (
            joined(forecast.clear, _ALL)
            if forecast.obstacles or forecast.unchecked
            else "any requirement"
        )
        say(f"Nothing in the target or the data stands in the way of {clear}.", "  ")
    if forecast.calls:
        each = (f"{plural(calls, 'call')} to {name}" for name, calls in forecast.calls.items())
        say(visible(f"An assessment would make up to {joined(each)}. This check made none."), "  ")
