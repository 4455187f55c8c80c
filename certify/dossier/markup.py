"""Users' text in Markdown: it shows as it was written, in a paragraph, a list or a table's cell."""

import re

from certify.text import visible

MARK = "Exported by certify"
"""In every exported file, so that none of the user's own is taken for one."""

_ACTIVE = re.compile(
    r"""
    [\\`*\[\]<>|~$\#@]
    | (?<![^\W_])_ | _(?![^\W_])    # Inside a word, it never stands for emphasis.
    | &(?=\#|\w+;)                  # An entity.
    | :(?=//) | (?<=www)\.          # An address, which would become a link.
    | ^[-+=]                        # A list, a rule or a heading's underline.
    """,
    re.VERBOSE | re.IGNORECASE,
)
_NUMBERED = re.compile(r"^(\d+)([.)])(?=\s|$)")
_EDGE = re.compile(r"^\s|\s$")


def markdown_text(text: str) -> str:
    """One line of CommonMark or GitHub's Markdown. A line break becomes a space."""
    escaped = _ACTIVE.sub(r"\\\g<0>", visible(text.replace("\n", " ")))
    escaped = re.sub(r"\\\\$", "&#92;", escaped)  # Or it would escape a cell's closing bar.
    return _EDGE.sub(lambda match: f"&#{ord(match[0])};", _NUMBERED.sub(r"\1\\\2", escaped))
