"""Opens a table, whatever its format. The formats that carry their own types are read here."""

import shutil
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from certify.errors import InputError
from certify.files import digest_file
from certify.formats.reading import Reading
from certify.inputs.compression import is_gzipped, open_unpacked
from certify.inputs.csv_tables import CsvTable
from certify.inputs.tables import BATCH_ROWS, Table
from certify.text import quoted

TableSource = Path | pd.DataFrame | Table


def open_table(source: TableSource, reading: Reading) -> Table:
    if isinstance(source, Table):
        return source
    if isinstance(source, pd.DataFrame):
        return FrameTable(source)
    digest = digest_file(source)
    with _damage(source), open_unpacked(source) as stream:
        magic = stream.read(4)
    if magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        raise InputError(f"{source}: this is a workbook or a zip file. Save it as CSV or Parquet.")
    table = ParquetTable(source) if magic == b"PAR1" else CsvTable(source, reading)
    table.sha256 = digest
    return table


@contextmanager
def _damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, zlib.error, UnicodeError, pa.ArrowException) as error:
        raise InputError(
            f"{path}: the file is damaged or cut short ({quoted(error)}). Export it again."
        ) from error


class ParquetTable(Table):
    kind = "parquet"

    def __init__(self, path: Path) -> None:
        self._path = self._plain = path
        with _damage(path):
            if is_gzipped(path):  # Parquet is read from its end, which gzip cannot do.
                self._scratch = tempfile.TemporaryDirectory()
                self._plain = Path(self._scratch.name) / "data.parquet"
                with open_unpacked(path) as packed, self._plain.open("wb") as plain:
                    shutil.copyfileobj(packed, plain)
            super().__init__(str(path), pq.read_schema(self._plain).names)

    def _pieces(self, columns: list[str]) -> Iterator[pa.Table]:
        with _damage(self._path), pq.ParquetFile(self._plain) as file:
            for batch in file.iter_batches(BATCH_ROWS, columns=columns):
                batch.validate(full=True)
                yield pa.Table.from_batches([batch]).replace_schema_metadata().select(columns)


class FrameTable(Table):
    kind = "in memory"

    def __init__(self, frame: pd.DataFrame) -> None:
        super().__init__("DataFrame", [str(name) for name in frame.columns])
        self._cells = pa.table({str(name): _to_arrow(column) for name, column in frame.items()})

    def _pieces(self, columns: list[str]) -> Iterator[pa.Table]:
        yield self._cells.select(columns)


def _to_arrow(column: "pd.Series[Any]") -> pa.Array:
    try:
        cells = pa.array(column, from_pandas=True)
        if (
            not isinstance(column.dtype, pd.CategoricalDtype)
            or column.cat.categories.dtype != "interval"
        ):
            return cells
    except (pa.ArrowException, OverflowError):
        pass  # It mixes types, such as numbers and text.
    return pa.array(
        column.astype(object).map(str, na_action="ignore"), pa.string(), from_pandas=True
    )
