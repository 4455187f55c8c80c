"""A column that nothing uses never stops a run, and a format that is not read is named."""

import bz2
import io
import lzma
import pickle
import sqlite3
import tarfile
import uuid
import zipfile
from contextlib import closing
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.orc
import pyarrow.parquet as pq
import pytest
import scipy.io

import certify
from certify.errors import InputError
from certify.formats.target_settings import Reading
from certify.tables.readers import Extract, open_table
from tests.support import RATIO, scheme
from tests.table_forms import read

ROWS = 40
HALF = pd.DataFrame({"sex": ["F", "M"] * 20, "p": [int(n % 4 > 0) for n in range(ROWS)]})
NUMBERS = pa.array(range(ROWS))
IN_PARQUET = {
    "id": pa.array([uuid.UUID(int=n).bytes for n in range(ROWS)], pa.binary(16)).cast(pa.uuid()),
    "tensor": pa.FixedShapeTensorArray.from_numpy_ndarray(np.zeros((ROWS, 2, 2))),
    "bytes": pa.array([b"\xff"] * ROWS),
    "bytes view": pa.array([b"\xff"] * ROWS, pa.binary_view()),
    "text view": pa.array(["a"] * ROWS, pa.string_view()),
    "views": pa.array([["a"]] * ROWS, pa.list_(pa.string_view())),
    "map": pa.array([[("a", 1)]] * ROWS, pa.map_(pa.string(), pa.int64())),
    "zone": NUMBERS.cast(pa.timestamp("ms", "Nowhere/Land")),
    "far": pa.array([[2**60]] * ROWS, pa.list_(pa.timestamp("ms"))),
    "twins": pa.StructArray.from_arrays([NUMBERS, NUMBERS], ["a", "a"]),
    "short decimal": pa.array([Decimal(1)] * ROWS, pa.decimal32(5, 2)),
    "period": pa.array(pd.period_range("2020", periods=ROWS, freq="M").array),
    "interval": pa.array(pd.interval_range(0, ROWS).array),
}
IN_ARROW = IN_PARQUET | {
    "span": pa.array([(1, 2, 3)] * ROWS, pa.month_day_nano_interval()),
    "runs": pa.RunEndEncodedArray.from_arrays([ROWS], ["a"]),
    "union": pa.UnionArray.from_sparse(pa.array([0, 1] * 20, pa.int8()), [NUMBERS, NUMBERS]),
    "empty": pa.array([{}] * ROWS),
}
IN_PANDAS = {
    "uuids": [uuid.UUID(int=n) for n in range(ROWS)],
    "complex": np.arange(ROWS) * 1j,
    "sparse": pd.arrays.SparseArray(np.arange(ROWS)),
    "objects": [object()] * ROWS,
    "half a letter": pd.Series(["\ud800"] * ROWS, dtype=object),
    "endless": [Decimal("inf")] * ROWS,
    "months": pd.Categorical(pd.period_range("2020", periods=ROWS, freq="M")),
    "bands": pd.cut(np.arange(ROWS), 3),
}


def arrow_stream(table, path):
    with pa.ipc.new_stream(str(path), table.schema) as writer:
        writer.write_table(table)


def source(project, form):
    path = project / "t"
    if form == "frame":
        arrays = {name: pd.arrays.ArrowExtensionArray(cells) for name, cells in IN_ARROW.items()}
        return HALF.assign(**arrays, **IN_PANDAS)
    if form == "jsonl":
        odd = ', "a": "\\ud83d", "b": [1, {"c": 1, "c": 2}], "d": 1e999}\n'
        return project.write("t", HALF.to_json(orient="records", lines=True).replace("}\n", odd))
    write = {"parquet": pq.write_table, "feather": pa.feather.write_feather}.get(form, arrow_stream)
    write(pa.table({**HALF, **(IN_PARQUET if form == "parquet" else IN_ARROW)}), path)
    return path


@pytest.mark.parametrize("form", ["parquet", "feather", "stream", "jsonl", "frame"])
def test_unused_columns_of_any_type_change_nothing(project, form):
    data, settings = source(project, form), {"favorable": 1, "protected": ["sex"]}
    report = certify.assess(None, scheme=scheme(RATIO), data=data, prediction="p", **settings)
    assert report.findings[0].estimate == 0.5
    aside = Extract(open_table(data, Reading()), np.arange(ROWS) < 4)
    assert read(aside.save(project.folder, "aside")[0])[1]["p"] == [0, 1, 1, 1]


@pytest.mark.parametrize("write", [pq.write_table, pa.feather.write_feather, None])
def test_a_repeated_name_stops_a_run_only_if_it_is_used(project, write):
    cells = [NUMBERS, pa.array(HALF.sex), pa.array(["x"] * ROWS), pa.array(HALF.p)]
    table, data = pa.table(cells, names=["n", "sex", "n", "p"]), project / "t"
    if write:
        write(table, data)
        assert read(data)[1]["n (2 of 2)"] == ["x"] * ROWS
    else:
        data = pd.concat([column.to_pandas() for column in cells], axis=1, keys=table.column_names)
    settings = {"scheme": scheme(RATIO), "data": data, "prediction": "p", "favorable": 1}
    assert certify.assess(None, protected=["sex"], **settings).findings[0].estimate == 0.5
    with pytest.raises(InputError, match='"n" occurs twice'):
        certify.assess(None, protected=["n"], **settings)


def written(write):
    write(buffer := io.BytesIO())
    return buffer.getvalue()


def zipped(name):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr(name, "a,b\n1,2\n")
    return buffer.getvalue()


def tarred(buffer):
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("t.csv"))


def database():
    with closing(sqlite3.connect(":memory:")) as connection:
        HALF.to_sql("t", connection)
        return connection.serialize()


OTHER_FORMATS = {
    "an SQLite database": database,
    "a Python pickle": lambda: pickle.dumps(HALF),
    "an ORC file": lambda: written(lambda to: pa.orc.write_table(pa.table(HALF), to)),
    "a MATLAB file": lambda: written(lambda to: scipy.io.savemat(to, {"p": [1]})),
    "a NumPy array": lambda: written(lambda to: np.save(to, [1])),
    "a NumPy archive": lambda: written(lambda to: np.savez(to, p=[1])),
    "an HTML page": HALF.to_html,
    "an XML document": lambda: HALF.to_xml(parser="etree"),
    "an ARFF file": lambda: "% Credit\n\n@RELATION credit\n@data\n1,2\n",
    "a tar archive": lambda: written(tarred),
    "a zip archive": lambda: zipped("t.csv"),
    "a binary Excel workbook": lambda: zipped("xl/workbook.bin"),
    "packed with bzip2": lambda: bz2.compress(b"a,b\n1,2\n"),
    "packed with xz": lambda: lzma.compress(b"a,b\n1,2\n"),
    "packed with Zstandard": lambda: pa.compress(b"a,b\n1,2\n", "zstd", asbytes=True),
}


@pytest.mark.parametrize("name", OTHER_FORMATS)
def test_another_format_is_named(project, name):
    with pytest.raises(InputError, match=f"t.csv: .* since it is {name}"):
        read(project.write("t.csv", OTHER_FORMATS[name]()))


@pytest.mark.parametrize("name", ["ID;Paid", "ORC", "PAR1", "PARE", "X", "A", "BZh9", "CDF"])
def test_a_header_that_starts_like_another_format_is_a_header(project, name):
    separator = "" if ";" in name else ";n"
    values = read(project.write("t", f"{name}{separator}\nB;1\nC;2\n"))[1]
    assert list(values.values()) == [["B", "C"], [1, 2]]
