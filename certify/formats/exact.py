"""A signed payload has one spelling for each value. The shorthands of typed files are refused."""

import re
from datetime import date, datetime
from typing import Any

from pydantic import BaseModel

from certify.text import shortened, visible

_DAY = r"[0-9]{4}-[0-9]{2}-[0-9]{2}"
_CLOCK = r"([01][0-9]|2[0-3]):[0-5][0-9]"
_FORMS = {
    date: re.compile(_DAY),
    datetime: re.compile(rf"{_DAY}T{_CLOCK}:[0-5][0-9](\.[0-9]+)?(Z|[+-]{_CLOCK})"),
}


def require_exact(given: Any, parsed: BaseModel) -> None:
    """Raises `ValueError` if parsing converted a value. A field that was left out has none."""
    if (keys := _converted(given, parsed.model_dump())) is not None:
        place = visible(shortened(".".join(map(str, keys)), 200))
        raise ValueError(f"{place} has a value that is not allowed.")


def _converted(given: Any, read: Any) -> list[str | int] | None:
    """The keys that lead to the first given value that differs from what was read."""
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
