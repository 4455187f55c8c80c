"""What was changed in a row to make the model go wrong, and how its prediction moved.

A changed value lies near a person's own, or is one. So values appear only if they were asked for.
"""

from collections.abc import Iterator

from certify.dossier.blocks import Block, Column, Line, Row, Table, line, paragraph
from certify.dossier.numbers import Figures
from certify.formats.report import IN_COMBINATION, Changes, Counterexample, Report
from certify.text import joined, plural, shortened

_MAX_VALUES = 40
_MAX_INPUTS = 6


def row_values(values: dict[str, str | None]) -> Line:
    """Return a row's values, as they stand below it in a table."""
    return line(
        *(
            f"{' · ' if index else ''}{shortened(name)}: {shortened(value or 'blank')}"
            for index, (name, value) in enumerate(list(values.items())[:_MAX_VALUES])
        )
    )


def _varies_attributes(item: Figures) -> bool:
    return item.spec.score == "protected_variance"


def which_attributes(item: Figures) -> Iterator[str]:
    """Yield the sentence that says which protected attribute changes the answer, if any does."""
    found = item.finding.counterexamples
    if not (found and _varies_attributes(item)):
        return
    alone = [
        f"with {shortened(own.part)} alone in {plural(own.rows, 'case')}"
        for own in found
        if own.part != IN_COMBINATION
    ]
    together = [
        f"only with several attributes together in {plural(own.rows, 'case')}"
        for own in found
        if own.part == IN_COMBINATION
    ]
    overlap = " A case can count for several attributes." if alone[1:] else ""
    yield f"The answer changes {joined([*alone, *together])}.{overlap}"


def counterexample_table(item: Figures, report: Report, most: int) -> Iterator[Block]:
    """Yield the table with a counterexample for each of at most `most` parts."""
    finding = item.finding
    if not (shown := finding.counterexamples[:most]):
        return
    values = dict(enumerate(report.changes.get(finding.requirement, [])))
    is_named = item.statistic.has_parts

    def row(at: int, own: Counterexample) -> Row:
        cells = [shortened(own.part, 120)] if is_named else []
        cells += [f"In row {own.row}: {_changed(own, values.get(at))}", _moved(own)]
        return Row(list(map(line, cells)), row_values((report.values or {}).get(own.row, {})))

    columns = [Column(item.spec.part.capitalize(), "name")] if is_named else []
    columns += [Column("What was changed", "name"), Column("Answer", "name")]
    caption = "Counterexamples" if shown[1:] else "A counterexample"
    caption += item.in_segment
    yield Table(caption, columns, [row(*pair) for pair in enumerate(shown)])
    more = len(finding.counterexamples) - len(shown)
    yield paragraph(
        "Rows count from 0.",
        "Each row’s values before the change are listed under it."
        if values
        else "Values could give a person away, so they appear only with --show-values.",
        f"report.json lists {more:,} more." if more else None,
        soft=True,
    )


def _changed(example: Counterexample, values: Changes | None) -> str:
    if not example.inputs:
        return "nothing, it is a real case"
    if values is None and example.part == IN_COMBINATION:
        return "several attributes together"
    if values is None:
        return joined(map(shortened, example.inputs), _MAX_INPUTS)
    each = [
        f"{shortened(name)}{f' from {shortened(old)}' if old else ''} to {shortened(new)}"
        for name, (old, new) in values.items()
    ]
    return joined(each, _MAX_VALUES)


def _moved(example: Counterexample) -> str:
    before, after = (shortened(text or "none") for text in (example.before, example.after))
    if not example.inputs:
        return after
    return f"stays {after}" if before == after else f"from {before} to {after}"
