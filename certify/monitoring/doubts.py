"""What the rows in doubt of recent batches could hide, and what they leave certain.

The sequential tests use only the rows that are known. Here the others are counted as an assessment
counts them: for the model before a batch may add to an alarm, and against it before all is well.
"""

import json
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from certify.bounds.serial import in_blocks, stretch_for
from certify.bounds.share import Bounds, Count, share_bounds
from certify.dataset.attributes import SMALL_SHARE
from certify.engine.doubts import doubted_codes
from certify.engine.verdicts import Decided, Rows, reach_verdict, with_ways_out
from certify.formats.disclosure import MIN_CELL
from certify.formats.monitor import Counts, Recent, Spells
from certify.formats.scheme import Requirement, ResolvedScheme
from certify.formats.spec import Spec
from certify.formats.target import Target
from certify.monitoring.segments import UNRECORDED
from certify.notices import Notice
from certify.statistics import find_statistic
from certify.statistics.assumptions import Assumed
from certify.statistics.streams import Ends, Fact, MonitoredStream, Terms, TrueValues

RECENT_ROWS = 2000
"""A doubt about a batch stands until so many further rows have been taken."""
UNKNOWN = Bounds(-math.inf, math.inf)
"""A test that has raised no alarm shows nothing."""
_LOOKS = 20
"""Batches that are judged by themselves are many, so each gets this much smaller a share of α."""

Cells = dict[tuple[str | None, ...], Counts]


def with_batch(recent: Sequence[Recent], latest: Recent) -> list[Recent]:
    """Return the recent batches with this one added, and those that have expired dropped.

    A batch whose labels came later takes the place of its earlier self.
    """
    kept, rows = [latest], latest.rows
    for item in reversed(recent):
        if item.start != latest.start and rows < RECENT_ROWS:
            kept.append(item)
            rows += item.rows
    return kept[::-1]


@dataclass(frozen=True)
class Counting:
    """Reads one requirement's counts under the assumptions that are in force now."""

    scheme: ResolvedScheme
    requirement: Requirement
    target: Target
    true_values: TrueValues = TrueValues()  # noqa: RUF009
    """Needed only to read rows, and not counts."""

    @cached_property
    def assumed(self) -> Assumed:
        return Assumed.of(self.target, self.scheme)

    @property
    def spec(self) -> Spec:
        return self.scheme.specs[self.requirement.spec]

    @cached_property
    def stream(self) -> MonitoredStream | None:
        stream, conditions = find_statistic(self.spec.statistic).stream, self.scheme.conditions
        terms = self.requirement, self.spec, conditions.exclude_unknown_groups, self.true_values
        return stream and stream.under(Terms(*terms))

    def estimate(self, batch: Recent, fewest: int = 1) -> float | None:
        """Return the figure on the known rows of the cells that have at least so many."""
        cells = {key: cell for key, cell in self._shown(batch).items() if cell.size >= fewest}
        large = batch.model_copy(update={"cells": cells})
        return self._figure([large], lambda c: (c.events / c.n,) * 2 if c.n else None)

    def has_small_cell(self, batch: Recent) -> bool:
        return any(0 < cell.size < MIN_CELL for cell in self._shown(batch).values())

    def _shown(self, batch: Recent) -> dict[str, Counts]:
        """The cells that are large enough, within their segment, to give the batch's figure."""
        if not (self.stream and (share := self.stream.least_share)):
            return batch.cells
        tables = {key: str(json.loads(key)[0]) for key in batch.cells}
        sizes: dict[str, int] = defaultdict(int)
        for key, cell in batch.cells.items():
            sizes[tables[key]] += cell.size
        return {k: cell for k, cell in batch.cells.items() if cell.size >= share * sizes[tables[k]]}

    def misses_at_best(self, batch: Recent) -> bool:
        """Return whether its figure misses the limit even if all rows in doubt favor the model."""

        def ends(count: Count) -> tuple[float, float] | None:
            (most, among), (least, rows) = count.most, count.least
            return (most / among, least / rows) if count.n else None

        return self._misses(self._figure([batch], ends))

    def causes(self, batches: Iterable[Recent]) -> list[str]:
        """Return the kinds of row in doubt that these have, and that no assumption excuses."""
        found = set()
        for batch in batches:
            found |= {"units"} if self._displaced([batch]) else set()
            for key, cell in batch.cells.items():
                columns, values = json.loads(key)
                is_stray, is_unplaced = (
                    self._compares_groups and None in values,
                    UNRECORDED in columns,
                )
                if (is_stray and self._ignores_strays) or (is_unplaced and self._ignores_unplaced):
                    continue
                own = self._excused(cell)
                found |= {"answers"} if own.failed else set()
                found |= {"labels"} if own.may_count or own.may_not_count else set()
                found |= {"groups"} if own.ungrouped or is_stray or is_unplaced else set()
        return sorted(found)

    def decide(
        self, bounds: Bounds, batches: Sequence[Recent], counted: int = 0, *more: Notice
    ) -> Decided:
        """Return the verdict that these bounds and the batches' doubts give."""
        excused = "labels-missing-at-random" in self.assumed
        unknown = sum(item.unanswered + item.unlabelled * (not excused) for item in batches)
        notices = [*(notice for item in batches for notice in item.notices), *more]
        if self.target.score_side:  # It has been stated since.
            notices = [notice for notice in notices if notice.code != "direction-not-stated"]
        if isinstance(self.stream, Fact):
            notices = [notice for notice in notices if notice.effect != "voids"]
            notices += [Notice("check-incomplete")] if unknown else []
        rows = Rows(counted, unknown, constant=batches[-1].constant)
        return reach_verdict(bounds, self.requirement.limit, self.spec, rows, notices, self.assumed)

    def doubts(self, recent: Sequence[Recent]) -> list[Notice]:
        """Return why the lack of an alarm says little, each with its way out."""
        if not recent or self.requirement.limit is None:
            return []
        hiding = [
            Notice(f"alarm-may-be-hidden-by-{cause}")
            for batches in (recent, *([item] for item in recent[:-1]), recent[1:][-1:])
            if (causes := self.causes(batches)) and self._may_hide(batches)
            for cause in causes
        ]
        hiding = hiding or list(self._hidden_by_sampling(recent))
        hiding += self._hidden_by_merging(recent)
        hiding += self._hidden_by_codes(recent)
        hiding += self._hidden_by_order(recent)
        return with_ways_out(self.decide(UNKNOWN, recent, 0, *hiding).blocks, self.assumed)

    def worst_figure(self, batches: Sequence[Recent]) -> float | None:
        """Return the worst figure that their known rows leave open, or None if they give none.

        The bounds allow for the order of the rows.
        """
        stream, better, alpha = self.stream, self.spec.better, self.scheme.alpha
        if stream is None or not (rows := sum(item.rows for item in batches)):
            return None
        is_waived = "independent-rows" in self.assumed
        spells = [(item.rows, Spells() if is_waived else item.spells) for item in batches]
        factor = stretch_for(alpha, sum(size * own.factor for size, own in spells) / rows) ** 2
        blocks = sum(own.blocks or size for size, own in spells)
        leaves_out = stream.has_groups and "small-groups-not-covered" in self.assumed
        least = max(stream.least_share, SMALL_SHARE * leaves_out)

        def ends(count: Count) -> Ends:
            rate, size = min(1.0, count.events / count.n), count.n / factor
            low, high = share_bounds(Count._make((rate * size, size, 0, 0, 0, 0, None)), alpha)
            lowest, highest = in_blocks(rate, blocks, alpha)
            return min(low, lowest), max(high, highest)

        figures = []
        for counts in self._tables(batches, at_worst=False):
            fewest = least * sum(count.n for count in counts)
            figures += stream.figures([ends(c) for c in counts if c.n and c.n >= fewest], better)
        return (min if better == "higher" else max)(figures, default=None)

    def _may_hide(self, batches: Sequence[Recent]) -> bool:
        """Rows with no unit are in doubt in every cell, and may also make up one of their own."""
        if self._misses_at_worst(batches):
            return True
        whole = [
            item.model_copy(update={"cells": item.with_unitless or item.cells, "no_unit": 0})
            for item in batches
        ]
        return bool(self._displaced(batches)) and self._misses_at_worst(whole)

    def _hidden_by_order(self, recent: Sequence[Recent]) -> Iterator[Notice]:
        """In a series, the rows must show that the limit holds, as they must for a pass."""
        is_series = any(item.spells.is_series for item in recent)
        if is_series and self._misses(self.worst_figure(recent)):
            yield Notice("alarm-may-be-hidden-by-order")

    def _hidden_by_sampling(self, recent: Sequence[Recent]) -> Iterator[Notice]:
        """The test passes over units that return, and bets little on rows of a small weight."""

        def misses(batches: Sequence[Recent]) -> bool:
            cells = {key for batch in batches for key in batch.cells}
            return bool(cells) and self._misses_at_worst(batches, _LOOKS * len(cells))

        if any(misses([item]) for item in recent if item.has_returning):
            yield Notice("alarm-may-be-hidden-by-returning")
        weighted = [item for item in recent if item.is_weighted]
        apart = [item for item in weighted if not item.has_returning]
        if any(map(misses, (apart, apart[-1:]))):
            yield Notice("alarm-may-be-hidden-by-weights")

    def _hidden_by_codes(self, recent: Sequence[Recent]) -> Iterator[Notice]:
        """A group such as `NA` may be rows whose group is not recorded."""
        if not self._compares_groups or self._ignores_strays:
            return
        values: dict[str, set[str]] = defaultdict(set)
        for key in {key for batch in recent for key in batch.cells}:
            for column, value in zip(*json.loads(key), strict=True):
                values[column] |= {value} - {None, ""}  # A segment stands in its column's name.
        codes = {
            column: doubted_codes(column, found, self.scheme, self.assumed)
            for column, found in values.items()
        }
        blanked = [_blanked(batch, codes) for batch in recent if any(codes.values())]
        if blanked and self._misses_at_worst(blanked):
            named = sorted({code for found in codes.values() for code in found})
            yield Notice("alarm-may-be-hidden-by-codes", codes=named)

    def _hidden_by_merging(self, recent: Sequence[Recent]) -> Iterator[Notice]:
        required = self.scheme.conditions.required_groups
        for item in self.target.protected:
            name = item.attribute
            if item.cuts and len(required.get(name, ())) == len(item.cuts) + 1:
                continue  # The bands are the scheme's.
            finer = [
                batch.model_copy(update={"cells": batch.finer[name], "no_unit": 0})
                for batch in recent
                if name in batch.finer
            ]
            cells = len({key for batch in finer for key in batch.cells})
            if cells and self._misses_at_worst(finer, cells):
                yield Notice("alarm-may-be-hidden-by-merging", attribute=name)

    def _misses_at_worst(self, batches: Sequence[Recent], tries: int = 1) -> bool:
        """Whether they would be shown to miss the limit, if their rows in doubt went badly."""
        alpha = self.scheme.alpha / len(self.scheme.requirements) / tries

        def ends(count: Count) -> tuple[float, float]:
            least, most = (share_bounds(Count(*end), alpha) for end in (count.least, count.most))
            return least.upper, most.lower

        return self._misses(self._figure(batches, ends, at_worst=True))

    def _misses(self, figure: float | None) -> bool:
        limit = self.requirement.limit
        return limit is not None and figure is not None and not limit.holds(figure)

    def _figure(
        self,
        batches: Sequence[Recent],
        ends: Callable[[Count], Ends | None],
        at_worst: bool = False,
    ) -> float | None:
        stream, better = self.stream, self.spec.better
        if stream is None:
            return None
        found = [
            figure
            for counts in self._tables(batches, at_worst)
            for figure in stream.figures(list(filter(None, map(ends, counts))), better)
        ]
        return (min if better == "higher" else max)(found, default=None)

    def _tables(self, batches: Sequence[Recent], at_worst: bool) -> Iterator[list[Count]]:
        """For each segment and set of attributes, its cells with the rows that may be theirs."""
        tables: dict[tuple[str, ...], Cells] = defaultdict(dict)
        for batch in batches:
            for key, cell in batch.cells.items():
                columns, values = json.loads(key)
                table = tables[*columns]
                table[*values] = table.get(tuple(values), Counts()) + self._excused(cell)
        displaced = self._displaced(batches)
        ignores = self._compares_groups and self._ignores_strays
        for columns, table in tables.items():
            unplaced = {} if self._ignores_unplaced else tables.get((UNRECORDED, *columns[1:]), {})
            if UNRECORDED in columns:  # These rows may be a whole segment that has been blanked.
                if self._ignores_unplaced or not at_worst:
                    continue
                unplaced = {}
            strays = {k: cell for k, cell in table.items() if None in k and not ignores}
            others = [*strays.items(), *unplaced.items()]
            counts = [
                _count(cell, [other for k, other in others if _may_be(k, values)], displaced)
                for values, cell in table.items()
                if None not in values
            ]
            if at_worst and self._compares_groups:
                if "small-groups-not-covered" in self.assumed:
                    fewest = SMALL_SHARE * sum(count.total for count in counts)
                    counts = [count for count in counts if count.total >= fewest]
                # A whole group may have been blanked, or every group.
                unseen = [_count(Counts(), list(strays.values()), displaced)] * (2 - len(counts))
                counts += [_count(cell, [], displaced) for cell in strays.values()]
                counts += unseen if strays else []
            yield counts

    @property
    def _compares_groups(self) -> bool:
        return bool(self.stream and self.stream.has_groups)

    @property
    def _ignores_strays(self) -> bool:
        is_excluded = self.scheme.conditions.exclude_unknown_groups
        return is_excluded or "groups-missing-at-random" in self.assumed

    @property
    def _ignores_unplaced(self) -> bool:
        """Whether the rows whose segment is not recorded are left out."""
        return "groups-missing-at-random" in self.assumed

    def _displaced(self, batches: Sequence[Recent]) -> float:
        rows = sum(item.no_unit * item.heaviest for item in batches)
        return rows * ("independent-rows" not in self.assumed)

    def _excused(self, cell: Counts) -> Counts:
        names = ["may_count", "may_not_count"] if "labels-missing-at-random" in self.assumed else []
        names += ["ungrouped"] if "groups-missing-at-random" in self.assumed else []
        return cell.model_copy(update=dict.fromkeys(names, 0))


def _blanked(batch: Recent, codes: Mapping[str, list[str]]) -> Recent:
    cells: dict[str, Counts] = defaultdict(Counts)
    for key, cell in batch.cells.items():
        columns, values = json.loads(key)
        known = [None if v in codes[c] else v for c, v in zip(columns, values, strict=True)]
        cells[json.dumps([columns, known])] += cell
    return batch.model_copy(update={"cells": cells})


def _may_be(stray: Sequence[str | None], values: Sequence[str | None]) -> bool:
    return all(own in (None, other) for own, other in zip(stray, values, strict=True))


def _count(cell: Counts, strays: Sequence[Counts], displaced: float) -> Count:
    """With weights or units, the count holds fractions of rows."""
    stray = sum(strays, Counts())
    may_count = stray.may_count + stray.failed + stray.counted
    may_not_count = stray.may_not_count + stray.failed + stray.scored - stray.counted
    doubts = (
        cell.failed + cell.ungrouped,
        cell.may_count + may_count,
        cell.may_not_count + may_not_count,
    )
    return Count._make((cell.counted, cell.scored, *doubts, displaced, None))
