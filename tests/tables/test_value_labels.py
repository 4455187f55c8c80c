"""A column with value labels is read as the model or the target takes it."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import xgboost

import certify
from certify.errors import InputError
from tests.support import ACCURACY, ERRORS, RATIO, Rule, pipeline, scheme

OUTCOME = {0: "Rejected", 1: "Hired"}
LABELS = {"sex": {1: "Female", 2: "Male"}, "city": {1: "Oslo", 2: "Rome"}, "y": OUTCOME}
CODES = pd.DataFrame({"sex": [1, 2] * 50, "city": [1 + int(n % 4 > 0) for n in range(100)]})
CODES = CODES.assign(
    x=np.arange(1, 101) / 7, y=CODES.city - 1, p=CODES.city - 1
)  # Rates 0.5 and 1.
WORDS = CODES.assign(**{name: CODES[name].map(labels) for name, labels in LABELS.items()})


def saved(frame=CODES, write=pyreadstat.write_sav, name="t", **labels):
    write(frame, name, variable_value_labels=LABELS | labels)
    return Path(name).absolute()


def group_names(project):
    return sorted(
        str(value) for group in project.finding["groups"] for value in group["group"].values()
    )


@pytest.mark.parametrize("write", [pyreadstat.write_sav, pyreadstat.write_dta])
@pytest.mark.parametrize(
    ("favorable", "outputs"), [(1, {}), (1, {"p": OUTCOME}), ("Hired", {"p": OUTCOME})]
)
def test_groups_have_their_labels_and_outcomes_follow_favorable(project, write, favorable, outputs):
    path = saved(write=write, **outputs)
    project.assess(path, RATIO, ACCURACY, label="y", favorable=favorable, protected=["sex"])
    assert [finding["estimate"] for finding in project.report["findings"]] == [0.5, 1]
    assert group_names(project) == ["Female", "Male"]


@pytest.mark.parametrize(("trained_on", "form"), [(CODES, "codes"), (WORDS, "labels")])
def test_a_model_gets_what_it_was_trained_on_in_every_command(project, trained_on, form):
    saved(CODES.assign(x=CODES.x + 100), name="batch")
    settings = {
        "label": "y",
        "protected": ["sex"],
        "train_data": "t",
        "model": pipeline(trained_on),
    }
    right, wrong = ("1", "Hired") if form == "codes" else ("Hired", "1")
    assert (
        f'favorable: "{right}"' in project.assess(saved(), ERRORS, favorable=wrong, **settings).err
    )
    project.assess(saved(), ERRORS, favorable=right, **settings)
    setup = project.report["setup"]
    assert (project.finding["estimate"], setup["independence"]["in_training"]) == (0, 100)
    assert setup["data"]["read"]["value_labels"] == {"city": form, "y": form, "sex": "labels"}
    assert project.run("replay", "run").code == 0
    project.run("monitor", "target.yaml", "batch", "--scheme", "scheme.yaml", "--state", "s")
    batch = json.loads((project / "s/monitor.json").read_text())["batches"][0]
    assert (batch["readings"]["errors"]["n"], batch["readings"]["errors"]["estimate"]) == (100, 0)
    project.run("audit", "run", "target.yaml", "--budget", 5, "--strategy", "random", "--out", "a")
    assert project.run("audit", "judge", "a", "--labels", "target.yaml").code == 0
    lines = (project / "a/judgements.jsonl").read_text().splitlines()
    assert [json.loads(line)["judgement"] for line in lines] == ["right"] * 5


def test_a_booster_gets_the_codes(project):
    xgboost.XGBClassifier(n_estimators=5).fit(CODES[["city"]], CODES.y).save_model("m.json")
    project.assess(saved(), ACCURACY, model="m.json", label="y", classes=[0, 1])
    assert project.finding["estimate"] == 1


def accuracy(function, **settings):
    model = Rule(["city"], lambda frame: function(frame.city) * 1, [0, 1])
    report = certify.assess(
        None, scheme=scheme(ACCURACY), model=model, data=saved(), label="y", read=settings
    )
    return report.findings[0].estimate


def test_a_model_that_lists_no_values_gets_the_form_that_it_accepts(project):
    assert accuracy(lambda city: city > 1) == 1
    assert accuracy(lambda city: city.str.startswith("R")) == 1
    with pytest.raises(InputError, match="accepts both its codes and its labels"):
        accuracy(lambda city: city == "Rome")
    assert accuracy(lambda city: city == "Rome", value_labels={"city": "labels"}) == 1


def test_a_labelled_code_among_ages_is_no_age(project):
    ages = CODES.assign(age=[30, 55] * 40 + [98] * 20)
    path = saved(ages, age={98: "Don't know"})
    settings = {"favorable": 1, "protected": [{"column": "age", "cuts": [40]}]}
    assert "replace: {age: {98: null}}" in project.assess(path, RATIO, **settings).err
    project.assess(path, RATIO, read={"replace": {"age": {98: None}}}, **settings)
    assert project.finding["estimate"] == 0.5


def test_codes_with_no_label_or_the_same_label_stay_apart(project):
    path = saved(CODES.assign(g=[1, 2, 3, 4] * 25), g={1: "Other", 2: "Other", 3: "Asian"})
    project.assess(path, RATIO, favorable=1, protected=["g"])
    assert group_names(project) == ["4", "Asian", "Other (1)", "Other (2)"]


def test_labels_that_are_other_numbers_are_not_guessed(project):
    path = saved(CODES.assign(p=CODES.p + 1), p={1: "0", 2: "1"})
    settings = {"favorable": 1, "protected": ["sex"]}
    assert "either could be meant" in project.assess(path, RATIO, **settings).err
    project.assess(path, RATIO, read={"value_labels": {"p": "labels"}}, **settings)
    assert project.finding["estimate"] == 0.5
