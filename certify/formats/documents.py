"""Validates a file's content, with errors that give the file, the line and a likely fix.

Pydantic's own wording is never shown. A format's keys and fixed words may have any letter case;
a column's name or a value is never respelled.
"""

import ast
import json
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import lru_cache
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from certify.errors import InputError, SettingError
from certify.files import read_bytes
from certify.formats.base import DIGEST_PATTERN, ID_PATTERN, SPEC_ID_PATTERN, percentage
from certify.formats.yaml_text import Keys, read_yaml
from certify.text import joined, quoted, shortened, suggestion, visible

Parsed = TypeVar("Parsed", bound=BaseModel)

_MAX_JSON_BYTES = 500_000_000
_MAX_JSON_VALUES = 10_000_000

_KINDS = {
    "string": "text",
    "float": "a number, written like 0.8",
    "finite": "a finite number",
    "int": "a whole number",
    "bool": "true or false",
    "list": "a list, written like [a, b]",
    "tuple": "a list, written like [a, b]",
    "date": "a date, written like 2030-01-31",
    "datetime": "a date and time, written like 2030-01-31T12:00:00Z",
    "timezone": "a date and time with its zone, written like 2030-01-31T12:00:00Z",
    "dict": 'a set of "key: value" pairs',
    "model": 'a set of "key: value" pairs',
}
_COMPARISONS = {"gt": "above", "ge": "at least", "lt": "below", "le": "at most"}
_PATTERN_ADVICE = {
    ID_PATTERN: 'Use up to 80 letters, digits, "-", "_" and "." only.',
    DIGEST_PATTERN: "Write a SHA-256 digest as 64 characters from 0-9 and a-f.",
    SPEC_ID_PATTERN: 'Write it as "property/name", in small letters, digits and "-".',
}
_PYDANTIC_LABEL = re.compile(r"\[key\]|str|int|float|bool|list|dict|(function-|literal\[).*")
"""What pydantic puts among the keys for a mapping's key, or for one of a value's possible types."""

_DAY = r"[0-9]{4}-[0-9]{2}-[0-9]{2}"
_CLOCK = r"([01][0-9]|2[0-3]):[0-5][0-9]"
_FORMS = {
    date: re.compile(_DAY),
    datetime: re.compile(rf"{_DAY}T{_CLOCK}:[0-5][0-9](\.[0-9]+)?(Z|[+-]{_CLOCK})"),
}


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
            return cls(str(path), parse_json(read_bytes(path, _MAX_JSON_BYTES)))
        except ValueError as error:
            raise InputError(
                f"{path}: this is not valid JSON ({error}). Restore the file from a copy."
            ) from error

    def overridden(self, given: Mapping[str, Any]) -> "Document":
        """Return the document with these keys set, which then have no line."""
        if not (given and isinstance(self.data, dict)):
            return self
        lines = {keys: n for keys, n in self.lines.items() if not keys or keys[0] not in given}
        return Document(self.name, {**self.data, **given}, lines)

    def place(self, keys: Keys) -> str:
        """Return `file:line` for the value under these keys, or for the nearest one above it."""
        loosely = {tuple(map(key_form, at)): line for at, line in self.lines.items()}
        for end in range(len(keys), -1, -1):
            if line := self.lines.get(keys[:end]) or loosely.get(tuple(map(key_form, keys[:end]))):
                return f"{self.name}:{line}"
        return self.name

    def parse(self, model: type[Parsed]) -> Parsed:
        """Validate the data as `model`, or raise an `InputError` with a line for each fault."""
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


def parse_json(content: bytes, most_values: int = _MAX_JSON_VALUES) -> Any:
    """Parse only JSON that every reader reads alike: UTF-8, no repeated key, no NaN."""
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
    """Return the keys that lead to a value which pydantic refused, and a sentence about it."""
    keys, context = details["loc"], details.get("ctx", {})
    if details["type"] == "certify":
        return (*keys, *context["keys"]), context["message"]
    names = [key for key in keys if isinstance(key, str)]
    while len(names) > 1 and _PYDANTIC_LABEL.fullmatch(names[-1]):
        names.pop()
    name = visible(shortened(names[-1] or '""')) if names else "the file"
    if keys[-1:] == ("[key]",):
        name = "A key"
    if details["type"] == "missing" and isinstance(keys[-1], str):
        return keys, f'{name} is missing. Add a line "{name}: ...".'
    return keys, f"{name} {_problem(details['type'], details['input'], context)}"


def _problem(kind: str, value: Any, context: Mapping[str, Any]) -> str:
    if value is None:
        return "has no value. Give it one, or remove the line."
    if kind == "value_error":
        return str(context["error"])
    if kind == "missing":
        return "has too few entries. Add the others."
    if kind == "too_short":
        return f"needs {context['min_length']} or more entries. Add them."
    if kind == "too_long":
        return f"has too many entries. Keep at most {context['max_length']:,}."
    if kind == "literal_error" and context["expected"] == "False":
        return f"is {quoted(value)}, but must name a column, or be false."
    if kind == "literal_error":
        choices = ast.literal_eval(f"[{context['expected'].replace(' or ', ', ')}]")
        shown = (quoted(choice) if isinstance(choice, str) else choice for choice in choices)
        hint = suggestion(value, [choice for choice in choices if isinstance(choice, str)])
        return f"is {quoted(value)}, but must be {joined(shown, word='or')}.{hint}"
    if comparison := next((key for key in _COMPARISONS if key in context), None):
        limit = context[comparison]
        is_small = isinstance(value, int | float) and abs(value) <= 100
        hint = percent_hint(value, limit) if is_small else ""
        return f"is {value}, but must be {_COMPARISONS[comparison]} {limit:g}.{hint}"
    if "pattern" in context:
        advice = _PATTERN_ADVICE.get(context["pattern"], "That is not how it is written.")
        return f"is {quoted(value)}. {advice}"
    if expected := _KINDS.get(kind.split("_")[0]):
        hint = _number_hint(value) if kind == "float_parsing" else ""
        return f"is {quoted(value)}, but must be {expected}.{hint}"
    return f"cannot be {quoted(value)}. Correct it, or remove it."


def _number_hint(text: str) -> str:
    if share := percentage(text):
        return f" If it is a share, write {share:g}."
    return " Use a point for decimals, and nothing between thousands." if "," in text else ""


def percent_hint(value: float, most: float) -> str:
    """Return advice for a share that was written as a percentage, or else nothing."""
    return f" For {value:g}%, write {value / 100:g}." if most == 1 and 1 < value <= 100 else ""


def key_form(key: object) -> object:
    """Return a key without what may vary: letter case, spaces, hyphens and underscores."""
    return (_bare(key[:100]) or key) if isinstance(key, str) else key


@lru_cache(maxsize=1000)
def _bare(key: str) -> str:
    return re.sub(r"[\s_-]", "", unicodedata.normalize("NFKC", key).casefold())


def respelled(value: Any, annotation: Any, lines: Mapping[Keys, int], keys: Keys = ()) -> Any:
    """Return the value with keys and fixed words spelled as `annotation` spells them.

    `lines` tells what the file holds from what a caller has put in its place.
    """
    for kind in _alternatives(annotation):
        origin, parts = get_origin(kind), get_args(kind)
        if origin is Literal and isinstance(value, str):
            return _known(value, parts)
        if origin is list and isinstance(value, list):
            return [respelled(item, parts[0], lines, (*keys, at)) for at, item in enumerate(value)]
        if origin is list:
            return respelled(value, parts[0], lines, keys)
        if origin is dict and isinstance(value, dict):
            return {k: respelled(item, parts[1], lines, (*keys, k)) for k, item in value.items()}
        if origin is None and isinstance(kind, type) and issubclass(kind, BaseModel):
            return _fields(value, kind, lines, keys) if isinstance(value, dict) else value
    return value


def _alternatives(annotation: Any) -> Iterator[Any]:
    origin = get_origin(annotation)
    if origin is Annotated:
        yield from _alternatives(get_args(annotation)[0])
    elif origin in (Union, UnionType):
        for part in get_args(annotation):
            yield from _alternatives(part)
    else:
        yield annotation


def _known(word: str, known: Iterable[object]) -> str:
    form = key_form(word)
    found = [item for item in known if isinstance(item, str) and key_form(item) == form]
    return found[0] if len(found) == 1 else word


def _fields(
    data: dict[str, Any], model: type[BaseModel], lines: Mapping[Keys, int], keys: Keys
) -> dict[str, Any]:
    fields = {field.alias or name: field.annotation for name, field in model.model_fields.items()}
    result: dict[str, Any] = {}
    for key, value in data.items():
        name = _known(key, fields)
        if name in result and (*keys, key) in lines:
            message = f"{quoted(key)} is the key {quoted(name)} again. Remove one of them."
            raise SettingError(message, *keys, key)
        result[name] = respelled(value, fields.get(name), lines, (*keys, key))
    return result


def require_exact(given: Any, parsed: BaseModel) -> None:
    """Raise `ValueError` if parsing converted a value. A field that was left out has none."""
    if (keys := _converted(given, parsed.model_dump())) is not None:
        place = visible(shortened(".".join(map(str, keys)), 200))
        raise ValueError(f"{place} has a value that is not allowed.")


def _converted(given: Any, read: Any) -> list[str | int] | None:
    """Return the keys that lead to the first given value that differs from what was read."""
    parts: Any
    if isinstance(given, dict) and isinstance(read, dict) and given.keys() <= read.keys():
        parts = given.items()
    elif isinstance(given, list) and isinstance(read, list | tuple) and len(given) == len(read):
        parts = enumerate(given)
    else:
        return None if _same(given, read) else []
    for key, part in parts:
        if (keys := _converted(part, read[key])) is not None:
            return [key, *keys]
    return None


def _same(given: Any, read: Any) -> bool:
    if type(given) is type(read):
        return bool(given == read)
    if form := _FORMS.get(type(read)):
        return isinstance(given, str) and form.fullmatch(given) is not None
    return type(given) is int and type(read) is float
