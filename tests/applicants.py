"""Loan applicants whose true chances are known, and models of them that a test can reason about."""

import numpy as np
import pandas as pd
from scipy.special import expit

import certify
from tests.support import Rule, scheme

SLOPE = 4


def applicants(rows=3000, seed=0, shift=0.0):
    """`x` alone sets the chance of "yes", and `echo` repeats it. `zone` gives `sex` away."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(rows, 7)), columns=["x", *"abcdef"])
    frame["x"] += shift
    frame["echo"] = frame.x + random.normal(0, 0.01, rows)
    frame["city"] = random.choice(["A", "B", "C"], rows)
    frame["sex"] = random.choice(["Female", "Male"], rows)
    frame["zone"] = (frame.sex == "Male") + random.normal(0, 0.2, rows)
    frame["y"] = np.where(random.random(rows) < expit(SLOPE * frame.x), "yes", "no")
    return frame.assign(price=10 * frame.x + random.normal(0, 1, rows))


DATA, TRAINING = applicants(), applicants(seed=1)
NOISE = list("abcdef")


def model(merit, inputs=("x", "a", "city", "sex")):
    """A classifier that says "yes" where the merit is above 0, with logistic probabilities."""
    rule = Rule(list(inputs), lambda rows: np.where(merit(rows) > 0, "yes", "no"), ["no", "yes"])
    rule.predict_proba = lambda rows: expit(SLOPE * np.outer(merit(rows), [-1, 1]))
    return rule


def pricer(price):
    return Rule(["x", "sex"], price)


def fitted(estimator, columns=("x", "a")):
    return estimator.fit(TRAINING[list(columns)], TRAINING.y)


SOUND = model(lambda rows: rows.x)
PRICES = {"label": "price", "favorable": []}


def measure(spec, candidate, limit=None, parameters=None, conditions=None, options=None, **target):
    """The report on one requirement. `limit` is like {"at_most": 0.1}."""
    requirement = {"id": "r", "spec": spec, **(limit or {}), "with": parameters or {}}
    usual = {"data": DATA, "label": "y", "favorable": "yes", "protected": ["sex"]}
    subject = {"prediction": candidate} if isinstance(candidate, str) else {"model": candidate}
    exam = scheme(requirement, conditions=conditions or {})
    return certify.assess({**usual, **subject, **target}, exam, **(options or {}))


def finding(*arguments, **settings):
    return measure(*arguments, **settings).findings[0]
