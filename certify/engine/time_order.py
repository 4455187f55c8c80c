"""Finds series and scores that run in order, where the target names no `time` or another one."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa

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
from certify.dataset.binding import Dataset
from certify.engine.plan import Job
from certify.formats.setup import Inflation, PossibleDependence, Scoring
from certify.formats.spec import Spec
from certify.notices import Notice
from certify.statistics import records as evidence
from certify.statistics.series import cell_rows, part_series, signed_errors, whole_series
from certify.tables.base import BATCH_ROWS, Table, in_groups
from certify.tables.times import read_times

_MAX_SEGMENTS = 20
"""The order within so many segments is looked at, the largest ones."""
_MAX_CELLS = 10
"""And within so many groups of each attribute, or classes."""
_MIN_PERIODS = 16
_SAME_ORDER = 0.9
"""The rank correlation from which two orders count as one."""
_CURVE = 3
"""So many of the slowest waves make up a smooth curve."""
_FEW = 16
"""Scores with no more turns, or kinds of runs, down the rows were laid out by hand."""
_HEAD = 2000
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
        order = np.argsort(time.numbers[:_HEAD], kind="stable")[: known[:_HEAD].sum()]
        # Rows of one time may be sorted by anything, so only the first of each is compared.
        order = order[np.diff(periods[order], prepend=-1) > 0]
        is_plain = ordering.is_regular(times) or any(_runs_on(item[order]) for item in columns)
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
            rows, means = _by_unit(rows, values[rows], units)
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


def _runs_on(values: Floats, segments: Ints | None = None) -> bool:
    return ordering.runs_on(values, segments) and not is_pattern(values[np.isfinite(values)])


def with_order_notices(
    scoring: Mapping[str, Scoring], jobs: Iterable[Job], dataset: Dataset, table: Table, run: Path
) -> dict[str, Scoring]:
    """Return the scoring, with what the order of the rows means for each job."""
    found, orders = dict(scoring), Orders(dataset, table)
    for job in jobs:
        own, spec = scoring[job.id], job.spec
        # Timings drift with the machine's load, whatever the rows are.
        if not (own.problem or job.spot or spec.basis == "machine") and spec.described().sampled:
            batches = evidence.read_records(
                run / evidence.evidence_name(job.id), dataset.rows, checked=True
            )
            records = pa.concat_tables(batches) if orders.needs_all_rows else next(batches)
            shown = dependence_of(orders, records, job)
            if shown.notices:
                found[job.id] = own.model_copy(update={"notes": [*own.notes, *shown.notices]})
            else:
                update = {"inflation": shown.inflation, "series": shown.series}
                found[job.id] = own.model_copy(update=update)
    return found


def dependence_of(orders: "Orders", records: pa.Table, job: Job) -> "Dependence":
    """Return what the order of the rows says about a job's records."""
    whole = whole_series(records, job.spec)
    cells = [*part_series(records), *_in_segments(whole, job), *in_cells(whole[0], records)]
    is_fitted = bool(job.held_out) and not job.reads_labels
    return Dependence(orders, records, whole, cells, job.spec, is_fitted)


def _in_segments(series: list[Floats], job: Job) -> Iterator[Floats]:
    """Each segment has bounds of its own, and the others' rows could drown its series."""
    if job.segments is None:
        return
    index = job.segments.index[: len(series[0])]
    sizes = np.bincount(index)
    for code in np.argsort(-sizes, kind="stable")[:_MAX_SEGMENTS] if len(sizes) > 1 else ():
        yield from (np.where(index == code, values, np.nan) for values in series)


def in_cells(values: Floats, records: pa.Table) -> Iterator[Floats]:
    """Yield each large group's or class's values. One's errors can rise as another's fall."""
    for rows in cell_rows(records, _MAX_CELLS):
        own = np.full(len(values), np.nan)
        own[rows] = values[rows]
        yield own


@dataclass
class Orders:
    """The orders in which a table's rows may have come: by each of its times, and as they stand."""

    dataset: Dataset
    table: Table

    @cached_property
    def times(self) -> list[Time]:
        target, features = self.dataset.target, self.dataset.features
        meant = {target.label, target.prediction, target.weight, target.time, *target.media_columns}
        columns = [column for name, column in self.dataset.columns.items() if name not in meant]
        return [
            Time(
                column.name,
                read_times(self.table, column).numbers,
                is_clock,
                bool(features and column.name in features.used),
            )
            for column, is_clock in ordering.time_columns(columns)
        ]

    @cached_property
    def _keys(self) -> list[str]:
        """The columns that the rows could be sorted by."""
        columns = self.dataset.columns.values()
        return [item.name for item in columns if item.kind != "other" or item.dates.spelling]

    @cached_property
    def _top(self) -> Callable[[Sequence[str], int], list[Floats]]:
        """Returns so many first values of some columns. A narrow table's are read only once."""
        table, columns = self.table, self.dataset.columns

        @lru_cache(4)
        def read(names: Sequence[str], size: int) -> list[Floats]:
            rows = next(table.batches(names, size))
            return [ordering.sortable(columns[name], rows) for name in names]

        return read

    def _firsts(self, names: Iterable[str], size: int) -> Iterator[Floats]:
        return (key for group in in_groups(tuple(names)) for key in self._top(group, size))

    @cached_property
    def _head(self) -> list[Floats]:
        """The first values of the columns that could run on from row to row."""
        outcomes = self.dataset.target.label, self.dataset.target.prediction
        names = (
            name
            for name, column in self.dataset.columns.items()
            if column.kind in ("number", "boolean") or (name in outcomes and column.kind != "other")
        )
        return list(self._firsts(names, _HEAD))

    @cached_property
    def _timed_courses(self) -> list[tuple[Time, Course]]:
        """The plainest and finest first."""
        found = [(t, c) for t in self.times if t.is_clock and (c := Course.along(t, self._head))]
        return sorted(found, key=lambda item: (not item[1].is_plain, -item[1].periods.max()))

    def _is_covered(self, time: Time, course: Course, named: Time) -> bool:
        """Whether blocks of the named time allow for this one, as for the hours of its days."""
        rows = np.arange(len(time.numbers), dtype=float)
        if course.periods.max() < ordering.CYCLE and not _follows(time, rows):
            own = Course.along(named, self._head)
            if own and own.is_plain:
                return True
        return _follows(named, time.numbers)

    def course(self, records: pa.Table) -> Course | None:
        """Return the order in which the table is a series, unless the target's time follows it."""
        named = _named(name, records) if (name := self.dataset.target.time) else None
        unnamed = (
            c for t, c in self._timed_courses if not (named and self._is_covered(t, c, named))
        )
        timed = next(unnamed, None)
        if timed and timed.is_plain:
            return timed
        head, units = records[:_HEAD], _units(records)
        rows = np.arange(len(head))
        rows = _by_unit(rows, np.zeros(len(rows)), units)[0]
        columns = [item[rows] for item in (*self._head, _predictions(head))]
        if running := list(filter(_runs_on, columns)):
            segments = self._sorted_segments(head, rows, np.zeros(len(rows)))
            if segments is None or (named and _leads(named, rows, segments)):
                return timed
            if any(_runs_on(item, segments) for item in running):
                return Course(None, np.arange(len(records)), is_plain=True)
        return timed

    def records(self, units: Ints | None, periods: Ints | None = None) -> pa.Table:
        """Return records for scores that are no single model's, such as differences."""
        blank = pa.nulls(self.dataset.rows)
        columns = {"score": blank.cast(pa.float64()), "prediction": blank, "label": blank}
        known = {evidence.UNIT: units, evidence.PERIOD: periods}
        return pa.table(columns | {name: own for name, own in known.items() if own is not None})

    @property
    def needs_all_rows(self) -> bool:
        return bool(self.times or self.dataset.target.time)

    def notices(self, records: pa.Table, scores: Iterable[Floats]) -> list[Notice]:
        """Return the first order in which one of these series of the records' scores runs.

        Naming a time that has nothing to do with that order must not end the search.
        """
        varied = [values for values in scores if len(pd.unique(values[np.isfinite(values)])) > 1]
        if not (name := self.dataset.target.time):
            return list(islice(self._runs(records, varied), 1))
        named = _named(name, records)
        found = next(self._runs(records, varied, named), None)
        if found is None or any(runs_in_time(named, values, _units(records)) for values in varied):
            return []
        return [Notice("time-misses-order", column=name), found]

    def _runs(
        self, records: pa.Table, varied: list[Floats], named: Time | None = None
    ) -> Iterator[Notice]:
        units = _units(records)
        for time in self.times:
            is_open = not named or (time.is_clock and not _follows(named, time.numbers))
            if is_open and any(runs_in_time(time, values, units) for values in varied):
                yield Notice("errors-run-in-time", column=time.name)
        if named and _follows(named, np.arange(len(records), dtype=float)):
            return
        top = records[:BATCH_ROWS]  # So many are enough to judge the order of the rows.
        if any(self._runs_in_rows(top, values[: len(top)], units) for values in varied):
            yield Notice("errors-run-in-row-order")

    def _runs_in_rows(self, records: pa.Table, values: Floats, units: Ints | None) -> bool:
        rows = np.flatnonzero(np.isfinite(values))
        rows, values = _by_unit(rows, values[rows], units)
        if not runs_in_order(values):
            return False
        segments = self._sorted_segments(records, rows, values)
        return segments is not None and runs_in_order(values, segments)

    def _sorted_segments(self, records: pa.Table, rows: Ints, values: Floats) -> Ints | None:
        """The runs of these rows that tie in all that they are sorted by. None if that is place."""
        size = _HEAD if rows.max(initial=0) < _HEAD else BATCH_ROWS
        places = (column.name for column in ordering.places(list(self.dataset.columns.values())))
        # Neighbors in space are no series in time.
        if any(ordering.moves_by_small_steps(key[rows]) for key in self._firsts(places, size)):
            return None
        outcomes = list(_outcomes(records))

        def keys() -> Iterator[Floats]:
            yield values
            yield from (key[rows] for key in chain(self._firsts(self._keys, size), outcomes))

        return ordering.sorted_segments(keys, len(rows))

    def inflation(
        self, records: pa.Table, whole: Sequence[Floats], cells: Sequence[Floats], is_fitted: bool
    ) -> Inflation | None:
        """Return the most that a dependence too faint for a notice adds to the variance."""
        units, top = _units(records), records[:BATCH_ROWS]
        tried = [(values, len(whole)) for values in whole]
        tried += [(values, 2 * len(cells)) for values in cells]

        def along(time: Time) -> float:
            return max(inflation_in_time(time, values, units, rivals) for values, rivals in tried)

        times, by_rows = [time for time in self.times if time.is_clock], True
        if is_fitted:
            times = [time for time in times if not time.is_input]
        if name := self.dataset.target.time:
            named = _named(name, records)
            times = [time for time in times if not _follows(named, time.numbers)]
            by_rows = not _follows(named, np.arange(len(records), dtype=float))
            if along(named) > 1:  # The blocks allow for it.
                return None
        found: list[tuple[float, str | None]] = [(along(time), time.name) for time in times]
        for values, rivals in tried if by_rows else ():
            found.append((self._inflation_in_rows(top, values[: len(top)], units, rivals), None))
        factor, column = max(found, key=itemgetter(0), default=(1.0, None))
        return Inflation(factor=round(factor, 2), column=column) if factor > 1 else None

    def _inflation_in_rows(
        self, records: pa.Table, values: Floats, units: Ints | None, rivals: int
    ) -> float:
        rows = np.flatnonzero(np.isfinite(values))
        rows, values = _by_unit(rows, values[rows], units)
        if inflation_in_order(values, rivals) == 1:
            return 1.0
        if (segments := self._sorted_segments(records, rows, values)) is None:
            return 1.0
        means = np.bincount(segments, values) / np.bincount(segments)
        return inflation_in_order((values - means[segments]).round(9), rivals)


@dataclass
class Dependence:
    """What the order of a table's rows says about some scores. Every command asks this class."""

    orders: Orders
    records: pa.Table
    whole: Sequence[Floats]
    """Series over all the rows, with NaN for a row that has no score."""
    cells: Sequence[Floats]
    """Those of single groups, classes, parts or segments."""
    spec: Spec
    is_fitted: bool = False
    """Whether the scores come from a function that was fitted to the inputs."""

    @cached_property
    def notices(self) -> list[Notice]:
        """The order in which the scores plainly run, if any."""
        return self.orders.notices(self.records, [*self.whole, *self.cells])

    @cached_property
    def inflation(self) -> Inflation | None:
        """The fainter dependence that they show."""
        return self.orders.inflation(self.records, self.whole, self.cells, self.is_fitted)

    @cached_property
    def course(self) -> Course | None:
        return self.orders.course(self.records)

    @cached_property
    def series(self) -> PossibleDependence | None:
        """The dependence that they cannot rule out, if the table is a series."""
        if self.course is None:
            return None
        units, in_spells = _units(self.records), "label" in self.spec.needs
        return self.course.allowing(self.whole, self.cells, units, in_spells=in_spells)

    @property
    def factor(self) -> float:
        """How many times the variance of independent rows is to be allowed for."""
        return max(item.factor if item else 1.0 for item in (self.inflation, self.series))

    @property
    def blocks(self) -> int | None:
        return self.series.blocks if self.series else None

    @property
    def is_plain(self) -> bool:
        """Whether the table is plainly a series."""
        return bool(self.course and self.course.is_plain)


def _leads(time: Time, rows: Ints, segments: Ints) -> bool:
    """Whether these rows are in order of the time, at least within each segment."""
    steps = np.diff(time.numbers[rows])[np.diff(segments) == 0]
    in_order = _follows(time, np.arange(len(time.numbers), dtype=float))
    return in_order or bool((steps >= 0).all() or (steps <= 0).all())


def _named(name: str, records: pa.Table) -> Time:
    return Time(name, records[evidence.PERIOD].to_numpy().astype(float), True, False)


def _follows(time: Time, order: Floats) -> bool:
    """Whether blocks of this time are about the same as blocks in that order."""
    rows = pd.DataFrame({"time": time.numbers, "order": order})[:: 1 + len(order) // BATCH_ROWS]
    return not abs(rows.corr("spearman").to_numpy()[0, 1]) < _SAME_ORDER


def _units(records: pa.Table) -> Ints | None:
    if evidence.UNIT not in records.column_names:
        return None
    units = records[evidence.UNIT].fill_null(-1).to_numpy()
    return np.where(units < 0, -1 - np.arange(len(units)), units)


def _outcomes(records: pa.Table) -> Iterator[Floats]:
    """What else the rows may be sorted by: the model's output, and its error."""
    yield evidence.scores(records)
    yield _predictions(records)
    if (errors := signed_errors(records)) is not None:
        yield from (errors, np.abs(errors))


def _predictions(records: pa.Table) -> Floats:
    found = records["prediction"].to_numpy()
    return np.asarray(
        found if signed_errors(records) is not None else pd.factorize(found)[0], float
    )


def _ranked(values: Floats) -> Floats:
    """Ranks, so that a few outliers neither raise an alarm nor hide one."""
    return np.asarray(pd.Series(values.round(9)).rank(pct=True), dtype=float)


def _by_unit(rows: Ints, values: Floats, units: Ints | None) -> tuple[Ints, Floats]:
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
    firsts, means = _by_unit(rows, values[rows], units)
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
    firsts, means = _by_unit(rows, values[rows], units)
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
