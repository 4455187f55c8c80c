"""Names the line and the cause of common slips in YAML that a person typed or pasted.

Some slips are syntax errors, which PyYAML words for programmers. The others are worse: they are
valid YAML with another meaning, such as a limit that has become part of the text above it.
Nothing here repairs a file.
"""

import re
from typing import Any

import yaml

from certify.text import shortened, visible

ODD_SPACES = "\t\u00a0\u2007\u2009\u202f\u3000"
"""A tab, and the no-break and wide spaces that word processors write."""

_ODD = f"[{ODD_SPACES}]"
_ODD_AT_LINE_BREAK = re.compile(rf"\n *{_ODD}|{_ODD} *\n")
_ODD_AS_SEPARATOR = re.compile(rf"(^[-?]?|:){_ODD}|{_ODD}(#|$)")
_END = r"(?=\s*(?:[,:\]}#\n]|$))"
_CURLY = rf'[“”„«][^\n“”«»]*?[”“»"]{_END}|[‘’‚][^\n]*?[’‘\']{_END}'  # noqa: RUF001
_TIGHT_KEY = r"[A-Za-z_][\w-]*:[^\s:/\\,}]"
_PATH_KEY = re.compile(r"(model|data|test_cases)\s*:\s*$", re.IGNORECASE)
_MEANT_ESCAPES = re.compile(r"\\\\|\\x[0-9A-F]{2}|\\u[0-9a-fA-F]{4}|\\U[0-9a-fA-F]{8}|\\/")
_LATER_KEY = re.compile(r"at[_ -](most|least)\s*[:=]?\s*[0-9.]+%?|\w+:\S+", re.IGNORECASE)
_LATER_LIMIT = re.compile(r"at_(most|least):\s*[0-9.]+%?", re.IGNORECASE)
_CONTEXT = 1000
"""How many characters before or after a place are searched for a cause."""

_USE_SPACES = "Use plain spaces, not tabs or no-break spaces."
_USE_STRAIGHT_QUOTES = 'Use straight quotes ("), not curly ones.'
_ADD_SPACE = 'Put a space after the colon, as in "key: value".'
_QUOTE_BACKSLASH = "Use single quotes around a value with a backslash."
_FIXES_BY_LINE = {
    r"^\s*```": "Remove the lines with ```, which belong to Markdown.",
    rf"^[ -]*{_ODD}|^[^#\"']*:{_ODD}|{_ODD}\s*(#|$)": _USE_SPACES,
    r"^\s*[–—•−]\s": 'Start each entry of a list with a plain "- ".',
    rf"(^|[:\[{{,-])\s*({_CURLY})": _USE_STRAIGHT_QUOTES,
    rf"^[ -]*{_TIGHT_KEY}": _ADD_SPACE,
}


class Refusal(Exception):
    """A line of the text cannot be read with certainty. The reader adds the file's name."""

    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line


def explain_syntax_error(text: str, error: yaml.MarkedYAMLError) -> Refusal:
    """Return PyYAML's error as a refusal with the likely fix."""
    problem, context = error.problem or "", error.context or ""
    unclosed = any(word in context for word in ("quoted", "flow", "simple key"))
    mark = error.context_mark if unclosed else error.problem_mark
    line = mark.line if mark else 0
    source = "".join(text.split("\n")[line : line + 1])[:_CONTEXT]
    fixes = [fix for pattern, fix in _FIXES_BY_LINE.items() if re.search(pattern, source)]
    if "escape" in problem:
        fix = _QUOTE_BACKSLASH
    elif repr("\t") in problem:
        fix = _USE_SPACES
    elif "single document" in context:
        fix = "Remove this line, and keep one set of settings in a file."
    elif fixes:
        fix = fixes[0]
    elif unclosed:
        fix = 'Close each quote and bracket, and write a key as "key: value".'
    elif re.search(r":\s+([>|*&!%@`]|.*: )", source):
        fix = "Put the value in double quotes."
    else:
        fix = 'Check the indentation here and on the line before, and write keys as "key: value".'
    return Refusal(line + 1, f"this is not valid YAML ({visible(shortened(problem))}). {fix}")


def check_scalar(text: str, event: Any, parent: Any, index: Any) -> None:
    """Raise `Refusal` if YAML reads this key or value as its writer hardly meant it.

    `parent` and `index` are those of PyYAML's composer: `index` is None for a mapping's key.
    """
    start, end, line = event.start_mark.index, event.end_mark.index, event.start_mark.line + 1
    source, after = text[start:end], text[end : end + _CONTEXT]
    before = text[start - min(event.start_mark.column, _CONTEXT) : start]
    is_plain = event.style is None
    odd = _ODD_AS_SEPARATOR.search(source) if is_plain else None
    if odd := odd or _ODD_AT_LINE_BREAK.search(source):
        line += source.count("\n", 0, odd.start() + 1)
        raise Refusal(line, f"a special space here would be read as text. {_USE_SPACES}")
    if event.style in ("|", ">"):
        _check_continuation(source, line, _LATER_LIMIT)
    elif event.style == '"' and "\n" not in source:
        if _PATH_KEY.search(before) and "\\" in _MEANT_ESCAPES.sub("", source):
            raise Refusal(line, f"in double quotes, \\ starts an escape. {_QUOTE_BACKSLASH}")
    elif is_plain and source:
        if re.match(_CURLY, text[start : start + _CONTEXT]):
            raise Refusal(line, f"these quotes would be read as text. {_USE_STRAIGHT_QUOTES}")
        if re.match(_TIGHT_KEY, source) and _is_meant_as_key(source, before, after, parent, index):
            raise Refusal(line, f"this would be read as text, not as a key. {_ADD_SPACE}")
        _check_continuation(source, line, _LATER_KEY)
        if re.match(r" +#[0-9]", after):
            raise Refusal(
                event.end_mark.line + 1,
                '"#" starts a comment. Put the value in double quotes, or write "# ".',
            )


def _is_meant_as_key(source: str, before: str, after: str, parent: Any, index: Any) -> bool:
    """Tell `key:value` from a name with a colon, such as a column `q1:sex` in a list."""
    if isinstance(parent, yaml.MappingNode) and index is None:
        return not after.lstrip(" ").startswith(":")
    if parent is not None and parent.flow_style:
        return False
    return not before.strip() or (isinstance(parent, yaml.SequenceNode) and "\n" in source)


def _check_continuation(source: str, line: int, key: re.Pattern[str]) -> None:
    """Refuse a key that is indented so far that it has become part of the text above it."""
    for number, later in enumerate(source.split("\n")[1:], line + 1):
        if (found := key.fullmatch(later.strip()[:200])) and "://" not in found[0]:
            raise Refusal(
                number,
                "this line is read as more of the text above it. Indent it like the other "
                'keys and write "key: value", or put the text in double quotes.',
            )
