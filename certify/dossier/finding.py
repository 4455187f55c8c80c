"""One finding of a dossier: its result, its groups, its worst cases and what it leaves open."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from certify.dossier import charts, scope, sentences
from certify.dossier.blocks import (
    Bar,
    Block,
    Column,
    Line,
    Paragraph,
    Piece,
    Result,
    Row,
    Subheading,
    Table,
    line,
    paragraph,
    spaced,
    titled,
)
from certify.dossier.counterexamples import counterexample_table, row_values
from certify.dossier.groups import (
    SHORT_TABLE,
    Standing,
    badness,
    how_to_read,
    mark,
    rate_at_limit,
    standings,
    worst_first,
)
from certify.dossier.numbers import WITHHELD, Figures, for_task, impact_ratio, rounded
from certify.dossier.replies import reply_cases
from certify.dossier.segments import segment_table
from certify.formats.report import Case, Finding, Group, Report
from certify.formats.setup import Setup
from certify.formats.spec import Spec
from certify.formats.target_settings import Exhibit
from certify.text import amount, group_name, plural, shortened


def group_tables(item: Figures, most: int) -> Iterator[Table | Paragraph]:
    """Yield the table of segments, and one for each set of attributes, with at most `most` rows."""
    finding, listed = item.finding, []
    yield from segment_table(item, most)
    for attributes, members in groupby(standings(item), key=lambda own: list(own.group.group)):
        table, names = list(members), " × ".join(attributes)
        if shown := _chosen(item, table, most):
            yield _table(item, names, shown)
        if more := len(table) - len(shown):
            yield paragraph(
                f"report.json lists {more:,} more by {names}. Shown here are the worst, and those "
                "that the figures above rest on.",
                soft=True,
            )
        listed += shown
    if not item.spec.strict and (marks := how_to_read(listed)):
        drawn = not item.statistic.has_means and any(rate_at_limit(item, own) for own in listed)
        dashed = "Where bars are drawn, a dashed line marks the rate that meets the limit."
        yield paragraph(marks, dashed if drawn else None, soft=True)
    if any(map(_is_weighted, finding.groups)) and most:
        yield paragraph(
            "Counts are of rows. Rates allow for weights and units, so they are not the counts "
            "over the cases.",
            soft=True,
        )
    if item.statistic.has_impact_ratios and finding.groups and most:
        yield paragraph(
            "A group’s impact ratio is its rate over the highest rate among the groups that are "
            "compared.",
            soft=True,
        )


def _is_weighted(group: Group) -> bool:
    if group.count is None or group.rate is None or not group.n:
        return False
    return not math.isclose(group.rate, group.count / group.n, abs_tol=1e-9)


def _chosen(item: Figures, table: list[Standing], most: int) -> list[Standing]:
    """A short table keeps its order. A long one keeps the groups that are named, and the worst."""
    if len(table) <= min(most, SHORT_TABLE):
        return table
    finding = item.finding
    named = [finding.lowest, finding.highest, finding.short_group]
    named += {id(own.best): own.best.group for own in table if own.best}.values()
    kept = sorted(table, key=lambda own: (own.group.group not in named, badness(item, own.figure)))
    return worst_first(item, kept[:most])


def _table(item: Figures, names: str, shown: list[Standing]) -> Table:
    groups = [own.group for own in shown]
    among, is_share = item.spec.among, not item.statistic.has_means
    weighted = item.finding.groups[0].weight is not None
    columns: list[tuple[Column, list[Line | Bar | None]]] = []

    def add(column: Column, texts: Iterator[str]) -> None:
        columns.append((column, [line(text) for text in texts]))

    heading = "Group" if item.statistic.compares_groups else names.capitalize()
    columns.append((Column(heading, "name"), [_name(item, own, weighted) for own in shown]))
    add(Column("Cases"), (_number(group.n) for group in groups))
    counted = Column(item.counts.capitalize())
    if is_share:
        add(counted, (_number(group.count) for group in groups))
    add(Column("Rate") if is_share else counted, map(item.group_rate, groups))
    add(Column("Plausible range", optional=True), map(item.group_range, groups))
    if item.statistic.has_impact_ratios:
        ratios = (impact_ratio(own.group, own.best, item.requirement) for own in shown)
        add(Column("Impact ratio"), ratios)
    if weighted:
        add(Column("Share of real use"), (rounded(group.weight or 0) for group in groups))
    elif is_share:
        columns.append((Column("0% to 100%", "bar"), [_bar(item, own) for own in shown]))
    rows = [Row(cells) for cells in zip(*(cells for _, cells in columns), strict=True)]
    caption = f"By {names}{f', among {among}' if among else ''}"
    caption += item.in_segment
    return Table(caption, [column for column, _ in columns], rows)


def _number(rows: int | None) -> str:
    return WITHHELD if rows is None else f"{rows:,}"


def _name(item: Figures, standing: Standing, weighted: bool) -> Line:
    group, pieces = standing.group, list[Piece | str]()
    for value in group.group.values():
        pieces += [", ", Piece("not recorded", "em") if value is None else shortened(value, 120)]
    if group.excluded:
        pieces += [" ", Piece("(not covered)" if weighted else "(not compared)", "soft")]
    elif not group.is_compared:
        pieces += [" ", Piece("(counted in the worst way)", "soft")]
    elif standing.is_missing:
        pieces += [
            " ",
            Piece(f"({mark(item, group)})", "soft" if group.misses is False else "strong"),
        ]
    if group.failed:
        pieces += [" ", Piece(f"({group.failed:,} more got no {item.prediction})", "soft")]
    return line(*pieces[1:])


def _bar(item: Figures, standing: Standing) -> Bar | None:
    group = standing.group
    if group.lower is None or group.rate is None or group.upper is None:
        return None
    lower, rate, upper = (round(value * 100, 1) for value in (group.lower, group.rate, group.upper))
    edge = rate_at_limit(item, standing)
    return Bar(lower, rate, upper, edge and round(edge * 100, 1), standing.is_missing)


class Detail(NamedTuple):
    """The most that a document shows of each."""

    groups: int
    cases: int
    warnings: int


def anchor_of(number: int) -> str:
    return f"finding-{number}"


def basis_aside(spec: Spec) -> Piece | None:
    """Return the caveat for a spec that rests on the machine or on the vendor's word."""
    if spec.basis == "measured":
        return None
    words = {"machine": "depends on the machine", "person": "a person’s judgement"}
    return Piece(f"({words.get(spec.basis, 'supplied, not measured')})", "aside")


def result(number: int, item: Figures, report: Report, most: Detail) -> Result:
    """Return the block that shows one finding in full."""
    setup, finding = report.setup, item.finding
    declared = [
        paragraph(
            f"Declared by {who}: {'; '.join(entries[: most.groups])}"
            f"{'; and more in report.json' if entries[most.groups :] else ''}.",
            soft=True,
        )
        for who, entries in scope.of_requirement(item, setup.target)
    ]
    return Result(
        anchor=anchor_of(number),
        title=spaced(scope.short_name(item), basis_aside(item.spec)),
        verdict=finding.verdict,
        word=item.verdict,
        asked=[paragraph(item.question, item.explanation), *declared],
        found=[
            titled(
                f"{item.verdict}.",
                sentences.lead(item),
                " ".join(sentences.remarks(item, setup)),
            ),
            *map(paragraph, sentences.way_forward(item, setup)),
            *(titled("Note:", note) for note in finding.notes[: most.warnings]),
        ],
        chart=charts.range_chart(item) if item.has_bounds else None,
        details=[
            *group_tables(item, most.groups),
            *counterexample_table(item, report, most.cases),
            *_cases(item, report, finding.cases[: most.cases]),
            *_unanswered(item),
        ],
        limits=list(_limits(item, setup)),
    )


def _cases(item: Figures, report: Report, cases: list[Case]) -> Iterator[Block]:
    if not cases:
        return
    if item.has_replies:
        yield from reply_cases(item, report, cases)
        return
    target, task = report.setup.target, report.setup.outcomes.task
    ranked = item.spec.severity.get(task) if cases[0].severity is not None else None
    has_values = report.values and not item.finding.counterexamples  # Those show more.
    if not (ranked or item.statistic.compares_groups or has_values):
        rows = ", ".join(str(case.row) for case in cases)
        yield paragraph(f"The first rows that count against the model, from 0: {rows}.")
        return

    has_labels = target.label or report.setup.scoring[item.finding.requirement].outcomes

    def row(case: Case) -> Row:
        cells = [str(case.row), shortened(case.prediction or "none")]
        cells += [shortened(case.label or "not recorded")] if has_labels else []
        if ranked:
            figure = amount if task == "regression" else rounded
            cells.append("none" if case.severity is None else figure(case.severity))
        exhibit = report.exhibits.get(case.row)
        values = None if exhibit else row_values((report.values or {}).get(case.row, {}))
        return Row([line(cell) for cell in cells], values, exhibit)

    caption = "Worst cases" if ranked else "Cases that count against the model"
    if item.statistic.compares_groups:
        lowest = group_name(item.finding.lowest or {})
        caption = f"Cases in the group {lowest} that do not {item.counts}"
    caption += item.in_segment
    columns = [Column("Row (from 0)", "plain"), Column("Model’s prediction", "name")]
    columns += [Column("True outcome", "name")] if has_labels else []
    columns += [Column(ranked)] if ranked else []
    yield Table(caption, columns, [row(case) for case in cases])
    if report.exhibits:
        yield from legend(list(report.exhibits.values()))
    elif target.media_columns:
        yield paragraph(
            f"With --show-values, the dossier shows each of these {target.medium}s with its "
            "explanation.",
            soft=True,
        )


def picture_words(exhibit: Exhibit) -> str:
    """Return the alternative text of an exhibit's image."""
    beside = ", and beside it the heat map" if exhibit.explained else ""
    return f"The image as the model sees it{beside}"


def legend(exhibits: Sequence[Exhibit]) -> list[Paragraph]:
    """Return the paragraphs that say how to read these exhibits."""
    explained = any(item.explained for item in exhibits)
    marked = any(item.marked for item in exhibits)
    if exhibits and exhibits[0].picture:
        heat = "Beside it, the lighter a place is, the more it supports the prediction."
        return [
            paragraph(
                "Each image is shown as the model sees it.",
                heat if explained else None,
                "The outline is what a person marked." if marked else None,
                soft=True,
            )
        ]
    if not explained:
        return []
    marks = (Piece("Underlined", "underline"), "words are those that a person highlighted.")
    return [
        paragraph(
            "Orange words support the prediction, and the",
            Piece("bold", "strong"),
            "ones most. Blue words in",
            Piece("italics", "em"),
            "speak against it.",
            *(marks if marked else ()),
            soft=True,
        )
    ]


def _unanswered(item: Figures) -> Iterator[Block]:
    if rows := item.finding.failed_rows:
        more = item.finding.row_counts.failed - len(rows)
        rest = f", and {more:,} more that the evidence file lists" if more > 0 else ""
        yield Subheading(f"Rows that got no {item.prediction}")
        yield paragraph(f"Counting from 0: {', '.join(map(str, rows))}{rest}.")


def does_not_show(spec: Spec) -> Paragraph:
    return titled("What this does not show.", spec.does_not_show)


def _limits(item: Figures, setup: Setup) -> Iterator[Paragraph]:
    spec, requirement = item.spec, item.requirement
    measured, words = not setup.scoring[requirement.id].problem, scope.parameter_words(item)
    if spec.method and measured:
        yield titled("How it was measured.", for_task(spec.method, setup.outcomes.task))
    yield does_not_show(spec)
    source = requirement.limit_from if requirement.limit else None
    yield paragraph(
        f"Requirement {requirement.id}, measured by {spec.id} version {spec.version}"
        f"{f' ({words})' if words else ''}.",
        requirement.clause and f"It serves: {requirement.clause.rstrip('.')}.",
        source and f"Its limit is {scope.LIMIT_SOURCES[source]}.",
        _row_words(item, setup) if measured and item.statistic.sampled else None,
        soft=True,
    )


def _row_words(item: Figures, setup: Setup) -> str:
    rows, scoring = item.finding.row_counts, setup.scoring[item.requirement.id]
    others = (
        (rows.not_applicable, "not asked about"),
        (rows.unlabelled, "unlabelled"),
        (rows.no_unit, "without a unit"),
        (rows.failed, f"without a {item.prediction}"),
        (scoring.held_out, "used to prepare the measure"),
        (rows.excluded - scoring.held_out, "not sampled" if scoring.sample else "excluded"),
    )
    rest = "".join(f", {count:,} {words}" for count, words in others if count)
    return f"Rows: {rows.scored:,} scored{rest}.{_size_words(item.finding, setup)}"


def _size_words(finding: Finding, setup: Setup) -> str:
    if finding.effective_n is None:
        return ""
    target, size = setup.target, f" Effective sample size: {round(finding.effective_n):,}."
    if finding.units is None or not (target.unit or target.time):
        return size
    return (
        f" The figure rests on {plural(finding.units, 'unit' if target.unit else 'block')}.{size}"
    )
