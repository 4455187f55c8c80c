import gc
import os
import shutil
from pathlib import Path

# Test workers run side by side, so each keeps to one thread.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import pytest
from hypothesis import settings

from certify.auditor.learning import strategies
from certify.models.worker import processes
from certify.scores.registry import load_shipped
from tests.local_worker import start_worker
from tests.support import ROOT, Project

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_configure():
    gc.set_threshold(100_000)  # As the command does.
    load_shipped()  # Tests replace and copy what is registered.


def pytest_collection_finish():
    gc.freeze()  # Otherwise each full collection walks through all of torch and transformers.


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.skipped and os.environ.get("CI") and not item.get_closest_marker("gpu"):
        report.outcome = "failed"
        report.longrepr = f"CI must run every test, but: {report.longrepr}"
    return report


@pytest.fixture(autouse=True)
def local_workers(request, monkeypatch):
    """Keep models in this process, but for end-to-end tests and those marked `real_worker`."""
    if not request.node.get_closest_marker("real_worker") and request.path.parent.name != "e2e":
        monkeypatch.setattr("certify.models.worker.model.Worker", start_worker)


@pytest.fixture(autouse=True, scope="session")
def own_journals(tmp_path_factory):
    """Keep the replies of interrupted commands out of the user's cache."""
    os.environ["CERTIFY_JOURNALS"] = str(tmp_path_factory.mktemp("journals"))


@pytest.fixture(autouse=True, scope="module")
def fresh_preloads():
    """Keep a restarted fork server from importing all the libraries that earlier tests needed."""
    processes.imported.clear()


@pytest.fixture
def short_trial(monkeypatch):
    """Leave the two networks out of the comparison that `audit train` prints. They take seconds."""
    applicable = strategies.applicable
    monkeypatch.setattr(
        strategies,
        "applicable",
        lambda is_regression: [
            name for name in applicable(is_regression) if name not in ("agent", "network")
        ],
    )


@pytest.fixture
def project(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CERTIFY_KEY_PASSPHRASE", "a passphrase for tests")
    return Project(tmp_path, capsys)


@pytest.fixture(scope="session")
def public_data():
    folder = Path(os.environ.get("CERTIFY_TEST_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip(f"the public data sets are not in {folder}; set CERTIFY_TEST_DATA")
    return folder


@pytest.fixture(scope="session")
def program():
    return lambda name: shutil.which(name) or pytest.skip(f"{name} is not installed")


@pytest.fixture(scope="module")
def browser(program):
    from playwright.sync_api import sync_playwright

    path = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-quic"])
