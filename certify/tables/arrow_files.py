"""Arrow's own files, also known as Feather. They are read one record batch at a time."""

from collections.abc import Iterator

import pyarrow as pa

from certify.errors import InputError
from certify.tables import files as limits
from certify.tables.arrow_types import workable
from certify.tables.base import Table, distinct_names
from certify.tables.snapshots import Snapshot


class ArrowTable(Table):
    kind = "arrow"

    def __init__(self, file: Snapshot) -> None:
        limits.unpack(file)
        self._file = file
        with limits.library_errors(file), pa.OSFile(str(file.path)) as source:
            names = _reader(source).schema.names
        if not names:
            raise InputError(f"{file}: the table has no columns. Supply the test cases.")
        super().__init__(str(file), distinct_names(names))
        self._places = {name: at for at, name in enumerate(self.columns)}

    def _pieces(self, columns: list[str]) -> Iterator[pa.Table]:
        with limits.damage_errors(self.name), pa.OSFile(str(self._file.path)) as source:
            batches, size = _reader(source), 0
            if isinstance(batches, pa.ipc.RecordBatchFileReader):
                batches = map(batches.get_batch, range(batches.num_record_batches))
            for batch in batches:
                limits.require_size(self.name, size := size + batch.get_total_buffer_size())
                cells = [batch.column(self._places[name]) for name in columns]
                for column in cells:
                    column.validate(full=True)
                yield pa.table(list(map(workable, cells)), names=columns)


def _reader(source: pa.NativeFile) -> pa.ipc.RecordBatchFileReader | pa.RecordBatchReader:
    is_file = source.read(6) == b"ARROW1"
    source.seek(0)
    return pa.ipc.open_file(source) if is_file else pa.ipc.open_stream(source)
