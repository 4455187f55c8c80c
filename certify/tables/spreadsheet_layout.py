"""Finds the data in a CSV file or a sheet, among the titles, units and totals around it.

A row is left out only if it cannot be a case, and is counted in a notice. Where it could be either,
an error names the setting that settles it. Where a row is left out only on the target's word, and
could be a case, the run lists that as an assumption.
"""

import math
import re
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, takewhile
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from certify.bounds.arrays import Floats, Ints
from certify.errors import InputError
from certify.formats.target_settings import Reading
from certify.notices import Notice
from certify.tables.base import Table
from certify.tables.files import MAX_LINE, require_columns, require_rows
from certify.tables.notation import Notation, is_decorated, is_number
from certify.tables.spelling import MARKERS, NUMBER, name_key
from certify.text import plural

Record = Sequence[str]
Line = tuple[int, list[str]]
"""A record, with the number of the line on which it starts."""
Certainty = Literal["yes", "no", "unsure"]

_HEAD_RECORDS = 100
_PIECE_CELLS = 200_000
_MAX_BLANK_ROWS = 3
"""So many rows of blank cells may stand between cases, or one in 1,000, before that is a doubt."""
TOTAL = (
    r"(?i)^\s*((grand |sub-? ?)?totals?|totaal|totale|totaux|sum|summe|gesamt|gesamtsumme"
    r"|gesamtergebnis|insgesamt|somme|suma|average|mean|合計|合计|总计)\s*:?\s*$"
)
_DASHES = ("-", "–", "—")
_UNIT = re.compile(
    r"(?i)[%$€£¥#]|\(.*\)|\[.*\]|(in )?(usd|eur|gbp|chf|jpy|[kmµ]?g|lbs?|[kcm]m|ml|years?|yrs?"
    r"|months?|weeks?|days?|hours?|hrs?|min|sec|ms|°[cf]|percent|count|points|mmhg)(/\w+)?"
)


def filled(record: Record) -> list[str]:
    """Return the record's cells that are not blank, without their spaces."""
    return [cell.strip() for cell in record if cell.strip()]


def _column(records: Sequence[Record], index: int) -> list[str]:
    cells = (record[index].strip() for record in records if index < len(record))
    return [cell for cell in cells if cell and cell not in MARKERS and cell != "?"]


def _holds_numbers(cells: Sequence[str]) -> bool:
    return bool(cells) and sum(map(is_number, cells)) >= 0.9 * len(cells)


def _recurs(record: Record, below: Sequence[Record]) -> bool:
    return any(cell.strip() in _column(below, at) for at, cell in enumerate(record))


def could_be_case(record: Record, cases: Sequence[Record]) -> bool:
    """Return whether a row shares a value, or a column of numbers, with these cases.

    Where they have no numbers, it is enough that it fills most of their columns.
    """
    width = max(map(len, cases), default=0)
    numeric = [at for at in range(width) if _holds_numbers(_column(cases, at))]
    if _recurs(record, cases) or any(is_number(record[at]) for at in numeric if at < len(record)):
        return True
    return not numeric and 2 * len(filled(record)) > width


def find_header(records: Sequence[Record]) -> int:
    """Return the header's index among records that are not blank. In doubt, it is the first."""
    width = Counter(map(len, records[::-1])).most_common(1)[0][0]
    used = max(len(filled(record)) for record in records if len(record) == width)
    for index, record in enumerate(records):
        names = filled(record)
        if len(record) in (width, used) and 2 * len(names) > used:
            below = records[index + 1 :]
            is_data = index and (any(map(is_number, names)) or _recurs(record, below))
            return 0 if is_data or not below else index
    return 0


def lacks_header(first: Record, below: Sequence[Record]) -> bool:
    """Return whether numbers head all columns of numbers, other than pandas' 0, 1, 2."""
    names = [
        cell.strip()
        for index, cell in enumerate(first)
        if cell.strip() and _holds_numbers(_column(below[:20], index))
    ]
    counted = [cell for cell in filled(first) if is_number(cell)]
    is_count = counted == list(map(str, range(len(counted))))
    return bool(names) and all(map(is_number, names)) and not is_count


def is_units(record: Record, below: Sequence[Record]) -> Certainty:
    """Return whether the record holds the units of the columns below it."""
    cells = {at: cell.strip() for at, cell in enumerate(record) if _column([record], at)}
    if any(map(is_number, cells.values())) or _recurs(record, below):
        return "no"
    over_numbers = {at for at in cells if _holds_numbers(_column(below, at))}
    if not over_numbers:
        return "no"
    only_there = all(at in over_numbers or cell in _DASHES for at, cell in cells.items())
    units = [cell for cell in filled(record) if cell not in _DASHES]
    all_units = all(_UNIT.fullmatch(cell) and not is_decorated(cell) for cell in units)
    return "yes" if only_there and units and all_units else "unsure"


def blank_rows(cells: pa.Table) -> Ints:
    """Return the indices of the blank rows. Most others are ruled out by their first cell."""
    rows = None
    for column in cells.columns:
        values = column if rows is None else column.take(rows)
        blank = pc.or_(pc.equal(values, ""), pc.utf8_is_space(values))
        found = np.flatnonzero(blank.to_numpy())
        rows = found if rows is None else rows[found]
        if not len(rows):
            break
    assert rows is not None
    return rows


def named_totals(cells: pa.ChunkedArray) -> Ints:
    """Return the indices of the cells that hold a word such as "Total"."""
    ends = pc.min_max(cells).as_py()
    if ends["min"] > "!" and ends["max"] < "A":  # No cell starts with a letter or a space.
        return np.zeros(0, dtype=int)
    return np.flatnonzero(pc.match_substring_regex(cells, TOTAL).to_numpy())


def could_be_footer(record: Record) -> bool:
    """Return whether the record has the shape of a total or a remark."""
    cells = filled(record)
    if not cells or len(record) < 2:
        return False
    if any(re.match(TOTAL, cell) for cell in cells[:1]) or _is_remark(record):
        return True
    return len(cells) < len(record) and all(map(is_number, cells))


def _is_remark(record: Record) -> bool:
    cells = filled(record)
    return len(record) > 2 and len(cells) == 1 and bool(re.match(r"#|\*|[^\W\d]+: ", cells[0]))


def is_total(record: Record, above: Iterable[pa.Table]) -> Certainty:
    """Return whether a row that `could_be_footer` is a total. Only matching sums make it so."""
    if _is_remark(record):
        return "unsure"
    first, *rest = [at for at, cell in enumerate(record) if cell.strip()]
    named = bool(re.match(TOTAL, record[first]))
    sums = {at: _Sum(record[at]) for at in (rest if named else [first, *rest])}
    recurs = False
    for cells in above:
        recurs |= bool(pc.any(pc.equal(cells.column(first), record[first])).as_py())
        for at, total in sums.items():
            total.add(cells.column(at))
    adds_up = all(total.agrees() for total in sums.values())
    is_evidence = any(total.agrees() and total.terms >= 3 for total in sums.values())
    if not named:
        return "unsure" if adds_up and is_evidence else "no"
    if recurs:
        return "unsure" if is_evidence else "no"
    return "yes" if adds_up and is_evidence else "unsure"


class _Sum:
    """A column's sum under either decimal mark, since that is not settled yet."""

    def __init__(self, claimed: str) -> None:
        self._claimed = pa.array([claimed])
        self._sums = dict.fromkeys(".,", 0.0)
        self.terms = 0

    def add(self, cells: pa.ChunkedArray) -> None:
        for mark in self._sums:
            numbers = _numbers(cells, mark)
            self._sums[mark] += sum(numbers.tolist())
        self.terms += int(np.count_nonzero(numbers))

    def agrees(self) -> bool:
        return any(
            math.isclose(claimed, total, rel_tol=1e-9, abs_tol=0.005)
            for mark, total in self._sums.items()
            for claimed in _numbers(self._claimed, mark)
        )


def _numbers(cells: pa.Array | pa.ChunkedArray, decimal: str) -> Floats:
    texts = Notation(decimal, is_plain=False).plain(pc.utf8_trim_whitespace(cells))
    numbers = texts.filter(pc.match_substring_regex(texts, f"^{NUMBER}$"))
    return np.asarray(numbers.cast(pa.float64()).to_numpy(), dtype=float)


def head_of(records: Iterator[Line], title_lines: int | None) -> list[Line]:
    """Return the first records that are not blank, below any title that the target states."""
    head: list[Line] = []
    size = 0
    for line, record in records:
        if line > (title_lines or 0) and filled(record):
            head.append((line, record))
            size += sum(map(len, record)) + len(record)
            if len(head) == _HEAD_RECORDS or (size > MAX_LINE // 8 and len(head) > 4):
                break
    return head


class GridTable(Table):
    """A reader implements `_records`. The body is all that lies below the header and any units."""

    typed = False

    def __init__(self, name: str, stated: Reading, notes: Sequence[Notice] = ()) -> None:
        self.name, self._stated = name, stated
        head = head_of(self._records(), stated.title_lines)
        if not head:
            raise InputError(f"{name}: the file is empty. Supply a header and the test cases.")
        require_columns(name, max(len(record) for _, record in head))
        names, titles, self._above = self._find_header(head)
        below = [(line, record) for line, record in head if line > self._above]
        units = self._find_units(below, has_header=self._above > titles)
        self._above = below[0][0] if units else self._above
        self._names = [name.strip() or f"Unnamed: {at}" for at, name in enumerate(names)]
        super().__init__(name, self._names)
        widths = {len(record) for _, record in below}
        self._fields = max(*widths, len(names)) if len(widths) == 1 else len(names)
        """More than the columns where every row ends in a separator, but the header does not."""
        self._dropped: Ints | None = None
        self._wrong_width: tuple[int, InputError] | None = None
        self._skips_blanks = stated.blank_rows == "skip" or (
            stated.blank_rows is None and len(names) > 1
        )
        self.reading = stated
        self.record(
            title_lines=titles, units_row=units, blank_rows="skip" if self._skips_blanks else "keep"
        )
        self.notes += notes
        self._first_cases = [record for _, record in below[int(units) :]]
        if titles:
            doubted = stated.title_lines and any(map(self._could_be_case, self._titles()))
            code = "title-lines-could-be-cases" if doubted else "title-lines"
            self.notes.append(Notice(code, lines=titles))
        if units:
            doubted = stated.units_row and self._could_be_case(below[0][1])
            code = "units-row-could-be-case" if doubted else "units-row"
            self.notes.append(Notice(code, line=self._above))
        if names is stated.columns:
            self.notes.append(Notice("columns-named-by-target"))

    def _could_be_case(self, record: list[str]) -> bool:
        return could_be_case(record, self._first_cases)

    def _titles(self) -> Iterator[list[str]]:
        """The records in the title lines that the target states."""
        last = self.stated.title_lines or 0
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
        line, names = head[index]
        if stated.title_lines is None and lacks_header(names, records[index + 1 :]):
            raise InputError(
                f"{self.name}:{line}: this looks like a case, not a header. Name the columns with "
                f"read: {{columns: [a, b]}}. If it is the header, add read: {{title_lines: "
                f"{line - 1}}}."
            )
        return names, line - 1, line

    def _find_units(self, below: list[Line], has_header: bool) -> bool:
        if self.stated.units_row is not None or not below:
            return bool(self.stated.units_row and below)
        (line, first), *rest = below
        certainty = is_units(first, [record for _, record in rest])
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

    def _body_pieces(self, columns: list[str], start: int = 0) -> Iterator[pa.Table]:
        """Each record of the body from `start`. One of another width must prove to be a footer."""
        width, held, size = len(self._names), [], 0
        places = {name: at for at, name in enumerate(self._names)}
        for index, (line, record) in enumerate(islice(self._body(), start, None), start):
            if len(record) != self._fields or len(record) != width:
                fits = len(record) == self._fields and not filled(record[width:])
                if not fits and filled(record) and self._wrong_width is None:
                    self._wrong_width = index, self._width_error(line, record)
                record = [*record, *[""] * (width - len(record))]
            held.append(record)
            size += width + len("".join(record)) // 100
            if size >= _PIECE_CELLS:
                yield _piece(held, columns, places)
                held, size = [], 0
        if held:
            yield _piece(held, columns, places)

    def _pieces(self, columns: list[str]) -> Iterator[pa.Table]:
        if self._dropped is None:
            yield from (piece.select(columns) for piece in self._first_pass())
            return
        start = 0
        for piece in self._body_pieces(columns):
            low, high = np.searchsorted(self._dropped, [start, start + piece.num_rows])
            yield _without(piece, self._dropped[low:high] - start)
            start += piece.num_rows

    def _records_of(self, rows: Ints) -> Ints:
        """Where in the body these rows are, with the records that were left out counted in."""
        assert self._dropped is not None
        kept_before = self._dropped - np.arange(len(self._dropped))
        return rows + np.searchsorted(kept_before, rows, side="right")

    def _nonblank_pieces(self, dropped: list[Ints]) -> Iterator[tuple[Ints, pa.Table]]:
        start = 0
        for piece in self._body_pieces(self._names):
            blank = blank_rows(piece) if self._skips_blanks else np.zeros(0, dtype=int)
            dropped.append(blank + start)
            yield np.delete(np.arange(piece.num_rows), blank) + start, _without(piece, blank)
            start += piece.num_rows
            require_rows(self.name, start)

    def _first_pass(self) -> Iterator[pa.Table]:
        """Reads every column, and holds the last rows back until it is known what they are."""
        dropped: list[Ints] = [np.zeros(0, dtype=int)]
        indices, held, passed = dropped[0], None, 0
        for more, piece in self._nonblank_pieces(dropped):
            held = piece if held is None else pa.concat_tables([held, piece])
            indices = np.concatenate([indices, more])
            if (ready := len(indices) - (self.stated.footer_rows or 1)) > 0:
                yield self._checked(indices[:ready], held.slice(0, ready))
                indices, held, passed = indices[ready:], held.slice(ready), passed + ready
        footer = self.stated.footer_rows or 0
        if held is not None and held.num_rows and not footer:
            footer = int(self.stated.footer_rows is None and self._is_total(indices, held, passed))
            if not footer:
                self._require_fit(int(indices[-1]))
                yield held
        if self._dropped is None:
            self.record(footer_rows=footer)
            if blanks := sum(map(len, dropped)):
                self.notes.append(self._blanks_notice(blanks, passed + 1))
            if footer and held is not None:
                self.notes.append(self._footer_notice(footer, indices, held, passed))
            self._dropped = np.sort(np.concatenate([*dropped, indices[:footer]]))

    def _blanks_notice(self, blanks: int, rows: int) -> Notice:
        """Parquet and JSON Lines keep such rows, and count them in the worst way."""
        allowed = max(_MAX_BLANK_ROWS, rows // 1000)
        if blanks <= allowed or self._blanks_between_cases() <= allowed:
            return Notice("blank-rows", rows=blanks)
        code = "blank-rows-could-be-cases" if self.stated.blank_rows else "blank-rows-among-cases"
        return Notice(code, rows=blanks)

    def _blanks_between_cases(self) -> int:
        """Rows that have the table's cells, all blank. An empty line has no cells."""
        between = so_far = 0
        for _, record in self._body():
            if filled(record):
                between = so_far
            elif len(record) >= len(self._names) or len(self._names) == 1:
                so_far += 1
        return between

    def _footer_notice(self, footer: int, indices: Ints, last: pa.Table, passed: int) -> Notice:
        records = [_record(last, row) for row in range(last.num_rows)]
        doubted = bool(self.stated.footer_rows) and any(
            could_be_case(record, self._first_cases[:passed])
            and self._as_total(record, int(indices[0])) != "yes"
            for record in records
        )
        return Notice("footer-rows-could-be-cases" if doubted else "footer-rows", rows=footer)

    def _require_fit(self, up_to: int) -> None:
        if self._wrong_width and self._wrong_width[0] <= up_to:
            raise self._wrong_width[1]

    def _checked(self, indices: Ints, cells: pa.Table) -> pa.Table:
        self._require_fit(int(indices[-1]))
        if self.stated.footer_rows is None and cells.num_columns > 1:
            for at in named_totals(cells.column(0))[:100]:
                rest = _record(cells, at)[1:]
                if len(filled(rest)) < len(rest) and all(map(is_number, filled(rest))):
                    raise self._footer_error(int(indices[at]))
        return cells

    def _is_total(self, indices: Ints, last: pa.Table, passed: int) -> bool:
        certainty = self._as_total(_record(last, 0), int(indices[0])) if passed else "no"
        if certainty == "unsure":
            raise self._footer_error(int(indices[0]))
        return certainty == "yes"

    def _as_total(self, record: list[str], end: int) -> Certainty:
        """Whether the record sums up those before `end`."""
        if not could_be_footer(record):
            return "no"
        return is_total(record, (cells.filter(at < end) for at, cells in self._nonblank_pieces([])))

    def _footer_error(self, index: int) -> InputError:
        return InputError(
            f"{self._place(index)}: this row could be a total or a remark. Remove it, or say how "
            "many such rows end the table, as read: {footer_rows: 1}. If it is a case, add "
            "read: {footer_rows: 0}."
        )


def _piece(records: list[list[str]], columns: list[str], places: dict[str, int]) -> pa.Table:
    cells = ([record[at] for record in records] for at in map(places.__getitem__, columns))
    return pa.table([pa.array(column, pa.string()) for column in cells], names=columns)


def _record(cells: pa.Table, row: int) -> list[str]:
    return [column[row].as_py() for column in cells.columns]


def _without(cells: pa.Table, rows: Ints) -> pa.Table:
    return cells.filter(~np.isin(np.arange(cells.num_rows), rows)) if len(rows) else cells
