"""How often a bound on a mean lies on the wrong side of the truth.

python -m benchmarks.mean_bounds [--runs 2000]
"""

import argparse
from collections.abc import Callable

import numpy as np

from certify.bounds.mean import Scored
from certify.bounds.share import Bounds

ALPHA = 0.05
SIZES = (20, 100, 1000, 5000)

Sampler = Callable[[np.random.Generator, int], Bounds]


def _skewed(random: np.random.Generator, n: int) -> Bounds:
    return Scored.of(random.beta(0.2, 3.8, n), 0, 1).bounds(ALPHA)


def _paired(random: np.random.Generator, n: int) -> Bounds:
    return Scored.of(random.choice([-1.0, 0, 1], n, p=[0.05, 0.85, 0.1]), -1, 1).bounds(ALPHA)


CASES: dict[str, tuple[Sampler, float]] = {
    "`mean` of skewed errors": (_skewed, 0.05),
    "`mean` of paired differences": (_paired, 0.05),
}


def misses(case: str, size: int, runs: int) -> float:
    """The share of samples on the worse of the two sides."""
    (sample, truth), random = CASES[case], np.random.default_rng([0, size])
    lower, upper = np.array([sample(random, size) for _ in range(runs)]).T
    return float(max((lower > truth).mean(), (upper < truth).mean()))


def main() -> None:
    parser = argparse.ArgumentParser(description="Simulate bounds on means.")
    parser.add_argument("--runs", type=int, default=2000)
    runs = parser.parse_args().runs
    print("| Statistic |", " | ".join(f"{size:,}" for size in SIZES), "|")
    print("|---" * (len(SIZES) + 1) + "|")
    for case in CASES:
        print(f"| {case} |", " | ".join(f"{misses(case, n, runs):.2%}" for n in SIZES), "|")


if __name__ == "__main__":
    main()
