"""Each kind of model on tables whose names, types and format differ from its training data's."""

import numpy as np
import pandas as pd
import pytest
import xgboost

import certify
from tests.models.model_files import ANSWERS, FILES, answers, by_city, fitted, named
from tests.stub_server import decisions, serving
from tests.support import ACCURACY, ERRORS, VARIANCE, people, scheme
from tests.table_forms import jsonl, parquet, xlsx

FORMS = [lambda frame: frame, xlsx, jsonl]


def untidy(data):
    return data.rename(columns=lambda name: f" {name.title()}")


def assess(model, data, requirement, **target):
    return certify.assess(model=model, data=data, scheme=scheme(requirement), **target)


@pytest.mark.parametrize("save", FORMS, ids=["csv", "xlsx", "jsonl"])
@pytest.mark.parametrize("name", FILES)
def test_a_file_answers_as_its_library_whatever_the_tables_names_and_format(project, name, save):
    data = people(150).rename(columns={"x": "hours a week"})
    expected = named(fitted(data, name, ["hours a week", "city", "sex"]))
    assert answers(project, save(untidy(data)), name, classes=ANSWERS) == expected
    assert project.run("replay", "run").code == 0


@pytest.mark.parametrize("save", FORMS[1:])
def test_an_endpoint_is_sent_its_own_names(project, save):
    with serving() as server:
        settings = {"features": ["x"], "classes": ANSWERS, "flags": ["--allow-host", "127.0.0.1"]}
        settings["protected"] = [{"column": "X", "cuts": [0]}]
        data, url = people(40), f"{server.url}/invocations"
        assert answers(project, save(untidy(data)), url, **settings) == decisions(data)
        assert server.requests[0].body["dataframe_split"]["columns"] == ["x"]


def by_sex(frame):
    return np.where(frame.get("sex", pd.Series("", frame.index)) == "Male", "yes", "no")


class BySex:
    classes_ = np.array(ANSWERS)
    predict = staticmethod(by_sex)


@pytest.mark.parametrize("model", [by_sex, BySex()])
def test_code_gets_the_names_under_features_however_protected_spells_them(model):
    settings = {"features": ["x", "sex"], "classes": ANSWERS, "protected": ["Sex"]}
    assert assess(model, people(100), VARIANCE, **settings).findings[0].estimate == 1


@pytest.mark.parametrize("save", [jsonl, parquet])
@pytest.mark.parametrize("name", ["xgb.json", "lgb.txt"])
def test_categories_that_are_numbers_are_found_where_a_file_has_them_as_text(project, name, save):
    data = by_city((30, 10, 20))
    fitted(data, name, ("x", "city"))
    assert answers(project, save(data.astype({"city": str})), name, classes=ANSWERS) == list(data.y)


def is_one(frame):
    return (frame.g == 1) * 1


@pytest.mark.parametrize(
    ("content", "read"),
    [
        ("g,y\n1,1\n0,0\n", {"text": ["g"]}),
        ("g,y\n01,1\n00,0\n", {}),
        ('{"g": 1, "y": 1}\n{"g": "0", "y": 0}\n', {}),
    ],
)
def test_numbers_that_reach_a_model_as_text_block_or_are_an_assumption(project, content, read):
    report = assess(
        is_one, project.write("d", content), ACCURACY, label="y", classes=[0, 1], read=read
    )
    (notice,) = (note for note in report.setup.notes if note.assumption == "inputs-as-in-use")
    assert 'column "g", the model was given numbers as text' in notice
    assert notice.effect == ("assumes" if read else "blocks")


@pytest.mark.parametrize(
    ("content", "read"),
    [
        ('{"g": 1, "y": 1}\n{"g": "NA", "y": 0}\n{"g": "", "y": 0}\n', {}),
        ('{"g": 1, "y": 1}\n{"g": -9, "y": 0}\n', {"replace": {"g": {-9: 0.5}}}),
    ],
)
def test_a_marker_or_a_replacement_does_not_turn_numbers_into_text(project, content, read):
    report = assess(
        is_one, project.write("d", content), ACCURACY, label="y", classes=[0, 1], read=read
    )
    assert report.findings[0].estimate == 1


@pytest.mark.parametrize(
    "function",
    [lambda frame: frame.dropna().x, lambda frame: frame.x.astype(object).fillna("error")],
    ids=["drops the row", "answers a word"],
)
def test_our_complaint_about_a_functions_answer_is_not_its_clean_refusal(function):
    flaws = {"id": "flaws", "spec": "usability/imperfect-inputs", "with": {"sample": 30}}
    report = assess(function, people(50), flaws, features=["x"], task="regression")
    assert report.findings[0].estimate == 1


def test_two_forms_of_a_date_that_both_work_but_differ_are_not_chosen_between(project):
    def takes_iso(frame):
        pd.to_datetime(frame.day, format="ISO8601")
        return frame.day.map(lambda day: day == "2024-01-31") * 1

    data = project.write("d.csv", "day,y\n31/01/2024,1\n30/01/2024,0\n")
    with pytest.raises(certify.InputError, match="depend on the form of the dates"):
        assess(takes_iso, data, ERRORS, label="y", classes=[0, 1])


@pytest.mark.parametrize(
    ("name", "setting", "said"),
    [
        ("xgb.json", {"missing_value": 1}, "took 1 as a missing value"),
        ("xgb.skops", {"zero_is_missing": True}, "took 0 as a missing value"),
        ("lgb.txt", {"categories": {"Male": [1, 0]}}, 'codes of "Male"'),
    ],
)
def test_a_setting_that_changes_what_a_booster_gets_is_an_assumption(project, name, setting, said):
    data = people(100).assign(male=lambda frame: (frame.sex == "Male") * 1)
    fitted(data, name, ("x", "male"))
    answers(project, data, name, classes=ANSWERS, **setting)
    assert said in project.assumptions["inputs-as-in-use"]


UPDATE = {"id": "update", "spec": "maintainability/regressions", "at_most": 0.05}


@pytest.mark.parametrize("save", FORMS, ids=["csv", "xlsx", "jsonl"])
def test_a_previous_model_may_spell_columns_in_its_own_way(project, save):
    data = people(200).rename(columns={"x": "hours a week"})
    later = named(fitted(data, "m.onnx", ["hours a week", "city"])) == data.y
    earlier = named(fitted(data, "xgb.json", ["hours a week", "age"])) == data.y
    project.write("train.csv", people(50, seed=1).rename(columns={"x": "hours a week"}))
    others = {"previous_model": "xgb.json", "train_data": "train.csv"}
    result = project.assess(
        save(untidy(data)), UPDATE, model="m.onnx", label="y", classes=ANSWERS, **others
    )
    assert result.code != 2, result.err
    assert project.finding["estimate"] == pytest.approx((~later[earlier]).mean())
    assert project.run("replay", "run").code == 0


FEWER = {"security/evasion": {"queries": 10}, "usability/imperfect-inputs": {"sample": 20}}
ALTERING = [
    {"id": spec.partition("/")[2], "spec": spec, "with": FEWER.get(spec, {})}
    for spec in (
        *("fairness/protected-variance", "reliability/noise-sensitivity"),
        *("modularity/unavailable-inputs", "usability/imperfect-inputs"),
        *("security/evasion", "legality/prohibited-influence", "transparency/declared-directions"),
    )
]


@pytest.mark.parametrize("name", [*FILES, "f.py:predict"])
def test_specs_that_alter_rows_find_the_same_in_any_form_of_the_table(project, name):
    data = people(60).round(3).assign(y=lambda frame: (frame.y == "yes") * 1)
    project.write("f.py", "def predict(f): return (f.x > 0.3) | (f.sex == 'Male') & (f.x > -1)")
    target = {"model": name, "classes": [0, 1], "protected": ["sex"], "prohibited": ["city"]}
    target |= {"directions": {"x": "down"}, "flags": ["--trust-model-code"]}
    target |= {"label": "y", "favorable": 1}
    if name in FILES:
        fitted(data, name)
    else:
        target["features"] = ["x", "city", "sex"]
    found = []
    for table in (data, xlsx(untidy(data)), jsonl(untidy(data))):
        result = project.assess(table, *ALTERING, **target)
        assert result.code != 2, result.err
        found.append([item["estimate"] for item in project.report["findings"]])
    assert None not in found[0], result.out
    assert found[0] == found[1] == found[2]


def test_xgboost_refuses_an_unseen_category_as_cleanly_as_its_library_does(project):
    data = by_city()
    fitted(data, "xgb.json", ("x", "city"))
    odd = xgboost.DMatrix(
        pd.DataFrame({"x": [0.5], "city": pd.Categorical(["Z"])}), enable_categorical=True
    )
    with pytest.raises(ValueError, match="category"):
        xgboost.Booster(model_file="xgb.json").predict(odd)
    flaws = {"id": "flaws", "spec": "usability/imperfect-inputs", "with": {"sample": 30}}
    project.assess(data, flaws, model="xgb.json", classes=ANSWERS)
    assert project.finding["estimate"] == 0


def test_what_the_previous_model_misreads_is_a_warning(project):
    fitted(by_city(("C", "A")), "lgb.txt", ("x", "city"))
    fitted(by_city(), "xgb.json", ("x", "city"))
    settings = {"model": "xgb.json", "previous_model": "lgb.txt", "classes": ANSWERS}
    project.assess(by_city(), UPDATE, label="y", **settings)
    assert "not trained on the value of 40 rows" in str(project.report)
