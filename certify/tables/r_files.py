"""R's data frames, in an .rds file or a workspace (.rda, .RData), through rdata's parser.

Only the chosen frame's columns are converted. rdata's own converter would stop at any other object
that it does not know, merge columns of one name, and read dates and 64-bit integers as floats.
"""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from certify.errors import InputError, SeveralSheets, missing_extra
from certify.formats.target_settings import Reading
from certify.notices import Notice
from certify.tables import files as limits
from certify.tables.labelled import LabelledTable, Variable
from certify.tables.snapshots import Snapshot
from certify.text import listed, quoted, suggestion

_LATIN1, _UTF8 = 1 << 2, 1 << 3
"""Flags of a text."""
_VECTORS = ("LGL", "INT", "REAL", "STR")


def open_r_file(file: Snapshot, stated: Reading) -> LabelledTable:
    try:
        from rdata.parser import DEFAULT_ALTREP_MAP, parse_data
    except ImportError as error:
        raise missing_extra(f"{file}: an R file needs rdata", "r", error) from error
    limits.unpack(file)
    limits.require_size(file, file.path.stat().st_size, limits.MAX_WORKBOOK)
    with limits.library_errors(file):
        content = file.path.read_bytes()
        constructors = {**DEFAULT_ALTREP_MAP, b"deferred_string": _deferred_text}
        try:
            parsed = parse_data(content, altrep_constructor_dict=constructors)
        except NotImplementedError as error:
            raise InputError(
                f"{file}: this holds an R object that cannot be read ({quoted(error)}). Save the "
                "data frame alone, with saveRDS."
            ) from error
        reader = _Reader(stated.encoding or parsed.extra.encoding)
        frames = reader.frames(parsed.object)
        name = _choose_frame(file, list(frames), stated.sheet)
        table = LabelledTable(str(file), "r", reader.variables(frames[name]), stated)
    if name:
        table.record(sheet=name)
    table.notes += [Notice("one-of-several-frames", name=name)] * (len(frames) > 1)
    return table


def _deferred_text(state: Any) -> tuple[Any, Any]:
    """R may store `as.character(x)` as the numbers x. rdata would spell out a missing one."""
    from rdata.parser import DEFAULT_ALTREP_MAP

    source = _target(state.value[0])
    numbers = np.ma.filled(source.value.astype(float), np.nan)
    source.value = np.array([float(f"{number:.15g}") for number in numbers])
    info, texts = DEFAULT_ALTREP_MAP[b"deferred_string"](state)
    for at in np.flatnonzero(np.isnan(numbers)):
        texts[at].value = None
    return info, texts


def _choose_frame(file: Snapshot, names: list[str], stated: str | None) -> str:
    if not names:
        raise InputError(f"{file}: this R file holds no data frame. Save as.data.frame(x) in it.")
    if stated is not None and names != [""] and stated not in names:
        hint = suggestion(stated, names) or f" It has {listed(names)}."
        raise InputError(f"{file}: there is no data frame {quoted(stated)}.{hint}")
    if stated is None and len(names) > 1:
        raise SeveralSheets(
            f"{file}: the table could be the data frame {listed(names, word='or')}. Name one with "
            "read: {sheet: NAME}.",
            *names,
        )
    return stated if stated in names else names[0]


def _target(item: Any) -> Any:
    return item.referenced_object or item


def _type(item: Any) -> str:
    return str(item.info.type.name)


class _Reader:
    def __init__(self, encoding: str | None) -> None:
        self._encoding = encoding if encoding not in (None, "ANSI_X3.4-1968") else "utf-8"

    def frames(self, top: Any) -> dict[str, Any]:
        """Return the data frames in a workspace or a list by name, or the one frame as ""."""
        if self._is_frame(top):
            return {"": top}
        items = self._pairs(top)
        if _type(top) == "VEC":
            items = dict(zip(self._attribute(top, "names"), top.value, strict=False))
        return {name: item for name, item in items.items() if self._is_frame(item)}

    def variables(self, frame: Any) -> list[Variable]:
        row_names = self._cells(self._pairs(frame.attributes)["row.names"]).to_pylist()
        # Rows that are only numbered are stored as a missing value and their count.
        is_counted = len(row_names) == 2 and row_names[0] is None
        rows = abs(row_names[1]) if is_counted else len(row_names)
        limits.require_rows("The data frame", rows)
        names = self._attribute(frame, "names")
        return [
            self._variable(name or f"Unnamed: {at}", column, rows)
            for at, (name, column) in enumerate(zip(names, frame.value, strict=True))
        ]

    def _is_frame(self, item: Any) -> bool:
        return _type(item) == "VEC" and "data.frame" in self._attribute(item, "class")

    def _pairs(self, item: Any) -> dict[str, Any]:
        pairs = {}
        while item is not None and _type(item) == "LIST":
            if item.tag is not None:
                pairs[self._text(_target(item.tag).value) or ""] = _target(item.value[0])
            item = item.value[1]
        return pairs

    def _attribute(self, item: Any, name: str) -> list[Any]:
        found = self._pairs(item.attributes).get(name)
        is_vector = found is not None and _type(found) in _VECTORS
        return list(self._cells(found).to_pylist()) if is_vector else []

    def _text(self, item: Any) -> str | None:
        if item.value is None:
            return None
        flags = item.info.gp
        encoding = "utf-8" if flags & _UTF8 else "cp1252" if flags & _LATIN1 else self._encoding
        try:
            return str(item.value, encoding or "utf-8")
        except UnicodeDecodeError:  # Before version 3, a file does not name its encoding.
            return str(item.value, "cp1252", "replace")

    def _cells(self, item: Any) -> pa.Array:
        if _type(item) == "STR":
            return pa.array(map(self._text, item.value), pa.string())
        values = np.ma.getdata(item.value)
        is_missing = np.isnan(values) if _type(item) == "REAL" else np.ma.getmaskarray(item.value)
        return pa.array(values, mask=is_missing)

    def _variable(self, name: str, column: Any, rows: int) -> Variable:
        if _type(column) not in _VECTORS or len(column.value) != rows:
            # A list, a matrix or a nested frame. Its type keeps it from being put to any use.
            return Variable(name, pa.nulls(rows, pa.list_(pa.null())))
        cells, classes = self._cells(column), self._attribute(column, "class")
        if "factor" in classes:
            levels = pa.array(self._attribute(column, "levels"), pa.string())
            return Variable(name, levels.take(pc.subtract(cells, 1)))
        if "integer64" in classes:
            numbers = column.value.view(np.int64)
            return Variable(name, pa.array(numbers, mask=numbers == np.iinfo(np.int64).min))
        if {"Date", "POSIXct"} & {*classes} and _type(column) != "STR":
            return Variable(name, _moments(cells, classes, self._attribute(column, "tzone")))
        return Variable(name, self._without_missing(cells, column), self._labels(column))

    def _without_missing(self, cells: pa.Array, column: Any) -> pa.Array:
        """The package haven keeps the missing values that an SPSS file declares."""
        for code in self._attribute(column, "na_values"):
            cells = pc.if_else(pc.equal(cells, code), None, cells)
        if ends := self._attribute(column, "na_range"):
            inside = pc.and_(pc.greater_equal(cells, ends[0]), pc.less_equal(cells, ends[1]))
            cells = pc.if_else(inside, None, cells)
        return cells

    def _labels(self, column: Any) -> dict[object, str]:
        codes = self._pairs(column.attributes).get("labels")
        labels = self._attribute(codes, "names") if codes is not None else []
        pairs = zip(self._attribute(column, "labels"), labels, strict=False)
        return {code: label for code, label in pairs if label}


def _moments(cells: pa.Array, classes: list[str], zone: list[str]) -> pa.Array:
    """R counts days or seconds from 1970. A time is given as the clock of its zone showed it."""
    numbers = cells.cast(pa.float64())
    seconds = pc.multiply(pc.floor(numbers), 86400) if "Date" in classes else numbers
    seconds = pc.if_else(pc.less(pc.abs(seconds), 2.6e11), seconds, None)  # To the year 10,000.
    moments = pc.round(pc.multiply(seconds, 1e6)).cast(pa.int64()).cast(pa.timestamp("us"))
    if "Date" in classes:
        return moments.cast(pa.date32())
    try:
        return pc.local_timestamp(moments.cast(pa.timestamp("us", zone[0] if zone else None)))
    except pa.ArrowInvalid:  # The zone is unknown here.
        return moments
