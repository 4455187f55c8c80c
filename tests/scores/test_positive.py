"""The class to detect, where no outcome is favorable."""

import html

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import precision_score, recall_score, roc_auc_score

import certify
from certify.errors import InputError
from tests.support import RATIO, Rule, reasons, scheme

_RANDOM = np.random.default_rng(0)
DATA = pd.DataFrame({"x": _RANDOM.normal(-0.5, 2, 500), "sex": _RANDOM.choice(["f", "m"], 500)})
DATA["risk"] = expit(DATA.x)
DATA["y"] = np.where(_RANDOM.random(500) < DATA.risk, "malignant", "benign")
SICK = DATA.y == "malignant"

MODEL = Rule(
    ["x"], lambda rows: np.where(rows.x > 0, "malignant", "benign"), ["benign", "malignant"]
)
MODEL.predict_proba = lambda rows: expit(np.outer(rows.x, [-1, 1]))
MEASURES = ("sensitivity", "specificity", "precision", "recall", "auc")


def assessed(*specs, data=DATA, **target):
    specs = [spec if "/" in spec else f"performance/{spec}" for spec in specs]
    exam = scheme(*({"id": f"r{at}", "spec": spec} for at, spec in enumerate(specs)))
    return certify.assess({"data": data, "label": "y", **target}, exam)


def estimates(report):
    return [finding.estimate for finding in report.findings]


@pytest.mark.parametrize(
    "target",
    [
        {"model": MODEL, "decision_threshold": 0.2},
        {"prediction": "risk", "decision_threshold": 0.2},
        {"prediction": "x", "decision_threshold": np.log(0.25), "positive_scores": "high"},
        {"prediction": "safe", "decision_threshold": 0.8, "positive_scores": "low"},
        {"model": MODEL, "decision_threshold": 0.8, "favorable": "benign"},
        {"prediction": "safe", "decision_threshold": 0.8, "favorable": "benign"},
    ],
)
def test_the_measures_equal_scikit_learns(target):
    report = assessed(
        *MEASURES, data=DATA.assign(safe=1 - DATA.risk), positive="malignant", **target
    )
    flagged = DATA.risk >= 0.2
    assert estimates(report) == pytest.approx(
        [
            recall_score(SICK, flagged),
            recall_score(SICK, flagged, pos_label=False),
            precision_score(SICK, flagged),
            recall_score(SICK, flagged),
            roc_auc_score(SICK, DATA.risk),
        ]
    )
    assert ("threshold is about the favorable" in str(report.warnings)) == ("favorable" in target)


@pytest.mark.parametrize("source", [{"model": MODEL}, {"prediction": "risk"}])
def test_calibration_is_about_the_positive_class_with_an_edge_at_its_threshold(source):
    positive, favorable = (
        assessed("reliability/calibration", decision_threshold=0.22, **source, **{key: "malignant"})
        for key in ("positive", "favorable")
    )
    assert positive.findings[0].estimate is not None
    assert positive.findings == favorable.findings


def test_specificity_forgives_a_mix_up_among_negative_classes():
    data = pd.DataFrame({"y": list("aaabbbccdd"), "p": list("abcabdcadc")})
    report = assessed("sensitivity", "specificity", data=data, prediction="p", positive=["c", "d"])
    assert estimates(report) == pytest.approx([3 / 4, 4 / 6])


def test_rows_in_doubt_count_against_specificity():
    known = pd.DataFrame({"y": ["no"] * 50 + ["yes"] * 50, "p": ["no"] * 50 + ["yes"] * 50})
    false_alarms = pd.concat([known, pd.DataFrame({"y": ["no"] * 4, "p": "yes"})])
    in_doubt = pd.concat(
        [known, pd.DataFrame({"y": [None, None, "no", "no"], "p": ["yes", "yes", None, None]})]
    )
    worst, found = (
        assessed("specificity", data=data, prediction="p", positive="yes").findings[0]
        for data in (false_alarms, in_doubt)
    )
    assert (found.estimate, found.lower) == (1, pytest.approx(worst.lower))


def test_neither_key_stands_in_where_it_would_swap_the_meaning():
    report = assessed("sensitivity", "specificity", model=MODEL, favorable="benign")
    assert [reasons(finding) for finding in report.findings] == [["needs-positive"]] * 2
    target = {"model": MODEL, "positive": "malignant", "protected": ["sex"]}
    with pytest.raises(InputError, match='Add "favorable'):
        assessed(RATIO["spec"], **target)


def test_the_dossier_does_not_call_the_positive_class_favorable():
    report = assessed("sensitivity", model=MODEL, positive="malignant", decision_threshold=0.2)
    page = html.unescape(html.unescape(report._repr_html_()))
    assert '"malignant", given at a probability of 20% or more' in page
    assert "Positive class" in page
    assert "avorable" not in page


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ({"model": MODEL, "positive": "Malignant"}, 'positive is "Malignant".*Did you mean'),
        ({"model": MODEL, "positive": ["benign", "malignant"]}, "positive lists every outcome"),
        ({"model": Rule(["x"], lambda rows: rows.x), "label": "risk"}, "positive names a class"),
        ({"prediction": "risk", "favorable_scores": "low"}, "Use positive_scores"),
        (
            {"prediction": "risk", "decision_threshold": 0.5, "positive": "benign"},
            '"positive_scores: low"',
        ),
    ],
)
def test_a_slip_is_told_in_the_words_of_positive(target, message):
    with pytest.raises(InputError, match=message):
        assessed("recall", **{"positive": "malignant", **target})
