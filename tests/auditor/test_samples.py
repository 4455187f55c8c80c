"""Audits of rows that have weights, units, times, segments or a joined table."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

import certify
from tests.support import ERRORS, ROOT, given

LIMIT = {**ERRORS, "at_most": 0.2}
RECORDED = {"task": "classification", "label": "y"}


def decisions(errors, of_errors=1, of_others=1, rows=4000):
    random = np.random.default_rng(0)
    y, wrong = random.integers(0, 2, rows), random.random(rows) < errors
    return pd.DataFrame({"y": y, "p": y ^ wrong, "w": np.where(wrong, of_errors, of_others)})


def draw(project):
    flags = ["--requirement", "errors", "--budget", 500, "--rate", 1, "--out", "a"]
    return project.run("audit", "draw", "target.yaml", "--scheme", "scheme.yaml", *flags)


def attached(project, target="target.yaml", scheme="scheme.yaml"):
    assert project.run("audit", "judge", "a", "--labels", target).code != 2
    return certify.assess(target, scheme, attach="a", out="run", overwrite=True).findings[0]


@pytest.mark.parametrize(
    ("errors", "weights", "verdict"), [(0.3, (1, 9), "pass"), (0.1, (6, 1), "fail")]
)
def test_a_drawn_audit_gives_the_weighted_rate(project, errors, weights, verdict):
    """Those are 4.5% and 40%. The limit is over five standard errors from either."""
    data = decisions(errors, *weights)
    project.prepare(data, LIMIT, weight="w", **RECORDED)
    assert "in proportion to" in draw(project).err
    finding = attached(project)
    expected = np.average(data.y != data.p, weights=data.w)
    assert (finding.verdict, finding.estimate) == (verdict, pytest.approx(expected, abs=0.1))
    assert project.report["setup"]["scoring"]["errors"]["judged_at_rate"] == 1
    assert certify.replay("run").differences == []


def test_an_audit_that_was_drawn_without_the_weights_is_not_attached(project):
    project.prepare(decisions(0.1, 6), LIMIT, **RECORDED)
    draw(project)
    project.prepare(decisions(0.1, 6), LIMIT, weight="w", **RECORDED)
    with pytest.raises(certify.errors.InputError, match="draw again"):
        attached(project)


def test_labels_that_are_over_the_limit_by_weight_set_a_lenient_audit_aside(project):
    project.prepare(decisions(0.1, 6), LIMIT, weight="w", **RECORDED)
    draw(project)
    basis = json.loads((project / "a/basis.json").read_text())
    assert basis["by_score"]["audited"]["verdict"] == "fail"


def test_labels_may_be_joined_after_the_draw(project):
    data = decisions(0.05).assign(id=range(4000))
    project.prepare(data[["id", "p"]], LIMIT, task="classification")
    draw(project)
    project.write("late.csv", data[["id", "y"]])
    project.prepare(data[["id", "p"]], LIMIT, join={"data": "late.csv", "on": "id"}, **RECORDED)
    assert attached(project).verdict == "pass"


def test_an_audit_is_bound_to_the_joined_table_that_gave_its_weights(project):
    data = decisions(0.05, 2).assign(id=range(4000))
    join = {"data": "weights.csv", "on": "id"}
    project.write("weights.csv", data[["id", "w"]])
    project.prepare(data.drop(columns="w"), LIMIT, weight="w", join=join, **RECORDED)
    draw(project)
    assert attached(project).verdict == "pass"
    project.write("weights.csv", data[["id", "w"]].assign(w=3 - data.w))
    with pytest.raises(certify.errors.InputError, match="another joined table"):
        attached(project)


@pytest.mark.parametrize(
    ("requirement", "settings", "code", "reason"),
    [
        (LIMIT, {"time": "day"}, 2, "cannot honor the target's time"),
        (given(LIMIT, within=["w"]), {}, 3, "nothing for each segment"),
        (LIMIT, {"weight": "w", "unit": "who"}, 2, "Row 0 (from 0) has no unit"),
    ],
)
def test_what_a_draw_cannot_honor_is_refused(project, requirement, settings, code, reason):
    data = decisions(0.1, rows=100).assign(day=range(100), who=[None, *range(1, 100)])
    project.prepare(data, requirement, **settings, **RECORDED)
    result = draw(project)
    assert (result.code, reason in " ".join(result.err.split())) == (code, True)


def test_picks_say_that_weights_play_no_part_in_them(project):
    project.prepare(decisions(0.1, rows=100), LIMIT, weight="w", **RECORDED)
    flags = ["--budget", 5, "--strategy", "random", "--out", "a"]
    assert "whatever their weight" in project.run("audit", "run", "target.yaml", *flags).err


def test_an_audit_that_release_0_1_0_drew_by_unit_can_be_judged_and_attached(project):
    shutil.copytree(ROOT / "tests/runs/release_0_1_0", project.folder, dirs_exist_ok=True)
    (project / "visits-audit").rename(project / "a")
    finding = attached(project, "visits.yaml", "visits-scheme.yaml")
    assert (finding.verdict, finding.n) == ("pass", 156)
