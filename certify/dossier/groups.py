"""A finding's groups as tables: one for each attribute, or combination of attributes."""

from collections.abc import Iterator
from itertools import groupby

from certify.dossier.blocks import Bar, Column, Line, Paragraph, Piece, Row, Table, line, paragraph
from certify.dossier.figures import WITHHELD, Figures, rounded
from certify.dossier.ratios import impact_ratio, reference
from certify.formats.report import Finding, Group
from certify.text import shortened


def group_tables(item: Figures, most: int) -> Iterator[Table | Paragraph]:
    finding = item.finding
    for attributes, members in groupby(finding.groups, key=lambda group: list(group.group)):
        groups, names = list(members), " × ".join(attributes)
        if shown := _chosen(finding, groups, most):
            yield _table(item, names, shown, reference(groups))
        if more := len(groups) - len(shown):
            yield paragraph(
                f"report.json lists {more:,} more by {names}. Shown here are those with the lowest "
                "and the highest rates.",
                soft=True,
            )
    if item.spec.statistic == "group_ratio" and finding.groups and most:
        yield paragraph(
            "A group’s impact ratio is its rate over the highest rate among the groups that are "
            "compared.",
            soft=True,
        )


def _chosen(finding: Finding, groups: list[Group], most: int) -> list[Group]:
    """First those that the finding names, then those with the most extreme rates."""
    by_rate = sorted(range(len(groups)), key=lambda index: groups[index].rate or 0)
    named = (finding.lowest, finding.highest, finding.short_group)
    order = [index for index, group in enumerate(groups) if group.group in named]
    order += [index for pair in zip(by_rate, reversed(by_rate), strict=True) for index in pair]
    return [groups[index] for index in sorted(list(dict.fromkeys(order))[:most])]


def _table(item: Figures, names: str, groups: list[Group], best: Group | None) -> Table:
    """`best` is the group that impact ratios are taken against, whether or not it is shown."""
    among, is_share = item.spec.among, not item.has_means
    weighted = item.finding.groups[0].weight is not None
    columns: list[tuple[Column, list[Line | Bar | None]]] = []

    def add(column: Column, texts: Iterator[str]) -> None:
        columns.append((column, [line(text) for text in texts]))

    heading = "Group" if item.among_groups else names.capitalize()
    columns.append((Column(heading, "name"), [_name(group, weighted) for group in groups]))
    add(Column("Cases"), (_number(group.n) for group in groups))
    counted = Column(item.counts.capitalize())
    if is_share:
        add(counted, (_number(group.count) for group in groups))
    add(Column("Rate") if is_share else counted, map(item.group_rate, groups))
    add(Column("Plausible range", optional=True), map(item.group_range, groups))
    if item.spec.statistic == "group_ratio":
        add(Column("Impact ratio"), (impact_ratio(g, best, item.requirement) for g in groups))
    if weighted:
        add(Column("Share of real use"), (rounded(group.weight or 0) for group in groups))
    elif is_share:
        columns.append((Column("0% to 100%", "bar"), [_bar(group) for group in groups]))
    rows = [Row(cells) for cells in zip(*(cells for _, cells in columns), strict=True)]
    caption = f"By {names}{f', among {among}' if among else ''}"
    return Table(caption, [column for column, _ in columns], rows)


def _number(rows: int | None) -> str:
    return WITHHELD if rows is None else f"{rows:,}"


def _name(group: Group, weighted: bool) -> Line:
    pieces: list[Piece | str] = []
    for value in group.group.values():
        pieces += [", ", Piece("not recorded", "em") if value is None else shortened(value, 120)]
    if group.excluded:
        pieces += [" ", Piece("(not covered)" if weighted else "(not compared)", "soft")]
    elif not group.is_compared:
        pieces += [" ", Piece("(counted in the worst way)", "soft")]
    if group.failed:
        pieces += [" ", Piece(f"({group.failed:,} more got no answer)", "soft")]
    return line(*pieces[1:])


def _bar(group: Group) -> Bar | None:
    if group.lower is None or group.rate is None or group.upper is None:
        return None
    return Bar(*(round(value * 100, 1) for value in (group.lower, group.rate, group.upper)))
