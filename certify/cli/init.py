"""The command that writes a target file to start from."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from certify.cli.terminal import say


def init(
    data: Annotated[Path, Argument(metavar="DATA", help="The test table.")],
    model: Annotated[
        Path | None, Option(metavar="PATH", help="The model's file or folder. No code is run.")
    ] = None,
    out: Annotated[Path, Option(metavar="FILE", help="A new file for the target.")] = Path(
        "target.yaml"
    ),
) -> None:
    """Write a target file for a table, with guesses as comments to confirm."""
    from certify.authoring.init import init

    init(data, model, out)
    say(f"Wrote {out}. Confirm its commented lines, then run: certify check {out}")
