"""`certify.monitor`, with files and with DataFrames."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
import skops.io

import certify
from tests.monitoring.logs import ARGUMENTS, RECORDED, STRICT, log, state_of
from tests.support import ERRORS, people, pipeline

WHERE = {"scheme": "scheme.yaml", "state": "state"}


def monitor(batches, **more):
    return certify.monitor("target.yaml", batches, **WHERE, **more)


def timed(frame):
    """With each kind of value that a file spells out."""
    rows = np.arange(len(frame))
    return frame.assign(
        at=pd.Timestamp("2030-01-01 08:00") + pd.to_timedelta(rows, unit="min"),
        amount=np.where(rows % 7, rows / 3, np.nan),
        online=rows % 2 == 0,
        g=frame.g.astype("category"),
    )


@pytest.fixture
def recorded(project):
    project.prepare(log(500, seed=9), STRICT, **RECORDED)
    return project


def test_the_function_and_the_command_agree(recorded):
    recorded.write("bad.csv", log(400, errors=0.5))
    result = monitor("bad.csv")
    assert json.loads(result.to_json()) == state_of(recorded)
    assert certify.load_monitor("state").alarms == result.alarms
    assert [alarm.requirement for alarm in result.alarms] == ["errors"]
    assert "no longer meets" in result._repr_html_()
    assert str(pickle.loads(pickle.dumps(result))) == str(result)

    said = recorded.run("monitor", "target.yaml", "bad.csv", *ARGUMENTS[:-1], "other")
    assert (said.err + said.out).splitlines()[:-1] == str(result).splitlines()


def test_the_result_is_true_only_if_nothing_calls_for_a_person(recorded):
    assert monitor(log(400))
    half_known = log(400, seed=1)
    doubted = monitor(half_known.assign(y=half_known.y.where(half_known.index % 2 == 0)))
    assert (bool(doubted), doubted.alarms, list(doubted.doubts)) == (False, [], ["errors"])
    alarmed = certify.monitor("target.yaml", log(400, 0.5), scheme="scheme.yaml", state="other")
    assert (bool(alarmed), len(alarmed.alarms), alarmed.doubts) == (False, 1, {})


def test_a_dataframe_counts_once_in_whatever_form_it_comes(recorded):
    frame = timed(log(300))
    assert monitor({"monday": frame}).batches[0].name == "monday"
    frame.to_csv("same.csv", index=False)
    frame.to_parquet("same.parquet")
    shuffled = frame.sample(frac=1, random_state=0)[frame.columns[::-1]]
    again = [frame, shuffled, frame.set_index("at"), frame.convert_dtypes()]
    result = monitor([*again, "same.csv", "same.parquet", pd.read_csv("same.csv")])
    assert (result.rows, str(result).count("already counted as monday")) == (300, 7)


@pytest.mark.parametrize("form", [timed, pd.DataFrame], ids=["varied", "of few kinds"])
def test_of_a_dataframe_that_grows_only_the_new_rows_count(recorded, form):
    frame = form(log(500))
    assert [monitor(frame[:stop]).rows for stop in (200, 350, 350, 500)] == [200, 350, 350, 500]
    assert monitor(form(log(500, seed=1))).rows == 1000


@pytest.mark.parametrize("step", [25, 3])
def test_a_log_that_has_a_new_name_each_day_counts_once(recorded, step):
    frame = timed(log(400))
    result = monitor({f"day {day}": frame[: 40 + day * step] for day in range(13)})
    assert [batch.rows for batch in result.batches] == [40, *[step] * 12]


def test_a_few_rows_that_could_be_new_are_not_skipped_in_silence(recorded, caplog):
    monitor([log(300), log(300)])
    assert "skipped" not in caplog.text
    monitor({"first": log(2), "second": log(2)})
    assert "second: skipped" in caplog.text


def test_a_further_column_does_not_make_rows_new(recorded):
    frame = timed(log(500))
    wider = frame.reset_index().assign(checked=True)
    batches = (frame[:200], wider[:200], wider, wider[200:], frame, wider.assign(p=1 - frame.p))
    assert [monitor(batch).rows for batch in batches] == [200, 200, 500, 500, 500, 1000]


def test_batches_of_few_kinds_are_told_apart_by_a_further_column(recorded):
    assert monitor([log(5), log(5).assign(day=2), log(5).assign(day=3)]).rows == 15


def test_labels_may_come_later(recorded):
    frame = timed(log(300, errors=0.5))
    assert not monitor(frame.drop(columns="y")).alarms
    result = monitor(frame)
    assert (result.rows, len(result.alarms)) == (300, 1)


def test_keywords_make_the_target_also_for_candidates_and_a_new_file_starts_afresh(project):
    project.prepare(people(300), ERRORS, model=pipeline(people(seed=1)), label="y")
    target = {"model": "model.skops", "data": "data.csv", "label": "y", **WHERE}
    project.write("rival.skops", skops.io.dumps(pipeline(people(seed=2))))
    first = certify.monitor(batches=people(100, 3), candidate="rival.skops", **target)
    assert [item.model for item in first.candidates] == ["rival.skops"]
    (project / "rival.skops").replace(project / "model.skops")
    second = certify.monitor(batches=people(100, 4), **target)
    assert (second.deployed.since, second.replaced[0].sha256) == (100, first.deployed.sha256)


@pytest.mark.parametrize("key", ["model", "previous_model", "data", "candidate"])
def test_what_a_later_call_could_not_recognize_is_refused(project, key):
    model = pipeline(people(100))
    project.prepare(people(100), ERRORS, model=model, label="y")
    with pytest.raises(certify.InputError, match=f"{key} .*later call.*give that file"):
        monitor(people(100), **{key: people(100) if key == "data" else model})
    assert not (project / "state").exists()


@pytest.mark.parametrize(
    ("batches", "message"),
    [
        ([], "There is no batch"),
        (None, "not NoneType"),
        (np.zeros((3, 3)), "not ndarray"),
        ({"g": ["a"], "p": [1]}, "must hold DataFrames"),
        ({"monday": log(50).drop(columns="p")}, 'monday.*"p"'),
    ],
)
def test_bad_batches(recorded, batches, message):
    with pytest.raises(certify.InputError, match=message):
        monitor(batches)
    with pytest.raises(certify.InputError, match=r"holds no monitor\.json"):
        certify.load_monitor("state")
