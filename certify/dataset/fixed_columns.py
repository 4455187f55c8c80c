"""Counts the columns that stay the same among the rows that share a value of a possible id.

Each column is judged alone, so no number of unrelated ones hides those that do. All possible ids
are tried in one pass over the table, each on a few pairs of rows.
"""

from collections.abc import Mapping
from itertools import compress
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from certify.bounds.arrays import Floats, Ints, Mask
from certify.bounds.draws import uniform
from certify.dataset.independence import cell_hashes
from certify.tables.base import Table, in_groups
from certify.tables.columns import Column

_PAIRS = 300
_MIN_DIFFERENT, _MIN_SHARE = 20, 0.25
"""So many random pairs must differ in a column. Fewer do in a flag for one value of the id."""
_SAME, _TREND = 0.2, 0.5
"""How far rows of one id, and of neighboring ids, differ, as a share of how far random rows do."""


class Pairs(NamedTuple):
    """Some rows, each with three others to compare it with."""

    rows: Ints
    same: Ints
    """With the same id."""
    near: Ints
    """With the next id."""
    far: Ints
    """At random."""

    @classmethod
    def among(cls, rows: Ints, ids: Floats) -> Self:
        """Spread the pairs evenly over the ids. Each id must have two of these rows or more."""
        shuffled = np.argsort(uniform(0, "pairs", rows))
        order = shuffled[np.argsort(ids[shuffled], kind="stable")]
        rows, ids = rows[order], ids[order]
        first = np.flatnonzero(ids[:-1] == ids[1:])
        turn = first - np.searchsorted(ids, ids[first])
        first, turn = first[turn % 2 == 0], turn[turn % 2 == 0]  # No row is in two pairs.
        first = np.sort(first[np.lexsort((uniform(0, "ids", rows[first]), turn))[:_PAIRS]])
        ids, same = ids[first], rows[first + 1]
        following = np.searchsorted(ids, ids, side="right")
        before = np.searchsorted(ids, ids) - 1
        near = same[np.where(following < len(ids), following, before)]
        return cls(rows[first], same, near, same[np.argsort(uniform(0, "others", same))])


def count_fixed(
    table: Table, columns: Mapping[str, Column], pairs: Mapping[str, Pairs]
) -> dict[str, int]:
    """Return how many of these columns each possible id fixes, other than itself.

    A column that follows the id's own order, as a grade follows a score, is not counted.
    """
    if not pairs:
        return {}
    numbers = np.unique(np.concatenate([rows for own in pairs.values() for rows in own]))
    places = {name: np.searchsorted(numbers, np.array(own)) for name, own in pairs.items()}
    counts = dict.fromkeys(pairs, 0)
    for names in in_groups([name for name, column in columns.items() if is_comparable(column)]):
        group, cells = [columns[name] for name in names], table.pick(numbers, names).cells
        values = np.column_stack([_ranks(column, cells) for column in group])
        is_number = np.array([column.kind == "number" for column in group])
        is_amount = is_number & [column.fractions for column in group]
        for name, at in places.items():
            fixed = _are_fixed(values[at], is_number, is_amount)
            counts[name] += sum(other != name for other in compress(names, fixed))
    return counts


def is_comparable(column: Column) -> bool:
    return column.kind != "other" or bool(column.dates.spelling)


def _ranks(column: Column, cells: pa.Table) -> Floats:
    """Those of numbers, with NaN for a blank. Any other values get codes in no order."""
    if column.kind == "number":
        return np.asarray(pd.Series(column.stored(cells)).rank(), dtype=float)
    return pd.factorize(cell_hashes(column, cells))[0].astype(float)


def _are_fixed(values: Floats, is_number: Mask, is_amount: Mask) -> Mask:
    """`values` has one layer for each field of `Pairs`, with a row for each pair."""
    steps = values[1:] - values[0]
    known = np.isfinite(steps).all(axis=0)
    steps = np.where(known, steps, 0)
    misses, squares = np.count_nonzero(steps, axis=1), (steps**2).sum(axis=1)
    same, _, far = np.where(is_amount, squares, misses)
    _, near, apart = np.where(is_number, squares, misses)
    varies = misses[2] >= np.maximum(_MIN_DIFFERENT, _MIN_SHARE * known.sum(axis=0))
    return np.asarray(varies & (same <= _SAME * far) & (near > _TREND * apart))
