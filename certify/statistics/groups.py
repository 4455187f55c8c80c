"""The ratio and the gap between groups' shares.

No group vanishes unless an assumption says so. Rows whose group is not recorded are assigned to
the known groups in the way that is worst for each bound. They may also be a group of their own.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from certify.bounds.melded import Contrast, gap_bounds, ratio_bounds
from certify.bounds.outlooks import groups_outlook
from certify.bounds.share import Bounds, Count
from certify.bounds.verdicts import decide
from certify.dataset.attributes import SMALL_SHARE
from certify.formats import descriptions
from certify.formats.report import Group, GroupValues
from certify.formats.scheme import Conditions
from certify.notices import Notice
from certify.notices.wording import AssumptionId
from certify.statistics import streams
from certify.statistics.base import (
    Cell,
    Columns,
    FindingContext,
    Measurement,
    Tally,
    Tallying,
    cells,
    least_known,
    statistic,
)
from certify.statistics.records import group_column
from certify.tables.spelling import loose_key

MAX_COMPARED = 2000


@dataclass(frozen=True)
class _Member:
    values: GroupValues
    cell: Cell
    reach: int = 0
    """Its rows, with those of unknown group that may be its own."""

    @property
    def is_known(self) -> bool:
        return None not in self.values.values()

    def may_be(self, other: "_Member") -> bool:
        return all(value in (None, other.values[name]) for name, value in self.values.items())


class _Groups(Tallying):
    contrast: Contrast
    parts = 1
    """The comparisons for one set of attributes, which share α to declare a failure."""

    def groupings(self, context: FindingContext) -> list[Columns]:
        return [tuple(map(group_column, names)) for names in attribute_sets(context)]

    def measure(self, partial: Tally, context: FindingContext) -> list[Measurement]:
        measurements = []
        for names, columns in zip(attribute_sets(context), self.groupings(context), strict=True):
            found = cells(partial, columns, context).items()
            members = [_Member(dict(zip(names, key, strict=True)), cell) for key, cell in found]
            measurements.append(self._compare(names, members, context))
        return measurements

    def _bounds(self, counts: Sequence[Count], alpha: float) -> Bounds:
        bounds = (ratio_bounds if self.contrast == "ratio" else gap_bounds)(counts, alpha)
        if self.parts > 1:
            return bounds._replace(lower=gap_bounds(counts, alpha / self.parts).lower)
        return bounds

    def _verdict(self, counts: Sequence[Count], context: FindingContext) -> str | None:
        limit = context.requirement.limit
        return decide(*self._bounds(counts, context.alpha), limit) if limit and counts[1:] else None

    def _compare(
        self, names: Sequence[str], members: Sequence[_Member], context: FindingContext
    ) -> Measurement:
        if len(members) > MAX_COMPARED:
            obstacle = Notice(
                "too-many-groups", attributes=names, groups=len(members), most=MAX_COMPARED
            )
            return Measurement(None, None, 0, obstacles=[obstacle])
        conditions, total = context.setup.scheme.conditions, sum(m.cell.rows for m in members)
        unknown = [member for member in members if not member.is_known]
        ignores = conditions.exclude_unknown_groups or "groups-missing-at-random" in context.assumed
        strays = [] if ignores else unknown
        known = [_with_strays(member, strays) for member in members if member.is_known]

        kept = [m for m in known if not is_excluded(_own(m, names), m.reach, conditions, total)]
        large = [m for m in kept if not _is_small(_own(m, names), m.reach, conditions, total)]
        would_help: list[AssumptionId] = ["groups-missing-at-random"] if strays else []
        if len(large) < len(kept) and "small-groups-not-covered" not in context.assumed:
            would_help.append("small-groups-not-covered")
        elif len(large) < len(kept) and self._verdict(_counts(kept), context) != "fail":
            kept = large

        covered = {tuple(member.values.values()) for member in [*kept, *strays]}
        groups = [
            m.cell.describe(m.values, context.alpha, tuple(m.values.values()) not in covered)
            for m in members
        ]
        left_out = [m for m, group in zip(members, groups, strict=True) if group.excluded]
        obstacles = list(_obstacles(names, kept, context))
        if apart := self._apart(strays, kept, known, total, context):
            obstacles.append(Notice("unknown-rows-differ", groups=[m.values for m in apart]))
        result = self._figures(names, kept, groups, context)
        return replace(
            result,
            obstacles=[*obstacles, *result.obstacles],
            notes=list(_notes(names, strays, left_out)),
            would_help=would_help,
        )

    def _apart(
        self,
        strays: Sequence[_Member],
        kept: Sequence[_Member],
        known: Sequence[_Member],
        total: int,
        context: FindingContext,
    ) -> list[_Member]:
        """The rows of unknown group that block a pass, since a whole group may have been blanked.

        Like any small group that is not covered, a few block only if they are shown to differ.
        """
        if not strays or self._verdict(_counts(kept), context) != "pass":
            return []
        others, apart = [_without_strays(member.cell.count) for member in kept], []
        for member in strays:
            if member.cell.count.total:
                is_few = member.cell.rows < SMALL_SHARE * total and any(map(member.may_be, known))
                verdict = self._verdict([*others, member.cell.count], context)
                apart += [member] if (verdict == "fail" if is_few else verdict != "pass") else []
        return apart

    def _figures(
        self,
        names: Sequence[str],
        kept: Sequence[_Member],
        groups: list[Group],
        context: FindingContext,
    ) -> Measurement:
        compared = [group for group in groups if group.is_compared]
        scored = sorted(
            (g for g in compared if g.rate is not None), key=lambda group: group.rate or 0
        )
        n = sum(group.n or 0 for group in compared)
        if len(scored) < 2:
            return Measurement(None, None, n, groups)
        low, high = (group.rate or 0 for group in (scored[0], scored[-1]))
        if self.contrast == "ratio" and not high:
            obstacle = Notice("no-ratio", counts=context.spec.counts)
            return Measurement(None, None, n, groups, obstacles=[obstacle])
        counts, limit = _counts(kept), context.requirement.limit
        return Measurement(
            low / high if self.contrast == "ratio" else high - low,
            self._bounds(counts, context.alpha),
            n,
            groups,
            lowest=scored[0].group,
            highest=scored[-1].group,
            short_group=least_known(compared),
            outlooks=[
                limit and groups_outlook(self.contrast, counts, context.size, limit, context.alpha)
            ],
            against=_disfavored(names, scored[0], context),
        ).of_cells(count.weighted for count in counts)


@statistic
class GroupRatio(_Groups):
    description = descriptions.GROUP_RATIO
    contrast = "ratio"
    stream = streams.Ratios()
    better = "higher"


@statistic
class GroupGap(_Groups):
    description = descriptions.GROUP_GAP
    contrast = "gap"
    stream = streams.Gaps()
    better = "lower"


@statistic
class GroupGaps(_Groups):
    """The worse of the gaps in two parts of the rows, such as the two true outcomes."""

    description = descriptions.GROUP_GAPS
    contrast = "gap"
    better = "lower"
    parts = 2

    def groupings(self, context: FindingContext) -> list[Columns]:
        return [(*columns, "part") for columns in super().groupings(context)]

    def measure(self, partial: Tally, context: FindingContext) -> list[Measurement]:
        measurements, word = [], context.spec.part
        for names, columns in zip(attribute_sets(context), self.groupings(context), strict=True):
            found = cells(partial, columns, context)
            sizes = dict.fromkeys((key[:-1] for key in found), 0)
            for key, cell in found.items():
                sizes[key[:-1]] += cell.rows
            parts = sorted({part for *_, part in found if part is not None}) or [""]
            for part in parts:
                members = [
                    _Member(
                        {**dict(zip(names, key, strict=True)), word: part},
                        replace(found.get((*key, part), Cell()), rows=rows).with_strays(
                            [found.get((*key, None), Cell())]
                        ),
                    )
                    for key, rows in sizes.items()
                ]
                result = self._compare(names, members, context)
                lacking = [Notice("one-part", part=word)] if len(parts) < 2 else []
                measurements.append(
                    replace(result, obstacles=[*result.obstacles, *lacking], against=None)
                )
        return measurements


def _counts(members: Sequence[_Member]) -> list[Count]:
    return [member.cell.count for member in members]


def _without_strays(count: Count) -> Count:
    weighted = count.weighted and count.weighted.without_strays()
    return count._replace(stray_events=0, stray_misses=0, weighted=weighted)


def _own(member: _Member, names: Sequence[str]) -> GroupValues:
    """Its values for the attributes, without its part."""
    return {name: member.values[name] for name in names}


def _with_strays(member: _Member, strays: Sequence[_Member]) -> _Member:
    others = [other.cell for other in strays if other.may_be(member)]
    reach = member.cell.rows + sum(cell.rows for cell in others)
    return _Member(member.values, member.cell.with_strays(others), reach)


def _disfavored(
    names: Sequence[str], lowest: Group, context: FindingContext
) -> tuple[bool, GroupValues] | None:
    """The lowest group's uncounted rows. Without a favorable outcome, no side is the bad one."""
    if "favorable" not in context.spec.needs:
        return None
    return False, {group_column(name): lowest.group[name] for name in names}


def attribute_sets(context: FindingContext) -> list[list[str]]:
    """Return each set of protected attributes whose groups are compared with each other."""
    by = context.requirement.by
    return [by] if by else [[item.attribute] for item in context.setup.target.protected]


def _is_required(values: GroupValues, conditions: Conditions) -> bool:
    return all(
        value is not None
        and loose_key(value) in map(loose_key, conditions.required_groups.get(name, ()))
        for name, value in values.items()
    )


def is_excluded(values: GroupValues, size: int, conditions: Conditions, rows: int) -> bool:
    """Return whether the scheme leaves a group of this size out of the comparison."""
    if None in values.values() and conditions.exclude_unknown_groups:
        return True
    is_few = size < conditions.exclude_groups_under_rows
    is_rare = size / rows < conditions.exclude_groups_under_share
    return (is_few or is_rare) and not _is_required(values, conditions)


def _is_small(values: GroupValues, size: int, conditions: Conditions, rows: int) -> bool:
    return size < SMALL_SHARE * rows and not _is_required(values, conditions)


def _obstacles(
    names: Sequence[str], kept: Sequence[_Member], context: FindingContext
) -> Iterator[Notice]:
    for name in names:
        present = {loose_key(member.values[name] or "") for member in kept}
        required = context.setup.scheme.conditions.required_groups.get(name, ())
        if absent := [value for value in required if loose_key(value) not in present]:
            yield Notice("required-groups-not-compared", values=absent, attribute=name)
        elif len(present) < 2:
            yield Notice("one-group", attribute=name)
    if empty := [member.values for member in kept if not member.cell.count.total]:
        yield Notice("empty-groups", groups=empty, among=context.spec.among or "scored cases")
    if silent := [m.values for m in kept if m.cell.failed and not m.cell.scored]:
        yield Notice("unanswered-groups", groups=silent)


def _notes(
    names: Sequence[str], strays: Sequence[_Member], left_out: Sequence[_Member]
) -> Iterator[Notice]:
    if rows := sum(member.cell.rows for member in strays):
        yield Notice("rows-without-group", rows=rows, attributes=names)
    for code, is_known in (("unknown-groups-left-out", False), ("small-groups-left-out", True)):
        if members := [member for member in left_out if member.is_known == is_known]:
            rows = sum(member.cell.rows for member in members)
            yield Notice(code, groups=[_own(member, names) for member in members], rows=rows)
