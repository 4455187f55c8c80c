"""A table that another program writes while it is read, as a live log is."""

import hashlib
import json
import os

import pandas as pd
import pytest

from certify.errors import InputError
from certify.formats.target_settings import Reading
from certify.tables import snapshots
from certify.tables.base import Table
from certify.tables.readers import open_log, open_table
from tests.support import BODY, ERRORS, people, pipeline
from tests.table_forms import jsonl, parquet

LOG = people(300).assign(p=lambda frame: frame.y)
MONITOR = ("monitor", "target.yaml", "log", "--scheme", "scheme.yaml", "--state", "s")


def csv(frame):
    return frame.to_csv(index=False).encode()


def count(table):
    return sum(len(rows.numbers) for rows in table.batches())


def append(path, content):
    with path.open("ab") as file:
        file.write(content)


@pytest.fixture
def grow(monkeypatch):
    """Make a file get a further row before every pass over any table."""

    def start(path):
        batches, row = Table.batches, path.read_bytes().splitlines(keepends=True)[-1]

        def growing(self, *arguments, **options):
            append(path, row)
            return batches(self, *arguments, **options)

        monkeypatch.setattr(Table, "batches", growing)
        return hashlib.sha256(path.read_bytes()).hexdigest()

    return start


def state(project):
    return json.loads((project / "s/monitor.json").read_text())


@pytest.mark.parametrize("save", [csv, jsonl])
@pytest.mark.parametrize("rows", [0, 100, 300])
def test_an_open_table_keeps_the_rows_of_its_digest(project, save, rows):
    path = project.write("log", save(LOG[:200]))
    table = open_table(path, Reading())
    path.write_bytes(save(LOG[:rows]))
    assert (count(table), table.sha256) == (200, hashlib.sha256(save(LOG[:200])).hexdigest())


@pytest.mark.parametrize("name", ["t", "t/part"])
@pytest.mark.parametrize("content", [parquet(LOG), b"PAR1"], ids=["replaced", "truncated"])
def test_parquet_that_changes_stops_the_reading(project, name, content):
    path = project.write(name, parquet(LOG[:200]))
    table = open_table(project / "t", Reading())
    path.write_bytes(content)
    with pytest.raises(InputError, match="changed while it was being read"):
        count(table)


def test_a_write_during_the_copy_is_harmless_only_if_it_adds_to_the_end(project, monkeypatch):
    digest = snapshots.Snapshot._digest

    def opened_during(write):
        def interrupted(self, *arguments):
            found = digest(self, *arguments)
            write(self.origin)
            return found

        monkeypatch.setattr(snapshots.Snapshot, "_digest", interrupted)
        return open_table(project.write("log", "g,n\na,10\nb,2"), Reading())

    table = opened_during(lambda path: append(path, b"0\n"))
    assert (count(table), table.sha256) == (1, hashlib.sha256(b"g,n\na,10\n").hexdigest())
    for write in (lambda path: path.write_text("g,n\nc,30\nd,40\n"), lambda p: os.truncate(p, 4)):
        with pytest.raises(InputError, match="changed while it was being read"):
            opened_during(write)


def test_the_monitor_counts_one_state_of_a_growing_log(project, grow):
    project.prepare(LOG, ERRORS, label="y")
    grow(project.write("log", LOG))
    assert project.run(*MONITOR).code == 0
    assert state(project)["rows"] == state(project)["batches"][0]["readings"]["errors"]["n"]


def test_a_comparison_and_an_audit_record_the_state_that_they_read(project, grow):
    project.prepare(LOG, ERRORS, model=pipeline(LOG, ["city"]), label="y")
    (project / "model.skops").replace("other.skops")
    project.prepare(LOG, ERRORS, model=pipeline(LOG), label="y")
    digest = grow(project / "data.csv")
    models = ["--model", "model.skops", "--model", "other.skops", "--requirement", "errors"]
    project.run("compare", "target.yaml", "--scheme", "scheme.yaml", *models, "--out", "c")
    project.write("data.csv", LOG)
    project.run("audit", "run", "target.yaml", "--budget", 5, "--strategy", "random", "--out", "a")
    for name in ("c/comparison.json", "a/audit.json"):
        data = json.loads((project / name).read_text())["data"]
        assert (data["rows"], data["sha256"]) == (300, digest)


@pytest.mark.parametrize("name", ["data.csv", "train.csv"])
def test_an_assessment_that_could_not_be_replayed_stops(project, grow, name):
    project.write("train.csv", people(50, seed=1))
    project.prepare(LOG, ERRORS, label="y", train_data="train.csv")
    grow(project / name)
    result = project.run("assess", "target.yaml", "--scheme", "scheme.yaml", "--out", "run")
    assert (result.code, (project / "run").exists()) == (2, False)
    assert f"{name}: the file changed" in result.err


def test_replay_and_issue_stop_at_a_table_that_grows(project, grow):
    project.prepare(LOG, ERRORS, model=pipeline(LOG), label="y")
    project.run("assess", "target.yaml", "--scheme", "scheme.yaml", "--out", "run")
    grow(project / "data.csv")
    for command in (lambda: project.run("replay", "run"), lambda: project.issue(*BODY)):
        project.write("data.csv", LOG)
        result = command()
        assert result.code == 2
        assert "changed while it was being read" in result.err


@pytest.mark.parametrize("save", [csv, jsonl, lambda frame: csv(frame).replace(b",", b";")])
def test_a_log_that_is_cut_anywhere_in_its_last_line_gives_only_whole_rows(project, save):
    content = save(LOG[:50].assign(p=["yes", "no"] * 24 + ["no", "yes"]))
    for end in range(content.rindex(b"\n", 0, -1) + 2, len(content) + 1):
        table = open_log(project.write("log", content[:end]), Reading()).table
        is_whole = end >= len(content) - 1
        assert count(table) == 49 + is_whole
        assert any("still being written" in note for note in table.notes) != is_whole


@pytest.mark.parametrize("save", [csv, jsonl])
def test_each_row_of_a_log_counts_once_however_often_it_is_given(project, save):
    project.prepare(LOG, ERRORS, label="y", read={"replace": {"sex": {"Male": "Man"}}})
    content = save(LOG)
    for rows in (100, 100, 103, 250):
        project.write("log", content[: len(save(LOG[:rows])) + 3])
        assert (project.run(*MONITOR).code, state(project)["rows"]) == (0, rows)
    project.write("log", content)
    project.run(*MONITOR)
    assert [batch["rows"] for batch in state(project)["batches"]] == [100, 3, 147, 50]


def test_a_rotated_log_adds_only_its_new_rows(project):
    project.prepare(LOG, ERRORS, label="y")
    project.write("log", LOG[:100])
    project.run(*MONITOR)
    project.write("log.1", LOG[:120])
    project.write("log", LOG[120:])
    project.run(*MONITOR, "log.1")
    assert [batch["rows"] for batch in state(project)["batches"]] == [100, 180, 20]


def test_a_last_number_that_was_cut_does_not_make_the_log_count_twice(project):
    log = LOG.assign(amount=[10.0**-3 + n / 7 for n in range(300)])
    project.prepare(log, ERRORS, label="y")
    for content in (csv(log[:100])[:-3], csv(log)):
        project.write("log", content)
        project.run(*MONITOR)
    assert [batch["rows"] for batch in state(project)["batches"]] == [100, 200]


def test_a_grown_log_brings_late_labels_for_its_earlier_rows(project):
    project.prepare(LOG, ERRORS, label="y")
    for log in (pd.concat([LOG[:60], LOG[60:100].assign(y=None)]), LOG):
        project.write("log", log)
        result = project.run(*MONITOR)
    assert "counted 40 new labels" in result.out + result.err
    assert state(project)["rows"] == 300
