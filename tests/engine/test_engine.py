from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context

import numpy as np
import pandas as pd
import pytest

import certify
from certify.dataset.targets import locate, open_target
from certify.engine.plan import make_plan
from certify.engine.scoring import score_batch
from certify.formats.catalog import load_scheme
from certify.scores.registry import REGISTERED, Scores
from tests.support import (
    ACCURACY,
    ERRORS,
    FLOOR,
    GAP,
    RATIO,
    VARIANCE,
    Rule,
    people,
    pipeline,
    scheme,
)

TARGET = {"label": "y", "favorable": "yes", "protected": ["sex"]}
ASSESS = ["assess", "target.yaml", "--scheme", "scheme.yaml", "--out", "run"]


def replace_score(monkeypatch, name, function):
    monkeypatch.setitem(REGISTERED, name, replace(REGISTERED[name], function=function, random=True))


def test_the_batch_size_changes_nothing_even_when_a_batch_has_one_category(project):
    data = people(60).sort_values("city").assign(person=np.arange(60) // 3)
    model, results = pipeline(data, ("x", "city", "sex")), []
    for size in (1, 7, 1000):
        project.assess(
            data,
            ERRORS,
            GAP,
            VARIANCE,
            model=model,
            unit="person",
            **TARGET,
            flags=["--batch-size", size],
        )
        results.append(pd.concat(map(project.evidence, ("errors", "gap", "variance"))))
    for result in results[1:]:
        pd.testing.assert_frame_equal(result, results[0])


def test_a_batch_scores_the_same_in_another_process():
    data = people(200)
    located = locate(None, {"model": pipeline(data, ("x", "sex")), "data": data, **TARGET})
    opened, drawn = open_target(located), np.ones(200, dtype=bool)
    plan, _ = make_plan(load_scheme("general"), opened.subject, drawn, 0)
    arguments = plan, opened.model, next(opened.table.batches()), drawn
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        assert pool.submit(score_batch, *arguments).result() == score_batch(*arguments)


def test_requirements_share_predictions_unless_a_score_asks_for_a_fresh_call(monkeypatch):
    calls = []
    model = Rule(
        ["x"],
        lambda frame: calls.append(len(frame)) or np.where(frame.x > 0, "yes", "no"),
        ["no", "yes"],
    )
    arguments = {
        "model": model,
        "data": people(500),
        "scheme": scheme(ERRORS, ACCURACY, RATIO, GAP),
        **TARGET,
    }
    certify.assess(**arguments)
    assert calls.count(500) == 1
    replace_score(
        monkeypatch,
        "right_prediction",
        lambda batch: Scores(batch.predict(batch.inputs) == batch.predictions),
    )
    assert certify.assess(**arguments).findings[1].estimate == 1
    assert calls.count(500) == 3


def test_a_scores_draws_follow_the_seed_and_not_the_batches(project, monkeypatch):
    replace_score(
        monkeypatch, "wrong_prediction", lambda batch: Scores(batch.uniform("coin") < 0.5)
    )
    draws = []
    for flags in (["--batch-size", 9], [], ["--seed", 1]):
        project.assess("y,p\n" + "1,1\n0,0\n" * 50, ERRORS, label="y", flags=flags)
        draws.append(project.evidence("errors").score.tolist())
        assert project.report["setup"]["seeded"]
    assert draws[0] == draws[1] != draws[2]


def test_a_score_that_raises_spoils_only_its_own_finding(project, monkeypatch):
    def late_failure(batch):
        if batch.size < 300:
            raise ValueError("a personal value")
        return Scores(np.zeros(batch.size))

    replace_score(monkeypatch, "wrong_prediction", late_failure)
    result = project.assess(
        "y,p\n" + "1,1\n0,0\n" * 200, ERRORS, FLOOR, label="y", flags=["--batch-size", 300]
    )
    assert result.code == 3
    assert [finding["verdict"] for finding in project.report["findings"]] == [
        "inconclusive",
        "pass",
    ]
    assert "a personal value" in result.err
    assert "a personal value" not in project.dossier


def test_a_requirement_that_does_not_fit_is_inconclusive_and_says_what_is_missing(project):
    result = project.assess("g,p\na,1\nb,0\n", ERRORS, VARIANCE, RATIO)
    assert result.code == 3
    for missing in ("label: COLUMN", "only recorded outputs", "protected: [...]"):
        assert missing in result.err
    assert project.run("replay", "run").code == 0


def test_an_unlabelled_row_is_reported_and_prevents_a_pass(project):
    assert project.assess("y,p\n1,1\n0,0\n,1\n", {**ACCURACY, "at_least": 0.1}, label="y").code == 3
    assert (project.finding["estimate"], project.finding["n"]) == (1, 2)
    assert project.evidence("accuracy").status.tolist() == ["scored", "scored", "unlabelled"]
    assert "1 unlabelled row" in project.warnings


@pytest.mark.parametrize(
    ("blank", "conditions", "code"),
    [(50, {}, 0), (51, {}, 3), (51, {"max_unlabelled": 0.1}, 0), (0, {"min_rows": 1001}, 3)],
)
def test_the_scheme_sets_how_many_labels_and_rows_are_needed(project, blank, conditions, code):
    data = "y,p\n" + "NA,0\n" * blank + "1,1\n" * (1000 - blank)
    assert project.assess(data, ERRORS, label="y", conditions=conditions).code == code


def test_a_unit_counts_once_however_many_rows_it_has(project):
    data = pd.DataFrame({"person": np.arange(1000) // 50, "y": 1, "p": 1})
    strict = {**ERRORS, "at_most": 0.05}
    assert project.assess(data[["y", "p"]], strict, label="y").code == 0
    assert project.assess(data, strict, label="y", unit="person").code == 3
    assert project.evidence("errors").query("status == 'scored'").unit.equals(data.person)
    assert project.finding["upper"] == pytest.approx(1 - 0.05 ** (1 / 20))
    # A perfect model needs 59 units, but 20 do not show that it is perfect.
    assert 59 * 50 < project.finding["rows_needed"] < 4 * 59 * 50


@pytest.mark.parametrize("fresh_ids", [False, True])
def test_pasted_rows_block_unless_assumed_and_a_scheme_can_cap_them(project, fresh_ids):
    data = pd.concat([people(1000).assign(p=lambda frame: frame.y)] * 2)
    data["id"] = np.arange(2000) % (2000 if fresh_ids else 1000)
    assert project.assess(data, ERRORS, label="y").code == 3
    assert "about 1,000 duplicate rows" in " ".join(project.finding["reasons"])
    assumed = {"label": "y", "assumptions": {"independent-rows": "Twins apply together."}}
    assert project.assess(data, ERRORS, **assumed).code == 0
    assert project.assess(data, ERRORS, **assumed, conditions={"max_duplicates": 0.1}).code == 3


def test_the_count_of_duplicates_holds_where_it_comes_from_a_sample(project):
    data = people(20_000).assign(p=lambda frame: frame.y)
    project.assess(pd.concat([data, data[:2500]]), ERRORS, label="y")
    assert project.report["setup"]["independence"]["duplicates"] == 2500


def test_repeats_that_the_columns_explain_are_neither_duplicates_nor_overlap(project):
    test, train = (
        pd.get_dummies(people(3000, seed).drop(columns="x"), columns=["age", "city"])
        for seed in (0, 1)
    )
    project.write("train.csv", train)
    assert (
        project.assess(test.assign(p=test.y), ERRORS, label="y", train_data="train.csv").code == 0
    )
    assert project.warnings == ""


def test_test_rows_that_were_trained_on_make_findings_inconclusive(project):
    train = people(seed=1)
    train.assign(id=range(2000)).to_parquet(project / "train.parquet")
    settings = {"model": pipeline(train), "label": "y", "train_data": "train.parquet"}
    mixed = pd.concat([people(900), train[:100]]).assign(id=range(5000, 6000))
    assert project.assess(mixed[:900], ERRORS, **settings).code == 0
    result = project.assess(mixed, ERRORS, **settings)
    assert result.code == 3
    assert "10.0% of the rows are also in the training data" in result.out
    assert (
        project.assess(mixed, ERRORS, conditions={"max_train_overlap": 0.2}, **settings).code == 0
    )
    assert "About 100 rows of the test data (10.0%) also occurred" in project.dossier


def test_a_run_never_replaces_anything_unasked(project):
    project.passing_run()
    before = project.report
    assert project.run(*ASSESS, "--seed", 5).code == 2
    project.issue()
    assert "certificate.json" in project.run(*ASSESS, "--overwrite").err
    assert project.report == before
    project.write("mine/notes.txt", "keep")
    assert project.run(*ASSESS[:-1], "mine", "--overwrite").code == 2
    (project / "empty").mkdir()
    assert project.run(*ASSESS[:-1], "empty").code == 0


def test_a_failure_midway_leaves_the_earlier_run_and_nothing_else(project, monkeypatch):
    project.passing_run()
    before, names = project.report, set(project.folder.iterdir())

    def full_disk(report):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("certify.runs.assess.render_pages", full_disk)
    result = project.run(*ASSESS, "--overwrite", "--seed", 5)
    assert (result.code, project.report, set(project.folder.iterdir())) == (2, before, names)
    assert "No space left" in result.err


def test_an_estimator_and_a_dataframe_give_a_report_that_shows_in_a_notebook():
    data, done = people(4000).set_axis(range(9000, 5000, -1)), []
    model = pipeline(people(seed=1))
    report = certify.assess(
        model=model,
        data=data,
        label="y",
        favorable=model.classes_[1],
        protected="sex",
        progress=lambda *pair: done.append(pair),
    )
    assert report.verdict == "pass"
    assert report.findings[1].estimate == pytest.approx(1 - model.score(data, data.y))
    assert "four-fifths: Pass." in repr(report)
    assert "How often is a prediction wrong?" in report._repr_html_()
    assert done[-1] == (4000, 4000)


def test_enough_pasting_does_not_explain_itself(project):
    data = pd.concat([pd.DataFrame({"id": range(60), "y": 1, "p": 1})] * 40)
    assert project.assess(data, ERRORS, label="y", conditions={"max_duplicates": 0.01}).code == 3


def test_units_that_were_trained_on_block_unless_assumed(project):
    project.write("train.csv", people(100, seed=1).assign(id=range(100)))
    data = people(100).assign(id=range(70, 170), p=lambda rows: rows.y)
    target = {"label": "y", "unit": "id", "train_data": "train.csv"}
    assert project.assess(data, ERRORS, **target).code == 3
    assert 'shares 30 values of "id"' in project.finding["reasons"][0]
    apart = {"unseen-in-training": "Each table numbers its own rows."}
    assert project.assess(data, ERRORS, **target, assumptions=apart).code == 0
