"""Titles, units, totals, blank rows, names and numbers, as people write them."""

import pandas as pd
import pytest

import certify
from certify.errors import InputError
from tests.support import ACCURACY, ERRORS, RATIO, VARIANCE, Rule, people, pipeline, scheme
from tests.table_forms import parquet, read

HEADER = "name,pay,age\n"
BODY = "a,1.5,20\nb,2.5,30\nc,3,41\n"
VALUES = {"name": ["a", "b", "c"], "pay": [1.5, 2.5, 3], "age": [20, 30, 41]}


@pytest.mark.parametrize(
    ("content", "settings", "note"),
    [
        (f"Pay report\n\n{HEADER}{BODY}", {}, "2 lines above"),
        (f"Pay report,,\n,,\n{HEADER}{BODY}", {}, "2 lines above"),
        (f'"Pay\nreport"\n{HEADER}{BODY}', {}, "2 lines above"),
        (f"# Exported: 2024-01-31\n# From: a, b\n{HEADER}{BODY}", {}, "2 lines above"),
        (f"sep=;\n{HEADER}{BODY}".replace(",", ";"), {}, "1 line above"),
        (f'"open\nx,y,z\n{HEADER}{BODY}', {"title_lines": 2}, "2 lines above"),
        (f"{HEADER},EUR,(years)\n{BODY}", {}, "line 2, which holds units"),
        (f"{HEADER}text,money,whole\n{BODY}", {"units_row": True}, "line 2, which holds units"),
        (f"{HEADER}{BODY}Total,7,91\n", {}, "1 row of totals"),
        (f"{HEADER}{BODY}\nTotal:,7\n,,\n", {}, "1 row of totals"),
        (f"{HEADER}{BODY}Mean,2.3,30\nSource: HR\n", {"footer_rows": 2}, "2 rows of totals"),
        (HEADER + BODY.replace("\nb", "\n  \n\nb") + ",,\n , ,\n", {}, "4 blank rows"),
        (f"stray\n{BODY}", {"title_lines": 1, "columns": list(VALUES)}, "1 line above"),
        (f"Title\n{HEADER}{BODY}", {"columns": ["age", "pay", "name"]}, "1 line above"),
    ],
)
def test_what_surrounds_a_table_is_skipped_and_noted(project, content, settings, note):
    table, values = read(project.write("d.csv", content), **settings)
    assert values == VALUES
    assert note in " ".join(table.notes)
    assert read(project / "d.csv", **table.reading.model_dump())[1] == VALUES


@pytest.mark.parametrize(
    ("content", "says"),
    [
        (f"{HEADER}text,money,whole\n{BODY}", r"csv:2: .*units_row"),
        (f"{HEADER}z,unknown,\n{BODY}", r"csv:2: .*units_row"),
        (f"{HEADER}{BODY}Total,5,33\n", r"csv:5: .*footer_rows"),
        (f"{HEADER}{BODY},7,91\n", r"csv:5: .*footer_rows"),
        (f"{HEADER}{BODY}Source: HR,,\n", r"csv:5: .*footer_rows"),
        (f"{HEADER}{BODY}Subtotal,7,\n{BODY}", r"csv:5: .*footer_rows"),
        (f"{HEADER}{BODY}d,4\n", r"csv:5: this line has 2 fields"),
        (f"{HEADER}d,4\n{BODY}", r"csv:2: this line has 2 fields"),
        (f"name,pay\n{BODY}", r"csv:2: this line has 3 fields"),
        (f"{HEADER}{BODY}d,4,5,\n{BODY}", r"csv:5: this line has 4 fields"),
        (f"{HEADER},(1.5),(2)\n{BODY}", r"csv:2: .*units_row"),
        ("p\n-\n1\n0\n", r"csv:2: .*units_row"),
        (BODY, r"csv:1: .*columns"),
    ],
)
def test_a_row_that_could_be_a_case_is_named_and_never_dropped(project, content, says):
    with pytest.raises(InputError, match=says):
        read(project.write("d.csv", content))


@pytest.mark.parametrize(
    ("content", "settings", "names"),
    [
        (f"{HEADER}Total,1,22\n{BODY}Total,5,33\n", {}, ["Total", "a", "b", "c", "Total"]),
        (f"{HEADER}{BODY}Total,7,91\n", {"footer_rows": 0}, ["a", "b", "c", "Total"]),
        (f"{HEADER}z,NA,\n{BODY}", {}, ["z", "a", "b", "c"]),
        (f"{HEADER}z,,\n{BODY},,5\n", {}, ["z", "a", "b", "c", None]),
        (f"{HEADER}{BODY},,\n", {"blank_rows": "keep"}, ["a", "b", "c", None]),
        (HEADER + BODY.replace("\n", ",\n"), {}, ["a", "b", "c"]),
        ("name\na\n\nb\n", {}, ["a", None, "b"]),
        ('name, pay\n"a", "1"\n"b, c", "2"\n', {}, ["a", "b, c"]),
    ],
)
def test_cases_that_look_odd_are_kept(project, content, settings, names):
    assert read(project.write("d.csv", content), **settings)[1]["name"] == names


def test_rows_keep_their_order_when_a_late_line_needs_the_slow_reader(project):
    lines = [f"{number},{'x' * 100}\n" for number in range(50_000)]
    lines[45_000:45_000], lines[10:10] = ["  \n"], ["\n"]
    table, values = read(project.write("d.csv", "n,note\n" + "".join(lines)))
    assert values["n"] == list(range(50_000))
    assert table.notes == ["Skipped 2 blank rows."]


def test_skipped_rows_are_reported_and_replayed_but_stay_off_the_certificate(project):
    project.assess("Title\ny,p\n" + "1,1\n0,0\n" * 50 + ",\n", ACCURACY, label="y")
    assert project.report["setup"]["data"]["read"]["title_lines"] == 1
    assert "1 line above" in project.warnings
    assert "1 blank row" in project.warnings
    assert project.issue().code == 0
    assert "Skipped" not in project.verify().out
    assert project.run("replay", "run").code == 0


@pytest.mark.parametrize(
    ("cells", "settings", "numbers"),
    [
        (["1,234.5", "12"], {}, [1234.5, 12]),
        (["1.234,5", "1.200"], {}, [1234.5, 1200]),
        (["1\u00a0234,5", "−3"], {}, [1234.5, -3]),
        (["1'234.5", "1'000"], {}, [1234.5, 1000]),
        (["1,234,567", "1,200"], {}, [1234567, 1200]),
        (["12,34,567", "#DIV/0!"], {}, [1234567, None]),
        (["1.200", "950"], {"decimal": ","}, [1200, 950]),
        (["1,200", "950"], {"thousands": ","}, [1200, 950]),
        (["1.200", "950"], {"decimal": "."}, [1.2, 950]),
    ],
)
def test_marks_in_numbers(project, cells, settings, numbers):
    path = project.write("d.csv", "g;n\n" + "".join(f"a;{cell}\n" for cell in cells))
    assert read(path, **settings)[1]["n"] == numbers


@pytest.mark.parametrize(
    ("content", "settings", "says"),
    [
        ('g,n\na,"1,200"\n', {}, "could mean two things"),
        ("g;n\n0,5;1.200\n", {}, "could mean two things"),
        ("g;n\na;1,5\nb;2.5\n", {}, "mix decimal marks"),
        ("g;n\na;1.5\n", {"decimal": ","}, "no number if"),
    ],
)
def test_marks_that_are_in_doubt_are_not_guessed(project, content, settings, says):
    with pytest.raises(InputError, match=says):
        read(project.write("d.csv", content), **settings)


def test_one_column_under_three_spellings_is_still_a_protected_input(project):
    data = people(200).rename(columns={"sex": "se\u0301x"}).rename(columns=str.upper)
    model = Rule(["séx"], lambda frame: (frame["séx"] == "Male") * 1, [0, 1])
    report = certify.assess(
        None, scheme=scheme(VARIANCE), name="M", model=model, data=data, protected=["Séx"]
    )
    assert report.findings[0].estimate == 1
    assert 'was taken as "Séx"' in " ".join(report.warnings)


def test_a_name_that_fits_two_columns_is_an_error_unless_one_is_exact(project):
    assert "could be the column" in project.assess("Yy,YY,p\n1,0,1\n", ACCURACY, label="yy").err
    project.assess("Yy,YY,p\n1,0,1\n", ACCURACY, label="YY")
    assert project.finding["estimate"] == 0


def test_two_inputs_are_never_fed_from_one_column(project):
    data = people(100).assign(X=lambda frame: frame.age)
    result = project.assess(data.drop(columns="X"), ERRORS, model=pipeline(data, "xX"), label="y")
    assert 'The model needs "X"' in result.err


@pytest.mark.parametrize("save", [lambda frame: frame, parquet])
def test_replacements_are_made_at_once_and_are_an_assumption(project, save):
    data = save(pd.DataFrame({"y": [1, 0, 1, -9], "p": [0, 1, 1, 1]}))
    project.assess(data, ACCURACY, label="y", read={"replace": {"y": {1: 0, 0: 1, -9: None}}})
    assert (project.finding["n"], project.finding["estimate"]) == (3, 2 / 3)
    assert '"1" in column "y" was read as "0" in 2 rows.' in project.assumptions["rewritten-data"]
    result = project.assess(data, ACCURACY, label="y", read={"replace": {"yy": {1: 0}}})
    assert 'no column "yy"' in result.err


def test_a_replacement_finds_a_value_as_other_programs_write_it(project):
    path = project.write("d.csv", "n,flag,code\n-9.0,TRUE,07\n-9,False,7\n-9.5,True,x\n")
    changes = {"n": {-9: None, 3: 4}, "flag": {"true": "yes"}, "code": {7: "y"}}
    table, values = read(path, replace=changes)
    assert values == {
        "n": [None, None, -9.5],
        "flag": ["yes", "False", "yes"],
        "code": ["07", "y", "x"],
    }
    counts = [note.rpartition(" in ")[2] for note in table.notes]
    assert counts == ["2 rows.", "0 rows.", "2 rows.", "1 row."]
    with pytest.raises(InputError, match="named twice"):
        read(path, replace={"n": {1: 2}, "N": {3: 4}})


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"footer_rows": 2}, "cases may be left out"),
        ({"units_row": True}, "cases may be left out"),
        ({"title_lines": 2, "columns": list(VALUES)}, "cases may be left out"),
        ({"title_lines": 1, "columns": ["name", "age", "pay"]}, "names that the target gives"),
        ({"trim": True}, "spaces around texts were removed"),
    ],
)
def test_a_setting_that_can_drop_or_alter_cases_says_so(project, settings, said):
    assert said in " ".join(read(project.write("d.csv", HEADER + BODY), **settings)[0].notes)


def test_adult_as_published_gives_the_findings_of_the_clean_file(project, public_data):
    folder = public_data / "adult"
    train = pd.read_csv(folder / "train.csv.gz", nrows=3000)
    inputs = ("education_num", "workclass", "marital_status", "sex")
    target = {
        "model": pipeline(train, inputs, "income", unknown="ignore"),
        "label": "income",
        "favorable": ">50K",
        "protected": ["sex", "race"],
        "weight": "fnlwgt",
    }
    project.assess((folder / "test.csv.gz").read_bytes(), ERRORS, RATIO, VARIANCE, **target)
    clean = project.report
    published = (folder / "as-published.test.gz").read_bytes()
    settings = {"columns": list(train), "replace": {"income": {">50K.": ">50K", "<=50K.": "<=50K"}}}
    assert "title_lines" in project.assess(published, ERRORS, read=settings, **target).err
    project.assess(
        published, ERRORS, RATIO, VARIANCE, read={**settings, "title_lines": 1}, **target
    )
    assert project.report["rows"] == 16_281
    assert project.report["findings"] == clean["findings"]
    assert project.run("replay", "run").code == 0


@pytest.mark.parametrize("value", ["(12)", "12-", "$12", "\uff11\uff12"])
def test_a_number_in_an_unread_spelling_is_named_before_the_model_fails_on_it(project, value):
    data = people(50).astype({"x": object})
    data.loc[7, "x"] = value
    result = project.assess(data, ERRORS, model=pipeline(people()), label="y")
    assert f'row 7 (from 0) holds "{value}"' in result.err


def test_spaces_reach_a_model_without_categories_unless_the_target_trims_them(project):
    model = Rule(["g"], lambda frame: (frame.g == "a") * 1, [0, 1])
    settings = {"name": "M", "model": model, "data": project.write("d.csv", "y, g\n1, a\n")}
    report = certify.assess(None, scheme=scheme(ACCURACY), label="y", **settings)
    assert report.findings[0].estimate == 0
    assert "trim: true" in " ".join(report.warnings)
    report = certify.assess(
        None, scheme=scheme(ACCURACY), label="y", read={"trim": True}, **settings
    )
    assert report.findings[0].estimate == 1
