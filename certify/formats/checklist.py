"""An evaluator's answers to a scheme's checklist items: the form, and what a run keeps of it."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from certify.formats.base import Digest, Format, Id, Text

CHECKLIST = "checklist"
"""The target's key for the form."""
CHECKLIST_SPEC = "legality/checklist"
CHECKLIST_SCORE = "unmet_item"

Result = Literal["met", "not met", "does not apply"]


def _as_typed(value: object) -> object:
    if value is None:
        return ""
    return str(value) if isinstance(value, bool | int | float) else value


Typed = Annotated[
    str,
    Field(max_length=2000),
    BeforeValidator(_as_typed, json_schema_input_type=str | float | None),
]
"""What a person types. It may be blank, since a form is filled in bit by bit."""


class Item(Format):
    """One question, and the answer to it."""

    question: Text
    """The scheme's question. The answer holds only while the scheme asks exactly this."""
    only_if: Text | None = None
    """When the item applies, if the scheme lets it be answered with `does not apply`."""
    answer: Typed = ""
    """`met`, `not met` or `does not apply`."""
    document: Id
    """The document that was read, by its name in the target."""
    place: Typed = ""
    """Where in it, such as a section or a page. Only `met` needs one."""
    remark: Typed = ""
    """What was found there, what is lacking, or why the item does not apply. It is published."""


class Checklist(Format):
    """The form that `certify checklist` writes, and that an evaluator fills in."""

    format: Literal[1] = 1
    """The version of this file's layout."""
    evaluator: Typed = ""
    """The name of the person who answers."""
    items: dict[Id, Item]
    """By the requirement's id."""
    model: Digest | None = None
    """Stands for the model that the answers are about. They hold for no other."""
    digests: dict[Id, Digest] = Field(default_factory=dict)
    """The SHA-256 of each document as it was read. A change voids the answers that cite it."""


class Answer(Format):
    """A complete answer that holds for the assessed document."""

    result: Result
    """What the evaluator found."""
    evaluator: Text
    """Who that is."""
    document: Id
    """The document's name in the target. The run's `files` have its digest."""
    place: Text | None
    """Where in it."""
    remark: Text
    """The evaluator's own words."""
