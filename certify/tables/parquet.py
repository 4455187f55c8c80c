"""Parquet: one file, or a folder of parts with partitions such as `sex=Female/`.

Parts are read one by one, since `pyarrow.dataset` takes `zip=07/` for 7, fills a column that a part
lacks with blanks, and unpacks text before its size can be checked.
"""

import copy
import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from certify.errors import InputError
from certify.files import digest_file, digest_listing
from certify.notices import Notice
from certify.tables import files as limits
from certify.tables.arrow_types import workable
from certify.tables.base import BATCH_ROWS, COLUMNS_AT_ONCE, Table, distinct_names, sliced
from certify.tables.files import blocks, damage_errors, is_gzipped
from certify.tables.snapshots import Stamp, scratch_file
from certify.text import listed, quoted

_NOT_DATA = re.compile(r"(?i)(^|/)[._][^/=]*(/|$)|(^|/)(thumbs\.db|desktop\.ini|readme[^/]*)$")
_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_BATCH_CELLS = 8_000_000


class _Part:
    def __init__(self, path: Path, relative: str = "") -> None:
        self.path = self._plain = path
        self._stamp: Stamp | None = Stamp(path)
        pairs = (folder.partition("=") for folder in relative.split("/")[:-1])
        self.partition = {
            unquote(key): None if value == _NO_PARTITION else unquote(value)
            for key, equals, value in pairs
            if equals
        }
        with self._reading():
            self.sha256 = digest_file(path)
            if is_gzipped(path):  # Parquet is read from its end, which gzip cannot do.
                self._plain = scratch_file(self)
                with self._plain.open("wb") as plain:
                    plain.writelines(blocks(path, path))
            with pq.ParquetFile(self._plain, pre_buffer=True) as file:
                stored = file.schema_arrow
                self.names = distinct_names(stored.names)
                self._stored_names = dict(zip(self.names, stored.names, strict=True))
                self.schema = pa.schema(map(pa.Field.with_name, stored, self.names))
                self.rows, self.size = self._measure(file)
                self._coded = _coded_texts(file.metadata)
            self._check_nested()

    @contextmanager
    def _reading(self) -> Iterator[None]:
        """A file that has changed is reported as that, and not as damaged."""
        try:
            with damage_errors(self.path):
                yield
        except InputError:
            self._require_unchanged()
            raise
        self._require_unchanged()

    def _require_unchanged(self) -> None:
        if self._stamp:
            self._stamp.require_unchanged()

    def _measure(self, file: pq.ParquetFile) -> tuple[int, int]:
        metadata = file.metadata
        limits.require_columns(self.path, metadata.num_columns)
        groups = list(map(metadata.row_group, range(metadata.num_row_groups)))
        self.starts = [0, *accumulate(group.num_rows for group in groups)]
        rows = self.starts[-1]
        limits.require_rows(self.path, rows)
        if rows != metadata.num_rows:
            raise InputError(f"{self.path}: its counts of rows disagree. Export it again.")
        size = sum(group.total_byte_size for group in groups)
        limits.require_size(self.path, size)
        limits.require_ratio(self.path, size, self._plain.stat().st_size)
        _try_chunks(file)
        for group in groups:
            for chunk in map(group.column, range(group.num_columns)):
                in_lists = 8 * (chunk.num_values - group.num_rows) // max(1, _batches(group))
                limits.require_size(self.path, in_lists, limits.MAX_AT_ONCE)
        return rows, size

    def _check_nested(self) -> None:
        """Text inside lists is measured in a pass of its own, one group of rows at a time."""
        if leaves := sorted(self._coded - set(self._stored_names.values())):
            with pq.ParquetFile(self._plain, read_dictionary=leaves) as file:
                for group in range(file.num_row_groups):
                    for batch in file.iter_batches(BATCH_ROWS, [group], leaves):
                        self._check_batch(batch)

    def _check_batch(self, batch: pa.RecordBatch) -> None:
        batch.validate(full=True)
        unpacked = sum(map(self._unpacked_size, batch.columns))
        limits.require_size(self.path, unpacked, limits.MAX_AT_ONCE)

    def pieces(self, schema: pa.Schema, groups: range | None = None) -> Iterator[pa.Table]:
        """Yield the rows. Text is read as a dictionary, to check its size before unpacking it."""
        own = [name for name in schema.names if name in self.names]
        texts = [n for n in own if n in self._coded and _is_bytes(self.schema.field(n).type)]
        stored = list(dict.fromkeys(map(self._stored_names.__getitem__, own)))
        size = max(1, min(BATCH_ROWS, _BATCH_CELLS // len(schema)))
        self._require_unchanged()
        with self._reading(), pq.ParquetFile(self._plain, read_dictionary=texts) as file:
            rows = 0
            for batch in file.iter_batches(size, None if groups is None else list(groups), stored):
                self._require_unchanged()
                self._check_batch(batch)
                named = batch.rename_columns(distinct_names(batch.schema.names))
                cells = [self._column(named, field) for field in schema]
                rows += batch.num_rows
                yield pa.table(cells, names=schema.names)
        if groups is None and rows != self.rows:
            raise InputError(f"{self.path}: some of its rows cannot be read. Export it again.")

    def between(self, schema: pa.Schema, start: int, stop: int) -> Iterator[pa.Table]:
        """Yield the rows from `start` to `stop`, reading only their row groups."""
        first = bisect_right(self.starts, start) - 1
        pieces = self.pieces(schema, range(first, bisect_left(self.starts, stop)))
        return sliced(pieces, start - self.starts[first], stop - self.starts[first])

    def moved_to(self, path: Path) -> "_Part | None":
        """Return a copy that reads from `path`, or None if it reads a local unpacked file."""
        replica = copy.copy(self)
        replica.path = replica._plain = path
        replica._stamp = None  # Another machine checks the digest instead.
        return replica if self.path == self._plain else None

    def _unpacked_size(self, cells: pa.Array) -> int:
        if pa.types.is_struct(cells.type):
            return sum(map(self._unpacked_size, cells.flatten()))
        if pa.types.is_nested(cells.type):
            return self._unpacked_size(cells.values)
        if cells.type in (pa.string(), pa.large_string()):
            limits.require_length(self.path, pc.max(pc.binary_length(cells)).as_py() or 0, "a cell")
        if not pa.types.is_dictionary(cells.type) or not _is_bytes(cells.type.value_type):
            return int(cells.nbytes)
        lengths = pc.binary_length(cells.dictionary)
        if "string" in str(cells.type.value_type):
            limits.require_length(self.path, pc.max(lengths).as_py() or 0, "a cell")
        return int(pc.sum(lengths.take(cells.indices)).as_py() or 0)

    def _column(self, batch: pa.RecordBatch, field: pa.Field) -> pa.Array:
        if field.name in self.names:
            cells = batch.column(field.name)
        else:
            cells = pa.repeat(pa.scalar(self.partition[field.name], pa.string()), batch.num_rows)
        return workable(cells if cells.type == field.type else cells.cast(field.type))


class ParquetTable(Table):
    kind = "parquet"

    def __init__(self, path: Path, files: Sequence[str] | None = None) -> None:
        names = [name for name in files or () if not _NOT_DATA.search(name)]
        self._parts = [_Part(path)] if files is None else _open_parts(path, names, files)
        first = self._parts[0]
        super().__init__(
            str(path), [*first.names, *(k for k in first.partition if k not in first.names)]
        )
        if not self.columns:
            raise InputError(f"{path}: the table has no columns. Supply the test cases.")
        limits.require_rows(path, sum(part.rows for part in self._parts))
        limits.require_size(path, sum(part.size for part in self._parts))
        for part in self._parts:
            if odd := {*part.names, *part.partition} ^ set(self.columns):
                raise InputError(
                    f"{part.path}: this part and {first.path} differ in {listed(sorted(odd))}. "
                    "Give all parts the same columns."
                )
        self._types = {name: self._common_type(name) for name in self.columns}
        self.sha256 = first.sha256
        if files is not None:
            read = {name: part.sha256 for name, part in zip(names, self._parts, strict=True)}
            self.files = {name: read.get(name) or digest_file(path / name) for name in files}
            self.sha256 = digest_listing(self.files)
        if skipped := [name for name in files or () if _NOT_DATA.search(name)]:
            self.notes.append(Notice("skipped-files", count=len(skipped), names=skipped))

    def _common_type(self, name: str) -> pa.DataType:
        kinds = {part.schema.field(name).type: part for part in self._parts if name in part.names}
        if not kinds:
            return _partition_type([part.partition for part in self._parts], name)
        if len(self._parts) == 1:
            return next(iter(kinds))
        plain = [kind.value_type if pa.types.is_dictionary(kind) else kind for kind in kinds]
        try:
            schemas = [pa.schema({name: kind}) for kind in plain]
            return pa.unify_schemas(schemas, promote_options="permissive").field(0).type
        except pa.ArrowException as error:
            where = " and ".join(f"{kind} in {part.path}" for kind, part in kinds.items())
            raise InputError(
                f"{self.name}: column {quoted(name)} is {where}. Give it one type in all parts."
            ) from error

    def _pieces(self, columns: list[str]) -> Iterator[pa.Table]:
        schema, size = pa.schema({name: self._types[name] for name in columns}), 0
        for part in self._parts:
            for piece in part.pieces(schema):
                limits.require_size(self.name, size := size + piece.nbytes)
                yield piece

    def shared(self) -> tuple[Table, dict[Path, str]] | None:
        parts = [part.moved_to(part.path.absolute()) for part in self._parts]
        if not (all(parts) and self.sha256):
            return None
        replica, root = copy.copy(self), Path(self.name).absolute()
        replica._parts = [part for part in parts if part]
        return replica, {root / name: digest for name, digest in self.files.items()} or {
            root: self.sha256
        }

    def _part(self, columns: list[str], start: int, stop: int) -> Iterator[pa.Table]:
        schema, at = pa.schema({name: self._types[name] for name in columns}), 0
        for part in self._parts:
            if (low := max(0, start - at)) < (high := min(part.rows, stop - at)):
                yield from part.between(schema, low, high)
            at += part.rows


def _open_parts(folder: Path, names: list[str], files: Sequence[str]) -> list[_Part]:
    if any(re.search(r"(^|/)(_delta_log|\.hoodie|_temporary)/", name) for name in files):
        raise InputError(
            f"{folder}: this holds a log of changes or an unfinished write, so its files need not "
            "be its rows. Export the table as plain Parquet."
        )
    if not names:
        raise InputError(f"{folder}: this folder holds no Parquet files. Name the table's file.")
    for name in names:
        with damage_errors(folder / name), (folder / name).open("rb") as file:
            if file.read(4) != b"PAR1":
                raise InputError(
                    f"{folder / name}: this is no Parquet file, and a folder is read only as the "
                    "parts of one Parquet table. Move it away, or name one file."
                )
    return [_Part(folder / name, name) for name in names]


def _partition_type(partitions: Sequence[Mapping[str, str | None]], name: str) -> pa.DataType:
    """A folder's name has no type. Codes such as `07` stay text."""
    values = [value for partition in partitions if (value := partition[name]) is not None]
    kinds = {
        r"0|-?[1-9]\d{0,14}": pa.int64(),
        r"-?(0|[1-9]\d{0,14})(\.\d+)?": pa.float64(),
        "[Tt]rue|[Ff]alse": pa.bool_(),
    }
    for pattern, kind in kinds.items():
        if all(re.fullmatch(pattern, value, re.ASCII) for value in values):
            return kind
    return pa.string()


def _try_chunks(file: pq.ParquetFile) -> None:
    """Arrow ends the process if Python asks about a damaged chunk, but raises if it reads one.

    With `pre_buffer`, starting to read looks at the description of every chunk.
    """
    groups, count = range(file.num_row_groups), file.metadata.num_columns
    is_flat = not any(map(pa.types.is_nested, file.schema_arrow.types))
    step = COLUMNS_AT_ONCE if is_flat else count  # The chunks that are tried are held in memory.
    for at in range(0, count, step or 1):
        next(file.reader.iter_batches(1, groups, list(range(count)[at : at + step])), None)


def _coded_texts(metadata: pq.FileMetaData) -> set[str]:
    """Return the columns of text that Arrow can read as a dictionary."""
    encodings: defaultdict[str, str] = defaultdict(str)
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        for index, column in enumerate(metadata.schema):
            if column.physical_type == "BYTE_ARRAY":
                encodings[column.path] += " ".join(group.column(index).encodings)
    return {path for path, used in encodings.items() if "DICT" in used and "DELTA" not in used}


def _batches(group: pq.RowGroupMetaData) -> int:
    return int(group.num_rows // BATCH_ROWS)


def _is_bytes(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())
