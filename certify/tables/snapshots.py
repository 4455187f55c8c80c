"""One fixed state of a file that another program may be writing.

Each pass over a table must see the rows whose digest is recorded. So most files are copied first.
Parquet cannot grow and may be huge, so it is read in place under a `Stamp`.
"""

import hashlib
import os
import weakref
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import BinaryIO

from certify.errors import InputError
from certify.files import digest_file, file_errors, require_file, scratch_folder

_BLOCK_BYTES = 1 << 20


def scratch_file(owner: object) -> Path:
    """Return a private path for a copy, which is removed along with its owner."""
    stack = ExitStack()
    with file_errors(Path("TMPDIR"), "write in this temporary folder"):
        folder = stack.enter_context(scratch_folder())
    weakref.finalize(owner, stack.close)
    return folder / "table"


def changed(path: Path) -> InputError:
    return InputError(
        f"{path}: the file changed while it was being read. Try again, or give a copy of it."
    )


class Stamp:
    """Tells whether a file is still as it was when this was made."""

    def __init__(self, path: Path) -> None:
        with file_errors(path, "read it"):
            require_file(path)
            self._path, self._was = path, _state(path.stat())

    def require_unchanged(self) -> None:
        with suppress(OSError):
            if _state(self._path.stat()) == self._was:
                return
        raise changed(self._path)


def _state(status: os.stat_result) -> tuple[int, int, int]:
    return status.st_ino, status.st_size, status.st_mtime_ns


class Snapshot:
    """A private copy of a file, at `path`. In messages it has the name of its `origin`."""

    def __init__(self, origin: Path) -> None:
        self.origin, self.path = origin, scratch_file(self)
        with file_errors(origin, "read it"):
            require_file(origin)
            file = origin.open("rb", buffering=0)
        action = "copy it to the temporary folder, which TMPDIR names"
        with file, file_errors(origin, action), self.path.open("wb") as copy:
            before = os.fstat(file.fileno())
            self.sha256 = self._digest(file, before.st_size, copy.write)
            after = os.fstat(file.fileno())
            # Rows that were added meanwhile do no harm, as long as the earlier ones are the same.
            if (
                _state(before) != _state(after)
                and self._digest(file, before.st_size, len) != self.sha256
            ):
                raise changed(origin)
        self.size, self.is_growing = before.st_size, after.st_size > before.st_size

    def __str__(self) -> str:
        return str(self.origin)

    def _digest(self, file: BinaryIO, size: int, take: Callable[[bytes], int]) -> str:
        """Return the digest of the first `size` bytes, and pass them to `take`."""
        digest = hashlib.sha256()
        file.seek(0)
        with ThreadPoolExecutor(1) as pool:  # Hashing takes about as long as copying.
            while size:
                if not (block := file.read(min(size, _BLOCK_BYTES))):
                    raise changed(self.origin)
                hashing = pool.submit(digest.update, block)
                take(block)
                hashing.result()
                size -= len(block)
        return digest.hexdigest()

    def tail(self, most: int) -> bytes:
        with self.path.open("rb") as file:
            file.seek(max(0, self.size - most))
            return file.read()

    def drop_last(self, count: int) -> None:
        """Go back to the state before the last `count` bytes were written."""
        self.size -= count
        os.truncate(self.path, self.size)
        self.sha256 = digest_file(self.path)
