"""Workbooks, JSON Lines, folders of Parquet, and dates."""

import io
import json
import shlex
import zipfile
from datetime import date

import numpy as np
import pandas as pd
import pytest

import certify
from certify.errors import InputError
from tests.support import ACCURACY, ERRORS, Rule, people, pipeline, scheme
from tests.table_forms import jsonl, parquet, read, saved, workbook, xlsx

ROWS = [["g", "n"], ["a", 1.234], ["b", 2]]
VALUES = {"g": ["a", "b"], "n": [1.234, 2]}


def edited(content, old, new):
    """A workbook with its first sheet's XML changed, as openpyxl would not write it."""
    with zipfile.ZipFile(io.BytesIO(content)) as source:
        parts = {name: source.read(name) for name in source.namelist()}
    assert old in parts["xl/worksheets/sheet1.xml"]
    parts["xl/worksheets/sheet1.xml"] = parts["xl/worksheets/sheet1.xml"].replace(old, new)
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, part in parts.items():
            archive.writestr(name, part)
    return buffer.getvalue()


def test_a_sheet_is_chosen_only_where_the_others_are_notes(project):
    table, values = read(project.write("d.xlsx", saved(workbook(Notes=[["Hello"]], Test=ROWS))))
    assert (values, table.reading.sheet) == (VALUES, "Test")
    path = project.write("d.xlsx", saved(workbook(Train=[["g", "n"], ["z", 0]], Test=ROWS)))
    with pytest.raises(InputError, match='"Train" or "Test"'):
        read(path)
    assert read(path, sheet="Test")[1] == VALUES


def test_a_table_may_sit_anywhere_on_its_sheet_whatever_size_that_claims(project):
    rows = [[], [None, "Title"], *([None, *row] for row in ROWS)]
    content = edited(saved(workbook(S=rows)), b'ref="A2:C5"', b'ref="A2:C4"')
    assert read(project.write("d.xlsx", content))[1] == VALUES


@pytest.mark.parametrize("settings", [{}, {"decimal": ","}])
def test_a_sheets_own_numbers_are_never_read_as_thousands(project, settings):
    path = project.write("d.xlsx", saved(workbook(S=[["n", "typed"], [1.234, "0,5"]])))
    assert read(path, **settings)[1] == {"n": [1.234], "typed": [0.5]}


def test_codes_dates_and_errors_in_a_sheet(project):
    book = workbook(S=[["zip", "day", "n"], [7, date(2024, 2, 1), "#DIV/0!"], [12, None, 3]])
    book["S"]["A2"].number_format = "00"
    table, values = read(project.write("d.xlsx", saved(book)))
    assert values == {"zip": ["07", "12"], "day": ["2024-02-01", None], "n": [None, 3]}
    assert "1 error cell" in table.notes[0]


def test_a_formula_gives_its_saved_result_or_an_error(project):
    book = workbook(S=[*ROWS[:2], ["b", "=1+1"]])
    book.calculation.fullCalcOnLoad = None  # As a spreadsheet program saves it.
    content = saved(book)
    with pytest.raises(InputError, match="formula in B3 has no saved result"):
        read(project.write("d.xlsx", content))[0].require("n")
    content = edited(content, b"</f><v />", b"</f><v>2</v>")
    assert read(project.write("d.xlsx", content))[1] == VALUES


def test_cells_merged_over_rows_are_not_taken_as_blank(project):
    book = workbook(S=ROWS)
    book["S"].merge_cells("A2:A3")
    with pytest.raises(InputError, match="A2:A3 are merged"):
        read(project.write("d.xlsx", saved(book)))


@pytest.mark.parametrize("save", [lambda frame: frame, xlsx, jsonl, parquet])
def test_an_error_cell_among_recorded_decisions_is_a_failure_not_a_class(project, save):
    data = pd.DataFrame({"y": ["yes", "no", "no"], "p": ["yes", "no", "#VALUE!"]})
    project.assess(save(data), ACCURACY, label="y")
    assert project.report["setup"]["outcomes"]["classes"] == ["no", "yes"]


def test_json_types_are_settled_over_all_lines(project):
    lines = '{"n": 1, "zip": "07"}\n\n{"zip": 7, "n": 2.5, "late": "x"}\n'
    table, values = read(project.write("d.jsonl", lines))
    assert values == {"n": [1, 2.5], "zip": ["07", "7"], "late": [None, "x"]}
    assert '"late"' in table.notes[0]


@pytest.mark.parametrize(
    ("content", "says"),
    [
        ('{"a": 1}\n{"a": 1, "a": 2}\n', 'jsonl:2: .*"a" occurs twice'),
        ('{"a": 1}\n{"a": \n', "jsonl:2: this line is no JSON object"),
        ('[{"a": 1}]', "one object on one line"),
        ('{"sex": 1}\n{"Sex": 2}\n', "spelled in another way"),
    ],
)
def test_unusable_json_names_the_cause(project, content, says):
    with pytest.raises(InputError, match=says):
        read(project.write("d.jsonl", content))[0].notes_about(["a", "sex"])


def test_a_folder_gives_its_partitions_and_unites_its_parts_types(project):
    project.write("t/zip=07/g=R%26D/a.parquet", parquet(pd.DataFrame({"n": [1], "s": [None]})))
    project.write(
        "t/zip=12/g=__HIVE_DEFAULT_PARTITION__/a.parquet",
        parquet(pd.DataFrame({"s": ["x"], "n": [2.5]})),
    )
    for litter in ("_SUCCESS", "zip=07/.a.parquet.crc"):
        project.write(f"t/{litter}", "")
    table, values = read(project / "t")
    assert values == {"n": [1, 2.5], "s": [None, "x"], "zip": ["07", "12"], "g": ["R&D", None]}
    assert len(table.files) == 4
    assert "Skipped 2 files" in table.notes[0]


@pytest.mark.parametrize(
    ("name", "content", "says"),
    [
        ("b.parquet", parquet(pd.DataFrame({"m": [1]})), 'differ in "m" and "n"'),
        ("b.parquet", parquet(pd.DataFrame({"n": ["x"]})), "one type in all parts"),
        ("b.parquet", b"", "no Parquet file"),
        ("more.csv", b"n\n2\n", "no Parquet file"),
        ("_delta_log/0.json", b"{}", "log of changes"),
    ],
    ids=range(5),
)
def test_a_folder_that_is_not_one_table_is_refused(project, name, content, says):
    project.write("t/a.parquet", parquet(pd.DataFrame({"n": [1]})))
    project.write(f"t/{name}", content)
    with pytest.raises(InputError, match=says):
        read(project / "t")


def test_a_folder_of_recorded_outputs_is_replayed_and_verified(project):
    people(300).assign(p=lambda frame: frame.y).to_parquet("t", partition_cols=["sex"])
    project.write("t/_SUCCESS", "")
    assert project.assess(project / "t", ACCURACY, label="y").code == 0
    assert project.run("replay", "run").code == project.issue().code == 0
    assert project.verify("--model", "t").code == 0
    (project / "t/sex=Male").rename(project / "t/sex=Other")
    for result in (project.run("replay", "run"), project.verify("--model", "t")):
        assert result.code == 1
        assert "sex=Other" in result.out + result.err


def laid_out(frame):
    return "Title\n" + frame.to_csv(index=False, header=False, sep=";", decimal=",")


@pytest.mark.parametrize("save", [xlsx, jsonl, laid_out, None])
def test_the_rows_set_aside_by_a_comparison_are_read_as_they_were(project, save):
    data, swap = people(1000), {"yes": "no", "no": "yes"}
    good, swapped = pipeline(data), data.assign(y=data.y.map(swap))
    settings = {"replace": {"y": swap}}
    if save is laid_out:
        settings |= {"title_lines": 1, "columns": list(data)}
    if save is None:
        swapped.to_parquet("t", partition_cols=["city"])
    project.prepare(data, ERRORS, model=pipeline(swapped))
    (project / "model.skops").rename("bad.skops")
    source = project.write("t", save(swapped)) if save else project / "t"
    project.prepare(source, ERRORS, model=good, label="y", read=settings)
    models = ["--model", "model.skops", "--model", "bad.skops", "--requirement", "errors"]
    project.run("compare", "target.yaml", "--scheme", "scheme.yaml", *models, "--out", "c")
    command = "assess c/winner.yaml --scheme scheme.yaml --attach c --out run"
    assert project.run(*shlex.split(command)).code == 0
    (copy,) = (project / "c").glob("set-aside.*")
    aside = pd.DataFrame(read(copy)[1])
    assert len(aside) == 300
    assert project.finding["estimate"] == (good.predict(aside) != aside.y).mean()


def test_the_monitor_takes_batches_in_every_format(project):
    project.prepare(people(200), ERRORS, model=pipeline(people()), label="y")
    forms = [xlsx, jsonl, parquet, lambda frame: "Title\n" + frame.to_csv(index=False)]
    batches = [project.write(f"b{n}", save(people(50, seed=n))) for n, save in enumerate(forms)]
    batches.append(project.write("empty", xlsx(people(0))))
    result = project.run(
        "monitor", "target.yaml", *batches, "--scheme", "scheme.yaml", "--state", "s"
    )
    assert result.code == 0
    assert json.loads((project / "s/monitor.json").read_text())["rows"] == 200


DAYS = pd.Series(pd.to_datetime(["2024-01-02", "2024-02-01", "2024-01-31"]))
IN_JANUARY = {
    "dates": lambda frame: frame.day.dt.month == 1,
    "either": lambda frame: pd.to_datetime(frame.day, format="mixed").dt.month == 1,
    "iso text": lambda frame: frame.day.str[5:7] == "01",
}


def assess_days(project, content, takes, **settings):
    model = Rule(["day"], lambda frame: IN_JANUARY[takes](frame) * 1, [0, 1])
    path = project.write("days", content)
    return certify.assess(
        None, scheme=scheme(ACCURACY), name="M", model=model, data=path, label="y", read=settings
    )


def days(spelling=None, rows=3):
    cells = DAYS.dt.strftime(spelling) if spelling else DAYS
    return pd.DataFrame({"day": cells, "y": [1, 0, 1]})[:rows]


@pytest.mark.parametrize(
    ("content", "takes"),
    [
        *(
            (days(spelling), "dates")
            for spelling in ("%F", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y %H:%M", "%d %b %Y")
        ),
        *((save(days()), takes) for save in (xlsx, parquet) for takes in IN_JANUARY),
        (jsonl(days("%F")), "dates"),
        (days("%F"), "iso text"),
    ],
    ids=range(14),
)
def test_dates_reach_a_model_in_the_type_that_it_takes(project, content, takes):
    assert assess_days(project, content, takes).findings[0].estimate == 1


@pytest.mark.parametrize(("rows", "takes"), [(2, "dates"), (2, "either"), (3, "either")])
def test_dates_that_could_be_read_in_two_ways_need_the_targets_word(project, rows, takes):
    with pytest.raises(InputError, match="%d/%m/%Y"):
        assess_days(project, days("%d/%m/%Y", rows), takes)
    report = assess_days(project, days("%d/%m/%Y", rows), takes, dates={"day": "%d/%m/%Y"})
    assert report.findings[0].estimate == 1


def test_a_date_that_does_not_fit_the_stated_spelling_is_named(project):
    with pytest.raises(InputError, match='"31/01/2024", which is no date like'):
        assess_days(project, days("%d/%m/%Y"), "dates", dates={"day": "%m/%d/%Y"})


@pytest.mark.parametrize("resaved", [days("%d/%m/%Y"), parquet(days()), xlsx(days())], ids=range(3))
def test_dates_that_a_model_knows_as_categories_are_matched_as_dates(project, resaved):
    model = pipeline(pd.concat([days("%F")] * 20), ["day"], unknown="ignore")
    project.assess(resaved, ACCURACY, model=model, label="y")
    assert np.array_equal(project.evidence("accuracy").prediction.astype(int), [1, 0, 1])


def test_a_model_that_slices_text_is_not_given_another_spelling_unasked(project):
    with pytest.raises(InputError, match="depend on the form"):
        assess_days(project, days("%d/%m/%Y"), "iso text")
    settings = {"dates": {"day": "%d/%m/%Y"}, "text": ["day"]}
    assert assess_days(project, days("%d/%m/%Y"), "iso text", **settings).findings[0].estimate == 1


def test_mixed_spellings_and_serial_numbers_are_not_taken_for_dates(project):
    with pytest.raises(InputError, match='"01/02/2024" is not written like the first'):
        assess_days(project, "day,y\n2024-01-02,1\n01/02/2024,0\n", "either")
    model = pipeline(days("%F"), ["day"], unknown="ignore")
    assert "as dates, but" in project.assess("day,y\n45293,1\n", ACCURACY, model=model).err


@pytest.mark.parametrize(
    "options",
    [{}, {"use_dictionary": False, "column_encoding": {"g": "DELTA_BYTE_ARRAY"}}],
)
def test_parquet_in_any_encoding_with_nested_columns(project, options):
    nested = {"tags": [["x", "y"], []], "more": [{"k": "v", "n": 1}, None]}
    pd.DataFrame({**VALUES, **nested}).to_parquet("t", row_group_size=1, **options)
    values = read(project / "t")[1]
    assert {name: values[name] for name in VALUES} == VALUES
