"""A folder in which a test acts as a user, and the small models and tables that tests share."""

import hashlib
import json
import re
import shlex
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import skops.io
import yaml
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from certify import cli

ROOT = Path(__file__).parent.parent

ACCURACY = {"id": "accuracy", "spec": "performance/accuracy", "at_least": 0.7}
ERRORS = {"id": "errors", "spec": "reliability/prediction-errors", "at_most": 0.3}
FLOOR = {"id": "floor", "spec": "performance/worst-class-recall", "at_least": 0.6}
RATIO = {"id": "ratio", "spec": "fairness/impact-ratio", "at_least": 0.8}
GAP = {"id": "gap", "spec": "fairness/equal-opportunity", "at_most": 0.1}
VARIANCE = {"id": "variance", "spec": "fairness/protected-variance", "at_most": 0.05}
UNAWARE = {"id": "unaware", "spec": "fairness/unawareness", "at_most": 0}

TOLD = {"inputs-as-in-use": "A perfect toy model reads a copy of the label."}

BODY = [
    "--role",
    "body",
    "--evaluator",
    "Team A",
    "--decided-by",
    "Panel B",
    "--details",
    "details.yaml",
]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.S)


def commands(page, program):
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith(program)]


def in_days(days):
    return (datetime.now(UTC) + timedelta(days=days)).date()


def given(requirement, **parameters):
    return {**requirement, "with": parameters}


def unlimited(requirement):
    return {key: value for key, value in requirement.items() if not key.startswith("at_")}


def scheme(*requirements, **more):
    return {"id": "test", "version": 1, "title": "Test", "requirements": list(requirements), **more}


def groups(**counts):
    """Recorded right decisions `p` for groups `g`, each given as (favorable, rows)."""
    rows = [(name, int(index < good)) for name, (good, n) in counts.items() for index in range(n)]
    return pd.DataFrame(rows, columns=["g", "p"]).assign(y=lambda frame: frame.p)


def people(rows=2000, seed=0):
    """The outcome follows `x` alone, with a little noise."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "x": random.normal(size=rows),
            "city": random.choice(["A", "B", "C"], rows),
            "sex": random.choice(["Female", "Male"], rows),
            "age": random.integers(20, 70, rows),
        }
    )
    return frame.assign(y=np.where(frame.x + random.normal(0, 0.4, rows) > -0.5, "yes", "no"))


def pipeline(frame, columns=("x", "city"), label="y", last=None, unknown="error"):
    inputs = frame[list(columns)]
    text = list(inputs.select_dtypes(exclude=["number", "bool"]))
    encoder = OneHotEncoder(sparse_output=False, handle_unknown=unknown)
    encode = make_column_transformer((encoder, text), remainder="passthrough")
    return make_pipeline(encode, LogisticRegression() if last is None else last).fit(
        inputs, frame[label]
    )


def reasons(finding):
    """The codes of what keeps a finding from a verdict."""
    return [notice.code for notice in finding.notices.reasons]


class Rule:
    """A model whose answers a test can work out by hand."""

    def __init__(self, inputs, function, classes=None):
        self.feature_names_in_ = np.array(inputs)
        self.predict = function
        if classes is not None:
            self.classes_ = np.array(classes)


@dataclass
class Result:
    code: int
    out: str
    err: str


class Project:
    def __init__(self, folder, capsys):
        self.folder, self._capsys = folder, capsys

    def __truediv__(self, name):
        return self.folder / name

    def run(self, *arguments):
        self._capsys.readouterr()
        result = Result(cli.run([str(item) for item in arguments]), *self._capsys.readouterr())
        assert "Traceback" not in result.err, result.err
        return result

    def write(self, name, content):
        path = self / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, pd.DataFrame):
            content = content.to_csv(index=False)
        elif isinstance(content, dict):
            content = yaml.safe_dump(content, sort_keys=False, allow_unicode=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def prepare(self, data, *requirements, model=None, conditions=None, **settings):
        """Write the data, a target and a scheme. Without a model, `p` holds recorded outputs."""
        target = {"name": "Model", "vendor": "Vendor", "intended_use": "Tests", "data": "data.csv"}
        if isinstance(data, Path):
            target["data"] = data.name
        else:
            self.write("data.csv", data)
        if model is None:
            target["prediction"] = "p"
        elif isinstance(model, str):
            target["model"] = model
        else:
            target["model"] = self.write("model.skops", skops.io.dumps(model)).name
        self.write("target.yaml", {**target, **settings})
        self.write("scheme.yaml", scheme(*requirements, conditions=conditions or {}))

    def assess(self, data, *requirements, flags=(), **settings):
        self.prepare(data, *requirements, **settings)
        return self.run(
            "assess",
            "target.yaml",
            "--scheme",
            "scheme.yaml",
            "--out",
            "run",
            "--overwrite",
            *flags,
        )

    def passing_run(self, **settings):
        model, target = (
            pipeline(people(seed=1)),
            {"label": "y", "favorable": "yes", "protected": ["sex"]},
        )
        assert self.assess(people(), ERRORS, RATIO, model=model, **target, **settings).code == 0

    def issue(self, *flags):
        if not (self / "k.key").exists():
            self.run("keygen", "--out", "k")
            self.write(
                "details.yaml",
                {
                    "body_address": "1 Road",
                    "client_address": "2 Lane",
                    "scope": "Loans",
                    "accepts": ["unseen-in-training", "modelled-shift"],
                },
            )
        return self.run("issue", "run", "--key", "k.key", "--issuer", "Issuer", *flags)

    def verify(self, *flags):
        return self.run("verify", "run/certificate.json", "--key", "k.pub", *flags)

    @property
    def report(self):
        return json.loads((self / "run/report.json").read_text("utf-8"))

    @property
    def finding(self):
        return self.report["findings"][0]

    @property
    def warnings(self):
        return " ".join(self.report["warnings"])

    @property
    def assumptions(self):
        return {item["id"]: item["reason"] for item in self.report["assumptions"]}

    @property
    def dossier(self):
        return (self / "run/dossier.html").read_text("utf-8")

    def evidence(self, requirement):
        return pd.read_parquet(self / f"run/evidence/{requirement}.parquet")

    def redigest(self):
        """Bring the manifest up to date, as a careful forger would."""
        manifest = json.loads((self / "run/manifest.json").read_text())
        for name in manifest["files"]:
            manifest["files"][name] = hashlib.sha256((self / "run" / name).read_bytes()).hexdigest()
        self.write("run/manifest.json", json.dumps(manifest))

    def forge(self, edit_setup=lambda setup: None):
        """Make report, dossier and digests agree with edited evidence or an edited setup."""
        from certify.dossier.pages import render_dossier
        from certify.engine.findings import derive_report
        from certify.formats.setup import Setup

        setup = self.report["setup"]
        edit_setup(setup)
        report = derive_report(self / "run", Setup.model_validate(setup))
        self.write("run/report.json", report.to_json())
        self.write("run/dossier.html", render_dossier(report))
        self.redigest()
