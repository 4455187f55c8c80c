"""Finds the `read` settings for a table that needs some, and refuses one that seems misread.

Each trial goes through the ordinary reader, so the draft describes what an assessment will read.
"""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from certify.errors import InputError, SeveralSheets
from certify.formats.target_settings import Reading
from certify.notices import Notice
from certify.tables.base import Table, as_text
from certify.tables.columns import Column, profile
from certify.tables.readers import open_table
from certify.tables.spelling import is_placeholder
from certify.text import listed, plural, quoted

_MAX_TITLE_LINES = 10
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
    if "columns" in stated and "title_lines" in stated:
        return read_with(data, stated)
    try:
        layout = read_with(data, stated)
    except SeveralSheets:
        raise
    except InputError:
        if other := _without_a_header(data, stated, namer):
            return other
        raise
    if layout.table.typed or "columns" in stated:
        return layout
    is_split = len(layout.columns) > 1
    if is_split and not _names_are_values(layout):
        return layout
    if other := _without_a_header(data, stated, namer):
        return other
    if is_split:
        raise InputError(
            f"{data}: the column names {listed(layout.columns, 4)} look like a case, not a header. "
            "Name the columns with read: {columns: [a, b], title_lines: 0}."
        )
    if _is_unsplit(*layout.columns.values()) and "separator" not in stated:
        raise InputError(
            f"{data}: it reads as the one column {listed(layout.columns)}, but seems to hold "
            "several. Save it as CSV, or name its separator with read: {separator: MARK}."
        )
    return layout


def _is_unsplit(column: Column) -> bool:
    """Whether its name has marks between fields, and its values have as many."""
    values = [*(column.counts or ())][:20] or ([column.first_text[1]] if column.first_text else [])
    counts = {mark: column.name.count(mark) for mark in ",;\t|:~^\x1f" if mark in column.name}
    return any(all(text.count(mark) == n for text in values) for mark, n in counts.items())


def _is_categorical(column: Column) -> bool:
    counts = column.counts
    return bool(counts) and counts is not None and len(counts) * _ROWS_FOR_A_VALUE <= counts.total()


def _names_are_values(layout: Layout) -> bool:
    """With no column of numbers, the reader cannot tell a first case from a header."""
    columns = layout.columns.values()
    if any(column.kind == "number" for column in columns):
        return False
    recur = [
        column.name.strip() in map(str.strip, column.counts or ())
        for column in columns
        if _is_categorical(column)
    ]
    return 2 * sum(recur) > len(recur)


def _without_a_header(data: Path, stated: Mapping[str, Any], namer: Namer) -> Layout | None:
    """The reading with the fewest title lines under which the first row is a case like the rest."""
    widest = 0  # The most cells that a line above has filled. A title fills few, a header most.
    for lines in [stated["title_lines"]] if "title_lines" in stated else range(_MAX_TITLE_LINES):
        with suppress(InputError):
            read = {**stated, "title_lines": lines}
            probe = open_table(data, Reading.model_validate({"units_row": False, **read}))
            if probe.typed:
                return None
            above = widest
            widest = max(widest, sum(not name.startswith("Unnamed: ") for name in probe.columns))
            if len(probe.columns) < max(2, 2 * above):
                continue
            unnamed = [f"column_{at}" for at in range(1, len(probe.columns) + 1)]
            layout = read_with(data, {"columns": unnamed, **read})
            if _drops_cases(layout):
                return None
            if "columns" in stated or _starts_with_a_case(layout):
                return _named(data, layout, stated, namer)
    return None


def _drops_cases(layout: Layout) -> bool:
    codes = {Notice.of(note).code for note in layout.table.notes}
    return "title-lines-could-be-cases" in codes


def _starts_with_a_case(layout: Layout) -> bool:
    cells = next(layout.table.batches(size=1)).cells
    first = {name: as_text(cells[name])[0].as_py() or "" for name in layout.columns}
    if 2 * sum(bool(text.strip()) for text in first.values()) <= len(first):
        return False
    recur, numbers = [], 0
    for name, column in layout.columns.items():
        numbers += column.kind == "number"
        if column.kind != "text" or is_placeholder(first[name]) or not first[name].strip():
            continue
        if column.mixed and column.first_text and column.first_text[0] == 0:
            return False  # A word above numbers is a name.
        if column.counts and _is_categorical(column):
            recur.append(column.counts[first[name]] > 1)
    return 2 * sum(recur) >= len(recur) and bool(numbers or recur)


def _named(data: Path, layout: Layout, stated: Mapping[str, Any], namer: Namer) -> Layout:
    lines, remarks = layout.read["title_lines"], []
    if lines and "title_lines" not in stated:
        remarks.append(f"The cases start below {plural(lines, 'line')} of other text.")
    if "columns" not in stated:
        names, source = namer(list(layout.columns.values()))
        remarks.append(f"The file has no header. {source}")
        layout = read_with(data, {**layout.read, "columns": names})
    return replace(layout, remarks=remarks)
