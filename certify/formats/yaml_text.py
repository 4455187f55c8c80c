"""YAML as plain data, with the line of every key.

Only what is plainly a number, `true`, `false` or `null` stops being text. So `yes`, `no`, `07` and
dates stay as they were typed, which YAML 1.1 would silently turn into something else.
"""

import re
from pathlib import Path

import yaml

from certify.errors import InputError
from certify.files import read_bytes
from certify.text import quoted

Keys = tuple[str | int, ...]

_MOST_BYTES = 1_000_000
_MOST_VALUES = 100_000
_MOST_DEPTH = 30
_WHOLE = re.compile(r"[-+]?(0|[1-9][0-9]{0,30})")
_NUMBER = re.compile(r"[-+]?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}


def read_yaml(path: Path) -> tuple[object, dict[Keys, int]]:
    text = _decode(path, read_bytes(path, _MOST_BYTES))
    try:
        root = yaml.compose(text, Loader=yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(path, text, error) from error
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise InputError(f"{path}:{line}: there is a control character. Remove it.") from error
    except (RecursionError, ValueError, OverflowError) as error:
        raise InputError(f"{path}: this is nested too deeply or has a bad \\ escape.") from error
    if root is None:
        raise InputError(f"{path}: the file is empty. Add its settings.")
    lines: dict[Keys, int] = {}
    return _build(path, root, (), lines), lines


def _decode(path: Path, content: bytes) -> str:
    try:
        return content.decode(
            "utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
        )
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}:{line}: this is not UTF-8 text. Save it as UTF-8.") from error


def _syntax_error(path: Path, text: str, error: yaml.MarkedYAMLError) -> InputError:
    unclosed = any(word in (error.context or "") for word in ("quoted", "flow", "simple key"))
    mark = error.context_mark if unclosed else error.problem_mark
    line = mark.line if mark else 0
    source = "".join(text.split("\n")[line : line + 1])
    if "\t" in source:
        fix = "Use spaces, not tabs."
    elif unclosed:
        fix = 'Close each quote and bracket, and write a key as "key: value".'
    elif re.search(r":\s+([>|*&!%@`]|.*: )", source):
        fix = "Put the value in double quotes."
    else:
        fix = "Check the indentation here and on the line before."
    return InputError(f"{path}:{line + 1}: this is not valid YAML ({error.problem}). {fix}")


def _build(path: Path, node: yaml.Node, keys: Keys, lines: dict[Keys, int]) -> object:
    line = lines.setdefault(keys, node.start_mark.line + 1)
    if len(keys) > _MOST_DEPTH or len(lines) > _MOST_VALUES:
        raise InputError(f"{path}:{line}: too many or too deeply nested values. Simplify the file.")
    if isinstance(node, yaml.SequenceNode):
        return [_build(path, item, (*keys, index), lines) for index, item in enumerate(node.value)]
    if isinstance(node, yaml.ScalarNode):
        if re.search("[\ud800-\udfff]", node.value):
            raise InputError(f"{path}:{line}: a \\u escape is no character. Type the character.")
        return _plain(node.value) if node.style is None else node.value
    mapping = {}
    for key, value in node.value:
        line = key.start_mark.line + 1
        if not isinstance(key, yaml.ScalarNode):
            raise InputError(f'{path}:{line}: a key must be plain text, as in "key: value".')
        place = (*keys, key.value)
        if key.value in mapping:
            raise InputError(
                f"{path}:{line}: the key {quoted(key.value)} is already on line {lines[place]}. "
                "Remove one of them."
            )
        lines[place] = line
        mapping[key.value] = _build(path, value, place, lines)
    return mapping


def _plain(text: str) -> object:
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if _WHOLE.fullmatch(text):
        return int(text)
    return float(text) if _NUMBER.fullmatch(text) else text
