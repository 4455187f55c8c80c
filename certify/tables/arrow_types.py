"""Gives a column of an unusual Arrow type one that can be filtered, compared and saved.

The new type follows from the old one alone, so it is the same in every batch.
"""

from functools import cache

import pyarrow as pa
import pyarrow.compute as pc

_VIEWS = {"string_view": pa.large_string(), "binary_view": pa.large_binary()}


def workable(cells: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    kind = cells.type
    if _is_ordinary(kind):
        return cells
    if isinstance(cells, pa.ChunkedArray):
        return pa.chunked_array(list(map(workable, cells.chunks or [pa.nulls(0, kind)])))
    if pa.types.is_run_end_encoded(kind):
        return workable(pc.run_end_decode(cells))
    if pa.types.is_dictionary(kind):
        return workable(cells.dictionary).take(cells.indices)
    if str(kind) in _VIEWS:
        return cells.cast(_VIEWS[str(kind)])
    if pa.types.is_decimal(kind):
        return cells.cast(pa.decimal128(kind.precision, kind.scale))
    if pa.types.is_timestamp(kind):
        return cells.cast(pa.timestamp(kind.unit, "UTC"))
    # Bytes still tell rows apart, and cannot be taken for numbers or groups.
    return pa.array(map(str.encode, printed(cells)), pa.large_binary())


def encodable(text: str) -> str:
    """Return the text with any half of a surrogate pair written as an escape."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def printed(cells: pa.Array) -> list[str]:
    """Return each cell as Arrow prints it, which works for values that Python has no type for."""
    return [cells.slice(at, 1).to_string(skip_new_lines=True) for at in range(len(cells))]


def _is_ordinary(kind: pa.DataType) -> bool:
    if isinstance(kind, pa.BaseExtensionType):
        return _is_ordinary(kind.storage_type)
    if pa.types.is_dictionary(kind):
        values = kind.value_type
        is_flat = not pa.types.is_nested(values) and not isinstance(values, pa.BaseExtensionType)
        return is_flat and _is_ordinary(values)
    if pa.types.is_union(kind) or pa.types.is_run_end_encoded(kind) or pa.types.is_interval(kind):
        return False
    if pa.types.is_nested(kind):
        inner = [kind.field(at).type for at in range(kind.num_fields)]
        return bool(inner) and all(map(_is_ordinary, inner))
    if pa.types.is_timestamp(kind):
        return kind.tz is None or _is_known_zone(kind.tz)
    return str(kind) not in _VIEWS and not (pa.types.is_decimal(kind) and kind.bit_width < 128)


@cache
def _is_known_zone(zone: str) -> bool:
    try:
        pa.array([0], pa.timestamp("s", zone)).cast(pa.string())
    except pa.ArrowInvalid:
        return False
    return True
