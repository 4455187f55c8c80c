"""Protected attributes: the group of each row, and a real value to stand for each group."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from itertools import pairwise

import numpy as np
import pyarrow as pa

from certify.errors import InputError, SettingError
from certify.formats.target import Protected
from certify.inputs.columns import Column
from certify.inputs.spelling import group_key, merge_note, merge_spellings, natural, plain_number
from certify.inputs.tables import Rows, Table
from certify.stats.arrays import Ints
from certify.text import listed, quoted

MOST_GROUPS = 1000
UNKNOWN = -1

_MEDIAN_OF = 10_001


class Attribute(ABC):
    def __init__(self, name: str, columns: list[Column], groups: list[str]) -> None:
        self.name = name
        self.columns = columns
        self.groups = groups

    @property
    def column_names(self) -> list[str]:
        return [column.name for column in self.columns]

    @abstractmethod
    def codes(self, rows: Rows) -> Ints:
        """Each row's index into `groups`, or `UNKNOWN`."""

    @abstractmethod
    def _typical_rows(self, table: Table) -> list[int]: ...

    def examples(self, table: Table) -> Rows:
        """One row for each group that occurs. Its cells are what a counterfactual is given."""
        return table.pick(np.array(self._typical_rows(table), dtype=np.int64), self.column_names)

    def names(self, rows: Rows) -> pa.DictionaryArray:
        codes = self.codes(rows)
        indices = pa.array(codes.astype(np.int32), mask=codes == UNKNOWN)
        return pa.DictionaryArray.from_arrays(indices, pa.array(self.groups, pa.string()))

    def finer(self, rows: Rows) -> list[pa.DictionaryArray]:
        """Each row's group in each finer division that the target's bands or replacements merge."""
        return []


class Categories(Attribute):
    """One group for each value. Only a blank is unknown: `NA` and `None` are groups."""

    def __init__(self, name: str, column: Column, notes: list[str]) -> None:
        merged = merge_spellings(column.counts or {}, lambda text: group_key(column.tidy(text)))
        merged.sort(key=lambda spellings: natural(column.tidy(spellings[0])))
        super().__init__(name, [column], [column.tidy(spellings[0]) for spellings in merged])
        self._usual = {spellings[0] for spellings in merged}
        self._index = {group_key(group): index for index, group in enumerate(self.groups)}
        for spellings, group in zip(merged, self.groups, strict=True):
            if len(spellings) > 1:
                notes.append(merge_note(column.name, spellings, group))

    def _code(self, text: str) -> int:
        return self._index[group_key(self.columns[0].tidy(text))]

    def codes(self, rows: Rows) -> Ints:
        codes = self.columns[0].translate(rows.cells, self._code)
        return np.nan_to_num(codes, nan=UNKNOWN).astype(np.int64)

    def _typical_rows(self, table: Table) -> list[int]:
        first: dict[str, int] = {}
        for rows in table.batches(self.column_names):
            indices, texts = self.columns[0].encode(rows.cells)
            for index, position in zip(*np.unique(indices, return_index=True), strict=True):
                if texts[index] in self._usual:
                    first.setdefault(str(texts[index]), int(rows.numbers[position]))
            if len(first) == len(self._usual):
                break
        return list(first.values())


class Bands(Attribute):
    """Ranges of a number. The median of its first rows stands for a band."""

    def __init__(self, name: str, column: Column, cuts: list[float]) -> None:
        column.require_numbers("to be cut into bands")
        edges = [plain_number(repr(cut)) for cut in cuts]
        between = [f"{low} to under {high}" for low, high in pairwise(edges)]
        super().__init__(name, [column], [f"under {edges[0]}", *between, f"{edges[-1]} and over"])
        self._cuts = cuts

    def codes(self, rows: Rows) -> Ints:
        numbers = self.columns[0].numbers(rows.cells)
        return np.where(np.isnan(numbers), UNKNOWN, np.digitize(numbers, self._cuts))

    def _typical_rows(self, table: Table) -> list[int]:
        members: list[list[tuple[float, int]]] = [[] for _ in self.groups]
        for rows in table.batches(self.column_names):
            codes, numbers = self.codes(rows), self.columns[0].numbers(rows.cells)
            for code, held in enumerate(members):
                more = np.flatnonzero(codes == code)[: _MEDIAN_OF - len(held)]
                held.extend(zip(numbers[more].tolist(), rows.numbers[more].tolist(), strict=True))
        return [sorted(held)[len(held) // 2][1] for held in members if held]


class OneHot(Attribute):
    """One column for each group. All zeros is the group whose column was dropped."""

    def __init__(self, name: str, columns: list[Column]) -> None:
        for column in columns:
            column.require_numbers("0 and 1 to be part of one_hot")
        super().__init__(name, columns, [*(column.name for column in columns), f"other {name}"])

    def _flags(self, rows: Rows) -> np.ndarray:
        return np.column_stack([column.numbers(rows.cells) for column in self.columns])

    def codes(self, rows: Rows) -> Ints:
        cells = self._flags(rows)
        flags = np.nan_to_num(cells)
        wrong = ~np.isin(flags, (0, 1)).all(axis=1) | (flags.sum(axis=1) > 1)
        if wrong.any():
            raise InputError(
                f"{self.columns[0].table}: in row {rows.numbers[wrong][0]} (from 0), the one_hot "
                f"columns {listed(self.column_names)} must hold at most one 1, and otherwise 0. "
                "Correct "
                "the row, or list columns that do not belong together as separate attributes."
            )
        unset = np.where(np.isnan(cells).any(axis=1), UNKNOWN, len(self.columns))
        return np.where(flags.any(axis=1), flags.argmax(axis=1), unset)

    def _typical_rows(self, table: Table) -> list[int]:
        first: dict[int, int] = {}
        for rows in table.batches(self.column_names):
            rows = rows.where(~np.isnan(self._flags(rows)).any(axis=1))
            for code, position in zip(*np.unique(self.codes(rows), return_index=True), strict=True):
                first.setdefault(int(code), int(rows.numbers[position]))
        return list(first.values())


def bind_attribute(
    protected: Protected, index: int, table: Table, columns: Mapping[str, Column], notes: list[str]
) -> Attribute:
    for name in protected.columns:
        table.require(name, "protected", index)
    held = [columns[name] for name in protected.columns]
    if protected.one_hot:
        return OneHot(protected.attribute, held)
    if protected.cuts:
        return Bands(protected.attribute, held[0], protected.cuts)
    if held[0].counts is None or len(held[0].counts) > MOST_GROUPS:
        raise SettingError(
            f"Column {quoted(held[0].name)} has more than {MOST_GROUPS:,} values, too many for "
            f"groups. Cut a number into bands, as {{column: {held[0].name}, cuts: [40]}}.",
            "protected",
            index,
        )
    return Categories(protected.attribute, held[0], notes)
