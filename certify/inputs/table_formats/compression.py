"""Gzipped files, told by their content rather than their name."""

import gzip
import shutil
import tempfile
import weakref
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, cast

import pyarrow as pa

from certify.errors import InputError
from certify.inputs.table_limits import require_ratio, require_size
from certify.text import quoted

_BLOCK_BYTES = 4 << 20


def is_gzipped(path: Path) -> bool:
    with path.open("rb") as stream:
        return stream.read(2) == b"\x1f\x8b"


def open_unpacked(path: Path) -> BinaryIO:
    return cast(BinaryIO, gzip.open(path)) if is_gzipped(path) else path.open("rb")


def blocks(path: Path) -> Iterator[bytes]:
    """The file's content, for as long as it stays within the limits."""
    unpacked = 0
    with path.open("rb") as file:
        stream = gzip.open(file) if is_gzipped(path) else file  # noqa: SIM115
        while block := stream.read(_BLOCK_BYTES):
            unpacked += len(block)
            require_size(path, unpacked)
            require_ratio(path, unpacked, file.tell())
            yield block


def scratch_file(owner: object) -> Path:
    """A private place for an unpacked copy, which goes when its owner does."""
    folder = tempfile.mkdtemp(prefix="certify-")
    weakref.finalize(owner, shutil.rmtree, folder, ignore_errors=True)
    return Path(folder) / "table"


@contextmanager
def damage(place: object) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, LookupError, zlib.error, UnicodeError, pa.ArrowException) as error:
        raise damaged(place, error) from error


def damaged(place: object, error: Exception) -> InputError:
    return InputError(
        f"{place}: the file is damaged or cut short ({quoted(error)}). Export it again."
    )
