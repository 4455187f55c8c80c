"""How a statistic reads rows as they arrive, so that a monitor can test its limit.

There are three kinds of stream, and the monitor has a sequential test for each: `Shares` that are
each held to the limit, `GroupPairs` that are held against each other, and a `Fact`.
"""

import itertools
import json
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from certify.bounds.arrays import Floats, Ints, Mask
from certify.formats.monitor import Counts
from certify.formats.spec import Spec
from certify.statistics import records as evidence
from certify.tables.spelling import loose_key
from certify.text import quoted

Ends = tuple[float, float]
"""A cell's rate where it is the lower of two, and where it is the higher."""


class ShareRows(NamedTuple):
    """The rows of one batch that belong to one share."""

    key: str
    """The same in every batch."""
    detail: str
    """Names the share in an alarm."""
    positions: Ints
    bad: Floats
    """1 for each of these rows that went badly, and else 0."""
    label_free: bool = False
    """Whether it has scored a row that lacks a true outcome."""


class MonitoredStream(ABC):
    is_per_row = False
    """Whether each row is a success or a failure, so that models can be compared on it."""

    @abstractmethod
    def cells(
        self, records: pa.Table, groupings: Sequence[Sequence[str]]
    ) -> Iterator[tuple[str, Counts]]:
        """Yield each cell's key and counts. `groupings` are the sets of attributes to compare."""

    def figures(self, rates: Sequence[Ends], better: str) -> list[float]:
        """Return the figures that the cells of one table give. The worst is held to the limit."""
        return [low if better == "higher" else high for low, high in rates]


class Shares(MonitoredStream):
    @abstractmethod
    def shares(self, records: pa.Table, spec: Spec) -> Iterator[ShareRows]:
        """Yield the scored rows of each share."""


class OneShare(Shares):
    is_per_row = True

    def cells(
        self, records: pa.Table, groupings: Sequence[Sequence[str]]
    ) -> Iterator[tuple[str, Counts]]:
        return _cells_by(records, [])

    def shares(self, records: pa.Table, spec: Spec) -> Iterator[ShareRows]:
        yield ShareRows("", "", np.arange(len(records)), _bad(records, spec))


class ClassShares(Shares):
    """One share for each true outcome."""

    def cells(
        self, records: pa.Table, groupings: Sequence[Sequence[str]]
    ) -> Iterator[tuple[str, Counts]]:
        return _cells_by(records, ["part"])

    def shares(self, records: pa.Table, spec: Spec) -> Iterator[ShareRows]:
        bad = _bad(records, spec)
        for key, (values, at) in members(records, ["part"]).items():
            yield ShareRows(key, f"where the true outcome is {values[0]}", at, bad[at])


class PartShares(Shares):
    """One share for each of several parts that may overlap."""

    def cells(
        self, records: pa.Table, groupings: Sequence[Sequence[str]]
    ) -> Iterator[tuple[str, Counts]]:
        every = np.arange(len(records))
        for name, scores in evidence.each(records):
            status = statuses(evidence.part_status(records, name))
            status[np.isnan(scores)] = ""
            counted = np.where(status == "scored", scores, np.nan)
            yield json.dumps([["each"], [name]]), _counts(records, every, status, counted)

    def shares(self, records: pa.Table, spec: Spec) -> Iterator[ShareRows]:
        unlabelled = evidence.has_status(records, evidence.UNLABELLED)
        for name, scores in evidence.each(records):
            scored = statuses(evidence.part_status(records, name)) == "scored"
            at = np.flatnonzero(scored & ~np.isnan(scores))
            bad = 1 - scores if spec.better == "higher" else scores
            detail = f"for the {spec.part} {quoted(name)}"
            yield ShareRows(name, detail, at, bad[at], bool((scored & unlabelled).any()))


class GroupPairs(MonitoredStream):
    """One stream for each ordered pair of protected groups."""

    @abstractmethod
    def line(self, limit: float) -> tuple[float, float]:
        """Return `scale` and `slack`: the limit holds while `scale * high - low <= slack`."""

    def cells(
        self, records: pa.Table, groupings: Sequence[Sequence[str]]
    ) -> Iterator[tuple[str, Counts]]:
        for names in groupings or [[]]:
            yield from _cells_by(records, list(map(evidence.group_column, names)))


class Ratios(GroupPairs):
    def line(self, limit: float) -> tuple[float, float]:
        return limit, 0.0

    def figures(self, rates: Sequence[Ends], better: str) -> list[float]:
        return [low / high for (low, _), (_, high) in itertools.permutations(rates, 2) if high]


class Gaps(GroupPairs):
    def line(self, limit: float) -> tuple[float, float]:
        return 1.0, limit

    def figures(self, rates: Sequence[Ends], better: str) -> list[float]:
        return [high - low for (low, _), (_, high) in itertools.permutations(rates, 2)]


class Fact(MonitoredStream):
    """The highest score of any row is held to the limit as it stands."""

    def cells(
        self, records: pa.Table, groupings: Sequence[Sequence[str]]
    ) -> Iterator[tuple[str, Counts]]:
        return iter(())


def members(records: pa.Table, columns: list[str]) -> dict[str, tuple[list[str | None], Ints]]:
    """Return each group's values and positions, under a key that is the same in every batch."""
    if not columns:
        return {"": ([], np.arange(len(records)))}
    keys = pa.table({name: pc.cast(records[name], pa.string()) for name in columns})
    keys = keys.append_column("at", pa.array(np.arange(len(records))))
    found = keys.group_by(columns, use_threads=False).aggregate([("at", "list")])
    groups: dict[str, tuple[list[str | None], Ints]] = {}
    for index in range(len(found)):
        values = [found[name][index].as_py() for name in columns]
        key = json.dumps([columns, [value and loose_key(value) for value in values]])
        positions = found["at_list"][index].values.to_numpy()
        if key in groups:  # Another spelling, such as 1.0 beside 1.
            positions = np.concatenate([groups[key][1], positions])
        groups[key] = values, np.sort(positions)
    return dict(sorted(groups.items()))


def statuses(column: pa.ChunkedArray) -> np.ndarray:
    """Return a column of statuses as an array of strings."""
    return np.array(column.cast(pa.string()).to_numpy(), dtype=object)


def _bad(records: pa.Table, spec: Spec) -> Floats:
    return 1 - evidence.successes(records, spec.better)


def _cells_by(records: pa.Table, columns: list[str]) -> Iterator[tuple[str, Counts]]:
    status = statuses(records["status"])
    counted = evidence.would_count(records).cast(pa.float64()).to_numpy()
    for key, (_, at) in members(records, columns).items():
        yield key or "[[], []]", _counts(records, at, status[at], counted[at])


def scored_counts(records: pa.Table, at: Ints, counted: Mask) -> Counts:
    """Return the counts of some scored records, of which those `counted` are."""
    return _counts(records, at, np.full(len(at), "scored"), counted.astype(float))


def _counts(records: pa.Table, at: Ints, status: np.ndarray, counted: Floats) -> Counts:
    """Count the records `at`. `counted` is 1 or 0 for each, and NaN where that is not known."""
    scored, unlabelled = status == "scored", status == "unlabelled"
    failed, ungrouped = status == "failed", status == evidence.NO_GROUP
    parts, size = np.ones(len(at)), int(scored.sum())
    if evidence.WEIGHT in records.column_names:
        parts = records[evidence.WEIGHT].to_numpy()[at] * (scored | unlabelled | failed | ungrouped)
    if evidence.UNIT in records.column_names:  # A unit's rows in the cell share its weight.
        index = np.unique(records[evidence.UNIT].to_numpy()[at], return_inverse=True)[1]
        totals, size = np.bincount(index, parts)[index], len(np.unique(index[scored]))
        parts *= records[evidence.UNIT_WEIGHT].to_numpy()[at] / np.where(totals > 0, totals, 1)
    return Counts(
        size=size,
        scored=float(parts[scored].sum()),
        counted=float(parts[scored & (counted == 1)].sum()),
        failed=float(parts[failed].sum()),
        may_count=float(parts[unlabelled & (counted != 0)].sum()),
        may_not_count=float(parts[unlabelled & (counted != 1)].sum()),
        ungrouped=float(parts[ungrouped].sum()),
    )
