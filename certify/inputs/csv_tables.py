"""CSV files. Every cell is read as text, so that no value is changed before its role is known."""

import codecs
import csv
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

import pyarrow as pa
import pyarrow.csv

from certify.errors import InputError
from certify.formats.reading import Reading
from certify.inputs.compression import is_gzipped, open_unpacked
from certify.inputs.tables import Table
from certify.text import plural, quoted

Separator = Literal[",", ";", "\t", "|"]
Encoding = Literal["utf-8", "utf-16", "windows-1252"]

_SEPARATORS: tuple[Separator, ...] = (",", ";", "\t", "|")
_BLOCK_BYTES = 4 << 20


class CsvTable(Table):
    kind = "csv"
    typed = False

    def __init__(self, path: Path, stated: Reading) -> None:
        self._path = path
        self._quotes_checked = False
        with self._errors():
            self._encoding = stated.encoding or self._find_encoding()
            self._separator = stated.separator or self._find_separator()
            header = next(iter(self._first_records(self._separator)), None)
        if header is None:
            raise InputError(f"{path}: the file is empty. Supply a header and the test cases.")
        names = [name.strip() or f"Unnamed: {index}" for index, name in enumerate(header)]
        super().__init__(str(path), names)
        self.reading = stated.model_copy(
            update={"separator": self._separator, "encoding": self._encoding}
        )
        if self._encoding == "windows-1252" and not stated.encoding:
            self.notes.append("A CSV file is not UTF-8, and was read as Windows-1252.")

    @contextmanager
    def _errors(self) -> Iterator[None]:
        csv.field_size_limit(max(csv.field_size_limit(), _BLOCK_BYTES))
        try:
            yield
        except UnicodeError as error:
            raise InputError(
                f"{self._path}: this is not text in a known encoding. Save it as CSV in UTF-8."
            ) from error
        except (OSError, EOFError, zlib.error, csv.Error, pa.ArrowException) as error:
            raise InputError(
                f"{self._path}: cannot read it as CSV ({quoted(error)}). Export the file again."
            ) from error

    def _find_encoding(self) -> Encoding:
        decoder = codecs.getincrementaldecoder("utf-8")()
        with open_unpacked(self._path) as stream:
            block = stream.read(_BLOCK_BYTES)
            if block[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
                return "utf-16"
            if b"\0" in block:
                raise UnicodeError
            try:
                while block:
                    decoder.decode(block)
                    block = stream.read(_BLOCK_BYTES)
                decoder.decode(b"", final=True)
            except UnicodeDecodeError:
                return "windows-1252"
        return "utf-8"

    def _text(self) -> io.TextIOWrapper:
        encoding = "utf-8-sig" if self._encoding == "utf-8" else self._encoding
        return io.TextIOWrapper(open_unpacked(self._path), encoding=encoding, newline="")

    def _first_records(self, separator: str) -> list[list[str]]:
        with self._text() as text:
            head = text.readlines(100_000)
        return [record for record in csv.reader(head, delimiter=separator) if record][:20]

    def _find_separator(self) -> Separator:
        """The one that splits the header, and the first rows into as many fields."""

        def merit(separator: str) -> tuple[bool, bool, int]:
            widths = [len(record) for record in self._first_records(separator)] or [0]
            return widths[0] > 1, len(set(widths)) == 1, widths[0]

        return max(_SEPARATORS, key=merit)

    def _check_records(self) -> None:
        """Name the line that is at fault. The fast reader lets an open quote swallow rows."""
        with self._text() as text:
            reader, line = csv.reader(text, delimiter=self._separator, strict=True), 1
            try:
                for record in reader:
                    if record and len(record) != len(self.columns):
                        raise InputError(
                            f"{self._path}:{line}: this line has {plural(len(record), 'field')}, "
                            "but the "
                            f"header has {len(self.columns)}. The header must come first, and a "
                            f"value that holds {quoted(self._separator)} needs double quotes."
                        )
                    line = reader.line_num + 1
            except csv.Error as error:
                raise InputError(
                    f"{self._path}:{line}: a double quote is not closed at the end of its value. "
                    'Close it, and write a quote inside a value as "".'
                ) from error
        self._quotes_checked = True

    def _pieces(self, columns: list[str]) -> Iterator[pa.Table]:
        with self._errors():
            # Arrow reads ahead on its own threads, so it gets a stream that needs no Python.
            packing = "gzip" if is_gzipped(self._path) else None
            stream = pa.input_stream(str(self._path), compression=packing)
            try:
                skip = 1  # The header is parsed as a row, since a name may hold a line break.
                for batch in self._reader(stream, columns):
                    piece, skip = pa.Table.from_batches([batch]).slice(skip), 0
                    if not self._quotes_checked and any(map(_has_line_break, piece.columns)):
                        self._check_records()
                    yield piece
            except pa.ArrowInvalid:
                self._check_records()
                raise

    def _reader(self, stream: object, columns: list[str]) -> pyarrow.csv.CSVStreamingReader:
        return pyarrow.csv.open_csv(
            stream,
            pyarrow.csv.ReadOptions(
                column_names=self.columns,
                encoding=self._encoding.replace("utf-8", "utf8"),
                block_size=_BLOCK_BYTES,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self._separator,
                newlines_in_values=True,
                ignore_empty_lines=len(self.columns) > 1,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(self.columns, pa.string()), include_columns=columns
            ),
        )


def _has_line_break(cells: pa.ChunkedArray) -> bool:
    for chunk in cells.chunks:
        content = chunk.buffers()[2].to_pybytes() if chunk.buffers()[2] else b""
        if b"\n" in content or b"\r" in content:
            return True
    return False
