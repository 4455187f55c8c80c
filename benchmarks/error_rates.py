"""How often a verdict is wrong: wrong passes just past a limit, and wrong failures of a fair model.

python -m benchmarks.error_rates [--runs 20000]
"""

import argparse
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


def main() -> None:
    """Some rates lie just under 5%, and telling them from 5% takes more than 2,000 runs."""
    parser = argparse.ArgumentParser(description="Simulate wrong passes and wrong failures.")
    parser.add_argument("--runs", type=int, default=20_000)
    runs = parser.parse_args().runs
    print(f"Wrong passes just past the limit, of {runs:,} runs\n")
    print("| Statistic | Other group |", " | ".join(f"{size:,}" for size in SIZES), "|")
    print("|---" * (len(SIZES) + 2) + "|")
    for measure in MEASURES:
        for other in ("as large", "5,000") if measure.startswith("group") else ("as large",):
            rates = [wrong_passes(measure, n, 5000 if other == "5,000" else n, runs) for n in SIZES]
            name = "none" if measure == "share" else other
            print(f"| `{measure}` | {name} |", " | ".join(f"{rate:.1%}" for rate in rates), "|")
    print(f"\nWrong failures of a fair model on Adult's ten groups, of {runs // 10:,} runs\n")
    for measure, strictest in (("group_ratio", 1.0), ("group_gap", 0.0)):
        usual = MEASURES[measure][1]
        for limit in (usual, Limit(usual.side, strictest)):
            print(
                f"{measure} {limit.side} {limit.value}: "
                f"{wrong_failures(measure, runs // 10, limit):.2%}"
            )


if __name__ == "__main__":
    main()
