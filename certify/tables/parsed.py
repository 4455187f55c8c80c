"""Keeps the cells of a file that is slow to parse, so that it is parsed once.

A small table stays in memory. A larger one goes to a private temporary file, from which any of its
columns can be read without the others.
"""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from certify.bounds.arrays import Ints
from certify.files import file_errors
from certify.tables.snapshots import scratch_file

HELD_BYTES = 16 << 20

_ACTION = "keep the table's cells in this temporary folder"


class _Store:
    """Pieces with the same columns: the earlier ones in a file, and the last in memory.

    The file has a message for each column of a piece. In Arrow's own file format, reading one
    column takes the longer, the more others there are.
    """

    def __init__(self) -> None:
        self._path: Path | None = None
        self._schemas: list[pa.Schema] = []
        self._offsets: list[Ints] = []
        """For each piece in the file, where each column starts, and where the last one ends."""
        self._held: list[pa.Table] = []

    def fill(self, pieces: Iterable[pa.Table]) -> Iterator[pa.Table]:
        """Yield the pieces, and keep them."""
        size = 0
        for piece in pieces:
            yield piece
            self._held.append(piece)
            if (size := size + piece.get_total_buffer_size()) >= HELD_BYTES:
                self._write(pa.concat_tables(self._held))
                self._held, size = [], 0
        self._held = [pa.concat_tables(self._held).combine_chunks()] if self._held else []
        pa.default_memory_pool().release_unused()  # What the parser read ahead.

    def _write(self, piece: pa.Table) -> None:
        if self._path is None:
            self._path = scratch_file(self)
            self._schemas = [pa.schema([field]) for field in piece.schema]
        with file_errors(Path("TMPDIR"), _ACTION), self._path.open("ab") as file:
            offsets = [file.tell()]
            for cells, schema in zip(piece.columns, self._schemas, strict=True):
                batch = pa.record_batch([cells.combine_chunks()], schema=schema)
                offsets.append(offsets[-1] + file.write(batch.serialize()))
        self._offsets.append(np.array(offsets))

    def read(self, places: list[int]) -> Iterator[pa.Table]:
        """Yield the columns at these places."""
        if self._path:
            schema = pa.schema([self._schemas[at].field(0) for at in places])
            with file_errors(Path("TMPDIR"), _ACTION), pa.OSFile(str(self._path)) as file:
                for offsets in self._offsets:
                    cells = [self._column(file, offsets, at) for at in places]
                    yield pa.table(cells, schema=schema)
        for piece in self._held:
            yield piece.select(places)

    def _column(self, file: pa.OSFile, offsets: Ints, at: int) -> pa.Array:
        file.seek(int(offsets[at]))
        message = file.read_buffer(int(offsets[at + 1] - offsets[at]))
        return pa.ipc.read_record_batch(message, self._schemas[at]).column(0)


class Parsed:
    """Gives a table's cells from its file until a pass has reached the end, and then from that."""

    def __init__(self, columns: Iterable[str]) -> None:
        self._places = {name: at for at, name in enumerate(columns)}
        self._store: _Store | None = None

    def __reduce__(self) -> tuple[type["Parsed"], tuple[list[str]]]:
        """The cells stay with this process."""
        return Parsed, (list(self._places),)

    def pieces(
        self, columns: list[str], parse: Callable[[], Iterable[pa.Table]]
    ) -> Iterator[pa.Table]:
        """Yield these columns. `parse` yields all of them."""
        places = [self._places[name] for name in columns]
        if self._store:
            yield from self._store.read(places)
            return
        store = _Store()
        for piece in store.fill(parse()):
            yield piece.select(places)
        self._store = store
