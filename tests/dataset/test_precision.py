"""A float32 or a float16 is compared as the number that its writer meant."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given as for_all
from hypothesis import strategies

import certify
from certify.tables.precision import Precision, meant_probabilities, unwidened
from tests.support import ACCURACY, ERRORS, RATIO, given, scheme

FORMS = {
    "float32": lambda frame, path: frame.astype({"v": "float32"}).to_parquet(path),
    "float16": lambda frame, path: frame.astype({"v": "float16"}).to_parquet(path),
    "widened": lambda frame, path: widened(frame, "float32").to_parquet(path),
    "widened half": lambda frame, path: widened(frame, "float16").to_csv(path, index=False),
    **{
        form: lambda frame, path, form=form: widened(frame, "float32").to_csv(
            path, index=False, float_format=form
        )
        for form in ("%.18e", "%.15g", "%.9g")
    },
}


def widened(frame, kind):
    return frame.astype({"v": kind}).astype({"v": float})


def saved(frame, form, folder):
    path = folder / ("t.parquet" if form in ("float32", "float16", "widened") else "t.csv")
    FORMS[form](frame, path)
    return path


def finding(data, requirement, **target):
    return certify.assess(data=data, scheme=scheme(requirement), **target).findings[0]


@pytest.mark.parametrize("form", FORMS)
def test_it_meets_a_threshold_a_cut_and_a_condition(form, tmp_path):
    # Both types round 0.9 down.
    frame = pd.DataFrame({"v": [0.9] * 30 + [0.2] * 10, "g": ["a", "b"] * 20, "p": 1, "y": 1})
    data = saved(frame, form, tmp_path)
    scored = {"prediction": "v", "favorable": 1, "decision_threshold": 0.9, "protected": ["g"]}
    assert [group.count for group in finding(data, RATIO, **scored).groups] == [15, 15]
    cut = {"prediction": "p", "favorable": 1, "protected": [{"column": "v", "cuts": [0.9]}]}
    assert sorted(group.n for group in finding(data, RATIO, **cut).groups) == [10, 30]
    slices = {"from": {"v": {"at_least": 0.9}}, "is": {"v": 0.9}, "to": {"v": {"at_most": 0.2}}}
    worst = {"id": "worst", "spec": "performance/worst-slice"}
    found = finding(data, worst, prediction="p", label="y", slices=slices)
    assert sorted(group.n for group in found.groups) == [10, 30, 30]


@pytest.mark.parametrize(
    "numbers",
    [[0.69999999, 0.2], [0.6999999999, 0.5], [100000.125, 0.5], [819 / 1024, 0.5], [2.0**24 + 2]],
)
def test_a_float64_that_is_only_near_a_short_number_stays(numbers):
    precision = Precision()
    precision.observe(np.array(numbers))
    assert precision.meant(np.array(numbers)).tolist() == numbers


@for_all(strategies.integers(-999_999, 999_999), strategies.integers(3, 9))
def test_six_digits_survive_a_float32_among_other_numbers(digits, places):
    number = float(f"{digits}e-{places}")
    single = float(np.float32(number))
    if len(f"{abs(single):.17g}".replace(".", "").strip("0")) > 11:
        assert unwidened(np.array([single, 0.1, np.nan]))[:2].tolist() == [number, 0.1]


def test_the_float32_below_a_threshold_stays_below():
    below = np.nextafter(np.float32(0.7), np.float32(0))
    assert meant_probabilities(np.array([[1 - below, below]], dtype=float))[0, 1] < 0.7


@pytest.mark.parametrize(
    ("probabilities", "threshold"),
    [
        (np.float32([0.3, 0.7]), 0.7),
        (np.float16([0.1, 0.9]), 0.9),
        (np.array([np.float32(0.8), 1 - float(np.float32(0.8))]), 0.2),
        (np.array([0.8, 1 - 0.8]), 0.2),
    ],
)
def test_a_models_probability_meets_the_threshold(probabilities, threshold):
    target = {
        "model": lambda rows: np.tile(probabilities, (len(rows), 1)),
        "returns": "probabilities",
        "classes": ["no", "yes"],
        "favorable": "yes",
        "label": "y",
    }
    data = pd.DataFrame({"x": np.arange(20), "y": "yes"})
    assert finding(data, ACCURACY, decision_threshold=threshold, **target).estimate == 1
    assert finding(data, ACCURACY, decision_threshold=threshold + 1e-6, **target).estimate == 0


def test_a_models_amount_is_within_the_tolerance():
    data = pd.DataFrame({"x": np.arange(20), "y": 1.0})
    target = {"model": lambda rows: np.full(len(rows), np.float32(1.1)), "task": "regression"}
    assert finding(data, given(ERRORS, tolerance=0.1), label="y", **target).estimate == 0


@pytest.mark.parametrize(
    ("form", "scale", "decimals"),
    [("float16", 900, 2), ("%.9g", 900, 2), ("float32", 1e9, 0), ("widened", 1e9, 0)],
)
def test_training_rows_are_found_in_a_narrower_copy(form, scale, decimals, tmp_path):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"v": random.uniform(scale / 9, scale, 300).round(decimals), "y": 1})
    frame[["a", "b", "c"]] = random.integers(0, 100, (300, 3))
    tables = {"data": frame.assign(p=1), "train_data": saved(frame[:150], form, tmp_path)}
    report = certify.assess(scheme=scheme(ACCURACY), prediction="p", label="y", **tables)
    assert report.setup.independence.in_training == 150


def test_numbers_that_only_lie_near_a_float32_stay_as_they_are():
    numbers, precision = np.array([1000000.001, 999999.999, 1000000.002]), Precision()
    precision.observe(numbers)
    assert precision.meant(numbers).tolist() == numbers.tolist()
