"""Keeps the cells of a file that is slow to parse, so that it is parsed once.

A small table stays in memory. A larger one goes to a private temporary file, from which any of its
columns can be read without the others.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path

import pyarrow as pa

from certify.files import file_errors
from certify.tables.snapshots import scratch_file

HELD_BYTES = 16 << 20

_ACTION = "keep the table's cells in this temporary folder"


class _Store:
    """Pieces with the same columns: the earlier ones in a file, and the last in memory."""

    def __init__(self) -> None:
        self._path: Path | None = None
        self._held: list[pa.Table] = []

    def fill(self, pieces: Iterable[pa.Table]) -> Iterator[pa.Table]:
        """Yield the pieces, and keep them."""
        writer, size = None, 0
        with ExitStack() as stack:
            for piece in pieces:
                yield piece
                self._held.append(piece)
                if (size := size + piece.get_total_buffer_size()) < HELD_BYTES:
                    continue
                with file_errors(Path("TMPDIR"), _ACTION):
                    if writer is None:
                        self._path = scratch_file(self)
                        file = stack.enter_context(pa.OSFile(str(self._path), "wb"))
                        buffered = pa.BufferedOutputStream(file, 1 << 20)
                        writer = pa.ipc.new_file(buffered, piece.schema)
                    writer.write_table(pa.concat_tables(self._held).combine_chunks())
                self._held, size = [], 0
            if writer is not None:
                with file_errors(Path("TMPDIR"), _ACTION):
                    writer.close()
                    buffered.close()
        self._held = [pa.concat_tables(self._held).combine_chunks()] if self._held else []
        pa.default_memory_pool().release_unused()  # What the parser read ahead.

    def read(self, places: list[int]) -> Iterator[pa.Table]:
        """Yield the columns at these places, which must rise."""
        if self._path:
            options = pa.ipc.IpcReadOptions(included_fields=places, use_threads=False)
            with file_errors(Path("TMPDIR"), _ACTION), pa.OSFile(str(self._path)) as file:
                reader = pa.ipc.open_file(file, options=options)
                for at in range(reader.num_record_batches):
                    # Arrow reserves room for all columns, which only a copy lets go of.
                    cells = [pa.concat_arrays([own]) for own in reader.get_batch(at).columns]
                    yield pa.table(cells, schema=reader.schema)
        for piece in self._held:
            yield piece.select(places)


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
            for piece in self._store.read(sorted(set(places))):
                yield piece.select(columns)
            return
        store = _Store()
        for piece in store.fill(parse()):
            yield piece.select(places)
        self._store = store
