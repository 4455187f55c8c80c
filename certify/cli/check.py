"""The command that validates the files that users write."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit

from certify.cli.terminal import complain, say
from certify.errors import InputError


def check(files: Annotated[list[Path], Argument(metavar="FILE", help="The YAML files.")]) -> None:
    """Validate specs, schemes, targets, details and trust files."""
    from certify.authoring.check import check

    valid = True
    for path in files:
        try:
            say(f"{path}: a valid {check(path)}.")
        except InputError as error:
            complain(f"Error: {error}")
            valid = False
    raise Exit(0 if valid else 2)
