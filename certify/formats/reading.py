"""How a table's file is read."""

from typing import Literal

from pydantic import Field

from certify.formats.base import Format, Texts


class Reading(Format):
    """How to read a CSV file, where that cannot be told from the file."""

    separator: Literal[",", ";", "\t", "|"] | None = None
    """The character between fields."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark."""
    encoding: Literal["utf-8", "utf-16", "windows-1252"] | None = None
    """How the text is encoded."""
    text: Texts = Field(default_factory=list)
    """Columns that the model takes as text, although they look like numbers."""
