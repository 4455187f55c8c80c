"""Finds a table's header and its row of units, and the header's repeats in joined files."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from certify.bounds.arrays import Ints
from certify.tables.footers import Certainty, could_be_footer
from certify.tables.notation import is_decorated, is_number
from certify.tables.records import Record, Sample, column_of, filled, find_words, holds_numbers

_DASHES = ("-", "–", "—")
_UNIT = re.compile(
    r"(?i)[%$€£¥#]|\(.*\)|\[.*\]|(in )?(usd|eur|gbp|chf|jpy|[kmµ]?g|lbs?|[kcm]m|ml|years?|yrs?"
    r"|months?|weeks?|days?|hours?|hrs?|min|sec|ms|°[cf]|percent|count|points|mmhg)(/\w+)?"
)
_AROUND_NAMES = ' \t\u00a0"\ufeff'
"""A byte order mark before a quote keeps the reader from removing that."""
_MIN_ROWS_OF_PROOF = 20


def _key(cell: str) -> str:
    return cell.strip(_AROUND_NAMES).lower()


def _keys(record: Record) -> list[str]:
    return sorted(filter(None, map(_key, record)))


def _recurs(record: Record, below: Sequence[Record]) -> bool:
    return any(cell.strip() in column_of(below, at) for at, cell in enumerate(record))


def _others(record: Record, below: Sequence[Record]) -> list[Record]:
    """Return the records below, except those that repeat this one in any order."""
    keys = _keys(record)
    return [other for other in below if _keys(other) != keys]


def first_full(records: Sequence[Record]) -> int:
    """Return the index of the first record that has the table's width and fills most of it."""
    width = Counter(map(len, records[::-1])).most_common(1)[0][0]
    used = max(len(filled(record)) for record in records if len(record) == width)
    return next(
        (
            index
            for index, record in enumerate(records)
            if len(record) in (width, used) and 2 * len(filled(record)) > used
        ),
        0,
    )


def find_header(records: Sequence[Record]) -> int:
    """Return the header's index among records that are not blank. In doubt, it is the first."""
    if not (index := first_full(records)):
        return 0
    record, below = records[index], _others(records[index], records[index + 1 :])
    if _is_a_table(records[:index], [record, *below]):
        return 0
    is_data = _recurs(record, below) or any(map(is_number, record))
    if below and (not is_data or _heads(record, below)):
        return index
    above = records[index - 1]  # It may be a header with many blank names.
    is_header = len(above) == len(record) and len(filled(above)) > 1 and _heads(above, below)
    return index - 1 if is_header else 0


def _is_a_table(above: Sequence[Record], table: Sequence[Record]) -> bool:
    """Return whether these are no titles, but a part of the table with fewer or more columns."""
    rows = [_keys(record) for record in above if len(filled(record)) > 1]
    names = set(_keys(table[0]))
    values = {_key(cell) for record in table[1:] for cell in filled(record)}
    has_header = any(2 * len(names.intersection(row)) > len(row) for row in rows[:-1])
    return has_header or sum(2 * len(values.intersection(row)) >= len(row) for row in rows) > 2


def _heads(record: Record, below: Sequence[Record]) -> bool:
    """Return whether it is plainly a header, even if some of its names are numbers."""
    sample = Sample(below)
    if 2 * len(sample.words_over_numbers(record)) > len(sample.numeric):
        return not sample.agreeing(record) - sample.numeric
    if len(below) < _MIN_ROWS_OF_PROOF or sample.agreeing(record) - sample.numeric:
        return False
    # A case with a new value in each of these columns is far less likely than a header.
    return any(
        column_of([record], at) and min(Counter(column_of(below, at)).values()) > 4
        for at in sample.categorical
    )


def lacks_header(first: Record, below: Sequence[Record]) -> bool:
    """Return whether numbers head all columns of numbers, other than pandas' 0, 1, 2."""
    names = [
        cell
        for index in range(len(first))
        for cell in column_of([first], index)
        if holds_numbers(column_of(below[:20], index))
    ]
    counted = [cell for cell in filled(first) if is_number(cell)]
    is_count = counted == list(map(str, range(len(counted))))
    if not names or not all(map(is_number, names)):
        return False
    # Such a count is a case if its other cells are values of their columns.
    words = ["" if is_number(cell) else cell for cell in first]
    if is_count:
        return _recurs(words, _others(first, below))
    return not _heads(first, below)


def is_rule(record: Record) -> bool:
    """Return whether it is a line of dashes, such as a database prints below the header."""
    return bool(re.fullmatch(r"(?=.*([-=])\1\1)[-=+:| ]+", " ".join(record)))


def is_units(record: Record, below: Sequence[Record]) -> Certainty:
    """Return whether the record holds the units of the columns below it."""
    cells = {at: cell.strip() for at, cell in enumerate(record) if column_of([record], at)}
    if any(map(is_number, cells.values())) or _recurs(record, below):
        return "no"
    over_numbers = {at for at in cells if holds_numbers(column_of(below, at))}
    if not over_numbers or (len(over_numbers) <= 2 and _is_prose_among_prose(cells, below)):
        return "no"
    only_there = all(at in over_numbers or cell in _DASHES for at, cell in cells.items())
    units = [cell for cell in filled(record) if cell not in _DASHES]
    all_units = all(_UNIT.fullmatch(cell) and not is_decorated(cell) for cell in units)
    return "yes" if only_there and units and all_units else "unsure"


def _is_prose_among_prose(cells: Mapping[int, str], below: Sequence[Record]) -> bool:
    """Whether it has a sentence where every row has one, as a prompt with a word for its answer."""

    def is_prose(text: str) -> bool:
        return len(text.split(maxsplit=2)) > 2

    return any(
        is_prose(cell) and sum(map(is_prose, set(column_of(below, at)))) >= 0.9 * len(below)
        for at, cell in cells.items()
    )


def _is_heading(record: Record) -> bool:
    cells = filled(record)
    return len(record) > len(cells) == 1 and not is_number(cells[0])


class Header:
    """Tells a repeat of the header from a case whose values happen to be the columns' names."""

    def __init__(self, names: Record, below: Sequence[Record]) -> None:
        self._keys = list(map(_key, names))
        self._words = {key for key in self._keys if key and not is_number(key)}
        others = [record for record in below if not self.has_same_names(record)]
        rows = [
            record
            for record in others
            if len(record) >= len(names)
            and not (could_be_footer(record, by_words=True) or _is_heading(record))
        ]
        rough = Sample(rows)
        cases = [record for record in rows if not self._is_like(record, rough)]
        self.sample = rough if len(cases) == len(rows) else Sample(cases)
        values = {_key(cell) for record in cases for cell in record}
        self._telling = self._words - values
        """The names that no case has as a value."""
        self._over_numbers = self.sample.words_over_numbers(names)
        if len(self._words) < 2 and not self._over_numbers:
            self._telling = set()

    def could_be_case(self, name_is_value: bool) -> bool:
        """Return whether a row of the names could be a case, as `male,smoker` could."""
        varies = any(len(self.sample.values(at)) > 1 for at in range(len(self._keys)))
        is_telling = self._telling == self._words and varies and not name_is_value
        return not (self._over_numbers or is_telling)

    def has_same_names(self, record: Record) -> bool:
        return bool(self._words) and _keys(record) == _keys(self._keys)

    def _is_like(self, record: Record, sample: Sample) -> bool:
        shared = len(self._words & set(map(_key, record)))
        if not shared or 2 * shared < len(self._words) or any(map(is_number, record)):
            return False
        return shared > max(1, len(self._words) / 2) or bool(sample.words_over_numbers(record))

    def has_other_names(self, record: Record) -> bool:
        """Return whether it is the header of a table with only some of these columns."""
        return self._is_like(record, self.sample) and not self.sample.agreeing(record)

    def order(self, record: Record) -> tuple[int, ...] | None:
        """Return where each column is in a record with the same names, if any has moved."""
        keys = list(map(_key, record))
        if keys == self._keys:
            return None
        ours, theirs = (np.argsort(names, kind="stable") for names in (self._keys, keys))
        return tuple(theirs[np.argsort(ours)].tolist())

    def candidates(self, cells: pa.Table) -> Ints:
        """Return the rows that have a name in one of the first named columns."""
        found = np.zeros(cells.num_rows, dtype=bool)
        names = pa.array(sorted(self._telling), pa.string())
        are_letters = all(name[0].isalpha() for name in self._telling)

        def are_names(texts: pa.Array) -> pa.Array:
            return pc.is_in(pc.utf8_lower(pc.utf8_trim(texts, _AROUND_NAMES)), names)

        for at in [at for at, key in enumerate(self._keys) if key in self._telling][:2]:
            found[find_words(cells.column(at), are_names, are_letters=are_letters)] = True
        return np.flatnonzero(found)
