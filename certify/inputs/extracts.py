"""Some of a table's rows as a table of their own, and as a file of the same kind."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from certify.formats.reading import Reading
from certify.inputs.tables import Table
from certify.stats.arrays import Mask


def has_rows(table: Table) -> bool:
    return any(piece.num_rows for piece in table._cells(table.columns))


class Extract(Table):
    kind = "in memory"

    def __init__(self, table: Table, chosen: Mask) -> None:
        super().__init__(table.name, table.columns)
        self.typed, self.reading = table.typed, table.reading
        self._table, self._chosen = table, chosen

    def _pieces(self, columns: list[str]) -> Iterator[pa.Table]:
        for rows in self._table.batches(columns):
            yield rows.cells.filter(self._chosen[rows.numbers])

    def save(self, folder: Path, stem: str) -> tuple[Path, Reading | None]:
        """Cells stay as they were read. Returns the file, and how to read it if it is CSV."""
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
