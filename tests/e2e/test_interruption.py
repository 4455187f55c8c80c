"""Real processes that are stopped, killed or short of disk space."""

import os
import pickle
import signal
import subprocess
import sys

import psutil
import pytest

import certify
from certify.files import digest_files, new_folder, write_file
from tests import misbehaving as bad
from tests.support import ERRORS, ROOT, people

ASSESS = ["assess", "target.yaml", "--scheme", "scheme.yaml", "--out", "run", "--overwrite"]
# Python tells an audit hook of each rename, link and removal before it happens.
STOP_AT = """
import os, sys
def hook(event, arguments):
    if event in ("os.rename", "os.link", "shutil.rmtree") and not done and {when}:
        done.append(os.kill(os.getpid(), {sent}))
done = []
sys.addaudithook(hook)
"""
SMALL_DISK = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({0}, {0}))"


@pytest.fixture
def start(project):
    (project / "tmp").mkdir()
    started = []

    def start(*arguments, before=""):
        program = f"{before}\nimport certify.cli; certify.cli.main()"
        environment = {**os.environ, "PYTHONPATH": str(ROOT), "TMPDIR": str(project / "tmp")}
        started.append(
            subprocess.Popen(
                [sys.executable, "-B", "-c", program, *map(str, arguments)],
                env=environment,
                stderr=subprocess.PIPE,
                text=True,
                start_new_session=True,
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
        )
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


def hidden(project):
    return list(project.folder.rglob(".*.partial-*"))


def placing(name, sent=signal.SIGKILL):
    when = f"event != 'shutil.rmtree' and os.path.basename(arguments[1]) == {name!r}"
    return STOP_AT.format(
        when=when + " and os.path.basename(arguments[0]) == 'new'", sent=int(sent)
    )


def recorded_run(project):
    data = people(400).assign(p=lambda frame: frame.y)
    assert project.assess(data, ERRORS, label="y").code == 0
    return digest_files(project / "run")


@pytest.mark.parametrize(
    ("sent", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 130), (signal.SIGKILL, -9)]
)
def test_a_hung_worker_ends_with_its_command_and_the_earlier_run_stays(
    project, start, monkeypatch, sent, code
):
    earlier = recorded_run(project)
    project.write("m.pkl", pickle.dumps(bad.Sign(bad.hang)))
    project.prepare(people(400).assign(x=9), ERRORS, model="m.pkl", label="y")
    process = start(*ASSESS, "--trust-model-code")
    assert bad.soon((project / "pids").exists)
    family = [child.pid for child in psutil.Process(process.pid).children(recursive=True)]
    assert set(bad.noted_pids()) < set(family)
    os.killpg(process.pid, sent)
    assert bad.all_ended(family)
    assert "Traceback" not in process.communicate()[1]
    assert (process.returncode, digest_files(project / "run")) == (code, earlier)
    assert bool(hidden(project)) == (sent == signal.SIGKILL)
    if sent == signal.SIGKILL:
        project.prepare("y,p\n1,1\n", ERRORS, label="y")
        monkeypatch.setattr("tempfile.tempdir", str(project / "tmp"))
        assert project.run(*ASSESS[:-2], "other").code == 3
        assert project.run("replay", "other").code == 0  # It needs a temporary folder.
        assert not hidden(project)


@pytest.mark.parametrize("sent", [signal.SIGTERM, signal.SIGKILL])
def test_a_stop_halfway_through_a_replacement_gives_the_earlier_run_back(project, start, sent):
    earlier = recorded_run(project)
    assert start(*ASSESS, "--seed", 5, before=placing("run", sent)).wait() in (130, -9)
    assert (project / "run").exists() == (sent == signal.SIGTERM)
    for leftover in hidden(project):
        assert "did not finish" in project.run("replay", leftover / "new").err
    assert project.run("replay", "run").code == 0
    assert (digest_files(project / "run"), hidden(project)) == (earlier, [])


def test_a_kill_after_a_replacement_leaves_the_new_run(project, start):
    recorded_run(project)
    when = "event == 'shutil.rmtree' and os.path.basename(arguments[0]).startswith('.run.')"
    assert start(*ASSESS, "--seed", 5, before=STOP_AT.format(when=when, sent=9)).wait() == -9
    write_file(project / "anything", b"")
    assert (project.report["setup"]["seed"], hidden(project)) == (5, [])


WRITERS = {
    "out": ["audit", "run", "target.yaml", "--budget", 5, "--strategy", "random", "--out", "out"],
    "compared": [
        *("compare", "target.yaml", "--scheme", "scheme.yaml", "--requirement", "errors"),
        *("--model", "m.pkl", "--model", "./m.pkl", "--trust-model-code", "--out", "compared"),
    ],
    "state/monitor.json": [
        "monitor",
        "target.yaml",
        "data.csv",
        "--scheme",
        "scheme.yaml",
        "--state",
        "state",
    ],
    "run/certificate.json": ["issue", "run", "--key", "k.key", "--issuer", "Issuer"],
}


@pytest.mark.parametrize("result", WRITERS)
def test_other_commands_leave_no_result_and_can_be_run_again(project, start, result):
    if result == "compared":
        project.write("m.pkl", pickle.dumps(bad.Sign()))
        project.prepare(people(400), ERRORS, model="m.pkl", label="y")
    else:
        recorded_run(project)
    certify.keygen("k")
    command, path = WRITERS[result], project / result
    full = start(*command, before=SMALL_DISK.format(500))
    assert "File too large" in full.communicate()[1]
    assert (full.returncode, path.exists(), hidden(project)) == (2, False, [])
    assert start(*command, before=placing(path.name)).wait() == -9
    assert not path.exists()
    assert project.run(*command).code in (0, 3)
    assert path.exists()
    assert [item for item in hidden(project) if item.parent.name != "tmp"] == []


@pytest.mark.parametrize("size", [200, 4000])
def test_a_full_disk_leaves_the_earlier_run(project, start, size):
    earlier = recorded_run(project)
    process = start(*ASSESS, before=SMALL_DISK.format(size))
    error = process.communicate()[1]
    assert ("File too large" in error, "Traceback" in error) == (True, False)
    assert (process.returncode, digest_files(project / "run"), hidden(project)) == (2, earlier, [])


def test_a_kill_while_issue_renews_the_dossier_does_not_spoil_the_run(project, start):
    recorded_run(project)
    project.write("run/dossier.html", "From an earlier release")
    project.redigest()
    certify.keygen("k")
    assert start(*WRITERS["run/certificate.json"], before=placing("manifest.json")).wait() == -9
    assert project.issue().code == 0
    assert project.verify("--run", "run").code == project.run("replay", "run").code == 0


def test_keygen_completes_a_pair_that_a_kill_left_half_written(project, start):
    assert start("keygen", "--out", "k", before=placing("k.pub")).wait() == -9
    private = (project / "k.key").read_bytes()
    assert "no new key" in project.run("keygen", "--out", "k").err
    assert ((project / "k.key").read_bytes(), hidden(project)) == (private, [])
    recorded_run(project)
    assert project.issue().code == project.verify().code == 0


def test_the_work_of_a_running_command_is_no_leftover(project, start):
    project.prepare("y,p\n1,1\n", ERRORS, label="y")
    with new_folder(project / "slow") as folder:
        write_file(folder / "kept", b"kept")
        assert start(*ASSESS).wait() == 3
    assert (project / "slow/kept").read_bytes() == b"kept"
