"""Whether some values run in order, along a time or down the rows, and what that costs a bound."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from certify.bounds.arrays import Floats, Ints
from certify.bounds.serial import (
    MIN_BLOCKS,
    Series,
    choose_blocks,
    drifts,
    inflation,
    is_pattern,
    neighbors_agree,
    periods_differ,
    possible_inflation,
)
from certify.dataset import ordering
from certify.formats.setup import PossibleDependence
from certify.tables.base import BATCH_ROWS

_MIN_PERIODS = 16
_CURVE = 3
"""So many of the slowest waves make up a smooth curve."""
_FEW = 16
"""Scores with no more turns, or kinds of runs, down the rows were laid out by hand."""
HEAD_ROWS = 2000
"""So many rows show whether a column runs on."""
_WAVES_OF_SERIES, _WAVES_OF_ARRIVALS = 3, 12
"""Rows that are merely in order of their dates are mostly separate people, and need less."""


@dataclass(frozen=True)
class Time:
    """A column of times, with a number for each row."""

    name: str
    numbers: Floats
    is_clock: bool
    is_input: bool


@dataclass(frozen=True)
class Course:
    """An order in which the table shows itself to be a series, whatever the scores are."""

    column: str | None
    """The time, unless it is the order of the rows."""
    periods: Ints
    """Each row's, or -1 if its time is blank."""
    is_plain: bool
    """False if all that shows it is that the rows are sorted by the time."""

    @classmethod
    def along(cls, time: Time, columns: Iterable[Floats]) -> Self | None:
        """`columns` hold the values of the first rows."""
        known = np.isfinite(time.numbers)
        times, periods = time.numbers[known], np.full(len(known), -1)
        periods[known] = np.unique(times, return_inverse=True)[1]
        if periods.max() < (ordering.CYCLE if time.is_input else MIN_BLOCKS):
            return None
        order = np.argsort(time.numbers[:HEAD_ROWS], kind="stable")[: known[:HEAD_ROWS].sum()]
        # Rows of one time may be sorted by anything, so only the first of each is compared.
        order = order[np.diff(periods[order], prepend=-1) > 0]
        is_plain = ordering.is_regular(times) or any(
            column_runs_on(item[order]) for item in columns
        )
        return cls(time.name, periods, is_plain) if is_plain or ordering.is_sorted(times) else None

    def allowing(
        self,
        whole: Sequence[Floats],
        cells: Sequence[Floats] = (),
        units: Ints | None = None,
        *,
        in_spells: bool = True,
    ) -> PossibleDependence:
        """Return the dependence that these scores cannot rule out."""

        def series(values: Floats) -> Series:
            rows = np.flatnonzero(np.isfinite(values) & (self.periods >= 0))
            rows, means = by_unit(rows, values[rows], units)
            return Series(self.periods[rows], means)

        def factor(item: Series) -> float:
            if self.is_plain:
                return possible_inflation(item, _WAVES_OF_SERIES)
            found = possible_inflation(item, _WAVES_OF_ARRIVALS)
            return 1.0 if found == 1 or is_pattern(item.values) else found

        own, parts, blocks = list(map(series, whole)), list(map(series, cells)), None
        # Of many cells, one would always be large by chance.
        most = max(*map(factor, own), sum(map(factor, parts)) / max(1, len(parts)))
        if self.is_plain and units is None and len(self.periods) <= BATCH_ROWS:
            periods = int(self.periods.max()) + 1
            blocks = choose_blocks(periods, own, parts, in_spells=in_spells).count
        return PossibleDependence(factor=round(most, 2), column=self.column, blocks=blocks)


def column_runs_on(values: Floats, segments: Ints | None = None) -> bool:
    return ordering.runs_on(values, segments) and not is_pattern(values[np.isfinite(values)])


def _ranked(values: Floats) -> Floats:
    """Ranks, so that a few outliers neither raise an alarm nor hide one."""
    return np.asarray(pd.Series(values.round(9)).rank(pct=True), dtype=float)


def by_unit(rows: Ints, values: Floats, units: Ints | None) -> tuple[Ints, Floats]:
    """Each unit's first row among these, and its mean. The bounds allow for the rest."""
    if units is None:
        return rows, values
    index = pd.factorize(units[rows])[0]
    first = np.unique(index, return_index=True)[1]
    return rows[first], np.bincount(index, values) / np.bincount(index)


def runs_in_order(values: Floats, segments: Ints | None = None) -> bool:
    """Return whether values that follow each other, within one segment, are alike."""
    series = Series(np.arange(len(values)), _ranked(values))
    return neighbors_agree(series, segments) and not is_pattern(values, _FEW, _FEW)


def inflation_in_order(values: Floats, rivals: int = 1) -> float:
    """Return how many times the variance of the values' mean is that for independent ones."""
    factor = inflation(Series(np.arange(len(values)), values), rivals)
    return 1.0 if factor == 1 or is_pattern(values) else factor


def inflation_in_time(
    time: Time, values: Floats, units: Ints | None = None, rivals: int = 1
) -> float:
    """The same along a time. Values may follow a smooth curve in one that is an input."""
    rows, periods = _periods(time, values)
    firsts, means = by_unit(rows, values[rows], units)
    factor = inflation(Series(periods[firsts], means), rivals, _CURVE * time.is_input)
    return 1.0 if factor == 1 or is_pattern(means) else factor


def _periods(time: Time, values: Floats) -> tuple[Ints, Ints]:
    """The rows with a value in time order, or none if the times are too few, and each period."""
    rows = np.flatnonzero(np.isfinite(values + time.numbers))
    rows = rows[np.argsort(time.numbers[rows], kind="stable")]
    periods = np.zeros(len(values), dtype=np.int64)
    periods[rows[1:]] = np.cumsum(np.diff(time.numbers[rows]) > 0)
    least = _MIN_PERIODS if time.is_clock and not time.is_input else ordering.CYCLE + 1
    return rows if periods.max() + 1 >= least else rows[:0], periods


def runs_in_time(time: Time, values: Floats, units: Ints | None = None) -> bool:
    """Return whether the values of rows that are near in time are alike.

    They may differ smoothly with an input or a date of birth, as they may with any other trait.
    """
    rows, periods = _periods(time, values)
    is_observed = time.is_clock and not time.is_input
    if not len(rows):
        return False
    firsts, means = by_unit(rows, values[rows], units)
    series = Series(periods[firsts], _ranked(means))
    if (
        neighbors_agree(series)
        or (is_observed and drifts(series))
        or (time.is_clock and periods_differ(series, from_next=not is_observed))
    ):
        return not is_pattern(means)
    if units is None or not time.is_clock:
        return False
    return _move_together(periods[rows], units[rows], _ranked(values[rows])) and not is_pattern(
        values[rows]
    )


def _move_together(periods: Ints, units: Ints, values: Floats) -> bool:
    """Whether different units change alike from one period to their next."""
    means = pd.Series(values).groupby([units, periods]).mean()
    changes = means.groupby(level=0).diff().dropna()
    series = Series(changes.index.get_level_values(1).to_numpy(), np.asarray(changes, dtype=float))
    return periods_differ(series, from_next=True)
