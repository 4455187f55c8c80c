"""How often Gaffke's bound lies on the wrong side of the truth, and how wide it is.

python -m benchmarks.mean_bounds [--runs 2000]
"""

import argparse
import math

import numpy as np

from certify.bounds.mean import Scored
from tests.simulations import means

SIZES = (5, 20, 100, 1000, 5000)


def width(rows: int, runs: int) -> float:
    """The upper bound's mean distance from the estimate, in standard errors."""
    random, reaches = np.random.default_rng(rows), []
    for _ in range(runs):
        scores = random.beta(0.5, 4.5, rows)
        reaches.append(Scored.of(scores, 0, 1).bounds(means.ALPHA).upper - scores.mean())
    return float(np.mean(reaches)) / math.sqrt(0.1 * 0.9 / 6 / rows)


def row(title: str, shares: list[float]) -> None:
    print(f"| {title} |", " | ".join(f"{share:.1%}" for share in shares), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description="Simulate bounds on means and weighted groups.")
    parser.add_argument("--runs", type=int, default=2000)
    runs = parser.parse_args().runs
    for rows in (1000, 5000):
        print(f"{rows:,} skewed errors: {width(rows, 50):.2f} standard errors")
    for units in (100, 120):
        print(f"{units} units pass {means.passes_with_units(units, runs):.1%} of the time")
    print("| Scores |", " | ".join(f"{size:,}" for size in SIZES), "|")
    print("|---" * (len(SIZES) + 1) + "|")
    for case in means.MEANS:
        row(case, [means.wrong_bounds(case, size, runs) for size in SIZES])
    for at, case in enumerate(means.PAIRS):
        contrast = ("ratio", "gap")[at % 2]
        shares = [means.wrong_passes(case, contrast, size, runs) for size in SIZES]
        row(f"A {contrast} between groups: {case.lower()}", shares)


if __name__ == "__main__":
    main()
