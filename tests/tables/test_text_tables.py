"""Joined files, footers, stray quotes, spaces, percentages and what statistics programs export."""

import numpy as np
import pandas as pd
import pytest

import certify
from certify.errors import InputError, NoHeader
from certify.formats.target_settings import Reading
from certify.tables import spreadsheet_layout
from certify.tables.readers import Extract, open_table
from tests.support import ACCURACY, RATIO, Rule, scheme
from tests.table_forms import read, saved, workbook

CASES = pd.DataFrame(
    {
        "id": range(1, 13),
        "sex": ["F", "M"] * 6,
        "score": [1.5, 12, 3, 4.25] * 3,
        "p": ["no", "yes", "yes", "yes"] * 3,
    }
)
CSV = CASES.to_csv(index=False)
HEADER, BODY = CSV.split("\n", 1)
SHUFFLED = CASES[["p", "id", "score", "sex"]].to_csv(index=False)
HALF = pd.DataFrame({"sex": ["F", "M"] * 50, "p": [int(at % 4 > 0) for at in range(100)]})
RECORDED = {"favorable": 1, "protected": ["sex"]}


def values_of(frame, times=1):
    return {
        name: [None if pd.isna(cell) else cell for cell in column] * times
        for name, column in frame.items()
    }


JOINED = {
    "plain": CSV * 3,
    "byte order marks": ("\ufeff" + CSV) * 3,
    "marks before quotes": ("\ufeff" + CASES.to_csv(index=False, quoting=2)) * 3,
    "other spelling": CSV + f" {HEADER.upper()}\n{BODY}" * 2,
    "other order": CSV + SHUFFLED + CSV,
    "other order to the end": CSV + SHUFFLED * 2,
    "titles": "".join(f"Loans in {month}\nBranch 7\n\n{CSV}" for month in ("May", "June", "July")),
    "padded titles": f"Loans,,,\n,,,\n,,,\n,,,\n{CSV}" * 3,
    "separator lines": f"sep=,\n{CSV}" * 3,
    "units": f"{HEADER}\n,,points,\n{BODY}" * 3,
    "counts": f"{CSV}Total candidates: 12,,,\n" * 3,
    "totals": f"{CSV}Total,,62.25,\n" * 3,
    "one total": CSV * 3 + "Total,,186.75,\n",
    "empty parts": f"{HEADER}\n{CSV}{HEADER}\n{CSV}{CSV}{HEADER}\n",
    "a header for each row": "".join(f"{HEADER}\n{row}\n" for row in BODY.split()) * 3,
}


@pytest.mark.parametrize("form", JOINED)
@pytest.mark.parametrize("as_sheet", [False, True])
def test_files_that_were_joined_give_each_case_once(project, monkeypatch, form, as_sheet):
    content = JOINED[form]
    if as_sheet:
        monkeypatch.setattr(spreadsheet_layout, "_PIECE_CELLS", 20)
        lines = (
            content.replace('"', "").removeprefix("\ufeff").replace("sep=,", "Loans").splitlines()
        )
        content = saved(workbook(S=[line.split(",") for line in lines]))
    table, values = read(project.write("table", content))
    assert values == values_of(CASES, 3)
    assert "with the header again" in " ".join(table.notes)
    assert {note.effect for note in table.notes} == {"note"}
    assert read(project / "table", **table.reading.model_dump())[1] == values


def test_a_repeated_header_is_no_group_and_no_decision(project):
    text = HALF.assign(p=HALF.p.map({0: "no", 1: "yes"})).to_csv(index=False)
    project.assess(text * 3, RATIO, favorable="yes", protected=["sex"])
    assert (project.finding["estimate"], project.report["rows"]) == (0.5, 300)
    assert project.run("replay", "run").code == 0


def test_a_part_of_a_joined_file_has_the_rows_of_the_whole(project):
    table, _ = read(project.write("d.csv", CASES.to_csv() * 200))
    assert table.shared()[0].part(["id"], 2390, 2400).cells["id"].to_pylist() == [
        str(number) for number in range(3, 13)
    ]


@pytest.mark.parametrize(
    ("content", "says"),
    [
        (CSV + CSV.replace("score", "points"), "14: .*other columns"),
        (CSV + CASES.assign(more=1).to_csv(index=False), "14: .*other columns"),
        (CSV + CASES.drop(columns="score").to_csv(index=False), "14: .*other columns"),
        (f"{CSV}Total,,60,\n{CSV}", "14: .*above a repeated header"),
        (f"{CSV}Total rows: 12,,,\n{BODY}", "14: .*footer_rows"),
        ("fraud,flagged\nok,clear\nok,flagged\nfraud,flagged\n", "4: .*header again, or a case"),
        ("fraud,flagged\nok,clear\nok,clear\nfraud,flagged\n", "4: .*header again, or a case"),
    ],
)
def test_a_part_that_does_not_fit_is_named(project, content, says):
    with pytest.raises(InputError, match=f"d.csv:{says}"):
        read(project.write("d.csv", content))


@pytest.mark.parametrize(
    "content",
    [
        "male,smoker\nmale,smoker\nfemale,smoker\nmale,no\nmale,smoker\n",
        "approved\napproved\ndenied\npending\napproved\n",
        "0,1\n0,1\n1,0\n1,1\n0,1\n",
        "id,approved\nx1,denied\nx2,approved\nx3,denied\nx4,approved\n",
    ],
)
def test_cases_whose_values_are_the_columns_names_are_kept(project, content):
    assert {len(cells) for cells in read(project.write("d.csv", content))[1].values()} == {4}


@pytest.mark.parametrize(
    "footer",
    [
        "Total candidates: 12,,,\n",
        "Total candidates,12,,\n",
        "Count,12,12,12\n",
        ",,,N = 12\n",
        "(12 rows)\n",
        "\n12 rows selected.\n",
        "12 applicants,,,\n",
        "Total,12,62.25,\n",
        "Average,,5.19,\n",
        "Source: HR, Berlin\n",
        "# exported by the loan system\n",
        "Generated on 2024-01-31 10:00,,,\n",
        ",,,\nAll figures are provisional,,,\n",
        "Total,,62.25,\nRows: 12,,,\n\nNote: no appeals.,,,\nConfidential\n",
    ],
)
def test_counts_totals_and_remarks_below_a_table_are_no_cases(project, footer):
    table, values = read(project.write("d.csv", CSV + footer))
    assert values == values_of(CASES)
    assert "of totals or remarks at the end" in table.notes[-1]
    assert table.notes[-1].effect == "note"


def test_a_count_below_the_table_is_not_assessed(project):
    text = HALF.to_csv(index_label="id") + "Total candidates: 100,,\n"
    project.assess(text, RATIO, **RECORDED)
    assert (project.finding["estimate"], project.report["rows"]) == (0.5, 100)


@pytest.mark.parametrize(
    ("footer", "says"),
    [
        ("Total candidates: 15,,,\n", "14: .*counts 15, below 12 cases.*footer_rows: 1"),
        ("Total selected,9,,\nSource: HR\n", "14: .*footer_rows: 2"),
        ("\nSummary,,,\nF,6,,\nM,6,,\n", "15: .*footer_rows: 3"),
        ("the model timed out,,,\n", "14: .*footer_rows: 1"),
    ],
)
def test_a_footer_that_the_cases_do_not_bear_out_stops_the_run(project, footer, says):
    with pytest.raises(InputError, match=f"d.csv:{says}"):
        read(project.write("d.csv", CSV + footer))


@pytest.mark.parametrize(
    ("first", "last"),
    [
        ("Candidate {}", "Candidate 12,,"),
        ("Case {}", "Case 12,,"),
        ("Ann Lee", "John Paul Smith,,"),
        ("White", "American Indian or Alaska Native,,"),
        ("Up", "Total Recall,F,1"),
        ("{}", "12,,"),
        ("{}", "#N/A,,"),
    ],
)
def test_a_last_case_that_lost_its_values_is_kept(project, first, last):
    rows = "".join(f"{first.format(at)},F,1\n" for at in range(12))
    assert len(read(project.write("d.csv", f"name,sex,p\n{rows}{last}\n"))[1]["p"]) == 13


@pytest.mark.parametrize("last", ["total waste of time,0", "too many lines,1", "average film,0"])
def test_a_last_text_that_sounds_like_a_total_is_a_case(project, last):
    rows = "".join(f"seen {at} times now,{at % 2}\n" for at in range(12))
    assert len(read(project.write("d.csv", f"text,y\n{rows}{last}\n"))[1]["y"]) == 13


def remarks(separator, changes, rows=100):
    texts = [changes.get(at, f"plain words {at}") for at in range(rows)]
    cells = [(text, at % 2, (at + (10 < at < 40)) % 2) for at, text in enumerate(texts)]
    lines = [("text", "y", "p"), *cells]
    return texts, "".join(separator.join(map(str, line)) + "\n" for line in lines)


@pytest.mark.parametrize(
    "changes",
    [
        {10: '"a remark starts', 40: 'and ends here"'},
        {10: '"', 11: '"'},
        {1500: '"never closed'},
        {1500: '"Yes," she said'},
    ],
)
def test_quotes_in_a_tsv_that_enclose_nothing_are_text(project, changes):
    texts, content = remarks("\t", changes, rows=2000)
    table, values = read(project.write("d.tsv", content))
    assert (values["text"], table.reading.quoted) == (texts, False)


def test_rows_between_stray_quotes_count_in_the_finding(project):
    project.assess(remarks("\t", {10: '"starts', 40: 'ends"'})[1], ACCURACY, label="y")
    assert (project.finding["estimate"], project.finding["n"]) == (0.71, 100)


@pytest.mark.parametrize(("start", "end"), [(0, 99), (10, 11), (1500, 1540)])
@pytest.mark.parametrize("blank", ["", "  \n"])
def test_stray_quotes_in_a_csv_stop_the_run_until_the_target_says_what_they_are(
    project, start, end, blank
):
    texts, content = remarks(",", {start: '"starts', end: 'a 5"'}, rows=2000)
    path = project.write("d.csv", content + blank)
    with pytest.raises(InputError, match=f"d.csv:{start + 2}: .*quote.* up to line {end + 2}"):
        read(path)
    assert read(path, quoted=False)[1]["text"] == texts
    table, values = read(path, quoted=True)
    assert len(values["text"]) == 2000 - (end - start)
    assert table.notes[0].assumption == "rewritten-data"


@pytest.mark.parametrize("separator", [",", "\t", ";", " "])
@pytest.mark.parametrize("order", [["id", "text", "p"], ["text", "id", "p"], ["p", "id", "text"]])
def test_texts_of_several_lines_are_one_value(project, separator, order):
    texts = ["Hello, you\nBye, now", 'a, b, c\nsaid "d", e, f', "one\n\ntwo\r\n", "a\tb\nc\td"]
    frame = CASES.assign(text=texts * 3)[order]
    path = project.write("d.csv", frame.to_csv(index=False, sep=separator).encode())
    assert read(path)[1] == values_of(frame)


GAPS = CASES.assign(
    sex=["F", None, "not known"] * 4, score=[1.5, 12, None, 4.25] * 3, p=["no", "yes, now"] * 6
)


def printed(frame, **options):
    return frame.astype(object).fillna("").to_string(**options) + "\n"


@pytest.mark.parametrize(
    ("content", "frame"),
    [
        (CASES.to_csv(index=False, sep=" "), CASES),
        (CASES.to_csv(index=False, sep=" ", decimal=","), CASES),
        (GAPS.to_csv(index=False, sep=" "), GAPS),
        (CSV.replace(",", "   "), CASES),
        (CSV.replace(",", " ").replace("\n", " \r\n"), CASES),
        (CSV.replace(",", " ").replace("\n11 ", "\n 11  "), CASES),
        (printed(CASES, index=False), CASES),
        (printed(GAPS, index=False), GAPS),
        (printed(GAPS), GAPS.reset_index(names="Unnamed: 0")),
        (printed(GAPS.rename(columns={"score": "risk score"}), index=False), GAPS),
        (f"Loan decisions of the year 2024\n\n{printed(GAPS, index=False)}\n(12 rows)\n", GAPS),
        (printed(CASES, index=False).replace("\n", "\n--- --- ----- ---\n", 1), CASES),
    ],
    ids=range(12),
)
@pytest.mark.parametrize("settings", [{}, {"separator": " "}])
def test_spaces_separate_columns(project, content, frame, settings):
    table, values = read(project.write("d.txt", content), **settings)
    assert list(values.values()) == list(values_of(frame).values())
    assert table.reading.separator == " "


def test_spaces_with_no_header_give_the_finding(project):
    settings = {"columns": ["sex", "p"], "separator": " "}
    project.assess(
        HALF.to_csv(sep=" ", index=False, header=False), RATIO, read=settings, **RECORDED
    )
    assert project.finding["estimate"] == 0.5


def test_a_line_of_spaced_values_that_lacks_one_is_named(project):
    with pytest.raises(InputError, match=r"d\.txt:14: this line has 3 fields"):
        read(project.write("d.txt", f"{CSV}13,F,no\n{BODY}".replace(",", " ")))


def test_one_column_of_words_is_not_split(project):
    names = [f"Ann{at} Lee{at}" for at in range(20)]
    assert read(project.write("d", "\n".join(["full name", *names])))[1] == {"full name": names}


@pytest.mark.parametrize("separator", [" ", "\t", ","])
@pytest.mark.parametrize("note", ['a "b", c', "plain"])
@pytest.mark.parametrize("times", [1, 2])
def test_what_rs_write_table_gives(project, separator, note, times):
    rows = [
        ['"g"', '"note"', '"n"'],
        ['"1"', '"NA"', '"{}"'.format(note.replace('"', '\\"')), "1.5"],
        ['"2"', "NA", '"C:\\x"', "NA"],
        ['"3"', '"EU"', "NA", "3"],
    ]
    content = "".join(separator.join(row) + "\n" for row in rows) * times
    assert read(project.write("d.txt", content))[1] == {
        "Unnamed: 0": [1, 2, 3] * times,
        "g": ["NA", None, "EU"] * times,
        "note": [note, "C:\\x", None] * times,
        "n": [1.5, None, 3] * times,
    }


def test_a_bare_na_is_a_value_where_other_texts_are_bare_too(project):
    assert read(project.write("d.csv", '"g","n"\nNA,1\nEU,2\n'))[1]["g"] == ["NA", "EU"]


def test_a_header_that_lacks_its_last_name_is_not_taken_for_rs(project):
    assert read(project.write("d", "y\tp\n1\t0\t1\n2\t1\t0\n"))[1]["y"] == [0, 1]
    with pytest.raises(InputError, match="3 fields"):
        read(project.write("d", "id\ty\n1\t0\t1\n2\t1\t0\n"))


@pytest.mark.parametrize(
    ("content", "settings"),
    [
        ("g,n\na,.5\nb,.\nc,.a\nd,2\n", {}),
        ('g\tn\n"a"\t.5\n"b"\t.\n"c"\t.z\n"d"\t2\n', {}),
        ('  "a"   .5\n  "b"    .\n  "c"   .a\n  "d"    2\n', {"columns": ["g", "n"]}),
        ("g,n\na,0.5\nb,._\nc,.A\nd,2\n", {}),
        ("\ufeffg;n\na;,5\nb; \nc;#NULL!\nd;2\n", {}),
    ],
    ids=["stata", "stata's outsheet", "stata's outfile", "sas", "spss"],
)
def test_the_missing_values_of_statistics_programs(project, content, settings):
    values = read(project.write("d.txt", content), **settings)[1]
    assert values == {"g": list("abcd"), "n": [0.5, None, None, 2]}


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["44%", "7%", "100%", "NA"], [0.44, 0.07, 1, None]),
        (["44,5 %", "0", "-2,25\u00a0%"], [0.445, 0, -0.0225]),
        (["1,250.5%", ".5%"], [12.505, 0.005]),
    ],
)
def test_a_percentage_is_a_share(project, cells, numbers):
    path = project.write("d.csv", "g;n\n" + "".join(f"a;{cell}\n" for cell in cells))
    assert read(path)[1]["n"] == numbers


def test_percentages_among_other_numbers_are_not_guessed(project):
    with pytest.raises(InputError, match='"44%" and "45"'):
        read(project.write("d.csv", "g,n\na,44%\nb,45\n"))


def test_scores_in_percent_meet_their_threshold(project):
    text = HALF.assign(p=HALF.p.map({0: "44%", 1: "57%"})).to_csv(index=False)
    project.assess(text, RATIO, decision_threshold=0.57, **RECORDED)
    assert project.finding["estimate"] == 0.5


@pytest.mark.parametrize(
    "names",
    ["priors,priors", ",", "Note,note", ",Unnamed: 0", "2023,2024", '"a\nb",=1+1', "SEX,P"],
)
@pytest.mark.parametrize("title", ["", "Loans\n"])
def test_columns_that_nothing_uses_may_have_any_name(project, names, title):
    rows = "".join(f"3,4,{sex},{['no', 'yes'][p]}\n" for sex, p in HALF.to_numpy())
    project.assess(f"{title}{names},sex,p\n{rows}", RATIO, favorable="yes", protected=["sex"])
    assert (project.finding["estimate"], project.report["rows"]) == (0.5, 100)


def test_an_unused_name_may_repeat_in_a_frame_and_in_the_training_data(project):
    frame = pd.concat([HALF, HALF.p.rename("n"), HALF.p.rename("n")], axis=1)
    train = project.write("train.csv", "sex,n,n,id,ID\nF,1,2,3,4\n")
    for data in (frame, HALF.assign(n=1, Id=7)):
        settings = {"data": data, "train_data": train, "prediction": "p", **RECORDED}
        assert certify.assess(scheme=scheme(RATIO), **settings).findings[0].estimate == 0.5


@pytest.mark.parametrize("content", [printed(GAPS, index=False), printed(GAPS)], ids=["", "index"])
def test_rows_of_a_spaced_table_that_are_set_aside_read_the_same(project, content):
    table, values = read(project.write("d.txt", content))
    path, reading = Extract(table, np.ones(12, dtype=bool)).save(project.folder, "aside")
    assert read(path, **reading.model_dump())[1] == values


def test_a_model_is_never_given_percentages_on_a_guessed_scale(project):
    model = Rule(["x"], lambda rows: (rows.x == "60%") * 1, [0, 1])
    settings = {"model": model, "data": project.write("d.csv", "x,y\n60%,1\n40%,0\n"), "label": "y"}
    with pytest.raises(InputError, match="60%"):
        certify.assess(scheme=scheme(ACCURACY), **settings)
    report = certify.assess(scheme=scheme(ACCURACY), read={"text": ["x"]}, **settings)
    assert report.findings[0].estimate == 1


def test_a_repeated_name_that_a_model_or_an_attribute_uses_is_an_error(project):
    content = "x,sex,x,sex,p\n1,F,2,M,1\n0,M,3,F,0\n"
    assert '"sex" occurs twice' in project.assess(content, RATIO, **RECORDED).err
    model, data = Rule(["x"], lambda rows: rows.x, [0, 1]), project.write("d.csv", content)
    with pytest.raises(InputError, match='"x" occurs twice'):
        certify.assess(model=model, data=data, label="p", scheme=scheme(ACCURACY))


def test_adult_as_published_is_seen_to_have_a_title_and_no_header(public_data):
    path = public_data / "adult/as-published.test.gz"
    with pytest.raises(NoHeader, match="title_lines: 1, columns") as raised:
        open_table(path, Reading())
    assert (raised.value.title_lines, raised.value.width) == (1, 15)
