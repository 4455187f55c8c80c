"""Arrow's own files, also known as Feather. They are read one record batch at a time."""

from collections.abc import Iterator
from contextlib import ExitStack
from threading import Lock

import pandas as pd
import pyarrow as pa

from certify.errors import InputError
from certify.tables import files as limits
from certify.tables.arrow_types import workable
from certify.tables.base import Table, as_text, distinct_names
from certify.tables.snapshots import Snapshot

_REGISTRY_LOCK = Lock()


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
                cells = [_column(batch, self._places[name]) for name in columns]
                yield pa.table(cells, names=columns)


def _reader(source: pa.NativeFile) -> pa.ipc.RecordBatchFileReader | pa.RecordBatchReader:
    """Arrow misreads a Categorical of Periods or Intervals for as long as it knows those types."""
    ranges = pd.period_range("2000", periods=1, freq="D"), pd.interval_range(0, 1)
    kinds = [pa.array(values.array).type for values in ranges]
    with _REGISTRY_LOCK, ExitStack() as registry:
        for kind in kinds:
            pa.unregister_extension_type(kind.extension_name)
            registry.callback(pa.register_extension_type, kind)
        reader = _open(source)
    is_misread = any(pa.types.is_dictionary(f.type) and _pandas_type(f) for f in reader.schema)
    return reader if is_misread else _open(source)


def _pandas_type(field: pa.Field) -> bytes | None:
    name = (field.metadata or {}).get(b"ARROW:extension:name")
    return name if name in (b"pandas.period", b"pandas.interval") else None


def _column(batch: pa.RecordBatch, at: int) -> pa.Array:
    cells = batch.column(at)
    cells.validate(full=True)
    if _pandas_type(batch.schema.field(at)) == b"pandas.period":
        return as_text(cells).cast(pa.binary())  # Its ordinals must not pass for quantities.
    return workable(cells)


def _open(source: pa.NativeFile) -> pa.ipc.RecordBatchFileReader | pa.RecordBatchReader:
    source.seek(0)
    is_file = source.read(6) == b"ARROW1"
    source.seek(0)
    return pa.ipc.open_file(source) if is_file else pa.ipc.open_stream(source)
