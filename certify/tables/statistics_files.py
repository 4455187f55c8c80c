"""The files of Stata, SPSS and SAS, through pyreadstat. Every kind of missing value is blank."""

import mmap
import re
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyreadstat

from certify.bounds.arrays import Floats
from certify.errors import InputError
from certify.formats.target_settings import Reading
from certify.notices import Notice
from certify.tables import files as limits
from certify.tables.labelled import LabelledTable, Variable
from certify.tables.snapshots import Snapshot

_READERS = {
    "dta": pyreadstat.read_dta,
    "sav": pyreadstat.read_sav,
    "por": pyreadstat.read_por,
    "sas7bdat": pyreadstat.read_sas7bdat,
    "xpt": pyreadstat.read_xport,
}
_XPORT_RECORD = 80
_XPORT_MEMBER = re.compile(rb"HEADER RECORD\*{7}MEMB(ER|V8)  HEADER RECORD")
_PORTABLE_BITS = 48
"""So many bits of a number outlast the base-30 digits of a portable SPSS file."""


def open_statistics_file(file: Snapshot, kind: str, stated: Reading) -> LabelledTable:
    limits.unpack(file)
    notes = []
    with limits.library_errors(file):
        if kind == "xpt":
            _require_one_whole_member(file)
        try:
            variables = _variables(file, kind, stated.encoding)
        except UnicodeDecodeError:
            if stated.encoding:
                raise
            # These files need not name their encoding.
            variables, notes = _variables(file, kind, "windows-1252"), [Notice("windows-1252")]
    table = LabelledTable(str(file), kind, variables, stated)
    table.notes += notes
    return table


def _require_one_whole_member(file: Snapshot) -> None:
    """A transport file states no number of rows, so a second table would be read as rows."""
    with (
        file.path.open("rb") as stream,
        mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as content,
    ):
        members, size = len(_XPORT_MEMBER.findall(content)), len(content)
    if members > 1:
        raise InputError(f"{file}: this holds {members} SAS data sets. Export only one.")
    if size % _XPORT_RECORD:
        raise EOFError("its last record is incomplete")


def _variables(file: Snapshot, kind: str, encoding: str | None) -> list[Variable]:
    read = partial(_READERS[kind], str(file.path))
    if encoding and kind != "por":
        read = partial(read, encoding=encoding)
    about = read(metadataonly=True)[1]
    limits.require_columns(file, about.number_columns)
    limits.require_rows(file, about.number_rows or 0)
    limits.require_held(file, (about.number_rows or 0) * about.number_columns)
    # Stata lets a date's format go on in any way, and pyreadstat knows only the common ones.
    shown = [text or "" for text in about.original_variable_types.values()] if kind == "dta" else []
    read = partial(
        read,
        extra_date_formats=[text for text in shown if re.match("%-?t?d", text)],
        extra_datetime_formats=[text for text in shown if re.match("%-?tc", text)],
    )
    try:
        frame, about = read()
    except OverflowError:  # A column has a date's format, but numbers that are no dates.
        frame, about = read(disable_datetime_conversion=True)
        formats = about.original_variable_types
        for text in set(filter(None, formats.values())):
            with suppress(OverflowError):
                names = [name for name in frame if formats[name] == text]
                frame[names] = read(usecols=names)[0]
    labels = about.variable_value_labels
    return [
        Variable(name, _cells(frame.pop(name), name, kind, about), labels.get(name))
        for name in list(frame)
    ]


def _cells(values: Any, name: str, kind: str, about: Any) -> pa.Array:
    stored = about.readstat_variable_types[name]
    if stored == "string":  # These programs have no other missing text than the empty one.
        texts = pa.array(values, pa.string(), from_pandas=True)
        return pc.if_else(pc.equal(texts, ""), None, texts)
    cells = pa.array(values, from_pandas=True)
    if not pa.types.is_floating(cells.type):
        return cells
    if stored == "float":
        return cells.cast(pa.float32())
    width = about.variable_storage_width[name]
    if kind == "por":
        return pa.array(_as_typed(values.to_numpy(), _PORTABLE_BITS), from_pandas=True)
    if kind in ("sas7bdat", "xpt") and 2 <= width < 8:  # SAS cuts the last bytes off.
        return pa.array(_as_typed(values.to_numpy(), 8 * width - 11), from_pandas=True)
    return cells


def _as_typed(numbers: Floats, bits: int) -> Floats:
    """Return the number with the fewest decimals that agrees with each in its first `bits`."""
    result, is_open = numbers.copy(), np.isfinite(numbers)
    slack = np.ldexp(1.0, np.frexp(numbers)[1] - bits)
    for decimals in range(16):
        with np.errstate(over="ignore", invalid="ignore"):
            rounded = np.round(numbers, decimals)
            fits = is_open & (np.abs(rounded - numbers) < slack)
        result[fits], is_open = rounded[fits], is_open & ~fits
    return result
