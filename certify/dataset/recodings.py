"""Tells from their content which inputs recode an attribute.

An input recodes an attribute if either all but determines the other. To measure that, the rows
are sorted by one, and each row's value of the other is compared with that of the row before. The
misses are divided by those that a random order would give. The quotient is 0 for an exact copy,
0.19 for a copy of two equal groups with 5% of mismatches, and 1 for an unrelated column.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from certify.bounds.arrays import Floats, Ints, Mask
from certify.tables.columns import Column
from certify.tables.notation import parse
from certify.tables.spelling import group_key, is_placeholder

BLANK = -1
MIN_ROWS = 30
"""With fewer rows, even an exact copy cannot be told from chance."""

_COPY, _FINER, _PARTIAL, _SEPARATED = 0.2, 0.1, 0.05, 0.005
"""The quotient that each kind of recoding may have. The looser a kind, the fewer misses."""
_MIN_EVIDENCE = 12.0
"""The log of the likelihood ratio against chance: about 160,000 to 1."""
_MIN_RANK_CORRELATION = 0.995
_MAX_CATEGORIES = 1000
_MAX_FRACTIONS = 50
_MAX_SINGLED_OUT = 20
_MAX_PLACEHOLDERS = 3
_NO_MATCH = -math.inf


@dataclass(frozen=True)
class Values:
    """One column in some rows, which are in random order."""

    codes: Ints
    """Equal for equal values, and ascending with `numbers`. A blank cell is `BLANK`."""
    numbers: Floats | None = None
    """For numbers and dates."""
    in_sequence: bool = False
    """Whether the numbers only rise, or only fall, in the order of the table."""

    @classmethod
    def read(cls, column: Column, cells: pa.Table, places: Ints) -> "Values":
        """Read a column's values. `places` says where each row stands in the table."""
        if column.kind in ("number", "boolean") and not column.doubt:
            return cls._of_numbers(column.numbers(cells), places)
        indices, texts = column.encode(cells)
        if column.dates.spelling:
            moments = pd.to_datetime(parse(texts, column.dates.spelling), utc=True)
            days = (moments - pd.Timestamp(0, tz="UTC")).dt.total_seconds() / 86_400
            return cls._of_numbers(np.asarray(days, dtype=float)[indices], places)
        keys = [group_key(text) if text and not is_placeholder(text) else None for text in texts]
        return cls(pd.factorize(np.array(keys, dtype=object))[0][indices])

    @classmethod
    def _of_numbers(cls, numbers: Floats, places: Ints) -> "Values":
        numbers = np.where(np.isfinite(numbers), numbers, np.nan)
        steps = np.diff(numbers[np.argsort(places)])
        in_sequence = bool((steps > 0).all() or (steps < 0).all())
        return cls(pd.factorize(numbers, sort=True)[0], numbers, in_sequence)

    @cached_property
    def known(self) -> Mask:
        return np.not_equal(self.codes, BLANK)

    @cached_property
    def order(self) -> Ints:
        return np.argsort(self.codes, kind="stable")

    @cached_property
    def counts(self) -> Ints:
        return np.bincount(self.codes[self.known], minlength=1)

    @cached_property
    def levels(self) -> int:
        return int(np.count_nonzero(self.counts))

    @property
    def is_mostly_unique(self) -> bool:
        return bool(4 * self.levels > self.known.sum())

    @cached_property
    def is_whole(self) -> bool:
        return self.numbers is None or not (self.numbers[self.known] % 1).any()

    @cached_property
    def is_id(self) -> bool:
        """Whole numbers that count the rows, or that never repeat although chance would."""
        rows = int(self.known.sum())
        if self.numbers is None or self.levels < max(2, rows):
            return False
        span = float(np.ptp(self.numbers[self.known]))
        return self.is_whole and (self.in_sequence or rows**2 > 10 * span)

    @cached_property
    def tolerances(self) -> list[float]:
        """Numbers this close are one value, as two years of birth are for one age."""
        if self.numbers is None or self.levels <= _MAX_SINGLED_OUT:
            return []
        numbers = self.numbers[self.known]
        distances = np.abs(numbers - np.median(numbers))
        return [float(scale) / 4 for scale in (distances.mean(), np.median(distances)) if scale]

    @cached_property
    def categories(self) -> "Values":
        """The values that repeat, and one for all others. An amount keeps only its most common."""
        is_kept = self.counts > 1
        if is_kept.sum() > (_MAX_CATEGORIES if self.is_whole else _MAX_FRACTIONS):
            is_kept = np.arange(len(is_kept)) == self.counts.argmax()
        return Values(np.where(is_kept[self.codes] | ~self.known, self.codes, len(is_kept)))

    def pairs(self, rows: Mask, *, across: bool = False) -> tuple[Ints, Ints]:
        """Return pairs of neighbors by this column, which share a value unless `across`."""
        order = self.order[rows[self.order]]
        first, second = order[:-1], order[1:]
        if across:
            return first, second
        same = self.codes[first] == self.codes[second]
        return first[same], second[same]


def _evidence(
    values: Floats | Ints, pairs: tuple[Ints, Ints], most: float, near: float = 0, spare: int = 0
) -> float:
    """How strongly the pairs agree beyond chance, if their quotient of misses is at most `most`.

    Values within `near` agree, and `spare` misses are not held against them.
    """
    first, second = values[pairs[0]], values[pairs[1]]
    hits = np.abs(first - second) <= near
    misses = len(hits) - int(hits.sum()) - spare
    unrelated = np.abs(first - np.roll(second, len(second) // 2)) > near
    if not len(hits) or misses > 50 + 3 * most * unrelated.sum():  # This spares the sorting.
        return _NO_MATCH
    held = np.sort(values[np.union1d(*pairs)])
    alike = held.searchsorted(second + near, "right") - held.searchsorted(second - near, "left")
    probability = alike / len(held)
    expected = float((1 - probability).sum())
    if expected < 1 or misses > most * expected:
        return _NO_MATCH
    return max(float(np.log(slip + (1 - slip) * hits / probability).sum()) for slip in (0.02, 0.2))


def _as_copy(attribute: Values, given: Values, rows: Mask, most: float) -> Iterator[float]:
    """The attribute determines the input: a copy in any code, a flag, or merged groups."""
    is_amount = attribute.numbers is not None and attribute.is_mostly_unique
    pairs = attribute.pairs(rows, across=is_amount)
    if 2 * len(pairs[0]) < rows.sum():  # Where few values repeat, they are names or ids.
        return
    yield _evidence(given.codes, pairs, most)
    if given.numbers is not None and given.known[rows].all():
        yield from (_evidence(given.numbers, pairs, most, near) for near in given.tolerances)


def _as_finer(attribute: Values, given: Values, rows: Mask, most: float) -> Iterator[float]:
    """The input's categories determine the attribute, with or without those that occur once."""
    pairs = given.categories.pairs(rows)
    yield _evidence(attribute.codes, pairs, most)
    repeats = given.codes[pairs[0]] == given.codes[pairs[1]]
    if not repeats.all() and 2 * repeats.sum() >= rows.sum() and given.categories.levels > 2:
        yield _evidence(attribute.codes, (pairs[0][repeats], pairs[1][repeats]), _PARTIAL)


def _as_one_group(attribute: Values, given: Values, rows: Mask) -> Iterator[float]:
    """The input's categories tell one group from the rest."""
    if attribute.levels <= _MAX_SINGLED_OUT:
        pairs = given.categories.pairs(rows)
        for code in np.flatnonzero(attribute.counts):
            found = _evidence((attribute.codes == code).astype(np.int64), pairs, _PARTIAL)
            if found >= _MIN_EVIDENCE:  # A few rows often share some value, which is no match.
                yield found


def _as_ordered(attribute: Values, given: Values, rows: Mask) -> Iterator[float]:
    """Each group is one range of the input, or the two are in the same order."""
    count = int(rows.sum())
    if given.numbers is None or given.levels <= _MAX_SINGLED_OUT or count < MIN_ROWS:
        return
    if 10 * attribute.levels <= count:
        pairs, borders = given.pairs(rows, across=True), attribute.levels - 1
        yield _evidence(attribute.codes, pairs, _SEPARATED, spare=borders)
    elif attribute.numbers is not None:
        ranks = pd.DataFrame({0: attribute.codes[rows], 1: given.codes[rows]}).corr("spearman")
        yield math.inf if abs(ranks.to_numpy()[0, 1]) >= _MIN_RANK_CORRELATION else _NO_MATCH


def _without_placeholder(one: Values, other: Values, rows: Mask) -> Mask:
    """These rows, less those with the value that says least. It may stand for a blank."""
    first, second = one.pairs(rows)
    missed = one.codes[first][other.codes[first] != other.codes[second]]
    return np.asarray(rows & (one.codes != np.bincount(missed, minlength=1).argmax()))


def _matches(attribute: Values, given: Values) -> Iterator[float]:
    """The evidence for each way in which the input could recode the attribute."""
    if (given.is_id and not attribute.is_mostly_unique) or (
        attribute.is_id and not given.is_mostly_unique
    ):
        return
    both = attribute.known & given.known
    # A blank may hide a value, or be one: a group's cells can all be blank.
    for rows in (both, *(one.known for one in (attribute, given) if (one.known != both).any())):
        yield from _as_copy(attribute, given, rows, _COPY)
        yield from _as_finer(attribute, given, rows, _FINER)
    yield from _as_one_group(attribute, given, both)
    yield from _as_ordered(attribute, given, both)
    # An attribute may have several codes for no prediction. Few values of an input prove nothing.
    for one, other, most in ((attribute, given, _MAX_PLACEHOLDERS), (given, attribute, 1)):
        rows = both
        for _ in range(most):
            before, rows = rows.sum(), _without_placeholder(one, other, rows)
            if not both.sum() / 4 <= rows.sum() < before:
                break
            yield from _as_copy(attribute, given, rows, _PARTIAL)
            yield from _as_finer(attribute, given, rows, _PARTIAL)


def _varies_only_in_blanks(attribute: Values, given: Values) -> bool:
    """Whether the rows without a value could be filled in so that the input recodes it."""
    first, second = attribute.pairs(attribute.known & given.known)
    if attribute.known.all() or not len(first):
        return False
    expected = len(first) * (1 - float(((given.counts / given.counts.sum()) ** 2).sum()))
    misses = np.count_nonzero(given.codes[first] != given.codes[second])
    return bool(expected >= 10 and misses <= _COPY * expected and not attribute.is_mostly_unique)


def _dummies(inputs: Mapping[str, Values]) -> Iterator[tuple[list[str], Values]]:
    """Columns of 0 and 1 that exclude each other, and the one category that they spell."""
    found: list[tuple[list[str], Ints]] = []
    for name, values in inputs.items():
        if values.numbers is None or set(np.unique(values.numbers[values.known])[:3]) != {0, 1}:
            continue
        is_set = values.numbers == 1
        if not found or found[-1][1][is_set].any():
            found.append(([], np.zeros(len(is_set), dtype=np.int64)))
        names, codes = found[-1]
        names.append(name)
        codes[is_set] = len(names)
    return ((names, Values(codes)) for names, codes in found if names[1:])


class Views(NamedTuple):
    """The forms in which the data holds one attribute."""

    values: Sequence[Values]
    """Its own values first."""
    bands: Values | None = None


@dataclass
class Found:
    recodings: list[str] = field(default_factory=list)
    unproven: list[str] = field(default_factory=list)
    """Inputs that match the attribute, in too few rows to rule out chance."""
    in_blanks: list[str] = field(default_factory=list)
    """Inputs that vary all but only where the attribute is blank."""


def _strongest(views: Views, given: Values) -> float:
    if given.levels + (not given.known.all()) < 2:
        return _NO_MATCH
    found = [evidence for view in views.values for evidence in _matches(view, given)]
    if views.bands is not None:
        found += _as_one_group(views.bands, given, views.bands.known & given.known)
    return max(found, default=_NO_MATCH)


def find_recodings(views: Views, inputs: Mapping[str, Values]) -> Found:
    own, found = views.values[0], Found()
    evidence = {name: _strongest(views, given) for name, given in inputs.items()}
    others = {name: given for name, given in inputs.items() if evidence[name] < _MIN_EVIDENCE}
    for names, category in _dummies(others):
        if (together := _strongest(views, category)) >= _MIN_EVIDENCE:
            evidence |= dict.fromkeys(names, together)
    for name, given in inputs.items():
        if evidence[name] >= _MIN_EVIDENCE:
            found.recodings.append(name)
        elif evidence[name] > _NO_MATCH and 2 * given.known.sum() >= own.known.sum():
            found.unproven.append(name)
        elif _varies_only_in_blanks(own, given):
            found.in_blanks.append(name)
    return found
