"""Compares models on a ratio or a gap between groups, in one look at the same rows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from certify.bounds.paired import GroupRows, GroupTable, shortfalls
from certify.bounds.serial import stretch_for
from certify.bounds.weighted import Weighted, WeightedRows
from certify.comparator.candidates import CONSTANT, Choice, Evidence, SchemeResult, combined
from certify.comparator.pool import Pool
from certify.comparator.series import SeriesCheck
from certify.comparator.usefulness import left_out
from certify.dataset.candidates import served_model, settings_digest
from certify.engine.readings import UNSETTLED_BY, Overview, observe
from certify.engine.time_order import in_cells
from certify.errors import DoesNotFit, InputError
from certify.formats.comparison import Arm, PairedBounds
from certify.formats.disclosure import published
from certify.notices import Notice
from certify.notices.wording import AssumptionId
from certify.statistics import FindingContext
from certify.statistics.base import Cell
from certify.statistics.coverage import Coverage, Member
from certify.statistics.groups import GroupContrast
from certify.statistics.records import NO_UNIT, UNIT
from certify.statistics.series import whole_series
from certify.text import joined

MAX_ROWS = 200_000
MAX_GROUPS = 100

_NO_ROWS = Weighted((WeightedRows(np.zeros(0, dtype=np.int64), *np.zeros((5, 0))),))

Key = tuple[str | None, ...]


class _Groups(NamedTuple):
    """One model's groups, with the rows in doubt that may be theirs."""

    tables: list[dict[Key, GroupRows]]
    is_constant: bool
    doubts: set[AssumptionId]
    """The assumptions that would narrow their bounds."""


def _key(member: Member) -> Key:
    return tuple(member.values.values())


def _read(
    statistic: GroupContrast, evidence: Evidence, supposed: tuple[AssumptionId, ...]
) -> _Groups:
    """Count the groups as an assessment does, but cover the same ones whatever the model says."""
    setup, overview = evidence.setup, Overview()
    context = FindingContext(setup.scheme.requirements[0], setup, supposed)
    records = observe(evidence.records, context, overview)
    context = replace(context, displaced=overview.statuses["no_unit"])

    def covered(own: pa.Table, context: FindingContext) -> Iterator[Coverage]:
        for names, members in statistic.tables(statistic.accumulate(own, context), context):
            yield Coverage.of(names, members, context, lambda _: None)

    tables, doubts = [], set[AssumptionId]()
    # With a unit, a cell keeps its rows one by one.
    singly = (
        records if UNIT in records.column_names else records.append_column(UNIT, records["row"])
    )
    for coverage, by_row in zip(covered(records, context), covered(singly, context), strict=True):
        if len(coverage.kept) > MAX_GROUPS:
            raise InputError(
                f"{joined(coverage.names)} has {len(coverage.kept):,} groups, and models can be "
                f"compared on at most {MAX_GROUPS}. Cut numbers into bands, or have the scheme "
                "exclude small groups."
            )
        members, table = {_key(member): member for member in by_row.members}, {}
        for member in coverage.kept:
            strays = (other.cell for other in by_row.strays if other.may_be(member))
            rows = members[_key(member)].cell.with_strays(strays).weighted
            table[_key(member)] = GroupRows(member.cell.count, rows or _NO_ROWS)
        tables.append(table)
        doubts.update(coverage.would_help)
    doubts.update(["labels-missing-at-random"] if overview.statuses["unlabelled"] else [])
    if overview.statuses["no_unit"]:  # Such rows may make up a group that has no others.
        doubts.add("independent-rows")
        alone = evidence._replace(records=evidence.records.drop_columns(NO_UNIT))
        tables += _read(statistic, alone, supposed).tables
    return _Groups(tables, overview.is_constant(context), doubts)


def _side_by_side(models: Sequence[_Groups]) -> Iterator[GroupTable]:
    """A group that only some models' findings cover may have any rate under the others."""
    unknown = GroupRows(Cell().count, _NO_ROWS)
    for tables in zip(*(model.tables for model in models), strict=True):
        if len(keys := dict.fromkeys(key for table in tables for key in table)) > 1:
            yield [[table.get(key, unknown) for key in keys] for table in tables]


class GroupComparison:
    def __init__(self, pool: Pool, statistic: GroupContrast, rule: PairedBounds) -> None:
        self._pool, self._statistic, self._rule = pool, statistic, rule
        self._rows = pool.units.first(MAX_ROWS)
        self._series = SeriesCheck(pool)
        self._results: list[SchemeResult] = []
        self._evidence: list[Evidence] = []
        self._groups: list[_Groups] = []
        for model, result in zip(pool.opened, pool.assess(pool.own, self._rows), strict=True):
            if result.evidence is None:
                problem = " ".join(result.findings[0].reasons)
                raise DoesNotFit(f"{model} cannot be compared on this requirement. {problem}")
            self._results.append(result)
            self._evidence.append(result.evidence)
            self._groups.append(_read(statistic, result.evidence, ()))
            if progress := pool.options.progress:
                progress(len(self._rows) * len(self._results) // len(pool.opened), len(self._rows))

    def _shortfalls(
        self, groups: Sequence[_Groups], contenders: Sequence[int], floor: float = 0.0
    ) -> dict[int, float]:
        if not (tables := list(_side_by_side(groups))):
            return {}
        alpha, seed = 1 - self._rule.confidence, self._pool.options.seed
        return shortfalls(self._statistic.contrast, tables, contenders, alpha, seed, floor)

    def _wins_as_series(self, winner: int, contenders: Sequence[int]) -> bool:
        """Whether it still wins with margins that allow for the order of the rows."""
        rivals = [index for index in contenders if index != winner]
        if self._series.is_waived or not rivals:
            return True
        own, *others = (
            whole_series(self._evidence[index].records, self._pool.spec)[0]
            for index in (winner, *rivals)
        )
        leads, records = [own - other for other in others], self._evidence[winner].records
        cells = [values for lead in leads for values in in_cells(lead, records)]
        found = self._series.of(np.sort(self._rows), leads, cells)
        if found.notices or found.factor == 1:
            return not found.notices
        best, *figures = (self._figure(self._groups[index]) for index in (winner, *rivals))
        behind = max(figures) - best
        stretch = stretch_for(1 - self._rule.confidence, found.factor)
        most = behind + (self._rule.epsilon - behind) / stretch
        return self._shortfalls(self._groups, contenders, most)[winner] <= most

    def _unsettled_by(self, contenders: Sequence[int]) -> list[Notice]:
        """Return the doubts without which there would be a winner."""

        def settles(*supposed: AssumptionId) -> bool:
            groups = [_read(self._statistic, own, supposed) for own in self._evidence]
            found = self._shortfalls(groups, contenders).values()
            return any(shortfall <= self._rule.epsilon for shortfall in found)

        names = [name for name in UNSETTLED_BY if any(name in own.doubts for own in self._groups)]
        if not (names and settles(*names)):
            return []
        alone = next((name for name in names if names[1:] and settles(name)), None)
        return [Notice(UNSETTLED_BY[name]) for name in ([alone] if alone else names)]

    def _arm(
        self, index: int, standing: SchemeResult, why: str | None, shortfall: float | None
    ) -> Arm:
        pool, own = self._pool, self._results[index]
        (model, opened), (finding,) = list(pool.opened.items())[index], own.findings
        assert opened.model_facts is not None
        notices = combined(own.notices, standing.notices)
        notices += [CONSTANT] if self._groups[index].is_constant else []
        return Arm(
            model=model,
            name=pool.names[index],
            sha256=opened.model_facts.sha256,
            served=served_model(opened),
            settings=settings_digest(opened.dataset.target),
            draws=min(len(pool.units), int(np.searchsorted(pool.units.starts, MAX_ROWS))),
            successes=0,
            scored=len(self._rows),
            estimate=finding.estimate,
            lower=finding.lower or 0.0,
            upper=1.0 if finding.upper is None else finding.upper,
            verdict=finding.verdict,
            reasons=published([finding, *standing.findings], pool.scheme)[0].reasons,
            finding=finding,
            shortfall=shortfall,
            correlation=own.correlation.value if own.correlation else None,
            left_out=why,
            others=standing.findings,
            warnings=list(dict.fromkeys(str(item) for item in notices if item.effect != "assumes")),
        )

    def choose(self) -> Choice:
        """Name the model with the best figure, of those that none is left to beat by over ε."""
        standings = self._pool.standings()
        excluded = left_out(
            [own.is_constant for own in self._groups],
            [own.correlation for own in self._results],
            [a.findings + b.findings for a, b in zip(self._results, standings, strict=True)],
            self._pool.scheme,
        )
        contenders = [index for index, why in enumerate(excluded) if not why]
        found = self._shortfalls(self._groups, contenders)
        arms = [
            self._arm(index, standing, excluded[index], found.get(index))
            for index, standing in enumerate(standings)
        ]
        proved = [index for index, shortfall in found.items() if shortfall <= self._rule.epsilon]
        winner = max(proved, key=lambda index: self._figure(self._groups[index]), default=None)
        reasons = []
        if contenders and winner is None:
            reasons = self._unsettled_by(contenders) if found else [Notice("no-groups-to-compare")]
        if winner is not None and not self._wins_as_series(winner, contenders):
            winner, reasons = None, [Notice("group-winner-rests-on-order")]
        pairs = zip(self._results, standings, strict=True)
        notices = [notice for a, b in pairs for notice in combined(a.notices, b.notices)]
        return Choice(
            arms=arms,
            winner=winner,
            reasons=reasons,
            notices=notices,
            used=self._rows,
        )

    def _figure(self, groups: _Groups) -> float:
        """Return the estimate among the groups that are covered, so that higher is better."""
        figures = []
        for table in groups.tables:
            rates = [rate for group in table.values() if (rate := group.count.rate) is not None]
            low, high = min(rates, default=0), max(rates, default=0)
            figures.append(low / (high or 1) if self._statistic.contrast == "ratio" else low - high)
        return min(figures)
