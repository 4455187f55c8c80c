"""Opens a table's file, which may be compressed, within the limits on size."""

import bz2
import gzip
import io
import lzma
import re
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain, count
from pathlib import Path
from typing import Any, BinaryIO, NoReturn, cast

import numpy as np
import pyarrow as pa

from certify.bounds.arrays import Ints
from certify.errors import CertifyError, InputError
from certify.formats.encodings import Encoding, detect_encoding
from certify.notices import Notice
from certify.tables.snapshots import Snapshot
from certify.text import quoted

MAX_BYTES = 64 << 30
MAX_ROWS = 200_000_000
MAX_COLUMNS = 10_000
MAX_LINE = 4 << 20
MAX_FILES = 100_000
MAX_AT_ONCE = 1 << 30
"""Bytes of a Parquet file that have to be unpacked together."""
MAX_WORKBOOK = 512 << 20
MAX_CELLS = 20_000_000
MAX_HELD_CELLS = 200_000_000
"""Of a file that is read into memory whole."""
MAX_RATIO = 200
"""How many times its own size a file may unpack to, once that is over `ANY_RATIO` bytes."""
ANY_RATIO = 128 << 20
_BLOCK_BYTES = 4 << 20
_PACKINGS = {"gzip": rb"\x1f\x8b", "bzip2": rb"BZh[1-9]1AY", "xz": rb"\xfd7zXZ"}
_UNPACKERS: dict[str, Callable[..., Any]] = {
    "gzip": gzip.open,
    "bzip2": bz2.open,
    "xz": lzma.open,
}
_DAMAGE = (
    *(OSError, EOFError, LookupError, UnicodeError, NotImplementedError),
    *(zlib.error, lzma.LZMAError, zipfile.BadZipFile, pa.ArrowException),
)


def refuse_over_limit(place: object, what: str, fix: str) -> NoReturn:
    raise InputError(f"{place}: {what}, which is over the limit. {fix}")


def _in_units(count: int) -> str:
    return f"{count >> 30} GiB" if count >> 30 else f"{count >> 20} MiB"


def require_size(place: object, unpacked: int, limit: int = MAX_BYTES) -> None:
    if unpacked > limit:
        refuse_over_limit(
            place, f"this unpacks to more than {_in_units(limit)}", "Supply fewer rows or columns."
        )


def require_ratio(place: object, unpacked: int, packed: int) -> None:
    """Refuse a file that unpacks to far more than its own size."""
    if unpacked > max(ANY_RATIO, MAX_RATIO * packed):
        what = f"this unpacks to more than {MAX_RATIO} times its size"
        refuse_over_limit(place, what, "If it is a real table, supply it as plain CSV.")


def require_rows(place: object, rows: int) -> None:
    if rows > MAX_ROWS:
        refuse_over_limit(
            place, f"there are more than {MAX_ROWS:,} rows", "Supply a random sample."
        )


def require_columns(place: object, columns: int) -> None:
    if columns > MAX_COLUMNS:
        what = f"there are more than {MAX_COLUMNS:,} columns"
        refuse_over_limit(place, what, "Keep those that the model and the target use.")


def require_length(place: object, length: int, what: str) -> None:
    if length > MAX_LINE:
        refuse_over_limit(
            place, f"{what} is longer than {_in_units(MAX_LINE)}", "Shorten or remove it."
        )


def require_held(place: object, cells: int) -> None:
    if cells > MAX_HELD_CELLS:
        what = f"there are more than {MAX_HELD_CELLS:,} cells"
        refuse_over_limit(place, what, "Save the table as Parquet or CSV.")


def require_small_zip(file: Snapshot) -> None:
    """A zip file's reader stops at the size that its directory states."""
    with zipfile.ZipFile(file.path) as archive:
        unpacked = sum(part.file_size for part in archive.infolist())
    require_size(file, unpacked, MAX_WORKBOOK)
    require_ratio(file, unpacked, file.size)


def packing_of(path: Path) -> str | None:
    with path.open("rb") as stream:
        start = stream.read(8)
    return next((name for name, mark in _PACKINGS.items() if re.match(mark, start)), None)


def is_gzipped(path: Path) -> bool:
    return packing_of(path) == "gzip"


def open_unpacked(path: Path) -> BinaryIO:
    packing = packing_of(path)
    return cast(BinaryIO, _UNPACKERS[packing](path)) if packing else path.open("rb")


def blocks(path: Path, place: object) -> Iterator[bytes]:
    """Yield the unpacked content within the limits. No block ends inside a UTF-8 character."""
    unpacked, packing = 0, packing_of(path)
    with path.open("rb") as file:
        stream = _UNPACKERS[packing](file) if packing else file
        while block := stream.read(_BLOCK_BYTES):
            for _ in range(3):
                if b"\x80" <= stream.peek(1)[:1] <= b"\xbf":
                    block += stream.read(1)
            unpacked += len(block)
            require_size(place, unpacked)
            require_ratio(place, unpacked, file.tell())
            yield block


def unpack(file: Snapshot) -> None:
    """Put the unpacked content in place of the copy, for a reader that has to seek."""
    with damage_errors(file):
        if packing_of(file.path):
            with file.path.with_name("unpacked").open("wb") as plain:
                plain.writelines(blocks(file.path, file))
            Path(plain.name).replace(file.path)


@contextmanager
def damage_errors(place: object) -> Iterator[None]:
    """Turn a failure to read or unpack a file into an error that names it."""
    try:
        yield
    except _DAMAGE as error:
        raise damaged(place, error) from error


@contextmanager
def library_errors(place: object) -> Iterator[None]:
    """The same for a library that has no error type of its own, and warns of what is not read."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except CertifyError:
        raise
    except Exception as error:
        raise damaged(place, error) from error


def damaged(place: object, error: Exception) -> InputError:
    return InputError(
        f"{place}: the file is damaged or cut short ({quoted(error)}). Export it again."
    )


def line_offsets(path: Path, skipped: int, every: int) -> Ints | None:
    """Return the offset of every `every`-th line after the skipped ones, then the file's size.

    Return None if a carriage return alone ends a line.
    """
    found, at, lines, returns, pairs, last = [[0] * (not skipped)], 0, 0, 0, 0, b""
    for block in blocks(path, path):
        starts = at + 1 + np.flatnonzero(np.frombuffer(block, np.uint8) == ord("\n"))
        numbers = lines + 1 - skipped + np.arange(len(starts))
        found.append(starts[(numbers >= 0) & (numbers % every == 0)].tolist())
        returns += block.count(b"\r")
        pairs += block.count(b"\r\n") + (last + block[:1] == b"\r\n")
        at, lines, last = at + len(block), lines + len(starts), block[-1:]
    return np.array([*chain.from_iterable(found), at]) if returns == pairs else None


class TextFile:
    """A text file, possibly gzipped, whose encoding is known and whose size is within limits."""

    def __init__(self, file: Snapshot, stated: Encoding | None) -> None:
        self.source, self.path = file, file.path
        self.has_quotes = False
        with damage_errors(file):
            found = self._scan(stated)
        self.encoding = stated or found
        self.notes = [Notice("windows-1252")] if not stated and found == "windows-1252" else []

    def _scan(self, stated: Encoding | None) -> Encoding:
        """Return the encoding. This reads the whole file, and so checks its size."""
        content = blocks(self.path, self.source)
        first = next(content, b"")
        is_utf16 = not first[:2].isascii() and detect_encoding(first[:2]) == "utf-16"
        if b"\0" in first and not is_utf16 and stated != "utf-16":
            raise self._not_text()
        found = set()
        for block in chain([first], content):
            found.add("utf-8" if block.isascii() else detect_encoding(block))
            self.has_quotes = self.has_quotes or b'"' in block
        return "utf-16" if is_utf16 else "utf-8" if found == {"utf-8"} else "windows-1252"

    def _not_text(self) -> InputError:
        return InputError(f"{self.source}: this is not text in a known encoding. Save it as UTF-8.")

    def lines(self) -> Iterator[str]:
        """Yield the decoded lines with their line breaks, and refuse one that is too long."""
        encoding = "utf-8-sig" if self.encoding == "utf-8" else self.encoding
        with (
            damage_errors(self.source),
            io.TextIOWrapper(open_unpacked(self.path), encoding=encoding, newline="") as text,
        ):
            try:
                for number in count(1):
                    if not (line := text.readline(MAX_LINE + 1)):
                        return
                    if len(line) > MAX_LINE:
                        require_length(f"{self.source}:{number}", len(line), "this line")
                    yield line
            except UnicodeError as error:
                raise self._not_text() from error
