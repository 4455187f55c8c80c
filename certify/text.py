"""Small pieces of wording that every layer's messages share."""

import difflib
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

# Control characters, lone surrogates, and the marks that reorder text on screen.
_UNSAFE = re.compile(
    "[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
# The sequences of ECMA-48: commands, strings such as a window's title, and short ones.
_ESCAPE_CODE = re.compile(
    r"(\x1b\[|\x9b)[0-?]*[ -/]*[@-~]"
    r"|(\x1b[]PX^_]|[\x90\x98\x9d-\x9f])[^\x07\x1b\x90-\x9f\n]*(\x07|\x1b\\|\x9c)"
    r"|\x1b[ -/]*[0-~]"
)


def without_controls(text: str) -> str:
    """Another program's output without escape codes and control characters. Lines and tabs stay."""
    text = re.sub(r"\r\n?", "\n", _ESCAPE_CODE.sub("", text))
    return _UNSAFE.sub(lambda match: match[0] if match[0] in "\n\t" else "", text)


def visible(text: str) -> str:
    """The text with anything that could steer a terminal or fake a line written as an escape."""
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def shortened(text: str, most: int = 80) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def quoted(value: object) -> str:
    return f'"{visible(shortened(str(value)))}"'


def cause_of(error: BaseException) -> str:
    """Another's exception, fit to stand inside one of our messages."""
    return shortened(" ".join(without_controls(f"{type(error).__name__}: {error}").split()), 300)


def joined(items: Iterable[object], most: int = 10, word: str = "and") -> str:
    """`a, b and c`, with those past `most` only counted."""
    texts = [str(item) for item in items]
    if len(texts) > most:
        texts = [*texts[:most], f"{len(texts) - most:,} more"]
    if len(texts) < 2:
        return "".join(texts) or "nothing"
    return f"{', '.join(texts[:-1])} {word} {texts[-1]}"


def listed(values: Iterable[object], most: int = 10, word: str = "and") -> str:
    return joined(map(quoted, values), most, word)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def amount(value: float) -> str:
    """A number to six digits, and a large one in full rather than with an exponent."""
    return f"{value:,.0f}" if 1e5 <= abs(value) < 1e18 else f"{value:,.6g}"


def folded(text: str) -> str:
    """The form in which spellings that differ only in case, spacing or Unicode form are equal."""
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())


def closest(wrong: object, known: Iterable[str]) -> str | None:
    """The known word that was probably meant, if one is close."""
    by_fold = {folded(word): word for word in known}
    close = difflib.get_close_matches(folded(str(wrong)), by_fold, n=1)
    return by_fold[close[0]] if close else None


def suggestion(wrong: object, known: Iterable[str]) -> str:
    """` Did you mean "x"?` if one of the known words is close, or else nothing."""
    meant = closest(wrong, known)
    return "" if meant is None else f" Did you mean {quoted(meant)}?"


def group_name(group: Mapping[str, str | None]) -> str:
    """`Female, Asian`. A value that says little alone, such as `1`, gets its attribute's name."""
    parts = []
    for attribute, value in group.items():
        if value is None:
            parts.append(f"{attribute} not recorded")
        elif re.search(r"\d|^(yes|no|true|false)$", value, re.I) and attribute not in value:
            parts.append(f"{attribute} {shortened(value)}")
        else:
            parts.append(shortened(value))
    return ", ".join(parts)


class TextTable(NamedTuple):
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]

    def __str__(self) -> str:
        rows = [list(map(visible, row)) for row in (self.headings, *self.rows)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


Printout = Sequence[str | TextTable]
"""The lines and tables that a command prints, and that its result prints as in Python."""


def printed(parts: Printout) -> str:
    return "\n".join(visible(part) if isinstance(part, str) else str(part) for part in parts)
