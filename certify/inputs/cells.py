"""A column's cells in one plain form, whichever of Arrow's types they came in."""

from collections.abc import Iterable
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc


def plain(cells: pa.Array | pa.ChunkedArray) -> pa.Array:
    values = cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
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
    values = plain(cells)
    if pa.types.is_boolean(values.type):
        return pc.if_else(values, "True", "False")
    if pa.types.is_floating(values.type):
        values = pc.if_else(pc.is_nan(values), None, values)
    try:
        return pc.cast(values, pa.string())
    except pa.ArrowException:
        return pa.array([None if v is None else str(v) for v in values.to_pylist()], pa.string())


def all_match(values: pa.Array, pattern: str) -> bool:
    return bool(pc.all(pc.match_substring_regex(values, pattern), min_count=0).as_py())


def trimmed(cells: pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    values = plain(cells)
    return pc.utf8_trim_whitespace(values) if is_text(values) else cells


def positions_in(cells: pa.ChunkedArray, wanted: Iterable[str]) -> pa.Array:
    """Where each cell stands among `wanted`. Files write `-9` also as `-9.0`, and `true` as `TRUE`.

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
    """All changes are made at once. A column of numbers stays one if the new values allow it."""
    values = plain(cells)
    new = pa.array([text if typed else text or "" for text in by], pa.string())
    for kind in (values.type, *[pa.float64()] * pa.types.is_integer(values.type)):
        with suppress(pa.ArrowException):
            return pc.if_else(pc.is_valid(found), new.cast(kind).take(found), values.cast(kind))
    return pc.if_else(pc.is_valid(found), new.take(found), as_text(values))
