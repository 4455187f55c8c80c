"""Finds each row's partner in a second table, by keys that the two may have saved differently.

A key has an exact form, which is the same for `7`, `7.0` and ` 7 `, and a loose one, which is also
the same for `007`, and in any letter case. A loose match counts only where it can mean one thing.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from certify.bounds.arrays import Hashes, Ints, Mask
from certify.errors import SettingError
from certify.tables.base import BATCH_ROWS, Table, all_match, as_text, is_text, plain
from certify.tables.notation import ISO, DateSpelling, parse
from certify.tables.spelling import MARKERS, plain_number
from certify.text import quoted

_NO_KEY = pa.array(["", "?", "-", "unknown", "Unknown", "UNKNOWN", *sorted(MARKERS)])
_BETWEEN = "\x1f"
_EXPONENT = r"^-?[1-9]([.,][0-9]+)?[eE]\+[0-9]{1,3}$"
_WORKBOOK_DIGITS = 15
_PLAIN = rf"^(0|[1-9][0-9]{{0,{_WORKBOOK_DIGITS - 1}}})$"
_SHOWN_DIGITS = range(3, 7)
"""So many digits before an exponent are what is left of a number that was cut to fit a cell."""
_ON = ("join", "on")
_WAY_OUT = (
    "Write each key in one way in both tables. If they are different keys, and both tables have "
    'them as they should be, add "exact: true" under join.'
)


class Matches(NamedTuple):
    partners: Ints
    """For each row of the first table, the first row of the second with its key, or -1."""
    firsts: Ints
    """For each row of the second table, the first one with its key, or -1 if it has no key."""
    unmatched_keys: Hashes
    """A hash of the key of each row that has no partner, or 0 if it has no key."""
    respelled: int
    """How many rows match only loosely."""


class _Keys(NamedTuple):
    exact: pa.Array
    loose: pa.Array


def _replace(texts: pa.Array, pattern: str, by: str) -> pa.Array:
    """Looking is several times faster than replacing, and most tables need none of it."""
    return pc.replace_substring_regex(texts, pattern, by) if _any(texts, pattern) else texts


def _any(texts: pa.Array, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(texts, pattern)).as_py())


@dataclass
class _KeyColumn:
    """One column of a key, and what its values show about how it was saved."""

    table: Table
    name: str
    dates: DateSpelling | None = None
    seen: set[str] = field(default_factory=set)

    def spelling(self, usual: str | None = None) -> DateSpelling:
        """Return how the column spells dates, if it holds any."""
        stated = {self.table.find(name): form for name, form in self.table.stated.dates.items()}
        dates = DateSpelling(stated.get(self.name, usual))
        for rows in self.table.batches([self.name]):
            dates.observe(values := plain(rows.cells[self.name]))
            if dates.fitting == [] or not is_text(values):
                break
        return dates

    def read(self, cells: pa.Table, *, exact: bool) -> _Keys:
        values = plain(cells[self.name])
        is_exact = not (self.dates or pa.types.is_floating(values.type))
        if is_exact and all_match(texts := as_text(values), _PLAIN):  # The usual key.
            return _Keys(texts, texts)
        texts = self._texts(values)
        texts = pc.if_else(pc.is_in(texts, _NO_KEY[:1] if exact else _NO_KEY), None, texts)
        for sign, pattern in {
            "zeros": r"^0[0-9]+$|^[0-9]+\.[0-9]*0$",
            "lower": r"\p{Ll}",
            "upper": r"\p{Lu}",
            "long": rf"^[0-9]{{{_WORKBOOK_DIGITS + 1},}}$",
            "unrounded": rf"^[1-9][0-9]{{{_WORKBOOK_DIGITS - 1},}}[1-9]0*$",
        }.items():
            if sign not in self.seen and _any(texts, pattern):
                self.seen.add(sign)
        return _Keys(texts, texts if exact else self._loosely(texts))

    def _texts(self, values: pa.Array) -> pa.Array:
        if pa.types.is_floating(values.type):
            values = self._whole_numbers(values)
        elif pa.types.is_decimal(values.type):
            written = as_text(values).to_pylist()
            values = pa.array([text and plain_number(text) for text in written], pa.string())
        texts = _replace(as_text(values), "[\u200b\u2060\ufeff]", "")
        texts = pc.utf8_trim_whitespace(texts)
        if self.dates:
            distinct = pc.unique(texts)
            moments = parse(distinct.to_pylist(), self.dates.spelling or ISO)
            moments = moments.dt.tz_convert(None) if moments.dt.tz else moments
            days = pa.array(moments, from_pandas=True).cast(pa.timestamp("us"), safe=False)
            days = _replace(as_text(days), r"( 00:00:00)?\.0+$", "")
            return days.take(pc.index_in(texts, distinct))
        if _any(texts, long := rf"^[1-9][0-9]{{{_WORKBOOK_DIGITS},}}[.,]0+$"):
            raise self.lost_digits(texts.filter(pc.match_substring_regex(texts, long))[0].as_py())
        if _any(texts, _EXPONENT):
            short = pc.match_substring_regex(texts, _EXPONENT).fill_null(False)
            full = [self._in_full(text) for text in texts.filter(short).to_pylist()]
            texts = pc.replace_with_mask(texts, short, pa.array(full, pa.string()))
        # Three zeros could be thousands.
        return _replace(texts, r"^(-?[0-9]+)[.,](00?|0000+)$", r"\1")

    def _whole_numbers(self, values: pa.Array) -> pa.Array:
        numbers = values.to_numpy(zero_copy_only=False)
        is_finite = np.isfinite(numbers)
        if (lost := is_finite & (np.abs(numbers) >= 2 / np.finfo(numbers.dtype).eps)).any():
            raise self.lost_digits(f"{numbers[lost][0]:.0f}")
        finite = np.where(is_finite, numbers, 0)
        whole = as_text(pa.array(finite.astype(np.int64), mask=~is_finite))
        return pc.if_else(finite % 1 == 0, whole, as_text(values))

    def _in_full(self, text: str) -> str:
        """R writes 100000 as `1e+05`, and a spreadsheet 123456789012 as `1.23457E+11`."""
        number = Decimal(text.replace(",", "."))
        digits, places = len(number.as_tuple().digits), number.adjusted() + 1
        if places > _WORKBOOK_DIGITS or (digits in _SHOWN_DIGITS and digits < places):
            raise self.lost_digits(text)
        return f"{number:f}"

    def _loosely(self, texts: pa.Array) -> pa.Array:
        if not pc.all(pc.string_is_ascii(texts), min_count=0).as_py():
            texts = pc.utf8_normalize(texts, "NFKC")
        texts = _replace(pc.utf8_lower(texts), r"\s\s+|[\t\r\n]", " ")
        marks = re.escape(self.table.stated.thousands or ", '")
        if _any(texts, grouped := rf"^[1-9][0-9]{{0,2}}([{marks}][0-9]{{3}})+$"):
            bare = pc.replace_substring_regex(texts, f"[{marks}]", "")
            texts = pc.if_else(pc.match_substring_regex(texts, grouped), bare, texts)
        texts = _replace(texts, r"^([0-9]+\.[0-9]*[1-9])0+$", r"\1")
        return _replace(texts, r"^0+([0-9]+)$", r"\1")

    def lost_digits(self, example: str | None = None) -> SettingError:
        held = f"holds {quoted(example)}" if example else "ends in zeros where the other has digits"
        return SettingError(
            f"In {self.table.name}, the key {quoted(self.name)} {held}. It was saved as a number "
            "that is too long to keep all its digits. Export it again from its source, as text.",
            *_ON,
        )

    def keeps_apart(self, spellings: Sequence[str]) -> bool:
        """Return whether this column would show the difference between these spellings."""
        if len({text.lower() for text in spellings}) < len(set(spellings)):
            return {"lower", "upper"} <= self.seen
        return len(set(spellings)) == 1 or "zeros" in self.seen


def _batches(columns: Sequence[_KeyColumn], size: int, exact: bool) -> Iterator[_Keys]:
    """A row that lacks any part of its key has none."""
    for rows in columns[0].table.batches([column.name for column in columns], size):
        forms = zip(*(column.read(rows.cells, exact=exact) for column in columns), strict=True)
        yield _Keys(*(pc.binary_join_element_wise(*parts, _BETWEEN) for parts in forms))


def _places(keys: pa.Array | pa.ChunkedArray, among: pa.ChunkedArray) -> Ints:
    found = pc.index_in(keys, value_set=among, skip_nulls=True)
    return np.array(found.fill_null(-1).to_numpy())


def _shown(keys: Sequence[str]) -> list[str]:
    return [quoted(key.replace(_BETWEEN, ", ")) for key in keys]


def _ambiguous(table: Table, spellings: Sequence[str], other: Table, key: str) -> SettingError:
    first, second, theirs = _shown([*spellings[:2], key])
    return SettingError(
        f"{table.name} has the keys {first} and {second}, and {theirs} in {other.name} could be "
        f"either. {_WAY_OUT}",
        *_ON,
    )


def _settle_dates(own: _KeyColumn, theirs: _KeyColumn) -> None:
    first, second = own.spelling(), theirs.spelling()
    if first.spelling or second.spelling:  # Then `2024-01-31T09:00` is surely a moment too.
        first = first if first.spelling else own.spelling(ISO)
        second = second if second.spelling else theirs.spelling(ISO)
    if not (first.spelling and second.spelling):
        return
    for column, dates in ((own, first), (theirs, second)):
        if doubt := dates.doubt(column.name):
            raise SettingError(
                f"In {column.table.name}, the key {quoted(column.name)} {doubt}", *_ON
            )
        column.dates = dates


def match(first: Table, second: Table, names: Sequence[tuple[str, str]], *, exact: bool) -> Matches:
    """Match the rows by these pairs of columns. Raise where a key could mean two rows."""
    own = [_KeyColumn(first, name) for name, _ in names]
    theirs = [_KeyColumn(second, name) for _, name in names]
    for pair in zip(own, theirs, strict=True):
        _settle_dates(*pair)
    known = _Keys(*map(pa.chunked_array, zip(*_batches(theirs, BATCH_ROWS, exact), strict=True)))
    firsts = _places(known.exact, known.exact)
    kin = firsts if known.loose.equals(known.exact) else _places(known.loose, known.loose)
    has_twin = np.isin(kin, kin[kin != firsts])

    partners, hashes, respelled = [], [], []
    is_met = np.zeros(len(firsts), dtype=bool)
    # Each look-up hashes the second table's keys anew, so a batch is as long as that table.
    for keys in _batches(own, max(BATCH_ROWS, len(firsts)), exact):
        found = _places(keys.exact, known.exact)
        is_met[found[found >= 0]] = True
        if len(open_ := np.flatnonzero(found < 0)):
            found[open_] = _places(keys.loose.take(open_), known.loose)
            near = open_[found[open_] >= 0]
            respelled.append(pa.table({"row": found[near], "key": keys.exact.take(near)}))
            hashes.append(_hashes(keys.loose.filter(found < 0)))
        partners.append(found)

    for pair in zip(own, theirs, strict=True):
        for column, other in (pair, pair[::-1]):
            if "long" in column.seen and "unrounded" in other.seen - column.seen:
                raise column.lost_digits()
    twins = _Twins(own, second, known.exact, kin)
    twins.require_kept_apart(is_met & has_twin)
    if respelled:
        twins.require_one_meaning(pa.concat_tables(respelled), has_twin, is_met)
    unmatched = np.concatenate([np.zeros(0, np.uint64), *hashes])
    return Matches(np.concatenate(partners), firsts, unmatched, sum(map(len, respelled)))


def _hashes(keys: pa.Array) -> Hashes:
    hashes = pd.util.hash_array(keys.fill_null("").to_numpy(zero_copy_only=False), categorize=False)
    return np.where(keys.is_valid().to_numpy(zero_copy_only=False), hashes, np.uint64(0))


class _Twins(NamedTuple):
    """Checks the keys that differ only in their spelling."""

    own: Sequence[_KeyColumn]
    second: Table
    keys: pa.ChunkedArray
    kin: Ints
    """For each row of the second table, the first one with the same loose key."""

    def _of(self, row: int) -> list[str]:
        return list(pc.unique(self.keys.filter(self.kin == self.kin[row])).to_pylist())

    def require_kept_apart(self, rows: Mask) -> None:
        """`7` is no sure match for `7` beside `007`, in a table that may have lost its zeros."""
        at = np.flatnonzero(np.isin(self.kin, self.kin[rows]))
        families = pa.table({"kin": self.kin[at], "key": self.keys.take(at)})
        grouped = families.group_by("kin", use_threads=False).aggregate([("key", "distinct")])
        for family in grouped.to_pylist():
            kin, spellings = family["kin"], family["key_distinct"]
            parts = zip(*(key.split(_BETWEEN) for key in spellings), strict=False)
            if not all(map(_KeyColumn.keeps_apart, self.own, parts)):
                key = self.keys.filter(rows & (self.kin == kin))[0].as_py()
                raise _ambiguous(self.second, spellings, self.own[0].table, key)

    def require_one_meaning(self, respelled: pa.Table, has_twin: Mask, is_met: Mask) -> None:
        """A loose match must fit one key of the second table, and be the only one to fit it."""
        distinct = respelled.group_by(["row", "key"], use_threads=False).aggregate([])
        first, rows = self.own[0].table, distinct["row"].to_numpy()
        if (doubted := np.flatnonzero(has_twin[rows])).size:
            key = distinct["key"][int(doubted[0])].as_py()
            raise _ambiguous(self.second, self._of(rows[doubted[0]]), first, key)
        if len(rows) and has_twin.any():
            twins = _shown(self._of(int(has_twin.argmax())))
            own, theirs = _shown([distinct["key"][0].as_py(), self.keys[int(rows[0])].as_py()])
            raise SettingError(
                f"{self.second.name} tells {twins[0]} from {twins[1]}, so its key {theirs} may not "
                f"be {own} in {first.name}. {_WAY_OUT}",
                *_ON,
            )
        claims = np.bincount(rows, minlength=len(is_met)) + is_met
        if (doubted := np.flatnonzero(claims > 1)).size:
            key = self.keys[int(doubted[0])].as_py()
            spellings = [*distinct["key"].filter(rows == doubted[0]).to_pylist(), key]
            raise _ambiguous(first, spellings, self.second, key)
