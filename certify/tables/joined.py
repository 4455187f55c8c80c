"""A table with further columns from a second one. It has the first one's rows, in their order.

The second table is held in memory, and the first is still read in batches.
"""

import copy
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from certify.bounds.arrays import Hashes, Ints, Mask
from certify.errors import SettingError
from certify.formats.target import JOIN, Join
from certify.formats.target_settings import Reading
from certify.notices import Notice
from certify.tables.base import Rows, Table, as_text, joined_rows, plain
from certify.tables.keys import match
from certify.tables.spelling import MARKERS, loose_key, name_key
from certify.text import quoted

READ_UNDER_JOIN = "For the joined table, read goes under join."

_BLANK = pa.array(["", *sorted(MARKERS)])


def _texts(cells: pa.Array | pa.ChunkedArray) -> pa.Array:
    texts = pc.utf8_trim_whitespace(as_text(cells))
    return pc.if_else(pc.is_in(texts, _BLANK), None, texts)


def _has_value(cells: pa.Array | pa.ChunkedArray) -> Mask:
    return np.asarray(_texts(cells).is_valid().to_numpy(zero_copy_only=False))


def _differ(first: pa.ChunkedArray, second: pa.ChunkedArray) -> Mask:
    """Where two cells hold different values, in whichever spelling. A blank is one value."""
    one, other = (_texts(cells).fill_null("") for cells in (first, second))
    differ = np.array(pc.not_equal(one, other).to_numpy(zero_copy_only=False))
    keys = []
    for texts in (one.filter(differ), other.filter(differ)):
        encoded = texts.dictionary_encode()
        loose = np.array(list(map(loose_key, encoded.dictionary.to_pylist())), dtype=object)
        keys.append(loose[encoded.indices.to_numpy()])
    differ[differ] = keys[0] != keys[1]
    return differ


def _decimal_marks(cells: pa.ChunkedArray) -> set[str]:
    texts = _texts(cells)
    found = {mark: pc.match_substring_regex(texts, f"^[-+]?[0-9]*[{mark}][0-9]+$") for mark in ".,"}
    return {mark for mark, has_it in found.items() if pc.any(has_it).as_py()}


def _rows(places: Ints) -> pa.Array:
    return pa.array(places, mask=places < 0)


def _column(table: Table, name: str, *keys: str | int) -> str:
    """Return the column of this name, which keeps its spelling, since a model may want another."""
    if (found := table.find(name)) is None:
        table.require(name, *keys)
    return found or name


class JoinedTable(Table):
    """A row with no partner has blanks in the added columns.

    Of a column that both tables have, the first one's values are used. The second fills its blanks
    if the column is among those `named`.
    """

    def __init__(self, first: Table, second: Table, join: Join, named: Iterable[str]) -> None:
        self.first, self.second = first, second
        keys = [
            (_column(first, own, JOIN, "on"), _column(second, theirs, JOIN, "on"))
            for own, theirs in join.keys.items()
        ]
        self.keys = [own for own, _ in keys]
        wanted = [
            _column(second, name, JOIN, "columns", at) for at, name in enumerate(join.columns)
        ]
        in_key = {name_key(name) for pair in keys for name in pair}
        taken = [name for name in wanted or second.columns if name_key(name) not in in_key]
        if not taken:
            raise SettingError(f"{second.name} adds no column to its key. Add some.", JOIN, "data")
        own = {name_key(name): name for name in first.columns}
        added = [name for name in taken if name_key(name) not in own]
        super().__init__(first.name, [*first.columns, *added])
        self.kind, self.typed = first.kind, first.typed
        self.sha256, self.files = first.sha256, first.files
        self.unmatched = [item for item in first.unmatched if second.find(item[1]) is None]
        for table, names in ((first, self.keys), (second, list(dict(keys).values()))):
            table.notes_about(names)  # It raises if one of these columns is unfit for use.

        self._matches = match(first, second, keys, exact=join.exact)
        self._asked = set(map(name_key, wanted))
        self._added = {name_key(name): name for name in added}
        self._filled: dict[str, str] = {}
        """The first table's columns whose blanks are filled, with their names in the second."""
        self._wholly_filled: set[str] = set()
        self._faults: dict[str, SettingError] = {}
        """Why a column must not be used, by its `name_key`."""
        self._told = {"first": 0, "second": 0}
        self._taken, self._held = taken, self._read_second(taken)
        self._forms = self._value_labels()
        self._note_rows()
        both = {own[name_key(name)]: name for name in taken if name not in added}
        self._compare(both, set(map(name_key, named)) | self._asked)
        self._collect_notes()

    @property
    def reading(self) -> Reading | None:  # type: ignore[override]
        return self.first.reading

    @property
    def stated(self) -> Reading:
        return self.first.stated

    def record(self, **choices: object) -> None:
        self.first.record(**choices)

    @property
    def unmatched_rows(self) -> Mask:
        return self._matches.partners < 0

    def key_ids(self) -> tuple[Hashes, Mask]:
        """Return a number for each row's key, and whether it has one."""
        ids = (self._matches.partners + 1).astype(np.uint64)
        ids[self.unmatched_rows] = self._matches.unmatched_keys
        return ids, ids != 0

    def adds(self, column: str) -> bool:
        """Return whether only the second table has this column."""
        return name_key(column) in self._added

    def fills(self, column: str) -> bool:
        """Return whether the second table fills blanks in this column of the first."""
        return name_key(column) in map(name_key, self._filled)

    def is_asked_for(self, column: str) -> bool:
        return name_key(column) in self._asked

    def origin(self, column: str) -> Table:
        is_theirs = self.adds(column) or name_key(column) in self._wholly_filled
        return self.second if is_theirs else self

    def changes(self, column: str) -> Mapping[str, str | None]:
        source = self._sources[column]
        if self.origin(column) is self:
            return self.first.changes(source)
        return self.second.changes(self._filled.get(source, source))

    def require_unambiguous(self, names: Iterable[str]) -> None:
        used = list(names)
        for name in used:
            if fault := self._faults.get(name_key(name)):
                raise fault
        self.first.require_unambiguous(used)
        self.second.require_unambiguous([name for name in used if self._reads(name)])

    def notes_about(self, used: Iterable[str]) -> list[Notice]:
        names = list(used)
        self.first.notes_about(names)  # These raise if a column is unfit for use.
        self.second.notes_about(filter(self._reads, names))
        self._collect_notes()
        return list(dict.fromkeys(super().notes_about([*names, *self.keys])))

    def _reads(self, column: str) -> bool:
        return self.adds(column) or self.fills(column)

    def _collect_notes(self) -> None:
        """The two tables add to their notes as they are read."""
        self.notes += self.first.notes[self._told["first"] :]
        self.notes += [Notice.of(n).about(JOIN) for n in self.second.notes[self._told["second"] :]]
        self._told = {"first": len(self.first.notes), "second": len(self.second.notes)}

    def _value_labels(self) -> object:
        return self.second.reading and self.second.reading.value_labels

    def _read_second(self, columns: list[str]) -> Rows:
        """Return its rows, with a blank wherever those that share a key in use contradict."""
        rows, firsts = joined_rows(list(self.second.batches(columns))), self._matches.firsts
        repeats = np.flatnonzero((firsts >= 0) & (firsts != np.arange(len(firsts))))
        repeats = repeats[np.isin(firsts[repeats], self._matches.partners)]
        cells = rows.cells
        for at, name in enumerate(columns if len(repeats) else ()):
            differing = repeats[
                _differ(cells[name].take(repeats), cells[name].take(firsts[repeats]))
            ]
            if len(differing):
                kept = np.where(np.isin(rows.numbers, firsts[differing]), -1, rows.numbers)
                cells = cells.set_column(at, name, cells[name].take(_rows(kept)))
                self._faults[name_key(name)] = SettingError(
                    f"In {self.second.name}, rows {firsts[differing[0]]} and {differing[0]} (from "
                    f"0) have the same key, but differ in {quoted(name)}. Keep one row for each "
                    "key, or list more columns under on.",
                    *(JOIN, "on"),
                )
        return rows._replace(cells=cells)

    def _note_rows(self) -> None:
        partners, firsts = self._matches.partners, self._matches.firsts
        if rows := int(self.unmatched_rows.sum()):
            self.notes.append(Notice("join-unmatched", rows=rows))
        if rows := int((~np.isin(firsts, partners) | (firsts < 0)).sum()):
            self.notes.append(Notice("join-unused", rows=rows))
        if rows := int(((firsts >= 0) & (firsts != np.arange(len(firsts)))).sum()):
            self.notes.append(Notice("join-repeats", rows=rows))
        if blanked := [name for name in self._taken if name_key(name) in self._faults]:
            self.notes.append(Notice("join-conflicts", columns=blanked))
        if self._matches.respelled:
            self.notes.append(Notice("join-respelled", rows=self._matches.respelled))

    def _compare(self, both: Mapping[str, str], named: set[str]) -> None:
        """Settle the columns that both tables have."""
        for own, name in both.items():
            if name_key(own) in named:
                self._fill(own, name)
            else:
                self._faults.pop(name_key(own), None)
        if kept := [own for own in both if own not in self._filled]:
            self.notes.append(Notice("join-in-both", columns=kept))

    def _fill(self, own: str, name: str) -> None:
        blanks, has_values, marks = 0, False, set[str]()
        for rows in self.first.batches([own]):
            cells = rows.cells[own]
            theirs = self._held.cells[name].take(_rows(self._matches.partners[rows.numbers]))
            ours, known = _has_value(cells), _has_value(theirs)
            if (differ := ours & known & _differ(cells, theirs)).any():
                row = rows.numbers[differ][0]
                raise self._in_both(own, f"disagree on row {row} (from 0) of the first")
            blanks += int((known & ~ours).sum())
            has_values |= bool(ours.any())
            marks |= _decimal_marks(cells)
        if not blanks:
            return
        if marks and _decimal_marks(self._held.cells[name]) - marks:
            raise self._in_both(own, "write its numbers with different marks")
        self._filled[own] = name
        self._wholly_filled.update([] if has_values else [name_key(own)])
        self.notes.append(Notice("join-filled", column=own, rows=blanks))

    def _in_both(self, column: str, fault: str) -> SettingError:
        return SettingError(
            f"Both {self.first.name} and {self.second.name} have a column {quoted(column)}, and "
            f"they {fault}. Rename or remove the one that is not meant.",
            *(JOIN, "data"),
        )

    def _pieces(self, columns: list[str]) -> Iterator[pa.Table]:
        return (piece.select(columns) for piece in self._cells(columns))

    def _cells(self, columns: list[str], part: tuple[int, int] | None = None) -> Iterator[pa.Table]:
        if part is None and self._forms != self._value_labels():
            self._held, self._forms = self._read_second(self._taken), self._value_labels()
        sources = {name: self._sources[name] for name in columns}
        own = [source for source in sources.values() if not self.adds(source)]
        start = part[0] if part else 0
        for piece in self.first._cells(own or self.keys[:1], part):
            width = len(own) or 1
            partners = _rows(self._matches.partners[start : start + piece.num_rows])
            first = Rows(
                np.arange(start, start := start + piece.num_rows),
                piece.select(range(width)),
                piece.select(range(width, piece.num_columns)),
            )
            pairs = {
                name: self._joined(source, first, partners) for name, source in sources.items()
            }
            made = {name: pair[1] for name, pair in pairs.items() if pair[1] is not None}
            cells = [pair[0] for pair in pairs.values()]
            yield pa.table([*cells, *made.values()], names=[*columns, *made])
        if part is None:
            self._collect_notes()

    def _joined(
        self, source: str, first: Rows, partners: pa.Array
    ) -> tuple[pa.Array, pa.Array | None]:
        """Return a column's cells, and which replacement was made in each."""
        if source not in self._filled and not self.adds(source):
            return first.cells[source], _replaced(first, source)
        name = self._filled.get(source, source)
        theirs, changes = self._held.cells[name].take(partners), _replaced(self._held, name)
        if not self.second.typed:
            theirs = theirs.fill_null("")
        if self.origin(source) is not self:
            return theirs, None if changes is None else changes.take(partners)
        ours = plain(first.cells[source])
        theirs, is_kept = plain(theirs), _has_value(ours) | ~_has_value(theirs)
        if ours.type != theirs.type:
            ours, theirs = as_text(ours), as_text(theirs)
        made = _replaced(first, source)
        if made is not None and changes is not None:
            is_same = list(self.first.changes(source)) == list(self.second.changes(name))
            made = pc.if_else(is_kept, made, changes.take(partners) if is_same else None)
        return pc.if_else(is_kept, ours, theirs), made

    def shared(self) -> tuple[Table, dict[Path, str]] | None:
        """The second table's cells travel with the copy, so no worker needs its file."""
        if (shared := self.first.shared()) is None:
            return None
        replica = copy.copy(self)
        replica.first, replica.second = shared[0], _Described(self.second, self._taken)
        replica._faults = {}
        return replica, shared[1]


def _replaced(rows: Rows, column: str) -> pa.ChunkedArray | None:
    made = rows.replaced
    return made[column] if made is not None and column in made.column_names else None


class _Described(Table):
    """How a table was read, without its rows."""

    def __init__(self, table: Table, columns: list[str]) -> None:
        super().__init__(table.name, columns)
        self.typed, self._changes = table.typed, {name: table.changes(name) for name in columns}

    def _pieces(self, columns: list[str]) -> Iterator[pa.Table]:
        return iter(())
