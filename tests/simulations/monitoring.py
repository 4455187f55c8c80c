"""Simulates the monitor's alarms and recommendations on streams of rows."""

from types import SimpleNamespace

import numpy as np
import pyarrow as pa
from scipy.special import ndtri

from certify.bounds.alarms import Bank, Stream, Unused, pair_up
from certify.formats.catalog import load_scheme
from certify.formats.monitor import Capital
from certify.formats.target import Target
from certify.monitoring.doubts import Counting
from certify.monitoring.limits import LimitTest
from certify.monitoring.state import ChallengerTest
from certify.scores.batch import SIDES
from certify.statistics.streams import TrueValues

ALPHA = 0.05
LIMIT = 0.15
RATIO = 0.8


def first_alarm(totals) -> float:
    return float(np.argmax(totals >= 1 / ALPHA)) if totals.max() >= 1 / ALPHA else np.inf


def share_alarm(random, rates) -> float:
    """The row of the first alarm, given each row's chance of an error."""
    gains = (random.random(len(rates)) < rates) - LIMIT
    return first_alarm(Bank().feed(len(rates), {"": Stream(np.arange(len(rates)), gains, LIMIT)}))


def ratio_alarm(random, ratios) -> float:
    """Two equally large groups. The second is favored half the time, and the first less often."""
    is_first = random.random(len(ratios)) < 0.5
    favored = random.random(len(ratios)) < np.where(is_first, ratios, 1) * 0.5
    at, pairs, _ = pair_up(is_first, favored.astype(float), Unused())
    streams = {str(low): Stream(at, RATIO * pairs[:, 1 - low] - pairs[:, low], 1) for low in (0, 1)}
    return first_alarm(Bank().feed(len(ratios), streams))


def recommendation(random, deployed, candidate, batch: int = 500) -> float:
    """The row after which a substitute is first recommended, given each row's chances of error."""
    contest, key = ChallengerTest(Capital(), ALPHA), ("candidate", "errors")
    wrong = [(random.random(len(rates)) < rates).astype(float) for rates in (deployed, candidate)]
    for start in range(0, len(deployed), batch):
        contest.observe({key: (wrong[0] - wrong[1])[start : start + batch]})
        if contest.is_shown(key, already=False):
            return start + batch
    return np.inf


def limit_test(requirement: dict):
    """Return what gives the row of the first alarm, for columns of evidence that are all scored.

    A regression's true values are taken to be standard normal.
    """
    scheme = {
        "id": "own",
        "version": 1,
        "title": "Own",
        "requirements": [{"id": "r", **requirement}],
    }
    scheme = load_scheme(scheme)
    target = Target(name="Model", prediction="p", data="data.csv")
    counting = Counting(
        scheme, scheme.requirements[0], target, TrueValues(0, 1, (2 / np.pi) ** 0.5)
    )
    job = SimpleNamespace(spec=counting.spec, attributes=("g",))

    def alarm(columns: dict) -> float:
        rows = len(columns["score"])
        head = {"row": np.arange(rows), "status": pa.repeat("scored", rows)}
        same = dict.fromkeys(["prediction", "label"], np.zeros(rows))
        test = LimitTest(counting, job, Capital())
        test.observe(pa.table({**head, **same, **columns}))
        found = test.finish(0, []).alarm
        return found.row if found else np.inf

    return alarm


def _named(codes, names):
    return pa.DictionaryArray.from_arrays(codes.astype(np.int32), list(names))


def amounts(random, noise, bias=0.0):
    """Standard normal true values. The errors have each row's spread, and a bias in one group."""
    labels, g = random.normal(size=len(noise)), random.integers(0, 2, len(noise))
    errors = random.normal(size=len(noise)) * noise + bias * g
    sizes = {"score": np.minimum(abs(errors), 4), "severity": abs(errors)}
    return {**sizes, "prediction": labels + errors, "label": labels, "group.g": _named(g, "ab")}


def ranked(random, aucs):
    """Normal scores of two equally common outcomes, so far apart as gives each row's AUC."""
    sides = random.integers(0, 2, len(aucs))
    scores = random.normal(size=len(aucs)) + sides * 2**0.5 * ndtri(aucs)
    return {"score": scores, "part": _named(sides, SIDES)}


def forecasts(random, gaps):
    """Probabilities from 0 to 0.8, which are too low by each row's gap."""
    stated = random.uniform(0, 0.8, len(gaps))
    return {"score": stated, "part": _named(random.random(len(gaps)) < stated + gaps, SIDES)}


def decided(random, rates, groups=2):
    """Every group is favored in 80% of the cases, but the first at each row's rate."""
    g, truth = random.integers(0, groups, len(rates)), random.integers(0, 2, len(rates))
    favored = random.random(len(rates)) < np.where(g == 0, rates, 0.8)
    return {
        "score": favored.astype(float),
        "prediction": favored.astype(float),
        "part": _named(truth, ["unfavorable", "favorable"]),
        "group.g": _named(g, (f"g{n}" for n in range(groups))),
    }


def change(before: float, after: float, rows: int = 50_000, more: int = 20_000):
    return np.repeat([before, after], [rows, more])
