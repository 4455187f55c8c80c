"""Finds the data in a CSV file or a sheet, among the titles, units and totals around it.

A row is left out only if it cannot be a case, and is counted in a notice. Where it could be either,
an error names the setting that settles it. Where a row is left out only on the target's word, and
could be a case, the run lists that as an assumption.
"""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from itertools import islice, takewhile

import numpy as np
import pyarrow as pa

from certify.bounds.arrays import Ints
from certify.errors import InputError, NoHeader
from certify.formats.target_settings import Reading
from certify.notices import Notice
from certify.tables.base import Table, distinct_names
from certify.tables.body import Body, FirstPass, Order, Skipped
from certify.tables.files import require_columns
from certify.tables.headers import Header, find_header, first_full, is_rule, is_units, lacks_header
from certify.tables.parsed import Parsed
from certify.tables.records import Line as Line
from certify.tables.records import Sample, head_of
from certify.tables.records import filled as filled
from certify.tables.spelling import name_key
from certify.text import plural

_PIECE_CELLS = 200_000
_MAX_BLANK_ROWS = 3
"""So many rows of blank cells may stand between cases, or one in 1,000, before that is a doubt."""


class GridTable(Table):
    """A reader implements `_records`. The body is all that lies below the header and any units."""

    typed = False

    def __init__(self, name: str, stated: Reading, notes: Sequence[Notice] = ()) -> None:
        self.name, self._stated = name, stated
        head = head_of(self._records(), stated.title_lines)
        if not head:
            raise InputError(f"{name}: the file is empty. Supply a header and the test cases.")
        require_columns(name, max(len(record) for _, record in head))
        names, self._title_lines, self._above = self._find_header(head)
        named = (text.strip() or f"Unnamed: {at}" for at, text in enumerate(names))
        self._names = distinct_names(list(named))
        super().__init__(name, self._names)
        self.reading = stated
        self.notes += notes
        below = [(line, record) for line, record in head if line > self._above]
        self._header = Header(names, [record for _, record in below])
        self._below_header = self._skip_units(below)
        cases = [record for line, record in below if line > self._above]
        if self._below_header:
            self._header = Header(names, [item for item in cases if item not in self._below_header])
        widths = {len(record) for record in cases if self._header.sample.agreeing(record)}
        self._fields = max(*widths, len(names)) if len(widths) == 1 else len(names)
        """More than the columns where every row ends in a separator, but the header does not."""
        self._parsed = Parsed(self._names)
        self._dropped: Ints | None = None
        self._orders: dict[int, Order] = {}
        self._misfits: dict[int, InputError] = {}
        self._skips_blanks = stated.blank_rows == "skip" or (
            stated.blank_rows is None and len(names) > 1
        )
        self.record(
            title_lines=self._title_lines, blank_rows="skip" if self._skips_blanks else "keep"
        )
        if self._title_lines:
            could_be_case = self._header.sample.could_be_case
            doubted = stated.title_lines and any(map(could_be_case, self._titles()))
            code = "title-lines-could-be-cases" if doubted else "title-lines"
            self.notes.insert(len(notes), Notice(code, lines=self._title_lines))
        if names is stated.columns:
            self.notes.append(Notice("columns-named-by-target"))

    def _titles(self) -> Iterator[list[str]]:
        """The records in the title lines."""
        last = self._title_lines
        return (record for _, record in takewhile(lambda item: item[0] <= last, self._records()))

    @abstractmethod
    def _records(self) -> Iterator[Line]: ...

    def _width_error(self, line: int, record: list[str]) -> InputError:
        return InputError(
            f"{self.name}:{line}: this row has {plural(len(record), 'cell')}, but the table has "
            f"{plural(len(self._names), 'column')}. Correct the row, or columns under read."
        )

    def _find_header(self, head: list[Line]) -> tuple[list[str], int, int]:
        """The names, the number of title lines, and the line of the last record above the body."""
        stated, records = self.stated, [record for _, record in head]
        index = 0 if stated.title_lines is not None else find_header(records)
        if stated.columns:
            known = set(map(name_key, stated.columns))
            if 2 * len(known & set(map(name_key, records[index]))) <= len(known):
                return stated.columns, stated.title_lines or 0, stated.title_lines or 0
        if stated.title_lines is None:
            first = first_full(records)
            is_titled = all(len(filled(record)) == 1 for record in records[:first])
            line, record = head[first := first if is_titled else index]
            if lacks_header(record, records[first + 1 :]):
                titles = f"title_lines: {line - 1}, " * bool(first)
                raise NoHeader(
                    f"{self.name}:{line}: this looks like a case, not a header. Name the columns "
                    f"with read: {{{titles}columns: [a, b]}}. If it is the header, add read: "
                    f"{{title_lines: {line - 1}}}.",
                    line - 1,
                    len(record),
                )
        line, names = head[index]
        return names, line - 1, line

    def _skip_units(self, below: list[Line]) -> list[list[str]]:
        """Move the body's start past any rule and any units, and return those."""
        skipped, has_header = [], self._above > self._title_lines
        if has_header and below and is_rule(below[0][1]) and not self.stated.is_earlier:
            (self._above, rule), *below = below
            skipped.append(rule)
            self.notes.append(Notice("rule-line", line=self._above))
        has_units = self._has_units(below, has_header)
        self.record(units_row=has_units)
        if has_units:
            (self._above, units), *rest = below
            skipped.append(units)
            doubted = self.stated.units_row and Sample(self._cases(units, rest)).could_be_case(
                units
            )
            code = "units-row-could-be-case" if doubted else "units-row"
            self.notes.append(Notice(code, line=self._above))
        return skipped

    def _cases(self, first: list[str], rest: list[Line]) -> list[list[str]]:
        """The rest, without any repeated header, or the `first` row again below one."""
        cases, follows_header = [], False
        for _, record in rest:
            is_header = self._header.has_same_names(record)
            if not is_header and not (follows_header and sorted(record) == sorted(first)):
                cases.append(record)
            follows_header = is_header
        return cases

    def _has_units(self, below: list[Line], has_header: bool) -> bool:
        if self.stated.units_row is not None or not below:
            return bool(self.stated.units_row and below)
        (line, first), *rest = below
        if self._header.has_same_names(first):
            return False
        certainty = is_units(first, self._cases(first, rest))
        if certainty == "unsure":
            title = line - 1 if has_header else line
            raise InputError(
                f"{self.name}:{line}: this row has words where the others have numbers. If it "
                "holds units, add read: {units_row: true}; if it is a case, units_row: false; if "
                f"it is the header, title_lines: {title}."
            )
        return certainty == "yes"

    def _body(self) -> Iterator[Line]:
        return (item for item in self._records() if item[0] > self._above)

    def _place(self, index: int) -> str:
        return f"{self.name}:{next(islice(self._body(), index, None))[0]}"

    def _body_pieces(self, start: int = 0) -> Iterator[pa.Table]:
        """Each record of the body from `start`. One of another width must prove to be no case."""
        width, held, size = len(self._names), [], 0
        for index, (line, record) in enumerate(islice(self._body(), start, None), start):
            if len(record) != self._fields or len(record) != width:
                fits = len(record) == self._fields or self._header.has_same_names(record)
                if (filled(record[width:]) or not fits) and filled(record):
                    self._misfits[index] = self._width_error(line, record)
                record = [*record, *[""] * (width - len(record))]
                # What lies past the last column must keep the row from being taken as blank.
                record[width - 1] = " ".join([record[width - 1], *filled(record[width:])])
            held.append(record)
            size += width + len("".join(record)) // 100
            if size >= _PIECE_CELLS:
                yield _piece(held, self._names)
                held, size = [], 0
        if held:
            yield _piece(held, self._names)

    def _pieces(self, columns: list[str]) -> Iterator[pa.Table]:
        return self._parsed.pieces(columns, self._first_pass)

    def _records_of(self, rows: Ints) -> Ints:
        """Where in the body these rows are, with the records that were left out counted in."""
        assert self._dropped is not None
        kept_before = self._dropped - np.arange(len(self._dropped))
        return rows + np.searchsorted(kept_before, rows, side="right")

    def _first_pass(self) -> Iterator[pa.Table]:
        body = Body(
            self.name,
            self._body_pieces,
            self._place,
            self._misfits,
            self._header,
            titles=list(filter(filled, self._titles())),
            below_header=self._below_header,
            skips_blanks=self._skips_blanks,
            footer_rows=self.stated.footer_rows,
            has_parts=not self.stated.is_earlier,
        )
        yield from (found := FirstPass(body))
        if self._dropped is None:
            self.record(footer_rows=self.stated.footer_rows or len(found.skipped.footer))
            self.notes += self._notices(found.skipped, found.cases)
            self._dropped, self._orders = found.skipped.indices(), found.skipped.orders

    def _notices(self, skipped: Skipped, cases: int) -> Iterator[Notice]:
        if blanks := sum(map(len, skipped.blanks)):
            # Parquet and JSON Lines keep such rows, and count them in the worst way.
            allowed = max(_MAX_BLANK_ROWS, cases // 1000)
            if blanks <= allowed or self._blanks_between_cases(skipped) <= allowed:
                yield Notice("blank-rows", rows=blanks)
            elif self.stated.blank_rows:
                yield Notice("blank-rows-could-be-cases", rows=blanks)
            else:
                yield Notice("blank-rows-among-cases", rows=blanks)
        if skipped.headers:
            yield Notice("repeated-headers", rows=len(skipped.headers))
        if skipped.between:
            yield Notice("rows-between-parts", rows=len(skipped.between))
        if skipped.orders:
            yield Notice("columns-reordered")
        if skipped.footer:
            code = "footer-rows-could-be-cases" if skipped.footer_could_be_cases else "footer-rows"
            yield Notice(code, rows=len(skipped.footer))

    def _blanks_between_cases(self, skipped: Skipped) -> int:
        """Rows that have the table's cells, all blank. An empty line has no cells."""
        between = so_far = 0
        others = {*skipped.headers, *skipped.between, *skipped.footer}
        for index, (_, record) in enumerate(self._body()):
            if index in others:
                so_far = between
            elif filled(record):
                between = so_far
            elif len(record) >= len(self._names) or len(self._names) == 1:
                so_far += 1
        return between


def _piece(records: list[list[str]], columns: list[str]) -> pa.Table:
    cells = ([record[at] for record in records] for at in range(len(columns)))
    return pa.table([pa.array(column, pa.string()) for column in cells], names=columns)
