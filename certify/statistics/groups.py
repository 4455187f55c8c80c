"""The ratio and the gap between groups' shares."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from certify.bounds.melded import Contrast, gap_bounds, ratio_bounds, shown_beyond
from certify.bounds.outlooks import groups_outlook
from certify.bounds.share import Bounds, Count
from certify.bounds.verdicts import decide
from certify.formats import descriptions
from certify.formats.report import Group, GroupValues
from certify.notices import Notice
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
from certify.statistics.coverage import Coverage, Member, too_many
from certify.statistics.records import group_column


class GroupContrast(Tallying):
    """A ratio or a gap between the groups' shares."""

    contrast: Contrast
    parts = 1
    """The comparisons for one set of attributes, which share α to declare a failure."""

    def groupings(self, context: FindingContext) -> list[Columns]:
        return [tuple(map(group_column, names)) for names in attribute_sets(context)]

    def tables(
        self, partial: Tally, context: FindingContext
    ) -> Iterator[tuple[list[str], list[Member]]]:
        """Yield each set of groups that are compared with each other, after its attributes."""
        for names, columns in zip(attribute_sets(context), self.groupings(context), strict=True):
            found = cells(partial, columns, context).items()
            yield names, [Member(dict(zip(names, key, strict=True)), cell) for key, cell in found]

    def measure(self, partial: Tally, context: FindingContext) -> list[Measurement]:
        return [self._compare(*table, context) for table in self.tables(partial, context)]

    def _bounds(self, counts: Sequence[Count], alpha: float) -> Bounds:
        bounds = (ratio_bounds if self.contrast == "ratio" else gap_bounds)(counts, alpha)
        if self.parts > 1:
            return bounds._replace(lower=gap_bounds(counts, alpha / self.parts).lower)
        return bounds

    def _verdict(self, counts: Sequence[Count], context: FindingContext) -> str | None:
        limit = context.requirement.limit
        return decide(*self._bounds(counts, context.alpha), limit) if limit and counts[1:] else None

    def _compare(
        self, names: Sequence[str], members: Sequence[Member], context: FindingContext
    ) -> Measurement:
        if refusal := too_many(names, len(members)):
            return refusal

        def verdict(judged: Sequence[Member]) -> str | None:
            return self._verdict(_counts(judged), context)

        def as_own_group(member: Member) -> str | None:
            others = [_without_strays(item.cell.count) for item in covered.kept]
            return self._verdict([*others, member.cell.count], context)

        covered = Coverage.of(names, members, context, verdict)
        alpha = context.alpha if context.needs_group_bounds else None
        groups = [m.cell.describe(m.values, alpha, not covered.includes(m)) for m in members]
        notes = [*covered.notes, *_own_weights(covered.kept)]
        if not context.needs_figure:
            return Measurement(None, None, 0, groups, notes=notes)
        result = self._figures(names, covered.kept, self._marked(groups, covered, context), context)
        return replace(
            result,
            obstacles=[*covered.obstacles(context, verdict, as_own_group), *result.obstacles],
            notes=notes,
            would_help=covered.would_help,
        )

    def _marked(
        self, groups: list[Group], covered: Coverage, context: FindingContext
    ) -> list[Group]:
        """Say of each group whether a pair that it is the worse side of declares a failure."""
        limit, kept = context.requirement.limit, covered.kept
        if limit is None or not kept[1:]:
            return groups
        alpha, is_low = context.alpha / self.parts, context.spec.faults_low_rates()
        found = shown_beyond(self.contrast, _counts(kept), alpha, limit.value, is_low)
        marks = {
            tuple(member.values.values()): {
                "misses": bool(others),
                "against": [kept[at].values for at in others],
            }
            for member, others in zip(kept, found, strict=True)
        }
        return [own.model_copy(update=marks.get(tuple(own.group.values()))) for own in groups]

    def _figures(
        self,
        names: Sequence[str],
        kept: Sequence[Member],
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
class GroupRatio(GroupContrast):
    description = descriptions.GROUP_RATIO
    contrast = "ratio"
    stream = streams.Ratios()
    better = "higher"


@statistic
class GroupGap(GroupContrast):
    description = descriptions.GROUP_GAP
    contrast = "gap"
    stream = streams.Gaps()
    better = "lower"


@statistic
class GroupGaps(GroupContrast):
    """The worse of the gaps in two parts of the rows, such as the two true outcomes."""

    description = descriptions.GROUP_GAPS
    stream = streams.Gaps(by_part=True)
    contrast = "gap"
    better = "lower"
    parts = 2

    def groupings(self, context: FindingContext) -> list[Columns]:
        return [(*columns, "part") for columns in super().groupings(context)]

    def tables(
        self, partial: Tally, context: FindingContext
    ) -> Iterator[tuple[list[str], list[Member]]]:
        word = context.spec.part
        for names, columns in zip(attribute_sets(context), self.groupings(context), strict=True):
            found = cells(partial, columns, context)
            sizes = dict.fromkeys((key[:-1] for key in found), 0)
            for key, cell in found.items():
                sizes[key[:-1]] += cell.rows
            parts = sorted({part for *_, part in found if part is not None}) or [""]
            for part in parts:
                members = [
                    Member(
                        {**dict(zip(names, key, strict=True)), word: part},
                        replace(found.get((*key, part), Cell()), rows=rows).with_strays(
                            [found.get((*key, None), Cell())]
                        ),
                    )
                    for key, rows in sizes.items()
                ]
                yield names, members

    def measure(self, partial: Tally, context: FindingContext) -> list[Measurement]:
        found = super().measure(partial, context)
        has_both = len(found) >= 2 * len(attribute_sets(context))
        lacking = [] if has_both else [Notice("one-part", part=context.spec.part)]
        return [
            replace(item, obstacles=[*item.obstacles, *lacking], against=None) for item in found
        ]


def _own_weights(members: Sequence[Member]) -> list[Notice]:
    """No `max_weight` vouches for a smaller largest weight within one group."""
    return [Notice("weights-by-group")] if any(m.cell.is_lighter for m in members) else []


def _counts(members: Sequence[Member]) -> list[Count]:
    return [member.cell.count for member in members]


def _without_strays(count: Count) -> Count:
    weighted = count.weighted and count.weighted.without_strays()
    return count._replace(stray_events=0, stray_misses=0, weighted=weighted)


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
