"""Validation of a file's content, with errors that give the file, the line and a likely fix."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from certify.errors import InputError, SettingError
from certify.files import read_bytes
from certify.formats.base import ID_PATTERN, percentage
from certify.formats.respelling import key_form, respelled
from certify.formats.yaml_text import Keys, read_yaml
from certify.text import quoted, suggestion, visible

Parsed = TypeVar("Parsed", bound=BaseModel)

_MOST_JSON_BYTES = 500_000_000
_MOST_JSON_VALUES = 10_000_000

_KINDS = {
    "string": "text",
    "float": "a number, written like 0.8",
    "finite": "a finite number",
    "int": "a whole number",
    "bool": "true or false",
    "list": "a list, written like [a, b]",
    "dict": 'a set of "key: value" pairs',
    "model": 'a set of "key: value" pairs',
}
_COMPARISONS = {"gt": "above", "ge": "at least", "lt": "below", "le": "at most"}


@dataclass(frozen=True)
class Document:
    """Plain data that remembers where it came from."""

    name: str
    data: Any
    lines: Mapping[Keys, int] = field(default_factory=dict)

    @classmethod
    def from_yaml(cls, path: Path) -> "Document":
        return cls(str(path), *read_yaml(path))

    @classmethod
    def from_json(cls, path: Path) -> "Document":
        try:
            return cls(str(path), parse_json(read_bytes(path, _MOST_JSON_BYTES)))
        except ValueError as error:
            raise InputError(
                f"{path}: this is not valid JSON ({error}). Restore the file from a copy."
            ) from error

    def place(self, keys: Keys) -> str:
        loosely = {tuple(map(key_form, at)): line for at, line in self.lines.items()}
        for end in range(len(keys), -1, -1):
            if line := self.lines.get(keys[:end]) or loosely.get(tuple(map(key_form, keys[:end]))):
                return f"{self.name}:{line}"
        return self.name

    def parse(self, model: type[Parsed]) -> Parsed:
        with self.locating():
            data = respelled(self.data, model, self.lines) if self.lines else self.data
        try:
            return model.model_validate(data)
        except ValidationError as error:
            problems = [describe(details) for details in error.errors()[:10]]
            lines = [f"{self.place(keys)}: {message}" for keys, message in problems]
            raise InputError("\n".join(dict.fromkeys(lines))) from error

    @contextmanager
    def locating(self) -> Iterator[None]:
        """Add this document's name and line to the errors that its settings cause."""
        try:
            yield
        except SettingError as error:
            raise InputError(f"{self.place(error.keys)}: {error}") from error


def parse_json(content: bytes, most_values: int = _MOST_JSON_VALUES) -> Any:
    """JSON that every reader reads alike: UTF-8, no repeated key, no NaN."""
    if sum(map(content.count, (b",", b"[", b"{"))) > most_values:
        raise ValueError(f"it has more than {most_values:,} values")

    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        mapping = dict(pairs)
        if len(mapping) < len(pairs):
            raise ValueError("a key occurs twice")
        return mapping

    def refuse(word: str) -> None:
        raise ValueError(f"{word} is not a JSON number")

    try:
        return json.loads(
            content.decode("utf-8-sig"), object_pairs_hook=unique, parse_constant=refuse
        )
    except RecursionError as error:
        raise ValueError("it is nested too deeply") from error


def describe(details: ErrorDetails) -> tuple[Keys, str]:
    keys, kind, value = details["loc"], details["type"], details["input"]
    context = details.get("ctx", {})
    if kind == "certify":
        return (*keys, *context["keys"]), context["message"]
    name = visible(next((key for key in reversed(keys) if isinstance(key, str)), "the file"))
    comparison = next((key for key in _COMPARISONS if key in context), None)
    if kind == "missing":
        problem = f'is missing. Add a line "{name}: ...".'
    elif value is None:
        problem = "has no value. Give it one, or remove the line."
    elif kind == "value_error":
        problem = str(context["error"])
    elif kind == "literal_error":
        choices = context["expected"].replace(" or ", ", ").replace("'", "").split(", ")
        problem = f"is {quoted(value)}, but must be {context['expected']}."
        problem += suggestion(value, choices)
    elif comparison:
        problem = f"is {value}, but must be {_COMPARISONS[comparison]} {context[comparison]:g}."
        if isinstance(value, int | float) and abs(value) <= 100:
            problem += percent_hint(value, context[comparison])
    elif kind == "too_short":
        problem = f"needs {context['min_length']} or more entries. Add them."
    elif context.get("pattern") == ID_PATTERN:
        problem = f'is {quoted(value)}. Use up to 80 letters, digits, "-", "_" and "." only.'
    elif "pattern" in context:
        problem = f"is {quoted(value)}, but must have the form {context['pattern']}."
    elif kind.split("_")[0] in _KINDS:
        problem = f"is {quoted(value)}, but must be {_KINDS[kind.split('_')[0]]}."
        problem += _number_hint(value) if kind == "float_parsing" else ""
    else:
        problem = f"is not valid: {details['msg']}."
    return keys, f"{name} {problem}"


def _number_hint(text: str) -> str:
    if share := percentage(text):
        return f" If it is a share, write {share:g}."
    return " Use a point for decimals, and nothing between thousands." if "," in text else ""


def percent_hint(value: float, most: float) -> str:
    return f" For {value:g}%, write {value / 100:g}." if most == 1 and 1 < value <= 100 else ""
