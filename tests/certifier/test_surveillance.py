"""Visits, nonconformities and their closure, and what `registry list` says is due."""

import json
import shutil
from datetime import UTC, datetime, timedelta

import pytest
import yaml

from certify.bounds.verdicts import Limit
from certify.certifier.new_rows import plain_breach
from tests.certifier.registries import DB, history, issued
from tests.support import ROOT, in_days, people


@pytest.fixture
def body(project):
    project.passing_run()
    project.id = issued(project)
    return project


def record(project, action, *more):
    return project.run("registry", action, project.id, *DB, *more)


def listed(project, *more):
    return json.loads(project.run("registry", "list", *DB, "--json", *more).out)[0]


def watch(project, state, batch):
    project.write("batch.csv", batch)
    project.run("monitor", "target.yaml", "batch.csv", "--scheme", "scheme.yaml", "--state", state)
    return "--monitor", state


def test_what_is_due_is_listed_and_is_overdue_from_the_day_after(body, monkeypatch):
    assert record(body, "visit", "--reason", "Read the complaints", "--next", "20").code == 0
    due = str(in_days(10))
    assert record(body, "nonconformity", "--reason", "No log is kept", "--due", due).code == 0
    start, row = datetime.now(UTC), listed(body)
    assert (row["status"], row["expires_soon"], row["days_left"]) == ("valid", False, 365)
    assert (row["last_visit"], row["next_visit"]) == (str(in_days(0)), str(in_days(20)))
    assert listed(body, "--within", "365")["expires_soon"]
    for days, expected in (
        (10, (False, False, False)),
        (11, (True, False, False)),
        (304, (True, True, False)),
        (366, (True, False, False)),
        (305, (True, True, True)),
    ):
        for module in ("formats.base", "certifier.registry"):
            monkeypatch.setattr(f"certify.{module}.now", lambda d=days: start + timedelta(days=d))
        row = listed(body)
        assert (row["overdue"], row["visit_overdue"], row["expires_soon"]) == expected
    said = " ".join(body.run("registry", "list", *DB).out.split())
    assert f"Overdue since {due}: nonconformity 1 of {body.id}" in said
    assert "in 60 days" in said
    published = body.run("registry", "publish", *DB, "--key", "k.key", "--out", "site")
    assert "nonconformity 1 was due" in published.err
    files = [path.read_bytes() for path in (body / "site").rglob("*") if path.is_file()]
    assert not any(b"No log is kept" in content for content in files)


def test_a_nonconformity_is_closed_once_and_bars_reinstatement_until_then(body):
    for day in ("2001-01-01", "2030-02-30", "soon", "-1", "20300101"):
        assert record(body, "nonconformity", "--reason", "A", "--due", day).code == 2
    assert "Say what was found" in record(body, "visit").err
    assert "no open nonconformity" in record(body, "close", "--reason", "Done").err
    for reason in "AB":
        record(body, "nonconformity", "--reason", reason, "--due", "30")
    record(body, "suspend", "--reason", "Serious")
    assert "--number 1 or 2" in record(body, "close", "--reason", "Done").err
    assert [record(body, "close", "--reason", "Done", "--number", "2").code for _ in "12"] == [0, 2]
    assert [item["reason"] for item in listed(body)["nonconformities"]] == ["A"]
    assert "Close it first" in record(body, "reinstate", "--reason", "Mended").err
    assert "stays suspended" in record(body, "close", "--reason", "Done").out
    assert record(body, "reinstate", "--reason", "Mended").code == 0
    record(body, "withdraw", "--reason", "Retired")
    assert "surveillance is over" in record(body, "visit", "--reason", "Late").err
    assert f"close nonconformity 2 of {body.id}" in record(body, "history").out


def test_a_monitors_state_shows_a_clean_visit_or_a_nonconformity_but_never_both(body):
    calm = watch(body, "calm", people(seed=4))
    broken = watch(body, "broken", people(seed=5).assign(x=lambda frame: -frame.x))
    assert "not clean" in record(body, "visit", *broken).err
    assert (
        "no alarm, drift or doubt stands" in record(body, "nonconformity", *calm, "--due", "9").err
    )
    assert "in 2,000 rows" in " ".join(record(body, "visit", *calm).out.split())
    assert "did not test" not in history(body)[-1]["reason"]
    assert "nothing new" in record(body, "visit", *calm).err
    assert record(body, "nonconformity", *broken, "--due", "9").code == 0
    assert 'alarm on "Error rate"' in history(body)[-1]["reason"]
    for state in (calm, broken):
        assert record(body, "close", "--reason", "Mended", *state).code == 2
    mended = watch(body, "mended", people(seed=6))
    assert record(body, "close", "--reason", "Mended", *mended).code == 0
    record(body, "extract", "--monitor-state", "--out", "kept.json")
    kept, state = (json.loads((body / n).read_text()) for n in ("kept.json", "mended/monitor.json"))
    assert kept == state
    assert body.run("registry", "check", *DB).code == 0


def test_old_rows_in_a_new_state_show_neither_a_visit_nor_a_correction(body):
    watch(body, "first", people(seed=4))
    shutil.copytree("first", "older")
    assert record(body, "visit", *watch(body, "first", people(seed=6))).code == 0
    assert "nothing new" in record(body, "visit", "--monitor", "older").err
    record(body, "nonconformity", "--reason", "Complaints", "--due", "30")
    again = watch(body, "again", people(seed=4))
    for action in ("visit", "close"):
        assert "nothing new" in record(body, action, "--reason", "Fine", *again).err


def test_rows_that_could_not_have_shown_a_breach_make_no_clean_visit(body):
    few = watch(body, "state", people(1, seed=4))
    assert "with 1 new row, a plain breach" in " ".join(record(body, "visit", *few).err.split())
    assert record(body, "visit", *watch(body, "state", people(seed=5))).code == 0
    record(body, "nonconformity", "--reason", "Complaints", "--due", "30")
    more = watch(body, "state", people(12, seed=6))  # The 2,000 earlier rows do not count again.
    for action in ("visit", "close"):
        assert "12 new rows" in " ".join(
            record(body, action, "--reason", "Fine", *more).err.split()
        )
    assert len(history(body)) == 3


def test_one_more_label_does_not_make_a_batch_new(body):
    rows = people(seed=4)
    first = watch(body, "state", rows.assign(y=rows.y.where(rows.index > 0)))
    assert record(body, "visit", *first).code == 0
    assert "unnoticed" in record(body, "visit", *watch(body, "state", rows)).err


@pytest.mark.parametrize(
    ("side", "limit", "breach"),
    [("at_most", 0.2, 0.3), ("at_least", 0.8, 0.7), ("at_most", 0, 0.01), ("at_least", 1, 0.99)],
)
def test_a_plain_breach_is_half_as_far_again_from_perfect(side, limit, breach):
    assert plain_breach(Limit(side, limit), 1).value == pytest.approx(breach)


def test_the_certified_test_rows_show_no_visit(body):
    state = watch(body, "own", people().sample(frac=1, random_state=0))
    assert "own test rows" in record(body, "visit", *state).err


def test_a_clean_visit_needs_the_certified_settings(body):
    for number, (name, change, says) in enumerate(
        [
            ("target.yaml", {"decision_threshold": 0.49}, "decision_threshold"),
            ("scheme.yaml", {"confidence": 0.999}, "confidence"),
            ("scheme.yaml", {"conditions": {"max_unlabelled": 0.9}}, "max_unlabelled"),
        ]
    ):
        before = yaml.safe_load((body / name).read_text())
        body.write(name, before | change)
        assert says in record(body, "visit", *watch(body, f"s{number}", people(seed=4))).err
        body.write(name, before)


def test_drift_or_a_doubt_alone_is_a_nonconformity_and_no_clean_visit(body):
    drifted = watch(body, "drifted", people(seed=4).drop(columns="y").assign(city="A"))
    unknown = people(seed=5).assign(y=lambda frame: frame.y.where(frame.index % 2 == 0))
    for state, says in ((drifted, "found drift in"), (watch(body, "gaps", unknown), "left doubt")):
        assert json.loads((body / state[1] / "monitor.json").read_text())["alarms"] == []
        assert "not clean" in record(body, "visit", *state).err
        assert record(body, "nonconformity", *state, "--due", "30").code == 0
        assert says in history(body)[-1]["reason"]
    assert "city" in history(body)[1]["reason"]


def test_a_clean_visit_needs_the_settings_that_only_the_targets_digest_covers(body):
    target = yaml.safe_load((body / "target.yaml").read_text())
    body.write("target.yaml", target | {"read": {"replace": {"y": {"maybe": "yes"}}}})
    result = record(body, "visit", *watch(body, "reread", people(seed=4)))
    assert result.code == 2
    assert "covers only by a digest" in " ".join(result.err.split())


def test_a_clean_visit_needs_the_certified_model_and_limits(body):
    scheme = (body / "scheme.yaml").read_text()
    body.write("scheme.yaml", scheme.replace("at_least: 0.8", "at_least: 0.1"))
    assert (
        "not the certified ones" in record(body, "visit", *watch(body, "lax", people(seed=4))).err
    )
    body.write("scheme.yaml", scheme)
    body.write("data.csv", people(seed=6))
    assert record(body, "visit", *watch(body, "moved", people(seed=4))).code == 0
    assert "did not test for drift from the certified data" in history(body)[-1]["reason"]
    body.write("model.skops", (body / "model.skops").read_bytes() + b" ")
    assert (
        "not the certified one," in record(body, "visit", *watch(body, "new", people(seed=4))).err
    )
    assert len(history(body)) == 2


def test_a_registry_of_format_1_takes_the_new_events_and_keeps_its_chain_and_lists(project):
    stored = ROOT / "tests/stored/format-1"
    shutil.copyfile(stored / "registry.db", "body.db")
    before = history(project)
    project.id = before[4]["certificate"]
    assert record(project, "visit", "--reason", "Clean").code == 0
    assert record(project, "nonconformity", "--reason", "No log", "--due", "30").code == 0
    assert record(project, "close", "--reason", "There is one now").code == 0
    assert history(project)[:-3] == before
    assert project.run("registry", "check", *DB, "--status", stored / "status.json").code == 0
