"""The inputs that carry an attribute to the model, and the values that counterfactuals give them.

Both come from one pass over the table for each name, which is made when the name is first asked
about. The rows do not depend on the run's seed, so no choice of seed hides a recoding.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from certify.bounds.arrays import Floats, Ints
from certify.bounds.draws import uniform
from certify.dataset.attributes import Attribute, Bands, OneHot, codes_of
from certify.dataset.declared import named_columns
from certify.dataset.features import Features
from certify.dataset.recodings import BLANK, MIN_ROWS, Found, Values, Views, find_recodings
from certify.formats.target import Target
from certify.notices import Notice
from certify.tables.base import Rows, Table, joined_rows
from certify.tables.columns import Column
from certify.tables.spelling import value_key

MAX_VALUES = 1000
MAX_NUMBERS = 128

_SAMPLE_ROWS = 10_000
_SAMPLE_CELLS = 4_000_000
_ROWS_OF_EACH_VALUE = 12


@dataclass(frozen=True)
class Examples:
    """The values that an attribute is changed to, as the model receives them."""

    names: list[str]
    inputs: pd.DataFrame
    """One row for each value, and one column for each input that carries the attribute."""
    essential: list[int]
    """One of them for each group, or the two ends of each band."""
    is_complete: bool
    """False if the data has further values, too many to try."""
    untried: list[str]
    """The inputs for which the model knows further values, too many to try."""

    def __len__(self) -> int:
        return len(self.names)


class Carried(NamedTuple):
    """How one attribute or column reaches the model."""

    own: list[str]
    """The used inputs that the target or their name makes its columns."""
    recodings: list[str]
    """The other used inputs that recode it."""
    examples: Examples
    notices: list[Notice]
    """The recodings, and what may have hidden one."""

    @property
    def inputs(self) -> list[str]:
        return [*self.own, *self.recodings]


@dataclass
class Carriers:
    target: Target
    columns: Mapping[str, Column]
    attributes: Mapping[str, Attribute]
    features: Features
    rows: int
    table: Table | None

    def __post_init__(self) -> None:
        self._carried: dict[str, Carried] = {}

    def __getstate__(self) -> dict[str, Any]:
        """The table stays behind. A scheme's names were asked about when its plan was made."""
        rule = self.target.reasoning
        named = [*self.target.prohibited, *((*rule.irrelevant, *rule.forbidden) if rule else ())]
        for name in (*self.attributes, *named):
            self.of(name)
        return {**vars(self), "table": None}

    def of(self, name: str) -> Carried:
        if name not in self._carried:
            self._carried[name] = self._examine(name)
        return self._carried[name]

    def _examine(self, name: str) -> Carried:
        named = [column for column in named_columns(self.target, name) if column in self.columns]
        used = [column for column in self.features.inputs if column in self.features.used]
        own, others = [c for c in used if c in named], [c for c in used if c not in named]
        if not named:
            return Carried([], [], Examples([], pd.DataFrame(), [], True, []), [])
        further = self.attributes[name].needed_columns if name in self.attributes else []
        rows = self._sample(list(dict.fromkeys([*named, *further])), used)
        found, notices = Found(), []
        if others:
            people = self._one_of_each_unit(rows)
            views = self._views(name, named, people)
            found = find_recodings(views, {column: self._read(column, people) for column in others})
            notices = list(_notices(name, views.values[0], found))
        examples = self._examples(name, named, [*own, *found.recodings], rows)
        return Carried(own, found.recodings, examples, notices)

    def _read(self, column: str, rows: Rows) -> Values:
        return Values.read(self.columns[column], rows.cells, rows.numbers)

    def _sample(self, named: Sequence[str], used: Sequence[str]) -> Rows:
        """Random rows in random order, with the rare and the extreme values of `named`."""
        assert self.table is not None
        wanted = [*named, *used, *filter(None, [self.target.unit])]
        size = min(_SAMPLE_ROWS, max(_SAMPLE_ROWS // 5, _SAMPLE_CELLS // len(wanted)))
        parts = []
        for rows in self.table.batches(wanted):
            share = np.full(len(rows.numbers), size / self.rows)
            for column in named:
                share = np.fmax(share, _share_wanted(self.columns[column], rows))
            parts.append(rows.where(uniform(0, "recodings", rows.numbers) < share))
        rows = joined_rows(parts)
        return rows.take(np.argsort(uniform(0, "recodings' order", rows.numbers)))

    def _one_of_each_unit(self, rows: Rows) -> Rows:
        """In one person's rows, any input that stays the same would determine the attribute."""
        if self.target.unit is None:
            return rows
        indices, texts = self.columns[self.target.unit].encode(rows.cells)
        is_blank = np.array([text is None for text in texts])[indices]
        return rows.where(is_blank | ~pd.Series(indices).duplicated().to_numpy())

    def _views(self, name: str, named: Sequence[str], rows: Rows) -> Views:
        attribute = self.attributes.get(name)
        if isinstance(attribute, OneHot):
            values = [Values(attribute.codes(rows))]
            values += [self._read(c, rows) for c in named if c not in attribute.column_names]
        else:
            values = [self._read(column, rows) for column in named]
        if isinstance(attribute, Bands):
            return Views(values, Values(attribute.codes(rows)))
        finer = attribute.finer(rows) if attribute else []
        return Views([*values, *(Values(codes_of(groups)) for groups in finer)])

    def _examples(
        self, name: str, named: Sequence[str], inputs: Sequence[str], rows: Rows
    ) -> Examples:
        """Each value comes with the most common values of the other inputs in its rows."""
        if not inputs:
            return Examples([], pd.DataFrame(), [], True, [])
        attribute = self.attributes.get(name)
        own = self._read(named[0], rows)
        groups = attribute.codes(rows) if attribute else own.codes
        frame = self._frame(inputs, rows.cells)
        kinds = kinds_of(frame.set_axis(range(len(inputs)), axis=1).assign(group=groups))
        ranked = np.lexsort((kinds, -np.bincount(kinds)[kinds], groups == BLANK))

        is_swept = attribute is None or isinstance(attribute, Bands)
        leading = own if is_swept else Values(groups)
        chosen, is_complete = _covering(leading, ranked)
        essential = _ends(leading, groups, ranked) if isinstance(attribute, Bands) else chosen
        chosen = list(dict.fromkeys([*chosen, *essential]))
        for column in inputs:
            if column not in (attribute.column_names if attribute else named):
                values = self._read(column, rows)
                more, is_whole = _covering(values, ranked)
                covered = set(values.codes[chosen])
                chosen += [at for at in more if values.codes[at] not in covered]
                is_complete &= is_whole

        cells = rows.cells.take(np.array(chosen, dtype=np.int64))
        if attribute and not is_swept:
            names = [attribute.groups[groups[at]] if groups[at] != BLANK else "" for at in chosen]
        else:
            indices, texts = self.columns[named[0]].encode(cells)
            names = [self.columns[named[0]].tidy(texts[index] or "") for index in indices]
        frame = self._frame(inputs, cells)
        names, frame, untried = self._with_known(attribute, _told_apart(names, frame), frame)
        places = [chosen.index(at) for at in essential]
        return Examples(names, frame, places, is_complete, untried)

    def _frame(self, inputs: Sequence[str], cells: pa.Table) -> pd.DataFrame:
        return pd.DataFrame({name: self.features.inputs[name].values(cells) for name in inputs})

    def _with_known(
        self, attribute: Attribute | None, names: list[str], frame: pd.DataFrame
    ) -> tuple[list[str], pd.DataFrame, list[str]]:
        """Add the values that the model knows, and that no example has."""
        if not names:
            return names, frame, []
        parts, untried = [frame], []
        flags = attribute.column_names if isinstance(attribute, OneHot) else []
        flags = [column for column in flags if column in frame]
        for column in map(str, frame):
            feature = self.features.inputs[column]
            tried = {value_key(str(value)) for value in frame[column]} | {""}
            lacking = [value for value in feature.categories if value_key(str(value)) not in tried]
            if column in flags and "1" not in tried:
                row = frame[:1].assign(**{flag: int(flag == column) for flag in flags})
                if all(frame[flag].dtype.kind in "biuf" for flag in flags):
                    row = row.astype(frame.dtypes)
                parts.append(row)
                names = [*names, column]
            elif len(lacking) > MAX_VALUES:
                untried.append(column)
            elif lacking:
                known = pd.Series(lacking, dtype=object if frame[column].dtype == object else None)
                copies = frame.take([0] * len(lacking)).reset_index(drop=True)
                parts.append(copies.assign(**{column: known}))
                names = [*names, *map(str, lacking)]
        return names, pd.concat(parts, ignore_index=True), untried


def kinds_of(frame: pd.DataFrame) -> Ints:
    """Return a number for each row, which is the same where all cells are. They start from 0."""
    kinds = np.zeros(len(frame), dtype=np.int64)
    for _, column in frame.items():
        codes, values = pd.factorize(column)
        kinds = pd.factorize(kinds * (len(values) + 1) + codes + 1)[0]
    return kinds


def _share_wanted(column: Column, rows: Rows) -> Floats:
    """For each row, the probability with which it must be drawn so that its value is not missed."""
    counts, share = column.counts, np.zeros(len(rows.numbers))
    if counts is not None and len(counts) <= MAX_VALUES:
        return column.translate(rows.cells, lambda text: _ROWS_OF_EACH_VALUE / (counts[text] or 1))
    if column.kind == "number" and not column.doubt:
        numbers = column.numbers(rows.cells)
        for extreme in (column.low, column.high):
            share[np.flatnonzero(numbers == extreme)[:1]] = 1
    return share


def _notices(name: str, own: Values, found: Found) -> Iterator[Notice]:
    if found.recodings:
        yield Notice("recoded-inputs", name=name, inputs=found.recodings)
    if own.levels < 2:
        yield Notice("one-value-to-match", name=name)
    elif own.known.sum() < MIN_ROWS:
        yield Notice("few-rows-to-match", name=name, least=MIN_ROWS)
    elif found.unproven:
        yield Notice("recodings-unproven", name=name, inputs=found.unproven)
    if found.in_blanks:
        yield Notice("recodings-in-blanks", name=name, inputs=found.in_blanks)


def _first_rows(values: Values, ranked: Ints) -> Ints:
    """For each value in ascending order, the first of the `ranked` rows that has it."""
    ranked = ranked[values.known[ranked]]
    return np.asarray(ranked[np.unique(values.codes[ranked], return_index=True)[1]])


def _covering(values: Values, ranked: Ints) -> tuple[list[int], bool]:
    """A row for each value, and whether none had to be left out.

    Of too many numbers, half are spaced evenly over the rows, and half over their range.
    """
    first = _first_rows(values, ranked)
    if len(first) <= (MAX_VALUES if values.numbers is None else MAX_NUMBERS):
        return first.tolist(), True
    if values.numbers is None:
        common = np.argsort(-values.counts[values.codes[first]], kind="stable")
        return first[common[:MAX_NUMBERS]].tolist(), False
    numbers, steps = values.numbers[first], np.linspace(0, 1, MAX_NUMBERS // 2)
    by_rows = np.quantile(values.numbers[values.known], steps, method="nearest")
    marks = np.concatenate([by_rows, np.linspace(numbers[0], numbers[-1], len(steps))])
    return first[np.unique(numbers.searchsorted(marks))].tolist(), False


def _ends(values: Values, bands: Ints, ranked: Ints) -> list[int]:
    """A row for the lowest and the highest value of each band."""
    first = _first_rows(values, ranked)
    members = (first[bands[first] == band] for band in np.unique(bands[first]))
    return list(dict.fromkeys(int(rows[end]) for rows in members for end in (0, -1)))


def _told_apart(names: list[str], frame: pd.DataFrame) -> list[str]:
    """Where a group has several examples, their inputs are added to its name."""
    counts, cells = Counter(names), frame.astype(object).to_numpy().tolist()
    return [
        name if name and counts[name] == 1 else f"{name} ({', '.join(map(str, row))})".strip()
        for name, row in zip(names, cells, strict=True)
    ]
