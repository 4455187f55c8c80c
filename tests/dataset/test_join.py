"""A second table's columns, joined to the data by a key."""

import json
import pickle
import shutil
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
import yaml

import certify
from certify.dataset.joining import key_ids, open_data
from certify.dataset.targets import locate
from certify.errors import InputError
from certify.files import digest_file
from certify.tables.columns import profile
from certify.tables.readers import Extract, Span
from tests.support import ACCURACY, RATIO, Rule, people, pipeline, reasons, scheme

ON_ID = {"data": "people.csv", "on": "id"}
MEANING = {"label": "y", "favorable": 1, "protected": ["sex"]}


def cases(rows=600):
    """Right decisions, of which both sexes get two in three."""
    ids = np.arange(rows)
    decisions = (ids % 3 > 0).astype(int)
    frame = pd.DataFrame({"id": ids + 1, "p": decisions, "y": decisions})
    return frame.assign(sex=np.where(ids % 2, "Male", "Female"))


def split(project, frame, *moved):
    project.write("people.csv", frame[["id", *moved]].sample(frac=1, random_state=0))
    return frame.drop(columns=list(moved))


def opened(project, first, second, join=None, **settings):
    """Each table is a file's name, CSV text or a DataFrame."""
    first, second = (
        project.write(name, table) if isinstance(table, str) and "\n" in table else table
        for name, table in (("data.csv", first), ("people.csv", second))
    )
    target = {
        "data": first,
        "prediction": "p",
        "join": {"data": second, "on": "id", **(join or {})},
    }
    located = locate(target | settings)
    with located.document.locating():
        return open_data(located.target, located.sources)


def column(table, name):
    return [v or None for rows in table.batches([name], 2) for v in rows.cells[name].to_pylist()]


def partners(project, own, theirs, **join):
    """Return the second table's row, from 1, for each of these keys."""
    first = pd.DataFrame({"id": own, "p": 1})
    second = pd.DataFrame({"id": theirs, "row": np.arange(len(theirs)) + 1})
    return column(opened(project, first, second, join), "row")


def codes(table):
    return {note.code: note.values for note in table.notes}


def test_a_target_as_typed_gives_the_findings_of_the_merged_table(project):
    frame = cases()
    frame.loc[frame.sex.eq("Female") & (frame.id < 100), "p"] = 0
    project.assess(frame, ACCURACY, RATIO, **MEANING)
    merged = project.report["findings"]
    project.prepare(split(project, frame, "sex", "y"), ACCURACY, RATIO, **MEANING)
    typed = (project / "target.yaml").read_text() + "join: {data: people.csv, on: id}\n"
    project.write("target.yaml", typed)
    project.run("assess", "target.yaml", "--scheme", "scheme.yaml", "--out", "run", "--overwrite")
    assert project.report["findings"] == merged
    assert project.report["warnings"] == []
    # PyYAML reads the key as True.
    assert locate(yaml.safe_load(typed)).target.join.keys == {"id": "id"}
    assert locate(project.write("again.yaml", yaml.safe_load(typed))).target.join.on == ["id"]


def test_both_files_are_shown_signed_and_replayed(project):
    data = split(project, cases(), "sex")
    assert project.assess(data, ACCURACY, RATIO, join=ON_ID, **MEANING).code == 0
    digest = digest_file(project / "people.csv")
    assert project.report["setup"]["files"] == {"join": {"name": "people.csv", "sha256": digest}}
    assert digest in project.dossier
    assert "people.csv, matched on “id”" in project.dossier
    assert project.issue().code == 0
    verified = project.verify("--run", "run")
    assert verified.code == 0
    assert digest in "".join(verified.out.split())

    (project / "moved").mkdir()
    for name in ("data.csv", "people.csv"):
        shutil.move(project / name, project / "moved")
    project.write("people.csv", "id,sex\n1,Male\n")
    assert project.run("replay", "run", "--data", "moved/data.csv").code == 0
    (project / "people.csv").unlink()
    with (project / "moved/people.csv").open("a") as file:
        file.write("9999,Male\n")
    result = project.run("replay", "run", "--data", "moved/data.csv")
    assert result.code == 1
    assert "people.csv is not the join" in result.out + result.err


@pytest.mark.parametrize(
    ("moved", "requirement", "reason"),
    [("sex", RATIO, "unsettled-by-groups"), ("y", ACCURACY, "too-many-unlabelled")],
)
def test_rows_with_no_match_count_like_blanks(moved, requirement, reason):
    frame = cases()
    known = frame.id > 240
    joined, blanked = (
        certify.assess(scheme=scheme(requirement), prediction="p", **MEANING, **settings)
        for settings in (
            {
                "data": frame.drop(columns=moved),
                "join": {"data": frame.loc[known, ["id", moved]], "on": "id"},
            },
            {"data": frame.assign(**{moved: frame[moved].where(known)})},
        )
    )
    assert joined.findings == blanked.findings
    assert (joined.rows, joined.verdict) == (600, "inconclusive")
    assert reason in reasons(joined.findings[0])
    assert "no match for 240 rows" in " ".join(joined.warnings)


@pytest.mark.parametrize(
    ("own", "theirs", "expected"),
    [
        ([7.0, 8.0, np.nan], ["8", "7", ""], [2, 1, None]),
        (["7.0", " 8 ", "9.000000"], [9, 8, 7], [3, 2, 1]),
        (["ab-1", "É\u200b2", "a  b"], ["A B", "AB-1", "e\u03012"], [2, 3, 1]),
        ([7, 12, 0], ["0012", "0007", "0000"], [2, 1, 3]),
        (["007", "7", "8"], ["7", "007"], [2, 1, None]),
        (["aB", "Ab"], ["Ab", "aB"], [2, 1]),
        (["1e+05", "1,234"], [1234, 100000], [2, 1]),
        ([1.1, 2.5], ["2.5", "1.10"], [2, 1]),
        ([1234567890123.0], ["1234567890123"], [1]),
        ([2**62 + 1, 2**62], [str(2**62), str(2**62 + 1)], [2, 1]),
        (["NA", "x", "unknown"], ["NA", "x", "unknown"], [None, 2, None]),
        (["1.000", "2"], ["1", "2"], [None, 2]),
        (pd.to_datetime(["2024-01-31", "2024-02-01"]), ["01/02/2024", "31/01/2024"], [2, 1]),
        (pd.to_datetime(["2024-01-01 10:00+01:00"]), ["2024-01-01T09:00:00Z"], [1]),
        ([Decimal("7.000"), Decimal("0.000")], [0, 7], [2, 1]),
        (pd.Categorical(["b", "a"]), ["a", "b"], [2, 1]),
    ],
)
def test_keys_match_as_people_save_them(project, own, theirs, expected):
    assert partners(project, own, theirs) == expected


@pytest.mark.parametrize(
    ("own", "theirs", "message"),
    [
        ([7, 8], ["007", "7", "8"], 'keys "007" and "7"'),
        (["07"], ["007", "7"], "could be either"),
        (["007", "7"], [7], "could be either"),
        (["ab"], ["ab", "AB"], "could be either"),
        (["Ab", "aB"], ["AB"], "could be either"),
        (["xY"], ["aB", "Ab", "Xy"], "may not be"),
        ([float(2**53)], [2**53 + 1], "too long to keep"),
        (np.float32([2**24]), [2**24 + 1], "too long to keep"),
        (["1.23457E+11"], ["123457000000"], "too long to keep"),
        (["12345678901234568.0"], ["12345678901234568"], "too long to keep"),
        ([1234567890123450], ["1234567890123450", "1234567890123456"], "ends in zeros"),
        (["01/02/2024"], ["2024-02-01"], "more than one date"),
        ([1, 2], ["a", "b"], "No row of"),
    ],
)
def test_keys_that_could_mean_another_row_stop_the_run(project, own, theirs, message):
    with pytest.raises(InputError, match=message):
        partners(project, own, theirs)


def test_exact_keys_differ_in_case_and_zeros(project):
    found = partners(project, ["aB", "Ab", "07", "NA"], ["aB", "7", "NA"], exact=True)
    assert found == [1, None, None, 3]


def test_a_key_of_several_columns_may_have_other_names(project):
    first = "site,id,p\nA,1,1\nB,1,1\nA,11,0\nA1,1,0\n,1,0\n"
    second = "Clinic,no,id,sex\nB,1,x,m\nA,11,y,f\nA,1,z,d\n,1,w,m\nC,1,v,m\n"
    table = opened(project, first, second, {"on": {"site": "clinic", "id": "no"}})
    assert table.columns == ["site", "id", "p", "sex"]
    assert column(table, "sex") == ["d", "m", "f", None, None]
    assert codes(table)["join-unmatched"]["rows"] == 2
    assert codes(table)["join-unused"] == {"rows": 2}


def test_a_key_that_repeats_in_the_second_table_multiplies_no_row(project):
    second = "id,sex,seen\n1,Male,May\n2,Female,May\n1,male,June\n3,Male,May\n3,Female,May\n"
    table = opened(project, "id,p\n1,1\n2,0\n", second)
    assert (column(table, "sex"), column(table, "seen")) == (["Male", "Female"], [None, "May"])
    assert codes(table)["join-repeats"] == {"rows": 2}
    assert codes(table)["join-conflicts"] == {"columns": ["seen"]}
    result = project.assess(cases(3)[["id", "p", "y"]], RATIO, join=ON_ID, **MEANING)
    assert result.code == 2
    assert 'rows 3 and 4 (from 0) have the same key, but differ in "sex"' in result.err


def test_rows_that_share_a_key_have_one_id_whether_or_not_it_matches(project):
    table = opened(project, "id,p\n1,1\n1.0,0\nx,1\nX,1\n,1\n2,0\n", "id,sex\n1,m\n2,f\n")
    name, ids, present = key_ids(table)
    assert (name, present.tolist()) == ("id", [True] * 4 + [False, True])
    assert pd.factorize(ids)[0].tolist() == [0, 0, 1, 1, 2, 3]
    assert key_ids(Span(table, 1, 3))[1].tolist() == ids[1:3].tolist()


def test_late_labels_fill_the_blanks_of_a_column_in_both_tables(project):
    second = "id,y,note\n1,1.0,new\n2,0,new\n"
    table = opened(project, "id,p,y,note\n1,1,1,\n2,0,,old\n3,0,1,\n4,1,,\n", second, label="y")
    assert column(table, "y") == ["1", "0", "1", None]
    assert column(table, "note") == [None, "old", None, None]
    assert codes(table)["join-filled"] == {"column": "y", "rows": 1}
    assert codes(table)["join-in-both"] == {"columns": ["note"]}
    with pytest.raises(InputError, match="disagree on row 1"):
        opened(project, "id,p,y\n1,1,1\n2,0,1\n", second, label="y")
    with pytest.raises(InputError, match="different marks"):
        opened(project, "id;p;y\n1;1;1,5\n2;0;\n", "id,y\n2,1.125\n", label="y")


def test_each_table_is_read_by_its_own_format_and_settings(project):
    second = "Staff list\nid;pay;sex\n1;1.500;m\n2;2,5;-9\n"
    join = {"read": {"decimal": ",", "title_lines": 1}}
    first = pd.DataFrame({"id": [2, 1, 3], "p": [0.5, 1.125, 2]})
    table = opened(project, first, second, join, read={"replace": {"sex": {"-9": None}}})
    columns, _ = profile(table)
    [rows] = table.batches()
    np.testing.assert_array_equal(columns["pay"].numbers(rows.cells), [2.5, 1500, np.nan])
    assert rows.replaced["sex"].to_pylist() == [0, None, None]
    assert column(table, "sex") == [None, "m", None]
    assert "used-value-blanked" in [note.code for note in table.notes_about(["sex"])]
    assert table.unmatched == []

    pd.DataFrame({"id": [1, 2], "pay": [1.125, 2.5]}).to_parquet(project / "pay.parquet")
    table = opened(project, "id;p\n2;0,5\n1;1.500\n", "pay.parquet")
    columns, _ = profile(table)
    [rows] = table.batches()
    assert [columns[name].numbers(rows.cells).tolist() for name in ("p", "pay")] == [
        [0.5, 1500],
        [2.5, 1.125],
    ]


def test_two_sheets_of_one_workbook_are_joined(project):
    with pd.ExcelWriter(project / "book.xlsx") as book:
        pd.DataFrame({"id": [7, 8], "p": [1, 0]}).to_excel(book, sheet_name="a", index=False)
        people = pd.DataFrame({"id": ["008", "007"], "sex": ["f", "m"]})
        people.to_excel(book, sheet_name="b", index=False)
    table = opened(project, "book.xlsx", "book.xlsx", {"read": {"sheet": "b"}}, read={"sheet": "a"})
    assert column(table, "sex") == ["m", "f"]
    assert codes(table)["join-respelled"] == {"rows": 2}
    with pytest.raises(InputError, match="read goes under join"):
        opened(project, "book.xlsx", "book.xlsx", read={"sheet": "a"})


def test_value_labels_of_the_second_table_follow_the_predictions(project):
    frame = cases(60)
    labels = {"y": {0: "refused", 1: "hired"}}
    frame[["id", "y"]].to_stata(project / "late.dta", write_index=False, value_labels=labels)
    project.assess(frame[["id", "p"]], ACCURACY, label="y", join={"data": "late.dta", "on": "id"})
    assert (project.finding["estimate"], project.finding["n"]) == (1, 60)


def test_a_model_that_names_no_inputs_gets_no_joined_column(project):
    frame, seen = cases(60), set()
    frame.loc[0, "y"] = 1 - frame.y[0]  # So the input `p` is no copy of the label.

    def predict(rows):
        seen.update(rows.columns)
        return rows.p.to_numpy()

    join = {"data": frame[["id", "sex", "y"]], "on": "id"}
    settings = {"data": frame[["id", "p"]], "join": join, "classes": [0, 1], **MEANING}
    assert certify.assess(scheme=scheme(ACCURACY), model=predict, **settings).verdict == "pass"
    assert seen == {"id", "p"}


def test_a_joined_input_blocks_a_pass_only_where_it_is_blank():
    frame = cases()
    frame.loc[0, "y"] = 1 - frame.y[0]  # So the input `p` is no copy of the label.
    model = Rule(["p", "sex"], lambda rows: rows.p.to_numpy(), [0, 1])

    def assessed(first, second, **join):
        join |= {"data": second[["id", "sex"]], "on": "id"}
        return certify.assess(None, scheme(ACCURACY), model=model, data=first, join=join, **MEANING)

    assert assessed(frame.drop(columns="sex"), frame).verdict == "pass"
    assert "joined-inputs-blank" in reasons(
        assessed(frame.drop(columns="sex"), frame[9:]).findings[0]
    )
    holed = frame.assign(sex=frame.sex.where(frame.id > 9))
    with pytest.raises(InputError, match="would be filled"):
        assessed(holed, frame)
    assert assessed(holed, frame, columns="sex").verdict == "pass"


def test_a_worker_reads_its_rows_without_the_second_file(project):
    frame = cases(50)
    table = opened(project, frame[["id", "p"]].to_csv(index=False), frame[:30].to_csv(index=False))
    profile(table)
    replica, files = table.shared()
    (project / "people.csv").unlink()
    part = pickle.loads(pickle.dumps(replica)).part(["sex", "p"], 28, 32)
    assert list(files) == [project / "data.csv"]
    assert part.cells["sex"].to_pylist() == ["Female", "Male", "", ""]


def test_saved_rows_leave_the_joined_columns_out(project):
    table = opened(project, "id,p\n1,1\n2,0\n", "id,sex\n1,m\n2,f\n")
    path, _ = Extract(table, np.array([False, True])).save(project.folder, "rest")
    assert json.loads(pd.read_csv(path).to_json(orient="records")) == [{"id": 2, "p": 0}]


@pytest.mark.parametrize(
    ("join", "message"),
    [
        ({"on": "ID2"}, 'data.csv has no column "ID2"'),
        ({"on": {"id": "no"}}, 'people.csv has no column "no"'),
        ({"data": "peple.csv"}, 'Did you mean "people.csv"'),
        ({"columns": ["sexx"]}, 'Did you mean "sex"'),
        ({"read": {"replace": {"sexx": {"a": "b"}}}}, 'people.csv has no column "sexx"'),
        ({"on": []}, "names no column"),
    ],
)
def test_a_slip_under_join_names_its_line(project, join, message):
    data = split(project, cases(6), "sex")
    result = project.assess(data, RATIO, join=ON_ID | join, **MEANING)
    assert result.code == 2
    assert result.err.count("target.yaml:") >= 1
    assert message in result.err


def test_recorded_outputs_must_be_in_the_file_that_is_the_subject(project):
    result = project.assess(split(project, cases(6), "p"), ACCURACY, join=ON_ID, label="y")
    assert (result.code, "Give that table as data" in result.err) == (2, True)


def test_a_key_that_repeats_in_the_data_is_a_repeating_id_under_any_name():
    frame = (
        cases().rename(columns={"id": "ref"}).assign(ref=lambda rows: rows.ref // 2, n=range(600))
    )
    join = {"data": frame[["ref", "sex"]].drop_duplicates("ref"), "on": "ref"}
    settings = {"data": frame.drop(columns="sex"), "prediction": "p", "join": join, **MEANING}
    assert "repeating-id" in reasons(certify.assess(settings, scheme(ACCURACY)).findings[0])
    assert certify.assess(settings, scheme(ACCURACY), unit="ref").verdict == "pass"


def test_check_sees_the_joined_columns_of_a_model_that_it_does_not_load(project):
    project.write("model.pkl", pickle.dumps(None))
    data = split(project, cases(60), "sex", "y")
    project.prepare(data, ACCURACY, model="model.pkl", join=ON_ID, **MEANING)
    assert project.run("check", "target.yaml").code == 0


def test_the_training_data_has_its_own_labels_and_needs_no_join(project):
    test, training = (people(400, seed).assign(id=range(seed, 800, 2)) for seed in (0, 1))
    project.write("train.csv", training)
    inference = {"id": "members", "spec": "privacy/membership-inference"}
    settings = {"model": pipeline(training), "train_data": "train.csv", "label": "y"}
    project.assess(test, inference, **settings)
    merged = project.finding
    project.assess(split(project, test, "y"), inference, join=ON_ID, **settings)
    assert merged["estimate"] is not None
    assert project.finding == merged
