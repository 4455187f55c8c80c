"""Batches on all cores, and on a real Dask cluster, give the run that one core gives."""

import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pandas as pd
import psutil
import pytest

import certify
from certify.dataset import distinct
from certify.engine import cluster, executors
from certify.errors import InputError
from certify.formats.target_settings import Reading
from certify.models.worker.model import WorkerModel
from certify.tables.columns import profile
from certify.tables.readers import open_table
from tests.media import KINDS, write_shapes
from tests.misbehaving import soon
from tests.support import ERRORS, RATIO, VARIANCE, given, people, pipeline

NOISE = given({"id": "noise", "spec": "reliability/noise-sensitivity", "at_most": 0.5}, sample=300)
REASONS = given({"id": "reasons", "spec": "transparency/reasoning-errors", "at_most": 1}, sample=99)
TARGET = {
    "label": "y",
    "favorable": "yes",
    "protected": ["sex"],
    "reasoning": {"irrelevant": "sex"},
}
SLOW = """\
import os, pathlib, time
def predict(frame):
    pathlib.Path({marks!r}, str(os.getpid())).touch()
    time.sleep({pause} if len(os.listdir({marks!r})) < 3 else 0.02)
    if {dies} and (frame.x == 99).any():
        os._exit(3)
    return (frame.x > 0).map({{True: "yes", False: "no"}}).to_numpy()
"""


def assess(out, **options):
    certify.assess("target.yaml", "scheme.yaml", out=out, trust_model_code=True, **options)
    report = json.loads(Path(out, "report.json").read_text())
    del report["setup"]["assessed_at"]
    return report  # It holds the digest of each evidence file.


def with_slow_model(project, data, pause=0.05, dies=False):
    (project / "marks").mkdir()
    project.write("m.py", SLOW.format(marks=str(project / "marks"), pause=pause, dies=dies))
    project.prepare(
        data, ERRORS, model="m.py:predict", label="y", features=["x"], classes=["no", "yes"]
    )


@pytest.fixture
def three_cores(monkeypatch):
    def switch_on():
        monkeypatch.setattr(executors, "usable_cores", lambda: 3)
        monkeypatch.setattr(executors, "PATIENCE", 0)

    return switch_on


def test_replicas_give_the_bytes_that_one_core_gives(project, three_cores, monkeypatch):
    model = pipeline(people(seed=1), ["x", "city", "sex"])
    project.prepare(people(3000), ERRORS, RATIO, VARIANCE, NOISE, REASONS, model=model, **TARGET)
    alone, copies, replica = assess("alone", batch_size=700), [], WorkerModel.replica
    three_cores()
    monkeypatch.setattr(
        WorkerModel, "replica", lambda self: copies.append(replica(self)) or copies[-1]
    )
    assert assess("together", batch_size=700) == alone
    assert len(copies) == 2
    assert certify.replay("alone")


def test_an_onnx_model_runs_on_one_thread_and_so_gets_replicas(project, three_cores, monkeypatch):
    from tests.models.model_files import as_onnx

    as_onnx(pipeline(people(seed=1), ["x", "city"]), people()[["x", "city"]])
    project.prepare(people(3000), ERRORS, model="m.onnx", label="y")
    alone, copies, replica = assess("alone", batch_size=100), [], WorkerModel.replica
    three_cores()
    monkeypatch.setattr(
        WorkerModel, "replica", lambda self: copies.append(replica(self)) or copies[-1]
    )
    assert assess("together", batch_size=100) == alone
    assert copies


@pytest.mark.parametrize(("batch_size", "threads"), [(100, [1, 3]), (1000, [])])
def test_the_first_job_leaves_cores_for_those_to_come(project, monkeypatch, batch_size, threads):
    project.prepare(people(1000), ERRORS, model=pipeline(people(seed=1), ["x"]), label="y")
    monkeypatch.setattr(executors, "usable_cores", lambda: 3)
    monkeypatch.setattr(executors, "PATIENCE", 1000)
    given_threads = []
    monkeypatch.setattr(WorkerModel, "use_threads", lambda _, count: given_threads.append(count))
    assess("run", batch_size=batch_size)
    assert given_threads == threads


def test_a_replica_that_dies_ends_the_run_and_all_the_others(project, three_cores):
    data = people(3000)
    data.loc[2500, "x"] = 99
    with_slow_model(project, data, dies=True)
    three_cores()
    with pytest.raises(InputError, match="ended its process, with status 3"):
        assess("run", batch_size=100)
    assert not (project / "run").exists()
    assert not any(psutil.pid_exists(int(mark.name)) for mark in (project / "marks").iterdir())


def test_no_copy_is_loaded_that_the_memory_would_not_hold(project, three_cores):
    with_slow_model(project, people(1000))
    three_cores()
    assess("run", batch_size=100, model_memory=0.22)  # A worker has over 0.08 GB.
    assert len(list((project / "marks").iterdir())) == 1


def test_copies_are_counted_alike_in_memory_and_on_disk(project, monkeypatch):
    data = people(30_000).assign(p="yes")
    project.write("train.csv", pd.concat([people(500, 1), data[:700]]))
    project.prepare(pd.concat([data, data[:1500]]), ERRORS, label="y", train_data="train.csv")
    whole = assess("whole")["setup"]["independence"]
    monkeypatch.setattr(distinct, "ROWS_IN_A_PART", 4000)
    assert assess("parts")["setup"]["independence"] == whole
    assert (whole["duplicates"], whole["in_training"]) == (1500, 1400)


def untidy_csv(frame, path):
    lines = frame.to_csv(index=False).splitlines()
    for at in (2900, 1025, 1024, 3):
        lines.insert(at, ",,,,")
    path.write_bytes("\r\n".join(["\ufeffA title", *lines]).encode())


def in_parts(frame, path):
    frame.to_parquet(path, partition_cols=["sex"], row_group_size=400)


@pytest.mark.parametrize("save", [untidy_csv, in_parts, pd.DataFrame.to_parquet])
def test_a_part_read_by_itself_is_that_part_of_the_whole(tmp_path, save):
    save(people(3000), tmp_path / "table")
    table = open_table(tmp_path / "table", Reading(replace={"city": {"A": "Z"}}))
    profile(table)
    whole, (shared, _) = next(table.batches(["x", "city", "sex"])).cells, table.shared()
    for start, stop in ((0, 1), (0, 1021), (1021, 1024), (700, 2999), (2999, 3000)):
        assert shared.part(["x", "city", "sex"], start, stop).cells == whole[start:stop]


@pytest.mark.parametrize("content", ['a,b\n"x\ny",1\nz,2\n', "a,b\rx,1\rz,2\r"])
def test_a_file_whose_lines_are_not_its_rows_is_not_read_in_parts(tmp_path, content):
    (tmp_path / "t.csv").write_bytes(content.encode())
    table = open_table(tmp_path / "t.csv", Reading())
    assert (profile(table)[1], table.shared()) == (2, None)


@pytest.fixture(scope="module")
def dask(tmp_path_factory):
    """A scheduler and two workers on loopback, in a folder that has none of the files."""
    from distributed import Client

    folder, command = tmp_path_factory.mktemp("dask"), [sys.executable, "-m", "dask"]
    command += ["--host", "127.0.0.1", "--scheduler-file", "s.json", "--no-dashboard"]
    command += ["--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as stack:

        def start(role, *flags):
            process = subprocess.Popen([*command[:3], role, *command[3:], *flags], cwd=folder)
            stack.callback(process.wait)
            stack.callback(process.kill)
            return process

        start("scheduler", "--port", "0")
        workers = [start("worker", "--nthreads", "1", "--no-nanny") for _ in range(2)]
        with Client(
            scheduler_file=str(folder / "s.json"), set_as_default=False, timeout=120
        ) as client:
            client.wait_for_workers(2, timeout=120)
            address = client.scheduler.address
        yield address, workers


def test_a_cluster_gives_the_local_run_of_a_joined_table(project, dask, caplog):
    data = people(3000).assign(id=range(3000))
    project.write("late.csv", data[["id", "sex", "y"]][:20:-1])
    first, join = data[["id", "x"]].assign(p=data.y), {"data": "late.csv", "on": "id"}
    project.prepare(first, ERRORS, RATIO, join=join, label="y", favorable="yes", protected="sex")
    assert assess("spread", scheduler=dask[0], batch_size=700) == assess("local")
    assert "sent to the cluster" not in caplog.text


def test_a_cluster_gives_the_local_run_also_when_a_worker_is_killed(project, dask, caplog):
    address, workers = dask
    model = pipeline(people(seed=1), ["x", "city", "sex"])
    project.prepare(people(3000), ERRORS, RATIO, VARIANCE, NOISE, REASONS, model=model, **TARGET)
    assert assess("spread", scheduler=address, batch_size=500) == assess("local", batch_size=500)
    assert project.run("replay", "local", "--scheduler", address).code == 0
    assert "sent to the cluster" not in caplog.text

    data = people(3000)
    data.assign(p=data.y).to_csv("packed.csv.gz", index=False)
    project.prepare(Path("packed.csv.gz"), ERRORS, label="y")
    assert assess("sent", scheduler=address) == assess("kept")
    assert "sent to the cluster" in caplog.text

    with_slow_model(project, data, pause=0.5)
    killed = []

    def kill_midway(done, total):
        """Once the model has run here and on both workers."""
        if len(list((project / "marks").iterdir())) == 3 and not killed:
            os.kill(workers[0].pid, signal.SIGKILL)
            killed.append(done)

    survived = assess("survived", scheduler=address, batch_size=50, progress=kill_midway)
    assert 0 < killed[0] < 2900
    assert survived == assess("undisturbed")


def test_no_argument_equals_a_key_and_the_workers_release_the_model(project, dask, monkeypatch):
    """Dask 2024.8 puts a task's result in the place of any argument that equals its key."""
    from distributed import Client

    keys, texts, submit = set(), set(), Client.submit

    def noting(client, function, *arguments, key):
        keys.add(key)
        texts.update(item for item in arguments if isinstance(item, str))
        return submit(client, function, *arguments, key=key)

    monkeypatch.setattr(Client, "submit", noting)
    with_slow_model(project, people(300), pause=0)
    assess("run", scheduler=dask[0], batch_size=100)
    assert (len(keys), len(texts), keys & texts) == (4, 1, set())
    processes = [int(mark.name) for mark in (project / "marks").iterdir()]
    assert len(processes) > 1
    assert soon(lambda: not any(map(psutil.pid_exists, processes)), 30)


def test_a_worker_that_sees_other_data_or_another_release_is_refused(project, dask, monkeypatch):
    data = people(300).assign(p="yes")
    project.prepare(data, ERRORS, label="y")
    with pytest.raises(InputError, match=r"On the worker .* is not the file that was read here"):
        assess(
            "run",
            scheduler=dask[0],
            progress=lambda *_: project.write("data.csv", data.assign(p="non")),
        )
    project.write("data.csv", data)
    monkeypatch.setattr("certify.engine.software.VERSION", "99")
    with pytest.raises(InputError, match=r"has certify .*, but the run has 99"):
        assess("run", scheduler=dask[0])
    with pytest.raises(InputError, match="only a model from a file"):
        assess("run", scheduler=dask[0], model=pipeline(data), prediction=None)


@pytest.mark.parametrize("column", ["file", "mask"])
def test_a_worker_that_sees_another_image_or_mask_is_refused(project, dask, column):
    data = write_shapes(project.folder, 8)[0]
    data["mask"] = write_shapes(project.folder, 8, seed=2)[0].file
    project.write("m.py", "def predict(rows):\n    return ['level'] * len(rows)\n")
    settings = {"image": "file", "classes": KINDS[:2], "reasoning": {"masks": "mask"}}
    project.prepare(data, ERRORS, model="m.py:predict", label="y", **settings)
    assert assess("spread", scheduler=dask[0]) == assess("local")

    def swap(done, total):
        shutil.copy(data[column][0], data[column][1])

    with pytest.raises(InputError, match=r"On the worker .* is not the file that was read here"):
        assess("run", scheduler=dask[0], progress=swap)


def test_a_cluster_without_workers_or_a_scheduler_is_bad_input(project, dask, monkeypatch):
    address, workers = dask
    project.prepare(people(300).assign(p="yes"), ERRORS, label="y")
    for worker in workers:
        worker.kill()
    monkeypatch.setattr(cluster, "ALONE_SECONDS", 1)
    command = ("assess", "target.yaml", "--scheme", "scheme.yaml", "--out", "run", "--scheduler")
    for given_address, says in (
        (address, "no workers"),
        ("nonsense://x", "no Dask"),
        (" ", "empty"),
    ):
        result = project.run(*command, given_address)
        assert (result.code, says in result.err) == (2, True), result.err
