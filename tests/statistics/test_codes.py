"""Evidence reads and counts the same, however its columns are encoded."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from certify.statistics import records
from certify.statistics.codes import distinct_rows, is_among, replaced
from certify.tables.base import BATCH_ROWS

TEXTS = [["b", None, "a", "b"], ["c", "a", None]]


def spelled(chunks):
    return pa.chunked_array(chunks, pa.string())


def coded(chunks):
    return pa.chunked_array([pa.array(own, pa.string()).dictionary_encode() for own in chunks])


@pytest.mark.parametrize("column", [spelled(TEXTS), coded(TEXTS)])
def test_a_blank_is_no_text_and_stays_blank(column):
    assert np.flatnonzero(is_among(column, ["a", "c", "absent"])).tolist() == [2, 4, 5]
    for text in ("a", "new"):
        changed = replaced(column, np.arange(7) < 2, text)
        assert changed.to_pylist() == [text, text, "a", "b", "c", "a", None]
        assert changed.type == column.type


@pytest.mark.parametrize("values", [2, 3000])
def test_combinations_are_counted_however_many_there_could_be(values):
    drawn = np.random.default_rng(0).integers(values + 1, size=(7, 2500)).repeat(2, axis=1)
    columns = [[str(value) if value else None for value in own] for own in drawn]
    found = distinct_rows([coded([own[:100], own[100:]]) for own in columns])
    assert Counter(dict(found)) == Counter(zip(*columns, strict=True))


@pytest.mark.parametrize("is_coded", [False, True])
@pytest.mark.parametrize(
    "layout",
    [{"row_group_size": 5000}, {"use_dictionary": False}, {"dictionary_pagesize_limit": 9}],
)
def test_batches_have_one_size_however_the_file_was_written(tmp_path, layout, is_coded):
    rows = np.arange(BATCH_ROWS + 7000)
    groups = pa.array((rows // 3000).astype(str), mask=rows % 7 == 0)
    written = {
        "row": rows,
        "status": ["scored"] * len(rows),
        "score": rows % 2.0,
        "group.g": groups,
    }
    pq.write_table(pa.table(written), path := tmp_path / "evidence.parquet", **layout)
    found = list(records.read_records(path, len(rows), coded=is_coded))
    assert list(map(len, found)) == [BATCH_ROWS, 7000]
    assert records.plain(pa.concat_tables(found)).equals(pa.table(written))
