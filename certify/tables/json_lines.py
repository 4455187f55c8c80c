"""JSON Lines: one object a line. A first pass finds the keys, and the type that suits each."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa

from certify.errors import InputError
from certify.formats.target_settings import Reading
from certify.notices import Notice
from certify.tables.arrow_types import encodable
from certify.tables.base import Table
from certify.tables.files import TextFile, damage_errors, require_columns, require_rows
from certify.tables.parsed import Parsed
from certify.tables.snapshots import Snapshot
from certify.tables.spelling import MARKERS, name_key
from certify.text import quoted

_PIECE_SIZE = 4 << 20


class JsonTable(Table):
    kind = "jsonl"

    def __init__(self, file: Snapshot, stated: Reading) -> None:
        self._file = TextFile(file, stated.encoding)
        kinds: defaultdict[str, set[type]] = defaultdict(set)
        present: Counter[str] = Counter()
        rows = 0
        self._unfit: dict[str, str] = {}
        """For the `name_key` of each column that cannot be used, the error."""
        for number, _, record in self._records():
            for key in record.repeated if isinstance(record, _Repeating) else ():
                self._unfit.setdefault(
                    name_key(key),
                    f"{file}:{number}: the key {quoted(key)} occurs twice. Rename or remove one.",
                )
            present.update(record.keys())
            for key, value in record.items():
                kinds[key].add(_kind(value))
            require_columns(file, len(kinds))
            require_rows(file, rows := rows + 1)
        if not kinds:
            raise InputError(f"{file}: the table has no columns. Supply the test cases.")
        with damage_errors(file):
            self._schema = pa.schema({key: _type(found) for key, found in kinds.items()})
        super().__init__(str(file), list(kinds))
        self._parsed = Parsed(kinds)
        self.record(encoding=self._file.encoding)
        self.notes += self._file.notes
        self.notes += [
            Notice("markers-read-as-blank", column=key)
            for key, found in kinds.items()
            if _Marker in found and _type(found) != pa.string()
        ]
        self._check_gaps([key for key in kinds if present[key] < rows])

    def _check_gaps(self, partial: list[str]) -> None:
        spellings = Counter(map(name_key, self.columns))
        for key in partial:
            if spellings[name_key(key)] > 1:
                self._unfit.setdefault(
                    name_key(key),
                    f"{self.name}: the key {quoted(key)} is spelled in another way on some lines. "
                    "Write it in one way.",
                )
        if partial:
            self.notes.append(Notice("keys-read-as-blank", count=len(partial), keys=partial))

    def require_unambiguous(self, names: Iterable[str]) -> None:
        for name in names:
            if error := self._unfit.get(name_key(name)):
                raise InputError(error)

    def _records(self) -> Iterator[tuple[int, int, dict[str, Any]]]:
        decoder = json.JSONDecoder(object_pairs_hook=_keeping_repeats)
        for number, line in enumerate(self._file.lines(), 1):
            if not line.strip():
                continue
            try:
                record = decoder.decode(line)
                if not isinstance(record, dict):
                    raise ValueError("it is a list or a single value")
            except (ValueError, RecursionError) as error:
                raise InputError(
                    f"{self._file.source}:{number}: this line is no JSON object "
                    f"({getattr(error, 'msg', error)}). Write each row as one object on one line."
                ) from error
            yield number, len(line), record

    def _pieces(self, columns: list[str]) -> Iterator[pa.Table]:
        return self._parsed.pieces(columns, self._parse)

    def _parse(self) -> Iterator[pa.Table]:
        columns, held, size = self._schema.names, [], 0
        for _, length, record in self._records():
            held.append(record)
            if (size := size + length + len(columns)) > _PIECE_SIZE:
                yield self._piece(held, columns)
                held, size = [], 0
        yield self._piece(held, columns)

    def _piece(self, records: list[dict[str, Any]], columns: list[str]) -> pa.Table:
        cells = {}
        with damage_errors(self.name):
            for name in columns:
                kind, values = self._schema.field(name).type, [item.get(name) for item in records]
                cells[name] = pa.array(map(_text if kind == pa.string() else _number, values), kind)
        return pa.table(cells)


class _Repeating(dict[str, Any]):
    """An object that has a key twice. Within a cell, that is harmless."""

    repeated: list[str]


def _keeping_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        record = _Repeating(record)
        record.repeated = [key for key, n in Counter(key for key, _ in pairs).items() if n > 1]
    return record


class _Marker:
    """The kind of a text such as `NA`, which does not turn the numbers around it into text."""


def _kind(value: object) -> type:
    if isinstance(value, str) and (not value or value in MARKERS):
        return _Marker
    return str if type(value) is int and abs(value) > 2**53 else type(value)


def _number(value: object) -> object:
    return None if isinstance(value, str) else value


def _type(kinds: set[type]) -> pa.DataType:
    kinds = kinds - {type(None), _Marker} or kinds - {type(None)}
    if kinds == {bool}:
        return pa.bool_()
    if kinds == {int}:
        return pa.int64()
    return pa.float64() if kinds <= {int, float} else pa.string()


def _text(value: object) -> str | None:
    if value is None or value != value:
        return None
    return encodable(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
