import re

import lightgbm
import pandas as pd
import pytest
import xgboost
import yaml

from tests.support import people, pipeline

AGE = {"column": "age", "cuts": [40]}


def written(project, *arguments):
    """The live settings, and those that the comments propose."""
    result = project.run("init", *arguments, "--out", "t.yaml")
    assert result.code == 0, result.err
    text = (project / "t.yaml").read_text("utf-8")
    lines = re.findall(r"^# (\w+: .*?)  +# ", text, re.M)
    guesses = [line for line in lines if not re.search(r"COLUMN|CHOOSE|FILE|YOUR|WHAT|0\.5", line)]
    return yaml.safe_load(text), yaml.safe_load("\n".join(guesses)) or {}


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        (
            "adult/test.csv.gz",
            {
                "label": "income",
                "favorable": ">50K",
                "protected": [AGE, "marital_status", "race", "sex", "native_country"],
            },
        ),
        (
            "compas.csv",
            {
                "prediction": "predicted_recid",
                "label": "two_year_recid",
                "favorable": "0",
                "protected": ["sex", AGE, "age_cat", "race"],
            },
        ),
        (
            "connecticut-bail.csv.gz",
            {"label": "bond", "protected": ["race", "gender", AGE], "unit": "person"},
        ),
        (
            "german-credit.csv",
            {"label": "credit", "protected": ["status_sex", AGE, "foreign_worker"]},
        ),
        ("california-housing.csv.gz", {"label": "median_house_value"}),
        ("snips.csv.gz", {"label": "intent", "text": "text"}),
        (
            "esnli.csv.gz",
            {
                "label": "label",
                "text": ["premise", "hypothesis"],
                "reasoning": {"highlights": ["premise_marked", "hypothesis_marked"]},
            },
        ),
    ],
)
def test_the_public_tables_get_their_documented_meanings_as_comments(
    project, public_data, table, expected
):
    live, proposed = written(project, public_data / table)
    assert set(live) == {"name", "data"}
    assert proposed == expected


def test_a_models_classes_point_to_the_label_and_a_bare_yes_is_not_called_favorable(project):
    data = people(200).rename(columns={"y": "q7"}).assign(target=1, race_a=[0, 1] * 100)
    project.prepare(data.assign(race_b=1 - data.race_a), model=pipeline(data, label="q7"))
    assert written(project, "data.csv", "--model", "model.skops")[1] == {
        "label": "q7",
        "protected": [{"name": "race", "one_hot": ["race_a", "race_b"]}, "sex", AGE],
    }


@pytest.mark.parametrize("name", ["m.json", "m.txt", "code.py"])
def test_confirming_the_proposals_gives_a_valid_target(project, name):
    data = people(200)[["x", "age", "y"]].rename(columns={"y": "approved"})
    rows, truths = data[["x", "age"]].to_numpy(), data.approved == "yes"
    project.write("data.csv", data)
    project.write("code.py", "def helper(): pass\ndef predict(rows): return ['no'] * len(rows)")
    xgboost.XGBClassifier(n_estimators=2).fit(rows, truths).save_model("m.json")
    lightgbm.LGBMClassifier(n_estimators=2).fit(rows, truths).booster_.save_model("m.txt")
    live, proposed = written(project, "data.csv", "--model", name)
    proposed.pop("returns", None)
    needs = {"function": "predict"} if name == "code.py" else {"features": ["x", "age"]}
    meanings = {"label": "approved", "favorable": "yes", "protected": [AGE]}
    assert proposed == {"classes": ["no", "yes"], **needs, **meanings}
    assert ("zero_is_missing: CHOOSE" in (project / "t.yaml").read_text()) == (name == "m.json")
    dense = {"zero_is_missing": False} if name == "m.json" else {}
    assert project.run("check", project.write("t.yaml", live | proposed | dense)).code == 0


def test_no_name_or_value_can_become_a_live_setting(project):
    values = ["good", "b\nfavorable: b", "c\u2028unit: x"]
    project.write("data.csv", pd.DataFrame({"label\nlabel: z": values, "sex\x85task: z": values}))
    assert set(written(project, "data.csv")[0]) == {"name", "data"}


def test_a_file_that_is_no_model_is_refused(project):
    project.write("data.csv", people(9))
    project.write("m.onnx", "version https://git-lfs.github.com/spec/v1\n")
    result = project.run("init", "data.csv", "--model", "m.onnx")
    assert (result.code, "git lfs pull" in result.err) == (2, True)
