"""A winner must not rest on rows in doubt, nor on rows that only some candidates are asked about.

Both methods of comparison pass over a row that has no true outcome or no unit. If any turned up,
the winner is tested again from the first row, with each counted in the way that is worst for it.
That is elimination's own test, at the same level, so its guarantee holds whatever those rows hide.
"""

from collections.abc import Iterator

import numpy as np

from certify.evidence.comparator import Arena
from certify.stats.arms import Race
from certify.stats.betting import anytime_share_bounds, log_mean
from certify.stats.elimination import BETS


def _batches(rows: int) -> Iterator[range]:
    start = 0
    while start < rows:
        stop = min(rows, start + max(16, start // 10))
        yield range(start, stop)
        start = stop


def confirm(arena: Arena, race: Race, rows: int, epsilon: float, alpha: float) -> float:
    """Withdraw the winner unless it is proved. Returns its weakest proof, as a share of enough."""
    winner, arms = race.winner, len(race.draws)
    assert winner is not None
    needed = np.log((arms - 1) / alpha)
    capital = {rival: np.zeros(len(BETS)) for rival in range(arms) if rival != winner}
    for places in _batches(rows):
        for rival in list(capital):
            gains = arena.worst_differences(winner, rival, places) + epsilon
            capital[rival] += np.log1p(np.outer(gains, BETS)).sum(axis=0)
            if log_mean(capital[rival]) >= needed:
                del capital[rival]
        race.rows = max(race.rows, places.stop)
        if not capital:
            return 1.0
    race.winner = None
    return max(0.0, min(float(log_mean(held)) for held in capital.values()) / needed)


def race_separately(arena: Arena, race: Race, rows: int, epsilon: float, alpha: float) -> float:
    """Where each candidate is asked about other rows, as for precision, no row can be paired.

    One then wins when its lower bound is within ε of every other's upper bound, each at α/K.
    """
    arms, race.winner = range(len(race.draws)), None
    for places in _batches(rows):
        lower, upper = [], []
        for arm in arms:
            arena.reach(arm, places)
            count = arena.count(arm, places.stop, unanswered_fail=True)
            lower.append(anytime_share_bounds(*count.least, alpha / len(arms)).lower)
            upper.append(anytime_share_bounds(*count.most, alpha / len(arms)).upper)
        leader, race.rows = int(np.argmax(lower)), max(race.rows, places.stop)
        if lower[leader] + epsilon >= max(np.delete(upper, leader)):
            race.winner = leader
            return 1.0
    return 0.0
