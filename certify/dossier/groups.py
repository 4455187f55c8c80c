"""The groups, parts and segments of a finding that miss its limit, from its published figures."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from certify.dossier.blocks import Line, Piece, line, spaced
from certify.dossier.numbers import POINTS, Figures, impact_ratio, rounded
from certify.formats.descriptions import ALL_ROWS
from certify.formats.report import Group, Segment
from certify.text import group_name, joined, plural, quoted

_MISS_WORDS = {
    True: "misses the limit",
    False: "may miss the limit",
    None: "misses the limit as measured",
}
"""By `Group.misses`: whether the bounds show it, or None if that cannot be told."""
_MISS_MEANINGS = {
    True: "“Misses the limit” is shown by the bounds, which allow for the number of comparisons.",
    False: "“May miss the limit” means that the figure misses it, but chance could explain that.",
    None: "“As measured” does not say whether chance could explain it.",
}
SHORT_TABLE = 3
"""A table with more rows than this puts the worst on top."""
_MAX_NAMED = 5


class Standing(NamedTuple):
    """One group, held against the limit."""

    group: Group
    figure: float | None = None
    """What the limit applies to: a ratio, a gap or its own figure. None if nothing does."""
    best: Group | None = None
    """The group that a ratio or a gap is taken against."""
    is_missing: bool = False


def mark(item: Figures, group: Group) -> str:
    """Return the words beside a group that misses the limit."""
    return "broken" if item.spec.strict else _MISS_WORDS[group.misses]


def _part(item: Figures, group: Group) -> str | None:
    return group.group.get(item.spec.part) if item.statistic.splits_groups else None


def standings(item: Figures) -> list[Standing]:
    """Return one for each of the finding's groups, in their order."""
    rated: dict[tuple[str | None, ...], list[Group]] = defaultdict(list)
    for group in item.finding.groups:
        if group.is_compared and group.rate is not None:
            rated[*group.group, _part(item, group)].append(group)
    pick = max if item.spec.faults_low_rates() else min
    bests = {key: pick(own, key=lambda g: g.rate or 0) for key, own in rated.items() if own[1:]}

    def standing(group: Group) -> Standing:
        best = bests.get((*group.group, _part(item, group))) if item.statistic.contrast else None
        figure = _figure(item, group, best)
        return Standing(group, figure, best, group is not best and _misses(item, figure))

    return list(map(standing, item.finding.groups))


def _figure(item: Figures, group: Group, best: Group | None) -> float | None:
    statistic = item.statistic
    if group.rate is None or not group.is_compared:
        return None
    if statistic.takes_worst_cell:
        return abs(group.rate) if statistic.is_distance else group.rate
    if best is None or best.rate is None:
        return None
    if statistic.contrast == "ratio":
        return group.rate / best.rate if best.rate else None
    return abs(best.rate - group.rate)


def _misses(item: Figures, figure: float | None) -> bool:
    limit = item.requirement.limit
    if limit is None or figure is None or item.finding.verdict == "pass":
        return False
    # A rate of 0.08 against one of 0.1 is exactly four fifths, whatever the floats say.
    return figure > 0 if item.spec.strict else not limit.holds(float(f"{figure:.12g}"))


def rate_at_limit(item: Figures, standing: Standing) -> float | None:
    """Return the rate at which a group would just meet the limit, if there is one."""
    limit, best = item.requirement.limit, standing.best
    if limit is None or standing.figure is None or item.spec.strict:
        return None
    if best is None or best.rate is None:
        return limit.value
    if item.statistic.contrast == "ratio":
        return best.rate * limit.value
    rate = best.rate + (-limit.value if item.spec.faults_low_rates() else limit.value)
    return rate if 0 < rate < 1 else None


def badness(item: Figures, figure: float | None) -> tuple[bool, float]:
    """Return a key that sorts the worst figure first, and a missing one last."""
    return figure is None, (figure or 0) * (1 if item.spec.better == "higher" else -1)


def worst_first(item: Figures, table: list[Standing]) -> list[Standing]:
    """Sort one table. The groups that are compared with each other stay together."""
    ranked = sorted(table, key=lambda own: badness(item, own.figure))
    parts = list(dict.fromkeys(_part(item, own.group) for own in ranked))
    return sorted(ranked, key=lambda own: parts.index(_part(item, own.group)))


def _missing(item: Figures) -> list[Standing]:
    found = [own for own in standings(item) if own.is_missing and own.group.group != ALL_ROWS]
    return sorted(found, key=lambda own: (own.group.misses is False, badness(item, own.figure)))


def _name(item: Figures, group: Group) -> str:
    if not item.statistic.compares_groups:
        ((part, value),) = group.group.items()
        return f"{part} {quoted(value)}"
    split = item.spec.part if item.statistic.splits_groups else None
    return group_name({name: value for name, value in group.group.items() if name != split})


def _size(group: Group) -> str:
    """Where only some of a group's rows are asked about, it is the whole group that is treated."""
    if group.n is None:
        return plural(group.rows, "case") if group.rows else "size withheld"
    if (group.rows or 0) > group.n:
        return f"{group.n:,} of its {plural(group.rows or 0, 'case')}"
    return plural(group.n, "case")


def _measured(item: Figures, own: Standing) -> str:
    group, best, limit = own.group, own.best, item.requirement.limit
    if best is None:
        is_count = item.spec.strict and group.count is not None
        return f"broken in {group.count:,}" if is_count else item.group_rate(group)
    if item.statistic.contrast == "ratio":
        return (
            f"{impact_ratio(group, best, item.requirement)} times the rate of {_name(item, best)}"
        )
    gap = rounded(own.figure or 0, POINTS, limit=limit and limit.value)
    about = "about " if group.withheld or best.withheld else ""
    way = "below" if item.spec.faults_low_rates() else "above"
    where = f", where the {item.spec.part} is {part}" if (part := _part(item, group)) else ""
    return f"{about}{gap} {way} {_name(item, best)}{where}"


def _line(name: str, size: str, measured: str, is_shown: bool | None) -> Line:
    words = "(as measured)" if is_shown is None else "(could be chance)"
    doubt = None if is_shown else Piece(words, "soft")
    return spaced(Piece(name, "strong"), f"({size}): {measured}", doubt)


def _missing_segments(item: Figures) -> list[Segment]:
    found = [
        own
        for own in item.finding.segments
        if own.verdict == "fail"
        or (own.verdict == "inconclusive" and not own.excluded and _misses(item, own.estimate))
    ]
    return sorted(found, key=lambda own: (own.verdict != "fail", badness(item, own.estimate)))


def missing_groups(item: Figures) -> list[Line]:
    """Return a short line for each segment, group or part that misses the limit, with its size.

    The worst come first, but those that chance could explain follow all others, and say so.
    """
    finding, lines = item.finding, []
    for segment in _missing_segments(item):
        figures = {"estimate": segment.estimate, "withheld": segment.withheld}
        own = replace(item, finding=finding.model_copy(update=figures))
        name, size = f"Segment {group_name(segment.segment)}", plural(segment.rows, "row")
        lines.append(_line(name, size, own.estimate, segment.verdict == "fail"))
    where = f" in {group_name(finding.segment)}" if finding.segment else ""
    for found in _missing(item):
        name, group = _name(item, found.group) + where, found.group
        name = name if item.statistic.compares_groups else name[0].upper() + name[1:]
        lines.append(_line(name, _size(group), _measured(item, found), group.misses))
    if unknown := _unknown(item):
        lines.append(line(Piece(unknown, "soft")))
    return lines


def _unknown(item: Figures) -> str | None:
    """A large group's figures can be withheld for a small one's sake. It is not thereby sound."""
    groups = [g for g in item.finding.groups if g.withheld and g.rate is None and g.is_compared]
    if item.finding.verdict != "fail" or not groups:
        return None
    sizes = {_name(item, group): group.rows or group.n or 0 for group in groups}
    names = [
        f"{name} ({plural(sizes[name], 'case')})" if sizes[name] else name
        for name in sorted(sizes, key=lambda name: -sizes[name])
    ]
    return (
        f"Figures are withheld for {joined(names, _MAX_NAMED)}, so the limit may be missed there."
    )


def who_misses(item: Figures) -> Iterator[str]:
    """Yield what precedes a finding's sentence, which tells only of the worst group or segment.

    That is often a tiny one, so here the largest come first.
    """
    kind = "group" if item.statistic.compares_groups else item.spec.part
    segments, found = _missing_segments(item), _missing(item)
    cells: dict[str, tuple[bool | None, int]] = {}
    for group in (own.group for own in found):  # With several parts, a group's surest miss counts.
        name = _name(item, group) if kind == "group" else quoted(*group.group.values())
        cells.setdefault(name, (group.misses, group.rows or group.n or 0))
    if len(cells) > 1:
        where = f" in {group_name(item.finding.segment)}" if item.finding.segment else ""
        yield from _named(cells, kind, "case", where)
    if segments[1:]:
        each = {group_name(own.segment): (own.verdict == "fail", own.rows) for own in segments}
        yield from _named(each, "segment", "row", "")


def _named(
    cells: Mapping[str, tuple[bool | None, int]], kind: str, unit: str, where: str
) -> Iterator[str]:
    largest_first = sorted(cells, key=lambda name: -cells[name][1])
    for state, lead, end in (
        (True, "The limit is missed for", ""),
        (None, "As measured, the limit is missed for", ""),
        (False, "It may be missed for", ", though that could be chance"),
    ):
        if names := [name for name in largest_first if cells[name][0] is state]:
            sized = [f"{name} ({plural(cells[name][1], unit)})" for name in names]
            count = f"{plural(len(names), kind)}{where}:" if names[1:] else f"the {kind}"
            lead = lead.replace("It", "The limit") if len(names) == len(cells) else lead
            yield f"{lead} {count} {joined(sized, _MAX_NAMED)}{'' if names[1:] else where}{end}."


def how_to_read(shown: list[Standing]) -> str:
    """Return what the marks on these groups mean."""
    used = {own.group.misses for own in shown if own.is_missing}
    return " ".join(text for state, text in _MISS_MEANINGS.items() if state in used)
