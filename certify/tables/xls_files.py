"""Workbooks of Excel 2003 and earlier (.xls), through xlrd."""

import io
import struct
from collections.abc import Iterator, Sequence
from typing import Any

import xlrd

from certify.errors import InputError
from certify.tables.files import MAX_WORKBOOK, require_size, unpack
from certify.tables.sheets import Book, Cell, Merged
from certify.tables.signatures import refuse
from certify.tables.snapshots import Snapshot
from certify.text import quoted

_FORMULA, _UNCALCED, _BEGIN, _END = (0x0006, 0x0206, 0x0406), 0x005E, 0x0809, 0x000A
"""Types of records in the file."""


class XlsBook(Book):
    kind = "xls"

    def __init__(self, file: Snapshot) -> None:
        unpack(file)
        require_size(file, file.path.stat().st_size, MAX_WORKBOOK)
        self._file, content = file, file.path.read_bytes()
        if "EncryptedPackage".encode("utf-16-le") in content:
            refuse(file, "a workbook with a password", "Save it without one.")
        try:
            self._book = xlrd.open_workbook(
                file_contents=content,
                logfile=io.StringIO(),
                formatting_info=True,
                on_demand=True,
                ragged_rows=True,
            )
        except xlrd.XLRDError as error:
            if "encrypted" in str(error):
                refuse(file, "a workbook with a password", "Save it without one.")
            if "Can't find workbook" in str(error):
                refuse(file, "a Microsoft Office file, but no workbook", "Name the table's file.")
            raise InputError(
                f"{file}: the workbook is damaged or cut short ({quoted(error)}). Save it as CSV "
                "or .xlsx."
            ) from error
        self.sheets = self._book.sheet_names()

    def close(self) -> None:
        self._book.release_resources()

    def rows(self, sheet: str) -> Iterator[Sequence[Cell]]:
        cells = self._book.sheet_by_name(sheet)
        formulas, is_uncalculated = self._formulas(cells.number)
        results = {cells.cell_value(*place) for place in formulas}
        reason = ""
        if is_uncalculated:
            reason = "has no real result, since the sheet asks to be recalculated on opening"
        elif results == {""}:  # As xlwt writes them.
            reason = "has no saved result"
        for row in range(cells.nrows):
            yield [
                self._cell(cell)._replace(is_formula=True, no_result=reason)
                if (row, column) in formulas
                else self._cell(cell)
                for column, cell in enumerate(cells.row(row))
            ]

    def _cell(self, cell: Any) -> Cell:
        if cell.ctype == xlrd.XL_CELL_ERROR:
            return Cell(xlrd.error_text_from_code.get(cell.value, "#VALUE!"), is_error=True)
        if cell.ctype == xlrd.XL_CELL_BOOLEAN:
            return Cell(bool(cell.value))
        if cell.ctype == xlrd.XL_CELL_DATE:
            try:
                moment = xlrd.xldate_as_datetime(cell.value, self._book.datemode)
            except (OverflowError, ValueError):
                return Cell("#VALUE!", is_error=True)
            return Cell(moment.time() if 0 <= cell.value < 1 else moment)
        if cell.ctype == xlrd.XL_CELL_NUMBER:
            shown = self._book.format_map.get(self._book.xf_list[cell.xf_index].format_key)
            return Cell(cell.value, (shown and shown.format_str) or "")
        return Cell(cell.value)

    def _formulas(self, sheet: int) -> tuple[set[tuple[int, int]], bool]:
        """Return where formulas are, which xlrd does not tell, and whether all are out of date."""
        places: set[tuple[int, int]] = set()
        if not self._book.on_demand:  # Before Excel 5, a file has no directory of its sheets.
            return places, False
        content, at = self._book.mem, self._book._sh_abs_posn[sheet]
        depth, is_uncalculated = 0, False
        while True:
            record, length = struct.unpack_from("<HH", content, at)
            depth += (record == _BEGIN) - (record == _END)  # A chart is nested in its sheet.
            if depth <= 0:
                return places, is_uncalculated
            if depth == 1 and record in _FORMULA:
                places.add(struct.unpack_from("<HH", content, at + 4))
            is_uncalculated |= depth == 1 and record == _UNCALCED
            at += 4 + length

    def merged(self, sheet: str) -> Iterator[Merged]:
        for top, bottom, left, right in self._book.sheet_by_name(sheet).merged_cells:
            yield Merged(left + 1, top + 1, right, bottom)
