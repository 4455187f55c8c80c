"""Runs that release 0.1.0 wrote, whose bounds or samples this release treats otherwise.

`ranked` has an AUC and a calibration. `visits` and `scoring` have two rows for each person, of
which one was drawn. `census` has a column fnlwgt. `forecast` has a mean of errors that run in time.
"""

import json

import pandas as pd
import pytest

import certify
from tests.runs.earlier import earlier_runs


@pytest.fixture
def earlier(project, monkeypatch):
    return earlier_runs("tests/runs/release_0_1_0", project, monkeypatch)


@pytest.mark.parametrize(
    ("name", "outdated", "figures"),
    [
        ("ranked", ["calibration"], "0.86 to 0.97"),
        ("visits", [], "10.2% to 17.1%"),
        ("scoring", [], "0.75 to 1.00"),
        ("census", ["(target)"], "10.8% to 17.8%"),
        ("forecast", ["mean", "errors"], "2.22 to 2.79"),
    ],
)
def test_it_keeps_its_figures_and_is_not_called_altered(project, earlier, name, outdated, figures):
    earlier(name)
    result = certify.replay("run")
    assert (list(result.outdated), len(result.differences)) == (outdated, len(outdated))
    assert project.run("export", "run", "--out", "summary.md").code == 0
    assert figures in (project / "summary.md").read_text()
    assert "altered" not in project.run("diff", "run", "run").out
    signing = project.issue()
    assert (signing.code, "outdated" in signing.err) == ((1, True) if outdated else (0, False))


def test_a_draw_by_unit_is_signed_with_the_figures_of_every_row(project, earlier):
    day, data = earlier("visits"), pd.read_csv(project / "visits.csv")
    assert project.issue().code == 0
    claim = certify.verify("run/certificate.json", key="k.pub", run="run", at=day).claim
    assert claim.findings[0].estimate == pytest.approx(((data.p >= 0.5) != data.y).mean())
    assert (claim.sampling.units, claim.basis.issuer_seed) == (300, None)
    (kept,) = (project / "run").glob("earlier-*")
    assert "one drawn row of each unit" in " ".join(project.run("diff", kept, "run").out.split())


def test_a_lucky_draw_by_unit_is_outdated(project, earlier):
    earlier("lucky")
    result = certify.replay("run")
    assert result.is_only_outdated
    assert "today's rules say fail" in result.outdated["errors"]
    assert "outdated" in project.issue().err


def test_another_choice_of_a_units_row_is_found(project, earlier):
    earlier("visits")
    records = project.evidence("errors")
    records.iloc[[0, 1], 1:] = records.iloc[[1, 0], 1:].to_numpy()
    records.to_parquet(project / "run/evidence/errors.parquet")
    result = certify.replay("run")
    assert (result.rows, result.is_only_outdated) == ({"errors": [0, 1]}, False)


@pytest.mark.parametrize(
    ("name", "edit"),
    [
        ("forecast", {"estimate": 1.0}),
        ("forecast", {"upper": 2.55}),
        ("ranked", {"estimate": 0.99}),
        ("ranked", {"lower": 0.915}),
    ],
)
def test_an_edited_mean_or_auc_is_altered(project, earlier, name, edit):
    earlier(name)
    report = project.report
    report["findings"][0].update(edit)
    project.write("run/report.json", json.dumps(report))
    project.redigest()
    assert project.run("export", "run", "--out", "summary.md").code == 1
    assert "altered" in project.issue().err
