"""How many labels the certifying mode needs on Adult, and how often it passes wrongly.

python -m benchmarks.few_labels [../shared/data] [--runs 2000]

Adult's test set stands for the population, so its error rate is known. Each run draws a fresh pool.
"""

import argparse
from pathlib import Path

from tests.simulations.few_labels import POOL, ROOM, adult, auditors, mean_labels, passes, simulate

HAIR = 0.001
SMALL_POOL = 500


def main() -> None:
    parser = argparse.ArgumentParser(description="Simulate the certifying mode on Adult.")
    parser.add_argument("data", type=Path, nargs="?", default=Path("../shared/data"))
    parser.add_argument("--runs", type=int, default=2000)
    arguments = parser.parse_args()
    if not (arguments.data / "adult").is_dir():
        parser.error(f"{arguments.data} has no folder adult; name the folder of public data sets")
    errors, doubt = adult(arguments.data)
    rate, runs = errors.mean(), arguments.runs
    print(f"Error rate {rate:.4f}, {runs:,} runs for each figure\n")
    print("| Risks | Passes | Mean labels | Wrong passes | Wrong passes, pool of 500 |")
    print("|---|---|---|---|---|")
    for name, risks in auditors(errors, doubt).items():
        good = simulate(errors, risks, rate + ROOM, runs)
        wrong = (passes(simulate(errors, risks, rate - HAIR, runs, n)) for n in (POOL, SMALL_POOL))
        figures = [f"{passes(good):.1%}", f"{mean_labels(good):,.0f}", *(f"{w:.2%}" for w in wrong)]
        print(f"| {name} |", " | ".join(figures), "|", flush=True)


if __name__ == "__main__":
    main()
