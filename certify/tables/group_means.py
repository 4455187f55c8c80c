"""Finds last rows that give each group's mean, such as `Female,0.44` and `Male,0.7` below scores.

Such rows look just like cases. They show only in that their numbers agree with the cases above
them, which the numbers of real cases would hardly do by chance.
"""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from certify.bounds.arrays import Floats, Mask
from certify.tables.footers import numbers_in
from certify.tables.notation import is_number
from certify.tables.records import Record, Sample, filled
from certify.tables.summaries import Cases

_STATISTICS = ("mean", "median", "sum", "count")
_NAMES = "mean|average|avg|median|sum|total|count"
_ABOUT = re.compile(rf"(?i)\b({_NAMES}|of|for)\b|[():]")
_MAX_KEYS = 2
_CHANCE = 1 / 400
"""Rows are doubted only if cases would hold their numbers more rarely than this."""
_CHANCE_OF_ONE = 1 / 250
"""The same for a single row. Its chance is estimated more closely."""
_NEAR = 12
"""So many of the nearest cases tell how densely the cases lie around a number."""
_MIN_ROWS, _MAX_COLUMNS = 5, 8
_ODD = 0.02
"""A last case is taken to do this often what no case above it does."""
_MIN_ORDERED, _HEAD = 20, 2000

_Group = tuple[tuple[int, str], ...]
"""The columns that name a group, each with its value."""


@dataclass
class _Claim:
    """A number in a last row, and a tally of its group's cases in the same column."""

    number: float
    rounding: float
    decimal: str
    rows: int = 0
    total: float = 0
    same: int = 0
    below: int = 0
    above: int = 0
    near: Floats = field(default_factory=lambda: np.zeros(0))
    head: Floats = field(default_factory=lambda: np.zeros(0))
    """The first cases' numbers."""
    last: float = math.nan
    rises: int = 0
    falls: int = 0

    def add(self, cells: pa.ChunkedArray) -> None:
        numbers = _numbers(cells, self.decimal)
        self.rows += len(numbers)
        self.total += float(numbers.sum())
        self.same += int((numbers == self.number).sum())
        self.below += int((numbers < self.number - self.rounding).sum())
        self.above += int((numbers > self.number + self.rounding).sum())
        near = np.concatenate([self.near, numbers])
        if len(near) > _NEAR:
            near = near[np.argpartition(np.abs(near - self.number), _NEAR)[:_NEAR]]
        self.near, self.head = near, np.concatenate([self.head, numbers[: _HEAD - len(self.head)]])
        steps = np.diff(numbers, prepend=self.last)
        self.rises += int((steps > 0).sum())
        self.falls += int((steps < 0).sum())
        self.last = float(numbers[-1]) if len(numbers) else self.last

    @property
    def breaks_order(self) -> bool:
        """Whether the cases are sorted by this column, and the number does not follow them."""
        back = self.number < self.last if self.rises else self.number > self.last
        return back and not min(self.rises, self.falls) and self.rises + self.falls >= _MIN_ORDERED

    def chance_beside(self, other: "_Claim", chance: float) -> float:
        """Return how often a case with the other's number has this one. They may be near copies."""
        if self.rows != other.rows or not (np.ptp(self.head) and np.ptp(other.head)):
            return 1.0 if self.number == other.number else math.sqrt(chance)
        theirs = other.head == other.number
        both = int((theirs & (self.head == self.number)).sum())
        left = 1 - float(np.corrcoef(self.head, other.head)[0, 1]) ** 2
        return min(1.0, max(chance / max(left, 1e-12) ** 0.5, both / max(1, int(theirs.sum()))))

    def chance_alone(self, statistic: str) -> float | None:
        """Like `chance`, but lower where the cases lie far apart for their digits."""
        if self.rows < _MIN_ROWS or self.chance(statistic) is None:
            return None
        digits = next((d for d in range(15) if (self.near.round(d) == self.near).all()), 15)
        step = min(2 * self.rounding, 10.0**-digits)
        width = 2 * float(np.abs(self.near - self.number).max()) + step
        return max(self.same, len(self.near) * step / width) / self.rows

    def chance(self, statistic: str) -> float | None:
        """Return about how often a case has this number, or None if it is not that statistic."""
        if not self.rows:
            return None
        if statistic == "median":
            is_middle = 2 * max(self.below, self.above) <= self.rows
            within = self.rows - self.below - self.above
            return (within + 1) / (self.rows + 1) if is_middle else None
        if statistic == "count" and 2 * self.total == self.rows * (self.rows - 1):
            return None  # The column numbers each group's rows from 0.
        value = {"mean": self.total / self.rows, "sum": self.total, "count": self.rows}[statistic]
        agrees = abs(value - self.number) <= self.rounding
        return (self.same + 0.5) / (self.rows + 1) if agrees else None


_Claims = Mapping[int, _Claim]
"""Those of one row, by their columns."""


class _Oddity:
    """How unlike the cases a last row is, whatever its numbers are."""

    def __init__(self, record: Record, sample: Sample) -> None:
        self._group, self._rows = _group(record, sample), 0
        blank = [at for at, cell in enumerate(record) if not cell.strip() and sample.values(at)]
        self._blanks = dict.fromkeys(blank[:_MAX_COLUMNS], 0)
        self._is_member: bool | None = None
        self._changes = 0
        cells = ((at, record[at].strip()) for at, _ in self._group)
        self._is_worded = any(
            cell not in sample.common(at) and re.search(rf"(?i)\b({_NAMES})\b", cell)
            for at, cell in cells
        )

    def watching(self, cases: Iterable[pa.Table]) -> Iterator[pa.Table]:
        for cells in cases:
            self._rows += len(cells)
            for at in self._blanks:
                self._blanks[at] += int(_is(cells, at, "").sum())
            if self._group and self._changes <= 2 and len(cells):
                own = np.all([_is(cells, at, name) for at, name in self._group], axis=0)
                self._changes += int((own[1:] != own[:-1]).sum())
                self._changes += self._is_member not in (None, bool(own[0]))
                self._is_member = bool(own[-1])
            yield cells

    @property
    def chance(self) -> float:
        """About how often a last case has such a name, such blanks, or such a place."""
        blank = (min(self._blanks.values(), default=self._rows) + 1) / (self._rows + 1)
        is_apart = 0 < self._changes <= 2 and not self._is_member and self._rows >= _MIN_ORDERED
        return _ODD if self._is_worded or is_apart else max(blank, _ODD)


def _is(cells: pa.Table, at: int, text: str) -> Mask:
    return np.asarray(pc.equal(pc.utf8_trim_whitespace(cells.column(at)), text).to_numpy(), bool)


def group_mean_rows(last: Sequence[Record], sample: Sample, cases: Cases) -> int:
    """Return how many of the `last` rows each give a statistic of a group, or of all cases."""
    claims: dict[_Group, _Claims] = {}
    for record in reversed(last):
        group = _group(record, sample)
        places = [at for at, _ in group]
        is_alike = all(places == [at for at, _ in other] for other in claims)
        if not group or group in claims or not is_alike:
            break
        found = {at: _claim(record[at]) for at in sample.numeric - {*places} if at < len(record)}
        if not any(found.values()):
            break
        claims[group] = {at: claim for at, claim in found.items() if claim}
    claims = claims if len(claims) > 1 else {}
    alone = dict(_claims_alone(last[-1], sample)) if last else {}
    if not (claims or alone):
        return 0
    oddity = _Oddity(last[-1], sample)
    _tally([*claims.items(), *alone.items()], oddity.watching(cases(max(1, len(claims)))))
    if claims and alone:  # One pass serves both, so the rows that it left out are added.
        columns = map(pa.array, zip(*last[-len(claims) : -1], strict=True))
        left_out = pa.table({str(at): c for at, c in enumerate(columns)})
        _tally(list(alone.items()), oddity.watching([left_out]))
    rows = list(claims.values())
    found_alone = int(any(_sums_up_alone(row, oddity.chance) for row in alone.values()))
    return next((size for size in range(len(rows), 1, -1) if _sum_up(rows[:size])), found_alone)


def _tally(claims: Sequence[tuple[_Group, _Claims]], cases: Iterable[pa.Table]) -> None:
    places = {at for group, _ in claims for at, _ in group}
    for cells in cases:
        names = {at: pc.utf8_trim_whitespace(cells.column(at)) for at in places}
        for group, row in claims:
            own = [pc.equal(names[at], name).to_numpy() for at, name in group]
            for at, claim in row.items():
                claim.add(cells.column(at).filter(np.all(own, axis=0)) if own else cells.column(at))


def _claims_alone(record: Record, sample: Sample) -> Iterator[tuple[_Group, _Claims]]:
    """A single row may sum up its group, or else all cases: the group of no columns."""
    group = _group(record, sample)
    if not group and not all(map(is_number, filled(record))):
        return
    for own in dict.fromkeys([group, ()]):
        places = sorted(at for at in sample.numeric - dict(own).keys() if at < len(record))
        if not any(_is_a_cases_code(record[at].strip(), at, sample) for at in places):
            found = [(at, claim) for at in places if (claim := _claim(record[at]))]
            yield from [(own, dict(found[-_MAX_COLUMNS:]))] if found else ()


def _is_a_cases_code(cell: str, at: int, sample: Sample) -> bool:
    """Whether it is one of two values such as 0 and 1, which their mean is not."""
    return len(sample.common(at)) == 2 and cell in sample.common(at) and sample.is_coded(at)


def _sums_up_alone(row: _Claims, oddity: float) -> bool:
    """Whether its columns hold their means or sums, by more than chance."""
    agreeing = []
    for claim in row.values():
        found = [chance for name in ("mean", "sum") if (chance := claim.chance_alone(name))]
        agreeing += [(min(found), claim)] if found else []
    if not agreeing:
        return False
    (first, rarest), *rest = sorted(agreeing, key=lambda item: item[0])
    second = min((claim.chance_beside(rarest, chance) for chance, claim in rest), default=1.0)
    oddity = min(oddity, _ODD) if any(claim.breaks_order for _, claim in agreeing) else oddity
    # A column that disagrees may be the row's number.
    return bool(first * second * oddity * 100 ** (len(row) - len(agreeing)) <= _CHANCE_OF_ONE)


def _group(record: Record, sample: Sample) -> _Group:
    """Return the group that a row names in words, as `Female` or `Mean (Female)`, or by a code."""
    cells = {at: cell.strip() for at, cell in enumerate(record) if cell.strip()}
    words = {
        at: cell if cell in sample.common(at) else _ABOUT.sub("", cell).strip()
        for at, cell in cells.items()
        if not is_number(cell)
    }
    if named := tuple((at, word) for at, word in words.items() if word):
        is_group = len(named) <= _MAX_KEYS and all(at in sample.categorical for at, _ in named)
        return named if is_group else ()
    codes = [(at, cell) for at, cell in cells.items() if cell.isdigit() and sample.is_coded(at)]
    return tuple(codes[:1])


def _claim(cell: str) -> _Claim | None:
    found = re.fullmatch(r"\s*[-+]?\d*(?:([.,])(\d+))?\s*(%?)\s*", cell)
    if not found or not len(numbers := numbers_in(pa.array([cell]), decimal := found[1] or ".")):
        return None
    digits = len(found[2] or "") + 2 * bool(found[3])
    number = float(numbers[0])
    return _Claim(number, 0.5 * 10.0**-digits + 1e-9 * abs(number), decimal)


def _numbers(cells: pa.ChunkedArray, decimal: str) -> Floats:
    """This runs on many clean tables, where a cast is far quicker than a search for numbers."""
    try:
        numbers = np.asarray(cells.cast(pa.float64()).to_numpy(), dtype=float)
    except pa.ArrowInvalid:
        return numbers_in(cells, decimal)
    return np.asarray(numbers[np.isfinite(numbers)])


def _sum_up(rows: Sequence[_Claims]) -> bool:
    """Whether some columns hold one statistic in all these rows, by more than chance."""
    columns = set(rows[0]).intersection(*rows)
    best = []
    for at in columns:
        by_statistic = [[row[at].chance(name) for row in rows] for name in _STATISTICS]
        agreeing = [math.prod(filter(None, item)) for item in by_statistic if None not in item]
        best += [min(agreeing)] if agreeing else []
    # Columns may be copies of each other, so several that agree only spare the choice among them.
    return bool(best) and min(best) * len(columns) / len(best) <= _CHANCE
