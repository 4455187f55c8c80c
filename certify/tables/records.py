"""The rows of a text file or a sheet as lists of texts, and what the first cases look like."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from certify.bounds.arrays import Ints
from certify.tables.files import MAX_LINE
from certify.tables.notation import is_number
from certify.tables.spelling import MARKERS

Record = Sequence[str]
Line = tuple[int, list[str]]
"""A record, with the number of the line on which it starts."""

_HEAD_RECORDS = 100
_MIN_CATEGORY_ROWS = 10
_COMMON_ROWS = 3


def filled(record: Record) -> list[str]:
    """Return the record's cells that are not blank, without their spaces."""
    return [cell.strip() for cell in record if cell.strip()]


def column_of(records: Sequence[Record], index: int) -> list[str]:
    """Return a column's cells, without those that stand for no value."""
    cells = (record[index].strip() for record in records if index < len(record))
    return [cell for cell in cells if cell and cell not in MARKERS and cell != "?"]


def holds_numbers(cells: Sequence[str]) -> bool:
    return bool(cells) and sum(map(is_number, cells)) >= 0.9 * len(cells)


def head_of(records: Iterator[Line], title_lines: int | None) -> list[Line]:
    """Return the first records that are not blank, below any title that the target states."""
    head: list[Line] = []
    size = 0
    for line, record in records:
        if line > (title_lines or 0) and filled(record):
            head.append((line, record))
            size += sum(map(len, record)) + len(record)
            if len(head) == _HEAD_RECORDS or (size > MAX_LINE // 8 and len(head) > 4):
                break
    return head


def records_at(cells: pa.Table, rows: Sequence[int] | Ints) -> list[list[str]]:
    if not len(rows):
        return []
    columns = cells.take(np.asarray(rows, dtype=int)).columns
    return list(map(list, zip(*(column.to_pylist() for column in columns), strict=True)))


def without(cells: pa.Table, rows: Ints) -> pa.Table:
    return cells.filter(~np.isin(np.arange(cells.num_rows), rows)) if len(rows) else cells


def find_words(
    cells: pa.ChunkedArray, test: Callable[[pa.Array], pa.Array], *, are_letters: bool = True
) -> Ints:
    """Return the indices of the cells that pass a test for certain words, testing few of them.

    `are_letters` says that each word begins with one, as `#` and `2nd` do not.
    """
    if 2 * len(pc.unique(cells[:_HEAD_RECORDS])) < _HEAD_RECORDS:
        distinct = pc.unique(cells)
        found = distinct.filter(test(distinct))
        return np.flatnonzero(pc.is_in(cells, found).to_numpy() if len(found) else [])
    ends = pc.min_max(cells).as_py()
    # No cell starts with a letter, a space or a quote.
    if are_letters and ends["min"] >= "#" and ends["max"] < "A":
        return np.zeros(0, dtype=int)
    return np.flatnonzero(test(cells).to_numpy())


class Sample:
    """Some of a table's cases, against which a doubtful row is held."""

    def __init__(self, cases: Sequence[Record]) -> None:
        self.width = max(map(len, cases), default=0)
        columns = [column_of(cases, at) for at in range(self.width)]
        self._values = list(map(set, columns))
        self._counts = list(map(Counter, columns))
        self.numeric = {at for at, cells in enumerate(columns) if holds_numbers(cells)}
        self.categorical = {
            at
            for at, cells in enumerate(columns)
            if len(cells) >= max(_MIN_CATEGORY_ROWS, 3 * len(self._values[at]))
        } - self.numeric

    def values(self, column: int) -> set[str]:
        return self._values[column] if column < self.width else set()

    def common(self, column: int) -> set[str]:
        """Return the values that recur, which those of a small table's footer do not."""
        counts = self._counts[column].items() if column < self.width else ()
        return {value for value, rows in counts if rows >= _COMMON_ROWS}

    def is_coded(self, column: int) -> bool:
        """Return whether most of the column's cells hold a value that recurs."""
        rows = sum(self._counts[column][value] for value in self.common(column))
        return rows >= _MIN_CATEGORY_ROWS and rows >= 0.8 * self._counts[column].total()

    def agreeing(self, record: Record) -> set[int]:
        """Return the columns where the record has a known value, or a number among numbers."""
        return {
            at
            for at, cell in enumerate(record)
            if cell.strip() in self.values(at) or (at in self.numeric and is_number(cell))
        }

    def words_over_numbers(self, record: Record) -> set[int]:
        """Return the columns of numbers in which the record has some other value."""
        return {at for at in self.numeric if column_of([record], at) and not is_number(record[at])}

    def could_be_case(self, record: Record) -> bool:
        """Where the cases have no numbers, it is enough to fill most of their columns."""
        is_filled = 2 * len(filled(record)) > self.width
        return bool(self.agreeing(record)) or (not self.numeric and is_filled)
