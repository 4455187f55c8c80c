"""The files of Stata, SPSS, SAS and R, with their missing values and value labels."""

import gzip
import struct
import sys
from datetime import date

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import rdata

from certify.errors import InputError
from certify.tables.statistics_files import _as_typed
from tests.support import RATIO
from tests.table_forms import read

WRITERS = {
    "dta": pyreadstat.write_dta,
    "old dta": lambda frame, path: frame.to_stata(path, write_index=False),
    "sav": pyreadstat.write_sav,
    "zsav": lambda frame, path: pyreadstat.write_sav(frame, path, compress=True),
    "por": pyreadstat.write_por,
    "xpt": pyreadstat.write_xport,
    "xpt 5": lambda frame, path: pyreadstat.write_xport(frame, path, file_format_version=5),
    "sas7bdat": pyreadstat.write_sas7bdat,
    "rds": lambda frame, path: rdata.write_rds(path, frame),
    "rds as text": lambda frame, path: rdata.write_rds(path, frame, file_format="ascii"),
    "rda": lambda frame, path: rdata.write_rda(path, {"d": frame, "n": 1}, compression="xz"),
    "bzip2": lambda frame, path: rdata.write_rda(path, {"d": frame}, compression="bzip2"),
}
VALUES = {"G": ["F", "NA", "M"], "N": [0.7, None, 1234.56]}


@pytest.mark.parametrize("form", WRITERS)
def test_each_format_gives_its_values_and_is_refused_when_cut_short(project, form):
    path = project / "t"
    WRITERS[form](pd.DataFrame(VALUES).astype({"G": object}), path)
    assert read(path)[1] == VALUES
    content = path.read_bytes()
    if form in ("dta", "sav", "xpt"):
        assert read(project.write("packed", gzip.compress(content)))[1] == VALUES
    with pytest.raises(InputError, match="t: the file is damaged or cut short"):
        read(project.write("t", content[:-90]))


def test_tagged_and_declared_missing_values_are_blank(project):
    for write, tag in ((pyreadstat.write_dta, "a"), (pyreadstat.write_sas7bdat, "A")):
        write(pd.DataFrame({"n": [1, tag], "g": ["", "x"]}), "t", missing_user_values={"n": [tag]})
        assert read(project / "t")[1] == {"n": [1, None], "g": [None, "x"]}
    missing = {"n": [-1, {"lo": 97, "hi": 99}], "g": ["?"]}
    frame = pd.DataFrame({"n": [-1, 98, 30], "g": ["a", "?", "b"]})
    pyreadstat.write_sav(frame, "t", missing_ranges=missing)
    assert read(project / "t")[1] == {"n": [None, None, 30], "g": ["a", None, "b"]}


def test_a_stata_date_in_any_format_is_a_date(project):
    days = (date(2024, 2, 1) - date(1960, 1, 1)).days
    formats = {"d": "%tdDD/NN/CCYY", "odd": "%td"}
    pyreadstat.write_dta(pd.DataFrame({"d": [days], "odd": [1e9]}), "t", variable_format=formats)
    assert read(project / "t")[1] == {"d": ["2024-02-01"], "odd": [1e9]}


def test_a_stata_float_on_the_threshold_reaches_it(project):
    scores = np.float32([0.7] * 8 + [0.2] * 2 + [0.9] * 8 + [0.2] * 2)
    pd.DataFrame({"sex": ["F"] * 10 + ["M"] * 10, "p": scores}).to_stata("t")
    project.assess(project / "t", RATIO, favorable=1, protected=["sex"], decision_threshold=0.7)
    assert project.finding["estimate"] == 1


def test_a_short_sas_number_is_the_one_that_was_typed():
    typed = np.array([0.7, -12.35, 2024, 0])
    stored = (typed.view(np.uint64) >> np.uint64(32) << np.uint64(32)).view(float)  # LENGTH 4
    assert stored[0] < 0.7
    assert _as_typed(stored, 21).tolist() == typed.tolist()


def test_a_second_sas_data_set_is_not_read_as_rows(project):
    pyreadstat.write_xport(pd.DataFrame(VALUES), "t", file_format_version=5)
    content = (project / "t").read_bytes()
    with pytest.raises(InputError, match="holds 2 SAS data sets"):
        read(project.write("t", content + content[240:]))


def r_object(values, **attributes):
    """R's serialization of a vector or a list, as "R Internals" describes it."""

    def whole(*numbers):
        return struct.pack(f">{len(numbers)}i", *numbers)

    def text(value):
        return (
            whole(9, -1) if value is None else whole(0x8009, len(value.encode())) + value.encode()
        )

    kinds = {
        str: (16, text),
        bytes: (19, bytes),
        int: (13, lambda value: whole(-(2**31) if value is None else value)),
        bool: (10, lambda value: whole(-(2**31) if value is None else value)),
        float: (14, lambda value: struct.pack(">d", np.nan if value is None else value)),
    }
    kind, write = kinds[type(values[-1])]
    pairs = b"".join(
        whole(0x402, 1) + text(name) + (item if isinstance(item, bytes) else r_object(item))
        for name, item in attributes.items()
    )
    start = whole(kind | 0x200 * bool(pairs), len(values))
    return start + b"".join(map(write, values)) + (pairs and pairs + whole(254))


def test_r_columns_keep_their_meaning(project):
    def of(kind, values, **attributes):
        return r_object(values, **{"class": [kind]}, **attributes)

    sexes = r_object([1.0, 2.0], names=["Frau", "Männer"])
    columns = {
        "factor": of("factor", [None, 2], levels=["a", "NA"]),
        "text": r_object([None, "NA"]),
        "flag": r_object([None, True]),
        "day": of("Date", [None, 1.0]),
        "time": of("POSIXct", [None, 0.0], tzone=["Asia/Tokyo"]),
        "id": of("integer64", np.array([-(2**63), 7]).view(float).tolist()),
        "sex": of("haven_labelled_spss", [9.0, 2.0], labels=sexes, na_values=[9.0]),
        "age": of("haven_labelled_spss", [98.0, 30.0], na_range=[97.0, np.inf]),
        "list": r_object([r_object([1, 2]), r_object(["a"])]),
    }
    about = {"names": list(columns), "class": ["tbl_df", "data.frame"], "row.names": [None, -2]}
    start = b"X\n" + struct.pack(">3i", 2, 0x40000, 0x20300)
    values = read(project.write("t", start + r_object(list(columns.values()), **about)))[1]
    assert [first for first, _ in values.values()] == [None] * len(columns)
    day, time = "1970-01-02", "1970-01-01 09:00:00.000000"
    assert [second for _, second in values.values()] == [
        *("NA", "NA", "True", day, time, 7, "Männer", 30, None)
    ]


def test_a_workspace_of_several_frames_needs_a_name(project, monkeypatch):
    frames = {"train": pd.DataFrame({"n": [1.0]}), "test": pd.DataFrame({"n": [2.0]})}
    rdata.write_rda(path := project / "t", frames)
    with pytest.raises(InputError, match='data frame "train" or "test"'):
        read(path)
    assert read(path, sheet="test")[1] == {"n": [2]}
    monkeypatch.setitem(sys.modules, "rdata.parser", None)
    with pytest.raises(InputError, match=r"pip install \"\.\[r\]\""):
        read(path)
