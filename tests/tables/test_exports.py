"""Tables as other programs export them. Female has a rate of 0.5, and Male one of 1."""

import json

import numpy as np
import pandas as pd
import pytest

import certify
from certify.dataset.group_names import doubtful_pairs
from certify.errors import InputError
from certify.formats.yaml_text import as_yaml, parse_yaml
from certify.tables.base import BATCH_ROWS
from tests.support import ERRORS, RATIO, Rule, scheme
from tests.table_forms import read

HALF = pd.DataFrame({"sex": ["Female", "Male"] * 20, "p": [int(n % 4 > 0) for n in range(40)]})
PLAIN = HALF.to_csv(index=False)
NUMBERED = HALF.to_csv(index_label="id")
SCORES = HALF.assign(p=HALF.p * 0.5 + HALF.index / 100).to_csv(index=False)
WRITERS = {
    "d.parquet": pd.DataFrame.to_parquet,
    "d.feather": pd.DataFrame.to_feather,
    "d.jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
}


def assess(data, **settings):
    settings = {"prediction": "p", "favorable": 1, "protected": ["sex"], **settings}
    return certify.assess(data=data, scheme=scheme(RATIO), **settings)


@pytest.mark.parametrize(
    ("table", "summary"),
    [
        (PLAIN, "Female,10\nMale,12\n"),
        (PLAIN, "Female,10\nMale,20\nTotal,30\n"),
        (PLAIN, "N,40\n"),
        (PLAIN, "All,0.75\n"),
        (SCORES, "\nFemale,0.44\nMale,0.7\n"),
        (SCORES, "Median,0.62\nMax,0.89\n"),
        (NUMBERED, ",Female,20\n,Male,20\n"),
        (NUMBERED, "Female,20,\nMale,20,\n"),
        (NUMBERED, "Mean,,0.75\nSD,,0.44\n"),
    ],
    ids=lambda text: repr(text[-24:]),
)
def test_a_summary_below_the_cases_is_never_read_as_cases(project, table, summary):
    data, rows = project.write("d.csv", table + summary), len(summary.split())
    with pytest.raises(InputError, match=f"footer_rows: {rows}}}. If it is a case"):
        assess(data)
    report = assess(data, read={"footer_rows": rows}, decision_threshold=0.5)
    assert (report.rows, report.findings[0].estimate) == (40, 0.5)


@pytest.mark.parametrize(
    "rows", ["Female,2\nMale,2\n", "Nonbinary,1\n", "N,1\n", "SD,0\n", "\nMale,1\n", "Male,99\n"]
)
def test_rare_last_rows_stay_cases(project, rows):
    _, values = read(project.write("d.csv", PLAIN + rows))
    assert len(values["p"]) == 40 + len(rows.split())


def test_a_table_sorted_by_a_code_keeps_its_last_rows(project):
    rows = "Female,0\nMale,0\n" * 100 + "Female,2\nMale,2\nFemale,6\nMale,6\n"
    assert len(read(project.write("d.csv", "sex,p\n" + rows))[1]["p"]) == 204


def test_a_subtotal_is_not_answered_with_dropping_the_last_case(project):
    with pytest.raises(InputError, match="more rows below it") as raised:
        assess(project.write("d.csv", NUMBERED.replace("\n8,", "\nSubtotal,,6\n8,")))
    assert "footer_rows: 1" not in str(raised.value)


@pytest.mark.parametrize(
    ("high", "low", "ratio"), [(".69999999", ".050000001", 0.5), ("0.7", "0.69999999", 0.5)]
)
def test_statas_eight_digits_are_a_float32_unless_the_column_shows_otherwise(
    project, high, low, ratio
):
    data = project.write("d.csv", HALF.assign(p=np.where(HALF.p, high, low)).to_csv(index=False))
    assert assess(data, decision_threshold=0.7).findings[0].estimate == ratio


@pytest.mark.parametrize("name", [*WRITERS, None])
def test_percentages_are_shares_in_a_format_with_types(project, name):
    data = HALF.assign(p=np.where(HALF.p, "70%", "44.5 %"))
    if name:
        WRITERS[name](data, project / name)
    report = assess(project / name if name else data, decision_threshold=0.7)
    assert report.findings[0].estimate == 0.5


def test_a_model_gets_percentages_as_a_frame_holds_them():
    model = Rule(["x"], lambda rows: (rows.x == "70%") * 1, [0, 1])
    data = HALF.assign(x=np.where(HALF.p, "70%", "44%"))
    report = certify.assess(model=model, data=data, label="p", scheme=scheme(ERRORS))
    assert (report.findings[0].estimate, report.findings[0].n) == (0, 40)


def test_percentages_beside_bare_numbers_are_refused_wherever_they_stand(project):
    with pytest.raises(InputError, match="must hold numbers"):
        assess(HALF.assign(p=np.where(HALF.p, "70%", "44")), decision_threshold=0.7)
    with pytest.raises(InputError, match="percent sign"):
        read(project.write("d.csv", "n,p\n" + "1,44\n" * BATCH_ROWS + "1,70%\n"))


@pytest.mark.parametrize("extra", ['"note": 1, "note": 2', '"Note": 1'])
def test_a_repeated_or_respelled_key_stops_a_run_only_if_it_is_used(project, extra):
    lines = [json.dumps(row | {"note": 0}) for row in HALF.to_dict("records")]
    lines[3] = lines[3].replace('"note": 0', extra)
    data = project.write("d.jsonl", "\n".join(lines) + "\n")
    assert assess(data).findings[0].estimate == 0.5
    with pytest.raises(InputError, match=r'"note" (occurs twice|is spelled in another way)'):
        assess(data, protected=["sex", "note"])
    with pytest.raises(InputError, match=r'"note" (occurs twice|is spelled in another way)'):
        assess(HALF.assign(note=1), train_data=data)


@pytest.mark.parametrize(
    ("yes", "other", "no"), [("Yes", "Y", "No"), ("Yes", "1", "N"), (">50K", ">50K.", "<=50K")]
)
def test_a_second_spelling_of_the_favorable_outcome_cannot_close_a_gap(yes, other, no):
    data = HALF.assign(p=[no, other, yes, yes] * 10)
    with pytest.raises(InputError, match="another spelling"):
        assess(data, favorable=yes)
    assert assess(data, favorable=[yes, other]).findings[0].estimate == 0.5


@pytest.mark.parametrize("other", ["'Female'", "b'Female'", "2. Female", "2 = female"])
def test_a_group_in_quotes_or_after_its_code_is_doubted(other):
    pairs = doubtful_pairs([other, "Female", "1. Other", "3. Other"])
    assert set(pairs) == {(other, "Female")}


@pytest.mark.parametrize("other", ["25 - 34", "25 to 34", "25\u201334"])
def test_spellings_of_one_range_are_one_group(other):
    report = assess(HALF.assign(age=["25-34", "35+", other, "35 +"] * 10), protected=["age"])
    assert [group.n for group in report.findings[0].groups] == [20, 20]


@pytest.mark.parametrize(
    "values", [pd.period_range("2020", periods=40, freq="M"), pd.interval_range(0, 40)]
)
def test_feather_may_hold_a_categorical_of_periods_or_intervals(project, values):
    HALF.assign(unused=pd.Categorical(values), own=values).to_feather(project / "d")
    assert assess(project / "d").findings[0].estimate == 0.5
    HALF.assign(own=values).to_feather(project / "d")
    assert pd.read_feather(project / "d").own.dtype == values.dtype


@pytest.mark.parametrize(
    "text",
    [
        *("“good”", "bad\u00a0", "\u00a0", "a\u00a0\nb", "Müller's", "word " * 16 + "q1:sex"),
        *("1e5", "tRue", "a\u2028b", "a\x85b"),
    ],
)
def test_a_written_target_reads_back_whatever_its_text(text):
    settings = {"favorable": text, "read": {"replace": {text: {text: "x"}}}}
    assert parse_yaml(as_yaml(settings), "winner.yaml")[0] == settings
