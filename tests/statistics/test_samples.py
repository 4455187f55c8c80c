"""Estimates from samples with weights or units, against scikit-learn, Fairlearn and arithmetic."""

import re

import numpy as np
import pandas as pd
import pytest
from fairlearn import metrics as fairlearn
from sklearn import metrics

import certify
from tests.applicants import DATA, SOUND, TRAINING, applicants, finding, measure, model
from tests.support import ERRORS, RATIO, given, groups, reasons, scheme

PRECISION = {"id": "precision", "spec": "performance/precision", "at_least": 0.7}
RECORDED = {"prediction": "p", "label": "y", "favorable": 1}


def estimates(specs, **target):
    requirements = [{"id": f"r{at}", "spec": spec} for at, spec in enumerate(specs)]
    report = certify.assess(scheme=scheme(*requirements), **target)
    return {item.spec: item.estimate for item in report.findings}


def test_weighted_estimates_are_those_of_scikit_learn_and_fairlearn():
    data = DATA[:800].assign(wt=lambda rows: np.exp(rows.a) + 3 * (rows.y == "no"))
    candidate = model(lambda rows: rows.x + rows.a / 2 + 0.4 * (rows.sex == "Male"))
    truth, said = data.y == "yes", candidate.predict(data) == "yes"
    weights = {"sample_weight": data.wt}
    by_sex = {**weights, "sensitive_features": data.sex}
    precision = fairlearn.MetricFrame(
        metrics=metrics.precision_score,
        y_true=truth,
        y_pred=said,
        sensitive_features=data.sex,
        sample_params=weights,
    )
    expected = {
        "performance/accuracy": metrics.accuracy_score(truth, said, **weights),
        "performance/precision": metrics.precision_score(truth, said, **weights),
        "performance/recall": metrics.recall_score(truth, said, **weights),
        "performance/worst-class-recall": min(
            metrics.recall_score(truth, said, average=None, **weights)
        ),
        "performance/auc": metrics.roc_auc_score(
            truth, candidate.predict_proba(data)[:, 1], **weights
        ),
        "fairness/impact-ratio": fairlearn.demographic_parity_ratio(truth, said, **by_sex),
        "fairness/equal-opportunity": fairlearn.equal_opportunity_difference(truth, said, **by_sex),
        "fairness/equalized-odds": fairlearn.equalized_odds_difference(truth, said, **by_sex),
        "fairness/predictive-parity": precision.difference(),
    }
    target = {"label": "y", "favorable": "yes", "protected": ["sex"], "weight": "wt"}
    assert estimates(expected, data=data, model=candidate, **target) == pytest.approx(expected)


def test_a_weighted_mean_error_is_that_of_scikit_learn():
    data = DATA[:500].assign(p=10 * DATA.x, wt=lambda rows: 1 + (rows.price - rows.p).abs())
    target = {"data": data, "label": "price", "favorable": [], "task": "regression", "weight": "wt"}
    found = finding("performance/mean-error", "p", None, {"cap": 10}, **target)
    expected = metrics.mean_absolute_error(data.price, data.p, sample_weight=data.wt)
    assert found.estimate == pytest.approx(expected)


def test_a_precision_of_44_percent_fails_although_oversampling_makes_it_look_like_89():
    """Each sampled negative case stands for ten."""
    cells = [(1, 1)] * 880 + [(0, 1)] * 112 + [(1, 0)] * 120 + [(0, 0)] * 888
    data = pd.DataFrame(cells, columns=["y", "p"]).assign(wt=lambda rows: 10 - 9 * rows.y)
    plain, weighted = (
        certify.assess(data=data, scheme=scheme(PRECISION), weight=weight, **RECORDED).findings[0]
        for weight in (False, "wt")
    )
    assert (plain.verdict, plain.estimate) == ("pass", pytest.approx(880 / 992))
    assert (weighted.verdict, weighted.estimate) == ("fail", pytest.approx(0.44))
    assert weighted.effective_n == pytest.approx(2000**2 / (880 + 112 * 100))


def test_each_unit_counts_once_whatever_the_seed_and_the_order():
    """Ten people have nine wrong rows in ten, and ninety have one right row each."""
    who = np.append(np.arange(100) // 10, np.arange(10, 100))
    data = pd.DataFrame({"who": who, "y": 1, "p": (np.arange(190) % 10 == 0) | (who >= 10)})
    data, target = data.astype(int), {"scheme": scheme(ERRORS), "unit": "who", **RECORDED}
    (first,) = certify.assess(data=data, **target).findings
    (second,) = certify.assess(data=data[::-1], seed=5, **target).findings
    assert (first.estimate, first.n, first.units) == (pytest.approx(0.09), 190, 100)
    assert (second.lower, second.upper) == pytest.approx((first.lower, first.upper))
    target["scheme"] = scheme(ERRORS, conditions={"min_rows": 101})
    assert reasons(certify.assess(data=data, **target).findings[0]) == ["too-few-rows"]


@pytest.mark.parametrize(("weight", "verdict"), [(1, "pass"), (4, "inconclusive")])
def test_a_group_with_few_rows_but_much_weight_is_not_left_out_as_small(weight, verdict):
    data = groups(a=(1800, 2000), b=(1800, 2000), c=(21, 30)).sample(frac=1, random_state=0)
    target = {"data": data.assign(wt=np.where(data.g == "c", weight, 1)), "weight": "wt"}
    rules = scheme(RATIO, conditions={"exclude_groups_under_share": 0.02})
    assert certify.assess(scheme=rules, protected=["g"], **target, **RECORDED).verdict == verdict


def test_what_is_held_out_or_sampled_is_whole_units(project):
    data = DATA[:600].assign(who=np.random.default_rng(0).integers(0, 200, 600))
    neighbors = given({"id": "r", "spec": "fairness/consistency"}, sample=50)
    target = {"label": "y", "favorable": "yes", "protected": ["sex"], "unit": "who"}
    certify.assess(data=data, model=SOUND, scheme=scheme(neighbors), out="run", **target)
    records = project.evidence("r")
    assert records.groupby("unit").status.nunique().max() == 1
    assert records.query("status == 'scored'").unit.nunique() == 50


@pytest.mark.parametrize(("design", "median"), [("weight", 90), ("unit", 4)])
def test_the_median_of_a_scoring_rate_is_that_of_the_population(design, median):
    """The rows rated 80 to 100 weigh a thousand each, or those from 7 on are one person's."""
    data = pd.DataFrame({"p": np.arange(101.0), "sex": ["F", "M"] * 50 + ["F"]})
    data["k"] = np.where(data.p >= 80, 1000, 1) if design == "weight" else data.p.clip(upper=8)
    target = {"data": data, "label": None, "favorable": [], "task": "regression", design: "k"}
    notes = finding("fairness/scoring-rate-ratio", "p", **target).notices.notes
    assert [item.values["median"] for item in notes if item.code == "median-rating"] == [median]


def test_an_attacks_figure_is_about_members_whatever_the_test_rows_weigh(project):
    data = DATA[:900].assign(wt=np.where(DATA.y[:900] == "no", 50, 1), who=np.arange(900) // 3)
    target = {"data": data, "train_data": TRAINING[:600], "weight": "wt", "unit": "who"}
    measure("privacy/membership-inference", SOUND, options={"out": "run"}, **target)
    records = project.evidence("r").query("status == 'scored'")
    assert records.unit.is_unique
    assert (set(records.weight), set(records.unit_weight)) == ({50}, {50})


def test_a_projection_counts_each_unit_of_real_use_once():
    real = applicants(1200, seed=2).assign(who=np.arange(1200) // 3)
    target = {"data": DATA[:800].assign(who=-1 - np.arange(800)), "unit": "who"}
    report = measure("reliability/projected-errors", SOUND, deployment_data=real, **target)
    assert report.setup.scoring["r"].weighed_rows == 200  # Half of the 400 serve to fit.


def test_the_bias_audits_summary_counts_applicants_and_not_their_records(project):
    """Twenty women apply three times each and are selected once. Of forty men, twenty are."""
    women = pd.DataFrame({"who": np.arange(60) // 3, "sex": "Female", "p": [1, 0, 0] * 20})
    men = pd.DataFrame({"who": np.arange(20, 60), "sex": "Male", "p": [1, 0] * 20})
    target = {"prediction": "p", "favorable": 1, "protected": ["sex", "race"], "unit": "who"}
    data = pd.concat([women, men]).assign(race="Asian")
    certify.assess(data=data, scheme="nyc-ll144", out="run", **target)
    page = " ".join(
        re.sub("<[^>]*>", " ", (project / "run/summary.html").read_text("utf-8")).split()
    )
    assert "Individuals assessed 60, with 100 records" in page
    assert "Applicants Records Records selected" in page
    assert re.search(r"Female 20 60 20 33\.3% 0\.6\d+ Male 40 40 20 50\.0%", page)
