"""Keeps apart the segments of a requirement that must hold `within` each of them.

A cell's key lists its columns and their values. A segment stands there as one more column.
"""

import json
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from certify.dataset.binding import Dataset
from certify.dataset.segments import bind_segments
from certify.formats.segments import Division
from certify.statistics import records as evidence
from certify.statistics.streams import members
from certify.tables.base import Table
from certify.text import joined

_PREFIX = "within "
UNRECORDED = _PREFIX
"""The column of the cells whose segment is not recorded."""


class Segment(NamedTuple):
    column: str | None = None
    """None stands for all rows, where the requirement has no `within`."""
    name: str = ""

    def key(self, key: str) -> str:
        """Return the key of a cell or a group in this segment."""
        if self.column is None:
            return key
        columns, values = json.loads(key)
        return json.dumps([[self.column, *columns], ["", *values]])

    def detail(self, detail: str) -> str:
        """Return what an alarm says, with the segment."""
        return ", ".join(filter(None, [self.name and f"in {self.name}", detail]))


def segment_columns(
    within: Sequence[Division], dataset: Dataset, table: Table
) -> dict[str, pa.Array]:
    """Return each row's value for each of the divisions, as columns of a batch's records."""
    values = bind_segments(within, dataset, table).values if within else {}
    return {_PREFIX + name: own for name, (own, *_) in values.items()}


def in_parts(segment: Segment, records: pa.Table, word: str) -> Iterator[tuple[Segment, pa.Table]]:
    """Yield a segment once for each part, such as a true outcome, as if it asked about no other.

    A row whose part is not known is in each.
    """
    if segment.column == UNRECORDED:
        yield segment, records
        return
    status, parts = records["status"].cast(pa.string()), records["part"].combine_chunks()
    for part in parts.dictionary.to_pylist():
        is_other = pc.not_equal(parts.cast(pa.string()), part).fill_null(False)
        own = pc.if_else(is_other, evidence.STATUSES[evidence.NOT_APPLICABLE], status)
        name = f"{segment.name or 'the rows'} whose {word} is {part}"
        yield (
            Segment(f"{segment.column or ''}part {part}", name),
            evidence.with_column(records, "status", own),
        )


def segments(records: pa.Table) -> Iterator[tuple[Segment, pa.Table]]:
    """Yield each segment that occurs, with its records."""
    columns = [name for name in records.column_names if name.startswith(_PREFIX)]
    if not columns:
        yield Segment(), records
        return
    for key, (values, at) in members(records, columns).items():
        pairs = zip(columns, values, strict=True)
        name = joined(f"{column.removeprefix(_PREFIX)} {value}" for column, value in pairs)
        yield Segment(UNRECORDED if None in values else _PREFIX + key, name), records.take(at)
