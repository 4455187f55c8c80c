"""The audit commands, from training to a signed error rate."""

import json
import re
import shutil

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import skops.io
import yaml
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline

from certify.statistics.judged import standing
from tests.auditor.sheets import attach, draw, judge, picks, sheet
from tests.steady_draws import steady_draws  # noqa: F401
from tests.support import BODY, ERRORS, RATIO, given, people, pipeline

REASONS = {"id": "reasons", "spec": "transparency/reasoning-errors", "at_most": 0.3}
RANKER = ["--strategy", "ranker"]


def sliced(rows, seed):
    """The model cannot see that the outcome is reversed for the old in city C."""
    data = people(rows, seed)
    reversed_ = (data.age > 60) & (data.city == "C")
    return data.assign(y=np.where(reversed_, data.y.map({"yes": "no", "no": "yes"}), data.y))


@pytest.fixture
def audited(project):
    project.model, project.data = pipeline(people(seed=1), ["x"]), sliced(3000, 2)
    project.prepare(sliced(3000, 3), ERRORS, model=project.model, label="y")
    project.write("train.csv", sliced(3000, 3))
    project.write(
        "train.yaml", (project / "target.yaml").read_text().replace("data.csv", "train.csv")
    )
    project.write("data.csv", project.data)
    project.wrong = project.model.predict(project.data) != project.data.y
    return project


def pick(project, *flags, out="a", budget=50):
    return project.run("audit", "run", "target.yaml", "--budget", budget, "--out", out, *flags)


def stored(project):
    return [json.loads(line) for line in (project / "a/judgements.jsonl").read_text().splitlines()]


def truthfully(project, count=None):
    return np.where(project.wrong[picks(project)[:count]], "wrong prediction", "right")


def test_the_agent_finds_a_confidently_wrong_slice_names_it_and_never_reads_a_label(audited):
    trained = audited.run("audit", "train", "train.yaml", "--out", "auditor")
    assert re.search("city is C and age over (59|60)", trained.out)  # Cuts fall on quantiles.
    assert "least-confidence" in trained.out
    assert pick(audited, "--auditor", "auditor").code == 0
    assert pick(audited, "--strategy", "least-confidence", out="plain").code == 0
    assert len(set(picks(audited))) == 50
    assert audited.wrong[picks(audited)].sum() >= 1.5 * audited.wrong[picks(audited, "plain")].sum()
    doubt = audited.model.predict_proba(audited.data).max(axis=1)
    assert picks(audited, "plain") == np.argsort(doubt)[:50].tolist()
    for name, data in (
        ("none", audited.data.drop(columns="y")),
        ("junk", audited.data.assign(y="?!")),
    ):
        audited.write("data.csv", data)
        pick(audited, "--auditor", "auditor", out=name)
        assert picks(audited, name) == picks(audited)
    assert "data: y" not in sheet(audited)


@pytest.mark.usefixtures("short_trial")
def test_an_auditor_is_plain_json_and_is_refused_for_another_model_or_when_damaged(audited):
    audited.run("audit", "train", "train.yaml", "--out", "auditor", *RANKER)
    content = json.loads((audited / "auditor").read_text())
    next(iter(content["picker"]["arrays"].values()))["base64"] = "AAAA"
    audited.write("damaged", json.dumps(content))
    assert "damaged" in pick(audited, "--auditor", "damaged").err
    assert "trained first" in pick(audited, "--auditor", "auditor", "--strategy", "network").err
    audited.write("model.skops", skops.io.dumps(pipeline(people(seed=9), ["x"])))
    result = pick(audited, "--auditor", "auditor")
    assert result.code == 2
    assert "trained for another model" in result.err
    assert not (audited / "a").exists()


@pytest.mark.parametrize("strategy", ["agent", "random", "least-confidence", "gradient-length"])
def test_a_small_pool_is_picked_whole_but_for_rows_without_an_answer(project, strategy):
    data = people(30)
    data.loc[4, "city"] = "unseen"
    project.prepare(data, ERRORS, model=pipeline(people()))
    assert "no prediction for 1 row" in pick(project, "--strategy", strategy).err
    assert sorted(picks(project)) == [row for row in range(30) if row != 4]
    shutil.rmtree(project / "a")
    assert "no prediction for 1 of the 30 rows" in draw(project, "--rate", 1).err


@pytest.mark.usefixtures("short_trial")
def test_a_rule_alone_trains_an_auditor_for_level_2_and_a_large_pool_is_shortlisted(
    project, monkeypatch
):
    monkeypatch.setattr("certify.auditor.explainers._MAX_EXPLAINED", {True: 300})
    leaning = people(seed=1).assign(y=lambda frame: frame.x + (frame.age - 45) / 40 > 0)
    rule = {"irrelevant": ["age"], "top_k": 1}
    project.prepare(people(1000), ERRORS, model=pipeline(leaning, ["x", "age"]), reasoning=rule)
    assert project.run("audit", "train", "target.yaml", "--out", "auditor", *RANKER).code == 0
    assert "shortlisted to 300" in pick(project, "--auditor", "auditor").err
    chosen = json.loads((project / "a/audit.json").read_text())["picks"]
    assert sum(item["reasons"][0][0] == "age" for item in chosen) >= 45
    assert all(item["breaks_rule"] == (item["reasons"][0][0] == "age") for item in chosen)


@pytest.mark.usefixtures("short_trial")
def test_regression_and_recorded_outputs_can_be_audited(project):
    data = people(1500).assign(y=lambda frame: frame.x + 5 * (frame.city == "C") * (frame.age > 55))
    project.prepare(data, ERRORS, model=LinearRegression().fit(data[["x"]], data.x), label="y")
    assert "--tolerance" in project.run("audit", "train", "target.yaml", "--out", "one").err
    assert "needs the probabilities" in pick(project, "--strategy", "least-confidence").err
    project.run("audit", "train", "target.yaml", "--out", "one", "--tolerance", 1, *RANKER)
    pick(project, "--auditor", "one")
    assert (
        "50 wrong predictions" in project.run("audit", "judge", "a", "--labels", "target.yaml").out
    )

    data = people(1500).assign(p=0.9, y=lambda frame: np.where(frame.age > 60, "no", "yes"))
    project.prepare(data, ERRORS, label="y", favorable="yes", decision_threshold=0.5)
    project.run("audit", "train", "target.yaml", "--out", "two", *RANKER)
    pick(project, "--auditor", "two", out="b")
    assert (
        "50 wrong predictions" in project.run("audit", "judge", "b", "--labels", "target.yaml").out
    )


@pytest.mark.usefixtures("short_trial")
def test_judgements_from_labels_teach_nothing_about_reasons(audited):
    pick(audited)
    audited.run("audit", "judge", "a", "--labels", "target.yaml")
    flags = ("--judgements", "a", "--state-design", "static", "--out", "auditor")
    assert "has no effect" in audited.run("audit", "train", "target.yaml", *flags).err
    auditor = json.loads((audited / "auditor").read_text())
    parts = {name.partition(".")[0] for name in auditor["picker"]["arrays"]}
    assert (auditor["format"], parts) == (2, {"encoding", "estimator0", "levels"})


@pytest.mark.usefixtures("short_trial")
def test_judgements_are_only_ever_added_and_can_be_trained_on(audited):
    audited.write("target.yaml", (audited / "target.yaml").read_text().replace("label: y\n", ""))
    assert "nothing to learn from" in audited.run("audit", "train", "target.yaml", "--out", "x").err
    pick(audited)
    judge(audited, ["Right ", "wrong prediction"], sep=";")
    first = (audited / "a/judgements.jsonl").read_bytes()
    assert "Stored 0 new" in judge(audited, ["right", "wrong prediction"]).out
    assert (
        "2 errors: 1 wrong prediction, and 1 more"
        in judge(audited, ["wrong reasoning"], "Team B").out
    )
    assert "1 error" in judge(audited, ["right", "right"]).out
    assert (audited / "a/judgements.jsonl").read_bytes().startswith(first)
    assert [line["reviewer"] for line in stored(audited)] == [
        "Team A",
        "Team A",
        "Team B",
        "Team A",
    ]
    result = judge(audited, audited.data.y[picks(audited)], "Team C", "true outcome")
    assert "this is no error rate" in result.out
    assert [line["judgement"] for line in stored(audited)[4:]] == list(truthfully(audited))
    learned = audited.run(
        "audit", "train", "target.yaml", "--out", "x", "--judgements", "a", *RANKER
    )
    assert "learned from 50 rows" in learned.out


@pytest.mark.parametrize(
    ("cells", "says"),
    [
        ({"judgement": "rihgt"}, 'Did you mean "right"'),
        ({"judgement": "right", "model's answer": "", "true outcome": "yse"}, 'Did you mean "yes"'),
        ({"judgement": "right", "true outcome": "new: never"}, "contradicts"),
        ({"judgement": "right", "audit": "audit-other"}, "no pick of this audit"),
        ({"judgement": "right", "row": "99999"}, "no pick of this audit"),
        ({"true outcome": "N/A"}, "is no true outcome"),
        ({"note": "odd"}, "no judgement"),
    ],
)
def test_a_faulty_sheet_stores_nothing(audited, cells, says):
    pick(audited)
    filled = sheet(audited)
    filled.loc[0, "judgement"] = "unsure"
    filled.loc[1, list(cells)] = list(cells.values())
    result = audited.run(
        "audit", "judge", "a", audited.write("filled.csv", filled), "--reviewer", "R"
    )
    assert (result.code, stored(audited)) == (2, [])
    assert says in result.err


def test_text_stays_text_in_the_sheet_and_values_stay_out_of_the_dossier(project):
    data = people(20).assign(note="=1+1", remark="<b>Łódź</b>")
    project.prepare(data, ERRORS, model=pipeline(people()))
    pick(project)
    assert set(sheet(project)["data: note"]) == {"'=1+1"}
    assert sheet(project)["data: x"].astype(float).tolist() == data.x[picks(project)].tolist()
    assert "Łódź" not in (project / "a/dossier.html").read_text("utf-8")
    pick(project, "--show-values", out="b")
    assert "&lt;b&gt;Łódź" in (project / "b/dossier.html").read_text("utf-8")


def test_a_scheme_can_require_an_audit_of_the_same_model(audited):
    audited.prepare(
        audited.data, ERRORS, model="model.skops", label="y", conditions={"min_audited": 20}
    )
    pick(audited)
    judge(audited, truthfully(audited, 19))
    assert attach(audited).code == 3
    judge(audited, truthfully(audited, 20))
    assert attach(audited).code == 0
    assert audited.finding["n"] == 3000
    assert "this is no error rate" in audited.dossier
    audited.write("model.skops", skops.io.dumps(pipeline(people(seed=9))))
    assert "not what is assessed" in attach(audited).err


@pytest.fixture
def unlabelled(audited):
    settings = {"model": "model.skops", "favorable": "yes", "protected": ["sex"]}
    audited.prepare(audited.data.drop(columns="y"), ERRORS, RATIO, **settings)
    return audited


@pytest.mark.parametrize("trained", [False, True])
@pytest.mark.usefixtures("short_trial")
def test_a_few_judgements_certify_an_error_rate_without_any_label(unlabelled, trained):
    project = unlabelled
    if trained:
        project.run("audit", "train", "train.yaml", "--out", "auditor", *RANKER)
    guided = ["--auditor", "auditor"] if trained else []
    assert draw(project, "--seed", 7, "--design", "sequential", *guided).code == 0
    assert 500 < len(picks(project)) < 700
    assert (judge(project, truthfully(project, 10)).code, attach(project).code) == (3, 3)
    assert judge(project, truthfully(project, 400)).code == attach(project).code == 0
    finding = project.finding
    assert finding["n"] == 400
    assert finding["lower"] < project.wrong.mean() < finding["upper"] <= 0.3
    turns = project.evidence("errors").dropna(subset="turn").sort_values("turn")
    turns = turns[turns.asked.astype(bool).cumsum() <= 400]
    assert finding["estimate"] == pytest.approx(
        (turns.risk + ((turns.score - turns.risk) / turns.probability).fillna(0)).mean()
    )
    assert project.issue(*BODY, "--seed", 7).code == 0
    assert "judgements by Team A (400 rows)" in project.verify("--run", "run").out


def test_skipping_a_row_stops_the_count_and_doubt_goes_against_the_model(unlabelled):
    draw(unlabelled, "--design", "sequential")
    calls = list(truthfully(unlabelled, 400))
    assert judge(unlabelled, [*calls[:5], "", *calls[6:]]).code == 3
    attach(unlabelled)
    assert unlabelled.finding["n"] == 5
    assert judge(unlabelled, ["unsure"] * 400).code == attach(unlabelled).code == 3
    assert [unlabelled.finding[key] for key in ("estimate", "upper", "n")] == [None, None, 400]
    judge(unlabelled, calls)
    attach(unlabelled)
    assert (
        f"of {calls.count('right')} rows was later changed in the model's favor"
        in unlabelled.warnings
    )


def test_a_judgement_does_not_overrule_a_label(audited):
    audited.prepare(audited.data, {**ERRORS, "at_most": 0.08}, model="model.skops", label="y")
    draw(audited)
    assert judge(audited, ["right"] * len(picks(audited))).code == attach(audited).code == 1


def test_people_can_settle_level_2_where_there_is_no_rule_but_not_overrule_one(project):
    model = pipeline(people(seed=1), ["x", "age"])
    for requirement, code in ((REASONS, 0), (given(REASONS, forbidden=["age"]), 1)):
        project.prepare(people(600), requirement, model=model)
        draw(project, "--rate", 1, "--budget", 60, requirement="reasons")
        assert sheet(project).reasons.str.contains("x").all()
        assert judge(project, ["wrong prediction"] * len(picks(project))).code == code
        assert attach(project).code == code
        (project / "a").rename(project / f"done{code}")


def test_an_audit_whose_rows_were_chosen_by_hand_is_refused(unlabelled):
    draw(unlabelled)
    judge(unlabelled, truthfully(unlabelled))
    audit = json.loads((unlabelled / "a/audit.json").read_text())
    audit["picks"] = [item for item in audit["picks"] if not unlabelled.wrong[item["row"]]]
    unlabelled.write("a/audit.json", json.dumps(audit))
    result = attach(unlabelled)
    assert result.code == 2
    assert "does not have the rows" in result.err


def test_forged_risks_are_caught_by_replay(unlabelled):
    unlabelled.prepare(
        unlabelled.data.drop(columns="y"), {**ERRORS, "at_most": 0.12}, model="model.skops"
    )
    draw(unlabelled, "--seed", 7, "--design", "sequential")
    judge(unlabelled, truthfully(unlabelled))
    assert attach(unlabelled).code != 0
    evidence = unlabelled.evidence("errors")
    evidence.assign(risk=evidence.score.fillna(0)).to_parquet(
        unlabelled / "run/evidence/errors.parquet"
    )
    unlabelled.forge()
    assert unlabelled.report["verdict"] == "pass"
    assert (unlabelled.run("replay", "run").code, unlabelled.issue(*BODY, "--seed", 7).code) == (
        1,
        1,
    )


def retarget(project, **changes):
    project.write("target.yaml", yaml.safe_load((project / "target.yaml").read_text()) | changes)


def test_a_lucky_draw_does_not_pass_what_the_labels_put_over_the_limit(project):
    """The draw is held still, and the labels call only rows outside the sheet wrong."""
    data = pd.DataFrame({"x": np.arange(400), "p": "yes", "y": "yes"})
    project.prepare(data, ERRORS, label="y")
    draw(project, "--rate", 1, "--budget", 100)
    others = data.index.difference(picks(project))
    for wrong, code, n in ((120, 0, 100), (121, 3, 400)):  # The limit is 120 of 400.
        shutil.rmtree(project / "a")
        project.write("data.csv", data.assign(y=data.y.mask(data.x.isin(others[:wrong]), "no")))
        draw(project, "--rate", 1, "--budget", 100)
        assert project.run("audit", "judge", "a", "--labels", "target.yaml").code == code
        assert (attach(project).code, project.finding["n"]) == (code, n)
        assert project.run("replay", "run").code == 0
    assert "121 of 400 rows count against the model" in project.warnings


def test_a_label_column_does_not_count_as_people_who_judged(project):
    data = pd.DataFrame({"x": np.arange(400), "p": "yes", "y": "yes"})
    project.prepare(data, ERRORS, label="y", conditions={"min_audited": 20})
    draw(project, "--rate", 1, "--budget", 40)
    result = project.run("audit", "judge", "a", "--labels", "target.yaml")
    assert (result.code, attach(project).code) == (3, 3)
    assert "20 picks that people have judged, but 0" in " ".join(result.out.split())
    assert judge(project, ["right"] * 19 + ["unsure"]).code == attach(project).code == 3
    assert judge(project, ["right"] * 21).code == attach(project).code == 0


def test_a_small_pool_is_asked_about_whole_so_that_no_draw_is_empty(project):
    project.prepare(people(30).assign(p="yes"), ERRORS)
    assert "--rate was raised to 1" in draw(project, "--rate", 0.01).err
    assert sorted(picks(project)) == list(range(30))


def test_an_error_that_is_taken_back_still_counts_against_a_pass(project):
    project.prepare(people(100).assign(p="yes"), ERRORS)
    draw(project, "--rate", 1)
    assert judge(project, ["wrong prediction", "right"] * 50).code == 1
    assert judge(project, ["right"] * 100).code == attach(project).code == 3
    assert project.finding["upper"] > 0.5


def test_a_seed_that_the_vendor_chose_gets_no_signature_from_a_body(project):
    project.prepare(people(100).assign(p="yes"), ERRORS)
    draw(project, "--rate", 1, "--seed", 12)
    assert judge(project, ["right"] * 100).code == attach(project).code == 0
    assert [project.issue(*BODY, *seed).code for seed in ([], ["--seed", 7])] == [1, 1]
    audit = json.loads((project / "a/audit.json").read_text())
    project.write("a/audit.json", json.dumps({**audit, "seed": 7}))
    assert "does not have the rows" in attach(project).err


def in_turn(*statuses):
    """Every row is asked about. "wrong" and "right" are judged."""
    count = len(statuses)
    return pa.table(
        {
            "turn": np.arange(count),
            "risk": np.zeros(count),
            "probability": np.ones(count),
            "asked": np.ones(count, dtype=bool),
            "status": [name if name == "failed" else "scored" for name in statuses],
            "score": [float(name == "wrong") for name in statuses],
        }
    )


def test_an_early_pass_does_not_stand_once_the_estimate_is_over_the_limit():
    assert standing(in_turn(*["right"] * 100), 1, 0.05, 0.3).bounds.upper <= 0.3
    later = standing(in_turn(*["right"] * 100, *["wrong"] * 50), 1, 0.05, 0.3)
    assert later.bounds.upper == later.estimate == pytest.approx(50 / 150)


def test_rows_without_an_answer_stop_a_pass_but_are_no_judgements_and_prove_no_failure():
    found = standing(in_turn(*["right", "failed"] * 200), 1, 0.05, 0.3)
    assert (found.estimate, found.judgements) == (0, 200)
    assert found.bounds.lower == pytest.approx(0, abs=1e-6)
    assert found.bounds.upper > 200 / 400


@pytest.mark.parametrize("change", [{"prediction": "q"}, {"decision_threshold": 0.95}])
def test_an_audit_of_other_answers_from_the_same_file_is_refused(project, change):
    data = people(60).assign(p=0.9, q=0.1)
    project.prepare(data, ERRORS, label="y", favorable="yes", decision_threshold=0.5)
    pick(project)
    retarget(project, **change)
    assert "is of other predictions" in attach(project).err


def test_a_misspelt_outcome_does_not_confirm_an_unfavorable_answer(project):
    project.prepare(people(9).assign(p=0.1), ERRORS, favorable=">50K", decision_threshold=0.5)
    pick(project)
    result = judge(project, ["<=50K", ">50K."], column="true outcome")
    assert (result.code, stored(project)) == (2, [])
    assert "1 wrong prediction" in judge(project, ["<=50K", ">50K"], column="true outcome").out


def test_outcomes_that_differ_only_in_case_are_told_apart(project):
    data = people(60).assign(y=lambda frame: np.where(frame.x > 0, "a", "A"))
    project.prepare(data.assign(y=data.y.str.swapcase()), ERRORS, model=pipeline(data), label="y")
    pick(project, budget=60)
    wrong = (pipeline(data).predict(data) == data.y).sum()
    assert (
        f"{wrong} wrong predictions"
        in project.run("audit", "judge", "a", "--labels", "target.yaml").out
    )


def test_amounts_are_judged_as_written_and_need_their_task_where_only_labels_tell(project):
    project.prepare("x;p;y\n1;1;1,1\n2;1;1,2\n3;2;1,9\n", given(ERRORS, tolerance=0.1), label="y")
    assert "task: regression" in draw(project).err
    assert "task: regression" in project.run("audit", "train", "target.yaml", "--out", "x").err
    retarget(project, task="regression")
    pick(project, "--strategy", "random", "--tolerance", 0.1)
    project.run("audit", "judge", "a", "--labels", "target.yaml")
    assert [line["row"] for line in stored(project) if line["judgement"] != "right"] == [1]


def test_a_pipeline_that_names_the_label_and_drops_it_is_audited_without_it(project):
    data = people(40).assign(case=[f"c{row}" for row in range(40)])
    model = make_pipeline(make_column_transformer(("passthrough", ["x"])), LogisticRegression())
    project.prepare(data.assign(id=range(40)), ERRORS, model=model.fit(data, data.y), label="y")
    assert pick(project).code == 0
    assert "data: y" not in sheet(project)
    assert sheet(project)["data: id"].tolist() == sheet(project).row.tolist()


def test_naming_the_favorable_outcome_later_keeps_the_judgements_and_notes_stay_behind(project):
    project.prepare(people(600).drop(columns="y"), ERRORS, model=pipeline(people(seed=1)))
    draw(project)
    filled = sheet(project).assign(judgement="right", note="Phoned Mrs Kowalska")
    project.run("audit", "judge", "a", project.write("filled.csv", filled), "--reviewer", "R")
    retarget(project, favorable="yes", protected=["sex"])
    assert (attach(project).code, project.run("replay", "run").code) == (0, 0)
    assert "Kowalska" not in (project / "run/attachments/1-audit.json").read_text()


def test_a_rule_that_does_not_fit_is_refused_before_anyone_judges(project):
    project.prepare(people(60), given(REASONS, forbidden=["zip"]), model=pipeline(people()))
    assert "neither a column" in draw(project, requirement="reasons").err


@pytest.mark.parametrize("name", ["cases.parquet", "turns.parquet"])
def test_a_damaged_folder_takes_no_judgements(project, name):
    project.prepare(people(60), ERRORS, model=pipeline(people()))
    draw(project)
    pd.read_parquet(project / "a" / name)[1:].to_parquet(project / "a" / name)
    assert "damaged" in judge(project, ["right"]).err
    assert stored(project) == []


def test_the_dossier_tells_a_rule_from_a_person_and_the_sheet_has_the_dates(project):
    data = people(5).assign(day=pd.date_range("2020-01-01", periods=5).date)
    data.to_parquet(project / "data.parquet")
    model = pipeline(people(), ["x", "age"])
    project.prepare(project / "data.parquet", ERRORS, model=model, reasoning={"forbidden": ["x"]})
    pick(project)
    assert list(sheet(project)["data: day"]) == [f"2020-01-0{row + 1}" for row in picks(project)]
    judge(project, ["right", "wrong prediction"])
    said = " ".join(judge(project, ["right", "unsure"], "Team B").out.split())
    assert "2 errors: 1 wrong prediction, and 1 more" in said
    assert "finds 3 errors among the picks that nobody has judged" in said
    page = (project / "a/dossier.html").read_text("utf-8")
    assert (page.count("Right prediction, wrong reasons"), page.count("Wrong prediction")) == (1, 1)
