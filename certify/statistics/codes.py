"""Compares and counts columns of few values by their codes, without spelling out each row."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from certify.bounds.arrays import Ints, Mask

_MAX_COUNTERS = 1 << 16


def encoded(column: pa.ChunkedArray) -> tuple[Ints, pa.Array]:
    """Return each row's place among the values, and those. A blank comes after them."""
    whole = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    coded = whole.dictionary_encode()
    places = coded.indices.fill_null(len(coded.dictionary)) if coded.null_count else coded.indices
    return places.to_numpy(), coded.dictionary


def is_among(column: pa.ChunkedArray, texts: Sequence[str]) -> Mask:
    """Return the rows that have one of these texts."""
    if not pa.types.is_dictionary(column.type):
        return np.asarray(pc.is_in(column, pa.array(texts, pa.string())).to_numpy(), dtype=bool)
    places, values = encoded(column)
    found = np.zeros(len(places), dtype=bool)
    for at, value in enumerate(values.to_pylist()):
        if value in texts:
            found |= places == at
    return found


def replaced(column: pa.ChunkedArray, rows: Mask, text: str) -> pa.ChunkedArray:
    """Return the column with this text in these rows. It keeps its type."""
    if not pa.types.is_dictionary(column.type):
        return pc.if_else(rows, text, column)
    places, values = encoded(column)
    texts = values.to_pylist()
    known = texts if text in texts else [*texts, text]
    blank = (places == len(texts)) & ~rows
    indices = pa.array(np.where(rows, known.index(text), places), pa.int32(), mask=blank)
    return pa.chunked_array([pa.DictionaryArray.from_arrays(indices, pa.array(known, pa.string()))])


def distinct_rows(columns: Sequence[pa.ChunkedArray]) -> Iterator[tuple[tuple[Any, ...], int]]:
    """Yield each combination of values that occurs, with the number of its rows."""
    keys, size = np.zeros(len(columns[0]), dtype=np.int64), 1
    for places, values in map(encoded, columns):
        keys *= len(values) + 1
        keys += places
        if (size := size * (len(values) + 1)) > _MAX_COUNTERS:
            keys, size = np.unique(keys, return_inverse=True)[1], len(keys)
    counts = np.bincount(keys)
    examples, present = np.empty(len(counts), dtype=np.int64), np.flatnonzero(counts)
    examples[keys] = np.arange(len(keys))
    found = zip(*(column.take(examples[present]).to_pylist() for column in columns), strict=True)
    return zip(found, counts[present].tolist(), strict=True)
