"""The command that prints a format's JSON Schema."""

from typing import Annotated

from typer import Argument

from certify.errors import InputError
from certify.text import joined, quoted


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
