"""The first pass over the rows below a header, which finds those that are no cases.

These are blank rows, and footers. Where files were joined, each further part starts with the header
again, and may have its own titles, units, footers and order of columns.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from certify.bounds.arrays import Ints
from certify.errors import InputError
from certify.tables import footers
from certify.tables.files import require_rows
from certify.tables.footers import Certainty, Total
from certify.tables.group_means import group_mean_rows
from certify.tables.headers import Header
from certify.tables.notation import is_number
from certify.tables.records import Record, filled, records_at, without
from certify.tables.summaries import summary_rows
from certify.text import plural

Order = tuple[int, ...] | None
"""Where each column stands in a part, or None if it is as in the first."""

_MAX_FOOTER = 20
"""Rows at the end of a part that are looked at. Any more have to be stated."""


@dataclass
class Body:
    """What is known of a table's body before it is read. Its records are counted from 0."""

    name: str
    pieces: Callable[[], Iterator[pa.Table]]
    """Yields every record, cut or filled up to the table's width."""
    place: Callable[[int], str]
    misfits: dict[int, InputError]
    """The errors for the records of another width, among those that have been read."""
    header: Header
    titles: Sequence[Record]
    below_header: Sequence[Record]
    """The units or the rule."""
    skips_blanks: bool
    footer_rows: int | None
    has_parts: bool
    """Whether a repeated header starts a further part. If not, it is a case."""


@dataclass
class Skipped:
    """The records that are no cases."""

    blanks: list[Ints] = field(default_factory=list)
    headers: list[int] = field(default_factory=list)
    between: list[int] = field(default_factory=list)
    """Footers, titles and units around the repeated headers."""
    footer: list[int] = field(default_factory=list)
    footer_could_be_cases: bool = False
    orders: dict[int, Order] = field(default_factory=dict)
    """The headers at which the order of the columns changes."""

    def indices(self) -> Ints:
        others = np.array([*self.headers, *self.between, *self.footer], dtype=int)
        return np.sort(np.concatenate([*self.blanks, others]))


def cases_in(
    pieces: Iterable[pa.Table], skipped: Ints, orders: Mapping[int, Order]
) -> Iterator[tuple[Ints, pa.Table]]:
    """Yield the records that are not skipped, with their indices."""
    start, changes = 0, list(orders.items())
    for piece in pieces:
        low, high = np.searchsorted(skipped, [start, start + piece.num_rows])
        rows = skipped[low:high] - start
        indices = np.delete(np.arange(start, start + piece.num_rows), rows)
        yield indices, without(_in_order(piece, start, changes), rows)
        start += piece.num_rows


def _in_order(piece: pa.Table, start: int, changes: Sequence[tuple[int, Order]]) -> pa.Table:
    if not changes:
        return piece
    low, high = (
        bisect_left(changes, at, key=lambda change: change[0])
        for at in (start, start + piece.num_rows)
    )
    orders = [changes[low - 1][1] if low else None, *(order for _, order in changes[low:high])]
    ends = [0, *(at - start for at, _ in changes[low:high]), piece.num_rows]
    parts = [
        piece[begin:end].select(order or range(piece.num_columns))
        for order, begin, end in zip(orders, ends, ends[1:], strict=False)
    ]
    renamed = [part.rename_columns(piece.column_names) for part in parts]
    return pa.concat_tables(renamed).combine_chunks()


def _blank_rows(cells: pa.Table) -> Ints:
    """Return the indices of the blank rows. Most others are ruled out by their first cell."""
    rows = None
    for column in cells.itercolumns():
        values = column if rows is None else column.take(rows)
        blank = pc.or_(pc.equal(values, ""), pc.utf8_is_space(values))
        found = np.flatnonzero(blank.to_numpy())
        rows = found if rows is None else rows[found]
        if not len(rows):
            break
    assert rows is not None
    return rows


class FirstPass:
    """Yields the cases, and holds the last rows back until it is known what they are."""

    def __init__(self, body: Body) -> None:
        self._body, self._sample = body, body.header.sample
        self.skipped = Skipped()
        self.cases = 0
        self._held: pa.Table | None = None
        self._indices: Ints = np.zeros(0, dtype=int)
        """Those of the held records."""
        self._fetched: dict[int, list[str]] = {}
        self._waiting: list[int] = []
        """The headers that are still held."""
        self._changes: list[tuple[int, Order]] = []
        self._part_start = self._cases_before_part = 0
        self._totals: list[tuple[int, int, Total]] = []
        """Those that ended a part, each with the records that it has to sum up."""
        self._name_is_value = False

    def __iter__(self) -> Iterator[pa.Table]:
        start = 0
        hold = (self._body.footer_rows or 0) + len(self._body.titles) + _MAX_FOOTER + 4
        for piece in self._body.pieces():
            self._take(piece, start)
            require_rows(self._body.name, start := start + piece.num_rows)
            self._split_parts(len(self._indices) - len(self._body.below_header))
            if len(self._indices) > hold:
                yield self._release(len(self._indices) - hold)
        self._split_parts(len(self._indices))
        self._require_sure_parts()
        if self._held is not None:
            self._find_footer()
            if cases := len(self._indices) - len(self.skipped.footer):
                yield self._release(cases)

    def _take(self, piece: pa.Table, start: int) -> None:
        header = self._body.header
        rows = header.candidates(piece) if self._body.has_parts else np.zeros(0, dtype=int)
        known: dict[tuple[str, ...], Order] = {}
        for index, record in zip((rows + start).tolist(), records_at(piece, rows), strict=True):
            if (key := tuple(record)) not in known:
                is_same = header.has_same_names(record)
                if index in self._body.misfits if is_same else header.has_other_names(record):
                    raise InputError(
                        f"{self._body.place(index)}: this looks like the header of a table with "
                        "other columns. Give all parts the same columns, or remove this part."
                    )
                if not is_same:
                    self._name_is_value = True
                    continue
                known[key] = header.order(record)
            self._waiting.append(index)
            if known[key] != (self._changes[-1][1] if self._changes else None):
                self._changes.append((index, known[key]))
                self.skipped.orders[index] = known[key]
        blank = _blank_rows(piece) if self._body.skips_blanks else np.zeros(0, dtype=int)
        self.skipped.blanks.append(blank + start)
        more = without(_in_order(piece, start, self._changes), blank)
        self._held = more if self._held is None else pa.concat_tables([self._held, more])
        indices = np.delete(np.arange(start, start + piece.num_rows), blank)
        self._indices = np.concatenate([self._indices, indices])

    def _record(self, row: int) -> list[str]:
        assert self._held is not None
        return self._fetched.get(row) or records_at(self._held.slice(row, 1), [0])[0]

    def _split_parts(self, ready: int) -> None:
        """Remove the headers among the first `ready` held rows, and what stands around them."""
        rows = [
            row for row in np.searchsorted(self._indices, self._waiting).tolist() if row < ready
        ]
        if not rows:
            return
        assert self._held is not None
        near = np.clip(np.add.outer(rows, [-1, 1]).ravel(), 0, len(self._indices) - 1)
        self._fetched = dict(zip(near.tolist(), records_at(self._held, near), strict=True))
        removed: list[int] = []
        for row in rows:
            start = max(removed[-1] + 1 if removed else 0, self._first_of_part())
            end = self._without_titles(start, row)
            end = self._end_of_part(start, end, self.cases - len(removed))
            after = row + 1
            for expected in self._body.below_header:
                if after < len(self._indices):
                    after += sorted(filled(self._record(after))) == sorted(filled(expected))
            self.skipped.headers.append(int(self._indices[row]))
            self.skipped.between += self._indices[np.r_[end:row, row + 1 : after]].tolist()
            self._cases_before_part = self.cases - len(removed) + end
            self._part_start = int(self._indices[after - 1]) + 1
            removed += range(end, after)
        self._waiting, self._fetched = self._waiting[len(rows) :], {}
        self._held = without(self._held, np.array(removed))
        self._indices = np.delete(self._indices, removed)

    def _first_of_part(self) -> int:
        return int(np.searchsorted(self._indices, self._part_start))

    def _without_titles(self, start: int, end: int) -> int:
        """A part's titles may differ from the first part's, as the name of a month does."""
        for title in reversed(self._body.titles):
            if end == start:
                break
            record, cells = self._record(end - 1), filled(title)
            is_like = len(filled(record)) == len(cells) < len(record)
            if self._sample.agreeing(record) or not (is_like or filled(record) == cells):
                break
            if footers.is_like_cases(record, self._sample):
                break
            end -= 1
        return end

    def _end_of_part(self, start: int, end: int, passed: int) -> int:
        """Return the row at which a part's footer starts. Its totals are checked later."""

        def as_total(row: int, first: int) -> Certainty:
            if self._body.footer_rows == 0:
                return "no"
            span = self._part_start, int(self._indices[first])
            self._totals.append((*span, Total(self._record(row))))
            return "yes"

        first, doubted = self._footer_start(start, end, passed, as_total, by_words=True)
        if doubted is None:
            return first
        if self._body.footer_rows == 0:
            return end
        raise self._between_error(int(self._indices[doubted]))

    def _footer_start(
        self,
        start: int,
        end: int,
        passed: int,
        as_total: Callable[[int, int], Certainty],
        *,
        by_words: bool,
    ) -> tuple[int, int | None]:
        """Return the first row that is no case, and the first from there that is in doubt.

        A held row has `passed` more cases above it than its own number.
        """
        top, start = end, max(start, end - _MAX_FOOTER)
        while top > start and footers.could_be_footer(self._record(top - 1), by_words=True):
            top -= 1
        top -= top > start and footers.could_be_footer(self._record(top - 1), by_words=by_words)
        first = end
        for row in range(top, end):
            above = min(first, row)
            certainty = self._is_footer(row, above, passed + above, as_total)
            first = first if certainty == "no" else above
            if certainty != "yes" and first <= row:
                return first, row
        return first, None

    def _is_footer(
        self, row: int, first: int, cases: int, as_total: Callable[[int, int], Certainty]
    ) -> Certainty:
        record, sample = self._record(row), self._sample
        if not cases or footers.is_worded_case(record, sample):
            return "no"
        is_foreign = not footers.is_like_cases(record, sample)
        if is_foreign and footers.count_in(record) in (cases, cases - self._cases_before_part):
            return "yes" if footers.says_count(record) or len(filled(record)) == 1 else "unsure"
        if footers.is_total_name(record) or all(map(is_number, filled(record))):
            return as_total(row, first)
        if is_foreign and footers.says_count(record):
            return "unsure"  # Rows may have been lost.
        is_short = int(self._indices[row]) in self._body.misfits
        is_apart = first < row or self._follows_gap(row)
        return footers.is_remark(record, sample, is_apart=is_apart, is_short=is_short)

    def _follows_gap(self, row: int) -> bool:
        """Some files have a blank row after each case, and there a gap means nothing."""
        steps = np.diff(self._indices[max(0, row - 2) : row + 1]).tolist()
        return (
            len(steps) == 2 and steps[0] < steps[1] and self._indices[row - 1] >= self._part_start
        )

    def _add_up(self, totals: Sequence[tuple[int, int, Total]]) -> None:
        pieces = cases_in(self._body.pieces(), self.skipped.indices(), self.skipped.orders)
        for indices, cells in pieces:
            for start, end, total in totals:
                low, high = np.searchsorted(indices, [start, end])
                if low < high:
                    total.add(cells[low:high])

    def _require_sure_parts(self) -> None:
        if self.skipped.headers and self._body.header.could_be_case(self._name_is_value):
            raise InputError(
                f"{self._body.place(self.skipped.headers[0])}: this row could be the header again, "
                "or a case. Remove it if it is the header, or else rename the columns."
            )
        if self._totals:
            self._add_up(self._totals)
        for _, end, total in self._totals:
            if total.certainty != "yes":
                raise self._between_error(end)

    def _as_total(self, row: int, first: int) -> Certainty:
        """The last total may be that of the whole table, or of its last part."""
        record, end = self._record(row), int(self._indices[first])
        totals = [(start, end, Total(record)) for start in sorted({0, self._part_start})]
        self._add_up(totals)
        found = [total.certainty for *_, total in totals]
        return "yes" if "yes" in found else found[0]

    def _find_footer(self) -> None:
        end, stated = len(self._indices), self._body.footer_rows
        if stated is not None:
            first = max(0, end - stated)
            self.skipped.footer_could_be_cases = any(
                self._could_be_case(row, first) for row in range(first, end)
            )
        else:
            start = self._first_of_part()
            first, doubted = self._footer_start(
                start, end, self.cases, self._as_total, by_words=False
            )
            top, agrees = self._summary_start(start, first)
            if doubted is not None and top == first:
                raise self._footer_error(doubted, end - first, self.cases + first)
            for row in range(max(start, first - _MAX_FOOTER), first):
                if self._heads_a_summary(row):
                    raise self._footer_error(row, end - row, self.cases + row)
            if top < first:
                raise self._footer_error(top, end - top, self.cases + top, agrees)
        self.skipped.footer = self._indices[first:].tolist()

    def _could_be_case(self, row: int, first: int) -> bool:
        record = self._record(row)
        if not self._sample.could_be_case(record):
            return False
        if not footers.could_be_footer(record, by_words=False):
            return True
        return self._is_footer(row, first, self.cases + first, self._as_total) != "yes"

    def _summary_start(self, start: int, end: int) -> tuple[int, bool]:
        """Return the first row of a summary that ends above this row, or else that row.

        Return too whether it shows only in that its numbers agree with the cases.
        """

        def cases(stop: int, left_out: int) -> Iterator[pa.Table]:
            pieces = cases_in(self._body.pieces(), self.skipped.indices(), self.skipped.orders)
            return (cells.filter(at < self._indices[stop - left_out]) for at, cells in pieces)

        rows = range(max(start, end - _MAX_FOOTER), end)
        last = list(map(self._record, rows))
        below_gap = min((end - row for row in rows if self._follows_gap(row)), default=0)
        top = end - summary_rows(last, self._sample, partial(cases, end), below_gap)
        while start < top < end and footers.is_total_name(self._record(top - 1)):
            top -= 1
        above = last[: max(0, top - rows.start)]
        means = group_mean_rows(above, self._sample, partial(cases, top))
        return top - means, bool(means)

    def _heads_a_summary(self, row: int) -> bool:
        """Whether it is a heading below a gap, under which rows such as `Female,45` follow."""
        if not self._follows_gap(row):
            return False
        record, *rest = map(self._record, range(row, len(self._indices)))
        is_heading = len(filled(record)) < len(record) and not any(map(is_number, record))
        is_known = self._sample.agreeing(record) or footers.is_like_cases(record, self._sample)
        is_narrow = [len(filled(other)) < len(other) for other in rest]
        return is_heading and not is_known and bool(is_narrow) and all(is_narrow)

    def _release(self, rows: int) -> pa.Table:
        assert self._held is not None
        cells, indices = self._held.slice(0, rows), self._indices[:rows]
        if len(misfits := indices[np.isin(indices, list(self._body.misfits))]):
            raise self._body.misfits[int(misfits[0])]
        if self._body.footer_rows is None and cells.num_columns > 1:
            for row in footers.named_totals(cells.column(0))[:100].tolist():
                rest = self._record(row)[1:]
                if len(filled(rest)) < len(rest) and all(map(is_number, filled(rest))):
                    raise InputError(
                        f"{self._body.place(int(indices[row]))}: this row could be a total, with "
                        "more rows below it. Remove it. If it is a case, add read: "
                        "{footer_rows: 0}."
                    )
        self._held, self._indices = self._held.slice(rows), self._indices[rows:]
        self.cases += rows
        return cells

    def _footer_error(self, row: int, rows: int, cases: int, agrees: bool = False) -> InputError:
        record = self._record(row)
        is_count = footers.says_count(record) and len(filled(record)) == 1
        count = footers.count_in(record) if is_count else cases
        counted = f" It counts {count:,}, below {plural(cases, 'case')}." * (count != cases)
        counted += " It holds a mean, a sum or the like of the rows above it." * agrees
        return InputError(
            f"{self._body.place(int(self._indices[row]))}: this row could be a total or a remark."
            f"{counted} Remove it, or say how many such rows end the table, as read: "
            f"{{footer_rows: {rows}}}. If it is a case, add read: {{footer_rows: 0}}."
        )

    def _between_error(self, index: int) -> InputError:
        return InputError(
            f"{self._body.place(index)}: this row could be a total or a remark, above a repeated "
            "header. Remove it. If it is a case, add read: {footer_rows: 0}."
        )
