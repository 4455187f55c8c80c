"""maintainability/regressions compares two versions that really can differ."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import ExtraTreesClassifier, StackingClassifier, VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import certify
from tests.support import TOLD, scheme

UPDATE = {"id": "update", "spec": "maintainability/regressions", "at_most": 0.05}
INPUTS = ["u", "v"]


def noisy(rows, seed):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(rows, 2)), columns=INPUTS)
    return frame.assign(y=(frame.u + random.normal(0, 1.2, rows) > 0) * 1)


TRAIN, TEST = noisy(600, 1), noisy(1000, 2)


def fit(model):
    return model.fit(TRAIN[INPUTS], TRAIN.y)


def unstable(**settings):
    """Its splits are drawn at random, so each training gives other answers."""
    return ExtraTreesClassifier(1, random_state=0, **settings)


def finding(model, **target):
    target = {"model": model, "data": TEST, "label": "y", **(target or {"train_data": TRAIN})}
    return certify.assess(target, scheme(UPDATE), seed=0).findings[0]


def through(function):
    return make_pipeline(FunctionTransformer(function), LogisticRegression())


def scores_of(model, rows):
    return model.predict_proba(rows)


FIXED = {
    "frozen": FrozenEstimator,
    "calibrated": lambda part: CalibratedClassifierCV(FrozenEstimator(part)),
    "thresholded": lambda part: FixedThresholdClassifier(FrozenEstimator(part), threshold=0.4),
    "deep in a search": lambda part: GridSearchCV(
        make_pipeline(VotingClassifier([("a", FrozenEstimator(part))], voting="soft")), {}, cv=2
    ),
    "in a grid": lambda part: GridSearchCV(
        FixedThresholdClassifier(LogisticRegression()), {"estimator": [FrozenEstimator(part)]}, cv=2
    ),
    "prefit": lambda part: StackingClassifier([("a", part)], cv="prefit"),
    "a method": lambda part: through(part.predict_proba),
    "a partial": lambda part: through(partial(scores_of, part)),
    "a closure": lambda part: through(lambda rows: part.predict_proba(rows)),
}


@pytest.mark.parametrize("form", FIXED)
def test_a_part_that_training_leaves_alone_gives_no_pass(form):
    found = finding(fit(FIXED[form](fit(unstable()))))
    assert found.verdict == "inconclusive"
    assert "frozen or was fitted beforehand" in found.reasons[0]


@pytest.mark.real_worker
def test_the_reason_leaves_a_worker_as_data(project):
    project.write("train.csv", TRAIN)
    model = fit(FIXED["calibrated"](fit(unstable())))
    assert project.assess(TEST, UPDATE, model=model, label="y", train_data="train.csv").code == 3
    assert (
        project.report["setup"]["scoring"]["update"]["problem"]["code"] == "part-is-not-retrained"
    )


@pytest.mark.parametrize("warm_start", [False, True])
def test_the_same_part_fails_where_it_is_trained_again(warm_start):
    assert finding(fit(unstable(warm_start=warm_start))).verdict == "fail"


class Preset(ClassifierMixin, BaseEstimator):
    """It only pretends to learn. Its parameter is named like something learned."""

    def __init__(self, lambda_=1.0):
        self.lambda_ = lambda_

    def fit(self, rows, labels):
        self.classes_, self.feature_names_in_ = np.unique(labels), np.array(list(rows))
        return self

    def predict(self, rows):
        return (self.lambda_ * rows.u > 0) * 1


def test_a_fit_that_learns_nothing_gives_no_pass():
    found = finding(fit(Preset()))
    assert found.verdict == "inconclusive"
    assert "whatever outcomes it is trained on" in found.reasons[0]


def test_a_stable_recipe_passes():
    model = make_pipeline(FunctionTransformer(np.tanh), StandardScaler(), LogisticRegression())
    assert finding(fit(model)).verdict == "pass"


def test_so_does_one_that_learns_exactly_the_same_again():
    train, test = (rows.assign(u=np.sign(rows.u), y=(rows.u > 0) * 1) for rows in (TRAIN, TEST))
    model = DecisionTreeClassifier().fit(train[INPUTS], train.y)
    found = finding(model, data=test, train_data=train, assumptions=TOLD)
    assert (found.verdict, found.estimate) == ("pass", 0)


def test_a_copy_of_the_model_is_no_previous_version():
    model = fit(LogisticRegression())
    found = finding(model, previous_model=make_pipeline(model))
    assert (found.verdict, "the model itself" in found.reasons[0]) == ("inconclusive", True)
    assert finding(model, previous_model=fit(LogisticRegression(C=0.5))).verdict == "pass"


def test_an_update_that_is_as_accurate_but_on_other_rows_fails():
    data = TEST.assign(y=1, u=np.arange(1000))

    def wrong_in(start):
        return lambda rows: 1 - rows.u.between(start, start + 99) * 1

    found = finding(wrong_in(0), previous_model=wrong_in(500), data=data, classes=[0, 1])
    assert (found.verdict, found.estimate) == ("fail", pytest.approx(100 / 900))


def test_an_update_that_stops_answering_gives_no_pass():
    def earlier(rows):
        return (rows.u > 0) * 1

    def later(rows):
        return earlier(rows).mask(rows.v > 1)

    assert finding(later, previous_model=earlier, classes=[0, 1]).verdict == "inconclusive"


def test_a_frozen_regressor_gives_no_pass_either():
    train, test = (rows.assign(y=rows.u + rows.v) for rows in (TRAIN, TEST))
    plain = LinearRegression().fit(train[INPUTS], train.y)
    target = {"data": test, "train_data": train, "label": "y"}
    limits = scheme(UPDATE | {"with": {"tolerance": 0.1}})
    verdicts = [
        certify.assess(target | {"model": model}, limits, seed=0).verdict
        for model in (plain, FrozenEstimator(plain))
    ]
    assert verdicts == ["pass", "inconclusive"]
