"""The same data gives the same findings however it is saved, or else a clear error."""

import gzip

import pandas as pd
import pytest

from certify.formats.target_settings import Reading
from certify.tables.columns import profile
from certify.tables.readers import open_table
from tests.support import ACCURACY, ERRORS, RATIO, given, people, pipeline
from tests.table_forms import jsonl, parquet, xlsx

SAVED = {
    "gzip": lambda frame: gzip.compress(frame.to_csv(index=False).encode()),
    "parquet": parquet,
    "gzipped parquet": lambda frame: gzip.compress(parquet(frame)),
    "categorical parquet": lambda frame: parquet(
        frame.astype({"city": "category", "y": "category"})
    ),
    "semicolons": lambda frame: frame.to_csv(index=False, sep=";", decimal=","),
    "tabs in utf-16": lambda frame: frame.to_csv(index=False, sep="\t").encode("utf-16"),
    "excel's utf-8": lambda frame: frame.to_csv(index=False, lineterminator="\r\n").encode(
        "utf-8-sig"
    ),
    "windows-1252": lambda frame: frame.to_csv(index=False).encode("cp1252"),
    "spaces": lambda frame: frame.to_csv(index=False).replace(",", ", "),
    "xlsx": xlsx,
    "json lines": jsonl,
    "gzipped json lines": lambda frame: gzip.compress(jsonl(frame)),
    "old mac lines": lambda frame: frame.to_csv(index=False, lineterminator="\r"),
    "upper case": lambda frame: frame.rename(columns=lambda name: f" {name.upper()}"),
    "title and blanks": lambda frame: f"Loans\n\n{frame.to_csv(index=False)}  \n,,,,\n",
    "an index": lambda frame: frame.to_csv(),
    "other order": lambda frame: frame.assign(note='a "b",\nc').iloc[:, ::-1].to_csv(index=False),
}


@pytest.mark.parametrize("form", SAVED)
def test_every_form_of_a_table_gives_the_librarys_own_decisions(project, form):
    data = people(300).replace({"A": "Århus"})
    model = pipeline(data, ("x", "city", "age"))
    project.assess(SAVED[form](data), ERRORS, model=model, label="y")
    assert project.evidence("errors").prediction.tolist() == model.predict(data).tolist()
    assert project.finding["estimate"] == (model.predict(data) != data.y).mean()


def test_decimal_commas_are_read_and_recorded(project):
    table = open_table(project.write("d.csv", "grp;income;y\na;1200,5;1\n"), Reading())
    columns, _ = profile(table)
    assert list(columns) == ["grp", "income", "y"]
    assert columns["income"].numbers(next(table.batches()).cells).tolist() == [1200.5]
    assert table.reading.model_dump(exclude_defaults=True) == {
        "separator": ";",
        "decimal": ",",
        "encoding": "utf-8",
        "title_lines": 0,
        "units_row": False,
        "footer_rows": 0,
        "blank_rows": "skip",
    }


def test_a_number_that_could_mean_two_things_needs_the_targets_word(project):
    arguments = "y;p\n1,200;1\n2,500;2\n", given(ERRORS, tolerance=0.3)
    assert "could mean two things" in project.assess(*arguments, label="y", task="regression").err
    project.assess(*arguments, label="y", task="regression", read={"decimal": ","})
    assert project.finding["estimate"] == 0.5
    assert project.assess("y;p\n1.200;1,5\n", arguments[1], label="y").code == 2


@pytest.mark.parametrize("labels", [("TRUE", "FALSE"), ("1.0", "0.0"), ("true ", "False")])
def test_outcomes_match_by_value(project, labels):
    project.assess("y,p\n{},1\n{},0\n".format(*labels), ACCURACY, label="y")
    assert project.finding["estimate"] == 1


@pytest.mark.parametrize("word", ["yes", "no"])
def test_yes_and_no_in_yaml_are_text(project, word):
    project.prepare("g,p\na,yes\nb,no\n", RATIO)
    project.write(
        "target.yaml", f"name: M\ndata: data.csv\nprediction: p\nprotected: g\nfavorable: {word}"
    )
    project.run("assess", "target.yaml", "--scheme", "scheme.yaml", "--out", "run")
    assert project.report["setup"]["outcomes"]["favorable"] == [word]


def test_labels_that_share_no_value_with_the_predictions_are_an_error(project):
    data = people(100)
    result = project.assess(data.assign(y=data.y + "."), ERRORS, model=pipeline(data), label="y")
    assert result.code == 2
    assert '"no" and "yes"' in result.err
    assert '"no." and "yes."' in result.err


def test_recorded_probabilities_need_a_threshold_and_meet_it_at_equality(project):
    data, target = (
        "g,y,p\na,1,0.9\na,1,0.8\nb,0,0.1\nb,0,0.2\n",
        {"label": "y", "protected": ["g"], "favorable": 1},
    )
    project.assess(data, RATIO, ACCURACY, decision_threshold=0.8, **target)
    assert [group["count"] for group in project.finding["groups"]] == [2, 0]
    assert project.report["findings"][1]["estimate"] == 1
    for settings in (target, {"label": "y"}):
        result = project.assess(data, ACCURACY, **settings)
        assert result.code == 2
        assert "decision_threshold" in result.err


def test_whole_numbers_that_could_be_classes_or_amounts_need_the_task(project):
    arguments = "y,p\n100,110\n200,150\n", given(ERRORS, tolerance=10)
    assert "task: regression" in project.assess(*arguments, label="y").err
    project.assess(*arguments, label="y", task="regression")
    assert project.finding["estimate"] == 0.5


@pytest.mark.parametrize("save", [lambda frame: frame, parquet, xlsx, jsonl])
def test_na_and_none_are_groups_and_codes_keep_their_zeros(project, save):
    data = pd.DataFrame({"g": ["NA", "None", None], "zip": ["07", "7", "7"], "p": [1, 0, 1]})
    project.assess(save(data), RATIO, favorable=1, protected=["g", "zip"])
    assert [value for g in project.finding["groups"] for value in g["group"].values()] == [
        "NA",
        "None",
        None,
        "07",
        "7",
    ]


def test_spellings_of_one_group_are_merged_with_a_warning(project):
    project.assess(
        "g,p\nFemale,1\nfemale,0\nFemale ,1\nFemale,1\nMale,1\nMale,1\nMale.,1\n\uff2dale,1\n",
        RATIO,
        favorable=1,
        protected=["g"],
    )
    assert [(g["group"]["g"], g["n"]) for g in project.finding["groups"]] == [
        ("Female", 4),
        ("Male", 4),
    ]
    assert '"female"' in project.warnings


@pytest.mark.parametrize(
    ("content", "says"),
    [
        ("", "empty"),
        ("y,p\n", "no rows"),
        ("y,p,y\n1,1,1\n", '"y" occurs twice'),
        ("y,p\n1,1\n1,1,1\n", "data.csv:3: this line has 3 fields"),
        ('y,p,note\n1,1,"open\n0,1,b\n0,1,c\n', "data.csv:2: a double quote is not closed"),
        ("y,p\n1,\n0,\n", "blank in every row"),
        ("y,p\n1.5,2.5\n2.5,3.5\nten,4.5\n", "decision_threshold"),
        (b"PK\x03\x04rest", "damaged"),
        (b"\xd0\xcf\x11\xe0rest", "Save it as CSV or .xlsx"),
        (b"PAR1rest", "damaged"),
        (b"\x00\x01\x02", "not text"),
        (gzip.compress(b"y,p\n" + b"1,1\n" * 999, mtime=0)[:-12], "data.csv"),
    ],
)
def test_an_unusable_table_is_refused_and_leaves_no_run(project, content, says):
    result = project.assess(content, ERRORS, label="y")
    assert result.code == 2
    assert says in result.err
    assert sorted(path.name for path in project.folder.iterdir()) == [
        "data.csv",
        "scheme.yaml",
        "target.yaml",
    ]


@pytest.mark.parametrize("save", [parquet, xlsx, jsonl])
def test_spellings_of_a_group_are_merged_in_every_format(project, save):
    data = pd.DataFrame({"g": ["Female", "female", "Female ", "Male"], "p": [1, 0, 1, 1]})
    project.assess(save(data), RATIO, favorable=1, protected=["g"])
    assert [group["n"] for group in project.finding["groups"]] == [3, 1]
    assert '"female"' in project.warnings


@pytest.mark.parametrize("save", [parquet, xlsx])
def test_a_table_with_no_rows_is_refused_in_every_format(project, save):
    assert "no rows" in project.assess(save(people(0).assign(p=1)), ERRORS, label="y").err


def test_a_repeated_name_in_a_sheet_and_a_misspelt_setting_are_named(project):
    data = xlsx(pd.DataFrame([[1, 1, 1]], columns=["y", "p", "y "]))
    assert '"y" occurs twice' in project.assess(data, ERRORS, label="y").err
    result = project.assess("y,p\n1,1\n", ERRORS, label="y", read={"train_data": {"sheeet": "A"}})
    assert '"sheeet". Did you mean "sheet"?' in result.err


def test_a_word_among_amounts_is_named_with_its_row(project):
    result = project.assess("y,p\n1.5,2.5\nten,4.5\n", ERRORS, label="y", task="regression")
    assert 'row 1 (from 0) holds "ten"' in result.err


def test_a_columns_type_is_settled_over_all_batches(project):
    project.assess(
        "g,p\n" + "1,1\n" * 40_000 + "1.0,0\nother,0\n", RATIO, favorable=1, protected=["g"]
    )
    assert sum(group["n"] for group in project.finding["groups"]) == 40_002
    assert project.evidence("ratio").row.tolist() == list(range(40_002))
