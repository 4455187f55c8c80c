"""Watches one requirement's limit. The limit becomes streams of gains that average at most 0 while
it holds: one for a share, one for each class, or one for each ordered pair of groups.
"""

import itertools
import json
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from certify.errors import DoesNotFit
from certify.evidence import records as evidence
from certify.evidence.plan import Job
from certify.evidence.statistics import find_statistic
from certify.evidence.statistics.groups import is_excluded
from certify.formats.monitor import Capital
from certify.formats.scheme import Requirement, ResolvedScheme
from certify.inputs.spelling import loose_key
from certify.stats.alarms import Bank, Stream, Unused, pair_up
from certify.stats.arrays import Floats, Ints
from certify.stats.verdicts import Limit
from certify.text import group_name, joined, listed, quoted

MOST_GROUPS = 60


class Crossing(NamedTuple):
    row: int
    detail: str


class LimitWatch:
    """Continues a stored test over the records of one more batch."""

    def __init__(
        self, scheme: ResolvedScheme, requirement: Requirement, job: Job, stored: Capital
    ) -> None:
        self._job, self._limit, self._conditions = job, requirement.limit, scheme.conditions
        self._kind = find_statistic(job.spec.statistic).row_by_row
        if self._kind is None:
            raise DoesNotFit("It cannot be followed row by row. Assess fresh data to check it.")
        self._groupings = (
            [requirement.by] if requirement.by else [[name] for name in job.attributes]
        )
        self._needed = sum(item.limit is not None for item in scheme.requirements) / scheme.alpha
        self._bank = Bank(stored.rows, dict(stored.held))
        self._group_rows = Counter(stored.group_rows)
        self._unused = {name: Unused(*rest) for name, rest in stored.unused.items()}
        self._details: dict[str, str] = {}
        self._tallies: dict[tuple[str, str], list[float]] = {}
        self._paired: set[str] = set()
        self.n = 0
        self.evidence = self._bank.total / self._needed if self._limit else 0.0

    @property
    def capital(self) -> Capital:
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
        )

    @property
    def unpaired(self) -> list[str]:
        """The attributes for which these records had rows, but gave no pair to bet on."""
        if self._kind not in ("ratio", "gap") or not self._limit or not self.n:
            return []
        return [listed(names) for names in self._groupings if str(names) not in self._paired]

    @property
    def estimate(self) -> float | None:
        """The requirement's figure on the records that this object has seen."""
        rates: dict[str, list[float]] = {}
        for (grouping, _), (total, n) in self._tallies.items():
            rates.setdefault(grouping, []).append(total / n)
        if self._kind == "ratio":
            defined = [each for each in rates.values() if len(each) > 1 and any(each)]
            return min((min(each) / max(each) for each in defined), default=None)
        if self._kind == "gap":
            return max((max(r) - min(r) for r in rates.values() if r[1:]), default=None)
        worst = min if self._job.spec.better == "higher" else max
        return worst((worst(r) for r in rates.values()), default=None)

    def observe(self, records: pa.Table) -> Crossing | None:
        """The first row, if any, at which the evidence suffices for an alarm."""
        asked = evidence.asked(records)
        if self._kind in ("ratio", "gap"):
            self._count(
                records.filter(asked | evidence.has_status(records, evidence.NOT_APPLICABLE))
            )
        records = records.filter(asked)
        if not len(records):
            return None
        self.n += len(records)
        rows = records["row"].to_numpy()
        if self._kind == "fact":
            value = float(np.nan_to_num(evidence.scores(records)).max())
            self._tallies["", ""] = [value, 1]
            self._bank.rows += len(records)
            self.evidence = float(self._limit is not None and not self._limit.holds(value))
            return Crossing(int(rows[0]), "") if self.evidence else None
        streams = self._pairs(records) if self._kind in ("ratio", "gap") else self._shares(records)
        if self._limit is None:
            return None
        totals = self._bank.feed(len(records), streams) / self._needed
        if self._job.spec.strict and (counted := evidence.counted(records)).any():
            self.evidence = 1.0
            return Crossing(int(rows[counted][0]), "")
        self.evidence = max(self.evidence, float(totals.max()))
        if totals.max() < 1:
            return None
        strongest = max(self._bank.capital, key=lambda name: sum(self._bank.capital[name]))
        return Crossing(int(rows[np.argmax(totals >= 1)]), self._details.get(strongest, ""))

    def _count(self, records: pa.Table) -> None:
        """As in an assessment, a group's size includes rows that the spec does not ask about."""
        for names in self._groupings:
            members = self._members(records, list(map(evidence.group_column, names)))
            self._group_rows.update({key: len(at) for key, (_, at) in members.items()})

    def _tally(self, grouping: str, key: str, values: np.ndarray) -> None:
        if len(values):
            total, n = self._tallies.get((grouping, key), (0.0, 0.0))
            self._tallies[grouping, key] = [total + float(values.sum()), n + len(values)]

    def _shares(self, records: pa.Table) -> dict[str, Stream]:
        higher, level = self._job.spec.better == "higher", self._limit.value if self._limit else 0.0
        level = 1 - level if higher else level
        streams = {}
        for key, detail, positions, bad in self._parts(records):
            self._details[key] = detail
            self._tally("", key, 1 - bad if higher else bad)
            streams[key] = Stream(positions, bad - level, level)
        return streams

    def _parts(self, records: pa.Table) -> Iterator[tuple[str, str, Ints, Floats]]:
        """Each share's key, its name in words, its rows, and 1 for those that went badly."""
        spec = self._job.spec
        if self._kind == "each":
            failed = evidence.has_status(records, evidence.FAILED)
            for name, scores in evidence.each(records):
                bad = np.where(failed, 1.0, 1 - scores if spec.better == "higher" else scores)
                if len(at := np.flatnonzero(~np.isnan(scores))):
                    yield name, f"for the {spec.part} {quoted(name)}", at, bad[at]
            return
        bad = 1 - evidence.successes(records, spec.better)
        columns = ["part"] if self._kind == "parts" else []
        for key, (values, at) in self._members(records, columns).items():
            yield key, f"where the true outcome is {values[0]}" if values else "", at, bad[at]

    def _members(
        self, records: pa.Table, columns: list[str]
    ) -> dict[str, tuple[list[str | None], Ints]]:
        """Each group's values and positions, under a key that is the same in every batch."""
        if not columns:
            return {"": ([], np.arange(len(records)))}
        keys = pa.table({name: pc.cast(records[name], pa.string()) for name in columns})
        keys = keys.append_column("at", pa.array(np.arange(len(records))))
        found = keys.group_by(columns, use_threads=False).aggregate([("at", "list")])
        members: dict[str, tuple[list[str | None], Ints]] = {}
        for index in range(len(found)):
            values = [found[name][index].as_py() for name in columns]
            key = json.dumps([columns, [value and loose_key(value) for value in values]])
            positions = found["at_list"][index].values.to_numpy()
            if key in members:  # Another spelling, such as 1.0 beside 1.
                positions = np.concatenate([members[key][1], positions])
            members[key] = values, np.sort(positions)
        return dict(sorted(members.items()))

    def _pairs(self, records: pa.Table) -> dict[str, Stream]:
        favorable, streams = evidence.counted(records).astype(float), {}
        limit = self._limit or Limit("at_least", 0)
        scale, slack = (limit.value, 0.0) if self._kind == "ratio" else (1.0, limit.value)
        for names in self._groupings:
            members = self._compared(records, names)
            for key, (_, positions) in members.items():
                self._tally(str(names), key, favorable[positions])
            for first, second in itertools.combinations(members, 2) if self._limit else ():
                positions = np.sort(np.concatenate([members[first][1], members[second][1]]))
                is_first, both = np.isin(positions, members[first][1]), first + second
                at, pairs, self._unused[both] = pair_up(
                    is_first, favorable[positions], self._unused.get(both, Unused())
                )
                if len(at):
                    self._paired.add(str(names))
                for low, high, column in ((first, second, 0), (second, first, 1)):
                    gains = scale * pairs[:, 1 - column] - pairs[:, column] - slack
                    streams[low + high] = Stream(positions[at], gains, 1 + slack)
                    self._details[low + high] = f"for {members[low][0]} against {members[high][0]}"
        return streams

    def _compared(self, records: pa.Table, names: list[str]) -> dict[str, tuple[str, Ints]]:
        """The groups that the scheme does not exclude, by their sizes so far.

        One that is absent from these rows is kept, since its unused rows may still find partners.
        """
        columns = list(map(evidence.group_column, names))
        members = self._members(records, columns)
        known = {
            key: rows
            for key, rows in sorted(self._group_rows.items())
            if json.loads(key)[0] == columns
        }
        compared = {}
        for key, rows in known.items():
            values, positions = members.get(key, (json.loads(key)[1], np.zeros(0, dtype=np.int64)))
            group = dict(zip(names, values, strict=True))
            if not is_excluded(group, rows, self._conditions, sum(known.values())):
                compared[key] = group_name(group), positions
        if len(compared) > MOST_GROUPS:
            raise DoesNotFit(
                f"{joined(names)} has {len(compared):,} groups, and at most {MOST_GROUPS} can be "
                "monitored. Cut numbers into bands, or have the scheme exclude small groups."
            )
        return compared
