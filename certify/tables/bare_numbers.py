"""A quick way to read cells such as `12` and `-0.5`, which make up most of a large table.

It looks at the bytes of all cells at once. Any other spelling is left to `notation`.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from certify.bounds.arrays import Floats

_POINT, _SLASH, _ZERO = b"./0"
_LOWEST, _HIGHEST = b"-9"


class BareNumbers(NamedTuple):
    numbers: Floats
    """One for each cell, with NaN for those that are empty."""
    has_point: bool
    has_leading_zero: bool
    longest: int
    """The characters of the longest cell."""


def bare_numbers(texts: pa.Array) -> BareNumbers | None:
    """Return the numbers, unless a cell has more than digits, a minus and a point, or none has."""
    _, offsets, data = texts.buffers()
    if texts.null_count or not len(texts) or data is None:
        return None
    edges = np.frombuffer(offsets, np.int32, len(texts) + 1, 4 * texts.offset)
    letters = np.frombuffer(data, np.uint8)[edges[0] : edges[-1]]
    if not len(letters) or letters.min() < _LOWEST or letters.max() > _HIGHEST:
        return None
    if (letters == _SLASH).any():
        return None
    lengths = np.diff(edges)
    has_point, longest = bool((letters == _POINT).any()), int(lengths.max())
    if not lengths.all():
        valid = pa.py_buffer(np.packbits(lengths > 0, bitorder="little"))
        texts = pa.StringArray.from_buffers(len(texts), pa.py_buffer(edges), data, valid)
    # Whole numbers are read faster as such, but that would lose the sign of -0.
    is_count = not has_point and longest <= 15 and letters.min() >= _ZERO
    try:
        numbers = pc.cast(texts, pa.int64() if is_count else pa.float64())
    except pa.ArrowInvalid:
        return None
    starts = edges[:-1] - edges[0]
    zeros = starts[(letters.take(starts, mode="clip") == _ZERO) & (lengths > 1)]
    return BareNumbers(
        np.array(numbers.to_numpy(zero_copy_only=False), dtype=float),
        has_point,
        bool((letters[zeros + 1] >= _ZERO).any()),
        longest,
    )
