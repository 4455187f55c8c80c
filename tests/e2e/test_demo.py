import shutil
import socket
import subprocess
import sys
import sysconfig
import venv

import pytest

import certify
from tests.support import ROOT


def test_the_demo_fails_one_model_and_signs_another_with_no_network(project, monkeypatch):
    monkeypatch.delenv("CERTIFY_KEY_PASSPHRASE")
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("it used the network"))
    project.write("certify-demo/earlier.txt", "kept")
    result, out = project.run("demo"), project / "certify-demo-2"
    assert result.code == 0
    assert "synthetic" in result.out
    for name, verdict in (("run-past-decisions", "fail"), ("run-repayments", "pass")):
        assert certify.load_report(out / name).verdict == verdict
        assert str(out / name / "dossier.html") in result.out
    assert (
        certify.verify(out / "run-repayments/certificate.json", key=out / "vendor.pub").claim.kind
        == "declaration"
    )
    assert project.run("demo", "--out", out).code == 2


def call(*command, cwd=None):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_runs_when_installed_outside_the_checkout(tmp_path, program, source, monkeypatch):
    """The new environment borrows this one's libraries, but not its editable certify."""
    copy = tmp_path / "source"
    shutil.copytree(
        ROOT, copy, ignore=shutil.ignore_patterns(".*", "__pycache__", "certify-demo*", "dist")
    )
    if source == "wheel":
        call(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, copy)
        package = next(tmp_path.glob("*.whl"))
    else:
        git = [program("git"), "-c", "user.name=test", "-c", "user.email=test@example.org"]
        for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Test"]):
            call(*git, *step, cwd=copy)
        package = f"git+{copy.as_uri()}"
    monkeypatch.delenv("PYTHONPATH", raising=False)
    venv.create(tmp_path / "env", symlinks=True)
    libraries = next(tmp_path.glob("env/lib/*/site-packages"))
    (libraries / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    flags = ["--no-deps", "--no-index", "--no-build-isolation", "--ignore-installed"]
    python = tmp_path / "env/bin/python"
    call(python, "-m", "pip", "install", *flags, package, cwd=tmp_path)
    shutil.rmtree(copy)
    assert str(libraries) in call(
        python, "-c", "import certify; print(certify.__file__)", cwd=tmp_path
    )
    assert "Valid declaration" in call(tmp_path / "env/bin/certify", "demo", cwd=tmp_path)
