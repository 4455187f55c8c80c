"""PyYAML's parser, with limits, made to read what people type where that has only one meaning."""

import re
from typing import Any, NoReturn

import yaml

MOST_VALUES = 50_000
MOST_DEPTH = 30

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
        if len(self._brackets) > MOST_DEPTH:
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
        if self._depth > MOST_DEPTH or self._values > MOST_VALUES:
            self._refuse("too many or too deeply nested values. Simplify the file.")
        if getattr(event, "tag", None):
            self._refuse(
                '"!" starts a YAML tag. Put the value in double quotes.', event.start_mark.line
            )
        node = super().compose_node(parent, index)
        self._depth -= 1
        return node
