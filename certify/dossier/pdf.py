"""Typesets PDF/A-3b from `templates/pdf/`. Texts travel as JSON, so none is read as markup."""

import base64
import json
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import is_dataclass
from datetime import datetime
from functools import cache
from typing import TYPE_CHECKING, Any

from certify.dossier.assessment import outline
from certify.dossier.finding import picture_words
from certify.dossier.html import printable
from certify.dossier.markdown import MARK
from certify.dossier.pages import DETAILS
from certify.errors import InputError
from certify.files import digest_bytes, file_errors, scratch_folder, shipped
from certify.formats.generation import GENERATION
from certify.formats.report import Report
from certify.formats.target_settings import Exhibit
from certify.text import shortened

if TYPE_CHECKING:
    import typst

_NO_GLYPH = re.compile(r'the text `"(.+)"` could not be displayed')
_ESCAPE = re.compile(r"\\u\{([0-9a-f]+)\}")
_DAMAGED = "A picture in the report is damaged. Assess again."
_NOT_LATIN = re.compile("[^\x00-\u017f\u2013\u2014\u2018-\u201d\u2026]")


class _NoGlyph(InputError):
    """No font has one of the characters."""


def render_dossier_pdf(report: Report) -> bytes:
    """Return the assessment's dossier as a PDF, in its fullest detail.

    A reply can hold any character. If the fonts lack one, such texts are written with escapes.
    """
    try:
        return _dossier(report)
    except _NoGlyph:
        if report.values is None or report.setup.outcomes.task != GENERATION:
            raise
    values = {
        row: {name: text and _NOT_LATIN.sub(_escape, text) for name, text in own.items()}
        for row, own in report.values.items()
    }
    return _dossier(report.model_copy(update={"values": values}))


def _escape(letter: re.Match[str]) -> str:
    return letter[0].encode("unicode_escape").decode()


def _dossier(report: Report) -> bytes:
    content = outline(report, DETAILS[0])
    header = shortened(content.name, 60)
    return typeset("dossier.typ", content, report.setup.assessed_at, header=header)


def typeset(
    template: str,
    content: object,
    made: datetime,
    files: Mapping[str, bytes] | None = None,
    **more: str,
) -> bytes:
    """Return the content as a PDF. The same content and fonts always give the same bytes."""
    files = dict(files or {})
    data = _as_data({"content": content, "mark": MARK, **more}, files)
    files["data.json"] = json.dumps(data).encode()
    files |= {path.name: path.read_bytes() for path in shipped("templates/pdf").glob("*.typ")}
    with scratch_folder() as folder:
        with file_errors(folder, "write there"):
            for name, body in files.items():
                (folder / name).write_bytes(body)
        return _compile(str(folder / template), int(made.timestamp()))


def _compile(source: str, timestamp: int) -> bytes:
    """Compile with Typst's own fonts, and with the machine's only if a character needs them."""
    import typst

    for system in (False, True):
        try:
            return typst.compile(
                source,
                format="pdf",
                font_paths=_fonts(system),
                pdf_standards=["a-3b"],
                timestamp=timestamp,
            )
        except typst.TypstError as error:
            if missing := _NO_GLYPH.search(error.message):
                letters = missing[1]
            elif "image" in error.message:
                raise InputError(_DAMAGED) from error
            else:
                raise
    raise _NoGlyph(_no_glyph_words(letters))


@cache
def _fonts(system: bool) -> "typst.Fonts":
    import typst

    return typst.Fonts(include_system_fonts=system)


def _no_glyph_words(escaped: str) -> str:
    letters = _ESCAPE.sub(lambda match: chr(int(match[1], 16)), escaped)
    names = ", ".join(f"U+{ord(c):04X} {unicodedata.name(c, '')}".strip() for c in letters)
    return (
        f'No font on this machine has the character "{letters}" ({names}), and PDF/A must embed '
        "every one. Install a font that has it, and export again. On Debian or Ubuntu, "
        "fonts-noto-cjk has Chinese, Japanese and Korean, and fonts-noto-core most other scripts."
    )


def _as_data(value: object, files: dict[str, bytes]) -> Any:
    """Return blocks as JSON values, and put their pictures into `files`."""
    if isinstance(value, Exhibit):
        shown = value.model_dump() | {"description": picture_words(value)}
        if value.picture:
            name = f"{digest_bytes(value.picture.encode())}.jpg"
            try:
                files[name], shown["picture"] = base64.b64decode(value.picture), name
            except ValueError as error:
                raise InputError(_DAMAGED) from error
        return _as_data(shown, files)
    if is_dataclass(value) or hasattr(value, "_asdict"):
        own = value._asdict() if hasattr(value, "_asdict") else vars(value)
        return _as_data({"block": type(value).__name__, **own}, files)
    if isinstance(value, dict):
        return {key: _as_data(item, files) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_as_data(item, files) for item in value]
    return printable(value)
