"""Opens a table in any format, and writes some of its rows in the same format."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from certify.bounds.arrays import Mask
from certify.errors import InputError
from certify.files import digest_file, digest_listing, list_files
from certify.formats.target_settings import OTHER_TABLES, Reading
from certify.notices import Notice
from certify.tables.base import Table
from certify.tables.csv_files import CsvTable
from certify.tables.files import (
    MAX_FILES,
    damage_errors,
    is_gzipped,
    open_unpacked,
    refuse_over_limit,
)
from certify.tables.json_lines import JsonTable
from certify.tables.parquet import ParquetTable

TableSource = Path | pd.DataFrame | Table

_JSON = re.compile(rb'(\xef\xbb\xbf|\xff\xfe|\xfe\xff)?\s*(\[\s*)?\{\s*["}]')
_OTHER_PACKING = re.compile(rb"BZh[1-9]1AY|\xfd7zXZ|\x28\xb5\x2f\xfd")


def open_table(source: TableSource, reading: Reading) -> Table:
    """Open a file, a folder or a DataFrame. A file's format is told from its content."""
    if isinstance(source, Table):
        return source
    stated = reading.model_copy(update=dict.fromkeys(OTHER_TABLES))
    if isinstance(source, pd.DataFrame):
        table: Table = FrameTable(source)
    elif source.is_dir():
        table = _open_folder(source)
    else:
        digest = digest_file(source)
        table = _open_file(source, stated)
        table.sha256 = digest
    table.tidy_values(stated)
    return table


def open_other(source: TableSource, reading: Reading, key: str, names: Iterable[str]) -> Table:
    """Open a further table, such as `train_data`, with its columns spelled as `names`."""
    table = open_table(source, reading.of(key))
    table.adopt(names)
    return table


def notes_on(table: Table, key: str) -> list[Notice]:
    """Return the notes on a further table. They are complete once all its rows are read."""
    return [Notice.of(note).about(key) for note in table.notes]


def _open_folder(folder: Path) -> Table:
    names = list_files(folder)
    if len(names) > MAX_FILES:
        refuse_over_limit(
            folder, f"there are more than {MAX_FILES:,} files", "Write fewer, larger parts."
        )
    files = {name: digest_file(folder / name) for name in names}
    table = ParquetTable(folder, names)
    table.files, table.sha256 = files, digest_listing(files)
    return table


def _open_file(path: Path, stated: Reading) -> Table:
    with damage_errors(path), open_unpacked(path) as stream:
        start, packed = stream.read(1000), is_gzipped(path)
    if start.startswith(b"PAR1"):
        return ParquetTable(path)
    if start.startswith(b"PK\x03\x04") and not packed:
        from certify.tables.workbooks import WorkbookTable  # openpyxl is slow to import.

        return WorkbookTable(path, stated)
    if start.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(
            f"{path}: this is an .xls workbook, or one with a password. Save it as CSV or .xlsx."
        )
    if start.startswith(b"PK\x03\x04") or _OTHER_PACKING.match(start):
        raise InputError(f"{path}: this is packed in a way that cannot be read. Unpack it.")
    is_json = _JSON.match(start.replace(b"\0", b""))
    return JsonTable(path, stated) if is_json else CsvTable(path, stated)


class FrameTable(Table):
    kind = "in memory"

    def __init__(self, frame: pd.DataFrame) -> None:
        # A named index is a column too, as it is in a Parquet file.
        if named := [n for n in frame.index.names if isinstance(n, str) and n not in frame]:
            frame = frame.assign(**{name: frame.index.get_level_values(name) for name in named})
        super().__init__("DataFrame", [str(name) for name in frame.columns])
        self._frame = pa.table(self.arrays(frame))

    @staticmethod
    def arrays(frame: pd.DataFrame) -> dict[str, pa.Array]:
        return {str(name): _to_arrow(column) for name, column in frame.items()}

    def _pieces(self, columns: list[str]) -> Iterator[pa.Table]:
        yield self._frame.select(columns)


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


def has_rows(table: Table) -> bool:
    return any(piece.num_rows for piece in table._cells(table.columns))


class Extract(Table):
    """The chosen rows of another table."""

    kind = "in memory"

    def __init__(self, table: Table, chosen: Mask) -> None:
        super().__init__(table.name, table.columns)
        self.typed, self.reading = table.typed, table.reading
        self._table, self._chosen = table, chosen

    def _pieces(self, columns: list[str]) -> Iterator[pa.Table]:
        for rows in self._table.batches(columns):
            yield rows.cells.filter(self._chosen[rows.numbers])

    def save(self, folder: Path, stem: str) -> tuple[Path, Reading | None]:
        """Write the cells as they were read. Return the file, and how to read it if it is CSV."""
        pieces = (rows.cells for rows in self.batches())
        first = next(pieces)
        reading = None if self.typed else _as_written(self.reading or Reading())
        path = folder / f"{stem}.{'csv' if reading else 'parquet'}"
        if reading:
            options = pyarrow.csv.WriteOptions(delimiter=reading.separator)
            writer = pyarrow.csv.CSVWriter(str(path), first.schema, write_options=options)
        else:
            writer = pq.ParquetWriter(path, first.schema)
        with writer:
            writer.write_table(first)
            for piece in pieces:
                writer.write_table(piece)
        return path, reading


def _as_written(source: Reading) -> Reading:
    """The copy has a header, and every other row of it is a case."""
    return Reading(
        separator=source.separator or ",",
        decimal=source.decimal,
        encoding="utf-8",
        title_lines=0,
        units_row=False,
        footer_rows=0,
        blank_rows="keep",
    )
