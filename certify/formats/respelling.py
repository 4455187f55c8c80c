"""Takes `At-Most` for `at_most`, and `Regression` for `regression`, in files that people type.

Only a format's own keys and fixed words are respelled, never a column's name or a value.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel

from certify.errors import SettingError
from certify.formats.yaml_text import Keys
from certify.text import quoted


def key_form(key: object) -> object:
    if not isinstance(key, str):
        return key
    return re.sub(r"[\s_-]", "", unicodedata.normalize("NFKC", key[:100]).casefold()) or key


def respelled(value: Any, annotation: Any, lines: Mapping[Keys, int], keys: Keys = ()) -> Any:
    """`lines` tells what the file holds from what a caller has put in its place."""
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
    found = [item for item in known if isinstance(item, str) and key_form(item) == key_form(word)]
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
