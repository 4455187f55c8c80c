"""Estimates against Fairlearn, scikit-learn and arithmetic."""

import fairlearn.metrics as fair
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import norm
from sklearn import metrics
from sklearn.calibration import calibration_curve
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from tests.applicants import (
    DATA,
    PRICES,
    SLOPE,
    SOUND,
    TRAINING,
    applicants,
    finding,
    fitted,
    model,
    pricer,
)
from tests.support import Rule

TILTED = model(
    lambda rows: rows.x.round(1) + 0.42 * (rows.sex == "Male") - 0.33 * (rows.city == "C")
)
TRUTH, SAID = DATA.y == "yes", TILTED.predict(DATA) == "yes"
CHANCE = TILTED.predict_proba(DATA)[:, 1]


def gap(metric, said=SAID):
    frame = fair.MetricFrame(metrics=metric, y_true=TRUTH, y_pred=said, sensitive_features=DATA.sex)
    return frame.difference()


@pytest.mark.parametrize(
    ("spec", "peer"),
    [
        ("performance/precision", lambda: metrics.precision_score(TRUTH, SAID)),
        ("performance/recall", lambda: metrics.recall_score(TRUTH, SAID)),
        ("performance/auc", lambda: metrics.roc_auc_score(TRUTH, CHANCE)),
        ("fairness/predictive-parity", lambda: gap(metrics.precision_score)),
        ("fairness/error-gap", lambda: gap(metrics.zero_one_loss)),
        (
            "fairness/parity-difference",
            lambda: fair.demographic_parity_difference(TRUTH, SAID, sensitive_features=DATA.sex),
        ),
        (
            "fairness/equalized-odds",
            lambda: fair.equalized_odds_difference(TRUTH, SAID, sensitive_features=DATA.sex),
        ),
        (
            "fairness/scoring-rate-ratio",
            lambda: fair.demographic_parity_ratio(
                TRUTH, np.median(CHANCE) < CHANCE, sensitive_features=DATA.sex
            ),
        ),
    ],
)
def test_estimates_equal_the_peers_for_a_model_and_for_its_recorded_outputs(spec, peer):
    recorded = finding(spec, "p", data=DATA.assign(p=CHANCE), decision_threshold=0.500001)
    for found in (finding(spec, TILTED), recorded):
        assert found.estimate == pytest.approx(peer())
        assert found.lower < found.estimate < found.upper


def test_a_scheme_can_ask_about_another_outcome_than_the_favorable_one():
    found = finding("performance/recall", TILTED, parameters={"outcome": "no"})
    assert found.estimate == pytest.approx(metrics.recall_score(~TRUTH, ~SAID))


def test_mean_error_equals_scikit_learns_and_a_cap_that_bites_is_noted():
    prices = pricer(lambda rows: 9 * rows.x)
    whole, capped = (
        finding("performance/mean-error", prices, parameters={"cap": cap}, **PRICES)
        for cap in (50, 2)
    )
    assert whole.estimate == pytest.approx(metrics.mean_absolute_error(DATA.price, 9 * DATA.x))
    beyond = ((DATA.price - 9 * DATA.x).abs() >= 2).sum()
    assert (whole.notes, capped.notes[0].split()[0]) == ([], str(beyond))


def test_calibration_equals_scikit_learns_curve_on_the_scored_rows(tmp_path):
    steps = model(lambda rows: np.sign(rows.x) * np.where(rows.x.abs() > 0.7, 0.5, 0.05))
    found = finding("reliability/calibration", steps, options={"out": tmp_path / "run"})
    scored = pd.read_parquet(tmp_path / "run/evidence/r.parquet").status == "scored"
    true, said = calibration_curve(TRUTH[scored], steps.predict_proba(DATA)[scored, 1], n_bins=10)
    assert [group.rate for group in found.groups] == pytest.approx(list(true - said))
    assert found.estimate == pytest.approx(np.abs(true - said).max())


def test_slices_may_overlap_and_use_columns_that_are_no_inputs():
    slices = {"AB": {"city": ["a", "B"]}, "high": {"zone": {"at_least": 1}, "city": {"not": "A"}}}
    found = finding("performance/worst-slice", TILTED, slices=slices)
    members = [DATA.city != "C", (DATA.zone >= 1) & (DATA.city != "A")]
    expected = [metrics.accuracy_score(TRUTH[rows], SAID[rows]) for rows in members]
    assert [group.rate for group in found.groups] == pytest.approx(expected)
    assert found.estimate == pytest.approx(min(expected))


def test_a_hazards_rate_is_among_the_rows_at_risk():
    hazards = {"bad loan": {"when": {"city": "A"}, "truth": "no", "answer": "yes"}}
    here = DATA.city == "A"
    found = finding("safety/hazards", TILTED, hazards=hazards)
    assert found.estimate == pytest.approx(fair.false_positive_rate(TRUTH[here], SAID[here]))
    hazards = {"dear": {"over_by": 1}, "cheap": {"under_by": 2}}
    found = finding("safety/hazards", pricer(lambda rows: 10 * rows.x), hazards=hazards, **PRICES)
    off = 10 * DATA.x - DATA.price
    assert [group.rate for group in found.groups] == pytest.approx(
        [(off > 1).mean(), (off < -2).mean()]
    )


def test_regressions_are_counted_among_what_the_previous_version_got_right():
    previous = Rule(["echo"], lambda rows: np.where(rows.echo > 0.2, "yes", "no"), ["yes", "no"])
    was_right = previous.predict(DATA) == DATA.y
    found = finding("maintainability/regressions", TILTED, previous_model=previous)
    assert (found.n, found.estimate) == (
        was_right.sum(),
        pytest.approx((SAID != TRUTH)[was_right].mean()),
    )


def test_an_unavailable_group_is_filled_with_typical_values_or_blanks():
    groups = {"feature_groups": {"place": ["city"], "score": ["x"]}}
    found = finding("modularity/unavailable-inputs", TILTED, parameters=groups)
    filled = DATA.assign(city=DATA.city.mode()[0]), DATA.assign(x=DATA.x.median())
    losses = [(SAID == TRUTH).mean() - (TILTED.predict(rows) == DATA.y).mean() for rows in filled]
    assert [group.rate for group in found.groups] == pytest.approx(losses)
    linear = fitted(LogisticRegression())
    found = finding("modularity/unavailable-inputs", linear, parameters={"fill": "blank"})
    assert found.estimate == pytest.approx(linear.score(DATA[["x", "a"]], DATA.y))


def test_the_attack_finds_exactly_the_rows_that_a_linear_model_leaves_within_reach():
    data, weights = DATA[:1000], np.array([1, -0.5, 2, 0.3])
    linear = model(lambda rows: rows @ weights, ["x", "a", "b", "c"])
    inputs = data[["x", "a", "b", "c"]]
    reach = 0.2 * inputs.std(ddof=0) @ np.abs(weights)
    found = finding("security/evasion", linear, None, {"budget": 0.2, "queries": 8}, data=data)
    assert found.estimate == pytest.approx(((inputs @ weights).abs() < reach).mean())


def test_the_attack_changes_no_more_categories_than_it_may():
    both = model(
        lambda rows: 2.0 * ((rows.city == "A") & (rows.sex == "Male")) - 1, ["city", "sex"]
    )
    data, settings = DATA[:500], {"queries": 60}
    one, two = (
        finding("security/evasion", both, None, {**settings, "categories": count}, data=data)
        for count in (1, 2)
    )
    assert one.estimate == pytest.approx(((data.city == "A") | (data.sex == "Male")).mean())
    assert two.estimate > 0.99


def test_noise_flips_as_many_rows_as_geometry_says():
    found = finding("reliability/noise-sensitivity", SOUND, parameters={"noise": 0.5})
    assert found.lower < np.arctan(0.5) / np.pi < found.upper


def test_a_proxy_is_as_strong_as_its_overlap_allows():
    data = DATA.assign(zone=(DATA.sex == "Male") + DATA.f)
    found = finding("fairness/proxy-strength", model(lambda rows: rows.x, ["x", "zone"]), data=data)
    assert found.estimate == pytest.approx(norm.cdf(1 / np.sqrt(2)), abs=0.05)


def test_a_memorizing_models_advantage_is_its_test_error():
    """Calling a row a member whenever the model is right is the best attack (Yeom et al., 2018)."""
    tree = fitted(DecisionTreeClassifier(random_state=0), ["a", "b"])
    found = finding("privacy/membership-inference", tree, train_data=TRAINING)
    assert found.lower < 1 - tree.score(DATA[["a", "b"]], DATA.y) < found.upper


def test_a_declared_mix_weights_each_groups_error_rate():
    mix = {"city": {"A": 0.7, "C": 0.2, "D": 0.1}}
    found = finding("reliability/projected-errors", TILTED, protected=["city"], deployment_mix=mix)
    rates = (SAID != TRUTH).groupby(DATA.city).mean()
    assert found.estimate == pytest.approx((0.7 * rates["A"] + 0.2 * rates["C"]) / 0.9)
    assert found.upper > 0.9 * found.estimate + 0.1
    assert "does not cover 10.0%" in " ".join(found.notes)


@pytest.mark.parametrize("shift", [0, 1, -1])
def test_the_projection_brackets_the_true_error_rate_in_real_use(shift):
    real, dented = applicants(6000, 3, shift), model(lambda r: np.where(r.x > 1.2, -1, r.x))
    chance = expit(SLOPE * real.x)
    truth = np.where(dented.predict(real) == "yes", 1 - chance, chance).mean()
    found = finding("reliability/projected-errors", dented, deployment_data=real.drop(columns="y"))
    assert found.lower < truth < found.upper
    assert found.estimate == pytest.approx(truth, abs=0.05)


def test_real_use_beyond_the_test_data_counts_against_the_projection():
    real = applicants(4000, 3).assign(city=lambda rows: rows.city.replace("C", "D"))
    found = finding("reliability/projected-errors", SOUND, {"at_most": 0.3}, deployment_data=real)
    assert (found.verdict, found.rows_needed) == ("inconclusive", None)
    assert 1 - sum(group.weight for group in found.groups) == pytest.approx(1 / 3, abs=0.04)


def test_few_rows_of_real_use_widen_the_projection():
    """100 rows give the shares, and none of 100 still allows 1 − 0.05 ** 0.01 of another kind."""
    data = DATA.assign(x=np.sign(DATA.x), y=np.where(DATA.x > 0, "yes", "no"))
    right, real = model(lambda rows: rows.x, ["x"]), data[["x"]][:200]
    found = finding(
        "reliability/projected-errors", right, {"at_most": 0.02}, data=data, deployment_data=real
    )
    assert (found.verdict, found.estimate) == ("inconclusive", 0)
    assert found.upper > 1 - 0.05**0.01
    assert "too few to tell" in " ".join(found.reasons)
