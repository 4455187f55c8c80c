"""The two methods of comparison: paired elimination, and Thompson sampling.

In elimination, arm w wins only when, against every other arm, a betting test on the paired
differences has rejected "w is more than ε worse". A wrong winner needs a wrong rejection against
the best arm, and there are K − 1 of those, so each test gets α/(K − 1). No arm is dropped for good,
since a chain of ε-steps could add up. One is only paused while the leader holds that proof against
it.

With weights, each gain is multiplied by its row's share of the largest weight. The gains then
average at most 0 wherever the weighted figure is more than ε worse, so the guarantee is the same.

Thompson sampling's stopping rule has no guarantee: of close models it often names the wrong one.
"""

import math
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, field

import numpy as np

from certify.bounds.arrays import Floats, Ints
from certify.bounds.mean import log_mean

Pull = Callable[[int, int, int], Floats]
"""Scores an arm on the shuffled rows from `start` up to `stop`: 1 for a success and 0 for a
failure, or NaN for a row that the spec asks no arm about. In elimination, a row may stand for a
whole unit, with its share of successes."""
Weigh = Callable[[int, int], Floats]
"""Gives the weights, from 0 to 1, of shuffled rows that have been scored."""
Pick = Callable[[int, Ints], Floats]
"""The same, for the shuffled rows at these places, which ascend."""

BETS = 0.025 * 2.0 ** np.arange(6)

_FIRST_ROWS = 32
_MAX_AHEAD = 1024
_AHEAD_OF_A_STOP = 256
_OFTEN = 0.25


@dataclass
class BanditResult:
    """The draws, the successes and the winner of one run of a bandit."""

    draws: Ints
    successes: Ints
    winner: int | None = None
    rows: int = 0
    """How many rows were gone through."""
    history: list[tuple[int, list[int], float]] = field(default_factory=list)
    """Now and then: the rows so far, each arm's draws, and the figure that decides when to stop."""

    def record(self, figure: float) -> None:
        """Add the current state to the history."""
        self.history.append((self.rows, self.draws.tolist(), float(figure)))


def eliminate(
    pull: Pull, arms: int, rows: int, *, epsilon: float, alpha: float, weigh: Weigh | None = None
) -> BanditResult:
    """Run paired elimination until an arm wins or the rows run out.

    The history's figure is the leader's weakest proof, as a share of what is needed.
    """
    result = BanditResult(np.zeros(arms, dtype=np.int64), np.zeros(arms, dtype=np.int64))
    needed = np.log((arms - 1) / alpha)
    capital = np.zeros((arms, arms, len(BETS)))
    peak = np.where(np.eye(arms, dtype=bool), np.inf, 0.0)
    leader, (successes, earned, weighed) = 0, np.zeros((3, arms))
    while result.rows < rows and result.winner is None:
        active = np.flatnonzero((peak[leader] < needed) | (np.arange(arms) == leader))
        start, stop = (
            result.rows,
            min(rows, result.rows + int(np.clip(result.rows // 10, 16, 1024))),
        )
        outcomes = np.array([pull(int(arm), start, stop) for arm in active])
        asked = ~np.isnan(outcomes).any(axis=0)
        outcomes = outcomes[:, asked]
        weights = (weigh(start, stop) if weigh else np.ones(stop - start))[asked]
        successes[active] += outcomes.sum(axis=1)
        earned[active] += outcomes @ weights
        weighed[active] += weights.sum()
        result.rows, result.successes = stop, successes.round().astype(np.int64)
        result.draws[active] += outcomes.shape[1]

        gains = (outcomes[:, None] - outcomes[None, :] + epsilon) * weights
        pairs = np.ix_(active, active)
        capital[pairs] += np.log1p(gains[..., None] * BETS).sum(axis=2)
        peak = np.maximum(peak, log_mean(capital))

        rates = earned / np.where(weighed > 0, weighed, 1)
        proven = (peak >= needed).all(axis=1)
        leader = int(np.argmax(rates + 2 * proven))
        result.record(min(1.0, peak[leader].min() / needed))
        if proven[leader]:
            result.winner = leader
    return result


@dataclass(frozen=True)
class Rule:
    """The settings of Thompson sampling and its stopping rule. The defaults are the paper's."""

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
    """Scores the rows on which an arm will probably be drawn, so that its model gets batches.

    It finds them by simulating the coming draws on a copy of the generator, with a guess for each
    outcome that is not known yet. The algorithm itself sees an outcome only when it draws that arm
    for that row, so a wrong guess costs a further call and changes no draw.
    """

    def __init__(self, pick: Pick, arms: int, rows: int, burn_in: int) -> None:
        self._pick, self._rows, self._burn_in = pick, rows, burn_in
        self._known: list[dict[int, float]] = [{} for _ in range(arms)]

    def outcome(
        self, arm: int, row: int, wins: Floats, losses: Floats, choices: np.random.Generator
    ) -> float:
        known = self._known[arm]
        if row not in known:
            ahead = range(row + 1, self._horizon(row))
            drawn = self._simulate(arm, ahead, wins.copy(), losses.copy(), deepcopy(choices))
            # The guesses for an arm that is drawn often are too many to be right.
            likely = ahead if len(drawn) >= _OFTEN * len(ahead) or row < _FIRST_ROWS else drawn
            places = [row, *(place for place in likely if place not in known)]
            known.update(zip(places, self._pick(arm, np.array(places)).tolist(), strict=True))
        return known.pop(row)

    def _horizon(self, row: int) -> int:
        """Return the row to score ahead to: further as the posteriors settle, less near a stop."""
        if row < _FIRST_ROWS:
            return min(self._rows, _FIRST_ROWS)
        may_stop = self._burn_in + 1 if row <= self._burn_in else row + min(row, _AHEAD_OF_A_STOP)
        return min(self._rows, may_stop, 4 * row, row + _MAX_AHEAD)

    def _simulate(
        self, arm: int, ahead: range, wins: Floats, losses: Floats, choices: np.random.Generator
    ) -> list[int]:
        """Return the rows ahead on which `arm`, which was just drawn, would be drawn again."""
        guesses, drawn = (wins > losses).astype(float).tolist(), []
        _count(arm, guesses[arm], wins, losses)
        for row in ahead:
            chosen = _choose(wins, losses, choices)
            _count(chosen, self._known[chosen].get(row, guesses[chosen]), wins, losses)
            if chosen == arm:
                drawn.append(row)
        return drawn


def _choose(wins: Floats, losses: Floats, choices: np.random.Generator) -> int:
    """Draw an arm. One call with the arrays would draw the same, but its checks are slow."""
    draws = list(map(choices.beta, wins.tolist(), losses.tolist()))
    return draws.index(max(draws))


def _count(arm: int, outcome: float, wins: Floats, losses: Floats) -> None:
    if not math.isnan(outcome):
        wins[arm] += outcome
        losses[arm] += 1 - outcome


def value_remaining(
    wins: Floats, losses: Floats, rule: Rule, random: np.random.Generator
) -> tuple[int, float]:
    """Return the likeliest winner, and the value remaining as a share of its estimated rate."""
    samples = random.beta(wins, losses, (rule.samples, len(wins)))
    leader = int(np.bincount(samples.argmax(axis=1)).argmax())
    regret = (samples.max(axis=1) - samples[:, leader]) / samples[:, leader]
    estimate = wins[leader] / (wins[leader] + losses[leader])
    return leader, float(np.percentile(regret, rule.percentile) / estimate)


def thompson(pick: Pick, arms: int, rows: int, rule: Rule, seed: int) -> BanditResult:
    """Run Thompson sampling until its stopping rule holds or the rows run out.

    The history's figure is the value remaining.

    Each row's Monte Carlo step has its own generator, so that skipping it during the burn-in, where
    nothing depends on it, changes no draw.
    """
    result = BanditResult(np.zeros(arms, dtype=np.int64), np.zeros(arms, dtype=np.int64))
    wins, losses = (np.full(arms, float(count)) for count in rule.prior)
    choices, outcomes = np.random.default_rng([seed, 0]), _Lookahead(pick, arms, rows, rule.burn_in)
    while result.rows < rows and result.winner is None:
        arm = _choose(wins, losses, choices)
        outcome = outcomes.outcome(arm, result.rows, wins, losses, choices)
        result.rows += 1
        _count(arm, outcome, wins, losses)
        if not math.isnan(outcome):
            result.draws[arm] += 1
            result.successes[arm] += int(outcome)
        may_stop = result.draws.sum() > rule.burn_in
        noted = result.rows % max(1, result.rows // 50) == 0 or result.rows == rows
        if may_stop or noted:
            random = np.random.default_rng([seed, 1, result.rows])
            leader, remaining = value_remaining(wins, losses, rule, random)
            if may_stop and remaining < rule.remaining:
                result.winner = leader
            if noted or result.winner is not None:
                result.record(remaining)
    return result
