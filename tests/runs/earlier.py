"""Lays out runs that release 0.1.0 wrote, for a test to choose one."""

import shutil
from datetime import timedelta

import certify
from tests.support import ROOT


def earlier_runs(folder, project, monkeypatch):
    """The function returned makes one of them `run`, and gives the day on which `issue` signs."""
    shutil.copytree(ROOT / folder, project.folder, dirs_exist_ok=True)

    def choose(name):
        (project / name).rename(project / "run")
        next_day = certify.load_report("run").setup.assessed_at + timedelta(days=1)
        monkeypatch.setattr("certify.certifier.issue.now", lambda: next_day)
        return next_day.date().isoformat()

    return choose
