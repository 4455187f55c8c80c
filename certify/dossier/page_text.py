"""Reads a stored page as lines of text, and refuses markup that could hide or add any."""

import html
import re
from dataclasses import dataclass, field
from functools import cached_property

from certify.files import digest_bytes
from certify.text import quoted

_INLINE = "a|br|code|em|span|strong|u|td|th|dd|path|pattern|line|rect|circle|g"
_BLOCKS = (
    "caption|div|dl|dt|figcaption|figure|h[1-4]|header|img|li|p|section|svg|table|tbody|text|thead|"
    "tr|ul"
)
_ATTRIBUTES = (
    "alt|aria-hidden|aria-label|class|colspan|rowspan|scope|id|dir|role|viewBox|d|r|c?[xy][12]?|"
    "width|height|fill|stroke|stroke-width|stroke-dasharray|text-anchor|font-weight|patternUnits|"
    "patternTransform"
)
_TAG = re.compile(
    rf'(?P<end>/?)(?P<name>{_INLINE}|{_BLOCKS})(?: (?:{_ATTRIBUTES})="[^"]*"| href="#[\w-]+"'
    r'| src="data:image/jpeg;base64,[\w+/=]+"'
    r'| title="[-.\de]+" style="background:rgb\([\d ]+/0\.\d+\)")*/?'
)
_BADGE = re.compile(r'<span class="badge (\w+)"><svg [^<>]*><path [^<>]*/></svg>(\w+)</span>')
_END = "</main>\n</body>\n</html>"
_WORD = re.compile(r"[0-9a-f]{64}|[^\W_]*…|\d+(?:,\d{3}(?!\d))*(?:\.\d+)?|[^\W\d_]+")


class Foreign(Exception):
    """A page is not one that its release wrote. The message says what shows that."""


@dataclass
class Line:
    tag: str
    """The tag that opens it."""
    text: str = ""
    """A verdict's badge reads `«good Pass»`, with its color."""
    finding: int | None = None
    """The index of the finding whose section it is in, or that it links to."""

    @cached_property
    def plain(self) -> str:
        """Its `words`, each between spaces."""
        return f" {' '.join(words(self.text))} "


@dataclass
class Page:
    head: str
    """The digest of all that precedes the content, apart from the title."""
    lines: list[Line]
    pictures: list[str] = field(default_factory=list)


def words(text: str) -> tuple[str, ...]:
    """Return the words and numbers, without case, punctuation and plural endings."""
    return tuple(filter(None, (word.rstrip("s") for word in _WORD.findall(text.casefold()))))


def read_page(content: bytes) -> Page:
    head, _, body = content.decode(errors="replace").partition("<main>")
    parts = re.split(r"<title>([^<>]*)</title>", head)
    if len(parts) != 3 or not body.endswith(_END):
        raise Foreign("its head or its end differs")
    page = Page(
        digest_bytes("".join(parts[::2]).encode()), [Line("title", html.unescape(parts[1]))]
    )
    finding = None
    pieces = re.split(r"<([^<>]*)>", _BADGE.sub(r" «\1 \2» ", body.removesuffix(_END)))
    for text, tag in zip(pieces[::2], [*pieces[1::2], "br"], strict=True):
        if "<" in text or not (match := _TAG.fullmatch(tag)) or "badge" in tag:
            raise Foreign(f"it has the markup {quoted(text if '<' in text else f'<{tag}>')}")
        page.lines[-1].text += html.unescape(text) + " "
        linked = re.search(r' (?:id="|href="#)finding-(\d{1,6})"', tag)
        if match["name"] == "section":
            finding = int(linked[1]) - 1 if linked else None
        elif linked:
            page.lines[-1].finding = int(linked[1]) - 1
        if not match["end"] and re.fullmatch(_BLOCKS, match["name"]):
            label = "".join(re.findall(r' (?:alt|aria-label)="([^"]*)"', tag))
            page.lines.append(Line(tag, html.unescape(label), finding))
        page.pictures += re.findall(r'base64,([^"]+)', tag)
    return page
