"""Reads YAML as plain data, with the line of every key, and writes YAML that reads back alike.

Only what is plainly a number, `true`, `false` or `null` stops being text. So `yes`, `no`, `07` and
dates stay as they were typed, which YAML 1.1 would silently turn into something else.

PyYAML parses the text as it stands. Where that gives something other than what the writer plainly
meant, `yaml_slips` names the line and the cause, and the file is refused.
"""

import math
import re
import unicodedata
from pathlib import Path
from typing import Any

import yaml

from certify.errors import InputError
from certify.files import read_bytes
from certify.formats.encodings import detect_encoding
from certify.formats.yaml_slips import ODD_SPACES, Refusal, check_scalar, explain_syntax_error
from certify.text import quoted, shortened, visible

Keys = tuple[str | int, ...]

MAX_BYTES = 250_000
MAX_VALUES = 50_000
MAX_DEPTH = 30
_MAX_CHARACTERS = 1_000_000
"""In all values together, once aliases are expanded."""
_TOO_LARGE = "too many or too deeply nested values. Simplify the file."

_WHOLE = re.compile(r"[-+]?(0|[1-9][0-9]{0,30})")
_NUMBER = re.compile(r"[-+]?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_INVISIBLE = str.maketrans(ODD_SPACES, " " * len(ODD_SPACES), "\u200b\u2060\ufeff")
_NOT_WESTERN = re.compile(rb"[\xc2-\xef][\x80-\xbf]|[\xc0-\xff]{3}")
"""A UTF-8 sequence, or a run of accents: what other encodings look like in Windows-1252."""


class SpelledFloat(float):
    """A number that remembers its spelling, since `clause: 7.10` is not clause 7.1."""

    text = ""

    def __str__(self) -> str:
        return self.text or super().__repr__()


def read_yaml(path: Path) -> tuple[object, dict[Keys, int]]:
    """Return the file's data, and the line of each value by the keys that lead to it."""
    return parse_yaml(read_bytes(path, MAX_BYTES), str(path))


def parse_yaml(content: bytes, source: str) -> tuple[object, dict[Keys, int]]:
    """Return the same as `read_yaml`. An error names `source` as the place."""
    try:
        root = _compose(re.sub("\r\n?|[\x85\u2028\u2029]", "\n", _decode(content)))
        if root is None:
            raise InputError(f"{source}: the file is empty. Add its settings.")
        builder = _Builder()
        return builder.build(root, ()), builder.lines
    except Refusal as error:
        raise InputError(f"{source}:{error.line}: {error}") from error
    except (ValueError, OverflowError) as error:
        raise InputError(f"{source}: a \\ escape is no character. Use single quotes.") from error


def _decode(content: bytes) -> str:
    encoding = detect_encoding(content)
    if encoding is None or (encoding == "windows-1252" and _NOT_WESTERN.search(content)):
        readable = content.decode(errors="replace").partition("\ufffd")[0]
        raise Refusal(readable.count("\n") + 1, "this is not UTF-8 text. Save it as UTF-8.")
    return content.decode(encoding).removeprefix("\ufeff")


def _compose(text: str) -> yaml.Node | None:
    try:
        root: yaml.Node | None = yaml.compose(text, Loader=_CheckingLoader)
    except yaml.MarkedYAMLError as error:
        raise explain_syntax_error(text, error) from error
    except yaml.reader.ReaderError as error:
        raise Refusal(
            text.count("\n", 0, error.position) + 1,
            "there is a control character. Remove it, and save the file as UTF-8.",
        ) from error
    return root


class _CheckingLoader(yaml.BaseLoader):
    """Checks each node before it is composed, so that deep nesting is refused early."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._text = text
        self._depth = self._values = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        event = self.peek_event()  # type: ignore[no-untyped-call]
        line = event.start_mark.line + 1
        self._depth, self._values = self._depth + 1, self._values + 1
        if self._depth > MAX_DEPTH or self._values > MAX_VALUES:
            raise Refusal(line, _TOO_LARGE)
        if getattr(event, "tag", None):
            raise Refusal(line, '"!" starts a YAML tag. Put the value in double quotes.')
        if isinstance(event, yaml.ScalarEvent):
            check_scalar(self._text, event, parent, index)
        node = super().compose_node(parent, index)
        self._depth -= 1
        return node


class _Builder:
    """Turns nodes into plain data, and counts it, since a few aliases can stand for any amount."""

    def __init__(self) -> None:
        self.lines: dict[Keys, int] = {}
        self._characters = 0

    def build(self, node: yaml.Node, keys: Keys) -> object:
        line = self.lines.setdefault(keys, node.start_mark.line + 1)
        if len(keys) > MAX_DEPTH or len(self.lines) > MAX_VALUES:
            raise Refusal(line, _TOO_LARGE)
        if isinstance(node, yaml.SequenceNode):
            return [self.build(item, (*keys, index)) for index, item in enumerate(node.value)]
        if isinstance(node, yaml.ScalarNode):
            text = self._text(node, line)
            return _plain(text) if node.style is None else text
        return self._mapping(node, keys)

    def _mapping(self, node: yaml.Node, keys: Keys) -> dict[str, object]:
        mapping: dict[str, object] = {}
        for key, value in node.value:
            line = key.start_mark.line + 1
            if not isinstance(key, yaml.ScalarNode):
                raise Refusal(line, 'a key must be plain text, as in "key: value".')
            name = self._text(key, line)
            if name in mapping:
                earlier = self.lines[(*keys, name)]
                raise Refusal(
                    line,
                    f"the key {quoted(name)} is already on line {earlier}. Remove one of them.",
                )
            if isinstance(value, yaml.ScalarNode) and value.style is None and not value.value:
                raise Refusal(
                    line, f"{visible(shortened(name))} has no value. Give it one, or remove it."
                )
            self.lines[(*keys, name)] = line
            mapping[name] = self.build(value, (*keys, name))
        return mapping

    def _text(self, node: yaml.ScalarNode, line: int) -> str:
        """Only a value in quotes is kept to the letter."""
        text: str = node.value
        self._characters += len(text)
        if self._characters > _MAX_CHARACTERS:
            raise Refusal(line, "the aliases stand for too much text. Simplify the file.")
        if re.search("[\ud800-\udfff]", text):
            raise Refusal(line, "a \\u escape is no character. Type the character.")
        if node.style in ("'", '"'):
            return text
        return unicodedata.normalize("NFC", text.translate(_INVISIBLE))


def _plain(text: str) -> object:
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if _WHOLE.fullmatch(text):
        return int(text)
    if not _NUMBER.fullmatch(text):
        return text
    number = SpelledFloat(text)
    number.text = text
    return number


class _Dumper(yaml.SafeDumper):
    """Quotes text that could be read as something else, or that looks like a slip when bare."""

    def represent_text(self, text: str) -> yaml.ScalarNode:
        is_bare = text.isascii() and _plain(text) == text
        style = '"' if re.search("[\n\x85\u2028\u2029]", text) else None if is_bare else "'"
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _Dumper.represent_text)


def as_yaml(settings: object) -> bytes:
    """Return YAML that certify reads back as these settings. No line is wrapped."""
    text = yaml.dump(settings, None, _Dumper, sort_keys=False, allow_unicode=True, width=math.inf)
    return text.encode()
