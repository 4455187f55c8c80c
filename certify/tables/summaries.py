"""Finds a summary that is as wide as the table above it, such as `Female,10` and `Male,12`.

Each row of one is a name and some numbers. Cases can be that too, so the numbers have to be out of
place, or the name has to be.
"""

import re
from collections.abc import Callable, Iterable, Sequence

import pyarrow as pa

from certify.tables.footers import numbers_in
from certify.tables.notation import is_number
from certify.tables.records import Record, Sample, filled

_STATISTIC = re.compile(
    r"(?i)(all|overall|median|min(imum)?|max(imum)?|variance|std|st(andard|d)?\.? ?dev\w*\.?):?"
)
_SHORT_STATISTIC = re.compile(r"(?i)(n|sd|se|avg):?")
"""These can be a group too, as South Dakota is."""

_FAR = 4
"""A count is over so many times the highest code. The tail of a sorted column seldom is."""

Cases = Callable[[int], Iterable[pa.Table]]
"""Yields the cases, without so many of the last rows."""


def summary_rows(last: Sequence[Record], sample: Sample, cases: Cases, below_gap: int) -> int:
    """Return how many of the `last` rows seem to sum up the cases.

    `below_gap` of them stand below a blank row, or else it is 0.
    """
    names: list[str] = []
    counts: list[tuple[int, str]] = []
    rows = sure = 0
    for record in reversed(last):
        words = [at for at, cell in enumerate(record) if cell.strip() and not is_number(cell)]
        if len(words) != 1 or len(filled(record)) < 2 or record[words[0]].strip() in names:
            break
        at, name = words[0], record[words[0]].strip()
        names.append(name)
        numbers = [(to, cell.strip()) for to, cell in enumerate(record) if is_number(cell)]
        is_group = any(name in sample.common(to) for to in sample.categorical)
        is_narrow = len(record) == 2 or len(filled(record)) < len(record)
        is_odd = all(cell not in sample.common(to) and sample.is_coded(to) for to, cell in numbers)
        if _is_misplaced(name, at, sample, is_group=is_group) and is_narrow:
            sure = rows = len(names)
        elif is_group and is_narrow and len(names) == below_gap > 1:
            sure = rows = below_gap
        elif is_odd and (is_group or _SHORT_STATISTIC.fullmatch(name)) and rows == len(names) - 1:
            rows = len(names)
            counts += numbers
        elif not (is_group and is_narrow and len(names) < below_gap):
            break
    is_block = rows > 1 or (rows == 1 and bool(_SHORT_STATISTIC.fullmatch(names[0])))
    return rows if rows > sure and is_block and _are_no_codes(counts, cases(rows)) else sure


def _is_misplaced(name: str, at: int, sample: Sample, *, is_group: bool) -> bool:
    if at in sample.numeric:
        return is_group or bool(_STATISTIC.fullmatch(name) or _SHORT_STATISTIC.fullmatch(name))
    return at in sample.categorical and not is_group and bool(_STATISTIC.fullmatch(name))


def _are_no_codes(counts: Sequence[tuple[int, str]], cases: Iterable[pa.Table]) -> bool:
    """Whether each number is far above its column, or is a fraction among whole numbers."""
    highest = {at: 0.0 for at, _ in counts}
    has_fractions = dict.fromkeys(highest, False)
    for cells in cases:
        for at in highest:
            numbers = numbers_in(cells.column(at).unique(), ".")
            highest[at] = float(numbers.max(initial=highest[at]))
            has_fractions[at] |= bool((numbers % 1).any())
    return all(
        number > _FAR * max(1, highest[at]) or (number % 1 and not has_fractions[at])
        for at, cell in counts
        for number in numbers_in(pa.array([cell]), ".")
    )
