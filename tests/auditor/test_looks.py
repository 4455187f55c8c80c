"""A fixed draw through the commands: its looks, and what is judged between and after them."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy.stats import beta

from certify.auditor.certifying import would_pass
from certify.auditor.draws import with_judgements
from certify.auditor.store import read_audit
from certify.files import digest_json
from certify.formats.audit import Certifying, Judgement
from certify.formats.base import now
from certify.statistics.judged import standing
from tests.auditor.sheets import attach, draw, judge, picks, sheet
from tests.steady_draws import steady_draws  # noqa: F401
from tests.support import ERRORS

FIXED, WRONG = ("--design", "fixed"), "wrong prediction"
SCORES = {"favorable": "yes", "decision_threshold": 0.5, "favorable_scores": "high"}


def classes(project, rows=1500, **settings):
    """Recorded classes give no risks, so each look is a plain sample."""
    data = pd.DataFrame({"p": np.resize(["a", "b"], rows), "x": np.arange(rows) * 7919 % 10007})
    project.prepare(data, ERRORS, task="classification", **settings)
    return data


def mode(project):
    return json.loads((project / "a/audit.json").read_text())["certifying"]


def said(result):
    return " ".join(result.out.split())


@pytest.fixture
def ends(project):
    classes(project)
    result = draw(project, *FIXED, "--budget", 400)
    ends = mode(project)["picks_by_look"]
    assert f"only at a planned look: after {ends[0]}, {ends[1]}" in said(result)
    return ends


def finding(project):
    assert attach(project).code != 2
    return project.report["findings"][0]


def test_a_verdict_comes_at_a_look_and_not_before_and_replays(project, ends):
    first, looks = ends[0], len(ends)
    assert sheet(project)["until the next look"][first - 2 : first + 1].tolist() == [
        "1 more to judge",
        f"look 1 of {looks}: hand the sheet in",
        f"{ends[1] - first - 1} more to judge",
    ]
    result = judge(project, ["right"] * (first - 2))
    assert result.code == 3
    assert f"(1 of {looks}) comes after 2 more judgements" in said(result)
    assert "after 2 more judgements" in (project / "a/dossier.html").read_text("utf-8")
    assert "after 2 more" in finding(project)["reasons"][0]
    assert judge(project, ["right"] * first).code == 0
    assert (finding(project)["verdict"], finding(project)["n"]) == ("pass", first)
    assert "planned beforehand" in (project / "run/dossier.html").read_text("utf-8")
    assert project.run("replay", "run").code == 0


def test_the_bounds_are_those_of_the_looks_share_of_alpha(project):
    classes(project, 200)
    draw(project, *FIXED)
    rows, share = len(picks(project)), mode(project)["looks"][-1]["share"]
    judge(project, np.where(np.arange(rows) % 10 < 3, WRONG, "right"))
    assert (rows, share < 1) == (200, True)
    assert finding(project)["upper"] == pytest.approx(beta.ppf(1 - 0.05 * share, 61, 140), abs=1e-6)


def test_later_errors_take_a_pass_away_even_if_undone(project, ends):
    calls = ["right"] * ends[0] + [WRONG] * (ends[1] - ends[0] - 1)
    assert judge(project, calls).code == 3
    with (project / "a/judgements.jsonl").open("a") as store:
        for row in picks(project)[ends[0] : ends[1] - 1]:
            undo = Judgement(row=row, judgement=None, undo=True, reviewer="Team A", at=now())
            store.write(undo.model_dump_json() + "\n")
    assert finding(project)["verdict"] == "inconclusive"


def test_a_skipped_row_does_not_hide_later_errors_and_a_later_look_can_fail(project, ends):
    calls = ["right"] * ends[0] + [""] + [WRONG] * (ends[1] - ends[0] - 1)
    assert judge(project, calls).code == 3
    calls[ends[0]] = WRONG
    assert judge(project, calls).code == 1


@pytest.mark.parametrize("rounds", [["unsure"], [WRONG, "right"]])
def test_rows_in_doubt_give_neither_a_pass_nor_a_failure(project, ends, rounds):
    for call in rounds:
        result = judge(project, [call] * ends[0])
    assert result.code == 3


@pytest.mark.parametrize("design", ["fixed", "sequential"])
def test_the_estimate_leaves_unsure_rows_out_and_the_bounds_do_not(project, design):
    """Of ten rows, one is wrong and five are unsure: 20% of the sure ones, and at most 60%."""
    classes(project, 100)
    draw(project, "--design", design, "--rate", 1)
    assert "leaves out 1 row judged" in said(judge(project, ["unsure"]))
    assert finding(project)["estimate"] is None
    result = judge(project, np.resize(["unsure"] * 5 + [WRONG] + ["right"] * 4, 100))
    own = finding(project)
    assert (result.code, own["verdict"], own["n"]) == (3, "inconclusive", 100)
    assert own["estimate"] == pytest.approx(0.2)
    assert own["lower"] < 0.1 < 0.6 < own["upper"]
    for text in (said(result), " ".join(own["notes"])):
        assert 'The estimate leaves out 50 rows judged "unsure"' in text


def test_unsure_rows_after_a_look_take_its_pass_away(project, ends):
    assert judge(project, ["right"] * ends[0] + ["unsure"] * (ends[1] - ends[0] - 1)).code == 3
    assert finding(project)["estimate"] == pytest.approx(0, abs=0.1)


def test_unsure_fails_a_sequential_draw_only_as_release_0_1_0_is_replayed(project):
    classes(project, 600)
    draw(project, "--design", "sequential")
    assert judge(project, ["unsure"] * len(picks(project))).code == 3
    turns, judged = pq.read_table(project / "a/turns.parquet"), read_audit(project / "a")
    today, earlier = (
        standing(with_judgements(turns, judged, (), fails), 0.2, 0.05, 0.3).bounds.lower
        for fails in (False, True)
    )
    assert today == 0 < 0.3 < earlier


@pytest.mark.parametrize(("key", "value"), [("share", 0.29), ("floor", 0.01)])
def test_looks_that_were_changed_afterwards_are_refused(project, monkeypatch, key, value):
    monkeypatch.setattr("certify.auditor.draws.digest_json", digest_json)
    classes(project)
    draw(project, *FIXED, "--budget", 400)
    audit = json.loads((project / "a/audit.json").read_text())
    audit["certifying"]["looks"][0][key] = value
    project.write("a/audit.json", json.dumps(audit))
    assert "draw again" in attach(project).err
    audit["certifying"]["looks"][0]["share"] = 1
    project.write("a/audit.json", json.dumps(audit))
    assert "add up to at most 1" in " ".join(attach(project).err.split())


@pytest.mark.parametrize("blank", ["p", "who"])
def test_rows_with_no_prediction_or_no_unit_count_only_against_a_pass(project, blank):
    data = classes(project, 150).assign(who=[f"u{row}" for row in range(150)])
    data.loc[data.index % 5 < 2, blank] = None
    project.prepare(data, ERRORS, task="classification", unit="who")
    draw(project, *FIXED)
    assert judge(project, ["right"] * len(picks(project))).code == 3
    own = finding(project)
    assert own["lower"] == 0
    assert own["upper"] > 0.4


@pytest.mark.parametrize(
    ("doubt", "rows", "flags", "is_fixed"),
    [
        (0.25, 3000, (), True),
        (0.05, 3000, (), False),
        (0.05, 200, (), True),
        (0.25, 3000, ("--rate", 0.2), False),
        (0.25, 3000, ("--design", "sequential"), False),
    ],
)
def test_the_design_is_fixed_near_the_limit_or_for_few_rows(project, doubt, rows, flags, is_fixed):
    risks = np.random.default_rng(0).uniform(0, 2 * doubt, rows)
    project.prepare(
        pd.DataFrame({"p": np.where(np.arange(rows) % 2, risks, 1 - risks)}), ERRORS, **SCORES
    )
    assert draw(project, "--budget", 300, *flags).code == 0
    assert bool(mode(project)["looks"]) == is_fixed


@pytest.mark.parametrize(("flags", "most"), [(("--rate", 0.1), 150), (("--budget", 100), 100)])
def test_the_rate_and_the_budget_cap_a_fixed_draw(project, flags, most):
    classes(project)
    draw(project, *FIXED, *flags)
    assert pd.read_parquet(project / "a/turns.parquet").probability.sum() == pytest.approx(most)
    assert "Use" in draw(project, "--design", "quick").err


def test_a_fixed_draw_follows_the_weights(project):
    """A tenth of the rows are wrong, and have nine times the weight: half of it."""
    data = classes(project, 1500).assign(w=np.where(np.arange(1500) % 10, 1, 9))
    project.prepare(data, ERRORS, task="classification", weight="w")
    draw(project, *FIXED)
    assert judge(project, np.where(data.w[picks(project)] == 9, WRONG, "right")).code == 1
    assert finding(project)["estimate"] == pytest.approx(0.5, abs=0.12)


def test_the_check_of_labels_does_not_wait_for_a_row_with_no_unit(project):
    classes(project, 400)
    draw(project, *FIXED)
    early = picks(project)[: mode(project)["picks_by_look"][0]]
    turns = pd.read_parquet(project / "a/turns.parquet")
    own = Certifying.model_validate(mode(project))
    turns["status"] = np.where(turns.row.isin(early[1:]), "scored", "not_applicable")
    judged = pa.Table.from_pandas(turns.assign(score=0.0))
    assert not would_pass(judged, own, 0.05, 0.3, [])
    assert would_pass(judged, own, 0.05, 0.3, early[:1])


def test_replies_take_no_fixed_draw(project):
    data = pd.DataFrame([{"q": f"Question {n}?", "p": f"Reply {n}"} for n in range(40)])
    refusals = {"id": "errors", "spec": "usability/over-refusal", "at_most": 0.5}
    project.prepare(data, refusals, task="generation", prompt="q")
    assert "Remove --design" in " ".join(draw(project, *FIXED).err.split())


def test_a_sheets_last_row_is_no_total_although_its_number_is_the_mean_of_the_others(project):
    classes(project, 100)
    draw(project, *FIXED)
    rows = [*range(40), *range(41, 81), 40]
    project.write("filled.csv", pd.DataFrame({"row": rows, "judgement": "right"}))
    assert "Stored 81" in project.run("audit", "judge", "a", "filled.csv", "--reviewer", "R").out
