"""False alarms, delays and wrong recommendations of the monitor, on streams fed in batches.

python -m benchmarks.monitoring [--runs 2000]
"""

import argparse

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


def main() -> None:
    parser = argparse.ArgumentParser(description="Simulate the monitor.")
    parser.add_argument("--runs", type=int, default=2000)
    runs, random, steady = parser.parse_args().runs, np.random.default_rng(0), np.ones(100_000)
    for name, stream in (
        ("Alarm at an error rate of 0.15", lambda: share_alarm(random, steady * LIMIT)),
        ("Alarm at a ratio of 0.8", lambda: ratio_alarm(random, steady * RATIO)),
        ("Substitute for an equal model", lambda: recommendation(random, steady / 10, steady / 10)),
    ):
        print(
            f"{name}: ever in {np.isfinite([stream() for _ in range(runs)]).mean():.1%}", flush=True
        )
    for name, stream, count in (
        (
            "Errors jump from 0.10 to 0.25",
            lambda: share_alarm(random, change(0.1, 0.25, more=3000)),
            runs,
        ),
        (
            "The ratio falls from 0.9 to 0.6",
            lambda: ratio_alarm(random, change(0.9, 0.6)),
            runs // 10,
        ),
        (
            "A candidate's errors fall from 0.15 to 0.05",
            lambda: recommendation(random, change(0.1, 0.1), change(0.15, 0.05)),
            runs // 10,
        ),
    ):
        delays = np.array([stream() for _ in range(count)]) - 50_000
        median, late = np.quantile(delays, [0.5, 0.95], method="higher")
        soon = ((delays >= 0) & (delays <= 1000)).mean()
        print(f"{name}: median {median:,.0f} rows, 95% within {late:,.0f}, {soon:.1%} within 1,000")


if __name__ == "__main__":
    main()
