"""What each column holds, found in one pass over the whole table.

Types are never guessed batch by batch, so a row is read the same whatever rows come with it.
"""

import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from certify.bounds.arrays import Floats, Ints
from certify.cores import in_order, usable_cores
from certify.errors import InputError
from certify.tables.bare_numbers import BareNumbers, bare_numbers
from certify.tables.base import BATCH_ROWS, Rows, Table, all_match, in_groups, is_text, plain
from certify.tables.base import as_text as as_text
from certify.tables.joined import READ_UNDER_JOIN
from certify.tables.notation import DateSpelling, Notation
from certify.tables.precision import Precision
from certify.tables.spelling import MARKERS, NUMBER, TRUTH, code_key, plain_number, twin_numbers
from certify.text import quoted

MAX_VALUES = 10_000

_FIRST = 100
"""So many numbers mostly settle a notation, and spare the others the search for marks."""
_HUGE = 2**40
"""From here on, neighboring whole numbers can be taken for each other."""
_INTEGER = r"^-?[0-9]{1,15}$"
_ABSENT = pa.array(["", *sorted(MARKERS)])


@dataclass
class Column:
    """What one pass over the table found out about a column's values."""

    name: str
    table: str
    kind: Literal["empty", "number", "boolean", "text", "other"] = "empty"
    counts: Counter[str] | None = field(default_factory=Counter)
    """Rows for each spelling that is not blank; None once there are more than `MAX_VALUES`."""
    low: float = np.inf
    high: float = -np.inf
    fractions: bool = False
    integers: bool = True
    """Whether every cell is written as a whole number."""
    codes: bool = False
    """Whether some numbers have leading zeros, as postal codes do."""
    is_written: bool = False
    """Whether the file has its cells as text, whatever they stand for."""
    has_spaces: bool = False
    """Whether some text that is not blank has spaces around it."""
    first_text: tuple[int, str] | None = None
    """The row and the value that first showed this to be no column of numbers."""
    mixed: bool = False
    """Whether it is text although it began as, or largely holds, numbers."""
    notation: Notation = field(default_factory=Notation)
    precision: Precision = field(default_factory=Precision)
    dates: DateSpelling = field(default_factory=DateSpelling)
    doubt: str | None = None
    """Why its numbers cannot be read with certainty."""
    rising: int = 0
    """How many numbers were seen, as long as each was higher than all before it."""

    def numbers_the_rows(self, rows: int) -> bool:
        """Return whether each row has a higher whole number than the last, and none is huge."""
        is_whole = self.kind == "number" and not self.fractions and not self.doubt
        return is_whole and self.rising == rows and max(-self.low, self.high) < _HUGE

    def encode(self, cells: pa.Table) -> tuple[Ints, list[str | None]]:
        """Return each row's index into the distinct spellings, and those. Blank is None."""
        encoded = pc.dictionary_encode(as_text(cells[self.name]), null_encoding="encode")
        texts = [text if text and text.strip() else None for text in encoded.dictionary.to_pylist()]
        return encoded.indices.to_numpy().astype(np.int64), texts

    def translate(self, cells: pa.Table, meaning: Callable[[str], float | None]) -> Floats:
        """Return `meaning` of each row's value; NaN where it is blank or means nothing."""
        indices, texts = self.encode(cells)
        return np.array([text and meaning(text) for text in texts], dtype=float)[indices]

    @cached_property
    def twins(self) -> frozenset[str]:
        """The numbers that it spells in ways that are different codes, such as `1.1` and `1.10`."""
        texts = [text.strip() for text in self.counts or ()]
        is_marked = self.kind == "number" and not self.doubt
        return twin_numbers(map(self.notation.plain_text, texts) if is_marked else texts)

    def tidy(self, text: str, twins: Collection[str] = ()) -> str:
        """Return a spelling without its spaces, and a number in its one plain form.

        The column's own twins keep their spelling, and so do those given.
        """
        text = text.strip()
        if self.kind != "number" or self.codes or self.doubt:
            return text
        text = self.notation.plain_text(text)
        number = plain_number(text)
        if number in self.twins or number in twins:
            return code_key(text)
        if "." in number and not self.precision.is_exact and re.fullmatch(NUMBER, number):
            return plain_number(str(self.precision.meant(np.array([float(number)]))[0]))
        return number

    def meaning(self, text: str) -> object:
        """Return the number or the truth value that a text spells, or else the text."""
        if self.kind == "boolean" and (truth := TRUTH.get(text.strip().lower())):
            return truth == "1"
        plain = self.notation.plain_text(text.strip()) if self.kind == "number" else text.strip()
        if not re.fullmatch(NUMBER, plain):
            return text
        return int(plain) if re.match(_INTEGER, plain) else float(plain)

    def numbers(self, cells: pa.Table) -> Floats:
        """Return the numbers that the cells' writer meant, with NaN for those that are blank."""
        return self.precision.meant(self.stored(cells))

    def stored(self, cells: pa.Table) -> Floats:
        """Return the numbers with all the digits that the file has, as a model gets them in use."""
        values = plain(cells[self.name])
        if is_text(values):
            if self.kind == "number" and self.notation.is_plain and (bare := bare_numbers(values)):
                return bare.numbers
            values = pc.utf8_trim_whitespace(values)
            values = pc.if_else(pc.is_in(values, _ABSENT), None, values)
            if self.kind == "boolean":
                values = pc.equal(pc.utf8_lower(values), "true")
            else:
                values = self.notation.plain(values)
        floats = pc.cast(values, pa.float64(), safe=False)
        return np.array(floats.to_numpy(zero_copy_only=False), dtype=float)

    def require_certain(self) -> None:
        """Raise if the column's numbers could be read in two ways."""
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

    def _observe(self, rows: Rows, typed: bool, tallies: list[pa.StructArray]) -> None:
        """Take in some rows. `tallies` holds the counts that are not yet in `counts`."""
        values = distinct = plain(rows.cells[self.name])
        is_opaque = isinstance(values.type, pa.BaseExtensionType) or "binary" in str(values.type)
        if is_opaque or pa.types.is_nested(values.type):
            self.kind, self.counts = "other", None
            return
        if self.counts is not None:
            tallies.append(tally := pc.value_counts(values))
            distinct = tally.field("values")
            if len(tally) > MAX_VALUES:
                self.counts = None
            if self.counts is None or sum(map(len, tallies)) > 4 * MAX_VALUES:
                self._count(tallies)
        if is_text(values):
            self.is_written = self.precision.is_written = True
            if self.kind != "text" and not self._observe_bare(distinct, typed):
                self._observe_text(values, distinct, int(rows.numbers[0]), typed)
            if self.kind == "text" and not self.has_spaces:
                self.has_spaces = _has_spaces(distinct)
            if self.kind == "text" or self.dates.stated:
                self.dates.observe(distinct)
        elif pa.types.is_boolean(values.type):
            self.kind = "boolean"
        elif any(
            test(values.type)
            for test in (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
        ):
            if pa.types.is_floating(values.type):
                is_half = pa.types.is_float16(rows.cells[self.name].type)
                self.precision.declared = 16 if is_half else values.type.bit_width
            self._observe_numbers(self.stored(pa.table([distinct], [self.name])))
        elif not pa.types.is_null(values.type):
            self.kind = "other"
            self.dates.observe(values)

    def _count(self, tallies: list[pa.StructArray]) -> None:
        """Move the tallies into `counts`."""
        if self.counts is not None and tallies:
            texts = pa.concat_arrays([as_text(tally.field("values")) for tally in tallies])
            found = pc.dictionary_encode(texts, null_encoding="encode")
            rows = np.concatenate([tally.field("counts").to_numpy() for tally in tallies])
            sums = np.bincount(found.indices.to_numpy(), rows).astype(np.int64).tolist()
            pairs = zip(found.dictionary.to_numpy(zero_copy_only=False), sums, strict=True)
            self.counts.update({text: count for text, count in pairs if text and text.strip()})
            if len(self.counts) > MAX_VALUES:
                self.counts = None
        tallies.clear()

    def _observe_bare(self, values: pa.Array, typed: bool) -> bool:
        """Do what `_observe_text` would, if all are bare numbers. Return whether they are."""
        if self.kind not in ("empty", "number") or not self.notation.is_plain:
            return False
        bare = bare_numbers(values)
        if bare is None or (bare.longest > 15 and self.integers and not bare.has_point):
            return False
        is_filled = ~np.isnan(bare.numbers)
        self.integers &= bool(is_filled.all()) and not bare.has_point
        self.codes |= bare.has_leading_zero
        for part in (values[:_FIRST], values):
            if not self._knows_notation(bare, typed):
                self.notation.observe(part.filter(is_filled[: len(part)]), typed)
        self._observe_numbers(bare.numbers)
        return True

    def _knows_notation(self, bare: BareNumbers, typed: bool) -> bool:
        """Whether these numbers can show nothing new about the marks."""
        is_settled = typed or not bare.has_point or "," in self.notation.ruled_out
        return is_settled and self.notation.bare is not None

    def _observe_text(self, values: pa.Array, distinct: pa.Array, start: int, typed: bool) -> None:
        distinct = pc.utf8_trim_whitespace(pc.unique(distinct).fill_null(""))
        present = distinct.filter(pc.invert(pc.is_in(distinct, _ABSENT)))
        self.integers &= all_match(distinct, _INTEGER)
        if not len(present):
            return
        if self.kind != "number" and all_match(present, f"(?i)^({'|'.join(TRUTH)})$"):
            self.kind = "boolean"
            return
        if self.integers:
            self.notation.observe_bare(present)
        others = present[:0] if self.integers else self.notation.observe(present, typed)
        if len(others) or self.kind == "boolean":
            value = (others if len(others) else present)[0]
            row = start + pc.index(pc.utf8_trim_whitespace(values), value).as_py()
            self.mixed = self.kind == "number" or 4 * len(others) < 3 * len(present)
            self.kind, self.first_text = "text", (row, value.as_py())
            return
        self.codes |= pc.any(pc.match_substring_regex(present, r"^0[0-9]")).as_py()
        self.kind = "number"
        if self.notation.is_plain:
            self._observe_numbers(pc.cast(present, pa.float64()).to_numpy())

    def _observe_numbers(self, numbers: Floats) -> None:
        self.kind = "number"
        numbers = numbers[np.isfinite(numbers)]
        rises = (numbers[:1] > self.high).all() and (numbers[1:] > numbers[:-1]).all()
        self.rising = self.rising + len(numbers) if rises else 0
        self.low = float(numbers.min(initial=self.low))
        self.high = float(numbers.max(initial=self.high))
        self.fractions |= bool((numbers != np.floor(numbers)).any())
        self.precision.observe(numbers)


def _has_spaces(texts: pa.Array) -> bool:
    trimmed = pc.binary_length(pc.utf8_trim_whitespace(texts))
    shortened = pc.and_(pc.less(trimmed, pc.binary_length(texts)), pc.greater(trimmed, 0))
    return bool(pc.any(shortened).as_py())


def profile(table: Table) -> tuple[dict[str, Column], int]:
    """Return every column's description and the number of rows, and fix the columns' names."""
    table.adopt(table.columns)
    origins = {name: table.origin(name) for name in table.columns}
    columns = {
        name: Column(name, table.name if its is table else f"{table.name}, joined with {its.name}")
        for name, its in origins.items()
    }
    files = list(dict.fromkeys(origins.values()))
    for file in files:
        for name, spelling in file.stated.dates.items():
            if (found := table.find(name)) and origins[found] is file:
                columns[found].dates = DateSpelling(spelling)
    # Replacements are noted in the order in which their columns are read.
    changed = [name for name in columns if table.changes(name)]
    first, *others = in_groups([name for name in columns if name not in changed]) or [[]]
    observe = partial(_observe, table, columns, origins)
    count = observe([*changed, *first], in_threads=True)
    list(in_order(observe, others, usable_cores() if count >= BATCH_ROWS else 1))
    numeric = [column for column in columns.values() if column.kind == "number"]
    for file in (file for file in files if not file.typed):
        _settle_marks(file, [column for column in numeric if origins[column.name] is file])
    for column in numeric:
        if column.doubt and origins[column.name] is not table:
            column.doubt += f" {READ_UNDER_JOIN}"
    _measure_again(table, [c for c in columns.values() if c.kind == "number"])
    return columns, count


def _observe(
    table: Table,
    columns: Mapping[str, Column],
    origins: Mapping[str, Table],
    names: Sequence[str],
    in_threads: bool = False,
) -> int:
    """Take in all rows of some columns, and return their number."""
    count, tallies = 0, {name: list[pa.StructArray]() for name in names}

    def observe(rows: Rows, name: str) -> None:
        columns[name]._observe(rows, origins[name].typed, tallies[name])

    for rows in table.batches(names):
        count += len(rows.numbers)
        threads = usable_cores() if in_threads and len(rows.numbers) == BATCH_ROWS else 1
        list(in_order(partial(observe, rows), names, threads))
    for name in names:
        columns[name]._count(tallies[name])
    return count


def _measure_again(table: Table, numeric: list[Column]) -> None:
    """The range of numbers with marks in them can be told only once those are settled."""
    marked = [c for c in numeric if not c.notation.is_plain and not c.doubt]
    for column in marked:
        column.low, column.high, column.fractions = np.inf, -np.inf, False
        column.integers, column.precision, column.rising = True, Precision(is_written=True), 0
    for rows in table.batches([column.name for column in marked]) if marked else ():
        for column in marked:
            column._observe_numbers(column.stored(rows.cells))
            texts = pc.utf8_trim_whitespace(as_text(rows.cells[column.name]))
            column.integers &= all_match(column.notation.plain(texts), _INTEGER)


def _settle_marks(table: Table, numeric: list[Column]) -> None:
    """Another column can show that a mark is decimal, but never that it separates thousands."""
    reading = table.stated
    sure = {column.notation.sure for column in numeric} - {None}
    usual = min(sure, key=str) if len(sure) == 1 else None
    if not sure and (table.reading or reading).separator in (",", None):
        usual = "."
    for column in numeric:
        column.doubt = column.notation.settle(reading.decimal_mark, usual)
        if len(column.notation.ruled_out) == 2:
            column.kind = "text"
    grouping = {column.notation.thousands for column in numeric if not column.doubt} - {None}
    table.record(
        decimal=reading.decimal_mark or usual,
        thousands=reading.thousands or (grouping.pop() if len(grouping) == 1 else None),
    )
