"""Excel workbooks. A sheet is read once, row by row, into a scratch file of text cells."""

import csv
import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import openpyxl

from certify.errors import CertifyError, InputError
from certify.formats.target_settings import Reading
from certify.notices import Notice
from certify.tables import files as limits
from certify.tables.files import damaged, scratch_file
from certify.tables.spreadsheet_layout import GridTable, Line, filled
from certify.text import listed, quoted, suggestion

_SHEET_ROWS = 1_048_576
_SAMPLE_ROWS = 200
_MERGED = re.compile(rb"mergeCell ref=\"([A-Z]{1,3}([0-9]{1,7}):[A-Z]{1,3}([0-9]{1,7}))\"")


class WorkbookTable(GridTable):
    kind = "xlsx"

    def __init__(self, path: Path, stated: Reading) -> None:
        csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_LINE))
        self.name, self._copy = str(path), scratch_file(self)
        self._left, self._width = limits.MAX_COLUMNS, 0
        self._counts: Counter[str] = Counter()
        with _reading(path), path.open("rb") as file, path.open("rb") as again:
            _require_small(path)
            with closing(_load(file, results=False)) as book:
                sheet = _choose_sheet(path, book, stated.sheet)
                self._write(self._rows(sheet, again, stated.decimal_mark or "."))
                merged, several = list(_merged(path, sheet)), len(book.worksheets) > 1
        notes = [Notice("one-of-several-sheets", sheet=sheet.title)] * several
        notes += [Notice(code, cells=count) for code, count in self._counts.items()]
        super().__init__(str(path), stated, notes)
        self.record(sheet=sheet.title, separator=None, encoding=None)
        for cells, top, bottom in merged:
            if top > self._above and bottom > top:
                raise InputError(
                    f"{path}: the cells {cells} are merged, so only one of their rows has the "
                    "value. Unmerge them, and fill in each row."
                )

    def _rows(self, sheet: Any, again: BinaryIO, decimal: str) -> Iterator[list[str]]:
        """A formula's saved result takes a second reader, which starts at the first formula."""
        results = None
        for number, row in enumerate(_cells(self.name, sheet)):
            if results is None and any(cell.data_type == "f" for cell in row):
                saved = _load(again, results=True)[sheet.title]
                results = islice(_cells(self.name, saved), number, None)
            pairs = zip(row, next(results) if results else row, strict=True)
            yield [self._text(cell, result, decimal) for cell, result in pairs]

    def _text(self, cell: Any, result: Any, decimal: str) -> str:
        if cell.data_type == "f":
            self._counts["saved-formulas"] += 1
            if result.value is None and result.data_type == "n":
                raise InputError(
                    f"{self.name}: the formula in {cell.coordinate} has no saved result. Open the "
                    "workbook in a spreadsheet program, and save it."
                )
        if result.data_type == "e":
            self._counts["error-cells"] += 1
        return _as_text(result, decimal)

    def _write(self, rows: Iterator[list[str]]) -> None:
        size = blanks = 0
        with self._copy.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file)
            for line, row in enumerate(rows, 1):
                used = [at for at, text in enumerate(row) if text]
                if not used:  # Those below the last value are only formatting.
                    blanks += 1
                    continue
                length = sum(map(len, row))
                limits.require_length(f"{self.name}:{line}", length, "this row")
                limits.require_size(self.name, size := size + length, limits.MAX_WORKBOOK)
                self._left, self._width = min(self._left, used[0]), max(self._width, used[-1] + 1)
                limits.require_columns(self.name, self._width)
                _require_few_cells(self.name, line * self._width)
                writer.writerows([*[[]] * blanks, row[: used[-1] + 1]])
                blanks = 0

    def _records(self) -> Iterator[Line]:
        with self._copy.open(encoding="utf-8", newline="") as file:
            for line, record in enumerate(csv.reader(file), 1):
                yield line, [*record, *[""] * (self._width - len(record))][self._left :]


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):  # They concern styles and extensions.
            yield
    except CertifyError:
        raise
    except Exception as error:  # openpyxl has no error type of its own for a broken file.
        raise damaged(path, error) from error


def _load(file: BinaryIO, *, results: bool) -> Any:
    return openpyxl.load_workbook(file, read_only=True, data_only=results, keep_links=False)


def _require_small(path: Path) -> None:
    """A zip file's reader stops at the size that its directory states."""
    with zipfile.ZipFile(path) as archive:
        parts = archive.infolist()
    if not any(re.search(r"workbook\d*\.xml$", part.filename) for part in parts):
        raise InputError(f"{path}: this zip file is no .xlsx workbook. Save it as CSV or .xlsx.")
    unpacked = sum(part.file_size for part in parts)
    limits.require_size(path, unpacked, limits.MAX_WORKBOOK)
    limits.require_ratio(path, unpacked, path.stat().st_size)


def _require_few_cells(place: object, cells: int) -> None:
    if cells > limits.MAX_CELLS:
        limits.refuse_over_limit(
            place, f"the sheet has more than {limits.MAX_CELLS:,} cells", "Save as CSV."
        )


def _cells(place: object, sheet: Any) -> Iterator[Any]:
    sheet.reset_dimensions()  # Some writers state a wrong size, which would cut rows off.
    cells = 0
    for line, row in enumerate(sheet.iter_rows(), 1):
        if line > _SHEET_ROWS:
            limits.refuse_over_limit(
                place, f"the sheet has more than {_SHEET_ROWS:,} rows", "Save as CSV."
            )
        _require_few_cells(place, cells := cells + len(row))
        yield row


def _choose_sheet(path: Path, book: Any, stated: str | None) -> Any:
    sheets = {sheet.title: sheet for sheet in book.worksheets}
    if stated is not None and stated not in sheets:
        hint = suggestion(stated, sheets) or f" It has {listed(sheets)}."
        raise InputError(f"{path}: there is no sheet {quoted(stated)}.{hint}")
    if stated is not None or len(sheets) == 1:
        return sheets[stated or next(iter(sheets))]
    widths = {name: _widest_row(path, sheet) for name, sheet in sheets.items()}
    tables = [name for name, width in widths.items() if width > 1]
    tables = tables or [name for name, width in widths.items() if width]
    if len(tables) != 1:
        raise InputError(
            f"{path}: the table could be on the sheet {listed(tables or sheets, word='or')}. "
            "Name one with read: {sheet: NAME}."
        )
    return sheets[tables[0]]


def _widest_row(path: Path, sheet: Any) -> int:
    """Return the most values in one of the first rows. A sheet of notes has one."""
    rows = (filled([_as_text(cell, ".") for cell in row]) for row in _cells(path, sheet))
    return max(map(len, islice(filter(None, rows), _SAMPLE_ROWS)), default=0)


def _merged(path: Path, sheet: Any) -> Iterator[tuple[str, int, int]]:
    """openpyxl's streaming reader does not tell of merged cells."""
    with zipfile.ZipFile(path) as archive, archive.open(sheet._worksheet_path) as part:
        tail = b""
        while block := part.read(1 << 20):
            for found in _MERGED.finditer(tail + block):
                if int(found[3]) > int(found[2]):
                    yield found[1].decode(), int(found[2]), int(found[3])
            tail = block[-50:]


def _as_text(cell: Any, decimal: str) -> str:
    value = cell.value
    if isinstance(value, datetime):
        return value.isoformat(sep=" ").removesuffix(" 00:00:00")
    if isinstance(value, bool) or not isinstance(value, int | float):
        return "" if value is None else str(value)
    if value % 1 == 0 and abs(value) < 1e15:
        is_code = re.fullmatch("00+", cell.number_format or "")  # 7 is shown as 07.
        return str(int(value)).zfill(len(cell.number_format) if is_code else 0)
    text = repr(value)
    if re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", text):
        text += "0"  # So that its point cannot be taken for a mark between thousands.
    return text.replace(".", decimal)
