"""The command `list`. A module of that name would hide the built-in from its package."""

import json
from enum import StrEnum
from typing import Annotated

from typer import Argument

from certify.cli import flags
from certify.cli.terminal import table


class Shipped(StrEnum):
    specs = "specs"
    schemes = "schemes"


def list_shipped(
    kind: Annotated[Shipped, Argument(metavar="specs|schemes", help="What to list.")],
    as_json: flags.Json = False,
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
