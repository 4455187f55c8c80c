"""The sequential test of one requirement's limit.

The limit becomes streams of gains that average at most 0 while it holds: one for each share, or one
for each ordered pair of groups. The statistic's `stream` says which.
"""

import itertools
import json
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from certify.bounds.alarms import Bank, Stream, Unused, pair_up
from certify.bounds.arrays import Ints, Mask
from certify.bounds.share import Bounds
from certify.engine.plan import Job
from certify.errors import DoesNotFit
from certify.formats.disclosure import MIN_CELL
from certify.formats.monitor import Capital, Counts, Reading, Recent
from certify.monitor.doubts import UNKNOWN, Counting
from certify.notices import Notice
from certify.statistics import records as evidence
from certify.statistics.groups import is_excluded
from certify.statistics.streams import Fact, GroupPairs, Shares, members, statuses
from certify.text import group_name

MAX_GROUPS = 60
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
        self._groupings = sets if isinstance(stream, GroupPairs) else []
        self._needed = sum(item.limit is not None for item in scheme.requirements) / scheme.alpha
        self._bank = Bank(stored.rows, dict(stored.held))
        self._group_rows, self._label_free = Counter(stored.group_rows), set(stored.label_free)
        self._unused = {name: Unused(*rest) for name, rest in stored.unused.items()}
        self._details: dict[str, str] = {}
        self._paired: set[str] = set()
        self._cells: dict[str, Counts] = {}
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
        if not self._limit or not self._rows["used"]:
            return []
        return [names for names in self._groupings if str(names) not in self._paired]

    def observe(self, records: pa.Table, late: Mask | None = None) -> None:
        """Take in records. With `late`, the other rows were taken before, and are not tested."""
        self._is_late = late is not None
        if (cases := evidence.counted(records)).any() and not self._first_case:
            self._first_case = Crossing(int(records["row"].to_numpy()[cases][0]), "")
        if "independent-rows" not in self._counting.assumed:
            no_unit = evidence.flagged(records, evidence.NO_UNIT)
            self._rows["no_unit"] += int(no_unit.sum())
            records = evidence.without(records, no_unit)
        in_use = ~evidence.has_status(records, evidence.EXCLUDED)
        self._tally(records.filter(in_use))
        records = records.filter(in_use if late is None else in_use & late)
        # As in an assessment, a group's size includes rows that the spec does not ask about.
        sized = records.filter(~evidence.has_status(records, evidence.UNLABELLED))
        for names in self._groupings:
            found = members(sized, list(map(evidence.group_column, names)))
            self._group_rows.update({key: len(at) for key, (_, at) in found.items()})
        if len(known := records.filter(self._is_known(records))):
            self._test(known)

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
        unused = {
            name: (rest.first, list(rest.values))
            for name, rest in self._unused.items()
            if rest.values
        }
        return Capital(
            rows=self._bank.rows,
            held=self._bank.capital,
            group_rows=dict(self._group_rows),
            unused=unused,
            label_free=sorted(self._label_free),
        )

    def _give_up_gains(self) -> None:
        for name, held in self._bank.capital.items():
            self._bank.capital[name] = np.minimum(held, self._stored.held.get(name, 0.0)).tolist()
        self._evidence = self._bank.total / self._needed if self._limit else 0.0

    def _tally(self, records: pa.Table) -> None:
        self._rows["all"] += len(records)
        self._rows["used"] += int(self._is_known(records).sum())
        self._rows["asked"] += int(evidence.asked(records).sum())
        self._rows["labelled"] += len(records) - records["label"].null_count
        for name, status in (("unanswered", evidence.FAILED), ("unlabelled", evidence.UNLABELLED)):
            self._rows[name] += int(evidence.has_status(records, status).sum())
        self._predictions.update(pc.unique(records["prediction"].drop_null())[:2].to_pylist())
        for key, cell in self._stream.cells(records, self._groupings) if len(records) else ():
            self._cells[key] = self._cells.get(key, Counts()) + cell
        if len(scored := records.filter(evidence.has_status(records, evidence.SCORED))):
            counted = evidence.counted(scored)
            for name, columns in self._finer_groupings(scored):
                for key, (values, at) in members(scored, columns).items():
                    cell = Counts(scored=len(at), counted=int(counted[at].sum()))
                    if None not in values:
                        self._finer[name][key] = self._finer[name].get(key, Counts()) + cell

    def _finer_groupings(self, records: pa.Table) -> Iterator[tuple[str, list[str]]]:
        """Each set of columns, with one attribute divided more finely than the target has it."""
        for names in self._groupings:
            for name in names:
                others = [evidence.group_column(other) for other in names if other != name]
                finer = (evidence.finer_column(name, level) for level in itertools.count(1))
                for column in itertools.takewhile(records.column_names.__contains__, finer):
                    yield name, [column, *others]

    def _summed_up(self, start: int, notices: Sequence[Notice]) -> Recent:
        rows, cells, notices = self._rows, dict(self._cells), list(notices)
        for names in self._groupings:
            left_out = self._left_out(names)
            cells = {key: cell for key, cell in cells.items() if key not in left_out}
            for code, is_known in (("unknown", False), ("small", True)):
                own = {k: g for k, g in left_out.items() if (None not in g.values()) == is_known}
                if size := sum(self._group_rows[key] for key in own):
                    groups = list(own.values())
                    notices.append(Notice(f"{code}-groups-left-out", groups=groups, rows=size))
        waits = not rows["labelled"] and not rows["asked"]
        if waits:  # For its labels. Until they come, it says nothing either way.
            blank = {"may_count": 0, "may_not_count": 0}
            cells = {key: cell.model_copy(update=blank) for key, cell in cells.items()}
        return Recent(
            start=start,
            rows=rows["all"] + rows["no_unit"],
            cells={key: cell for key, cell in cells.items() if cell != Counts()},
            finer=self._finer,
            unanswered=rows["unanswered"],
            unlabelled=0 if waits else rows["unlabelled"],
            no_unit=rows["no_unit"],
            constant=len(self._predictions) == 1 and rows["all"] >= _CONSTANT_FROM,
            notices=[notice for notice in notices if notice.effect != "note"],
        )

    def _is_known(self, records: pa.Table) -> Mask:
        """The rows that are scored, be it only in a part that needs no true outcome."""
        known = evidence.has_status(records, evidence.SCORED)
        for name, _ in evidence.each(records):
            known = known | (statuses(evidence.part_status(records, name)) == "scored")
        return known

    def _test(self, records: pa.Table) -> None:
        rows = records["row"].to_numpy()
        if isinstance(self._stream, Shares):
            streams = self._shares(records, self._stream)
        elif isinstance(self._stream, GroupPairs):
            streams = self._pairs(records, self._stream)
        else:
            self._highest = max(self._highest, float(evidence.scores(records).max()))
            self._bank.rows += len(records)
            self._crossing = self._crossing or Crossing(int(rows[0]), "")
            return
        if self._limit is None:
            return
        totals = self._bank.feed(len(records), streams) / self._needed
        self._evidence = max(self._evidence, float(totals.max()))
        if totals.max() >= 1 and not self._crossing:
            strongest = max(self._bank.capital, key=lambda name: sum(self._bank.capital[name]))
            detail = self._details.get(strongest, "")
            self._crossing = Crossing(int(rows[np.argmax(totals >= 1)]), detail)

    def _shares(self, records: pa.Table, stream: Shares) -> dict[str, Stream]:
        higher, level = self._job.spec.better == "higher", self._limit.value if self._limit else 0.0
        level = 1 - level if higher else level
        streams = {}
        for share in stream.shares(records, self._job.spec):
            self._label_free |= {share.key} if share.label_free else set()
            if len(share.positions) and not (self._is_late and share.key in self._label_free):
                self._details[share.key] = share.detail
                streams[share.key] = Stream(share.positions, share.bad - level, level)
        return streams

    def _pairs(self, records: pa.Table, stream: GroupPairs) -> dict[str, Stream]:
        favorable, streams = evidence.counted(records).astype(float), {}
        scale, slack = stream.line(self._limit.value if self._limit else 0.0)
        for names in self._groupings:
            groups = self._compared(records, names)
            for first, second in itertools.combinations(groups, 2) if self._limit else ():
                positions = np.sort(np.concatenate([groups[first][1], groups[second][1]]))
                is_first, both = np.isin(positions, groups[first][1]), first + second
                at, pairs, self._unused[both] = pair_up(
                    is_first, favorable[positions], self._unused.get(both, Unused())
                )
                if len(at):
                    self._paired.add(str(names))
                for low, high, column in ((first, second, 0), (second, first, 1)):
                    gains = scale * pairs[:, 1 - column] - pairs[:, column] - slack
                    streams[low + high] = Stream(positions[at], gains, 1 + slack)
                    self._details[low + high] = f"for {groups[low][0]} against {groups[high][0]}"
        return streams

    def _groups(self, names: list[str]) -> dict[str, dict[str, str | None]]:
        """Every group of these attributes that has had a row so far."""
        columns = list(map(evidence.group_column, names))
        found = {key: json.loads(key) for key in sorted(self._group_rows)}
        return {
            key: dict(zip(names, values, strict=True))
            for key, (own, values) in found.items()
            if own == columns
        }

    def _left_out(self, names: list[str]) -> dict[str, dict[str, str | None]]:
        """The groups that the scheme excludes, by their sizes so far."""
        groups = self._groups(names)
        rows = sum(self._group_rows[key] for key in groups)
        return {
            key: group
            for key, group in groups.items()
            if is_excluded(group, self._group_rows[key], self._conditions, rows)
        }

    def _compared(self, records: pa.Table, names: list[str]) -> dict[str, tuple[str, Ints]]:
        """A group that these rows lack is kept, since its unused rows may still find partners."""
        found = members(records, list(map(evidence.group_column, names)))
        left_out, compared = self._left_out(names), {}
        for key, group in self._groups(names).items():
            values, at = found.get(key, (list(group.values()), np.zeros(0, dtype=np.int64)))
            if key not in left_out and None not in values:
                compared[key] = group_name(dict(zip(names, values, strict=True))), at
        if (groups := len(compared)) > MAX_GROUPS:
            raise DoesNotFit(
                Notice(
                    "too-many-monitored-groups", attributes=names, groups=groups, most=MAX_GROUPS
                )
            )
        return compared
