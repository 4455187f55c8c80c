"""CSV files. Every cell is read as text, so that no value is changed before its role is known.

Arrow reads a regular file. From the first line that it refuses, Python's slower reader takes over,
which can tell a line of spaces from a broken row, and can name the line. Python's reader also finds
the header, and an open quote, which Arrow lets swallow the rows below it.
"""

import copy
import csv
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import get_args

import numpy as np
import pyarrow as pa
import pyarrow.csv

from certify.bounds.arrays import Ints
from certify.errors import InputError
from certify.formats.target_settings import Reading, Separator
from certify.notices import Notice
from certify.tables.base import Table
from certify.tables.files import (
    MAX_LINE,
    TextFile,
    damage_errors,
    is_gzipped,
    line_offsets,
    require_length,
)
from certify.tables.snapshots import Snapshot
from certify.tables.spreadsheet_layout import GridTable, Line, find_header, head_of
from certify.text import plural, quoted

_SEPARATORS: tuple[Separator, ...] = get_args(Separator)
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
        self._separator = stated.separator or (hint[1] if hint else _separator(lines, stated))
        self._padded = _has_padded_quotes(lines, self._separator)
        self._regular, self._quotes_checked = not self._padded, False
        self._offsets: Ints | None = None
        super().__init__(str(file), stated, self._file.notes)
        if hint and self.reading and not self.reading.title_lines:
            self.notes.append(Notice("separator-line"))
        self.record(separator=self._separator, encoding=self._file.encoding)

    def _records(self) -> Iterator[Line]:
        lines = self._file.lines()
        title = max(self.stated.title_lines or 0, int(self._hinted))
        reader = csv.reader(
            islice(lines, title, None),
            delimiter=self._separator,
            strict=True,
            skipinitialspace=self._padded,
        )
        line = title + 1
        try:
            for record in reader:
                yield line, record
                line = title + reader.line_num + 1
        except csv.Error as error:
            raise InputError(
                f"{self.name}:{line}: a double quote is not closed at the end of its value. "
                'Close it, and write a quote inside a value as "".'
            ) from error

    def _titles(self) -> Iterator[list[str]]:
        lines = islice(self._file.lines(), int(self._hinted), self.stated.title_lines)
        # Each line is split alone, since an open quote in a title would swallow those below it.
        return (record for line in lines for _, record in _split([line], self._separator))

    def _width_error(self, line: int, record: list[str]) -> InputError:
        return InputError(
            f"{self.name}:{line}: this line has {plural(len(record), 'field')}, but the table has "
            f"{plural(len(self._names), 'column')}. A value that holds {quoted(self._separator)} "
            "needs double quotes. For lines above or below the table, add read: {title_lines: N} "
            "or read: {footer_rows: N}."
        )

    def _body_pieces(self, columns: list[str], start: int = 0) -> Iterator[pa.Table]:
        first = next(self._body(), None)
        if first is None:
            return
        if self._regular:
            try:
                for piece in self._read_with_arrow(columns, first[0] - 1):
                    yield piece
                    start += piece.num_rows
                return
            except (pa.ArrowInvalid, UnicodeError):
                self._regular = False
        yield from super()._body_pieces(columns, start)

    def _read_with_arrow(self, columns: list[str], skipped: int) -> Iterator[pa.Table]:
        # Arrow reads ahead on its own threads, so it gets a stream that needs no Python.
        with damage_errors(self.name):
            packing = "gzip" if is_gzipped(self._file.path) else None
            stream = pa.input_stream(str(self._file.path), compression=packing)
        for batch in self._reader(stream, columns, skipped):
            piece = pa.Table.from_batches([batch])
            if self._dropped is None:
                self._check(piece)
            yield piece

    def shared(self) -> tuple[Table, dict[Path, str]] | None:
        """Return a copy if each line holds one record, so that reading can start in the middle."""
        first, path = next(self._body(), None), self._file.path
        is_plain = self._regular and not self._quotes_checked and self._file.encoding != "utf-16"
        if not (is_plain and first and self.sha256) or is_gzipped(path):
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
        yield cells.take(records - first * _INDEX_EVERY)

    def _check(self, piece: pa.Table) -> None:
        """Arrow lets an open quote swallow rows, which shows as a line break in a value."""
        if not self._quotes_checked and any(map(_has_line_break, piece.columns)):
            for line, record in self._records():
                require_length(f"{self.name}:{line}", sum(map(len, record)), "this row")
            self._quotes_checked = True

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
                delimiter=self._separator, newlines_in_values=True, ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(self._names, pa.string()), include_columns=columns
            ),
        )


def _first_lines(file: TextFile) -> list[str]:
    lines, size = [], 0
    for line in islice(file.lines(), _HEAD_LINES):
        lines.append(line)
        if (size := size + len(line)) > MAX_LINE // 2:
            break
    return lines


def _split(lines: Iterable[str], separator: str, padded: bool = False) -> Iterator[Line]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=padded)
    try:
        for record in reader:
            yield reader.line_num, record
    except csv.Error:
        return


def _separator(lines: list[str], stated: Reading) -> Separator:
    """Return the separator that splits the header, and most first rows into as many fields."""

    def fitness(separator: str) -> tuple[bool, float, int]:
        head = head_of(_split(lines, separator, padded=True), stated.title_lines)
        records = [record for _, record in head] or [[]]
        width = len(stated.columns or records[find_header(records)])
        fitting = sum(len(record) == width for record in records)
        return width > 1, fitting / len(records), width

    best = max(_SEPARATORS, key=fitness)
    return best if fitness(best)[0] else ";" if stated.decimal == "," else ","


def _has_padded_quotes(lines: list[str], separator: str) -> bool:
    """Return whether a space stands between a separator and an opening quote."""
    return any(re.match(' +"', cell) for _, record in _split(lines, separator) for cell in record)


def _has_line_break(cells: pa.ChunkedArray) -> bool:
    for chunk in cells.chunks:
        content = chunk.buffers()[2].to_pybytes() if chunk.buffers()[2] else b""
        if b"\n" in content or b"\r" in content:
            return True
    return False
