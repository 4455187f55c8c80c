"""Which of a table's columns may be times, by which it is sorted, and what shows a series."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from certify.bounds.arrays import Floats, Ints
from certify.dataset.identifiers import name_words
from certify.tables.base import Rows
from certify.tables.columns import Column
from certify.tables.times import holds_times

CYCLE = 60
"""A column with no more values may be the hour or the week of the year, and so no series."""

_LAG = 8
_MIN_CHANGES = 20
_PERIODS = "day|week|month|quarter|year|period|hour|step|tag|woche|monat|jahr|jour|mois|dia|mes"
_DATES = "date|datetime|timestamp|datum|fecha|yyyymm|yyyymmdd|yearmonth|unixtime"
_CLOCK = re.compile(
    rf"({_PERIODS}|t|ts|dt|ds|time|timestep|epoch|time (step|stamp|period)|year (week|month))"
    rf"( (id|idx|index|no|nr|num|number))?|(\w+ )*({_DATES})( \w+)*|(\w+ )+(at|ts)"
)
_PERHAPS = re.compile(rf"(\w+ )*({_PERIODS}|time)( \w+)*")
_RATE = re.compile(r"(\w+ )*(per|since|until|age)( \w+)*")
_OF_A_THING = re.compile(
    r"(\w+ )*(birth\w*|born|dob|built|founded|hired?|joined|join|signup|sign up|registered|"
    r"registration|opened|manufactured?|expiry|expires|expiration|maturity|geburt\w*)( \w+)*"
)
_PLACE = re.compile(r"(\w+ )*(lat|latitude|lon|lng|long|longitude|easting|northing)")


class TimeColumn(NamedTuple):
    column: Column
    is_clock: bool
    """Whether it seems to say when a row was observed. A date of birth does not."""


def time_columns(columns: Sequence[Column]) -> list[TimeColumn]:
    """Return the columns that are times by their type or their name, the likeliest first."""
    found = []
    for column in columns:
        words = name_words(column.name)
        is_varied = not column.doubt and (column.counts is None or len(column.counts) > 2)
        is_clock = holds_times(column) or bool(_CLOCK.fullmatch(words))
        if is_varied and (is_clock or (_PERHAPS.fullmatch(words) and not _RATE.fullmatch(words))):
            found.append(TimeColumn(column, is_clock and not _OF_A_THING.fullmatch(words)))
    return sorted(found, key=lambda item: (not item.is_clock, not holds_times(item.column)))


def likely_time(columns: Sequence[Column]) -> str | None:
    """Return the column to propose as `time`: one that is surely a time, and no short cycle."""
    for column, is_clock in time_columns(columns):
        counts = column.counts
        if is_clock and (counts is None or len(counts) > CYCLE) and not column.dates.broken:
            is_time = holds_times(column) and not column.dates.doubt(column.name)
            if is_time or (column.kind == "number" and _is_counter(column)):
                return column.name
    return None


def _is_counter(column: Column) -> bool:
    """Whether it holds nearly all whole numbers in its range, which a duration does not."""
    values = np.inf if column.counts is None else len(column.counts)
    return not column.fractions and values >= 0.95 * (column.high - column.low)


def sortable(column: Column, rows: Rows) -> Floats:
    """Return the column's numbers, or else codes that rise as new values appear."""
    if column.kind in ("number", "boolean") and not column.doubt:
        return column.stored(rows.cells)
    return column.encode(rows.cells)[0].astype(float)


def sorted_segments(keys: Callable[[], Iterable[Floats]], rows: int) -> Ints:
    """Return a number for each row, which rises wherever a key that the rows are sorted by changes.

    Rows are sorted by a key if its equal values stand together, or if it only rises or only falls,
    within the segments of the keys before it. A key that merely counts the rows does not sort them.
    `keys` yields them anew for each round, so that those of a wide table need not all be held.
    """
    breaks = np.zeros(rows - 1, dtype=bool)
    while True:
        segments, best, fewest = np.concatenate([[0], np.cumsum(breaks)]), None, rows
        for given in keys():
            key = np.nan_to_num(given, nan=np.finfo(float).max / 4, posinf=0, neginf=0)
            changes = np.diff(key) != 0
            if (count := int(changes.sum())) < fewest and _sorts(key, segments):
                best, fewest = changes, count
        if best is None:
            return segments
        breaks |= best


def _sorts(key: Floats, segments: Ints) -> bool:
    steps = np.diff(key)[np.diff(segments) == 0]
    changes = steps[steps != 0]
    if not len(changes):
        return False
    if 2 * len(changes) <= len(steps) + 1:
        values = pd.DataFrame({"segment": segments, "key": key}).drop_duplicates()
        return bool(len(values) == segments[-1] + 1 + len(changes))
    counts = not (changes % 1).any() or np.allclose(changes, changes[0])
    return not counts and bool((changes > 0).all() or (changes < 0).all())


def places(columns: Sequence[Column]) -> Iterator[Column]:
    """Yield the columns that hold coordinates."""
    for column in columns:
        if column.kind == "number" and _PLACE.fullmatch(name_words(column.name)):
            yield column


def moves_by_small_steps(coordinate: Floats) -> bool:
    """Return whether most rows are at another place than the row before, but near it."""
    known = coordinate[np.isfinite(coordinate)]
    steps = np.diff(known)
    return 4 * int(np.count_nonzero(steps)) > len(steps) > 0 and bool(
        np.mean(steps**2) < known.var()
    )


def is_regular(times: Floats) -> bool:
    """Return whether periods come at even steps, each with as many rows. Arrivals do not."""
    periods, rows = np.unique(times, return_counts=True)
    steps = np.diff(periods)
    is_even = np.abs(steps / np.median(steps) - 1) < 0.15  # Months differ, and weekends are gaps.
    return bool(is_even.mean() >= 0.7 and np.mean(rows == np.median(rows)) >= 0.8)


def is_sorted(times: Floats) -> bool:
    """Return whether nearly all steps down the rows go the same way in time."""
    steps = np.diff(times)
    return bool(abs(np.sign(steps).sum()) >= 0.9 * np.count_nonzero(steps))


def runs_on(values: Floats, segments: Ints | None = None) -> bool:
    """Return whether values wander, and are plainly nearer to the next than to one further on.

    Those that follow a column by which the rows are sorted are not. No two `segments` are compared.
    """
    known = np.isfinite(values)
    values, parts = values[known], np.zeros(known.sum()) if segments is None else segments[known]
    near, far = (np.flatnonzero(parts[lag:] == parts[:-lag]) for lag in (1, _LAG))
    steps = np.diff(values)[near]
    signs = np.sign(steps[steps != 0])
    if min(len(signs), len(far)) < _MIN_CHANGES or np.mean(signs[1:] != signs[:-1]) < 0.2:
        return False
    ranks = pd.Series(values).rank().to_numpy()
    most = min(0.6, np.exp(-7 / len(far) ** 0.5))
    return bool(
        np.var(ranks[near + 1] - ranks[near]) < most * np.var(ranks[far + _LAG] - ranks[far])
    )
