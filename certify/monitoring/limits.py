"""The sequential test of one requirement's limit.

The limit becomes streams of gains that average at most 0 while it holds: one for each share, or one
for each ordered pair of groups, or one for a ranking. The statistic's `stream` says which. With
`within`, each segment has streams of its own. A gain is multiplied by its weight, as a share of the
largest.
"""

import itertools
import json
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from certify.bounds.alarms import Bank, Stream
from certify.bounds.arrays import Floats, Ints, Mask
from certify.bounds.share import Bounds
from certify.engine.plan import Job
from certify.engine.readings import decisions
from certify.errors import DoesNotFit
from certify.formats.disclosure import MIN_CELL
from certify.formats.monitor import Capital, Counts, Reading, Recent
from certify.monitoring.doubts import UNKNOWN, Counting
from certify.monitoring.many_groups import ALL_PAIRS_UP_TO, GroupChoice
from certify.monitoring.pairs import Pairs
from certify.monitoring.sampling import (
    Observations,
    SampleMemory,
    drawn_rows,
    observations,
    with_positions,
)
from certify.monitoring.segments import UNRECORDED, Segment, in_parts, segments
from certify.notices import Notice
from certify.statistics import records as evidence
from certify.statistics.coverage import MAX_COMPARED, is_excluded
from certify.statistics.mean_streams import Rankings
from certify.statistics.streams import (
    POSITION,
    Fact,
    GroupPairs,
    ShareRows,
    Shares,
    members,
    scored_counts,
    statuses,
)
from certify.text import group_name

_OTHERS = "the other groups"
_CONSTANT_FROM = 500
"""In a smaller batch, a rare prediction is often absent by chance."""


class Crossing(NamedTuple):
    row: int
    detail: str


class Taken(NamedTuple):
    """What one batch has brought for one requirement."""

    capital: Capital
    alarm: Crossing | None
    reading: Reading
    recent: Recent | None
    """None if the batch has no row that the requirement could use."""


class LimitTest:
    """Continues a stored test over the records of one more batch."""

    def __init__(self, counting: Counting, job: Job, stored: Capital) -> None:
        scheme, requirement = counting.scheme, counting.requirement
        self._job, self._limit, self._conditions = job, requirement.limit, scheme.conditions
        if (stream := counting.stream) is None:
            raise DoesNotFit(Notice("not-row-by-row"))
        self._counting, self._stream, self._stored = counting, stream, stored
        self._is_fact = isinstance(stream, Fact)
        sets = [requirement.by] if requirement.by else [[name] for name in job.attributes]
        self._groupings = sets if stream.has_groups else []
        self._needed = sum(item.limit is not None for item in scheme.requirements) / scheme.alpha
        self._bank = Bank(stored.rows, dict(stored.held))
        self._group_rows, self._label_free = Counter(stored.group_rows), set(stored.label_free)
        self._memory = SampleMemory(stored, counting.target)
        self._pairs = Pairs(stored, self._memory)
        self._choice = GroupChoice(stored)
        self._kept = {name: dict(own) for name, own in stored.kept.items()}
        self._segments: set[Segment] = set()
        self._weights: list[Floats] = []
        self._details: dict[str, str] = {}
        self._paired: set[str] = set()
        self._cells: dict[str, Counts] = defaultdict(Counts)
        self._with_unitless: dict[str, Counts] = defaultdict(Counts)
        self._finer: dict[str, dict[str, Counts]] = defaultdict(dict)
        self._rows: Counter[str] = Counter()
        self._predictions: set[object] = set()
        self._crossing: Crossing | None = None
        self._first_case: Crossing | None = None
        self._highest, self._is_late = -math.inf, False
        self._evidence = self._bank.total / self._needed if self._limit else 0.0

    @property
    def unpaired(self) -> list[list[str]]:
        """The attributes for which these records had rows, but gave no pair to bet on."""
        if not (self._limit and self._rows["used"] and isinstance(self._stream, GroupPairs)):
            return []
        return [names for names in self._groupings if str(names) not in self._paired]

    def observe(self, records: pa.Table, late: Mask | None = None) -> None:
        """Take in records. With `late`, the other rows were taken before, and are not tested."""
        self._is_late = late is not None
        if (cases := evidence.counted(records)).any() and not self._first_case:
            self._first_case = Crossing(int(records["row"].to_numpy()[cases][0]), "")
        in_use = ~evidence.has_status(records, evidence.EXCLUDED)
        no_unit = evidence.flagged(records, evidence.NO_UNIT)
        no_unit &= "independent-rows" not in self._counting.assumed
        self._rows["no_unit"] += int(no_unit.sum())
        cells = self._tally(records.filter(in_use & ~no_unit))
        for key, cell in self._cells_of(records.filter(in_use)) if no_unit.any() else cells:
            self._with_unitless[key] += cell
        is_new = in_use if late is None else in_use & late
        # As in an assessment, a group's size includes rows that the spec does not ask about.
        sized = records.filter(is_new & ~evidence.has_status(records, evidence.UNLABELLED))
        for (segment, own), names in itertools.product(self._divided(sized), self._groupings):
            found = members(own, list(map(evidence.group_column, names)))
            self._group_rows.update({segment.key(key): len(at) for key, (_, at) in found.items()})
        if len(known := records.filter(is_new & ~no_unit & self._is_known(records))):
            self._test(with_positions(known))

    def finish(self, start: int, notices: Sequence[Notice]) -> Taken:
        """End the batch, and return what it has brought.

        A batch that would be inconclusive in an assessment adds nothing to an alarm.
        """
        counting, batch = self._counting, self._summed_up(start, notices)
        is_selected = self._is_late or bool(counting.causes([batch]))
        is_certain = not is_selected or counting.misses_at_best(batch)
        bounds = UNKNOWN
        if self._is_fact and self._rows["used"]:
            bounds = Bounds(self._highest, self._highest)
        elif self._crossing and self._limit and is_certain:
            far = math.inf if self._limit.side == "at_most" else -math.inf
            bounds = Bounds(*sorted([math.nextafter(self._limit.value, far), far]))
        case = self._first_case if self._job.spec.strict and not self._is_fact else None
        verdict, blocks = counting.decide(bounds, [batch], int(case is not None))
        alarm = (case or self._crossing) if verdict == "fail" else None
        if not alarm and (not is_certain or any(item.effect == "voids" for item in blocks)):
            self._give_up_gains()
        is_fact, is_small = self._is_fact, counting.has_small_cell(batch)
        estimate = self._highest if is_fact and self._rows["used"] else counting.estimate(batch)
        reading = Reading(
            n=self._rows["used"],
            estimate=estimate,
            evidence=1.0 if alarm else 0.0 if is_fact else min(self._evidence, 1.0),
            has_small_cell=is_small,
            without_small_cells=counting.estimate(batch, MIN_CELL) if is_small else None,
        )
        is_used = reading.n or batch.unanswered or batch.unlabelled or batch.no_unit
        return Taken(self._capital(), alarm, reading, batch if is_used else None)

    def _capital(self) -> Capital:
        return Capital(
            rows=self._bank.rows,
            held=self._bank.capital,
            group_rows=dict(self._group_rows),
            unused=self._pairs.unused,
            label_free=sorted(self._label_free),
            heaviest=self._memory.heaviest,
            units=self._memory.units,
            kept={name: own for name, own in self._kept.items() if own},
            rates=self._choice.rates,
            chosen=self._choice.chosen,
            rows_to_choice=self._choice.rows_left,
        )

    def _give_up_gains(self) -> None:
        for name, held in self._bank.capital.items():
            self._bank.capital[name] = np.minimum(held, self._stored.held.get(name, 0.0)).tolist()
        self._evidence = self._bank.total / self._needed if self._limit else 0.0

    def _cells_of(self, records: pa.Table) -> Iterator[tuple[str, Counts]]:
        for segment, own in self._divided(records):
            self._segments.add(segment)
            for key, cell in self._stream.cells(own, self._groupings):
                yield segment.key(key), cell

    def _tally(self, records: pa.Table) -> list[tuple[str, Counts]]:
        """Count the records, and return their cells."""
        self._rows["all"] += len(records)
        self._rows["used"] += int(self._is_known(records).sum())
        self._rows["asked"] += int(evidence.asked(records).sum())
        self._rows["labelled"] += len(records) - records["label"].null_count
        for name, status in (("unanswered", evidence.FAILED), ("unlabelled", evidence.UNLABELLED)):
            self._rows[name] += int(evidence.has_status(records, status).sum())
        said = decisions(records, self._job.spec, self._counting.target)
        self._predictions.update(pc.unique(said)[:2].to_pylist())
        if evidence.WEIGHT in records.column_names:
            every = np.arange(len(records))
            self._weights.append(
                observations(with_positions(records), every, np.zeros(len(every))).weights
            )
        for segment, own in self._recorded(records) if self._groupings else ():
            if len(scored := own.filter(evidence.has_status(own, evidence.SCORED))):
                self._tally_finer(scored, segment)
        cells = list(self._cells_of(records))
        for key, cell in cells:
            self._cells[key] += cell
        return cells

    def _tally_finer(self, scored: pa.Table, segment: Segment) -> None:
        for name, columns in self._finer_groupings(scored):
            cells, counted = self._finer[name], self._stream.values(scored)
            for key, (values, at) in members(scored, columns).items():
                if None not in values:
                    cell = scored_counts(scored, at, counted[at])
                    cells[segment.key(key)] = cells.get(segment.key(key), Counts()) + cell

    def _finer_groupings(self, records: pa.Table) -> Iterator[tuple[str, list[str]]]:
        """Each set of columns, with one attribute divided more finely than the target has it."""
        for names in self._groupings:
            for name in names:
                others = [evidence.group_column(other) for other in names if other != name]
                finer = (evidence.finer_column(name, level) for level in itertools.count(1))
                for column in itertools.takewhile(records.column_names.__contains__, finer):
                    yield name, [column, *others]

    def _summed_up(self, start: int, notices: Sequence[Notice]) -> Recent:
        rows, excluded, notices = self._rows, set[str](), list(notices)
        for segment, names in itertools.product(sorted(self._segments), self._groupings):
            left_out = self._left_out(names, segment)
            excluded.update(left_out)
            for code, is_known in (("unknown", False), ("small", True)):
                own = {k: g for k, g in left_out.items() if (None not in g.values()) == is_known}
                if size := sum(self._group_rows[key] for key in own):
                    groups = list(own.values())
                    notices.append(Notice(f"{code}-groups-left-out", groups=groups, rows=size))
        waits = not rows["labelled"] and not rows["asked"]
        # A batch that waits for its labels says nothing either way until they come.
        blank = {"may_count": 0, "may_not_count": 0} if waits else {}
        cells, with_unitless = (
            {key: cell.model_copy(update=blank) for key, cell in own.items() if key not in excluded}
            for own in (self._cells, self._with_unitless if rows["no_unit"] else {})
        )
        weights = np.concatenate([np.zeros(0), *self._weights])
        scale = float(weights.sum() / np.square(weights).sum()) if len(weights) else 1.0
        return Recent(
            start=start,
            rows=rows["all"] + rows["no_unit"],
            cells=_effective(cells, scale),
            finer={name: _effective(own, scale) for name, own in self._finer.items()},
            unanswered=rows["unanswered"],
            unlabelled=0 if waits else rows["unlabelled"],
            no_unit=rows["no_unit"],
            with_unitless=_effective(with_unitless, scale),
            heaviest=float(weights.max()) * scale if len(weights) else 1.0,
            is_weighted=len(np.unique(weights)) > 1 or self._memory.is_uneven,
            has_returning=self._memory.has_returning,
            constant=len(self._predictions) == 1 and rows["all"] >= _CONSTANT_FROM,
            notices=[notice for notice in notices if notice.effect != "note"],
        )

    def _is_known(self, records: pa.Table) -> Mask:
        """The rows that are scored, be it only in a part that needs no true outcome."""
        known = evidence.has_status(records, evidence.SCORED)
        for name, _ in evidence.each(records):
            known = known | (statuses(evidence.part_status(records, name)) == "scored")
        return known

    def _divided(self, records: pa.Table) -> Iterator[tuple[Segment, pa.Table]]:
        """Each segment, or each of its parts if the groups are compared within those."""
        for segment, own in segments(records) if len(records) else ():
            if isinstance(self._stream, GroupPairs) and self._stream.by_part:
                yield from in_parts(segment, own, self._job.spec.part)
            else:
                yield segment, own

    def _recorded(self, records: pa.Table) -> Iterator[tuple[Segment, pa.Table]]:
        return (item for item in self._divided(records) if item[0].column != UNRECORDED)

    def _test(self, records: pa.Table) -> None:
        rows, stream = records["row"].to_numpy(), self._stream
        if isinstance(stream, Shares):
            self._feed(rows, self._shares(records, stream))
        elif isinstance(stream, Rankings):
            self._feed(rows, self._rankings(self._of_new_units(records), stream))
        elif isinstance(stream, GroupPairs):
            records = self._of_new_units(records)
            for start, stop in self._periods(len(rows)):
                positions = records[POSITION].to_numpy() - start
                own = evidence.with_column(records, POSITION, pa.chunked_array([positions]))
                own = own.filter((positions >= 0) & (positions < stop - start))
                self._feed(rows[start:stop], self._group_pairs(own, stream))
        else:
            self._highest = max(self._highest, float(evidence.scores(records).max()))
            self._bank.rows += len(records)
            self._crossing = self._crossing or Crossing(int(rows[0]), "")

    def _feed(self, rows: Ints, streams: Mapping[str, Stream]) -> None:
        if self._limit is None:
            return
        totals = self._bank.feed(len(rows), streams) / self._needed
        self._evidence = max(self._evidence, float(totals.max()))
        if totals.max() >= 1 and not self._crossing:
            strongest = max(self._bank.capital, key=lambda name: sum(self._bank.capital[name]))
            detail = self._details.get(strongest, "")
            self._crossing = Crossing(int(rows[np.argmax(totals >= 1)]), detail)

    def _shares(self, records: pa.Table, stream: Shares) -> dict[str, Stream]:
        better, streams = self._job.spec.better, {}
        level = stream.level(self._limit.value if self._limit else 0.0, better)
        for segment, own in self._recorded(records):
            shares = stream.shares(own, self._kept.setdefault(segment.column or "", {}), better)
            for share in self._by_group(list(shares), own, segment):
                key = (segment.column or "") + share.key
                self._label_free |= {key} if share.label_free else set()
                if not len(share.positions) or (self._is_late and key in self._label_free):
                    continue
                found = observations(own, share.positions, share.bad)
                if found.units is not None:
                    is_new, starts_anew = self._memory.admit(key, found.units)
                    found = found.where(is_new)
                    if starts_anew:
                        self._bank.capital.pop(key, None)
                weights = self._memory.relative(key, found.weights)
                self._details[key] = segment.detail(share.detail)
                streams[key] = Stream(found.positions, weights * (found.scores - level), level)
        return streams

    def _by_group(
        self, shares: Sequence[ShareRows], records: pa.Table, segment: Segment
    ) -> Iterator[ShareRows]:
        """If the statistic has groups, its shares have all rows, and are divided here."""
        yield from () if self._groupings else shares
        for names in self._groupings:
            groups = self._compared(records, names, segment).items()
            for (key, (name, at)), share in itertools.product(groups, shares):
                yield ShareRows(key + share.key, f"for {name}, {share.detail}", at, share.bad[at])

    def _rankings(self, records: pa.Table, stream: Rankings) -> dict[str, Stream]:
        is_higher, streams = self._job.spec.better == "higher", {}
        level = 1 - stream.limit if is_higher else stream.limit
        for segment, own in self._recorded(records):
            key, scores = segment.column or "", evidence.scores(own)
            sides = [drawn_rows(own, at) for at in stream.sides(own)]
            at, pairs, weights = self._pairs.of(
                {f"{key}{n}": observations(own, at, scores[at]) for n, at in enumerate(sides)}
            )
            right = (1 + np.sign(pairs[:, 1] - pairs[:, 0])) / 2
            if len(at) or key in self._bank.capital:
                bad, self._details[key] = 1 - right if is_higher else right, segment.detail("")
                streams[key] = Stream(at, weights * (bad - level), level)
        return streams

    def _periods(self, rows: int) -> Iterable[tuple[int, int]]:
        """The spans of these rows in each of which the same groups are paired."""
        tables = itertools.product(self._segments, self._groupings)
        most = max((len(self._groups(names, segment)) for segment, names in tables), default=0)
        return self._choice.periods(rows, most) if most > ALL_PAIRS_UP_TO else [(0, rows)]

    def _group_pairs(self, records: pa.Table, stream: GroupPairs) -> dict[str, Stream]:
        streams: dict[str, Stream] = {}
        if self._limit is None:
            return streams
        scale, slack = stream.line(self._limit.value)
        for (segment, own), names in itertools.product(self._recorded(records), self._groupings):
            groups = self._to_pair(own.filter(self._is_known(own)), names, segment)
            for first, second in itertools.combinations(groups, 2):
                at, pairs, weights = self._pairs.of(
                    {key: groups[key][1] for key in (first, second)}
                )
                if len(at):
                    self._paired.add(str(names))
                for low, high, column in ((first, second, 0), (second, first, 1)):
                    gains = scale * pairs[:, 1 - column] - pairs[:, column] - slack
                    streams[low + high] = Stream(at, weights * gains, 1 + slack)
                    detail = f"for {groups[low][0]} against {groups[high][0]}"
                    self._details[low + high] = segment.detail(detail)
        if self._memory.has_returning:
            self._paired.update(map(str, self._groupings))
        return streams

    def _to_pair(
        self, records: pa.Table, names: list[str], segment: Segment
    ) -> dict[str, tuple[str, Observations]]:
        groups = self._compared(records, names, segment)
        counted = evidence.counted(records).astype(float)
        if len(groups) > ALL_PAIRS_UP_TO:
            table = _table(names, segment)
            if table not in self._choice.chosen:
                self._choice.choose(table, groups)
                self._keep_only(table, [*self._choice.chosen[table], table + _OTHERS])
            weights = np.ones(len(records))
            if evidence.WEIGHT in records.column_names and len(records):
                weights = records[evidence.WEIGHT].to_numpy()
                weights = weights / (weights.mean() or 1.0)
            for key, (_, at) in groups.items():
                self._choice.count(key, float(weights[at] @ counted[at]), float(weights[at].sum()))
            chosen = {key: groups.pop(key) for key in self._choice.chosen[table] if key in groups}
            others = np.sort(np.concatenate([at for _, at in groups.values()]))
            groups = {**chosen, table + _OTHERS: (_OTHERS, others)}
        return {
            key: (name, observations(records, at, counted[at]))
            for key, (name, at) in groups.items()
        }

    def _keep_only(self, table: str, groups: Sequence[str]) -> None:
        """Give up the table's other pairs. Waiting rows have swayed the choice, so they go too."""
        self._pairs.clear(table)
        kept = tuple(map("".join, itertools.permutations(groups, 2)))
        for held in (self._bank.capital, self._memory.heaviest):
            for name in [key for key in held if key.startswith(table) and not key.startswith(kept)]:
                del held[name]

    def _of_new_units(self, records: pa.Table) -> pa.Table:
        """Pairs of groups are many, so they share one memory of units."""
        if evidence.UNIT not in records.column_names:
            return records
        units, index = np.unique(records[evidence.UNIT].to_numpy(), return_inverse=True)
        is_new, starts_anew = self._memory.admit("", units.view(np.uint64))
        if starts_anew:
            self._bank.capital.clear()
            self._pairs.clear()
        return records.filter(is_new[index])

    def _groups(self, names: list[str], segment: Segment) -> dict[str, dict[str, str | None]]:
        """Every group of these attributes that has had a row in the segment so far."""
        start = _table(names, segment)
        return {
            key: dict(zip(names, json.loads(key)[1][-len(names) :], strict=True))
            for key in sorted(key for key in self._group_rows if key.startswith(start))
        }

    def _left_out(self, names: list[str], segment: Segment) -> dict[str, dict[str, str | None]]:
        """The groups that the scheme excludes, by their sizes so far."""
        groups = self._groups(names, segment)
        rows = sum(self._group_rows[key] for key in groups)
        return {
            key: group
            for key, group in groups.items()
            if is_excluded(group, self._group_rows[key], self._conditions, rows)
        }

    def _compared(
        self, records: pa.Table, names: list[str], segment: Segment
    ) -> dict[str, tuple[str, Ints]]:
        """A group that these rows lack is kept, since its unused rows may still find partners."""
        present = members(records, list(map(evidence.group_column, names)))
        found = {segment.key(key): item for key, item in present.items()}
        left_out, compared = self._left_out(names, segment), {}
        for key, group in self._groups(names, segment).items():
            values, at = found.get(key, (list(group.values()), np.zeros(0, dtype=np.int64)))
            if key not in left_out and None not in values:
                name = group_name(dict(zip(names, values, strict=True)))
                compared[key] = name, at
        if (groups := len(compared)) > MAX_COMPARED:
            raise DoesNotFit(
                Notice(
                    "too-many-monitored-groups", attributes=names, groups=groups, most=MAX_COMPARED
                )
            )
        return compared


def _table(names: Sequence[str], segment: Segment) -> str:
    """How the keys of all groups of these attributes start."""
    return json.dumps([[*filter(None, [segment.column]), *map(evidence.group_column, names)]])[:-1]


def _effective(cells: Mapping[str, Counts], scale: float) -> dict[str, Counts]:
    """Return weighted cells as rows of equal precision. No cell gets more rows than it has."""
    found = {}
    for key, cell in cells.items():
        columns, values = json.loads(key)
        is_certain = cell.scored and None not in values and UNRECORDED not in columns
        if cell != Counts():
            found[key] = cell.times(min(scale, cell.size / cell.scored) if is_certain else scale)
    return found
