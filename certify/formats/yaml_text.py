"""Reads YAML as plain data, with the line of every key.

Only what is plainly a number, `true`, `false` or `null` stops being text. So `yes`, `no`, `07` and
dates stay as they were typed, which YAML 1.1 would silently turn into something else.
"""

import re
import unicodedata
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

import yaml

from certify.errors import InputError
from certify.files import read_bytes
from certify.text import quoted, shortened, visible

MAX_VALUES = 50_000
MAX_DEPTH = 30

BLANKS = "\t\u00a0\u2007\u2009\u202f\u3000"
_END = r"(?=\s*(?:[,:\]}#\n\0]))"
_CURLY = re.compile(rf'[“”„«]([^\n“”«»]*?)[”“»"]{_END}|[‘’‚]([^\n]*?)[’‘\']{_END}')  # noqa: RUF001
_TIGHT_KEY = re.compile(r"[A-Za-z_][\w-]*:(?=[^\s:/\\\0,}])")
_PATH_KEY = re.compile(r"(model|data|test_cases)\s*:\s*$", re.IGNORECASE)
_WINDOWS_PATH = re.compile(r'"([^"\n]*\\[^"\n]*)"')
_MEANT_ESCAPES = re.compile(r"\\\\|\\x[0-9A-F]{2}|\\u[0-9a-fA-F]{4}|\\U[0-9a-fA-F]{8}|\\/")
_LATER_KEY = re.compile(r"(at[_ -](?:most|least)\s*[:=]?\s*[0-9.]+%?|\w+:\S+)", re.I)
_LATER_LIMIT = re.compile(r"(at_(?:most|least):\s*[0-9.]+%?)", re.I)


class Refusal(Exception):
    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line


class Loader(yaml.BaseLoader):
    def __init__(self, text: str) -> None:
        self._brackets: list[bool] = []
        """For each bracket that is open, whether it is a mapping's."""
        self._depth = self._values = 0
        super().__init__(text)

    def _refuse(self, message: str, line: int | None = None) -> NoReturn:
        raise Refusal((self.line if line is None else line) + 1, message)

    def peek(self, index: int = 0) -> str:
        """Tabs and no-break spaces separate as spaces do. Values are taken without this."""
        letter: str = self.buffer[self.pointer + index]
        return " " if letter in BLANKS else letter

    def fetch_flow_collection_start(self, kind: Any) -> None:
        self._brackets.append(kind is yaml.FlowMappingStartToken)
        if len(self._brackets) > MAX_DEPTH:
            self._refuse("too many or too deeply nested values. Simplify the file.")
        super().fetch_flow_collection_start(kind)

    def fetch_flow_collection_end(self, kind: Any) -> None:
        del self._brackets[-1:]
        super().fetch_flow_collection_end(kind)

    def fetch_plain(self) -> None:
        key = _TIGHT_KEY.match(self.buffer, self.pointer) if self.allow_simple_key else None
        if key and self._must_be_a_key():
            self.buffer = f"{self.buffer[: key.end()]} {self.buffer[key.end() :]}"
        super().fetch_plain()

    def _must_be_a_key(self) -> bool:
        """For `key:value`. Alone in a list, that may be a column's name."""
        if self._brackets:
            return self._brackets[-1] and not re.match(r"[^,}\n]*:\s", self._ahead())
        line, _, rest = self._ahead().partition("\n")
        if re.match(r"[^#\"'{\[]*:(\s|$)", line):
            return False
        below = re.search(r"^( *)[^\s#]", rest, re.MULTILINE)
        return "-" not in self._behind() or bool(below and len(below[1]) == self.column)

    def _ahead(self) -> str:
        return str(self.buffer[self.pointer : self.pointer + 1000])

    def _behind(self) -> str:
        return str(self.buffer[max(0, self.pointer - min(self.column, 200)) : self.pointer])

    def _literally(self, length: int, value: str) -> yaml.ScalarToken:
        start = self.get_mark()
        self.forward(length)
        return yaml.ScalarToken(value, False, start, self.get_mark(), '"')

    def scan_plain(self) -> Any:
        if curly := _CURLY.match(self._ahead()):
            return self._literally(curly.end(), curly[1] or curly[2] or "")
        start, line = self.pointer, self.line
        token = super().scan_plain()
        self._require_no_swallowed(_LATER_KEY, start, token.end_mark.pointer, line)
        if self.line == token.end_mark.line and re.match(r"#[0-9]", self._ahead()):
            self._refuse('"#" starts a comment. Put the value in double quotes, or write "# ".')
        return token

    def scan_block_scalar(self, style: str) -> Any:
        start, line = self.pointer, self.line
        token = super().scan_block_scalar(style)
        self._require_no_swallowed(_LATER_LIMIT, start, self.pointer, line)
        return token

    def _require_no_swallowed(self, key: re.Pattern[str], start: int, end: int, line: int) -> None:
        """A limit that is indented too far would become part of the text above it."""
        text = self.buffer[start:end]
        for number, later in enumerate(text.split("\n")[1:], line + 1):
            if (found := key.fullmatch(later.strip()[:200])) and "://" not in found[1]:
                self._refuse(
                    "this line is read as more of the text above it. Indent it like the other "
                    'keys and write "key: value", or put the text in double quotes.',
                    number,
                )

    def scan_flow_scalar(self, style: str) -> Any:
        """In `data: "files\\test.csv"`, the `\\t` is no tab."""
        path = _WINDOWS_PATH.match(self._ahead()) if _PATH_KEY.search(self._behind()) else None
        if path and "\\" in _MEANT_ESCAPES.sub("", path[1]):
            return self._literally(path.end(), path[1])
        return super().scan_flow_scalar(style)

    def compose_node(self, parent: Any, index: Any) -> Any:
        event = self.peek_event()  # type: ignore[no-untyped-call]
        self._depth, self._values = self._depth + 1, self._values + 1
        if self._depth > MAX_DEPTH or self._values > MAX_VALUES:
            self._refuse("too many or too deeply nested values. Simplify the file.")
        if getattr(event, "tag", None):
            self._refuse(
                '"!" starts a YAML tag. Put the value in double quotes.', event.start_mark.line
            )
        node = super().compose_node(parent, index)
        self._depth -= 1
        return node


Keys = tuple[str | int, ...]
Read = tuple[object, dict[Keys, int]]

MAX_BYTES = 250_000
_MAX_LETTERS = 1_000_000
"""In all values together, once aliases are expanded."""
_MAX_BYTES_WITH_TABS = 50_000
_WHOLE = re.compile(r"[-+]?(0|[1-9][0-9]{0,30})")
_NUMBER = re.compile(r"[-+]?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_INVISIBLE = {**dict.fromkeys(map(ord, BLANKS), " "), **dict.fromkeys((0x200B, 0x2060, 0xFEFF))}
_INDENT = re.compile(f"^[ {BLANKS}]+", re.MULTILINE)


class Typed(float):
    """A number that remembers its spelling, since `clause: 7.10` is not clause 7.1."""

    text = ""

    def __str__(self) -> str:
        return self.text or super().__repr__()


def read_yaml(path: Path) -> Read:
    text = _decode(path, read_bytes(path, MAX_BYTES))
    text = _without_fence(re.sub("\r\n?|[\x85\u2028\u2029]", "\n", text))
    tab = re.search(r"^ *\t[ \t]*[^\s#]", text, re.MULTILINE)
    if tab is None:
        return _parse(path, text)
    readings = []
    for width in range(1, 9) if len(text) <= _MAX_BYTES_WITH_TABS else ():
        with suppress(InputError):
            readings.append(_parse(path, _with_tab_width(text, width)))
    if readings and all(reading[0] == readings[0][0] for reading in readings):
        return readings[0]
    line = text.count("\n", 0, tab.end()) + 1
    raise InputError(
        f"{path}:{line}: it is unclear how far this line is indented. Use spaces, not tabs."
    )


def _decode(path: Path, content: bytes) -> str:
    wide = content[:2] in (b"\xff\xfe", b"\xfe\xff")
    try:
        return content.decode("utf-16" if wide else "utf-8-sig")
    except UnicodeDecodeError as error:
        # Western text has no UTF-8 sequence, and no long run of accents as other code pages have.
        if not wide and not re.search(rb"[\xc2-\xef][\x80-\xbf]|[\xc0-\xff]{3}", content):
            with suppress(UnicodeDecodeError):
                return content.decode("windows-1252")
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}:{line}: this is not UTF-8 text. Save it as UTF-8.") from error


def _without_fence(text: str) -> str:
    """Text copied from a README, with its lines still numbered as in the file."""
    lines = text.rstrip().split("\n")
    first = next((at for at, line in enumerate(lines) if line.strip()), 0)
    if re.fullmatch(r"```\w*", lines[first].strip()) and lines[-1].strip() == "```":
        return "\n".join([*lines[:first], "", *lines[first + 1 : -1], ""])
    return text


def _with_tab_width(text: str, width: int) -> str:
    return _INDENT.sub(lambda indent: indent[0].expandtabs(width), text)


def _parse(path: Path, text: str) -> Read:
    try:
        root = yaml.compose(text, Loader=Loader)
        if root is None:
            raise InputError(f"{path}: the file is empty. Add its settings.")
        builder = _Builder()
        return builder.build(root, ()), builder.lines
    except Refusal as error:
        raise InputError(f"{path}:{error.line}: {error}") from error
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(path, text, error) from error
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise InputError(
            f"{path}:{line}: there is a control character. Remove it, and save the file as UTF-8."
        ) from error
    except (ValueError, OverflowError) as error:
        raise InputError(f"{path}: a \\ escape is no character. Use single quotes.") from error


def _syntax_error(path: Path, text: str, error: yaml.MarkedYAMLError) -> InputError:
    escape = "escape" in (error.problem or "")
    unclosed = any(word in (error.context or "") for word in ("quoted", "flow", "simple key"))
    mark = error.context_mark if unclosed else error.problem_mark
    line = mark.line if mark else 0
    source = "".join(text.split("\n")[line : line + 1])[:1000]
    if escape:
        fix = "Use single quotes around a value with a backslash."
    elif "single document" in (error.context or ""):
        fix = "Remove this line, and keep one set of settings in a file."
    elif re.match(r"\s*[–—•−]\s", source):
        fix = 'Start each entry of a list with a plain "- ".'
    elif unclosed:
        fix = 'Close each quote and bracket, and write a key as "key: value".'
    elif re.search(r":\s+([>|*&!%@`]|.*: )", source):
        fix = "Put the value in double quotes."
    else:
        fix = 'Check the indentation here and on the line before, and write keys as "key: value".'
    problem = visible(shortened(error.problem or ""))
    return InputError(f"{path}:{line + 1}: this is not valid YAML ({problem}). {fix}")


class _Builder:
    """Counts what it builds, since a few aliases can stand for any amount."""

    def __init__(self) -> None:
        self.lines: dict[Keys, int] = {}
        self._letters = 0

    def build(self, node: yaml.Node, keys: Keys) -> object:
        line = self.lines.setdefault(keys, node.start_mark.line + 1)
        if len(keys) > MAX_DEPTH or len(self.lines) > MAX_VALUES:
            raise Refusal(line, "too many or too deeply nested values. Simplify the file.")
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
        self._letters += len(text)
        if self._letters > _MAX_LETTERS:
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
    number = Typed(text)
    number.text = text
    return number
