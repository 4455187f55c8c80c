"""Gzipped files, told by their content rather than their name."""

import gzip
from pathlib import Path
from typing import BinaryIO, cast


def is_gzipped(path: Path) -> bool:
    with path.open("rb") as stream:
        return stream.read(2) == b"\x1f\x8b"


def open_unpacked(path: Path) -> BinaryIO:
    return cast(BinaryIO, gzip.open(path)) if is_gzipped(path) else path.open("rb")
