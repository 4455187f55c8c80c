"""The `Table`: a source of batches that can be read more than once, and need not fit in memory."""

import copy
import re
from abc import ABC, abstractmethod
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from certify.bounds.arrays import Ints, Mask
from certify.errors import InputError, SettingError
from certify.formats.target_settings import Reading
from certify.notices import Notice
from certify.tables.arrow_types import printed
from certify.tables.files import require_columns, require_rows
from certify.tables.spelling import name_key
from certify.text import listed, quoted, suggestion

BATCH_ROWS = 32_768
COLUMNS_AT_ONCE = 16
"""Work on each column of a wide table reads so many together, which bounds its memory."""

_REPEAT = re.compile(r"(?s)(.*) \(\d+ of \d+\)")


def distinct_names(names: Sequence[str]) -> list[str]:
    """Number the columns that share a name. None keeps it, so none can be used by mistake."""
    while len(counts := Counter(names)) < len(names):
        numbers = {name: count(1) for name in counts}
        names = [
            f"{name} ({next(numbers[name])} of {counts[name]})" if counts[name] > 1 else name
            for name in names
        ]
    return list(names)


def plain(cells: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Return the cells as one array of a basic type, with any dictionary decoded."""
    values = cells
    if isinstance(cells, pa.ChunkedArray):  # Combining would copy even a single chunk.
        values = cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()
    if values.type == pa.string():
        return values
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    if getattr(values.type, "extension_name", None) == "arrow.uuid":
        return pa.array([value and str(value) for value in values.to_pylist()], pa.string())
    if pa.types.is_float16(values.type):
        return values.cast(pa.float32())
    return values.cast(pa.string()) if is_text(values) else values


def is_text(values: pa.Array) -> bool:
    return values.type in (pa.string(), pa.large_string(), pa.string_view())


def as_text(cells: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Return the cells as text. NaN becomes null."""
    values = plain(cells)
    if values.type == pa.string():
        return values
    if pa.types.is_boolean(values.type):
        return pc.if_else(values, "True", "False")
    if pa.types.is_floating(values.type):
        values = pc.if_else(pc.is_nan(values), None, values)
    try:
        return pc.cast(values, pa.string())
    except pa.ArrowException:
        pass
    try:
        return pa.array([None if v is None else str(v) for v in values.to_pylist()], pa.string())
    except (OverflowError, ValueError):  # Python has no such value, as for the year 10,000.
        return pa.array(printed(values), pa.string())


def in_groups(names: Sequence[str]) -> list[Sequence[str]]:
    return [names[at : at + COLUMNS_AT_ONCE] for at in range(0, len(names), COLUMNS_AT_ONCE)]


def all_match(values: pa.Array, pattern: str) -> bool:
    return bool(pc.all(pc.match_substring_regex(values, pattern), min_count=0).as_py())


def trimmed(cells: pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    values = plain(cells)
    return pc.utf8_trim_whitespace(values) if is_text(values) else cells


def positions_in(cells: pa.ChunkedArray, wanted: Iterable[str]) -> pa.Array:
    """Return each cell's index in `wanted`, where `-9` also finds `-9.0` and `true` finds `TRUE`.

    `-9.000` is left alone, since its point may separate thousands.
    """

    def loosely(texts: pa.Array) -> pa.Array:
        texts = pc.replace_substring_regex(texts, r"^(-?[0-9]+)[.,]00?$", r"\1")
        return pc.if_else(
            pc.match_substring_regex(texts, "(?i)^(true|false)$"), pc.utf8_lower(texts), texts
        )

    texts = pc.utf8_trim_whitespace(as_text(cells))
    old = pa.array([text.strip() for text in wanted], pa.string())
    return pc.coalesce(pc.index_in(texts, old), pc.index_in(loosely(texts), loosely(old)))


def replaced(
    cells: pa.ChunkedArray, found: pa.Array, by: Iterable[str | None], typed: bool
) -> pa.Array:
    """Make all replacements at once. A column of numbers stays one if the new values allow it."""
    values = plain(cells)
    new = pa.array([text if typed else text or "" for text in by], pa.string())
    for kind in (values.type, *[pa.float64()] * pa.types.is_integer(values.type)):
        with suppress(pa.ArrowException):
            return pc.if_else(pc.is_valid(found), new.cast(kind).take(found), values.cast(kind))
    return pc.if_else(pc.is_valid(found), new.take(found), as_text(values))


class Rows(NamedTuple):
    """Some of a table's rows, as the file holds them, with their numbers from 0."""

    numbers: Ints
    cells: pa.Table
    replaced: pa.Table | None = None
    """For the columns under `read.replace`: which of their changes was made in each row, if any."""

    def where(self, mask: Mask) -> "Rows":
        if mask.all():
            return self
        replaced = None if self.replaced is None else self.replaced.filter(mask)
        return Rows(self.numbers[mask], self.cells.filter(mask), replaced)

    def take(self, places: Ints) -> "Rows":
        replaced = None if self.replaced is None else self.replaced.take(places)
        return Rows(self.numbers[places], self.cells.take(places), replaced)


def joined_rows(parts: Sequence[Rows]) -> Rows:
    cells = pa.concat_tables([part.cells for part in parts]).combine_chunks()
    changes = [part.replaced for part in parts if part.replaced is not None]
    replaced = pa.concat_tables(changes).combine_chunks() if changes else None
    return Rows(np.concatenate([part.numbers for part in parts]), cells, replaced)


def _rows(start: int, piece: pa.Table, width: int) -> Rows:
    """The columns after the first `width` say which cells were replaced."""
    piece, numbers = piece.combine_chunks(), np.arange(start, start + piece.num_rows)
    if piece.num_columns == width:
        return Rows(numbers, piece)
    return Rows(numbers, piece.select(range(width)), piece.select(range(width, piece.num_columns)))


def _replacement(column: str, old: str, new: str | None, rows: int) -> Notice:
    """Return the notice of a replacement, which lists an assumption if it changed a cell."""
    code = "value-replaced" if new else "value-blanked"
    is_change = rows > 0 and old.strip() != new
    return Notice(f"used-{code}" if is_change else code, column=column, old=old, new=new, rows=rows)


def sliced(pieces: Iterable[pa.Table], start: int, stop: int) -> Iterator[pa.Table]:
    """Yield the rows from `start` to `stop`, counted over all the pieces."""
    at = 0
    for piece in pieces:
        if at + piece.num_rows > start:
            yield piece[max(0, start - at) : stop - at]
        if (at := at + piece.num_rows) >= stop:
            return


class Table(ABC):
    """A reader implements `_pieces`. This base finds columns and evens out the batches.

    The columns' names must differ, which `distinct_names` ensures.
    """

    kind: str
    typed = True
    """False where every cell is text, so that a column's type has to be worked out."""
    reading: Reading | None = None
    """How it was read, with the choices that were told from the file."""
    sha256: str | None = None
    copied_state: tuple[int, ...] | None = None
    """The state of its file, if the rows and `sha256` come from a private copy of all of it."""
    whole: "Table | None" = None
    """The table that this one is a view of, with fewer rows or columns."""
    _stated: Reading | None = None

    def __init__(self, name: str, columns: Sequence[str]) -> None:
        self.name = name
        self.columns = list(columns)
        self.notes: list[Notice] = []
        self.files: dict[str, str] = {}
        self._sources = {column: column for column in columns}
        self._settled: set[str] = set()
        self._changes: dict[str, Mapping[str, str | None]] = {}
        self._uncounted: dict[str, str] = {}
        """The changed columns that have not been read whole, with their names."""
        self._trim = False
        self.unmatched: list[tuple[str, str]] = []
        """The settings under `read` that name a column which the file lacks."""
        require_columns(name, len(columns))

    @abstractmethod
    def _pieces(self, columns: list[str]) -> Iterator[pa.Table]: ...

    @property
    def stated(self) -> Reading:
        """Return the target's settings, or those with which this table's source was read."""
        return self._stated or self.reading or Reading()

    def record(self, **choices: object) -> None:
        """Add choices that were made while reading to `reading`."""
        self.reading = (self.reading or Reading()).model_copy(update=choices)

    def tidy_values(self, stated: Reading) -> None:
        """Apply `trim` and `replace` to all that is read from now on."""
        self._stated, self._trim = stated, stated.trim
        named = ((key, name) for key in ("replace", "dates") for name in getattr(stated, key))
        self.unmatched = [(key, name) for key, name in named if self.find(name) is None]
        for name, changes in stated.replace.items():
            if (column := self.find(name)) and changes:
                if (source := self._sources[column]) in self._changes:
                    raise SettingError(
                        f"The column {quoted(column)} is named twice. Merge the two.",
                        *("read", "replace", name),
                    )
                self._changes[source], self._uncounted[source] = changes, column
        if stated.trim:
            self.notes.append(Notice("texts-trimmed"))
        if stated.trim or stated.replace or stated.dates:
            self.record(trim=stated.trim, replace=stated.replace, dates=stated.dates)

    def origin(self, column: str) -> "Table":
        """Return the table whose format and settings say how a column is written.

        That is this one, unless the column was joined from another.
        """
        if self.whole is None or (found := self.whole.origin(column)) is self.whole:
            return self
        return found

    def changes(self, column: str) -> Mapping[str, str | None]:
        """Return the values that the target replaces in this column."""
        return self._changes.get(self._sources[column], {})

    def require_unambiguous(self, names: Iterable[str]) -> None:  # noqa: B027
        """Raise if some row holds one of these columns twice, or under another spelling."""

    def notes_about(self, used: Iterable[str]) -> list[Notice]:
        """Return the notes, in which only replacements in the `used` columns are assumptions."""
        keys = set(map(name_key, used))
        self.require_unambiguous(sorted(keys))
        return [
            Notice(note.code.removeprefix("used-"), **note.values)
            if note.code.startswith("used-value-") and name_key(note.values["column"]) not in keys
            else note
            for note in map(Notice.of, self.notes)
        ]

    def _cells(self, columns: list[str], part: tuple[int, int] | None = None) -> Iterator[pa.Table]:
        """Yield these columns, followed by one for each that `read.replace` names."""
        sources = [self._sources[name] for name in columns]
        counts: defaultdict[str, Counter[int]] = defaultdict(Counter)
        for piece in self._part(sources, *part) if part else self._pieces(sources):
            cells = list(map(trimmed, piece.columns)) if self._trim else piece.columns
            made = {}
            for index, source in enumerate(sources):
                if changes := self._changes.get(source):
                    found = made[columns[index]] = positions_in(cells[index], changes)
                    cells[index] = replaced(cells[index], found, changes.values(), self.typed)
                    if source in self._uncounted:
                        counts[source].update(found.drop_null().to_pylist())
            yield pa.table([*cells, *made.values()], names=[*columns, *made])
        for source in [source for source in self._uncounted if source in counts and not part]:
            column = self._uncounted.pop(source)
            self.notes += [
                _replacement(column, old, new, counts[source][at])
                for at, (old, new) in enumerate(self._changes[source].items())
            ]

    def batches(self, columns: Sequence[str] = (), size: int = BATCH_ROWS) -> Iterator[Rows]:
        """Yield the rows in batches of `size`, with these columns or else all."""
        names = list(dict.fromkeys(columns or self.columns))
        start = 0
        held = None
        for piece in self._cells(names):
            held = piece if held is None else pa.concat_tables([held, piece])
            require_rows(self.name, start + held.num_rows)
            while held.num_rows >= size:
                yield _rows(start, held.slice(0, size), len(names))
                start, held = start + size, held.slice(size)
        if held is not None and held.num_rows:
            yield _rows(start, held, len(names))
        elif not start:
            raise InputError(f"{self.name}: the table has no rows. Supply the test cases.")

    def for_one_use(self) -> Self:
        """Return a table of the same parsed cells, whose notes and choices stay its own."""
        deque(self._pieces([self._sources[name] for name in self.columns[:1]]), maxlen=0)
        own = copy.copy(self)
        for name, value in vars(self).items():
            if isinstance(value, list | dict | set):
                setattr(own, name, copy.copy(value))
        return own

    def shared(self) -> "tuple[Table, dict[Path, str]] | None":
        """Return a copy that another machine can read parts of, and its files' digests by path.

        Return None if only this process can read it. The table must have been read once.
        """
        return None

    def _part(self, columns: list[str], start: int, stop: int) -> Iterator[pa.Table]:
        """Yield the pieces of these rows alone. A reader that can be `shared` implements this."""
        raise NotImplementedError

    def part(self, columns: Sequence[str], start: int, stop: int) -> Rows:
        """Return the rows from `start` to `stop` of a table that was `shared`."""
        names = list(dict.fromkeys(columns or self.columns))
        return _rows(start, pa.concat_tables(self._cells(names, (start, stop))), len(names))

    def pick(self, numbers: Ints, columns: Sequence[str] = ()) -> Rows:
        """Return the rows with these numbers, in the table's order."""
        parts = []
        for rows in self.batches(columns):
            parts.append(rows.where(np.isin(rows.numbers, numbers)))
            if rows.numbers[-1] >= numbers.max(initial=0):
                break
        return joined_rows(parts)

    def find(self, name: str) -> str | None:
        """Return the column of this name, or else the one that differs only in its spelling."""
        if name in self.columns:
            return name
        key = name_key(name)
        if any(
            name_key(found[1]) == key for found in map(_REPEAT.fullmatch, self.columns) if found
        ):
            raise InputError(
                f"{self.name}: the column name {quoted(name)} occurs twice in the header. "
                "Rename or remove one."
            )
        near = [column for column in self.columns if name_key(column) == key]
        if len(near) > 1:
            raise InputError(
                f"{self.name}: {quoted(name)} could be the column {listed(near, word='or')}. "
                "Rename or remove one."
            )
        return near[0] if near else None

    def adopt(self, names: Iterable[str], *, optional: bool = False) -> None:
        """Spell columns as these names do. A column that was asked for before keeps its name.

        If the names are `optional`, one that fits several columns is passed over.
        """
        wanted = list(names)
        present = set(wanted) & set(self.columns)
        self._settled.update(present)
        for name in (name for name in wanted if name not in present):
            try:
                column = self.find(name)
            except InputError:
                if optional:
                    continue
                raise
            if column and column not in self._settled:
                self.columns[self.columns.index(column)] = name
                self._sources[name] = self._sources[column]
                self._settled.add(name)
                if column.strip() != name.strip():
                    self.notes.append(Notice("column-respelled", column=column, name=name))

    def has(self, column: str) -> bool:
        """Return whether there is such a column, and give it this spelling if so."""
        self.require_unambiguous([column])
        self.adopt([column])
        return column in self.columns

    def require(self, column: str, *keys: str | int) -> None:
        """Raise, pointing at the setting under `keys`, unless the table has this column."""
        if not self.has(column):
            hint = suggestion(column, self.columns) or f" It has {listed(self.columns, 20)}."
            raise SettingError(f"{self.name} has no column {quoted(column)}.{hint}", *keys)


def in_batches(rows: Rows, size: int) -> Iterator[Rows]:
    for start in range(0, len(rows.numbers), size):
        yield Rows(rows.numbers[start : start + size], rows.cells.slice(start, size))
