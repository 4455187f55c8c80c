"""What each column holds, found in one pass over the whole table.

Types are never guessed batch by batch, so a row is read the same whatever rows come with it.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from certify.errors import InputError
from certify.inputs.spelling import MARKERS, NUMBER, TRUTH, plain_number
from certify.inputs.tables import Rows, Table
from certify.stats.arrays import Floats, Ints
from certify.text import quoted

MOST_VALUES = 10_000

_ABSENT = pa.array(["", *sorted(MARKERS)])
_POINT_NUMBER = f"^({NUMBER}|[-+]?[iI]nf(inity)?)$"
_COMMA_NUMBER = "^" + NUMBER.replace(r"\.", ",") + "$"


@dataclass
class Column:
    name: str
    table: str
    kind: Literal["empty", "number", "boolean", "text", "other"] = "empty"
    counts: Counter[str] | None = field(default_factory=Counter)
    """Rows for each spelling that is not blank; None once there are more than `MOST_VALUES`."""
    low: float = np.inf
    high: float = -np.inf
    fractions: bool = False
    integers: bool = True
    """Whether every cell is written as a whole number."""
    codes: bool = False
    """Whether some numbers have leading zeros, as postal codes do."""
    first_text: tuple[int, str] | None = None
    """The row and the value that first showed this to be no column of numbers."""
    marks: dict[str, str] = field(default_factory=dict)
    """For each decimal mark that occurs, a value that has it."""
    sure_marks: set[str] = field(default_factory=set)
    """The marks that occur in a value where they cannot separate thousands."""
    doubt: str | None = None
    """Why its numbers cannot be read with certainty."""

    def encode(self, cells: pa.Table) -> tuple[Ints, list[str | None]]:
        """The distinct spellings in these rows, and each row's index into them. Blank is None."""
        encoded = pc.dictionary_encode(as_text(cells[self.name]), null_encoding="encode")
        texts = [text if text and text.strip() else None for text in encoded.dictionary.to_pylist()]
        return encoded.indices.to_numpy().astype(np.int64), texts

    def translate(self, cells: pa.Table, meaning: Callable[[str], float | None]) -> Floats:
        """Each row's value through `meaning`; NaN where it is blank or means nothing."""
        indices, texts = self.encode(cells)
        return np.array([text and meaning(text) for text in texts], dtype=float)[indices]

    def tidy(self, text: str) -> str:
        """A spelling without its spaces, and a number in its one plain form."""
        text = text.strip()
        if self.kind == "number" and not self.codes:
            return plain_number(text.replace(",", "."))
        return text

    def numbers(self, cells: pa.Table) -> Floats:
        values = _plain(cells[self.name])
        if _is_text(values):
            values = pc.utf8_trim_whitespace(values)
            values = pc.if_else(pc.is_in(values, _ABSENT), None, values)
            if self.kind == "boolean":
                values = pc.equal(pc.utf8_lower(values), "true")
            elif "," in self.marks:
                values = pc.replace_substring(values, ",", ".")
        floats = pc.cast(values, pa.float64(), safe=False)
        return np.array(floats.to_numpy(zero_copy_only=False), dtype=float)

    def require_certain(self) -> None:
        if self.doubt:
            raise InputError(f"{self.table}: column {quoted(self.name)} {self.doubt}")

    def require_numbers(self, purpose: str) -> None:
        self.require_certain()
        if self.kind in ("text", "other"):
            row, value = self.first_text or (0, "something else")
            raise InputError(
                f"{self.table}: column {quoted(self.name)} must hold numbers {purpose}, but row "
                f"{row} (from 0) holds {quoted(value)}. Correct it, or leave it blank."
            )

    def _observe(self, rows: Rows, commas: bool) -> None:
        values = _plain(rows.cells[self.name])
        if pa.types.is_nested(values.type) or "binary" in str(values.type):
            self.kind, self.counts = "other", None
            return
        if self.counts is not None:
            tally = pc.value_counts(values)
            if len(tally) <= MOST_VALUES:
                texts = as_text(tally.field("values")).to_pylist()
                for text, count in zip(texts, tally.field("counts").to_pylist(), strict=True):
                    if text and text.strip():
                        self.counts[text] += count
            if max(len(tally), len(self.counts)) > MOST_VALUES:
                self.counts = None
        if _is_text(values):
            if self.kind != "text":
                self._observe_text(values, int(rows.numbers[0]), commas)
        elif pa.types.is_boolean(values.type):
            self.kind = "boolean"
        elif any(
            test(values.type)
            for test in (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
        ):
            self._observe_numbers(self.numbers(rows.cells))
        elif not pa.types.is_null(values.type):
            self.kind = "other"

    def _observe_text(self, values: pa.Array, start: int, commas: bool) -> None:
        distinct = pc.utf8_trim_whitespace(pc.unique(values).fill_null(""))
        present = distinct.filter(pc.invert(pc.is_in(distinct, _ABSENT)))
        self.integers &= _all(distinct, r"^-?[0-9]{1,15}$")
        if not len(present):
            return
        if self.kind != "number" and _all(present, f"(?i)^({'|'.join(TRUTH)})$"):
            self.kind = "boolean"
            return
        pattern = f"{_POINT_NUMBER}|{_COMMA_NUMBER}" if commas else _POINT_NUMBER
        others = present.filter(pc.invert(pc.match_substring_regex(present, pattern)))
        if len(others) or self.kind == "boolean":
            value = (others if len(others) else present)[0]
            row = start + pc.index(pc.utf8_trim_whitespace(values), value).as_py()
            self.kind, self.first_text = "text", (row, value.as_py())
            return
        self.codes |= pc.any(pc.match_substring_regex(present, r"^0[0-9]")).as_py()
        for mark in ".," if commas else "":
            marked = present.filter(pc.match_substring(present, mark))
            if len(marked):
                self.marks.setdefault(mark, marked[0].as_py())
                if not _all(marked, rf"^[-+]?[1-9][0-9]{{0,2}}[{mark}][0-9]{{3}}$"):
                    self.sure_marks.add(mark)
        self._observe_numbers(
            pc.cast(pc.replace_substring(present, ",", "."), pa.float64()).to_numpy()
        )

    def _observe_numbers(self, numbers: Floats) -> None:
        self.kind = "number"
        numbers = numbers[np.isfinite(numbers)]
        self.low = float(numbers.min(initial=self.low))
        self.high = float(numbers.max(initial=self.high))
        self.fractions |= bool((numbers % 1).any())


def profile(table: Table) -> tuple[dict[str, Column], int]:
    """Every column's description, and the number of rows."""
    reading = table.reading
    commas = reading is not None and (reading.separator != "," or reading.decimal == ",")
    columns = {name: Column(name, table.name) for name in table.columns}
    count = 0
    for rows in table.batches():
        count += len(rows.numbers)
        for column in columns.values():
            column._observe(rows, commas)
    if reading is not None:
        numeric = [column for column in columns.values() if column.kind == "number"]
        sure = {mark for column in numeric for mark in column.sure_marks}
        decimal: str | None = reading.decimal or (min(sure) if len(sure) == 1 else None)
        for column in numeric:
            column.doubt = _doubt(column, decimal, stated=reading.decimal is not None)
        table.reading = reading.model_copy(update={"decimal": decimal if commas else "."})
    return columns, count


def _doubt(column: Column, decimal: str | None, stated: bool) -> str | None:
    for mark, value in column.marks.items():
        alone = len(column.marks) == 1 and mark in column.sure_marks and not stated
        if mark != decimal and not alone:
            fix = "Remove thousands separators, and use one decimal mark."
            if decimal is None:
                fix = f'If it is the decimal mark, add read: {{decimal: "{mark}"}} to the target.'
            return f'holds {quoted(value)}, where "{mark}" could mean two things. {fix}'
    return None


def as_text(cells: pa.Array | pa.ChunkedArray) -> pa.Array:
    values = _plain(cells)
    if pa.types.is_boolean(values.type):
        return pc.if_else(values, "True", "False")
    if pa.types.is_floating(values.type):
        values = pc.if_else(pc.is_nan(values), None, values)
    try:
        return pc.cast(values, pa.string())
    except pa.ArrowException:
        return pa.array([None if v is None else str(v) for v in values.to_pylist()], pa.string())


def _plain(cells: pa.Array | pa.ChunkedArray) -> pa.Array:
    values = cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    if pa.types.is_float16(values.type):
        return values.cast(pa.float32())
    return values.cast(pa.string()) if _is_text(values) else values


def _is_text(values: pa.Array) -> bool:
    return values.type in (pa.string(), pa.large_string(), pa.string_view())


def _all(values: pa.Array, pattern: str) -> bool:
    return bool(pc.all(pc.match_substring_regex(values, pattern)).as_py())
