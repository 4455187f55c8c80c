"""Simulates the certifying mode: each run draws a pool, and judges it until a proof."""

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
POOL = 50_000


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
