"""Thompson sampling with value remaining, as in Figure 1 of the bandit paper.

Its stopping rule is no guarantee: between close models it often names the wrong one.
"""

from collections import deque
from dataclasses import dataclass

import numpy as np

from certify.stats.arms import Pull, Race
from certify.stats.arrays import Floats


@dataclass(frozen=True)
class Rule:
    """The defaults are the paper's."""

    burn_in: int = 1400
    """No stop until more draws than this have been made."""
    samples: int = 100
    """Monte Carlo draws from each posterior."""
    percentile: float = 95.0
    """Which percentile of the value remaining is judged."""
    remaining: float = 0.01
    """It must be under this share of the winner's estimated rate."""
    prior: tuple[float, float] = (1.0, 1.0)
    """Each arm's Beta distribution at the start."""


class _Lookahead:
    """Scores rows ahead for an arm that is drawn often, so that its model is called in batches.

    The algorithm sees an outcome only when it draws that arm for that row.
    """

    def __init__(self, pull: Pull, arms: int, rows: int) -> None:
        self._pull, self._rows = pull, rows
        self._blocks = [(0, np.zeros(0))] * arms
        self._recent: deque[int] = deque(maxlen=32)

    def outcome(self, arm: int, row: int) -> float:
        self._recent.append(arm)
        start, block = self._blocks[arm]
        if row >= start + len(block):
            share = self._recent.count(arm) / 32
            size = max(1, min(int(256 * share**2), row))
            start, block = self._blocks[arm] = (
                row,
                self._pull(arm, row, min(row + size, self._rows)),
            )
        return float(block[row - start])


def value_remaining(
    wins: Floats, losses: Floats, rule: Rule, random: np.random.Generator
) -> tuple[int, float]:
    """The likeliest winner, and the value remaining as a share of its estimated rate."""
    samples = random.beta(wins, losses, (rule.samples, len(wins)))
    leader = int(np.bincount(samples.argmax(axis=1)).argmax())
    regret = (samples.max(axis=1) - samples[:, leader]) / samples[:, leader]
    estimate = wins[leader] / (wins[leader] + losses[leader])
    return leader, float(np.percentile(regret, rule.percentile) / estimate)


def thompson(pull: Pull, arms: int, rows: int, rule: Rule, seed: int) -> Race:
    """The history's figure is the value remaining.

    Each row's Monte Carlo step has its own generator, so that skipping it during the burn-in, where
    nothing depends on it, changes no draw.
    """
    race = Race(np.zeros(arms, dtype=np.int64), np.zeros(arms, dtype=np.int64))
    wins, losses = (np.full(arms, float(count)) for count in rule.prior)
    choices, outcomes = np.random.default_rng([seed, 0]), _Lookahead(pull, arms, rows)
    while race.rows < rows and race.winner is None:
        arm = int(choices.beta(wins, losses).argmax())
        outcome = outcomes.outcome(arm, race.rows)
        race.rows += 1
        if not np.isnan(outcome):
            wins[arm] += outcome
            losses[arm] += 1 - outcome
            race.draws[arm] += 1
            race.successes[arm] += int(outcome)
        may_stop = race.draws.sum() > rule.burn_in
        noted = race.rows % max(1, race.rows // 50) == 0 or race.rows == rows
        if may_stop or noted:
            random = np.random.default_rng([seed, 1, race.rows])
            leader, remaining = value_remaining(wins, losses, rule, random)
            if may_stop and remaining < rule.remaining:
                race.winner = leader
            if noted or race.winner is not None:
                race.note(remaining)
    return race
