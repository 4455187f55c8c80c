"""Finds series and scores that run in order, where the target names no `time` or another one."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from certify.bounds.arrays import Floats, Ints
from certify.dataset import ordering
from certify.dataset.binding import Dataset
from certify.engine.plan import Job
from certify.formats.setup import Inflation, PossibleDependence, Scoring
from certify.formats.spec import Spec
from certify.notices import Notice
from certify.statistics import records as evidence
from certify.statistics.in_order import (
    HEAD_ROWS,
    Course,
    Time,
    by_unit,
    column_runs_on,
    inflation_in_order,
    inflation_in_time,
    runs_in_order,
    runs_in_time,
)
from certify.statistics.series import cell_rows, part_series, signed_errors, whole_series
from certify.tables.base import BATCH_ROWS, Table, in_groups
from certify.tables.times import read_times

_MAX_SEGMENTS = 20
"""The order within so many segments is looked at, the largest ones."""
_MAX_CELLS = 10
"""And within so many groups of each attribute, or classes."""
_SAME_ORDER = 0.9
"""The rank correlation from which two orders count as one."""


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
        return list(self._firsts(names, HEAD_ROWS))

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
        head, units = records[:HEAD_ROWS], _units(records)
        rows = np.arange(len(head))
        rows = by_unit(rows, np.zeros(len(rows)), units)[0]
        columns = [item[rows] for item in (*self._head, _predictions(head))]
        if running := list(filter(column_runs_on, columns)):
            segments = self._sorted_segments(head, rows, np.zeros(len(rows)))
            if segments is None or (named and _leads(named, rows, segments)):
                return timed
            if any(column_runs_on(item, segments) for item in running):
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
        rows, values = by_unit(rows, values[rows], units)
        if not runs_in_order(values):
            return False
        segments = self._sorted_segments(records, rows, values)
        return segments is not None and runs_in_order(values, segments)

    def _sorted_segments(self, records: pa.Table, rows: Ints, values: Floats) -> Ints | None:
        """The runs of these rows that tie in all that they are sorted by. None if that is place."""
        size = HEAD_ROWS if rows.max(initial=0) < HEAD_ROWS else BATCH_ROWS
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
        rows, values = by_unit(rows, values[rows], units)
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
