"""Simulates wrong passes just past a limit, and wrong failures of a fair model."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from certify.bounds.melded import gap_bounds, ratio_bounds
from certify.bounds.share import Count, lowest_share_bounds, share_bounds
from certify.bounds.verdicts import Limit, decide

ALPHA = 0.05
SIZES = (5, 20, 100, 1000, 5000)
# Sex × race in the test set of UCI Adult.
ADULT_GROUPS = (66, 171, 753, 46, 4385, 93, 309, 808, 89, 9561)
MEASURES = {
    "share": (lambda counts, alpha: share_bounds(counts[0], alpha), Limit("at_most", 0.5)),
    "worst_share": (lowest_share_bounds, Limit("at_least", 0.5)),
    "group_ratio": (ratio_bounds, Limit("at_least", 0.8)),
    "group_gap": (gap_bounds, Limit("at_most", 0.1)),
}
# True rates that miss each limit by a hair. The first group has the size under test.
JUST_PAST = {
    "share": (0.501,),
    "worst_share": (0.499, 0.99),
    "group_ratio": (0.799 * 0.6, 0.6),
    "group_gap": (0.499, 0.6),
}


def verdict_rates(
    measure: str,
    sizes: Sequence[int],
    rates: Sequence[float],
    runs: int,
    limit: Limit | None = None,
) -> Counter[str]:
    bounds, usual = MEASURES[measure]
    samples = np.random.default_rng([0, *sizes]).binomial(sizes, rates, (runs, len(sizes)))
    verdicts: Counter[str] = Counter()
    for events, times in zip(*np.unique(samples, axis=0, return_counts=True), strict=True):
        counts = [Count(int(x), n) for x, n in zip(events, sizes, strict=True)]
        verdicts[decide(*bounds(counts, ALPHA), limit or usual)] += times / runs
    return verdicts


def wrong_passes(measure: str, size: int, other: int, runs: int) -> float:
    rates = JUST_PAST[measure]
    return verdict_rates(measure, (size, other)[: len(rates)], rates, runs)["pass"]


def wrong_failures(measure: str, runs: int, limit: Limit | None = None) -> float:
    return verdict_rates(measure, ADULT_GROUPS, [0.2] * len(ADULT_GROUPS), runs, limit)["fail"]
