"""The lines of a target's draft. A proposal is a comment, which removing its "# " confirms."""

import json
import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from certify.text import joined, visible

_SPECIAL = ("true", "false", "null", "yes", "no", "on", "off")
_WIDTH = 96


class Placeholder(str):
    """YAML that is written as it stands, such as `COLUMN`."""


CHOOSE, COLUMN, FILE = map(Placeholder, ("CHOOSE", "COLUMN", "FILE"))


class Setting(NamedTuple):
    key: str
    value: object
    remark: str
    is_live: bool = False
    """Whether the user gave it, so that it needs no confirming."""


class Choice(NamedTuple):
    """A key that is never guessed: each of its possible values gets a line."""

    key: str
    values: Sequence[object]
    remark: str


Line = Setting | Choice | str
"""A text is a remark, and an empty one a blank line."""


def flow(value: object) -> str:
    """Return the value as YAML on one line."""
    if isinstance(value, Placeholder):
        return value
    if isinstance(value, dict):
        return "{" + ", ".join(f"{flow(key)}: {flow(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(flow, value)) + "]"
    is_word = isinstance(value, str) and re.fullmatch(r"[a-z][a-z0-9_]*", value)
    if is_word and value not in _SPECIAL:
        return str(value)
    return visible(json.dumps(value, ensure_ascii=False))


def render(lines: Iterable[Line], needed_by: Mapping[str, Sequence[str]]) -> str:
    """Return the file's text. The comment on each key in `needed_by` says what needs it."""
    return "".join(f"{text}\n" for line in lines for text in _texts(line, needed_by))


def _texts(line: Line, needed_by: Mapping[str, Sequence[str]]) -> Iterator[str]:
    if isinstance(line, str):
        indent = " " * (len(line) - len(line.lstrip()))
        wrapped = textwrap.wrap(
            visible(line), _WIDTH, subsequent_indent=indent * 2, break_on_hyphens=False
        )
        yield from [f"# {text}" for text in wrapped] or [""]
        return
    remark = visible(line.remark)
    if line.key in needed_by:
        remark += f"; needed by {joined(needed_by[line.key], 4)}"
    if isinstance(line, Choice):
        yield from _texts(f"Confirm one line for {remark}.", {})
        yield from (f"# {line.key}: {flow(value)}" for value in line.values)
    else:
        setting = f"{'' if line.is_live else '# '}{line.key}: {flow(line.value)}"
        yield f"{setting:<30}  # {remark}"
