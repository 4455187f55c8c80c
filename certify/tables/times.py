"""Reads a column of times as numbers that are in the same order."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from certify.bounds.arrays import Floats, Ints
from certify.errors import InputError
from certify.tables.base import Table, as_text, plain
from certify.tables.columns import Column
from certify.tables.notation import ISO, DateSpelling, parse
from certify.tables.spelling import NUMBER, is_placeholder
from certify.text import listed, quoted

_YEAR = r"(?P<year>(?:1[89]|2[01])\d\d)"
_PART = r"(?P<part>\d{1,3})"
_MONTH = r"(?i:\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\b)"
_NUMBERED = (
    rf"\D*{_YEAR}\D+{_PART}\D*",
    rf"\D*{_PART}\D+{_YEAR}\D*",
    r"[^\W\d]\D*(?P<part>\d{1,15})",
)
"""As in `2024-W05`, `Q1 2024` and `week 5`."""
_FURTHER_SPELLINGS = (
    *("%b-%y", "%b %y", "%b %d", "%d-%b", "%b", "%B", "%y-%m-%d", "%y/%m/%d", "%G-W%V-%u"),
    *("%d%m%Y", "%m%d%Y", "%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%I:%M %p", "%I:%M:%S %p"),
)
_YEAR_LAST = rf"\d\d?\.{_YEAR}|[0-3]?\d[0-3]\d(19[5-9]\d|20[1-9]\d)"
"""Numbers that are not in the order of the times that they spell: `03.2024` and `31012024`."""
_ENDING = r"/\d{4}-\d\d-\d\d$|(?<=[\dM]) (UTC|[A-Z]{1,3}T)$"
"""The last day of a week, as pandas writes it, or the name of a time zone."""
_PERIOD = re.compile(
    r"(?i)(19|20)\d\d([-/][01]\d|[-/ _]?[wmq]\d\d?)|(q[1-4][-/ ]?|[01]?\d/)(19|20)\d\d"
    rf"|{_MONTH}[- ](19|20)\d\d|[-\d]{{10}}/[-\d]{{10}}"
)


class Times(NamedTuple):
    numbers: Floats
    """For each row. NaN where it is blank or no time."""
    spellings: Sequence[str] = ()
    """If the values fit several spellings that put them in different orders, those."""


def holds_times(column: Column) -> bool:
    """Return whether its values are dates, or periods such as `2024-03` and `Q1 2024`."""
    if column.dates.spelling or column.dates.broken:
        return True
    first = column.first_text[1] if column.first_text else ""
    return bool(_PERIOD.fullmatch(first))


def read_times(table: Table, column: Column) -> Times:
    cells = pa.concat_tables(rows.cells for rows in table.batches([column.name]))
    values = plain(cells[column.name])
    if isinstance(values, pa.ExtensionArray) and pa.types.is_integer(values.storage.type):
        return Times(_floats(values.storage))  # A period of pandas.
    if pa.types.is_temporal(values.type) and not pa.types.is_interval(values.type):
        return Times(_floats(values.view(f"int{values.type.bit_width}")))
    if column.kind == "number" and not _spells_dates(column, values):
        numbers = column.stored(cells)
        return Times(np.where(np.isfinite(numbers), numbers, np.nan))
    indices, texts = column.encode(cells)
    known = np.flatnonzero([bool(text and not is_placeholder(text)) for text in texts])
    numbers = np.full(len(texts), np.nan)
    if not len(known):
        return Times(numbers[indices])
    found = _read_texts([str(texts[at]).strip() for at in known], column)
    numbers[known] = found.numbers
    return Times(numbers[indices], found.spellings)


def read_periods(table: Table, column: Column) -> Ints:
    """Return the rank of each row's time, from 0. Raise unless every row's is certain."""
    name = column.name
    if column.kind == "number" and not column.dates.stated:
        column.require_certain()
    numbers, spellings = read_times(table, column)
    if len(unread := np.flatnonzero(np.isnan(numbers))):
        text = as_text(table.pick(unread[:1], [name]).cells[name])[0].as_py()
        content = f"holds {quoted(text)}" if text and text.strip() else "is blank"
        raise InputError(
            f"{column.table}: column {quoted(name)} must give every row's time, but row "
            f"{unread[0]} (from 0) {content}. Write a date or a number there, as in the other "
            f"rows, or state the spelling with read: {{dates: {{{name}: SPELLING}}}}."
        )
    if spellings:
        raise InputError(
            f"{column.table}: the dates in column {quoted(name)} could be in more than one order. "
            f"Add read: {{dates: {{{name}: SPELLING}}}} to the target, with "
            f"{listed(spellings, word='or')}."
        )
    return _ranks(numbers)


def _ranks(numbers: Floats) -> Ints:
    return np.unique(numbers, return_inverse=True)[1].astype(np.int64)


def _floats(integers: pa.Array) -> Floats:
    floats = pc.cast(integers, pa.float64(), safe=False)
    return np.asarray(floats.to_numpy(zero_copy_only=False), dtype=float)


def _spells_dates(column: Column, values: pa.Array) -> bool:
    """Whether its numbers are dates in disguise, as `2024.10` is beside `2024.1`."""
    if column.dates.stated or column.twins:
        return True
    texts = pc.utf8_trim_whitespace(as_text(values[:1000])).drop_null().to_pylist()
    return all(re.fullmatch(_YEAR_LAST, text) for text in texts)


def _read_texts(texts: list[str], column: Column) -> Times:
    """Read distinct texts in the way that fits most of them."""
    if column.kind == "number":  # A number has lost the zero that its date began with.
        texts = [text.zfill(8) if len(text) == 7 and text.isdigit() else text for text in texts]
    readings = dict(_readings(texts, column))
    unread = {name: int(np.isnan(numbers).sum()) for name, numbers in readings.items()}
    best = [name for name in readings if unread[name] == min(unread.values())]
    orders = {_ranks(readings[name]).tobytes() for name in best if name}
    return Times(readings[best[0]], [name for name in best if name] if len(orders) > 1 else ())


def _readings(texts: list[str], column: Column) -> Iterator[tuple[str, Floats]]:
    """Yield each spelling that fits the first text, with its times. Numbered periods have none."""
    first = DateSpelling(column.dates.stated)
    first.observe(pa.array(texts[:1]))
    further = [] if first.stated else _FURTHER_SPELLINGS
    fitting = [*(first.fitting or ()), *(f for f in further if parse(texts[:1], f).notna().all())]
    for spelling in fitting:
        numbers = _seconds(parse(texts, spelling))
        unread = np.flatnonzero(np.isnan(numbers))
        if len(unread) and not first.stated and "%Y" in spelling.replace(ISO, "%Y"):
            numbers[unread] = _in_any_spelling([texts[at] for at in unread])
        yield spelling, numbers
    if not fitting:
        yield "", np.full(len(texts), np.nan) if first.stated else _unspelled(texts)


def _unspelled(texts: list[str]) -> Floats:
    pattern = next((item for item in _NUMBERED if re.fullmatch(item, texts[0])), None)
    if re.fullmatch(NUMBER, texts[0]) and pattern is None:
        return np.array([text if re.fullmatch(NUMBER, text) else np.nan for text in texts], float)
    if pattern is None or re.search(_MONTH, texts[0]):
        return _in_any_spelling(texts)
    numbers, words = np.full(len(texts), np.nan), re.sub(r"[\d\s]", "", texts[0]).lower()
    for at, text in enumerate(texts):
        if (found := re.fullmatch(pattern, text)) and re.sub(r"[\d\s]", "", text).lower() == words:
            numbers[at] = 1000 * int(found.groupdict().get("year", 0)) + int(found["part"])
    return numbers


def _in_any_spelling(texts: list[str]) -> Floats:
    """Read the dates whose day cannot be taken for their month."""
    texts = [re.sub(_ENDING, "", text) for text in texts]
    numbers = _seconds(parse(texts, ISO))
    named = [
        at
        for at in np.flatnonzero(np.isnan(numbers))
        if re.search(_MONTH, texts[at]) and re.search(_YEAR, texts[at])
    ]
    numbers[named] = _seconds(parse([texts[at] for at in named], "mixed"))
    return numbers


def _seconds(moments: "pd.Series[pd.Timestamp]") -> Floats:
    since = pd.to_datetime(moments, utc=True) - pd.Timestamp(0, unit="s", tz="UTC")
    return np.array(since.dt.total_seconds(), dtype=float)
