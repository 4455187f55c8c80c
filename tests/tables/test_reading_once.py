"""A table is parsed once, and the quick ways through a large one change no result."""

import gc
import pickle
import tempfile
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from certify.bounds.agreement import intraclass_correlation
from certify.formats.target_settings import Reading
from certify.tables import columns, parsed
from certify.tables.bare_numbers import bare_numbers
from certify.tables.base import BATCH_ROWS
from certify.tables.columns import profile
from certify.tables.readers import open_table

FRAME = pd.DataFrame({"a": [f"{at:03}" for at in range(90)], "b": ["x", "", "y"] * 30, "c": "z"})


def cells(table, names):
    return pa.concat_tables(rows.cells for rows in table.batches(names, 40)).to_pydict()


@pytest.mark.parametrize("held", [1, 1 << 20])
@pytest.mark.parametrize("kind", ["csv", "jsonl"])
def test_only_the_first_whole_pass_parses(tmp_path, monkeypatch, kind, held):
    monkeypatch.setattr(parsed, "HELD_BYTES", held)
    monkeypatch.setattr(tempfile, "tempdir", str(scratch := tmp_path / "scratch"))
    scratch.mkdir()
    lines = FRAME.to_json(orient="records", lines=True)
    (path := tmp_path / f"rows.{kind}").write_text(
        FRAME.to_csv(index=False) if kind == "csv" else lines
    )
    table = open_table(path, Reading())
    next(table.batches(["b"], 1))
    assert cells(table, ["b"]) == FRAME[["b"]].to_dict("list")
    assert cells(pickle.loads(pickle.dumps(table)), ["a"]) == FRAME[["a"]].to_dict("list")
    table._file.path.unlink()
    found = cells(table, ["c", "a"])
    assert list(found.items()) == list(FRAME[["c", "a"]].to_dict("list").items())
    del table
    gc.collect()
    assert not list(scratch.iterdir())


def test_bare_numbers_are_those_that_python_reads():
    texts = ["007", "-0", "", "1.", ".5", "-.25", "12345678901234567890", "0.1"]
    found = bare_numbers(pa.array(["skipped", *texts])[1:])
    assert list(map(repr, found.numbers.tolist())) == [repr(float(t or "nan")) for t in texts]
    assert found.has_leading_zero
    assert not bare_numbers(pa.array(["0", "1", "0.5", "-01", ""])).has_leading_zero


@pytest.mark.parametrize("odd", [".", "-", "1-2", "1.2.3", "1/2", "1,5", " 1", "0x1", "NA", None])
def test_any_other_spelling_is_not_bare(odd):
    assert bare_numbers(pa.array(["1", odd])) is None


def test_a_wide_table_is_described_as_without_the_quick_way(tmp_path, monkeypatch):
    usual = ["0", "12", "1.234", "0.5", ""]
    last = ["7", "07", "1.234", "1,5", "1,234.5", "5%", "NA", "word", "1" * 16, "-" + "1" * 15, ""]
    frame = pd.DataFrame({f"c{a}_{b}": [a] * 120 + [b] + [a] * 30 for a in usual for b in last})
    frame.to_csv(path := tmp_path / "wide.csv", index=False)
    quick = profile(open_table(path, Reading()))[0]
    monkeypatch.setattr(columns, "bare_numbers", lambda texts: None)
    slow = profile(open_table(path, Reading()))[0]
    assert all(replace(slow[name], rising=0) == replace(quick[name], rising=0) for name in frame)
    assert all(quick[name].counts == Counter(filter(None, frame[name])) for name in frame)


@pytest.mark.parametrize("scale", [1, 2**50])
def test_two_categories_agree_as_their_indicator_does(scale):
    clusters = np.repeat(np.arange(0, 90, 3, dtype=np.uint64), 4)
    values = (clusters % 2).astype(float)
    values[::17] = 1 - values[::17]
    groups = values.reshape(-1, 4)
    between, within = 4 * groups.mean(axis=1).var(ddof=1), groups.var(axis=1, ddof=1).mean()
    found = intraclass_correlation(clusters * np.uint64(scale), values, is_amount=False)
    assert found == pytest.approx((between - within) / (between + 3 * within))


def test_one_use_of_a_table_leaves_no_trace_in_the_next(tmp_path):
    (path := tmp_path / "rows.csv").write_text("a,b\n1,x\n\n2,y\n")
    table = open_table(path, Reading(replace={"b": {"x": "z"}}))
    first = table.for_one_use()
    profile(first)
    first.record(dates={"a": "%d"})
    table._file.path.unlink()
    second = table.for_one_use()
    assert profile(second)[0]["b"].counts == {"z": 1, "y": 1}
    assert [note.code for note in second.notes] == ["blank-rows", "used-value-replaced"]
    assert not second.reading.dates


@pytest.mark.parametrize("kind", [str, float])
def test_only_a_column_that_rises_in_every_row_numbers_the_rows(kind):
    line = np.arange(BATCH_ROWS + 5)
    frame = pd.DataFrame(
        {
            "line": line,
            "twice": np.maximum(line, 1),
            "twice_across_batches": line - (line >= BATCH_ROWS),
            "twice_at_the_end": np.minimum(line, line[-2]),
            "blank": np.where(line == 9, np.nan, line),
            "huge": line + 2**45,
        }
    )
    found, rows = profile(open_table(frame.astype(kind), Reading()))
    assert [name for name, column in found.items() if column.numbers_the_rows(rows)] == ["line"]


def test_a_repeated_header_is_no_case_though_its_names_begin_like_numbers(tmp_path):
    part = "#,2nd try,sex\n" + "".join(f"{row},{row * 7},{'FM'[row % 2]}\n" for row in range(200))
    (path := tmp_path / "joined.csv").write_text(part * 2)
    assert cells(open_table(path, Reading()), ["sex"]) == {"sex": ["F", "M"] * 200}
