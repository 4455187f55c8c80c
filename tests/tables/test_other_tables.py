"""Training data and the monitor's batches may be in another form than the test data."""

import json

import pandas as pd
import pytest

from tests.support import ERRORS, people, pipeline
from tests.table_forms import saved, workbook

DATA = people(200).assign(day=pd.date_range("2024-01-01", periods=200), p=lambda frame: frame.y)
TITLED = "Title\n" + DATA.to_csv(index=False)
SHEETS = saved(workbook(A=[[1, 2]], B=[list(DATA), *DATA.to_numpy().tolist()]))
RESAVED = DATA.rename(columns=str.upper).to_csv(index=False, date_format="%d.%m.%Y") + "\n"


@pytest.mark.parametrize(
    ("content", "settings", "note"),
    [
        (DATA.to_csv(index=False, header=False), {"columns": list(DATA)}, "1 line above"),
        (RESAVED, {}, "For train_data: Skipped 1 blank row"),
        (SHEETS, {"train_data": {"sheet": "B"}}, 'the sheet "B"'),
    ],
    ids=["no header", "resaved", "workbook"],
)
def test_overlap_is_found_in_training_data_of_another_form(project, content, settings, note):
    project.write("train", content)
    read = {"title_lines": 1, **settings}
    project.assess(TITLED, ERRORS, label="y", train_data="train", read=read)
    assert project.report["setup"]["train_data"]["rows"] == 200
    assert project.report["setup"]["independence"]["in_training"] == 200
    assert note in project.warnings
    assert project.run("replay", "run").code == 0


def test_a_batch_keeps_its_first_line_and_its_labels_and_may_be_a_folder(project):
    project.prepare(TITLED, ERRORS, model=pipeline(DATA), label="y", read={"title_lines": 1})
    project.write("b1", people(50, seed=1).rename(columns=str.upper))
    people(50, seed=2).to_parquet("b2", partition_cols=["city"])
    project.run("monitor", "target.yaml", "b1", "b2", "--scheme", "scheme.yaml", "--state", "s")
    state = json.loads((project / "s/monitor.json").read_text())
    assert [batch["readings"]["errors"]["n"] for batch in state["batches"]] == [50, 50]
