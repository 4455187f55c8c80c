"""Models that raise: which rows are blamed, in how many calls, and what the user is shown."""

import logging
import os
import pickle
import re
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import certify
from certify.models.base import call
from certify.text import cause_of, without_controls
from tests.broken_cuda import strike
from tests.misbehaving import Sign
from tests.support import ERRORS, VARIANCE, Rule, people, pipeline, scheme


class Picky:
    """Says yes where x is over -0.5. It raises where `is_bad` holds, and counts its calls."""

    def __init__(self, is_bad, inputs=("x", "city")):
        self.is_bad, self.calls = is_bad, 0
        self.model = Rule(inputs, self.predict, ["no", "yes"])

    def predict(self, frame):
        self.calls += 1
        if self.is_bad(frame).any():
            raise ValueError("a \x1b[31mbad\x1b[0m\nrow")
        return np.where(frame.x > -0.5, "yes", "no")

    def assess(self, data, requirement=ERRORS, target=None, **options):
        target = {"model": self.model, "data": data, "label": "y", **(target or {})}
        return certify.assess(target, scheme(requirement), **options)


def in_new_city(frame):
    return frame.city == "Z"


def by_digits(frame):
    """A fifth of the rows, which share no value."""
    return (frame.x * 1e6).astype(int) % 5 == 0


def moved(rows, every):
    data = people(rows)
    return data.assign(city=data.city.mask(data.index % every == 3, "Z"))


@given(
    st.lists(st.tuples(st.sampled_from([0, 1, 2, None]), st.booleans()), min_size=1, max_size=40)
)
def test_a_row_is_blamed_only_if_it_raised_alone_and_answered_only_if_it_was_asked(rows):
    frame = pd.DataFrame({"row": range(len(rows)), "kind": [kind for kind, _ in rows]})
    bad, alone = np.array([flag for _, flag in rows]), []

    def method(part):
        if bad[part.row].any():
            alone.extend(part.row if len(part) == 1 else ())
            raise KeyError
        return part.row.to_numpy()

    np.testing.assert_array_equal(call(method, frame), np.where(bad, np.nan, frame.row))
    assert sorted(alone) == np.flatnonzero(bad).tolist()


@pytest.mark.parametrize(
    "is_bad",
    [
        in_new_city,
        lambda rows: rows.x.isna(),
        lambda rows: rows.x > 0.84,
        lambda rows: in_new_city(rows) | (rows.x < -1.3),
    ],
)
def test_20000_rows_with_a_fifth_bad_get_a_verdict_in_few_calls(is_bad):
    data = moved(20_000, 5)
    data.loc[data.index % 5 == 1, "x"] = np.nan
    picky = Picky(is_bad)
    report = picky.assess(data)
    (found,) = report.findings
    assert found.row_counts.failed == is_bad(data).sum()
    assert found.failed_rows == list(np.flatnonzero(is_bad(data))[:20])
    assert "bad-values" in [note.code for note in report.setup.notes]
    assert picky.calls < 3000  # Halving alone takes about 19,000.


def test_rows_that_are_skipped_for_their_value_never_help():
    """One row with the value would get a prediction, whatever the batch size."""
    data = moved(5000, 5)
    picky = Picky(lambda rows: in_new_city(rows) & (rows.x != data.x[8]))
    first, second = (picky.assess(data, batch_size=size).findings[0] for size in (100, 4096))
    assert first == second
    assert first.row_counts.failed == 1000
    assert first.upper > 0.2


def test_many_bad_rows_with_no_value_in_common_stop_the_run():
    data, picky, messages = people(20_000), Picky(by_digits), set()
    for options in ({}, {"batch_size": 7, "seed": 1}):
        picky.calls = 0
        with pytest.raises(
            certify.InputError, match=r"too many rows.*ValueError: a bad row"
        ) as stop:
            picky.assess(data, **options)
        assert picky.calls < 1000
        messages.add(str(stop.value))
    (message,) = messages
    named = map(int, re.findall(r"\d+", re.search(r"are rows (.*) \(from 0", message)[1]))
    assert by_digits(data.loc[list(named)]).tolist() == [True] * 5


def test_rows_that_share_a_bad_value_take_about_one_call_each():
    data, picky = moved(20_000, 100), Picky(in_new_city)
    (found,) = picky.assess(data).findings
    assert (found.row_counts.failed, found.row_counts.scored) == (200, 19_800)
    assert found.failed_rows == list(range(3, 2000, 100))
    assert picky.calls < 400  # Halving alone takes 2 × 200 × log2(100), or 2,700.


def test_a_small_table_has_all_its_bad_rows_found_whatever_their_share():
    (found,) = Picky(in_new_city).assess(moved(600, 4)).findings
    assert found.row_counts.failed == 150


def test_a_few_bad_rows_replay_with_any_batch_size(project):
    data = moved(700, 100)
    result = project.assess(data, ERRORS, model=pipeline(people()), label="y")
    assert result.err.count("model.skops raises on some rows of the data: ValueError: Found") == 1
    assert project.finding["failed_rows"] == list(range(3, 700, 100))
    assert project.run("replay", "run", "--batch-size", 64).code == 0


def test_a_run_with_many_bad_rows_replays(project):
    project.assess(moved(3000, 4), ERRORS, model=pipeline(people()), label="y")
    assert project.finding["row_counts"]["failed"] == 750
    assert project.run("replay", "run").code == 0


def test_the_first_exception_is_shown_before_the_search_and_stays_out_of_the_report(caplog):
    shown_before = []

    def is_bad(frame):
        shown_before.append((len(frame), len(caplog.records)))
        return in_new_city(frame)

    report = Picky(is_bad).assess(moved(400, 100), batch_size=300)
    (record,) = caplog.records
    assert record.levelno == logging.WARNING
    assert record.getMessage().endswith("raises on some rows of the data: ValueError: a bad row")
    assert shown_before[shown_before.index((300, 0)) + 1] == (150, 1)
    assert b"bad row" not in report.to_json()


def test_an_exception_on_altered_rows_is_not_laid_at_the_datas_door(caplog):
    data = people(200).assign(sex=lambda rows: rows.sex.mask(rows.x > 1, "Male"))
    picky = Picky(lambda rows: (rows.x > 1) & (rows.sex == "Female"), ("x", "sex"))
    (found,) = picky.assess(data, VARIANCE, {"protected": ["sex"]}).findings
    assert found.row_counts.failed == (data.x > 1).sum()
    assert [message for message in caplog.messages if "raises" in message] == [
        "Rule raises on some rows that were altered to test it: ValueError: a bad row"
    ]


@pytest.mark.parametrize(
    ("text", "plain"),
    [
        ("\x1b[1;31mred\x1b[0m\x1b[2J\x1b[?25l", "red"),
        ("\x1b]0;title\x07a\x1b]52;c;c2VjcmV0\x1b\\b", "ab"),
        ("\x9b2Ja\x1bc\x1b(0b\x1bPq\x1b\\", "ab"),
        ("Fail\rPass\b\b\x07\x00\u202e\r\n", "Fail\nPass\n"),
        ("Łódź\t女性 [31m\n\x1b", "Łódź\t女性 [31m\n"),
    ],
)
def test_escape_codes_and_control_characters_are_stripped(text, plain):
    assert without_controls(text) == plain
    assert cause_of(OSError(f"({text})")) == " ".join(f"OSError: ({plain})".split())


def test_what_a_model_in_memory_prints_is_stripped(capsys):
    Picky(lambda rows: print("\x1b[2Jhello") or in_new_city(rows)).assess(people(20))
    out, err = capsys.readouterr()
    assert (out, set(err.splitlines())) == ("", {"hello"})


@pytest.mark.real_worker
@pytest.mark.parametrize("can_fork", [True, False])
def test_what_a_worker_prints_and_raises_is_stripped(
    tmp_path, monkeypatch, capfd, caplog, can_fork
):
    monkeypatch.setattr("certify.models.worker.processes.CAN_FORK", can_fork)
    shout = partial(os.write, 1 + can_fork, b"\x1b]0;title\x07\x1b[2Jno newline\x9b")
    model, data = Sign(shout, ValueError("\x1b[5mnine\x07")), people(30)
    data.loc[7, "x"] = 9
    (tmp_path / "m.pkl").write_bytes(pickle.dumps(model))
    target = {"model": tmp_path / "m.pkl", "data": data, "label": "y"}
    report = certify.assess(target, scheme(ERRORS), trust_model_code=True)
    assert report.findings[0].failed_rows == [7]
    assert "m.pkl raises on some rows of the data: ValueError: nine" in caplog.messages
    out, err = capfd.readouterr()
    assert out == ""
    assert re.fullmatch("(no newline\ufffd)+\n", err)


ADVICE = "\nCompile with `TORCH_USE_CUDA_DSA` to enable device-side assertions."


@pytest.mark.parametrize(
    "message",
    [
        "CUDA error: device-side assert triggered",
        "CUDA error: an illegal memory access was encountered",
        "CUDA error: misaligned address",
        "CUDA failure 719: unspecified launch failure",
        "cudaErrorIllegalAddress",
    ],
)
def test_a_sticky_cuda_error_ends_the_run_at_that_call(message):
    def is_bad(frame):
        if in_new_city(frame).any():
            failed_at.append(picky.calls)
            raise ValueError("wrapped") from RuntimeError(message + ADVICE)
        return in_new_city(frame)

    picky, failed_at = Picky(is_bad), []
    with pytest.raises(certify.InputError, match="no row is blamed"):
        picky.assess(moved(100, 50))
    assert failed_at == [picky.calls]


def test_another_cuda_error_is_one_of_its_row():
    def is_bad(frame):
        if in_new_city(frame).any():
            raise RuntimeError("CUDA error: invalid configuration argument" + ADVICE)
        return in_new_city(frame)

    assert Picky(is_bad).assess(moved(100, 50)).findings[0].failed_rows == [3, 53]


@pytest.mark.real_worker
@pytest.mark.parametrize("error", [None, RuntimeError("CUBLAS_STATUS_EXECUTION_FAILED")])
def test_a_worker_is_lost_also_if_its_model_hides_the_assert(project, error):
    data = people(100)
    data.loc[70, "x"] = 9
    project.write("m.pkl", pickle.dumps(Sign(strike, error)))
    result = project.assess(data, ERRORS, model="m.pkl", label="y", flags=["--trust-model-code"])
    assert (result.code, result.out) == (2, "")
    assert "device-side assert triggered" in result.err
    assert not (project / "run").exists()
