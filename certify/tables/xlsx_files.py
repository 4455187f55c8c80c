"""Excel workbooks (.xlsx), through openpyxl."""

import re
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from itertools import islice
from typing import Any

import openpyxl
from openpyxl.utils import range_boundaries

from certify.tables.files import require_small_zip
from certify.tables.sheets import Book, Cell, Merged
from certify.tables.snapshots import Snapshot

_MERGED = re.compile(rb"mergeCell ref=\"([A-Z]{1,3}[0-9]{1,7}:[A-Z]{1,3}[0-9]{1,7})\"")
_CALCULATION = re.compile(rb"<(?:\w+:)?calcPr\s[^>]*")
_BLANK = Cell()


class XlsxBook(Book):
    kind = "xlsx"

    def __init__(self, file: Snapshot) -> None:
        require_small_zip(file)
        self._file, self._open = file, ExitStack()
        with zipfile.ZipFile(file.path) as archive:
            # openpyxl reports this request for a workbook that does not make it, too.
            parts = (name for name in archive.namelist() if re.search(r"workbook\d*\.xml$", name))
            settings = b" ".join(_CALCULATION.findall(b"".join(map(archive.read, parts))))
        self._recalculates = bool(re.search(rb"fullCalcOnLoad\s*=\s*.(1|true)", settings))
        self.may_keep_zeros = b"calcId" not in settings  # Excel writes it, and LibreOffice not.
        with self._open:
            self._formulas, self._results = self._load(results=False), None
            self.sheets = [sheet.title for sheet in self._formulas.worksheets]
            self._open = self._open.pop_all()

    def _load(self, *, results: bool) -> Any:
        stream = self._open.enter_context(self._file.path.open("rb"))
        book = openpyxl.load_workbook(stream, read_only=True, data_only=results, keep_links=False)
        return self._open.enter_context(closing(book))

    def close(self) -> None:
        self._open.close()

    def rows(self, sheet: str) -> Iterator[Sequence[Cell]]:
        """A formula's saved result takes a second reader, which starts at the first formula."""
        results = None
        filled_to: dict[int, int] = {}  # By column: the last row that an array formula fills.
        for line, row in enumerate(_rows(self._formulas[sheet]), 1):
            formulas = [cell for cell in row if cell.data_type == "f"]
            if formulas and results is None:
                self._results = self._results or self._load(results=True)
                results = islice(_rows(self._results[sheet]), line - 1, None)
            for cell in formulas:
                if cells := getattr(cell.value, "ref", None):
                    left, _, right, bottom = range_boundaries(cells)
                    filled_to |= dict.fromkeys(range(left, right + 1), bottom)
            pairs = zip(row, next(results) if results else row, strict=True)
            yield [
                self._cell(result, cell.data_type == "f" or line <= filled_to.get(column, 0))
                for column, (cell, result) in enumerate(pairs, 1)
            ]

    def _cell(self, result: Any, is_formula: bool) -> Cell:
        if result.value is None and not is_formula:
            return _BLANK
        reason = ""
        if is_formula and result.value is None and result.data_type == "n":
            reason = "has no saved result"
        elif is_formula and self._recalculates:
            reason = "has no real result, since the workbook asks to be recalculated on opening"
        is_error = result.data_type == "e"
        return Cell(result.value, result.number_format or "", is_error, is_formula, reason)

    def merged(self, sheet: str) -> Iterator[Merged]:
        """openpyxl's streaming reader does not tell of merged cells."""
        name = self._formulas[sheet]._worksheet_path
        with zipfile.ZipFile(self._file.path) as archive, archive.open(name) as part:
            tail = b""
            while block := part.read(1 << 20):
                for found in _MERGED.finditer(tail + block):
                    yield Merged(*range_boundaries(found[1].decode()))
                tail = block[-50:]


def _rows(sheet: Any) -> Iterator[Any]:
    sheet.reset_dimensions()  # Some writers state a wrong size, which would cut rows off.
    yield from sheet.iter_rows()
