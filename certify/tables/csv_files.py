"""CSV files. Every cell is read as text, so that no value is changed before its role is known.

Arrow reads a regular file. From the first line that it refuses, Python's slower reader takes over,
which can tell a line of spaces from a broken row, and can name the line. Python's reader also finds
the header, and a stray quote, which Arrow lets swallow the rows below it.
"""

import copy
import csv
import re
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from certify.bounds.arrays import Ints
from certify.errors import InputError
from certify.formats.target_settings import Reading
from certify.notices import Notice
from certify.tables import dialects, stray_quotes
from certify.tables.base import Table
from certify.tables.dialects import Dialect, QuoteError
from certify.tables.files import (
    MAX_LINE,
    TextFile,
    damage_errors,
    is_gzipped,
    line_offsets,
    open_unpacked,
    require_length,
)
from certify.tables.headers import find_header
from certify.tables.records import Line
from certify.tables.snapshots import Snapshot
from certify.tables.spreadsheet_layout import GridTable
from certify.text import plural, quoted

_HEAD_LINES = 1100
_INDEX_EVERY = 1024


class CsvTable(GridTable):
    kind = "csv"

    def __init__(self, file: Snapshot, stated: Reading) -> None:
        csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
        self._file = TextFile(file, stated.encoding)
        lines = _first_lines(self._file)
        hint = re.fullmatch(r'"?sep=([,;\t|])"?[,;\t|]*\s*', lines[0] if lines else "", re.I)
        self._hinted = hint is not None
        self._skipped = max(stated.title_lines or 0, int(self._hinted))
        known = stated.model_copy(update={"separator": stated.separator or (hint and hint[1])})
        self._dialect = dialects.detect(lines, known, self._skipped)
        if stated.quoted is not False:
            self._dialect = self._with_its_quotes(lines, stated)
        self._regular, self._quotes_checked = self._dialect.suits_arrow, False
        self._offsets: Ints | None = None
        super().__init__(str(file), stated, self._file.notes)
        if hint and self.reading and not self.reading.title_lines:
            self.notes.append(Notice("separator-line"))
        if self._dialect.short_header:
            self.notes.append(Notice("row-names"))
        if not self._dialect.quoted:
            self.notes += [Notice("quotes-are-text")] * (stated.quoted is None)
            self.record(quoted=False)
        if any("\n" in name or "\r" in name for name in self._names):
            self._check_quotes()
        self.record(separator=self._dialect.separator, encoding=self._file.encoding)

    def _with_its_quotes(self, lines: list[str], stated: Reading) -> Dialect:
        """R escapes a quote with a backslash. Many writers of tabs never enclose a value."""
        dialect, unquoted = self._dialect, replace(self._dialect, quoted=False, escaped=False)
        head = unquoted.head(lines, self._skipped)
        records = [record for _, record in head]
        index = find_header(records) if head else 0
        if head and dialect.quotes_all(lines[head[index][0] - 1]):
            if not dialect.escaped and self._holds(b"\\") and not self._splits(dialect):
                escaped = replace(dialect, escaped=True)
                return escaped if self._splits(escaped) else dialect
        elif head and dialect.separator in "\t|" and stated.quoted is None and self._holds(b'"'):
            skipped = head[index][0] - 1
            if stray_quotes.are_text(self._file.lines(), skipped, dialect, records[index:]):
                return unquoted
        return dialect

    def _holds(self, byte: bytes) -> bool:
        with open_unpacked(self._file.path) as stream:
            return any(byte in block for block in iter(lambda: stream.read(MAX_LINE), b""))

    def _splits(self, dialect: Dialect) -> bool:
        try:
            deque(dialect.split(self._file.lines(), self._skipped), maxlen=0)
        except QuoteError:
            return False
        return True

    def _with_lines(self) -> Iterator[tuple[int, list[str], list[str]]]:
        try:
            yield from self._dialect.with_lines(self._file.lines(), self._skipped)
        except QuoteError as error:
            raise InputError(
                f"{self.name}:{error.line}: a double quote is not closed at the end of its value. "
                'Close it, and write a quote inside a value as "". If no value is enclosed in '
                "quotes, add read: {quoted: false}."
            ) from error

    def _records(self) -> Iterator[Line]:
        return ((line, record) for line, record, _ in self._with_lines())

    def _titles(self) -> Iterator[list[str]]:
        # Each line is split alone, since an open quote in a title would swallow those below it.
        for line in islice(self._file.lines(), self._title_lines):
            yield from (record for _, record in self._dialect.split([line], strict=False))

    def _width_error(self, line: int, record: list[str]) -> InputError:
        separator = self._dialect.separator
        what = "is blank or holds a space" if separator == " " else f"holds {quoted(separator)}"
        return InputError(
            f"{self.name}:{line}: this line has {plural(len(record), 'field')}, but the table has "
            f"{plural(len(self._names), 'column')}. A value that {what} "
            "needs double quotes. For lines above or below the table, add read: {title_lines: N} "
            "or read: {footer_rows: N}."
        )

    def _body_pieces(self, start: int = 0) -> Iterator[pa.Table]:
        first = next(self._body(), None)
        if first is None:
            return
        if self._regular:
            try:
                for piece in self._read_with_arrow(first[0] - 1):
                    yield piece
                    start += piece.num_rows
                return
            except (pa.ArrowInvalid, UnicodeError):
                self._regular = False
        for piece in super()._body_pieces(start):
            self._check(piece)
            yield piece

    def _read_with_arrow(self, skipped: int) -> Iterator[pa.Table]:
        # Arrow reads ahead on its own threads, so it gets a stream that needs no Python.
        with damage_errors(self.name):
            packing = "gzip" if is_gzipped(self._file.path) else None
            stream = pa.input_stream(str(self._file.path), compression=packing)
        for batch in self._reader(stream, self._names, skipped):
            self._check(piece := self._without_nulls(pa.Table.from_batches([batch])))
            yield piece

    def shared(self) -> tuple[Table, dict[Path, str]] | None:
        """Return a copy if each line holds one record, so that reading can start in the middle."""
        first, path = next(self._body(), None), self._file.path
        is_plain = self._regular and not self._quotes_checked and self._file.encoding != "utf-16"
        if not (is_plain and first and self.sha256) or self._orders or is_gzipped(path):
            return None
        replica = copy.copy(self)
        replica._file = copy.copy(self._file)
        replica._file.path = origin = self._file.source.origin.absolute()
        replica._offsets = line_offsets(path, first[0] - 1, _INDEX_EVERY)
        return None if replica._offsets is None else (replica, {origin: self.sha256})

    def _part(self, columns: list[str], start: int, stop: int) -> Iterator[pa.Table]:
        assert self._offsets is not None
        records = self._records_of(np.arange(start, stop))
        first, last = int(records[0]) // _INDEX_EVERY, int(records[-1]) // _INDEX_EVERY + 1
        with damage_errors(self.name), self._file.path.open("rb") as file:
            file.seek(self._offsets[first])
            content = file.read(self._offsets[last] - self._offsets[first])
            cells = self._reader(pa.BufferReader(content), columns, 0).read_all()
        yield self._without_nulls(cells.take(records - first * _INDEX_EVERY))

    def _check(self, piece: pa.Table) -> None:
        """A stray quote swallows rows, which shows as a line break in a value."""
        is_new = self._dropped is None and not self._quotes_checked
        if is_new and self._file.has_quotes and any(map(_has_line_break, piece.columns)):
            self._check_quotes()

    def _check_quotes(self) -> None:
        doubted = None
        for line, record, taken in self._with_lines():
            require_length(f"{self.name}:{line}", sum(map(len, record)), "this row")
            shape = self._dialect, len(self._names), self._header.sample
            if len(taken) > 1 and not doubted and stray_quotes.swallows_rows(taken, *shape):
                doubted = line, line + len(taken) - 1
        if doubted and not self.stated.quoted:
            raise InputError(
                f"{self.name}:{doubted[0]}: a double quote opens a value here, and swallows the "
                f"rows up to line {doubted[1]}. Remove it, or add read: {{quoted: false}} if "
                "quotes are text. If those lines are one value, add read: {quoted: true}."
            )
        if doubted:
            self.notes.append(Notice("quoted-lines-could-be-cases", line=doubted[0]))
        self._quotes_checked = True

    def _without_nulls(self, cells: pa.Table) -> pa.Table:
        """Arrow gives null for a bare `NA`, which is a blank among quoted texts."""
        if not self._dialect.na_columns:
            return cells
        names, columns = cells.column_names, cells.columns
        if not any(column.null_count for column in columns):
            return cells
        blank = {name for at, name in enumerate(self._names) if at in self._dialect.na_columns}
        filled = [
            column.fill_null("" if name in blank else "NA") if column.null_count else column
            for name, column in zip(names, columns, strict=True)
        ]
        return pa.table(filled, names)

    def _reader(
        self, stream: object, columns: list[str], skipped: int
    ) -> pyarrow.csv.CSVStreamingReader:
        return pyarrow.csv.open_csv(
            stream,
            pyarrow.csv.ReadOptions(
                column_names=self._names,
                skip_rows=skipped,
                encoding=self._file.encoding.replace("utf-8", "utf8"),
                block_size=MAX_LINE // 2,  # A line can span two blocks, and no more.
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self._dialect.separator,
                quote_char='"' if self._dialect.quoted else False,
                newlines_in_values=True,
                ignore_empty_lines=False,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(self._names, pa.string()),
                include_columns=columns,
                null_values=["NA"],
                strings_can_be_null=bool(self._dialect.na_columns),
                quoted_strings_can_be_null=False,
            ),
        )


def _first_lines(file: TextFile) -> list[str]:
    lines, size = [], 0
    for line in islice(file.lines(), _HEAD_LINES):
        lines.append(line)
        if (size := size + len(line)) > MAX_LINE // 2:
            break
    return lines


def _has_line_break(cells: pa.ChunkedArray) -> bool:
    for chunk in cells.chunks:
        content = chunk.buffers()[2].to_pybytes() if chunk.buffers()[2] else b""
        if b"\n" in content or b"\r" in content:
            return True
    return False
