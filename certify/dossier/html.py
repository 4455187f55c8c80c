"""The template engine that every page shares. Users' text is always escaped."""

import html
from functools import cache
from typing import Any

import jinja2
from markupsafe import Markup

from certify import text
from certify.dossier import assessment, finding, scope
from certify.dossier.numbers import VERDICT_WORDS, exact, rounded
from certify.files import shipped


def printable(value: object) -> object:
    """A text on one line, of a length that a page can bear, and with nothing invisible in it."""
    if isinstance(value, str) and not isinstance(value, Markup):
        return text.visible(text.shortened(value.replace("\n", " "), 2000))
    return value


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(shipped("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=printable,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        amount=text.amount,
        exact=exact,
        group_name=text.group_name,
        joined=text.joined,
        listed=text.listed,
        number="{:,}".format,
        percent=rounded,
        plural=text.plural,
        shortened=text.shortened,
        verdict=VERDICT_WORDS.__getitem__,
    )
    environment.globals.update(
        declarations=scope,
        kind_of=lambda block: type(block).__name__,
        legend_for=finding.legend,
        picture_words=finding.picture_words,
        warnings_for=assessment.warning_list,
    )
    return environment


def render(template: str, **values: Any) -> bytes:
    return _environment().get_template(template).render(**values).encode()


def framed(page: bytes) -> str:
    """A whole page for a notebook's output cell, with its styles kept apart from the notebook's."""
    return (
        f'<iframe title="Dossier" sandbox srcdoc="{html.escape(_without_jumps(page.decode()))}" '
        'style="width:100%;height:44rem;border:1px solid #d5dae1"></iframe>'
    )


def _without_jumps(page: str) -> str:
    """Inside a frame, `#name` would load the notebook itself."""
    return page.replace('<a href="#', '<a href="about:srcdoc#')
