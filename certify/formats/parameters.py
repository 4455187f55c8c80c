"""A spec's parameters, and the one canonical form of each value."""

import math
from functools import cache
from typing import Any, Literal, Self

from pydantic import Field, JsonValue, TypeAdapter, ValidationError, model_validator

from certify.errors import SettingError
from certify.formats.base import Format, Number, Text, Texts, reject
from certify.formats.declarations import DECLARATIONS
from certify.formats.documents import describe
from certify.text import joined, quoted, suggestion

SAMPLE = "sample"
"""The parameter that the engine keeps for itself: at most so many random rows are scored."""


@cache
def _adapter(kind: str) -> TypeAdapter[Any]:
    return TypeAdapter(DECLARATIONS[kind])


class Parameter(Format):
    """A setting that a requirement passes to the score function through `with`."""

    type: Literal[
        "number",
        "whole",
        "text",
        "texts",
        "attributes",
        "columns",
        "directions",
        "feature_groups",
        "slices",
        "hazards",
        "rules",
        "prohibited",
        "terms",
    ]
    """`columns` may name protected attributes too. The last seven add to the target's own."""
    description: Text
    """What it means, for whoever writes a scheme."""
    default: JsonValue = None
    """The value when a requirement gives none."""
    required: bool = False
    """Whether a requirement must give it."""
    above: Number | None = None
    """A number must be greater than this."""
    at_least: Number | None = None
    """A number must be this or greater."""
    at_most: Number | None = None
    """A number must be this or less."""
    choices: Texts = Field(default_factory=list)
    """A text must be one of these."""

    @model_validator(mode="after")
    def _default_is_valid(self) -> Self:
        if self.default is not None:
            try:
                self.accept("default", self.default)
            except SettingError as error:
                reject(str(error), "default")
        return self

    def accept(self, name: str, value: JsonValue) -> JsonValue:
        """The value in its one canonical form."""
        if self.type in DECLARATIONS:
            plain: JsonValue = _adapter(self.type).dump_python(
                self.declared(name, value), mode="json", exclude_defaults=True
            )
            return plain
        if self.type in ("number", "whole"):
            return self._number(name, value)
        return self._text(name, value) if self.type == "text" else self._names(name, value)

    def declared(self, name: str, value: JsonValue) -> Any:
        """A declaration in the form that it has in a target."""
        try:
            return _adapter(self.type).validate_python(value)
        except ValidationError as error:
            details = error.errors()[0]
            keys, message = describe({**details, "loc": (name, *details["loc"])})
            raise SettingError(message, *keys[1:]) from error

    def _text(self, name: str, value: JsonValue) -> str:
        if value is None or isinstance(value, list | dict) or not str(value).strip():
            raise SettingError(f"{name} must be one word or text.")
        if self.choices and value not in self.choices:
            raise SettingError(
                f"{name} is {quoted(value)}, but must be {joined(self.choices, word='or')}."
                f"{suggestion(value, self.choices)}"
            )
        return str(value)

    def _names(self, name: str, value: JsonValue) -> JsonValue:
        names = value if isinstance(value, list) else [value]
        if self.type == "attributes":
            if not names or not all(isinstance(item, str) and item for item in names):
                raise SettingError(f"{name} must list protected attributes, like [sex, race].")
            if len(set(map(str, names))) < len(names):
                raise SettingError(f"{name} lists an attribute twice. Remove one.")
        elif not names or not all(isinstance(i, str | int) and str(i).strip() for i in names):
            what = "columns or attributes" if self.type == "columns" else "names"
            raise SettingError(f"{name} must list {what}, like [a, b].")
        return list(dict.fromkeys(map(str, names)))

    def _number(self, name: str, value: JsonValue) -> float:
        if (
            isinstance(value, bool)
            or not isinstance(value, int | float)
            or not math.isfinite(value)
        ):
            like = 3 if self.type == "whole" else 0.5
            raise SettingError(f"{name} is {quoted(value)}, but must be a number, like {like}.")
        if self.above is not None and value <= self.above:
            raise SettingError(f"{name} is {value:g}, but must be above {self.above:g}.")
        if self.at_least is not None and value < self.at_least:
            raise SettingError(f"{name} is {value:g}, but must be at least {self.at_least:g}.")
        if self.at_most is not None and value > self.at_most:
            raise SettingError(f"{name} is {value:g}, but must be at most {self.at_most:g}.")
        if self.type == "whole" and value != int(value):
            raise SettingError(f"{name} is {value:g}, but must be a whole number, like 3.")
        return int(value) if self.type == "whole" else float(value)
