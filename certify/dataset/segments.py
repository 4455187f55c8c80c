"""The segment of each row, for a requirement that must hold `within` each site, job or period."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from certify.bounds.arrays import Floats, Ints
from certify.dataset.attributes import Attribute, Categories, codes_of
from certify.dataset.binding import Dataset
from certify.errors import DoesNotFit
from certify.formats.segments import MAX_SEGMENTS, Division, Period
from certify.notices import Notice
from certify.tables.base import Rows, Table, as_text
from certify.tables.columns import Column
from certify.tables.notation import ISO, parse
from certify.tables.spelling import is_placeholder
from certify.text import closest

Reader = Callable[[Rows], list[pa.DictionaryArray]]
"""Returns each row's value, and then its value in each finer division that the target merges."""

_PERIODS: dict[Period, str] = {
    "year": "{0.year}",
    "quarter": "{0.year}-Q{0.quarter}",
    "month": "{0.year}-{0.month:02}",
}


@dataclass(frozen=True, eq=False)
class Segments:
    """It covers the whole table, so that a segment stays even if none of its rows is scored."""

    values: dict[str, list[pa.DictionaryArray]]
    """For each name under `within`, what a `Reader` gives."""
    index: Ints
    """Each row's combination of values, from 0. A blank counts as a value."""
    columns: list[str]
    notes: list[Notice]

    def thresholds(self, rows: Ints, draws: Floats, sample: int) -> Floats:
        """Return each segment's highest draw that is among its `sample` lowest, or else 1.

        The rows of a unit share a draw, which counts once.
        """
        pairs = np.unique(self.index[rows] + 1j * draws)
        sizes = np.bincount(pairs.real.astype(int), minlength=self.index.max() + 1)
        last = (np.cumsum(sizes) - sizes + sample - 1).clip(max=len(pairs) - 1)
        return np.where(sizes > sample, pairs.imag[last], 1.0)

    def members(self, rows: Ints) -> list[Ints]:
        """Return for each segment the places of those of these rows that are in it."""
        own = self.index[rows]
        sizes = np.bincount(own, minlength=self.index.max() + 1)
        return np.split(np.argsort(own, kind="stable"), np.cumsum(sizes)[:-1])


def bind_segments(within: Sequence[Division], dataset: Dataset, table: Table) -> Segments:
    """Return the rows' segments. Raise `DoesNotFit` if a column is missing, or gives too many."""
    notes: list[Notice] = []
    bound = {item.name: _reader(item, dataset, table, notes) for item in within}
    columns = list(dict.fromkeys(name for _, names in bound.values() for name in names))
    batches = [[read(rows) for read, _ in bound.values()] for rows in table.batches(columns)]
    values = {
        name: [pa.concat_arrays(parts) for parts in zip(*each, strict=True)]
        for name, each in zip(bound, zip(*batches, strict=True), strict=True)
    }
    index = combinations([own for own, *_ in values.values()])
    is_known = np.logical_and.reduce([codes_of(own) >= 0 for own, *_ in values.values()])
    if np.count_nonzero(np.bincount(index[is_known])) > MAX_SEGMENTS:
        raise DoesNotFit(Notice("too-many-segments", names=list(values), most=MAX_SEGMENTS))
    # Two names of one segment can be judged apart. A pass must then hold with them joined too.
    notes = [note for note in notes if note.code != "groups-may-be-one"]
    return Segments(values, index.astype(np.int32), columns, notes)


def combinations(columns: Sequence[pa.DictionaryArray]) -> Ints:
    """Number the combinations of values that occur, from 0."""
    index = np.zeros(len(columns[0]), dtype=np.int64)
    for values in columns:
        joint = index * (len(values.dictionary) + 1) + codes_of(values)
        index = pc.dictionary_encode(joint).indices.to_numpy().astype(np.int64)
    return index


def _reader(
    item: Division, dataset: Dataset, table: Table, notes: list[Notice]
) -> tuple[Reader, list[str]]:
    """A column of that name comes first, so that a target cannot point the name elsewhere."""
    name, attribute = table.find(item.name), dataset.attributes.get(item.name)
    if attribute and name in (None, *attribute.column_names):
        if not item.period:
            return partial(_groups, attribute), attribute.needed_columns
        name = attribute.column_names[0]
    if name is None:
        if meant := closest(item.name, [*dataset.columns, *dataset.attributes]):
            raise DoesNotFit(Notice("segments-misspelt", name=item.name, meant=meant))
        raise DoesNotFit(Notice("needs-segments", name=item.name))
    column = dataset.columns[name]
    if item.period:
        return partial(_periods, column, item.period), [name]
    if column.counts is None or len(column.counts) > MAX_SEGMENTS:
        raise DoesNotFit(Notice("too-many-segments", names=[item.name], most=MAX_SEGMENTS))
    return partial(_groups, Categories(item.name, column, table, notes)), [name]


def _groups(attribute: Attribute, rows: Rows) -> list[pa.DictionaryArray]:
    return [attribute.names(rows), *attribute.finer(rows)]


def _periods(column: Column, period: Period, rows: Rows) -> list[pa.DictionaryArray]:
    dates, no_dates = column.dates, Notice("segments-need-dates", column=column.name, period=period)
    if dates.fitting and dates.doubt(column.name):
        raise DoesNotFit(
            Notice("segments-need-one-date", column=column.name, spellings=list(dates.fitting))
        )
    if (spelling := dates.stated or dates.spelling) is None:
        raise DoesNotFit(no_dates)
    cells = pc.utf8_trim_whitespace(as_text(rows.cells[column.name]))
    if spelling == ISO:  # The day is the one that is written, whatever the time zone.
        cells = pc.replace_substring_regex(cells, r"^(\d{4}-\d\d-\d\d)[T ].*", r"\1")
    encoded = cells.dictionary_encode()
    texts = encoded.dictionary.to_pylist()
    try:
        moments = parse(texts, spelling)
    except ValueError as error:
        raise DoesNotFit(no_dates) from error
    unread = moments.isna().tolist()
    if any(
        bad and text and not is_placeholder(text) for text, bad in zip(texts, unread, strict=True)
    ):
        raise DoesNotFit(no_dates)
    names = [
        None if bad else _PERIODS[period].format(moment)
        for moment, bad in zip(moments, unread, strict=True)
    ]
    return [pa.array(names, pa.string()).take(encoded.indices).dictionary_encode()]
