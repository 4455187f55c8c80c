"""Simulates the monitor's alarms and recommendations on streams of rows."""

import numpy as np

from certify.bounds.alarms import Bank, Stream, Unused, pair_up
from certify.formats.monitor import Capital
from certify.monitor.state import ChallengerTest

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


def change(before: float, after: float, rows: int = 50_000, more: int = 20_000):
    return np.repeat([before, after], [rows, more])
