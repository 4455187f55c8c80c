"""Wrong winners and evaluations of both ways to compare models, with independent errors.

python -m benchmarks.comparing [--runs 2000] [--device cpu]
"""

import argparse

import numpy as np

from certify.comparator.bandit import Rule, eliminate
from certify.comparator.simulation import UNDECIDED, replay_experiments

EPSILON = 0.01
ROWS = 100_000
CASES = {
    ".70 .90 .99": [0.7, 0.9, 0.99],
    ".90 .92 .95": [0.9, 0.92, 0.95],
    ".80 .80 .83": [0.8, 0.8, 0.83],
    ".95 ×4, .97": [0.95] * 4 + [0.97],
    "Ten, .900 to .936": list(0.9 + 0.004 * np.arange(10)),
    "Ten, .900 ×9, .911": [0.9] * 9 + [0.911],
}


def summary(rates, winners, evaluations) -> tuple[float, float]:
    """The share of winners more than ε worse than the best, and the median evaluations."""
    wrong = (winners != UNDECIDED) & (np.array(rates)[winners] < max(rates) - EPSILON)
    return float(wrong.mean()), float(np.median(evaluations))


def by_elimination(rates, runs: int) -> tuple[float, float]:
    random = np.random.default_rng(0)

    def pull(arm, start, stop):
        return (random.random(stop - start) < rates[arm]).astype(float)

    races = [eliminate(pull, len(rates), ROWS, epsilon=EPSILON, alpha=0.05) for _ in range(runs)]
    winners = np.array([UNDECIDED if race.winner is None else race.winner for race in races])
    return summary(rates, winners, [race.draws.sum() for race in races])


def by_thompson(rates, runs: int, burn_in: int, device: str = "cpu") -> tuple[float, float]:
    truth = np.tile(rates, (runs, 1))
    return summary(rates, *replay_experiments(truth, ROWS, Rule(burn_in=burn_in), 0, device))


def main() -> None:
    parser = argparse.ArgumentParser(description="Simulate comparisons of models.")
    parser.add_argument("--runs", type=int, default=2000)
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    print("| True success rates | Elimination | Thompson, burn-in 100 | Thompson, burn-in 1,400 |")
    print("|---|---|---|---|")
    for name, rates in CASES.items():
        runs = arguments.runs if len(rates) < 10 else arguments.runs // 10
        cells = [by_elimination(rates, arguments.runs)]
        cells += [by_thompson(rates, runs, burn_in, arguments.device) for burn_in in (100, 1400)]
        figures = " | ".join(f"{wrong:.1%}; {median:,.0f}" for wrong, median in cells)
        print(f"| {name} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
