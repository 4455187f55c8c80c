"""Whole comparisons and assessments on simulated series, for tests and benchmarks."""

import pandas as pd
from scipy.special import ndtri

import certify
from tests.simulations.time_series import RATE
from tests.support import ERRORS, RATIO, Rule, scheme

MODELS = {name: Rule([name], lambda frame: frame.iloc[:, 0], [0, 1]) for name in "ab"}


def daily(random, rows, **columns):
    """One row a day, with a random true outcome, a group, and a batch that means nothing."""
    days = pd.date_range("2020-01-01", periods=rows)
    y, g = random.integers(0, 2, rows), random.choice(["u", "v"], rows)
    batch = random.integers(0, rows, rows)
    return pd.DataFrame({"date": days, "y": y, "g": g, "batch": batch, **columns})


def wrong(process, random, rows, rate=RATE):
    return process.errors(random, rows) > ndtri(1 - rate)


def rivals(process, random, rows, lead):
    """Each model errs in spells of its own, and `a` on a share that is lower by `lead`."""
    data = daily(random, rows)
    a, b = wrong(process, random, rows), wrong(process, random, rows, RATE + lead)
    return data.assign(a=data.y.to_numpy() ^ a, b=data.y.to_numpy() ^ b)


def rivals_on_groups(process, random, rows, lead):
    """Each refuses a few of all, and some of group `v` in spells. `a` has the higher ratio."""
    data = daily(random, rows).assign(y=1 * (random.random(rows) < 0.95))
    a, b = wrong(process, random, rows), wrong(process, random, rows, RATE + lead)
    return data.assign(a=data.y * ~(a & (data.g == "v")), b=data.y * ~(b & (data.g == "v")))


def compare(data, requirement=ERRORS, **settings):
    keys = {"protected": ["g"], "favorable": 1} if requirement is RATIO else {}
    chosen = {"requirement": requirement["id"], "models": MODELS, "data": data, "label": "y"}
    return certify.compare(None, scheme(requirement), **chosen, **keys, **settings)
