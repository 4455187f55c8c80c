"""OpenDocument spreadsheets (.ods), streamed through Python's XML parser.

odfpy, which pandas uses, gives the rows above a damaged place as if they were all. python-calamine
gives a blank for an error cell and for a formula with no saved result.
"""

import re
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from datetime import datetime
from itertools import repeat
from xml.etree.ElementTree import Element, iterparse

from certify.tables.files import MAX_LINE, require_columns, require_small_zip
from certify.tables.sheets import Book, Cell, Merged
from certify.tables.signatures import refuse
from certify.tables.snapshots import Snapshot
from certify.tables.spelling import ERROR_CELLS

_OFFICE, _TABLE, _TEXT = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}" for name in ("office", "table", "text")
)
_CALC = "{urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0}"
_CELLS = (_TABLE + "table-cell", _TABLE + "covered-table-cell")
_BLANK = Cell()


class OdsBook(Book):
    kind = "ods"

    def __init__(self, file: Snapshot) -> None:
        require_small_zip(file)
        self._file, self._open = file, ExitStack()
        with zipfile.ZipFile(file.path) as archive:
            names = archive.namelist()
            if "mimetype" in names and b"spreadsheet" not in archive.read("mimetype"):
                refuse(file, "an OpenDocument file, but no spreadsheet", "Name the table's file.")
            manifest = "META-INF/manifest.xml"
            if manifest in names and b"encryption-data" in archive.read(manifest):
                refuse(file, "a spreadsheet with a password", "Save it without one.")
        self._merged: dict[str, list[Merged]] = {}
        self.sheets = list(dict.fromkeys(sheet for sheet, _ in self._row_elements()))

    def close(self) -> None:
        self._open.close()

    def _row_elements(self) -> Iterator[tuple[str, Element]]:
        """Yield each row with the name of its sheet, and then forget it."""
        with zipfile.ZipFile(self._file.path) as archive, archive.open("content.xml") as content:
            parents: list[Element] = []
            sheets: list[str | None] = []
            for event, element in iterparse(content, ("start", "end")):
                if event == "start":
                    if element.tag == _TABLE + "table":
                        # A table elsewhere is a drawing, or a copy of linked data.
                        is_sheet = parents[-1].tag == _OFFICE + "spreadsheet"
                        sheets.append(element.get(_TABLE + "name", "") if is_sheet else None)
                    parents.append(element)
                    continue
                parents.pop()
                if element.tag == _TABLE + "table":
                    sheets.pop()
                elif element.tag == _TABLE + "table-row":
                    if sheets[-1] is not None:
                        yield sheets[-1], element
                    parents[-1].remove(element)

    def rows(self, sheet: str) -> Iterator[Sequence[Cell]]:
        """Blank rows and cells at the end are left out. They often fill the whole sheet."""
        merged = self._merged[sheet] = []
        line, blanks = 1, 0
        for name, row in self._row_elements():
            if name != sheet:
                if line > 1:
                    return
                continue
            count = _count(row, "number-rows-repeated")
            if cells := self._cells(row, line, merged):
                yield from repeat((), blanks)
                yield from repeat(cells, count)
            line, blanks = line + count, 0 if cells else blanks + count

    def _cells(self, row: Element, line: int, merged: list[Merged]) -> list[Cell]:
        cells: list[Cell] = []
        column = 1
        for element in (child for child in row if child.tag in _CELLS):
            count, cell = _count(element, "number-columns-repeated"), _cell(element)
            if (rows := _count(element, "number-rows-spanned")) > 1:
                right = column + _count(element, "number-columns-spanned") - 1
                merged.append(Merged(column, line, right, line + rows - 1))
            if cell != _BLANK:
                require_columns(self._file, column + count - 1)
                cells += [*[_BLANK] * (column - 1 - len(cells)), *[cell] * count]
            column += count
        return cells

    def merged(self, sheet: str) -> list[Merged]:
        return self._merged[sheet]


def _count(element: Element, name: str) -> int:
    if (count := int(element.get(_TABLE + name, 1))) < 1:
        raise ValueError(f"{name} is {count}")
    return count


def _cell(element: Element) -> Cell:
    paragraphs = element.findall(_TEXT + "p")  # Those of a comment lie deeper.
    shown, kind = "\n".join(map(_text, paragraphs)), element.get(_OFFICE + "value-type")
    is_formula = _TABLE + "formula" in element.attrib
    is_error = is_formula and (shown in ERROR_CELLS or re.fullmatch(r"Err:\d+", shown))
    if is_error or element.get(_CALC + "value-type") == "error":
        return Cell(shown if shown in ERROR_CELLS else "#VALUE!", "", True, is_formula)
    value = _value(element, kind, shown)
    if is_formula and not paragraphs and not value and kind != "boolean":
        return Cell(is_formula=True, no_result="has no saved result")
    is_code = kind == "float" and re.fullmatch("0[0-9]+", shown)
    return Cell(value, "0" * len(shown) if is_code else "", is_formula=is_formula)


def _value(element: Element, kind: str | None, shown: str) -> object:
    if kind in ("float", "percentage", "currency"):
        number = element.get(_OFFICE + "value")
        return float(number) if number else None
    if kind == "boolean":
        return element.get(_OFFICE + "boolean-value", "").lower() in ("true", "1")
    if kind == "date":
        day = element.get(_OFFICE + "date-value", "")
        return datetime.fromisoformat(day) if re.match(r"(?!0000)\d{4}-", day) else shown
    if kind == "time":
        span = re.fullmatch(r"PT(\d+)H(\d+)M([\d.]+)S", element.get(_OFFICE + "time-value", ""))
        return ":".join(part.zfill(2) for part in span.groups()) if span else shown
    return element.get(_OFFICE + "string-value") or shown or None


def _text(element: Element) -> str:
    if element.tag == _TEXT + "s":
        return " " * min(int(element.get(_TEXT + "c", 1)), MAX_LINE)
    if element.tag in (_TEXT + "tab", _TEXT + "line-break"):
        return "\t" if element.tag == _TEXT + "tab" else "\n"
    if element.tag == _OFFICE + "annotation":
        return ""
    return (element.text or "") + "".join(_text(child) + (child.tail or "") for child in element)
