"""Evidence: one record for each row of the data, with all that a finding is derived from."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from certify.bounds.arrays import Floats, Mask
from certify.errors import InputError
from certify.files import require_file
from certify.statistics.codes import is_among, replaced
from certify.tables.base import BATCH_ROWS
from certify.text import quoted

STATUSES = ("scored", "failed", "unlabelled", "not_applicable", "excluded")
SCORED, FAILED, UNLABELLED, NOT_APPLICABLE, EXCLUDED = range(5)
EACH = "score."
PART_STATUS = "status."
CHANGES, BEFORE, AFTER = "changes.", "before.", "after."
"""With a part's name, the columns of its counterexamples: what was changed, and the predictions."""
NO_GROUP = "no_group"
"""The status of a row in a part that it may not belong to, since a column is blank."""
NO_UNIT, DUPLICATE, IN_TRAINING = FLAGS = ("no_unit", "duplicate", "in_training")
"""Columns that are present only if they are true for some row."""
WEIGHT, UNIT, UNIT_WEIGHT, PERIOD = "weight", "unit", "unit_weight", "period"
"""Columns that are present only if the target has the key: the row's sampling weight, the number of
its unit, the mean weight of all that unit's rows, and the rank of its time."""
CHANCE = "chance"
"""Present if people gave the true outcomes: the probability with which the row was to be drawn."""
REPLY_STATE, ANSWER = "reply_state", "answer"
"""For a language model: whether a row's replies are complete, and the answer in its own."""

NO_RECORDS = pa.table(
    {
        "row": pa.array([], pa.int64()),
        "status": pa.array([], pa.string()),
        "score": pa.array([], pa.float64()),
    }
)


class BadEvidence(InputError):
    """An evidence file is not what an assessment writes."""


def evidence_name(requirement: str) -> str:
    return f"evidence/{requirement}.parquet"


def group_column(attribute: str) -> str:
    return f"group.{attribute}"


def finer_column(attribute: str, level: int) -> str:
    """Return the name of the column with the groups that bands or replacements merge."""
    return f"finer{level}.{attribute}"


def numbers(values: Floats) -> pa.Array:
    return pa.array(values, pa.float64(), mask=np.isnan(values))


def names(indices: Floats, known: Sequence[str]) -> pa.Array:
    blank = np.isnan(indices)
    codes = pa.array(np.where(blank, 0, indices).astype(np.int32), mask=blank)
    return pa.DictionaryArray.from_arrays(codes, pa.array(known, pa.string()))


def has_status(records: pa.Table, status: int) -> Mask:
    return is_among(records["status"], [STATUSES[status]])


def scores(records: pa.Table) -> Floats:
    return np.asarray(records["score"].to_numpy(), dtype=float)


def each(records: pa.Table) -> Iterator[tuple[str, Floats]]:
    """Yield each part's name and its scores, with NaN for the rows that are not in it."""
    for name in records.column_names:
        if name.startswith(EACH):
            yield name.removeprefix(EACH), np.asarray(records[name].to_numpy(), dtype=float)


def part_status(records: pa.Table, part: str) -> pa.ChunkedArray:
    """Return a row's status in one part.

    It is the row's own, unless the part needs other things of it.
    """
    own = PART_STATUS + part
    return records[own if own in records.column_names else "status"]


def flagged(records: pa.Table, flag: str) -> Mask:
    """Return the rows in use that have one of the `FLAGS`."""
    if flag not in records.column_names:
        return np.zeros(len(records), dtype=bool)
    flags = np.asarray(records[flag].fill_null(False).to_numpy(), dtype=bool)
    return np.asarray(flags & ~has_status(records, EXCLUDED))


def with_column(records: pa.Table, name: str, values: pa.ChunkedArray) -> pa.Table:
    return records.set_column(records.column_names.index(name), name, values)


def status_columns(records: pa.Table) -> list[str]:
    return ["status", *(name for name in records.column_names if name.startswith(PART_STATUS))]


def without(records: pa.Table, rows: Mask) -> pa.Table:
    """Return the same records, with these rows excluded."""
    for name in status_columns(records) if rows.any() else ():
        records = with_column(records, name, replaced(records[name], rows, STATUSES[EXCLUDED]))
    return records


def would_count(records: pa.Table) -> pa.ChunkedArray:
    """Return whether the statistic counts a row that it asks about; null if that is unknown."""
    return (
        records["counted"] if "counted" in records.column_names else pc.equal(records["score"], 1)
    )


def counted(records: pa.Table) -> Mask:
    """Return the scored rows that the statistic counts."""
    flags = np.asarray(would_count(records).fill_null(False).to_numpy(), dtype=bool)
    return np.asarray(flags & has_status(records, SCORED))


def asked(records: pa.Table) -> Mask:
    """Return the rows that the spec asks about, whether or not the model answered."""
    return has_status(records, SCORED) | has_status(records, FAILED)


def unknown(records: pa.Table) -> Mask:
    """Return the rows that the spec may ask about, and that lack a prediction or a true outcome."""
    return has_status(records, FAILED) | has_status(records, UNLABELLED)


def successes(records: pa.Table, better: str) -> Floats:
    """Return 1 for a row that went well, 0 for one that did not or failed, and else NaN."""
    well = has_status(records, SCORED) & (counted(records) == (better == "higher"))
    return np.where(asked(records), well, np.nan)


class RecordWriter:
    """Appends to each requirement's file. A file counts only once `close` has been called.

    Records are written in groups of one size, so the bytes do not depend on how they were batched.
    """

    def __init__(self, run: Path) -> None:
        self._run = run
        self._writers: dict[str, Any] = {}
        self._held: dict[str, pa.Table] = {}
        (run / "evidence").mkdir(exist_ok=True)

    def append(self, requirement: str, records: pa.Table) -> None:
        if requirement not in self._writers:
            self._writers[requirement] = pq.ParquetWriter(
                self._run / evidence_name(requirement),
                records.schema,
                compression="zstd",
                use_dictionary=[name for name in records.column_names if name != "row"],
                column_encoding={"row": "DELTA_BINARY_PACKED"},
                write_statistics=False,
                store_schema=False,
            )
        held = pa.concat_tables([self._held.get(requirement, records[:0]), records])
        while len(held) >= BATCH_ROWS:
            self._writers[requirement].write_table(held[:BATCH_ROWS].combine_chunks())
            held = held[BATCH_ROWS:]
        self._held[requirement] = held

    def discard(self, requirement: str) -> None:
        """Leave a file with no records, as a requirement that could not be measured has."""
        if requirement in self._writers:
            self._writers.pop(requirement).close()
            del self._held[requirement]
        self.append(requirement, NO_RECORDS)

    def close(self) -> None:
        with ExitStack() as closing:
            for writer in self._writers.values():
                closing.callback(writer.close)
            for requirement, held in self._held.items():
                if len(held):
                    self._writers[requirement].write_table(held.combine_chunks())


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, KeyError, UnicodeError, pa.ArrowException) as error:
        raise BadEvidence(f"{path}: this is not readable evidence ({quoted(error)}).") from error


_CODED = pa.dictionary(pa.int32(), pa.string())
_TYPES: Mapping[str, Sequence[pa.DataType]] = {
    "row": [pa.int64()],
    "score": [pa.float64()],
    "severity": [pa.float64()],
    "counted": [pa.bool_()],
    "turn": [pa.int64()],
    "risk": [pa.float64()],
    "probability": [pa.float64()],
    "asked": [pa.bool_()],
    "look": [pa.int64()],
    "priority": [pa.float64()],
    **{name: [pa.float64()] for name in (WEIGHT, UNIT_WEIGHT, CHANCE)},
    **{name: [pa.int64()] for name in (UNIT, PERIOD)},
    **{flag: [pa.bool_()] for flag in FLAGS},
    "prediction": [pa.float64(), pa.string()],
    "label": [pa.float64(), pa.string()],
}


def read_records(
    path: Path,
    rows: int,
    *,
    checked: bool = False,
    coded: bool = False,
    columns: Collection[str] | None = None,
) -> Iterator[pa.Table]:
    """Yield the records in batches of one fixed size, checked to cover each row exactly once.

    Their values are checked too, unless the caller has `checked` them in an earlier pass. It may
    then ask for only some `columns`, of which it gets those that exist. With `coded`, statuses,
    groups and classes come as dictionary arrays.
    """
    require_file(path)
    start = 0
    with reading(path), _open(path) as file:
        present = file.schema_arrow.names
        if len(set(present)) < len(present):
            raise BadEvidence(f"{path}: a column occurs twice.")
        wanted = columns and [name for name in present if name == "row" or name in columns]
        for batch in _in_one_size(file.iter_batches(BATCH_ROWS, columns=wanted)):
            records = plain(batch, coded)
            if not np.array_equal(records["row"].to_numpy(), np.arange(start, start + len(batch))):
                raise BadEvidence(f"{path}: rows are missing or out of order after row {start}.")
            if not checked:
                _check(records, path)
            start += len(batch)
            yield records
    if start != rows:
        raise BadEvidence(f"{path}: it has {start:,} rows, but the data has {rows:,}.")


def _open(path: Path) -> pq.ParquetFile:
    """All readers decode alike, so that a replay compares the very values that a finding counts."""
    metadata = pq.read_metadata(path)
    few = [at for at, name in enumerate(metadata.schema.names) if _has_few_values(name)]
    return pq.ParquetFile(path, metadata=metadata, read_dictionary=few)


def _has_few_values(column: str) -> bool:
    is_named = column in ("status", "part", "prediction", "label")
    return is_named or column.startswith((PART_STATUS, group_column("")))


def _in_one_size(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    """Arrow cuts a batch in pieces wherever a dictionary changes."""
    pieces, size = [], 0
    for batch in batches:
        for column in batch.columns:
            if pa.types.is_dictionary(column.type):
                column.validate(full=True)
        pieces.append(batch)
        if (size := size + len(batch)) >= BATCH_ROWS:
            held = pa.Table.from_batches(pieces)
            yield held[:BATCH_ROWS].combine_chunks()
            pieces, size = held[BATCH_ROWS:].to_batches(), size - BATCH_ROWS
    if size:
        yield pa.Table.from_batches(pieces).combine_chunks()


def kind_of(column: str) -> str:
    """Return the name of the plain column that a part's column is like, or else its own."""
    if column.startswith((BEFORE, AFTER)):
        return "prediction"
    return "score" if column.startswith(EACH) else column


def plain(records: pa.Table, coded: bool = False) -> pa.Table:
    """Return the records in the usual types, since another program may have stored others."""
    columns = {}
    for name, values in zip(records.column_names, records.columns, strict=True):
        allowed = _TYPES.get(kind_of(name), [pa.string()])
        is_kept = values.type in allowed or (
            coded and values.type == _CODED and _has_few_values(name)
        )
        columns[name] = values if is_kept else values.cast(allowed[-1])
    return pa.table(columns)


def _check(records: pa.Table, path: Path) -> None:
    if not is_among(records["status"], STATUSES).all():
        raise BadEvidence(f"{path}: a row has an unknown status.")
    for name in status_columns(records)[1:]:
        known = is_among(records[name], [*STATUSES, NO_GROUP])
        if not (known | has_status(records, EXCLUDED)).all():
            raise BadEvidence(f"{path}: a row has an unknown status in a part.")
    values = scores(records)
    valid = np.isfinite(values) if "counted" in records.column_names else np.isin(values, (0, 1))
    if (has_status(records, SCORED) & ~valid).any():
        raise BadEvidence(f"{path}: a scored row has no valid score.")
