"""Simulates comparisons of models whose errors are independent."""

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


def plain_thompson(success, arms, rows, burn_in, seed):
    """Figure 1 of the paper, one row and one call at a time."""
    alphas, betas, chooser, drawn = [1] * arms, [1] * arms, np.random.default_rng([seed, 0]), []
    for index in range(1, rows + 1):
        arm = int(np.argmax([chooser.beta(a, b) for a, b in zip(alphas, betas, strict=True)]))
        drawn.append(arm)
        (alphas if success(arm, index - 1) else betas)[arm] += 1
        mc = np.random.default_rng([seed, 1, index]).beta(alphas, betas, (100, arms))
        winner = int(np.argmax([np.mean(mc.argmax(axis=1) == each) for each in range(arms)]))
        remaining = (mc.max(axis=1) - mc[:, winner]) / mc[:, winner]
        estimate = alphas[winner] / (alphas[winner] + betas[winner])
        if index > burn_in and np.percentile(remaining, 95) < 0.01 * estimate:
            return winner, drawn
    return None, drawn
