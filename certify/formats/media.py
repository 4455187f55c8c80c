"""A target's settings for texts, images and torch modules."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from certify.formats.base import Format, Number, Whole, as_list

Medium = Literal["table", "text", "image"]
MEDIA: dict[Medium, str] = {"table": "a table's row", "text": "a text", "image": "an image"}

_Sides = Annotated[
    list[Annotated[Whole, Field(ge=1, le=4096)]],
    BeforeValidator(as_list, json_schema_input_type=int | list[int]),
    Field(max_length=2),
]
_PerChannel = BeforeValidator(as_list, json_schema_input_type=float | list[float])


class Preprocess(Format):
    """What is done to an input before a torch module gets it, in this order."""

    white: Annotated[Whole, Field(ge=1, le=65535)] | None = None
    """The value that is white in a 16-bit image, such as 4095 for 12 bits. 65535 if left out."""
    channels: Literal[1, 3] = 3
    """An image becomes gray or RGB, with values from 0 to 1."""
    size: _Sides = Field(default_factory=list)
    """It is resized, bilinearly: the shorter side, or height and width."""
    crop: _Sides = Field(default_factory=list)
    """Its center is cut out: a square's side, or height and width."""
    mean: Annotated[list[Number], _PerChannel] = Field(default_factory=list)
    """This is subtracted, for each channel or column."""
    std: Annotated[list[Annotated[Number, Field(gt=0)]], _PerChannel] = Field(default_factory=list)
    """It is divided by this."""


class Span(Format):
    """A word of a text."""

    before: str
    """The spaces and punctuation before it."""
    word: str
    """Empty at the text's end."""
    weight: float = Field(default=0.0, ge=-1, le=1)
    """Its SHAP value for the answer, over the largest in the row."""
    marked: bool = False
    """Whether a person highlighted it."""


class Exhibit(Format):
    """A row's texts or its image, for a reader."""

    texts: list[list[Span]] = Field(default_factory=list)
    """For each text, its first words."""
    picture: str | None = Field(default=None, pattern=r"^[A-Za-z0-9+/]+=*$")
    """A JPEG file in base64: the image as the model sees it, and beside it the heat map."""
    explained: bool
    """Whether it has an explanation."""
    marked: bool
    """Whether it has highlights, or a region's outline."""
