"""One finding of a dossier: what was asked and found, the worst cases, and what it leaves open."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from certify.dossier import charts, declarations, scope, sentences
from certify.dossier.blocks import (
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
from certify.dossier.figures import Figures, rounded
from certify.dossier.groups import group_tables
from certify.formats.media import Exhibit
from certify.formats.report import Case, Report
from certify.formats.setup import Setup
from certify.formats.spec import Spec
from certify.text import amount, group_name, shortened

_MOST_VALUES = 40


class Detail(NamedTuple):
    """The most that a document shows of each."""

    groups: int
    cases: int
    warnings: int


def anchor_of(number: int) -> str:
    return f"finding-{number}"


def basis_aside(spec: Spec) -> Piece | None:
    if spec.basis == "measured":
        return None
    words = "depends on the machine" if spec.basis == "machine" else "supplied, not measured"
    return Piece(f"({words})", "aside")


def result(number: int, item: Figures, report: Report, most: Detail) -> Result:
    setup, finding = report.setup, item.finding
    declared = [
        paragraph(
            f"Declared by {who}: {'; '.join(entries[: most.groups])}"
            f"{'; and more in report.json' if entries[most.groups :] else ''}.",
            soft=True,
        )
        for who, entries in declarations.of_requirement(item, setup.target)
    ]
    return Result(
        anchor=anchor_of(number),
        title=spaced(f"{number}. {item.question}", basis_aside(item.spec)),
        verdict=finding.verdict,
        word=item.verdict,
        asked=[paragraph(item.explanation), *declared] if item.explanation else [*declared],
        found=[
            titled(
                f"{item.verdict}.",
                sentences.finding_sentence(item),
                " ".join(sentences.remarks(item, setup)),
            ),
            *map(paragraph, sentences.way_forward(item, setup)),
            *(titled("Note:", note) for note in finding.notes[: most.warnings]),
        ],
        chart=charts.range_chart(item) if item.has_bounds else None,
        details=[
            *group_tables(item, most.groups),
            *_cases(item, report, finding.cases[: most.cases]),
            *_unanswered(item),
        ],
        limits=list(_limits(item, setup)),
    )


def _cases(item: Figures, report: Report, cases: list[Case]) -> Iterator[Block]:
    if not cases:
        return
    target, task = report.setup.target, report.setup.outcomes.task
    ranked = item.spec.severity.get(task) if cases[0].severity is not None else None
    if not (ranked or item.among_groups or report.values):
        rows = ", ".join(str(case.row) for case in cases)
        yield paragraph(f"The first rows that count against the model, from 0: {rows}.")
        return

    def row(case: Case) -> Row:
        cells = [str(case.row), shortened(case.prediction or "none")]
        cells += [shortened(case.label or "not recorded")] if target.label else []
        if ranked:
            figure = amount if task == "regression" else rounded
            cells.append("none" if case.severity is None else figure(case.severity))
        exhibit = report.exhibits.get(case.row)
        values = None if exhibit else _values((report.values or {}).get(case.row, {}))
        return Row([line(cell) for cell in cells], values, exhibit)

    caption = "Worst cases" if ranked else "Cases that count against the model"
    if item.among_groups:
        lowest = group_name(item.finding.lowest or {})
        caption = f"Cases in the group {lowest} that do not {item.counts}"
    columns = [Column("Row (from 0)", "plain"), Column("Model’s answer", "name")]
    columns += [Column("True outcome", "name")] if target.label else []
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


def _values(values: dict[str, str | None]) -> Line:
    return line(
        *(
            f"{' · ' if index else ''}{shortened(name)}: {shortened(value or 'blank')}"
            for index, (name, value) in enumerate(list(values.items())[:_MOST_VALUES])
        )
    )


def picture_words(exhibit: Exhibit) -> str:
    beside = ", and beside it the heat map" if exhibit.explained else ""
    return f"The image as the model sees it{beside}"


def legend(exhibits: Sequence[Exhibit]) -> list[Paragraph]:
    explained = any(item.explained for item in exhibits)
    marked = any(item.marked for item in exhibits)
    if exhibits and exhibits[0].picture:
        heat = "Beside it, the lighter a place is, the more it supports the answer."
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
            "Orange words support the answer, and the",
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
        yield Subheading("Rows that got no answer")
        yield paragraph(f"Counting from 0: {', '.join(map(str, rows))}{rest}.")


def does_not_show(spec: Spec) -> Paragraph:
    return titled("What this does not show.", spec.does_not_show)


def _limits(item: Figures, setup: Setup) -> Iterator[Paragraph]:
    spec, requirement = item.spec, item.requirement
    measured, words = not setup.scoring[requirement.id].problem, declarations.parameter_words(item)
    if spec.method and measured:
        yield titled("How it was measured.", spec.method)
    yield does_not_show(spec)
    source = requirement.limit_from if requirement.limit else None
    yield paragraph(
        f"Requirement {requirement.id}, measured by {spec.id} version {spec.version}"
        f"{f' ({words})' if words else ''}.",
        requirement.clause and f"It serves: {requirement.clause.rstrip('.')}.",
        source and f"Its limit is {scope.LIMIT_SOURCES[source]}.",
        _row_words(item, setup) if measured and spec.statistic != "check" else None,
        soft=True,
    )


def _row_words(item: Figures, setup: Setup) -> str:
    rows, scoring = item.finding.row_counts, setup.scoring[item.requirement.id]
    others = (
        (rows.not_applicable, "not asked about"),
        (rows.unlabelled, "unlabelled"),
        (rows.no_unit, "without a unit"),
        (rows.failed, "without an answer"),
        (scoring.held_out, "used to prepare the measure"),
        (rows.excluded - scoring.held_out, "not sampled" if scoring.sample else "excluded"),
    )
    rest = "".join(f", {count:,} {words}" for count, words in others if count)
    return f"Rows: {rows.scored:,} scored{rest}."
