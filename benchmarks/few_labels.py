"""How many labels the certifying mode needs on Adult, and how often it passes wrongly.

python -m benchmarks.few_labels [../shared/data] [--runs 2000]

Adult's test set stands for the population, so its error rate is known. Each run draws a fresh pool.
"""

import argparse
from pathlib import Path
from typing import NamedTuple

import numpy as np

from certify.bounds.arrays import Floats
from certify.bounds.few_labels import FewLabels, inclusion_probabilities, lowest_probability
from certify.bounds.verdicts import Verdict
from examples.adult import read_adult, train

ALPHA = 0.05
RATE = 0.2
ROOM = 0.025
HAIR = 0.001
POOL = 50_000
SMALL_POOL = 500


class Settlement(NamedTuple):
    verdict: Verdict
    labels: int
    """The rows that were judged until the judging stopped."""


def adult(folder: Path) -> tuple[Floats, Floats]:
    """Each test row's error, and the chance of one that the model's own confidence implies."""
    model = train(read_adult(folder / "adult/train.csv.gz"))
    test = read_adult(folder / "adult/test.csv.gz")
    inputs = test.drop(columns="income")
    errors = (model.predict(inputs) != test["income"]).to_numpy(dtype=float)
    return errors, 1 - model.predict_proba(inputs).max(axis=1)


def auditors(errors: Floats, doubt: Floats) -> dict[str, Floats | None]:
    """None judges every row."""
    return {
        "The model's own doubt": doubt,
        "Random risks": np.random.default_rng(0).random(len(errors)),
        "No risk anywhere": np.zeros(len(errors)),
        "Risk 0 on every error, 0.5 elsewhere": (1 - errors) / 2,
        "None: every row is judged": None,
    }


def simulate(
    errors: Floats, risks: Floats | None, limit: float, runs: int, pool: int = POOL
) -> list[Settlement]:
    """Judging stops at the first proof, so a later one cannot undo a wrong pass."""
    results = []
    for run in range(runs):
        random = np.random.default_rng([run, pool])
        rows = random.integers(len(errors), size=pool)
        if risks is None:
            held, probabilities, floor = np.zeros(pool), np.ones(pool), 1.0
        else:
            held, floor = risks[rows], lowest_probability(RATE)
            probabilities = inclusion_probabilities(held, RATE)
        asked = random.random(pool) < probabilities
        sample = FewLabels(held, probabilities, asked, errors[rows], floor=floor)
        passed, failed = sample.proofs(limit, ALPHA)
        stop = min(passed or pool, failed or pool)
        verdict = "pass" if stop == passed else "fail" if stop == failed else "inconclusive"
        results.append(Settlement(verdict, int(asked[:stop].sum())))
    return results


def passes(results: list[Settlement]) -> float:
    return float(np.mean([result.verdict == "pass" for result in results]))


def mean_labels(results: list[Settlement]) -> float:
    """A run that never settles counts with all its labels."""
    return float(np.mean([result.labels for result in results]))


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
