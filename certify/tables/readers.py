"""Opens a table in any format, and writes some of its rows in the same format."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from certify.bounds.arrays import Mask
from certify.files import file_errors, file_state, list_files, require_file
from certify.formats.target_settings import OTHER_TABLES, Reading
from certify.notices import Notice
from certify.tables.base import Table, sliced
from certify.tables.csv_files import CsvTable
from certify.tables.files import MAX_FILES, refuse_over_limit
from certify.tables.frames import FrameTable
from certify.tables.joined import JoinedTable
from certify.tables.json_lines import JsonTable
from certify.tables.live_logs import is_unfinished, open_line
from certify.tables.parquet import ParquetTable
from certify.tables.replacements import without_personal_values
from certify.tables.sheets import SheetTable
from certify.tables.signatures import Kind, format_of
from certify.tables.snapshots import Snapshot

TableSource = Path | pd.DataFrame | Table


def open_table(source: TableSource, reading: Reading) -> Table:
    """Open a file, a folder or a DataFrame. A file's format is told from its content."""
    return source if isinstance(source, Table) else _open(source, reading, is_log=False).table


class Log(NamedTuple):
    table: Table
    is_open_ended: bool = False
    """Whether the last row has no line break yet, so that its last value may still grow."""


def open_log(source: Path | pd.DataFrame, reading: Reading) -> Log:
    """Open a table that may still be written to, without a last line that is half written."""
    return _open(source, reading, is_log=True)


def open_other(source: TableSource, reading: Reading, key: str, names: Iterable[str]) -> Table:
    """Open a further table, such as `train_data`, with its columns spelled as `names`."""
    table, names = open_table(source, reading.of(key)), list(names)
    table.require_unambiguous(names)
    table.adopt(names, optional=True)
    return table


def notes_on(table: Table, key: str) -> list[Notice]:
    """Return the notes on a further table. They are complete once all its rows are read."""
    return without_personal_values(Notice.of(note).about(key) for note in table.notes)


def _open(source: Path | pd.DataFrame, reading: Reading, *, is_log: bool) -> Log:
    stated = reading.model_copy(update=dict.fromkeys(OTHER_TABLES))
    if isinstance(source, pd.DataFrame):
        opened = Log(FrameTable(source))
    elif source.is_dir():
        opened = Log(_open_folder(source))
    else:
        opened = _open_file(source, stated, is_log)
    opened.table.tidy_values(stated)
    return opened


def _open_folder(folder: Path) -> Table:
    names = list_files(folder)
    if len(names) > MAX_FILES:
        refuse_over_limit(
            folder, f"there are more than {MAX_FILES:,} files", "Write fewer, larger parts."
        )
    return ParquetTable(folder, names)


def _open_file(path: Path, stated: Reading, is_log: bool) -> Log:
    with file_errors(path, "read it"):
        require_file(path)
        path.open("rb").close()
    if (kind := format_of(path)) == "parquet":
        return Log(ParquetTable(path))
    state, file = file_state(path), Snapshot(path)
    rest = open_line(file) if kind in ("csv", "jsonl") else b""
    is_cut = bool(rest) and (
        file.is_growing or (is_log and is_unfinished(file, stated, is_json=kind == "jsonl"))
    )
    if is_cut:
        file.drop_last(len(rest))
    table = _read(file, kind, stated)
    table.sha256, table.copied_state = file.sha256, None if is_cut else state
    table.notes += [Notice("unfinished-line")] * is_cut
    return Log(table, is_open_ended=bool(rest) and not is_cut)


def _read(file: Snapshot, kind: Kind, stated: Reading) -> Table:
    """The libraries of the rarer formats are slow to import."""
    match kind:
        case "csv":
            return CsvTable(file, stated)
        case "jsonl":
            return JsonTable(file, stated)
        case "inspect":
            from certify.tables.inspect_logs import open_inspect_log

            return open_inspect_log(file)
        case "lm-eval":
            from certify.tables.lm_eval_logs import open_lm_eval_log

            return JsonTable(file, stated) if stated.is_earlier else open_lm_eval_log(file)
        case "arrow":
            from certify.tables.arrow_files import ArrowTable

            return ArrowTable(file)
        case "r":
            from certify.tables.r_files import open_r_file

            return open_r_file(file, stated)
        case "ods":
            from certify.tables.ods_files import OdsBook

            return SheetTable(file, OdsBook, stated)
        case "xlsx":
            from certify.tables.xlsx_files import XlsxBook

            return SheetTable(file, XlsxBook, stated)
        case "xls":
            from certify.tables.xls_files import XlsBook

            return SheetTable(file, XlsBook, stated)
        case _:
            from certify.tables.statistics_files import open_statistics_file

            return open_statistics_file(file, kind, stated)


def has_rows(table: Table) -> bool:
    return any(piece.num_rows for piece in table._cells(table.columns))


class Extract(Table):
    """The chosen rows of another table, with its notes and what `replace` changed in them."""

    kind = "in memory"
    whole: Table

    def __init__(self, table: Table, chosen: Mask) -> None:
        super().__init__(table.name, table.columns)
        self.typed, self.reading = table.typed, table.reading
        self.whole, self.chosen = table, chosen
        self.notes += table.notes

    def changes(self, column: str) -> Mapping[str, str | None]:
        return self.whole.changes(self._sources[column])

    def notes_about(self, used: Iterable[str]) -> list[Notice]:
        names = list(used)
        self.whole.notes_about(names)  # It raises if one of these columns is unfit for use.
        return super().notes_about(names)

    def _pieces(self, columns: list[str]) -> Iterator[pa.Table]:
        for rows in self.whole.batches(columns):
            yield rows.cells.filter(self.chosen[rows.numbers])

    def _cells(self, columns: list[str], part: tuple[int, int] | None = None) -> Iterator[pa.Table]:
        names = {self._sources[name]: name for name in columns}
        for rows in self.whole.batches(list(names)):
            own = rows.where(self.chosen[rows.numbers])
            parts = [own.cells] if own.replaced is None else [own.cells, own.replaced]
            yield pa.table(
                [column for item in parts for column in item.columns],
                names=[names[name] for item in parts for name in item.column_names],
            )

    def save(self, folder: Path, stem: str) -> tuple[Path, Reading | None]:
        """Write the cells as they were read. Return the file, and how to read it if it is CSV.

        Joined columns are left out, since the same join gives them again.
        """
        if isinstance(self.whole, JoinedTable):
            return Extract(self.whole.first, self.chosen).save(folder, stem)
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


class Span(Extract):
    """Consecutive rows of another table."""

    def __init__(self, table: Table, start: int, stop: int) -> None:
        super().__init__(table, np.arange(stop) >= start)
        self._start, self._stop = start, stop

    def _cells(self, columns: list[str], part: tuple[int, int] | None = None) -> Iterator[pa.Table]:
        return sliced(self.whole._cells(columns), self._start, self._stop)


def _as_written(source: Reading) -> Reading:
    """The copy has a header, and every other row of it is a case."""
    return Reading(
        separator=source.separator or ",",
        quoted=source.quoted or None,
        decimal=source.decimal,
        encoding="utf-8",
        title_lines=0,
        units_row=False,
        footer_rows=0,
        blank_rows="keep",
    )
