"""The commands for writing targets, schemes and specs."""

import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from certify.cli import options
from certify.cli.terminal import complain, say, table
from certify.errors import InputError
from certify.text import joined, quoted


class Shipped(StrEnum):
    specs = "specs"
    schemes = "schemes"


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


def list_shipped(
    kind: Annotated[Shipped, Argument(metavar="specs|schemes", help="What to list.")],
    as_json: options.Json = False,
) -> None:
    """List the specs or the schemes that ship with certify."""
    from certify.formats import catalog

    if kind is Shipped.specs:
        specs = catalog.specs().values()
        entries = [spec.model_dump(mode="json") for spec in specs]
        headings = ["Spec", "Title", "Limit", "Needs"]
        sides = {"lower": "at_most", "higher": "at_least"}
        rows = [[spec.id, spec.title, sides[spec.better], ", ".join(spec.needs)] for spec in specs]
    else:
        schemes = catalog.schemes().values()
        entries = [
            {**s.model_dump(mode="json", exclude={"specs"}), "sha256": s.digest} for s in schemes
        ]
        headings = ["Scheme", "Version", "Title", "Requirements"]
        rows = [[s.id, str(s.version), s.title, str(len(s.requirements))] for s in schemes]
    if as_json:
        print(json.dumps(entries, indent=2))
    else:
        table(headings, rows)


def schema(
    kind: Annotated[
        str, Argument(metavar="FORMAT", help="A format, such as target, scheme, spec or report.")
    ],
) -> None:
    """Print a file format's JSON Schema, for an editor to use."""
    from certify.formats.schemas import MODELS, json_schema

    if kind not in MODELS:
        raise InputError(f"There is no format {quoted(kind)}. Choose {joined(MODELS, word='or')}.")
    print(json_schema(kind), end="")
