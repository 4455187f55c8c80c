"""The ratio and the gap between groups' shares. No group vanishes unless the scheme says so."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from certify.evidence.records import group_column
from certify.evidence.statistics.base import Measurement, Terms, statistic
from certify.evidence.statistics.tallies import Cell, Columns, Tally, Tallying, cells, least_known
from certify.formats.report import Group, GroupValues
from certify.formats.scheme import Conditions
from certify.inputs.spelling import loose_key
from certify.stats.melded import Contrast, gap_bounds, ratio_bounds
from certify.stats.sample_size import groups_outlook
from certify.text import group_name, joined, listed, plural, quoted

MOST_COMPARED = 2000

Members = Sequence[tuple[GroupValues, Cell]]


class _Groups(Tallying):
    contrast: Contrast
    compares_groups = True

    def groupings(self, terms: Terms) -> list[Columns]:
        return [tuple(map(group_column, names)) for names in _attribute_sets(terms)]

    def measure(self, partial: Tally, terms: Terms) -> list[Measurement]:
        measurements = []
        for names, columns in zip(_attribute_sets(terms), self.groupings(terms), strict=True):
            found = cells(partial, columns).items()
            members = [(dict(zip(names, values, strict=True)), cell) for values, cell in found]
            measurements.append(self._compare(names, members, terms))
        return measurements

    def _compare(
        self, names: Sequence[str], members: Members, terms: Terms, parts: int = 1
    ) -> Measurement:
        if len(members) > MOST_COMPARED:
            obstacle = (
                f"{joined(names)} form {len(members):,} groups, and at most {MOST_COMPARED:,} can "
                "be compared. Cut numbers into bands, or name fewer attributes."
            )
            return Measurement(None, None, 0, obstacles=[obstacle])
        conditions, total = terms.setup.scheme.conditions, sum(cell.rows for _, cell in members)
        groups = [
            cell.describe(
                values,
                terms.alpha,
                is_excluded({name: values[name] for name in names}, cell.rows, conditions, total),
            )
            for values, cell in members
        ]
        kept = [member for member, group in zip(members, groups, strict=True) if not group.excluded]
        compared = [group for group in groups if not group.excluded]
        scored = sorted((g for g in compared if g.n), key=lambda group: group.rate or 0)
        n = sum(group.n for group in compared)
        obstacles = list(_obstacles(names, kept, terms))
        notes = list(_exclusions(members, groups))
        if len(scored) < 2:
            return Measurement(None, None, n, groups, obstacles=obstacles, notes=notes)
        low, high = (group.rate or 0 for group in (scored[0], scored[-1]))
        if self.contrast == "ratio" and not high:
            obstacles.append(f"No cases in any group {terms.spec.counts}, so there is no ratio.")
            return Measurement(None, None, n, groups, obstacles=obstacles, notes=notes)
        counts, limit = [cell.count for _, cell in kept], terms.requirement.limit
        is_ratio = self.contrast == "ratio"
        bounds = (ratio_bounds if is_ratio else gap_bounds)(counts, terms.alpha)
        if parts > 1:
            bounds = bounds._replace(lower=gap_bounds(counts, terms.alpha / parts).lower)
        return Measurement(
            low / high if is_ratio else high - low,
            bounds,
            n,
            groups,
            lowest=scored[0].group,
            highest=scored[-1].group,
            short_group=least_known(compared),
            obstacles=obstacles,
            notes=notes,
            outlooks=[
                limit and groups_outlook(self.contrast, counts, terms.size, limit, terms.alpha)
            ],
            against=_disfavored(names, scored[0], terms),
        )


@statistic
class GroupRatio(_Groups):
    name = "group_ratio"
    contrast = "ratio"
    row_by_row = "ratio"
    better = "higher"


@statistic
class GroupGap(_Groups):
    name = "group_gap"
    contrast = "gap"
    row_by_row = "gap"
    better = "lower"


@statistic
class GroupGaps(_Groups):
    """The worse of the gaps in two parts of the rows, such as the two true outcomes."""

    name = "group_gaps"
    contrast = "gap"
    better = "lower"

    def groupings(self, terms: Terms) -> list[Columns]:
        return [(*columns, "part") for columns in super().groupings(terms)]

    def measure(self, partial: Tally, terms: Terms) -> list[Measurement]:
        measurements = []
        for names, columns in zip(_attribute_sets(terms), self.groupings(terms), strict=True):
            found = cells(partial, columns)
            wholes = {values[:-1]: Cell() for values in found}
            for values, cell in found.items():
                wholes[values[:-1]].rows += cell.rows
                wholes[values[:-1]].unlabelled += cell.unlabelled
            parts = sorted({part for *_, part in found if part is not None}) or [""]
            for part in parts:
                members = [
                    (
                        {**dict(zip(names, values, strict=True)), terms.spec.part: part},
                        replace(
                            found.get((*values, part), Cell()),
                            rows=whole.rows,
                            unlabelled=whole.unlabelled,
                        ),
                    )
                    for values, whole in wholes.items()
                ]
                result = self._compare(names, members, terms, parts=2)
                lacking = [f"All rows have one {terms.spec.part}."] if len(parts) < 2 else []
                measurements.append(
                    replace(result, obstacles=[*result.obstacles, *lacking], against=None)
                )
        return measurements


def _disfavored(
    names: Sequence[str], lowest: Group, terms: Terms
) -> tuple[bool, GroupValues] | None:
    """The lowest group's uncounted rows. Without a favorable outcome, no side is the bad one."""
    if "favorable" not in terms.spec.needs:
        return None
    return False, {group_column(name): lowest.group[name] for name in names}


def _attribute_sets(terms: Terms) -> list[list[str]]:
    by = terms.requirement.by
    return [by] if by else [[item.attribute] for item in terms.setup.target.protected]


def is_excluded(values: GroupValues, size: int, conditions: Conditions, rows: int) -> bool:
    if None in values.values() and conditions.exclude_unknown_groups:
        return True
    required = all(
        value is not None
        and loose_key(value) in map(loose_key, conditions.required_groups.get(name, ()))
        for name, value in values.items()
    )
    small = size < conditions.exclude_groups_under_rows
    return not required and (small or size / rows < conditions.exclude_groups_under_share)


def _obstacles(names: Sequence[str], kept: Members, terms: Terms) -> Iterator[str]:
    conditions = terms.setup.scheme.conditions
    for name in names:
        present = {loose_key(value) for values, _ in kept if (value := values[name]) is not None}
        required = conditions.required_groups.get(name, ())
        if absent := [value for value in required if loose_key(value) not in present]:
            yield (
                f"The scheme requires {listed(absent)} for {quoted(name)}, but no such rows are "
                "compared."
            )
        elif len(present) < 2:
            yield f"There are fewer than two known groups of {quoted(name)} to compare."
    if empty := [group_name(values) for values, cell in kept if not cell.scored + cell.failed]:
        yield f"The group {listed(empty)} has no {terms.spec.among or 'scored cases'}."
    if silent := [group_name(values) for values, cell in kept if cell.failed and not cell.scored]:
        yield f"The model gave no answer for the group {listed(silent)}."
    most = conditions.max_unlabelled
    if thin := [group_name(values) for values, cell in kept if cell.unlabelled / cell.rows > most]:
        yield f"Over {most * 100:g}% of the group {listed(thin)} has no true outcome."


def _exclusions(members: Members, groups: Sequence[Group]) -> Iterator[str]:
    left_out = [
        f"{quoted(group_name(values))} ({plural(cell.rows, 'row')})"
        for (values, cell), group in zip(members, groups, strict=True)
        if group.excluded
    ]
    if left_out:
        yield f"The scheme leaves {joined(left_out, 20)} out of the comparison."
