"""Rows that were picked from a table, in batches that are small enough for the model."""

from collections.abc import Iterator

from certify.inputs.tables import Rows


def in_batches(rows: Rows, size: int) -> Iterator[Rows]:
    for start in range(0, len(rows.numbers), size):
        yield Rows(rows.numbers[start : start + size], rows.cells.slice(start, size))
