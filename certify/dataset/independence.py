"""Every bound assumes fresh, independent rows. This finds the units, and tells rows apart."""

from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache

import numpy as np
import pandas as pd
import pyarrow as pa

from certify.bounds.arrays import Floats, Hashes, Ints, Mask
from certify.bounds.draws import mix, uniform
from certify.dataset.binding import Dataset
from certify.formats.scheme import Conditions
from certify.formats.setup import Independence, Setup
from certify.notices import Notice
from certify.tables.base import Table
from certify.tables.columns import Column
from certify.tables.spelling import MARKERS, is_placeholder, loose_key

TOLERATED_DUPLICATES = 0.01  # Real data has a few repeats that its columns do not explain.
STAND_INS = (0, -1, *(sign * (10**digits - 1) for digits in range(1, 13) for sign in (1, -1)))
"""Numbers that often stand in for a missing id."""
_REMEMBERED_IDS = 2**18
NONE = -1
"""The unit of a row that has none."""

Rounding = Callable[[Floats], Floats]


def text_hashes(table: Table, column: Column) -> tuple[Hashes, Mask]:
    """Return each row's id with all its digits, and whether it has one."""

    @lru_cache(_REMEMBERED_IDS)  # An id comes back in many batches.
    def read(text: str | None) -> tuple[str, bool]:
        return loose_key(text or ""), bool(text and not is_placeholder(text))

    parts = []
    for rows in table.batches([column.name]):
        indices, texts = column.encode(rows.cells)
        keys, is_id = zip(*map(read, texts), strict=True)
        parts.append((hash_texts(list(keys))[indices], np.array(is_id)[indices]))
    hashes, present = map(np.concatenate, zip(*parts, strict=True))
    return hashes, without_stand_ins(hashes, present, hash_texts(list(map(str, STAND_INS))))


def without_stand_ins(hashes: Hashes, present: Mask, stand_ins: Hashes) -> Mask:
    """Leave out the ids that stand for none.

    An id such as 0 does, if it has over twice the rows of any ordinary one.
    """
    suspects = np.isin(hashes, stand_ins) & present
    values, counts = np.unique(hashes[suspects], return_counts=True)
    if counts.max(initial=0) <= 2:
        return present
    most = np.unique(hashes[present & ~suspects], return_counts=True)[1].max(initial=0)
    return present & ~np.isin(hashes, values[counts > 2 * most]) if most else present


def unit_numbers(table: Table, column: Column) -> Ints:
    """Return each row's unit, numbered from 0 in the order of their first rows."""
    hashes, present = text_hashes(table, column)
    units = np.full(len(hashes), NONE)
    units[present] = pd.factorize(hashes[present])[0]
    return units


def first_in_unit(hashes: Hashes, units: Ints, among: Mask) -> Mask:
    """Return those of these rows whose value no earlier one of their unit has."""
    first = among.copy()
    if (units[1:] > units[:-1]).all():
        return first
    first[among] = ~pd.Series(with_units(hashes, units)[among]).duplicated().to_numpy()
    return first


def with_units(hashes: Hashes, units: Ints) -> Hashes:
    return combined([hashes, units.astype(np.uint64)], len(hashes))


def in_later_units(hashes: Hashes, units: Ints, among: Mask) -> Mask:
    """Return those of these rows whose value an earlier unit has too."""
    later = among.copy()
    first = pd.Series(units[among]).groupby(hashes[among]).transform("min").to_numpy()
    later[among] = units[among] > first
    return later


def rows_without_unit(dataset: Dataset, table: Table) -> Mask:
    if dataset.target.unit is None:
        return np.zeros(dataset.rows, dtype=bool)
    return ~text_hashes(table, dataset.columns[dataset.target.unit])[1]


def draw_units(dataset: Dataset, table: Table, seed: int) -> Mask:
    """Return one row for each unit, chosen by the seed, and every row that has no unit."""
    if dataset.target.unit is None:
        return np.ones(dataset.rows, dtype=bool)
    hashes, present = text_hashes(table, dataset.columns[dataset.target.unit])
    drawn = ~present
    order = np.argsort(uniform(seed, "unit", np.arange(dataset.rows)), kind="stable")
    drawn[order[np.unique(hashes[order], return_index=True)[1]]] = True
    return drawn


def independence_notices(setup: Setup) -> Iterator[Notice]:
    found, conditions = setup.independence, setup.scheme.conditions
    if left := setup.data.rows - found.drawn:
        yield Notice("one-row-per-unit", unit=setup.target.unit, drawn=found.drawn, excluded=left)
    if setup.target.weight and setup.target.max_weight is None:
        yield Notice("largest-weight-seen", column=setup.target.weight)
    yield from copy_notices(found, conditions)


def copy_notices(found: Independence, conditions: Conditions) -> Iterator[Notice]:
    share, most = found.duplicates / found.drawn, conditions.max_duplicates
    if most is not None and share > most:
        yield Notice("too-many-duplicates", share=share, most=most)
    elif share > TOLERATED_DUPLICATES:
        yield Notice("duplicates", rows=found.duplicates)
    if found.in_training is None:
        yield Notice("overlap-unchecked")
    elif (share := found.in_training / found.drawn) > conditions.max_train_overlap:
        yield Notice("training-overlap", share=share, most=conditions.max_train_overlap)


def count_values(column: Column) -> float:
    return np.inf if column.counts is None else len(column.counts)


def could_be_id(column: Column, head: pa.Table) -> bool:
    if column.fractions or max((column.counts or {}).values(), default=1) > 1:
        return False
    return len(column.encode(head)[1]) == int(head.num_rows)


def hash_texts(texts: list[str]) -> Hashes:
    return pd.util.hash_array(np.array(texts, dtype=object), categorize=False)


def cell_hashes(column: Column, cells: pa.Table, rounding: Rounding = np.asarray) -> Hashes:
    """Return hashes that are equal for equal values, in whichever format and spelling."""
    if column.kind in ("number", "boolean"):
        return hash_numbers(rounding(column.stored(cells)))
    indices, texts = column.encode(cells)
    return spelling_hashes(column, texts, rounding)[indices]


def spelling_hashes(
    column: Column, texts: list[str | None], rounding: Rounding = np.asarray
) -> Hashes:
    """Return the same for the distinct spellings of a column that holds no numbers."""
    texts = column.dates.canonical(texts)
    keys = ["nan" if text is None or text.strip() in MARKERS else loose_key(text) for text in texts]
    hashes = hash_texts(keys)
    numbers = pd.to_numeric(np.array(keys, dtype=object), errors="coerce").astype(float)
    numeric = ~np.isnan(numbers) | (np.array(keys, dtype=object) == "nan")
    return np.where(numeric, hash_numbers(rounding(numbers)), hashes)


def hash_numbers(numbers: np.ndarray) -> Hashes:
    """Hash numbers without their last bits, which text and other parsers do not preserve."""
    bits = np.where(np.isnan(numbers), np.nan, numbers + 0.0).view(np.uint64)
    return mix(((bits + np.uint64(1 << 11)) >> np.uint64(12)) + np.uint64(1))


def combined(cells: Iterable[Hashes], rows: int) -> Hashes:
    hashes = np.zeros(rows, dtype=np.uint64)
    for column in cells:
        hashes = mix(hashes) ^ column
    return mix(hashes)


def row_hashes(table: Table, columns: list[Column]) -> Hashes:
    return np.concatenate(
        [
            combined((cell_hashes(column, rows.cells) for column in columns), len(rows.numbers))
            for rows in table.batches([column.name for column in columns])
        ]
    )
