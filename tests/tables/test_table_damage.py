"""Damaged and oversized tables give our own errors, and nothing else."""

import gzip
import io
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from certify.errors import InputError
from certify.tables import files
from tests.support import RATIO, people
from tests.table_forms import jsonl, parquet, read, saved, workbook, xlsx

SAMPLE = people(8).round(2).assign(day="31/01/2024")
TEXT = SAMPLE.to_csv(index=False)
FORMS = {
    "csv": TEXT.encode(),
    "laid out": f"Title\n\n{TEXT}Total,,,9,,\n".replace(",", ";").replace(".", ",").encode(),
    "utf-16": TEXT.encode("utf-16"),
    "gzip": gzip.compress(TEXT.encode(), mtime=0),
    "jsonl": jsonl(SAMPLE),
    "parquet": parquet(SAMPLE),
    "xlsx": xlsx(SAMPLE),
}
SCRAPS = st.binary(max_size=4) | st.sampled_from(
    [b'"', b"\n", b"\r", b",", b";", b"{", b"[", b"<", b"1e999", b"9" * 30, b"\\ud800", b"\xff"]
)
EDITS = st.lists(
    st.tuples(st.floats(0, 1), st.sampled_from([0, 1, 4, 50, 10**6, None]), SCRAPS),
    min_size=1,
    max_size=4,
)


def damaged(content, edits):
    for share, removed, scrap in edits:
        at = int(share * len(content))
        content = (
            content[:at] + scrap + content[at + (len(scrap) if removed is None else removed) :]
        )
    return content


def zipped(parts):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, part in parts.items():
            archive.writestr(name, part)
    return buffer.getvalue()


def unzipped(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def is_read_or_refused(path):
    try:
        _, values = read(path)
    except InputError as error:
        return path.name in str(error)
    return len(set(map(len, values.values()))) == 1


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("damaged")


@pytest.mark.parametrize("form", FORMS)
@given(edits=EDITS)
def test_a_damaged_file_is_read_or_refused_by_name(folder, form, edits):
    (folder / "table").write_bytes(damaged(FORMS[form], edits))
    assert is_read_or_refused(folder / "table")


@given(edits=EDITS, part=st.sampled_from(["worksheets/sheet1", "workbook", "styles"]))
def test_a_workbook_with_a_damaged_part_is_read_or_refused_by_name(folder, edits, part):
    parts, name = unzipped(FORMS["xlsx"]), f"xl/{part}.xml"
    (folder / "table").write_bytes(zipped({**parts, name: damaged(parts[name], edits)}))
    assert is_read_or_refused(folder / "table")


@given(edits=EDITS)
def test_a_folder_with_a_damaged_part_is_read_or_refused_by_name(folder, edits):
    (folder / "parts").mkdir(exist_ok=True)
    (folder / "parts/a").write_bytes(FORMS["parquet"])
    (folder / "parts/b").write_bytes(damaged(FORMS["parquet"], edits))
    assert is_read_or_refused(folder / "parts")


def test_no_byte_of_a_parquet_footer_can_end_the_process(project):
    SAMPLE[["city"]].to_parquet("whole", row_group_size=4)
    content = (project / "whole").read_bytes()
    start = len(content) - 8 - int.from_bytes(content[-8:-4], "little")
    for at in range(start, content.index(b"pandas")):
        changed = content[:at] + bytes([content[at] ^ 2]) + content[at + 1 :]
        assert is_read_or_refused(project.write("table", changed))


CELLS = st.sampled_from(["", " ", "1", "2.5", "07", "a", "NA", "-1", "b,c", "d\ne", "1e999"])


@given(rows=st.lists(st.tuples(st.sampled_from("abc"), CELLS, CELLS), min_size=1, max_size=8))
def test_no_row_of_a_plain_table_is_ever_lost(folder, rows):
    pd.DataFrame(rows, columns=["g", "u", "v"]).to_csv(folder / "table", index=False)
    try:
        kept = read(folder / "table")[1]["g"]
    except InputError as error:
        kept = "units_row" in str(error) and read(folder / "table", units_row=False)[1]["g"]
    assert kept == [row[0] for row in rows]


def repeated_text(length, rows, nested=False):
    cells = pa.DictionaryArray.from_arrays(np.zeros(rows, dtype=np.int32), ["x" * length])
    if nested:
        cells = pa.ListArray.from_arrays(np.arange(rows + 1, dtype=np.int32), cells)
    pq.write_table(pa.table({"a": cells}), buffer := io.BytesIO(), store_schema=False)
    return buffer.getvalue()


def far_cell(place):
    book = workbook(S=[["a", "b"], [1, 2]])
    book["S"][place] = 1
    return saved(book)


OVERSIZED = {
    "200 times its size": lambda: gzip.compress(b"a,b\n" + b"1,1\n" * (1 << 20)) * 40,
    "times its size": lambda: zipped({**unzipped(FORMS["xlsx"]), "pad": bytes(130 << 20)}),
    "more than 1 GiB": lambda: repeated_text(100_000, 30_000),
    "1 GiB": lambda: repeated_text(100_000, 30_000, nested=True),
    "a cell is longer": lambda: repeated_text(5 << 20, 1),
    ":202: this line is longer": lambda: "a,b\n" + "1,2\n" * 200 + "1," + "x" * (5 << 20),
    ":2002: this line is longer": lambda: "a,b\n" + "1,2\n" * 2000 + "1," + "x" * (5 << 20),
    ":1: this line is longer": lambda: '{"a": "' + "x" * (5 << 20) + '"}',
    "10,000 columns": lambda: ",".join(f"c{n}" for n in range(10_001)) + "\n",
    "more than 10,000 columns": lambda: far_cell("XFD3"),
    "20,000,000 cells": lambda: far_cell("ZZ100000"),
}


@pytest.mark.parametrize("says", OVERSIZED)
def test_a_table_past_a_limit_is_refused(project, says):
    with pytest.raises(InputError, match=f"{says}.*over the limit"):
        read(project.write("table", OVERSIZED[says]()))


@pytest.mark.parametrize("form", ["csv", "jsonl", "parquet", "xlsx"])
def test_rows_are_limited_in_every_format(project, monkeypatch, form):
    monkeypatch.setattr(files, "MAX_ROWS", 7)
    with pytest.raises(InputError, match="more than 7 rows"):
        read(project.write("table", FORMS[form]))


def test_groups_are_limited(project):
    data = pd.DataFrame({"g": range(1001), "p": 1})
    assert "more than 1,000 values" in project.assess(data, RATIO, favorable=1, protected=["g"]).err


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(
    ("encoding", "last"),
    [("utf-8", "é€😀"), ("utf-16", "é€😀"), ("windows-1252", "€"), ("windows-1252", "ÿþ")],
)
def test_the_encoding_is_found_wherever_the_blocks_end(project, monkeypatch, pack, encoding, last):
    path = project.write("table", pack(f"g,n\na,1\n{last},2\n".encode(encoding)))
    for size in range(2, 18):
        monkeypatch.setattr(files, "_BLOCK_BYTES", size)
        table, values = read(path)
        assert (table.reading.encoding, values["g"]) == (encoding, ["a", last])
