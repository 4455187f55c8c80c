"""What a run, a monitor and a registry keep when processes are killed or write at once."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.certifier.registries import DB, history, issued
from tests.monitoring.logs import ARGUMENTS, RECORDED, STRICT, log, state_of
from tests.support import (
    BODY,
    ERRORS,
    ROOT,
    people,
    pipeline,
)

ASSESS = ["assess", "target.yaml", "--scheme", "scheme.yaml", "--out", "run"]


@pytest.mark.parametrize(("sent", "code"), [(signal.SIGTERM, 130), (signal.SIGKILL, -9)])
def test_an_interrupted_assessment_leaves_no_run(project, sent, code):
    project.prepare("y,p\n1,1\n", ERRORS, label="y")
    program = (
        "import os, certify.runs.assess as a, certify.cli as c;"
        f"a.render_pages = lambda report: os.kill(os.getpid(), {int(sent)}); c.main()"
    )
    assert subprocess.run([sys.executable, "-c", program, *ASSESS], check=False).returncode == code
    assert not os.path.lexists("run")


@pytest.mark.parametrize("moment", ["fsync", "replace"])
def test_a_kill_while_writing_loses_no_counted_batch_and_counts_none_twice(project, moment):
    project.prepare(log(100), STRICT, **RECORDED)
    batches = [project.write(f"day{n}.csv", log(300, 0.2, n)) for n in range(3)]
    program = (
        f"import os, certify.cli; real, calls = os.{moment}, []\n"
        "def dying(*arguments):\n"
        "    calls.append(1)\n"
        "    return os.kill(os.getpid(), 9) if len(calls) == 3 else real(*arguments)\n"
        f"os.{moment} = dying; certify.cli.main()"
    )
    command = ["monitor", "target.yaml", *batches, *ARGUMENTS]
    assert subprocess.run([sys.executable, "-c", program, *command], check=False).returncode == -9
    assert state_of(project)["rows"] in (300, 600)
    project.run(*command)
    resumed = state_of(project)
    assert not list(project.folder.glob("state/.*partial*"))
    (project / "state").rename(project / "earlier")
    project.run(*command)
    assert (resumed["rows"], resumed["deployed"]) == (900, state_of(project)["deployed"])


def test_calls_at_the_same_time_lose_nothing(project):
    project.prepare(log(100), STRICT, **RECORDED)
    command = [sys.executable, "-m", "certify", "monitor", "target.yaml", *ARGUMENTS]
    days = [
        [project.write(f"day{n}-{k}.csv", log(100, seed=10 * n + k)) for k in range(8)]
        for n in (1, 2)
    ]
    assert [process.wait() for process in [subprocess.Popen([*command, *day]) for day in days]] == [
        0,
        0,
    ]
    assert state_of(project)["rows"] == 1600


def stress(project, *arguments):
    project.passing_run()
    project.issue()
    project.issue("--report", "--out", "report.json")
    command = [sys.executable, ROOT / "tests/registry_stress.py", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert project.run("registry", "check", "--registry", "stress.db").code == 0
    events = history(project, file="stress.db")
    stored = [f"{e['action']} {e.get('certificate') or e['id']}" for e in events]
    return done.stdout.splitlines(), stored


def test_a_hundred_kills_during_writes_lose_nothing_that_was_acknowledged(project):
    said, stored = stress(project, "kill", "100")
    acknowledged = [line for line in said if not line.startswith("killed")]
    assert len(said) - len(acknowledged) == 100
    assert "killed midway" in said
    assert {"visit", "nonconformity", "close"} <= {line.split()[0] for line in acknowledged}
    assert set(acknowledged) <= set(stored)
    assert len(stored) <= len(acknowledged) + 100


def test_eight_writers_at_once_create_one_registry_with_every_change(project):
    said, stored = stress(project, "together", "8")
    assert len(said) == 8 * 2 * 8
    assert sorted(said) == sorted(stored)
    assert [path.name for path in Path().glob("stress.db*")] == ["stress.db"]


ISSUE = ["issue", "run", "--key", "k.key", "--issuer", "Issuer", *BODY, *DB]


def drawn_run(project):
    """Assess a run whose random draws a body makes again, so that `issue` changes its files."""
    noise = {"id": "noise", "spec": "reliability/noise-sensitivity", "at_most": 0.9}
    assert project.assess(people(), noise, model=pipeline(people(seed=1)), label="y").code == 0


def test_after_a_kill_before_the_file_issue_writes_out_the_stored_certificate(project):
    project.passing_run()
    first = issued(project)
    (project / "run/certificate.json").unlink()
    drawn_run(project)
    project.write(
        "details.yaml",
        (project / "details.yaml")
        .read_text()
        .replace("unseen-in-training", "unseen-in-training\n- reused-test-rows"),
    )
    program = (
        "import os, sys, certify.cli, certify.certifier.issue;"
        "sys.modules['certify.certifier.issue'].write_file = lambda *_: os.kill(os.getpid(), 9);"
        "certify.cli.main()"
    )
    command = [sys.executable, "-c", program, *ISSUE, "--supersedes", first]
    assert subprocess.run(command, check=False).returncode == -9
    assert list(project.folder.glob("run/earlier-*"))
    assert not (project / "run/certificate.json").exists()
    before = history(project)
    assert [event["action"] for event in before] == ["issue", "issue", "supersede"]
    assert issued(project, "--supersedes", first) == before[1]["certificate"]
    assert history(project) == before
    assert project.verify("--run", "run").code == 0


def test_two_issues_at_once_give_one_certificate_that_fits_the_run(project):
    drawn_run(project)
    project.issue("--out", "declaration.json")
    command = [sys.executable, "-m", "certify", *ISSUE, "--out"]
    started = [subprocess.Popen([*command, name]) for name in ("a.json", "run/certificate.json")]
    assert [process.wait() for process in started] == [0, 0]
    assert (project / "a.json").read_bytes() == (project / "run/certificate.json").read_bytes()
    assert len(history(project)) == 1
    assert project.verify("--run", "run").code == 0
