"""How a statistic reads rows as they arrive, so that a monitor can test its limit.

The monitor has a sequential test for each kind of stream: `Shares` that are each held to the limit,
`GroupPairs` that are held against each other, a `Fact`, and the `Rankings` of `mean_streams`.
"""

import heapq
import json
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from certify.bounds.arrays import Floats, Ints, Mask
from certify.formats.scheme import Requirement
from certify.formats.spec import Spec
from certify.statistics import records as evidence
from certify.tables.spelling import loose_key
from certify.text import quoted

if TYPE_CHECKING:
    from certify.formats.monitor import Counts

Ends = tuple[float, float]
"""A cell's rate where it is the lower of two, and where it is the higher."""
ALL_ROWS = "[[], []]"
"""The key of the one cell of a stream that has no groups or parts."""
POSITION = "position"
"""The column that says when a row is bet on. The rows of a unit share one position."""


class TrueValues(NamedTuple):
    """What the target's own data shows of a regression's true values."""

    mean: float = 0.0
    deviation: float = 0.0
    spread: float = 0.0
    """Their mean distance from the mean."""
    farthest: float = 0.0

    @classmethod
    def of(cls, labels: Floats, weights: Floats | None) -> Self:
        weights = np.isfinite(labels) * (1.0 if weights is None else weights)
        if not weights.sum():
            return cls()
        labels, weights = labels[weights > 0], weights[weights > 0] / weights.sum()
        distances = np.abs(labels - (mean := weights @ labels))
        found = mean, (weights @ distances**2) ** 0.5, weights @ distances, distances.max()
        return cls(*map(float, found))

    def reach(self, deviations: float) -> float:
        """Return the size up to which errors and distances that were not seen are allowed for."""
        return max(deviations * self.deviation, self.farthest)


class Terms(NamedTuple):
    """What a stream may need to know besides the records."""

    requirement: Requirement
    spec: Spec
    skips_ungrouped: bool
    true_values: TrueValues = TrueValues()


class ShareRows(NamedTuple):
    """The rows of one batch that belong to one share."""

    key: str
    """The same in every batch."""
    detail: str
    """Names the share in an alarm."""
    positions: Ints
    bad: Floats
    """How badly each of these rows went: at least 0, and for a true share 0 or 1."""
    label_free: bool = False
    """Whether it has scored a row that lacks a true outcome."""


class MonitoredStream:
    is_per_row = False
    """Whether each row is a success or a failure, so that models can be compared on it."""
    has_groups = False
    """Whether it has a cell for each protected group."""
    reads_true_values = False
    least_share = 0.0
    """A cell with a smaller share of a batch is too noisy to give the batch's figure."""

    def under(self, terms: Terms) -> Self:
        """Return the stream for one requirement."""
        return self

    def values(self, records: pa.Table) -> Floats:
        """Return what each row counts as, on a scale from 0 to 1, or NaN if that is not known."""
        return np.asarray(evidence.would_count(records).cast(pa.float64()).to_numpy())

    def cells(
        self, records: pa.Table, groupings: Sequence[Sequence[str]]
    ) -> "Iterator[tuple[str, Counts]]":
        """Yield each cell's key and counts. `groupings` are the sets of attributes to compare."""
        for names in groupings or [[]]:
            yield from self._cells_by(records, list(map(evidence.group_column, names)))

    def _cells_by(self, records: pa.Table, columns: list[str]) -> "Iterator[tuple[str, Counts]]":
        status, values = statuses(records["status"]), self.values(records)
        for key, (_, at) in members(records, columns).items():
            yield key or ALL_ROWS, counts_of(records, at, status[at], values[at])

    def figures(self, rates: Sequence[Ends], better: str) -> list[float]:
        """Return the figures that the cells of one table give. The worst is held to the limit."""
        return [low if better == "higher" else high for low, high in rates]


class Shares(MonitoredStream, ABC):
    @abstractmethod
    def shares(self, records: pa.Table, kept: dict[str, float], better: str) -> Iterator[ShareRows]:
        """Yield the scored rows of each share. What it puts in `kept`, the next batch gets."""

    def level(self, limit: float, better: str) -> float:
        """Return the highest mean of `ShareRows.bad` at which the limit holds."""
        return 1 - limit if better == "higher" else limit


class OneShare(Shares):
    is_per_row = True

    def shares(self, records: pa.Table, kept: dict[str, float], better: str) -> Iterator[ShareRows]:
        yield ShareRows("", "", np.arange(len(records)), _bad(records, better))


class ClassShares(Shares):
    """One share for each true outcome."""

    def cells(
        self, records: pa.Table, groupings: Sequence[Sequence[str]]
    ) -> "Iterator[tuple[str, Counts]]":
        return self._cells_by(records, ["part"])

    def shares(self, records: pa.Table, kept: dict[str, float], better: str) -> Iterator[ShareRows]:
        bad = _bad(records, better)
        for key, (values, at) in members(records, ["part"]).items():
            yield ShareRows(key, f"where the true outcome is {values[0]}", at, bad[at])


class PartShares(Shares):
    """One share for each of several parts that may overlap."""

    def __init__(self, part: str = "part") -> None:
        self._part = part

    def under(self, terms: Terms) -> Self:
        return type(self)(terms.spec.part)

    def cells(
        self, records: pa.Table, groupings: Sequence[Sequence[str]]
    ) -> "Iterator[tuple[str, Counts]]":
        every = np.arange(len(records))
        for name, scores in evidence.each(records):
            status = statuses(evidence.part_status(records, name))
            status[np.isnan(scores)] = ""
            counted = np.where(status == "scored", scores, np.nan)
            yield json.dumps([["each"], [name]]), counts_of(records, every, status, counted)

    def shares(self, records: pa.Table, kept: dict[str, float], better: str) -> Iterator[ShareRows]:
        unlabelled = evidence.has_status(records, evidence.UNLABELLED)
        for name, scores in evidence.each(records):
            scored = statuses(evidence.part_status(records, name)) == "scored"
            at = np.flatnonzero(scored & ~np.isnan(scores))
            bad = 1 - scores if better == "higher" else scores
            detail = f"for the {self._part} {quoted(name)}"
            yield ShareRows(name, detail, at, bad[at], bool((scored & unlabelled).any()))


class GroupPairs(MonitoredStream, ABC):
    """One stream for each ordered pair of protected groups."""

    has_groups = True

    def __init__(self, *, by_part: bool = False) -> None:
        self.by_part = by_part
        """Whether the groups are compared in each part of the rows by itself."""

    @abstractmethod
    def line(self, limit: float) -> tuple[float, float]:
        """Return `scale` and `slack`: the limit holds while `scale * high - low <= slack`."""


class Ratios(GroupPairs):
    def line(self, limit: float) -> tuple[float, float]:
        return limit, 0.0

    def figures(self, rates: Sequence[Ends], better: str) -> list[float]:
        return [low / high for low, high in _farthest_apart(rates) if high]


class Gaps(GroupPairs):
    def line(self, limit: float) -> tuple[float, float]:
        return 1.0, limit

    def figures(self, rates: Sequence[Ends], better: str) -> list[float]:
        return [high - low for low, high in _farthest_apart(rates)]


def _farthest_apart(rates: Sequence[Ends]) -> list[Ends]:
    """The few pairs of two different cells among which the worst one is."""
    lowest = heapq.nsmallest(2, range(len(rates)), key=lambda at: rates[at][0])
    highest = heapq.nlargest(2, range(len(rates)), key=lambda at: rates[at][1])
    return [(rates[low][0], rates[high][1]) for low in lowest for high in highest if low != high]


class Fact(MonitoredStream):
    """The highest score of any row is held to the limit as it stands."""

    def cells(
        self, records: pa.Table, groupings: Sequence[Sequence[str]]
    ) -> "Iterator[tuple[str, Counts]]":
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


def _bad(records: pa.Table, better: str) -> Floats:
    return 1 - evidence.successes(records, better)


def scored_counts(records: pa.Table, at: Ints, values: Floats) -> "Counts":
    """Return the counts of some scored records, which have these values."""
    return counts_of(records, at, np.full(len(at), "scored"), values)


def parts_of(records: pa.Table, at: Ints, in_use: Mask) -> Floats:
    """Return what the records `at` weigh in one cell. A unit's rows there share its weight."""
    parts = in_use.astype(float)
    if evidence.WEIGHT in records.column_names:
        parts *= records[evidence.WEIGHT].to_numpy()[at]
    if evidence.UNIT in records.column_names:
        index = np.unique(records[evidence.UNIT].to_numpy()[at], return_inverse=True)[1]
        totals = np.bincount(index, parts)[index]
        parts *= records[evidence.UNIT_WEIGHT].to_numpy()[at] / np.where(totals > 0, totals, 1)
    return parts


def counts_of(records: pa.Table, at: Ints, status: np.ndarray, values: Floats) -> "Counts":
    """Count the records `at`, given each one's status and value."""
    from certify.formats.monitor import Counts

    scored, unlabelled = status == "scored", status == "unlabelled"
    failed, ungrouped = status == "failed", status == evidence.NO_GROUP
    parts, size = parts_of(records, at, scored | unlabelled | failed | ungrouped), int(scored.sum())
    if evidence.UNIT in records.column_names:
        size = len(np.unique(records[evidence.UNIT].to_numpy()[at][scored]))
    return Counts(
        size=size,
        scored=float(parts[scored].sum()),
        counted=float(np.nansum((parts * values)[scored])),
        failed=float(parts[failed].sum()),
        may_count=float(parts[unlabelled & (values != 0)].sum()),
        may_not_count=float(parts[unlabelled & (values != 1)].sum()),
        ungrouped=float(parts[ungrouped].sum()),
    )
