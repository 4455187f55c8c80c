"""Counts of rows by group, which is all that a statistic of shares needs to keep."""

from abc import abstractmethod
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from certify.evidence import records as evidence
from certify.evidence.statistics.base import Statistic, Terms
from certify.formats.report import Group, GroupValues
from certify.inputs.spelling import natural
from certify.stats.share import Count, share_bounds

Columns = tuple[str, ...]
Values = tuple[str | None, ...]
Tally = Counter[tuple[Columns, Values, str, bool | None]]
"""Rows by the grouping, their values in it, their status and whether they would be counted."""


@dataclass
class Cell:
    """The rows of one group that are in use."""

    events: int = 0
    scored: int = 0
    failed: int = 0
    rows: int = 0
    stray_events: int = 0
    """Rows that could be further events here: unlabelled ones, and those of an unknown group."""
    stray_misses: int = 0
    """Rows that could be further rows here, and no events."""
    displaced: int = 0

    @property
    def count(self) -> Count:
        strays = self.stray_events, self.stray_misses
        return Count(self.events, self.scored, self.failed, *strays, self.displaced)

    def with_strays(self, others: Iterable["Cell"]) -> "Cell":
        """This cell, if any of the others' rows may belong to it."""
        cell = replace(self)
        for other in others:
            cell.stray_events += other.events + other.failed + other.stray_events
            cell.stray_misses += other.scored - other.events + other.failed + other.stray_misses
        return cell

    def describe(self, values: GroupValues, alpha: float, excluded: bool = False) -> Group:
        lower, upper = share_bounds(self.count, alpha)
        return Group(
            group=values,
            rows=self.rows,
            n=self.scored,
            count=self.events,
            rate=self.count.rate,
            lower=lower,
            upper=upper,
            failed=self.failed,
            excluded=excluded,
        )


class Tallying(Statistic[Tally]):
    @abstractmethod
    def groupings(self, terms: Terms) -> list[Columns]:
        """The sets of evidence columns by which rows are counted."""

    def accumulate(self, records: pa.Table, terms: Terms) -> Tally:
        tally: Tally = Counter()
        flags = evidence.would_count(records)
        for columns in self.groupings(terms):
            keys = records.select([*columns, "status"]).append_column("counted", flags)
            for cell in keys.group_by(keys.column_names).aggregate([([], "count_all")]).to_pylist():
                values = tuple(cell[column] for column in columns)
                tally[columns, values, cell["status"], cell["counted"]] = cell["count_all"]
        return tally

    def merge(self, first: Tally, second: Tally) -> Tally:
        return first + second


def cells(tally: Tally, columns: Columns, terms: Terms) -> dict[Values, Cell]:
    found: dict[Values, Cell] = defaultdict(lambda: Cell(displaced=terms.displaced))
    for (grouping, values, status, counted), rows in tally.items():
        if grouping == columns and status != "excluded":
            cell = found[values]
            cell.rows += rows
            cell.events += rows * (status == "scored" and bool(counted))
            cell.scored += rows * (status == "scored")
            cell.failed += rows * (status == "failed")
            cell.stray_events += rows * (status == "unlabelled" and counted is not False)
            cell.stray_misses += rows * (status == "unlabelled" and counted is not True)
    order = sorted(found, key=lambda values: [(v is None, natural(v or "")) for v in values])
    return {values: found[values] for values in order}


def least_known(groups: Sequence[Group]) -> GroupValues:
    return max(groups, key=lambda group: (group.upper or 0) - (group.lower or 0)).group
