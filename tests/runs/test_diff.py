"""`diff` of two runs."""

import json

import pandas as pd
import pytest

from tests.support import ACCURACY, ERRORS, RATIO, given, groups, people, pipeline


def two_runs(project, first, second):
    for name, (data, requirements, settings) in (("old", first), ("new", second)):
        project.assess(data, *requirements, **settings)
        (project / "run").rename(project / name)
    return json.loads(project.run("diff", "old", "new", "--json").out)


def right(count, rows=400):
    truth = [index % 2 for index in range(rows)]
    return pd.DataFrame({"y": truth, "p": truth[:count] + [1 - y for y in truth[count:]]})


def test_a_run_does_not_differ_from_itself(project):
    project.passing_run()
    result = project.run("diff", "run", "run")
    assert result.code == 0
    assert result.out.count("no change.") == 5
    assert "Caution" not in result.out
    assert result.out.endswith("The verdict stays pass.\n")


def test_another_model_on_the_same_rows(project):
    data, good, bad = people(), pipeline(people(seed=1)), pipeline(people(seed=1), ["city", "age"])
    found = two_runs(
        project, *((data, [ERRORS], {"label": "y", "model": model}) for model in (good, bad))
    )
    assert {(item["area"], item["name"]) for item in found["settings"]} == {
        ("model", "sha256"),
        ("model", "inputs"),
    }
    other = int((good.predict(data) != bad.predict(data)).sum())
    assert found["answers"] == {"compared": 2000, "changed": other}
    assert found["findings"][0]["trend"] == "worse"
    assert found["findings"][0]["after"]["cases"] == []
    shown = project.run("diff", "old", "new").out
    assert 'inputs: added "age"; removed "x"' in shown
    assert "tested on the same rows" in shown


@pytest.mark.parametrize(
    ("count", "trend"), [(320, "same"), (326, "unclear"), (380, "better"), (240, "worse")]
)
def test_a_change_within_the_plausible_ranges_is_not_called_one(project, count, trend):
    both = [ACCURACY, ERRORS]
    found = two_runs(project, *((right(n), both, {"label": "y"}) for n in (320, count)))
    assert [item["trend"] for item in found["findings"]] == [trend, trend]
    assert (found["answers"] is None) == (count != 320)


def test_a_pass_that_comes_from_a_laxer_scheme_is_pointed_out(project):
    found = two_runs(
        project,
        (right(240), [ACCURACY, ERRORS], {"label": "y"}),
        (right(240), [{**ACCURACY, "at_least": 0.5}], {"label": "y"}),
    )
    assert (found["verdict_before"], found["verdict_after"]) == ("fail", "pass")
    shown = project.run("diff", "old", "new").out
    assert "requirements.accuracy.at_least: from 0.7 to 0.5" in shown
    assert "requirements.errors: removed" in shown
    assert "asks less" in shown
    assert "asks less" not in project.run("diff", "new", "old").out


def test_figures_that_mean_something_else_are_not_compared(project):
    data = groups(a=(50, 100), b=(40, 100)).assign(h=["c", "d"] * 100)
    settings = {"favorable": 1, "protected": ["g", "h"]}
    found = two_runs(project, *((data, [given(RATIO, by=[by])], settings) for by in "gh"))
    assert found["findings"][0]["trend"] == "not comparable"


def test_another_label_is_another_question(project):
    data = right(240).assign(easy=lambda rows: rows.p)
    found = two_runs(project, *((data, [ERRORS], {"label": label}) for label in ("y", "easy")))
    assert found["findings"][0]["trend"] == "not comparable"


@pytest.mark.parametrize(
    "other",
    [
        {"positive": 0},
        {"weight": "w"},
        {"unit": "id"},
        {"time": "id"},
        {"join": {"data": "late.csv", "on": {"id": "other"}}},
        {"join": {"data": "easy.csv", "on": "id"}},
    ],
)
def test_rows_that_are_counted_or_joined_otherwise_are_not_compared(project, other):
    data = right(320).sample(frac=1, random_state=0).assign(id=range(400), w=[1, 2] * 200)
    data[["id", "y"]].assign(other=data.id).to_csv(project / "late.csv", index=False)
    data[["id"]].assign(y=data.p).to_csv(project / "easy.csv", index=False)
    recall = {"id": "recall", "spec": "performance/recall", "at_least": 0.5}
    usual = {"label": "y", "positive": 1, "join": {"data": "late.csv", "on": "id"}}
    runs = ((data.drop(columns="y"), [recall], usual | own) for own in ({}, other))
    assert two_runs(project, *runs)["findings"][0]["trend"] == "not comparable"


def test_markdown_keeps_text_literal_and_an_altered_run_is_named(project):
    two_runs(project, *((right(380), [ERRORS], {"label": "y", "name": n}) for n in ("a", "<b>|*")))
    project.write("new/dossier.html", "Pass")
    shown = project.run("diff", "old", "new", "--markdown").out
    assert r'- name: from "a" to "\<b\>\|\*"' in shown
    assert "> The later run was altered." in shown
    assert "| errors | Pass | Pass | 5.0% (" in shown
    assert project.run("diff", "old", "nowhere").code == 2
