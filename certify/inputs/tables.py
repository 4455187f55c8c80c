"""A table is a source of batches that can be read more than once. It need not fit in memory."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from certify.errors import InputError, SettingError
from certify.formats.reading import Reading
from certify.stats.arrays import Ints, Mask
from certify.text import listed, quoted, suggestion

BATCH_ROWS = 32_768


class Rows(NamedTuple):
    """Some of a table's rows, as the file holds them, with their numbers from 0."""

    numbers: Ints
    cells: pa.Table

    def where(self, mask: Mask) -> "Rows":
        return self if mask.all() else Rows(self.numbers[mask], self.cells.filter(mask))


class Table(ABC):
    """A reader writes `_pieces`. This base checks the header and evens out the batches."""

    kind: str
    typed = True
    """False where every cell is text, so that a column's type has to be worked out."""
    reading: Reading | None = None
    sha256: str | None = None

    def __init__(self, name: str, columns: Sequence[str]) -> None:
        self.name = name
        self.columns = list(columns)
        self.notes: list[str] = []
        self.files: dict[str, str] = {}
        seen = set()
        for column in columns:
            if column in seen:
                raise InputError(
                    f"{name}: the column name {quoted(column)} occurs twice in the header. "
                    "Rename or remove one."
                )
            seen.add(column)

    @abstractmethod
    def _pieces(self, columns: list[str]) -> Iterator[pa.Table]: ...

    def batches(self, columns: Sequence[str] = (), size: int = BATCH_ROWS) -> Iterator[Rows]:
        start = 0
        held = None
        for piece in self._pieces(list(dict.fromkeys(columns)) or self.columns):
            held = piece if held is None else pa.concat_tables([held, piece])
            while held.num_rows >= size:
                yield Rows(np.arange(start, start + size), held.slice(0, size).combine_chunks())
                start, held = start + size, held.slice(size)
        if held is not None and held.num_rows:
            yield Rows(np.arange(start, start + held.num_rows), held.combine_chunks())
        elif not start:
            raise InputError(f"{self.name}: the table has no rows. Supply the test cases.")

    def pick(self, numbers: Ints, columns: Sequence[str] = ()) -> Rows:
        """These rows, in the table's order."""
        parts = []
        for rows in self.batches(columns):
            parts.append(rows.where(np.isin(rows.numbers, numbers)))
            if rows.numbers[-1] >= numbers.max(initial=0):
                break
        cells = pa.concat_tables([part.cells for part in parts]).combine_chunks()
        return Rows(np.concatenate([part.numbers for part in parts]), cells)

    def require(self, column: str, *keys: str | int) -> None:
        """Raise, pointing at the setting under `keys`, unless the table has this column."""
        if column not in self.columns:
            hint = suggestion(column, self.columns) or f" It has {listed(self.columns, 20)}."
            raise SettingError(f"{self.name} has no column {quoted(column)}.{hint}", *keys)
