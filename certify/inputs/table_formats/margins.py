"""Tells the rows that people put around a table from its data: titles, units and totals.

A row is taken for one of those only if it cannot be a case. Where it could be either, the caller
stops and asks.
"""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from certify.inputs.notation import Notation, is_decorated, is_number
from certify.inputs.spelling import MARKERS, NUMBER
from certify.stats.arrays import Floats, Ints

Record = Sequence[str]
Answer = Literal["yes", "no", "unsure"]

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
    return [cell.strip() for cell in record if cell.strip()]


def _column(records: Sequence[Record], index: int) -> list[str]:
    cells = (record[index].strip() for record in records if index < len(record))
    return [cell for cell in cells if cell and cell not in MARKERS and cell != "?"]


def _holds_numbers(cells: Sequence[str]) -> bool:
    return bool(cells) and sum(map(is_number, cells)) >= 0.9 * len(cells)


def _recurs(record: Record, below: Sequence[Record]) -> bool:
    return any(cell.strip() in _column(below, at) for at, cell in enumerate(record))


def could_be_case(record: Record, cases: Sequence[Record]) -> bool:
    """Whether a row that the target leaves out shares a value, or a column of numbers, with these.

    Where they have no numbers, it is enough that it fills most of their columns.
    """
    width = max(map(len, cases), default=0)
    numeric = [at for at in range(width) if _holds_numbers(_column(cases, at))]
    if _recurs(record, cases) or any(is_number(record[at]) for at in numeric if at < len(record)):
        return True
    return not numeric and 2 * len(filled(record)) > width


def find_header(records: Sequence[Record]) -> int:
    """The index of the header among records that are not blank. In doubt, that is the first."""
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
    """Whether numbers head all the columns of numbers. pandas writes 0, 1, 2 for no names."""
    names = [
        cell.strip()
        for index, cell in enumerate(first)
        if cell.strip() and _holds_numbers(_column(below[:20], index))
    ]
    counted = [cell for cell in filled(first) if is_number(cell)]
    is_count = counted == list(map(str, range(len(counted))))
    return bool(names) and all(map(is_number, names)) and not is_count


def is_units(record: Record, below: Sequence[Record]) -> Answer:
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
    """Most rows are cleared by their first cell, so clean data costs next to nothing."""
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
    ends = pc.min_max(cells).as_py()
    if ends["min"] > "!" and ends["max"] < "A":  # No cell starts with a letter or a space.
        return np.zeros(0, dtype=int)
    return np.flatnonzero(pc.match_substring_regex(cells, TOTAL).to_numpy())


def could_be_footer(record: Record) -> bool:
    cells = filled(record)
    if not cells or len(record) < 2:
        return False
    if any(re.match(TOTAL, cell) for cell in cells[:1]) or _is_remark(record):
        return True
    return len(cells) < len(record) and all(map(is_number, cells))


def _is_remark(record: Record) -> bool:
    cells = filled(record)
    return len(record) > 2 and len(cells) == 1 and bool(re.match(r"#|\*|[^\W\d]+: ", cells[0]))


def is_total(record: Record, above: Iterable[pa.Table]) -> Answer:
    """For a last row that `could_be_footer`. Only sums that add up make it certain."""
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
    telling = any(total.agrees() and total.terms >= 3 for total in sums.values())
    if not named:
        return "unsure" if adds_up and telling else "no"
    if recurs:
        return "unsure" if telling else "no"
    return "yes" if adds_up and telling else "unsure"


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
