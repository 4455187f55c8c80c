"""Finds the rows that repeat each other, or the training data, beyond what chance explains.

A table of three yes-or-no columns repeats itself by nature; one with incomes to the cent does not.
Only a repeat of a rare row suggests that it was pasted, or taken from the training data.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from certify.bounds.arrays import Floats, Hashes, Ints, Mask
from certify.cores import in_order, usable_cores
from certify.dataset.binding import Dataset
from certify.dataset.chance_matches import match_probabilities
from certify.dataset.distinct import Counted, Distinct, counted
from certify.dataset.extras import Bound
from certify.dataset.independence import (
    Rounding,
    cell_hashes,
    combined,
    could_be_id,
    count_values,
    first_in_unit,
    hash_texts,
    in_later_units,
)
from certify.errors import SettingError
from certify.tables.base import BATCH_ROWS, Rows, Table, in_groups
from certify.tables.columns import Column
from certify.tables.precision import to_digits
from certify.text import listed

_RARE = 0.01  # A row is rare if fewer copies than this are expected by chance.
_FEW_INPUTS = 3  # Fewer columns than this cannot show how often their own values collide.
_SAMPLE = 10_000
_MAX_REPEATED = 1000
_HEAD_ROWS = 1000
_SINGLE_DIGITS = 6
_MAX_SINGLE_WHOLE = 2**24
_MET = 0.01  # The least share of a column's cells whose values the other table must have too.
_SHORT_RANGE = 120
_TRIED_COLUMNS = 4, 32
_MOSTLY_RARE = 0.5
_NATURAL_REPEATS = 5  # A table that has no row so often may have had its repeats removed.
_NOISE = 1.5  # Three standard deviations of the square root of a count.


class Matches(NamedTuple):
    copies: int
    """An estimate of their number."""
    rows: Mask
    """Those that were identified. Up to 11,000 distinct rows are."""
    detectable: float = 1.0
    """The share of distinct rows that are rare enough for a copy to be noticed."""
    beyond_chance: bool = False
    """Whether the rows that are not rare, taken together, match too often."""


@dataclass(frozen=True)
class _Cells:
    """A table's columns, with the precision at which their numbers are compared."""

    table: Table
    columns: Mapping[str, Column]
    roundings: Mapping[str, Rounding]
    digits: int = _SINGLE_DIGITS + 2
    """At most so many of a fraction are compared, so two can be equal by chance."""

    def hashes(self, cells: pa.Table, name: str) -> Hashes:
        return cell_hashes(self.columns[name], cells, self.roundings.get(name, np.asarray))

    def of_rows(self, names: Sequence[str]) -> Hashes:
        return np.concatenate(
            [
                combined((self.hashes(rows.cells, name) for name in names), len(rows.numbers))
                for rows in self.table.batches(names)
            ]
        )

    @cached_property
    def head(self) -> pa.Table:
        cells: dict[str, pa.ChunkedArray] = {}
        for names in in_groups(self.table.columns):
            first = next(self.table.batches(names, _HEAD_ROWS)).cells
            first = first.take(np.arange(first.num_rows))  # A slice would hold on to all rows.
            cells |= dict(zip(names, first.columns, strict=True))
        return pa.table(cells)

    def numbers(self, name: str) -> Floats:
        """Return the finite numbers among a column's first rows."""
        column = self.columns[name]
        numbers = column.stored(self.head) if column.kind == "number" else np.zeros(0)
        return numbers[np.isfinite(numbers)]


def find_duplicates(
    dataset: Dataset, table: Table, drawn: Mask, units: Ints | None = None
) -> Matches:
    """Return the rows in use that repeat an earlier one.

    With `units`, only the copies in another unit are counted, since a unit counts once. Those
    within a unit are identified all the same, because they can shift its mean.
    """
    if dataset.media is not None:
        return equal_contents(*_contents(Bound(table, dataset)), drawn, units)
    own = _Cells(table, dataset.columns, {})
    every = _views(dataset, own, [name for name in table.columns if name != dataset.target.unit])
    views = [names for names in every if not _few_tell_apart(own, drawn, names)]
    if not views:
        return Matches(0, np.zeros(len(drawn), dtype=bool))
    if units is None:
        return _copies(own, drawn, views)
    each = [own.of_rows(names) for names in views]
    found = [_across_units(own, drawn, units, *view) for view in zip(views, each, strict=True)]
    rows = np.logical_or.reduce([item.rows for item in found])
    if views[0] == every[0] and (again := _again(each[0], units, drawn)).any():
        rows |= again & _copies(own, drawn, views[:1]).rows
    return Matches(max(item.copies for item in found), rows)


def first_of_equal_rows(dataset: Dataset, table: Table, drawn: Mask) -> Mask:
    """Return the rows in use that repeat no earlier one, however common they are."""
    own = _Cells(table, dataset.columns, {})
    hashes = own.of_rows(_views(dataset, own, table.columns)[-1])
    return first_in_unit(hashes, np.zeros(len(drawn), dtype=np.int64), drawn)


def _few_tell_apart(own: _Cells, drawn: Mask, names: Sequence[str]) -> bool:
    """Whether a few of many columns prove that no row in use repeats another."""
    if any(own.columns[name].numbers_the_rows(len(drawn)) for name in names):
        return True
    varied = sorted(names, key=lambda name: -count_values(own.columns[name]))
    for size in (size for size in _TRIED_COLUMNS if 4 * size <= len(names)):
        with _tallied(own, drawn, [varied[:size]]) as (tally,):
            if all((part["copies"] == 1).all() for part in tally.parts()):
                return True
    return False


def equal_contents(hashes: Hashes, telling: Mask, drawn: Mask, units: Ints | None) -> Matches:
    """Return the same for contents of which the `telling` ones never repeat by chance."""
    rows = telling & drawn
    rows[np.flatnonzero(rows)[np.unique(hashes[rows], return_index=True)[1]]] = False
    if units is None:
        return Matches(int(rows.sum()), rows)
    later = in_later_units(hashes, units, telling & drawn)
    return Matches(int(later.sum()), later | (drawn & telling & _again(hashes, units, drawn)))


def _again(hashes: Hashes, units: Ints, drawn: Mask) -> Mask:
    """The rows that repeat one of their own unit."""
    return drawn & ~first_in_unit(hashes, units, drawn)


def _across_units(
    own: _Cells, drawn: Mask, units: Ints, names: Sequence[str], hashes: Hashes
) -> Matches:
    found = _copies(own, first_in_unit(hashes, units, drawn), [names])
    repeated = drawn & np.isin(hashes, hashes[found.rows])
    return found._replace(rows=in_later_units(hashes, units, repeated))


def find_overlap(
    dataset: Dataset, table: Table, drawn: Mask, training: Table, columns: Mapping[str, Column]
) -> Matches:
    """Return the rows in use that the training data has too, in whatever format each is saved."""
    shared = [
        name for name in table.columns if name in columns and name != dataset.target.prediction
    ]
    _require_comparable(dataset, training, shared)
    own, other = _Cells(table, dataset.columns, {}), _Cells(training, columns, {})
    roundings = {name: _common_rounding(own, other, name) for name in shared}
    own, other = _Cells(table, dataset.columns, roundings), _Cells(training, columns, roundings)
    core = _views(dataset, own, shared)[-1]
    coarse, digits = _coarser(roundings, core)
    rough, rough_other = (
        replace(own, roundings=coarse, digits=digits),
        replace(other, roundings=coarse),
    )
    met = _columns_that_meet(rough, rough_other, core, dataset.rows)
    core = [name for name in core if name in met or _are_alike(own, other, name)]
    if not core:
        return Matches(0, np.zeros(dataset.rows, dtype=bool), detectable=0.0)
    views = [shared, core] if core != shared else [shared]
    found = _copies(own, drawn, views, [other.of_rows(names) for names in views])
    if met and (met != core or any(coarse[name] is not roundings[name] for name in met)):
        more = _copies(rough, drawn, [met], [rough_other.of_rows(met)])
        found = Matches(max(found.copies, more.copies), found.rows | more.rows, found.detectable)
    if found.detectable >= _MOSTLY_RARE:
        return found
    names = [
        name
        for name in _columns_that_meet(own, other, shared, dataset.rows)
        if name != dataset.target.weight and not could_be_id(dataset.columns[name], own.head)
    ]
    too_many = bool(names) and match_beyond_chance(own.of_rows(names)[drawn], other.of_rows(names))
    return found._replace(beyond_chance=too_many)


def match_beyond_chance(own: Hashes, others: Hashes) -> bool:
    """Whether too many distinct rows are among the others just once, for a separate sample.

    A row's number of copies in a separate sample is Poisson, at a rate of its own. Whatever the
    rates, the rows with no, one and two copies then obey once² ≤ 2 · never · twice. This is the
    inequality behind Chao's (1987) lower bound on the size of a population.
    """
    kinds, counts = np.unique(others, return_counts=True)
    if counts.max(initial=0) < _NATURAL_REPEATS:
        return False
    own = np.unique(own)
    met = counts[np.isin(kinds, own)]
    never, once, twice = len(own) - len(met), int((met == 1).sum()), int((met == 2).sum())
    most = math.sqrt(2) * (math.sqrt(never + 1) + _NOISE) * (math.sqrt(twice + 1) + _NOISE)
    return math.sqrt(once) - _NOISE > math.sqrt(most)


def _columns_that_meet(own: _Cells, other: _Cells, names: Sequence[str], rows: int) -> list[str]:
    """A column whose values differ throughout, as `split` does, must not hide equal rows."""
    sample = own.table.pick(np.unique(np.linspace(0, rows - 1, _HEAD_ROWS, dtype=int)), names).cells
    hashes = {name: own.hashes(sample, name) for name in names}
    found = {name: np.zeros(len(sample), dtype=bool) for name in names}
    for batch in other.table.batches(names):
        for name in names:
            found[name] |= np.isin(hashes[name], other.hashes(batch.cells, name))
    return [name for name in names if found[name].mean() >= _MET]


def _are_alike(own: _Cells, other: _Cells, name: str) -> bool:
    """Whether both tables write a column of many values in one way, though they share none."""
    first, second = own.columns[name], other.columns[name]
    if first.kind != second.kind or not all(map(_has_many_values, (first, second))):
        return False
    middles = (
        (np.median(numbers), column)
        for cells, column in ((own, second), (other, first))
        if len(numbers := cells.numbers(name))
    )
    return all(column.low <= middle <= column.high for middle, column in middles)


def find_media_overlap(data: Bound, drawn: Mask, training: Bound) -> Matches:
    hashes, telling = _contents(data)
    rows = telling & drawn & np.isin(hashes, _contents(training)[0])
    return Matches(int(rows.sum()), rows, float(telling.mean()))


def _contents(data: Bound) -> tuple[Hashes, Mask]:
    """No image, and no text of some length, occurs twice by chance. Those are the telling rows."""
    media, hashes, telling = data.dataset.media, [], list[bool]()
    assert media is not None
    for rows in data.table.batches(list(media.features.inputs)):
        contents = media.decoded_contents(rows.cells)
        hashes.append(hash_texts([content or "" for content in contents]))
        telling += map(bool, contents)
    return np.concatenate(hashes), np.array(telling)


def _require_comparable(dataset: Dataset, training: Table, shared: list[str]) -> None:
    used = sorted(dataset.features.used) if dataset.features else []
    missing = [name for name in used if name not in shared]
    if missing or not shared:
        raise SettingError(
            f"{training.name} lacks the columns {listed(missing or dataset.columns)}, so it cannot "
            "be compared with the test data. Give both tables the same column names.",
            "train_data",
        )


def _to_decimals(decimals: int, numbers: Floats) -> Floats:
    return np.round(numbers, decimals)


def _to_single(first: Rounding, numbers: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return first(numbers).astype(np.float32).astype(float)


def _to_half(numbers: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return numbers.astype(np.float16).astype(float)


_AS_SINGLE = partial(_to_single, np.asarray)


def _common_rounding(own: _Cells, other: _Cells, name: str) -> Rounding:
    """The precision of the table that keeps fewer digits, and at most that of a float32."""
    columns = own.columns[name], other.columns[name]
    bits = min(column.precision.bits for column in columns)
    if bits == 16:
        return _to_half
    if not any(column.fractions for column in columns):
        is_rounded = any(max(-item.low, item.high) > _MAX_SINGLE_WHOLE for item in columns)
        return _AS_SINGLE if is_rounded and _one_is_single(own, other, name) else np.asarray
    samples = [numbers for cells in (own, other) if len(numbers := cells.numbers(name))]
    largest = max((float(np.abs(part).max()) for part in samples), default=0) or 1
    decimals = _SINGLE_DIGITS + max(0, -math.ceil(math.log10(largest)))
    candidates: list[Rounding] = [
        *(partial(_to_decimals, digits) for digits in range(decimals + 1)),
        *(partial(to_digits, digits) for digits in range(1, _SINGLE_DIGITS + 1)),
        _to_half,
    ]
    for rounding in candidates:
        fits = [np.array_equal(_to_single(rounding, part), _AS_SINGLE(part)) for part in samples]
        if any(fits):
            return partial(_to_single, np.asarray if all(fits) else rounding)
    return _AS_SINGLE


def _one_is_single(own: _Cells, other: _Cells, name: str) -> bool:
    """Whether one table's large whole numbers have all lost their last digits to a float32."""
    samples = (cells.numbers(name) for cells in (own, other))
    large = (np.unique(numbers[np.abs(numbers) > _MAX_SINGLE_WHOLE]) for numbers in samples)
    return any(len(part) and np.array_equal(_AS_SINGLE(part), part) for part in large) or any(
        cells.columns[name].precision.bits == 32 for cells in (own, other)
    )


def _coarser(
    roundings: Mapping[str, Rounding], names: Sequence[str]
) -> tuple[dict[str, Rounding], int]:
    """Where both tables keep many digits, each may have rounded the last ones in its own way.

    The more such columns there are, the likelier one differs, and the less all agree by chance.
    """
    fine = [name for name in names if roundings[name] is _AS_SINGLE]
    digits = _SINGLE_DIGITS if len(fine) < _FEW_INPUTS else _SINGLE_DIGITS - 1
    return {**roundings, **dict.fromkeys(fine, partial(to_digits, digits))}, digits


def _views(dataset: Dataset, own: _Cells, names: Sequence[str]) -> list[Sequence[str]]:
    """All the columns, and then those without ids, since a copy may have been given a fresh id.

    It may have another weight too.
    """
    used = dataset.features.used if dataset.features else frozenset()
    if len(used) >= _FEW_INPUTS:
        core = [name for name in names if name in used]
    else:
        apart = {name for name in names if could_be_id(dataset.columns[name], own.head)}
        core = [n for n in names if n in used or not (n in apart or n == dataset.target.weight)]
    return [names, core] if 0 < len(core) < len(names) else [names]


@contextmanager
def _tallied(own: _Cells, drawn: Mask, views: Sequence[Sequence[str]]) -> Iterator[list[Distinct]]:
    """For each view, the distinct rows in use. The first view has the columns of all."""

    def hashed(rows: Rows) -> list[Counted]:
        cells = {name: own.hashes(rows.cells, name) for name in views[0]}
        used, size = drawn[rows.numbers], len(rows.numbers)
        each = (combined(map(cells.__getitem__, names), size) for names in views)
        return [counted(hashes[used], rows.numbers[used]) for hashes in each]

    with ExitStack() as stack:
        tallies = [stack.enter_context(closing(Distinct(len(drawn)))) for _ in views]
        threads = usable_cores() if len(drawn) > BATCH_ROWS else 1
        for parts in in_order(hashed, own.table.batches(views[0]), threads):
            for tally, part in zip(tallies, parts, strict=True):
                tally.add(part)
        yield tallies


def _copies(
    own: _Cells, drawn: Mask, views: Sequence[Sequence[str]], others: Sequence[Hashes] | None = None
) -> Matches:
    """In any view, the rows in use that repeat each other, or else that are among the others."""
    with _tallied(own, drawn, views) as tallies:
        found = [
            _among_rare(own, names, tally, None if others is None else others[at])
            for at, (names, tally) in enumerate(zip(views, tallies, strict=True))
        ]
    rows = np.zeros(len(drawn), dtype=bool)
    for names, (_, first, _) in zip(views, found, strict=True):
        if len(first):
            hashes = own.of_rows(names)
            copies = np.isin(hashes, hashes[first]) & drawn
            copies[first] = others is not None
            rows |= copies
    return Matches(max(item[0] for item in found), rows, found[-1][2])


def _among_rare(
    own: _Cells, names: Sequence[str], tally: Distinct, others: Hashes | None
) -> tuple[int, Ints, float]:
    """The matches that fall on rows which so many tries should not have hit by chance.

    Returns their number, the first row of each kind, and the share of rows that are rare. Only
    distinct rows count as tries, or else enough pasting would explain itself. Rarity is worked out
    for the most repeated rows and a sample of the rest, in hash order, which is a random one.
    """
    kept, sizes, total = [], np.zeros(2, dtype=np.int64), 0
    for part in tally.parts():
        found = (
            part["copies"] - 1 if others is None else part["copies"] * np.isin(part["hash"], others)
        )
        strata = [np.flatnonzero(found > 0), np.flatnonzero(found == 0)]
        most = strata[0][np.argsort(-found[strata[0]], kind="stable")[:_MAX_REPEATED]]
        places = np.unique(
            np.concatenate([most, *(at[: _SAMPLE + _MAX_REPEATED] for at in strata)])
        )
        kept.append((found[places], part["first"][places]))
        sizes += np.array([len(at) for at in strata], dtype=np.int64)
        total += int(found.sum())
    if not total and others is None:
        return 0, np.zeros(0, dtype=np.int64), 1.0
    matches, first = map(np.concatenate, zip(*kept, strict=True))
    weights = np.zeros(len(matches))
    weights[np.argsort(-matches, kind="stable")[:_MAX_REPEATED]] = 1
    for stratum, size in zip((matches > 0, matches == 0), sizes, strict=True):
        left = size - np.count_nonzero(weights[stratum])
        weights[np.flatnonzero(stratum & (weights == 0))[:_SAMPLE]] = max(1, left / _SAMPLE)
    chosen = np.flatnonzero(weights)
    chosen = chosen[np.argsort(first[chosen])]
    matches, first, weights = matches[chosen], first[chosen], weights[chosen]
    tries = int(sizes.sum()) if others is None else len(others)
    rare = tries * _probabilities(own, names, own.table.pick(first, names).cells) < _RARE
    count = min(total, round(float((weights * matches) @ rare)))
    return count, first[rare & (matches > 0)], float(weights @ rare / weights.sum())


def _probabilities(own: _Cells, names: Sequence[str], cells: pa.Table) -> Floats:
    """A row whose amounts all have their default, as a dormant account's do, is never rare."""
    defaults = {name: _defaults(own, name, cells) for name in names}
    floors = [
        np.where(defaults[name], 1, _least_probability(own.columns[name], own.digits))
        for name in names
    ]
    probabilities = match_probabilities([own.hashes(cells, name) for name in names], floors)
    amounts = [defaults[name] for name in names if _is_amount(own.columns[name])]
    return (
        np.where(np.all(amounts, axis=0), 1, probabilities) if len(amounts) > 1 else probabilities
    )


def _least_probability(column: Column, digits: int) -> float:
    """Whole numbers in a short range, such as ages, repeat by nature."""
    values = column.high - column.low + 1
    is_short = column.kind == "number" and not column.fractions and 0 < values <= _SHORT_RANGE
    return 1 / values if is_short else 10.0**-digits * column.fractions


def _is_amount(column: Column) -> bool:
    return column.kind == "number" and _has_many_values(column)


def _has_many_values(column: Column) -> bool:
    return column.counts is None or len(column.counts) > 20


def _defaults(own: _Cells, name: str, cells: pa.Table) -> Mask:
    """The amounts that are blank, 0, or the most common one if that is round, such as 100."""
    if not _is_amount(own.columns[name]):
        return np.zeros(len(cells), dtype=bool)
    values, counts = np.unique(np.append(own.numbers(name), 0), return_counts=True)
    usual = values[(counts == counts.max()) & (counts > 0.05 * counts.sum())]
    numbers = own.columns[name].stored(cells)
    return np.isnan(numbers) | np.isin(numbers, [0, *usual[to_digits(1, usual) == usual]])
