"""Finds the `read` settings for a table that needs some, and refuses one that seems misread.

Each trial goes through the ordinary reader, so the draft describes what an assessment will read.
"""

import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from certify.errors import InputError, NoHeader, SeveralSheets
from certify.formats.target_settings import Reading
from certify.notices import Notice
from certify.tables.base import Table, as_text
from certify.tables.columns import Column, profile
from certify.tables.notation import is_number
from certify.tables.readers import open_table
from certify.tables.spelling import NUMBER
from certify.text import listed, plural, quoted

_SEPARATORS = ",;\t|:~^\x1f"
_NAME = re.compile(r"[^\W\d]\w*( \w+)?")
_REPEAT = re.compile(r" \(\d+ of \d+\)$")
"""What the reader adds to a name that occurs more than once."""
_ROWS_FOR_A_VALUE = 5
"""A column holds categories if it has so many rows for each of its values."""
_SHARE_OF_NOTES = 0.05
"""A sheet with less of the largest one's rows is taken for notes, whatever its name."""
_TEST = re.compile(r"(?i)test|hold.?out|eval")
_TRAINING = re.compile(r"(?i)train")

Namer = Callable[[Sequence[Column]], tuple[list[str], str]]
"""Names the columns of a file with no header, and says where the names come from."""


@dataclass(frozen=True)
class Layout:
    """A table that was read whole, and how."""

    table: Table
    columns: dict[str, Column]
    rows: int
    read: dict[str, Any]
    """The settings under `read`."""
    remarks: list[str] = field(default_factory=list)
    """Why each setting that the user did not give is proposed."""
    training_sheet: str | None = None


def read_with(data: Path, read: Mapping[str, Any]) -> Layout:
    table = open_table(data, Reading.model_validate(read))
    return Layout(table, *profile(table), dict(read))


def find_layout(
    data: Path, stated: Mapping[str, Any], inputs: Collection[str], namer: Namer
) -> Layout:
    """Read the table under the stated settings and any that it needs. `inputs` are the model's."""
    try:
        return _of_one_sheet(data, stated, namer)
    except SeveralSheets as error:
        return _likeliest_sheet(data, stated, error, inputs, namer)


def _likeliest_sheet(
    data: Path,
    stated: Mapping[str, Any],
    error: SeveralSheets,
    inputs: Collection[str],
    namer: Namer,
) -> Layout:
    found, faults = dict[str, Layout](), dict[str, InputError]()
    for sheet in error.sheets:
        try:
            found[sheet] = _of_one_sheet(data, {**stated, "sheet": sheet}, namer)
        except InputError as fault:
            faults[sheet] = fault
    for sheet, problem in faults.items():
        if _TEST.search(sheet) or not found:  # Another sheet must not take its place.
            raise InputError(f"On the sheet {quoted(sheet)}: {problem}") from problem

    most = max(layout.rows for layout in found.values())

    def fitness(sheet: str) -> tuple[int, bool, bool, bool, int]:
        layout = found[sheet]
        return (
            sum(layout.table.find(name) is not None for name in inputs),
            layout.rows >= _SHARE_OF_NOTES * most,
            bool(_TEST.search(sheet)),
            not _TRAINING.search(sheet),
            layout.rows * len(layout.columns),
        )

    best = max(found, key=fitness)
    others = [
        f"{quoted(sheet)} has {plural(item.rows, 'row')} of {listed(item.columns, 4)}."
        for sheet, item in found.items()
        if sheet != best
    ]
    others += [f"{quoted(sheet)} cannot be read as a table." for sheet in faults]
    remark = f"The workbook has several sheets, and this draft is for {quoted(best)}."
    training = (
        sheet
        for sheet, item in found.items()
        if sheet != best and _TRAINING.search(sheet) and item.columns.keys() & found[best].columns
    )
    return replace(
        found[best],
        remarks=[" ".join([remark, *others]), *found[best].remarks],
        training_sheet=next(training, None),
    )


def _of_one_sheet(data: Path, stated: Mapping[str, Any], namer: Namer) -> Layout:
    try:
        layout = read_with(data, stated)
    except NoHeader as error:
        unnamed = _unnamed(data, stated, error.title_lines, error.width)
        if _drops_cases(unnamed) or not _starts_with_a_case(unnamed):
            raise
        return _named(data, unnamed, stated, namer)
    except SeveralSheets:
        raise
    except InputError:
        if below := _below_a_stray_line(data, stated, namer):
            return below
        raise
    if layout.table.typed or "columns" in stated:
        return layout
    if len(layout.columns) == 1 and "separator" not in stated:
        _require_split(data, *layout.columns.values())
    recurring, lines = (
        _recurring_names(layout),
        (layout.table.reading or Reading()).title_lines or 0,
    )
    others = [name for name in layout.columns if name not in recurring]
    if "title_lines" in stated and _are_numbers(layout):  # The reader took it on that word.
        recurring = list(layout.columns)
    if len(recurring) > 1 or (recurring and not all(map(_NAME.fullmatch, others))):
        return _named(data, _unnamed(data, stated, lines, len(layout.columns)), stated, namer)
    if recurring and "title_lines" not in stated:
        raise InputError(
            f"{data}:{lines + 1}: this could be a case or the header, since {listed(recurring)} is "
            "a value of its column too. Name the columns with read: {columns: [a, b]}. If it is "
            f"the header, add read: {{title_lines: {lines}}}."
        )
    return layout


def _below_a_stray_line(data: Path, stated: Mapping[str, Any], namer: Namer) -> Layout | None:
    """The cases below a first line that is too short for a header, if that is what the file has."""
    if "title_lines" in stated or "columns" in stated:
        return None
    try:
        first = open_table(data, Reading.model_validate({**stated, "title_lines": 0})).columns
        layout = _of_one_sheet(data, {**stated, "title_lines": 1}, namer)
    except InputError:
        return None
    if "columns" not in layout.read or 2 * len(first) > len(layout.columns) or _drops_cases(layout):
        return None
    return replace(layout, remarks=["The first line is no case.", *layout.remarks])


def _are_numbers(layout: Layout) -> bool:
    """Whether each name is a number in its column's range, other than pandas' 0, 1, 2."""
    names = [_REPEAT.sub("", name) for name in layout.columns]
    return names != list(map(str, range(len(names)))) and all(
        re.fullmatch(NUMBER, name) and column.low <= float(name) <= column.high
        for name, column in zip(names, layout.columns.values(), strict=True)
    )


def _require_split(data: Path, column: Column) -> None:
    """Raise if the only column's name has marks between fields, and its values have as many."""
    values = [*(column.counts or ())][:20] or ([column.first_text[1]] if column.first_text else [])
    counts = {mark: column.name.count(mark) for mark in _SEPARATORS if mark in column.name}
    if any(all(text.count(mark) == n for text in values) for mark, n in counts.items()):
        raise InputError(
            f"{data}: it reads as the one column {quoted(column.name)}, but seems to hold several. "
            "Save it as CSV, or name its separator with read: {separator: MARK}."
        )


def _is_categorical(column: Column) -> bool:
    counts = column.counts or Counter()
    return column.kind != "number" and 0 < len(counts) * _ROWS_FOR_A_VALUE <= counts.total()


def _recurring_names(layout: Layout) -> list[str]:
    """The names that are values of their own columns, if most are and no word heads numbers.

    With no column of numbers, the reader cannot tell a first case from a header.
    """
    written = {name: _REPEAT.sub("", name) for name in layout.columns}
    for name, column in layout.columns.items():
        if column.kind == "number" and not is_number(written[name]):
            return []
    columns = [column for column in layout.columns.values() if _is_categorical(column)]
    found = [c.name for c in columns if written[c.name] in map(str.strip, c.counts or ())]
    return found if 2 * len(found) > len(columns) else []


def _unnamed(data: Path, stated: Mapping[str, Any], title_lines: int, width: int) -> Layout:
    names = [f"column_{at}" for at in range(1, width + 1)]
    return read_with(data, {**stated, "title_lines": title_lines, "columns": names})


def _drops_cases(layout: Layout) -> bool:
    return any(Notice.of(note).code == "title-lines-could-be-cases" for note in layout.table.notes)


def _starts_with_a_case(layout: Layout) -> bool:
    """A header such as `sex, 2019, 2020` has numbers too, but its words are no values."""
    cells = next(layout.table.batches(size=1)).cells
    recur = [
        (column.counts or Counter())[first] > 1
        for name, column in layout.columns.items()
        if _is_categorical(column) and (first := as_text(cells[name])[0].as_py())
    ]
    return 2 * sum(recur) >= len(recur)


def _named(data: Path, layout: Layout, stated: Mapping[str, Any], namer: Namer) -> Layout:
    lines, remarks = layout.read["title_lines"], []
    if lines and "title_lines" not in stated:
        remarks.append(f"The cases start below {plural(lines, 'line')} of other text.")
    names, source = namer(list(layout.columns.values()))
    remarks.append(f"The file has no header. {source}")
    return replace(read_with(data, {**layout.read, "columns": names}), remarks=remarks)
