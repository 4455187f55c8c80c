"""The limits that are no plain shares, and tables with very many groups."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mean_absolute_error, r2_score, roc_auc_score

from certify.formats.catalog import load_scheme
from certify.formats.monitor import is_about_use
from certify.statistics import find_statistic
from tests.monitoring.logs import RECORDED, alarmed, log, monitor
from tests.support import ERRORS, RATIO, people, pipeline

AMOUNTS = {"label": "y", "task": "regression", "protected": ["g"]}
SCORES = {**RECORDED, "decision_threshold": 0.5}
OF_AMOUNTS = [
    {"id": "mean", "spec": "performance/mean-error", "at_most": 5, "with": {"cap": 40}},
    {"id": "r2", "spec": "performance/r-squared", "at_least": 0.5},
    {"id": "bias", "spec": "performance/relative-bias", "at_most": 0.25},
    {"id": "signed", "spec": "fairness/signed-bias", "at_most": 2, "with": {"cap": 40}},
]
OF_SCORES = [
    {"id": "auc", "spec": "performance/auc", "at_least": 0.75},
    {"id": "calibration", "spec": "reliability/calibration", "at_most": 0.1},
]
ODDS = {"id": "odds", "spec": "fairness/equalized-odds", "at_most": 0.1}


def amounts(rows, seed=0, noise=3, shift=0, level=100):
    random = np.random.default_rng(seed)
    g, y = random.choice(["a", "b"], rows), random.normal(level, 10, rows)
    p = y + random.normal(0, noise, rows) + shift * (g == "b")
    return pd.DataFrame({"g": g, "y": y, "p": p})


def scores(rows, seed=0, random_share=0.0):
    random = np.random.default_rng(seed)
    p = random.random(rows)
    y = random.random(rows) < np.where(random.random(rows) < random_share, 0.5, p)
    return pd.DataFrame({"g": random.choice(["a", "b"], rows), "y": y.astype(int), "p": p.round(2)})


def figures(result):
    readings = result.state["batches"][-1]["readings"]
    return {name: reading["estimate"] for name, reading in readings.items()}


def test_a_regression_has_its_figures_and_its_alarms(project):
    project.prepare(amounts(2000), *OF_AMOUNTS, **AMOUNTS)
    result = monitor(project, rows := amounts(2000, 1))
    bias = (rows.p - rows.y).groupby(rows.g).mean().abs().max()
    spread = max((own.y - own.y.mean()).abs().mean() for own in (rows, amounts(2000)))
    assert result.code == 0, result.out
    assert figures(result) == pytest.approx(
        {
            "mean": mean_absolute_error(rows.y, rows.p),
            "r2": r2_score(rows.y, rows.p),
            "bias": bias / spread,
            "signed": bias,
        }
    )
    result = monitor(project, amounts(3000, 2, shift=-5))
    assert sorted(alarmed(result)) == ["bias", "signed"]
    assert "b, where the predictions are too low" in result.state["alarms"][0]["detail"]
    assert len(alarmed(monitor(project, amounts(3000, 3, noise=12)))) == 4


def test_r_squared_follows_true_values_that_move(project):
    project.prepare(amounts(2000), OF_AMOUNTS[1], **AMOUNTS)
    assert not alarmed(monitor(project, amounts(2000, 1, level=200)))
    assert alarmed(monitor(project, amounts(4000, 2, noise=10, level=200))) == ["r2"]


def test_no_cap_hides_large_errors(project):
    project.prepare(amounts(500), OF_AMOUNTS[0], **AMOUNTS)
    rows = amounts(2000, 1, noise=1)
    rows.loc[::50, "p"] += 1000
    result = monitor(project, rows)
    assert alarmed(result) == ["mean"]
    assert figures(result)["mean"] == pytest.approx(mean_absolute_error(rows.y, rows.p))


@pytest.mark.parametrize("huge", [3.4e38, 1e300])
def test_a_huge_prediction_is_an_alarm_with_a_timeline(project, huge):
    project.prepare(amounts(500), *OF_AMOUNTS, **AMOUNTS)
    result = monitor(project, amounts(300, 1).assign(p=huge), amounts(300, 2))
    assert (result.code, "mean" in alarmed(result)) == (1, True)
    assert ("3.4e+38" if huge < 1e39 else "e+") in result.out


def test_scores_have_their_auc_and_their_calibration(project):
    project.prepare(scores(2000), *OF_SCORES, **SCORES)
    result = monitor(project, rows := scores(3000, 1))
    assert result.code == 0, result.out
    assert figures(result)["auc"] == pytest.approx(roc_auc_score(rows.y, rows.p))
    assert sorted(alarmed(monitor(project, scores(4000, 2, 0.8)))) == ["auc", "calibration"]


@pytest.mark.parametrize(
    ("rows", "broken", "limits", "target"),
    [
        (amounts, {"noise": 12, "shift": 10}, OF_AMOUNTS, AMOUNTS),
        (scores, {"random_share": 1}, OF_SCORES, SCORES),
        (log, {"denied": 0.6}, [ODDS], RECORDED),
    ],
)
def test_missing_labels_leave_doubt_and_late_ones_count(project, rows, broken, limits, target):
    project.prepare(rows(2000), *limits, **target)
    names, good, bad = (
        sorted(item["id"] for item in limits),
        rows(3000, seed=1),
        rows(4000, seed=2, **broken),
    )
    result = monitor(project, good.assign(y=good.y.where(good.index % 2 == 0)))
    assert (result.code, sorted(result.state["doubts"])) == (3, names)
    assert monitor(project, good).state["doubts"] == {}
    assert not alarmed(monitor(project, bad.drop(columns="y")))
    assert sorted(alarmed(monitor(project, bad))) == names


@pytest.mark.parametrize(
    ("rows", "broken", "limits", "target"),
    [
        (amounts, {"noise": 12, "shift": 10}, OF_AMOUNTS, AMOUNTS),
        (scores, {"random_share": 1}, OF_SCORES, SCORES),
        (log, {"denied": 0.6}, [ODDS], RECORDED),
    ],
)
def test_a_unit_counts_once_and_by_its_weight(project, rows, broken, limits, target):
    def units(frame, name, weight=1.0):
        return frame.assign(u=[f"{name}{n}" for n in frame.index], w=weight)

    project.prepare(units(rows(2000), "t"), *limits, **target, unit="u", weight="w")
    few = units(rows(12, seed=1, **broken), "a")
    assert not alarmed(monitor(project, few.loc[few.index.repeat(200)]))
    light = pd.concat(
        [units(rows(1500, seed=2), "b"), units(rows(3000, seed=3, **broken), "c", 0.01)]
    )
    assert not alarmed(monitor(project, light.sample(frac=1, random_state=0)))
    assert len(alarmed(monitor(project, units(rows(4000, seed=4, **broken), "d")))) == len(limits)


def test_equalized_odds_sees_a_gap_in_false_approvals_alone(project):
    project.prepare(log(2000), ODDS, **RECORDED)
    result = monitor(project, rows := log(3000, seed=1))
    rates = rows.groupby(["y", "g"]).p.mean().unstack()
    assert result.code == 0, result.out
    assert figures(result)["odds"] == pytest.approx((rates.a - rates.b).abs().max())
    rows = log(3000, seed=2)
    rows.loc[(rows.g == "b") & (rows.index % 2 == 0), "p"] = 1
    (alarm,) = monitor(project, rows).state["alarms"]
    assert "is unfavorable" in alarm["detail"]


def test_one_of_two_hundred_groups_is_named(project):
    def rows(seed, rate=0.8):
        random = np.random.default_rng(seed)
        g = random.integers(0, 200, 30_000)
        p = random.random(len(g)) < np.where(g == 77, rate, 0.8)
        return pd.DataFrame({"g": np.char.add("site", g.astype(str)), "y": 1, "p": p.astype(int)})

    project.prepare(rows(0), RATIO, **RECORDED)
    result = monitor(project, rows(1))
    assert (result.state["unwatched"], alarmed(result)) == ({}, [])
    result = monitor(project, rows(2, 0.05))
    assert "site77 against" in result.state["alarms"][0]["detail"]
    assert len(result.state["deployed"]["tests"][RATIO["id"]]["held"]) <= 11 * 10


def test_a_limit_on_the_training_rows_is_listed_and_stops_no_exit_0(project):
    membership = {"id": "members", "spec": "privacy/membership-inference", "at_most": 0.1}
    inputs = {"id": "inputs", "spec": "modularity/unavailable-inputs", "at_most": 0.9}
    target = {"label": "y", "favorable": "yes", "protected": ["sex"]}
    project.prepare(people(), ERRORS, membership, inputs, model=pipeline(people(seed=1)), **target)
    result = monitor(project, people(seed=5))
    assert result.code == 0, result.out
    assert "members: It is not about production rows" in result.out
    assert "No rows have tested" not in result.out


@pytest.mark.parametrize("name", ["baseline", "eu-ai-act", "nist-ai-rmf", "regression"])
def test_every_requirement_of_a_shipped_scheme_has_a_test(name):
    specs = filter(is_about_use, load_scheme(name).specs.values())
    assert [spec.id for spec in specs if not find_statistic(spec.statistic).stream] == []
