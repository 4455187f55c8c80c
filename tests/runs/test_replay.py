"""Replay, and what `issue` does about runs that were edited."""

import json
import shutil

import pandas as pd
import pytest
import skops.io

import certify
from certify.notices import WORDINGS
from tests.support import BODY, ERRORS, RATIO, people, pipeline, unlimited


def test_a_true_run_replays_also_after_its_project_has_moved(project, tmp_path_factory):
    project.write("train.csv", people(seed=1))
    project.passing_run(train_data="train.csv", flags=["--show-values"])
    assert project.run("replay", "run", "--batch-size", 300).code == 0
    moved = shutil.copytree(project.folder, tmp_path_factory.mktemp("sent") / "project")
    (project / "data.csv").rename(project / "renamed")
    assert certify.replay(moved / "run").reproduced
    assert "--data" in project.run("replay", "run").err
    assert project.run("replay", "run", "--data", "renamed").code == 0


def test_another_model_or_other_data_differs_and_the_first_rows_are_named(project):
    project.passing_run()
    data = people()
    data.loc[[7, 1200], "y"] = data.y[[7, 1200]].map({"yes": "no", "no": "yes"})
    result = project.run("replay", "run", "--data", project.write("other.csv", data))
    assert result.code == 1
    assert "not the data that was assessed" in result.out
    assert "differs in 2 rows, first in row 7 and 1200" in result.out
    other = project.write("other.skops", skops.io.dumps(pipeline(people(50))))
    assert "not the model that was assessed" in project.run("replay", "run", "--model", other).out


@pytest.mark.parametrize("recorded", [False, True])
def test_consistently_forged_evidence_is_caught_by_replay_and_by_a_body(project, recorded):
    data, model = people(), pipeline(people(seed=1))
    strict = {**ERRORS, "at_most": 0.05}
    assert (
        project.assess(
            data.assign(p=model.predict(data)), strict, label="y", model=None if recorded else model
        ).code
        == 1
    )
    evidence = project.evidence("errors")
    wrong = evidence.query("score == 1").row.tolist()
    evidence.assign(score=0.0, prediction=evidence.label).to_parquet(
        project / "run/evidence/errors.parquet"
    )
    project.forge()
    assert project.report["verdict"] == "pass"

    assert certify.replay("run").rows == {"errors": wrong[:10]}
    result = project.issue(*BODY)
    assert result.code == 1
    assert f"first in row {wrong[0]}, {wrong[1]}" in result.err
    assert not (project / "run/certificate.json").exists()
    assert project.issue().code == 0
    assert "not replayed" in project.verify().out


def test_warnings_forged_away_are_caught_by_replay(project):
    project.assess(pd.concat([people().assign(p=lambda frame: frame.y)] * 2), ERRORS, label="y")
    project.forge(lambda setup: setup["independence"].update(duplicates=0))
    assert project.warnings == ""
    assert "independence.duplicates" in project.run("replay", "run").out
    assert project.issue(*BODY).code == 1


@pytest.mark.parametrize(
    "edit",
    [
        lambda report: report["findings"][0].update(estimate=0.01),
        lambda report: report["findings"][1]["groups"].pop(),
        lambda report: report["warnings"].append("Endorsed by the regulator."),
        lambda report: report["assumptions"].clear(),
        lambda report: report.update(format=1),
        lambda report: report["setup"]["software"].update(note="Endorsed by the regulator"),
        lambda report: report["setup"]["scheme"]["requirements"][0].update(at_most=0.01),
        lambda report: report["setup"]["scheme"].update(id="general"),
        lambda report: report["setup"]["scheme"].update(shipped=True),
        lambda report: report["setup"]["scheme"].update(confidence=0.5),
        lambda report: report["setup"]["scheme"]["specs"]["fairness/impact-ratio"].update(
            title="Lawful"
        ),
        lambda report: report["setup"]["data"].update(rows=5),
        lambda report: report["setup"]["independence"].update(drawn=10**6),
        lambda report: report["setup"]["target"].update(protected=[]),
        lambda report: report["setup"]["target"].update(train_data="train.csv"),
        lambda report: report["setup"]["target"].update(favorable=["no"]),
        lambda report: report["setup"]["model"].update(name="production.skops"),
        lambda report: report["setup"].update(assessed_at="0001-01-01T00:00:00+05:00"),
        lambda report: report.pop("findings"),
    ],
)
def test_an_edited_report_is_refused_even_with_fresh_digests(project, edit):
    project.passing_run()
    edit(report := project.report)
    project.write("run/report.json", json.dumps(report))
    project.redigest()
    result = project.issue()
    assert (result.code, project.run("replay", "run").code) == (1, 1)
    assert "altered" in result.err


def test_a_failed_verdict_edited_to_pass_is_refused(project):
    assert project.assess("y,p\n" + "1,0\n0,1\n" * 20, ERRORS, label="y").code == 1
    project.write("run/report.json", json.dumps(project.report).replace('"fail"', '"pass"'))
    project.redigest()
    assert 'verdict is "pass", but should be "fail"' in project.issue().err


@pytest.mark.parametrize(
    "edit",
    [
        lambda frame: frame[frame.score == 0],
        lambda frame: frame.assign(score=frame.score * 0.9999999),
        lambda frame: frame.assign(status="fine"),
        lambda frame: frame.drop(columns="status"),
    ],
)
def test_malformed_evidence_is_refused(project, edit):
    project.passing_run()
    edit(project.evidence("errors")).to_parquet(
        project / "run/evidence/errors.parquet", index=False
    )
    project.redigest()
    assert (project.issue().code, project.run("replay", "run").code) == (1, 1)


@pytest.mark.parametrize(
    "name", ["dossier.html", "evidence/errors.parquet", "evidence/more.parquet", "report.json"]
)
def test_a_changed_file_is_named(project, name):
    project.passing_run()
    project.write(f"run/{name}", "changed")
    result = project.issue()
    assert result.code == 1
    assert name in result.err


def test_only_a_dossier_that_issue_rendered_is_signed(project):
    project.passing_run()
    true = project.dossier
    project.write("run/dossier.html", true.replace("Tests", "Anything at all"))
    project.redigest()
    result = project.run("replay", "run")
    assert (result.code, '"dossier.html" is not what the report gives' in result.out) == (1, True)
    assert project.issue(*BODY).code == 0
    assert project.dossier == true
    assert project.verify("--run", "run").code == 0


@pytest.mark.parametrize("release", ["0.1.0", "0.0.9", "99.0"])
def test_an_edited_dossier_fails_whatever_release_the_run_names(project, release):
    project.assess(people(400).assign(p=lambda rows: rows.y), ERRORS, label="y")
    project.forge(lambda setup: setup["software"].update(certify=release))
    assert certify.replay("run").differences == []
    project.write("run/dossier.html", project.dossier.replace("Tests", "Anything at all"))
    project.redigest()
    (difference,) = certify.replay("run").differences
    assert difference.startswith('"dossier.html" is not what the report gives')


def with_unanswered_rows(project):
    """Its warning is that 3 rows got no answer. Three people form a group too small to show."""
    data = people(400).assign(p=lambda rows: rows.y.mask(rows.index < 3))
    data.loc[3:5, "sex"] = "Other"
    settings = {"label": "y", "favorable": "yes", "protected": ["sex"]}
    assert project.assess(data, ERRORS, unlimited(RATIO), **settings).code == 0
    return next(text for text in project.report["warnings"] if "3 rows" in text)


def test_rewording_every_notice_breaks_no_replay(project, monkeypatch):
    old = with_unanswered_rows(project)
    for code, wording in WORDINGS.items():
        monkeypatch.setitem(WORDINGS, code, wording._replace(text=f"Mind this. {wording.text}"))
    result = project.run("replay", "run")
    assert (result.code, "Mind this." in result.err) == (0, True)
    assert project.issue(*BODY).code == project.verify("--run", "run").code == 0
    assert f"Mind this. {old}" in project.report["warnings"]


def test_an_edited_sentence_reaches_nothing_that_is_signed_or_exported(project):
    old, praise = with_unanswered_rows(project), "The regulator endorses this model."
    for name in ("run/report.json", "run/dossier.html"):
        project.write(name, (project / name).read_text().replace(old, praise))
    project.redigest()
    assert praise in project.report["warnings"]
    assert praise in " ".join(project.run("replay", "run").err.split())
    assert project.run("export", "run", "--out", "summary.md").code == project.issue().code == 0
    claim = certify.verify("run/certificate.json", key="k.pub", run="run").claim
    signed = [claim.model_dump_json(), project.dossier, json.dumps(project.report)]
    for text in (*signed, (project / "summary.md").read_text()):
        assert (praise in text, "3 rows" in text) == (False, True)


def test_another_figure_in_a_sentence_is_an_alteration(project):
    old = with_unanswered_rows(project)
    edited = json.dumps(project.report).replace(old, old.replace("3 rows", "2 rows"))
    project.write("run/report.json", edited)
    project.redigest()
    assert "with other figures" in certify.replay("run").differences[0]
    assert project.issue().code == 1
