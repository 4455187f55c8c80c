"""Lays out blocks as HTML. Users' text is always escaped."""

import html
import re
from functools import cache
from typing import Any

import jinja2
from markupsafe import Markup

from certify.dossier.blocks import Cell, Column, Outline, Table, Weights, plain
from certify.dossier.finding import picture_words
from certify.files import shipped
from certify.text import shortened, visible

_BETWEEN_TAGS = re.compile(rb"(?<=>)\n+(?=<)")
# In pixels on a phone, with a wide font.
_ROOM, _LETTER, _GAP, _NAME, _WEIGHT = 350, 8, 8, 68, 66


def printable(value: object) -> object:
    """Return a text on one line, cut to a length that suits a page, with nothing invisible."""
    if isinstance(value, str) and not isinstance(value, Markup):
        return visible(shortened(value.replace("\n", " "), 2000))
    return value


def _is_too_wide(table: Table) -> bool:
    """Return whether a phone lacks the room for the columns side by side."""
    widths = [
        max([_longest_word(column.heading), *(_width(column, cell) for cell in cells)])
        for column, *cells in zip(table.columns, *(row.cells for row in table.rows), strict=False)
        if not column.optional and column.role != "bar"
    ]
    return sum(widths) + _GAP * (len(widths) - 1) > _ROOM


def _width(column: Column, cell: Cell) -> int:
    if column.role in ("name", "category"):
        return _NAME
    if isinstance(cell, Weights):
        return _WEIGHT + max((_longest_word(plain(label)) for label, _ in cell.items), default=0)
    text = plain(cell) if isinstance(cell, list) else ""
    return _LETTER * len(text) if column.role == "number" else _longest_word(text)


def _longest_word(text: str) -> int:
    return _LETTER * max(map(len, text.split()), default=0)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(shipped("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=printable,
        trim_blocks=True,
        lstrip_blocks=True,
        optimized=False,  # It costs more than it saves on the few pages of a command.
    )
    environment.globals.update(
        kind_of=lambda block: type(block).__name__,
        picture_words=picture_words,
        is_too_wide=_is_too_wide,
    )
    return environment


def render(outline: Outline, frame: str = "page.html", **values: Any) -> bytes:
    """Return the outline as a page. The template `frame` adds the head, and is given `values`."""
    return _environment().get_template(frame).render(outline=outline, **values).encode()


def same_page(one: bytes | None, other: bytes | None) -> bool:
    """Return whether two pages are equal, apart from line breaks between tags."""
    if one is None or other is None:
        return one is other
    return _BETWEEN_TAGS.sub(b"", one) == _BETWEEN_TAGS.sub(b"", other)


def framed(page: bytes) -> str:
    """Return a page for a notebook's output cell, with its styles apart from the notebook's."""
    # Inside a frame, a link to `#name` would load the notebook itself.
    source = page.decode().replace('<a href="#', '<a href="about:srcdoc#')
    return (
        f'<iframe title="Dossier" sandbox srcdoc="{html.escape(source)}" '
        'style="width:100%;height:44rem;border:1px solid #d5dae1"></iframe>'
    )
