"""Puts a copy of what a release stored into a test's folder."""

import json
import shutil
from base64 import b64decode
from datetime import datetime, timedelta
from pathlib import Path

import pandas as pd

from tests.support import ROOT

FORMATS = sorted(path.name for path in (ROOT / "tests/stored").iterdir())

BOUNDARY = -2.0577252 / 4.277584
"""By its coefficients, model.onnx says "yes" above this x."""


def read(path):
    return json.loads(Path(path).read_text("utf-8"))


def signed(path):
    return json.loads(b64decode(read(path)["dsseEnvelope"]["payload"]))["predicate"]


def picked(folder):
    return [pick["row"] for pick in read(f"{folder}/audit.json")["picks"]]


def is_wrong(data):
    return (data.x > BOUNDARY) != (data.y == "yes")


def registry(project, *arguments):
    return project.run("registry", *arguments, "--registry", "registry.db")


def open_stored(project, monkeypatch, name):
    """The clock stands an hour after the folder's status list was signed."""
    shutil.copytree(ROOT / "tests/stored" / name, project.folder, dirs_exist_ok=True)
    project.now = datetime.fromisoformat(signed("status.json")["issued_at"]) + timedelta(hours=1)

    class Stopped(datetime):
        @classmethod
        def now(cls, tz=None):
            return project.now

    monkeypatch.setattr("certify.formats.base.datetime", Stopped)
    monkeypatch.setattr("certify.signing.verification._today", lambda: project.now.date())
    project.checks = {"trust": "trust.json", "status": "status.json"}
    project.data = pd.read_csv("test.csv")
    project.wrong = is_wrong(project.data)
    return project
