"""Paired elimination: a winner that is, with a stated confidence, at most ε worse than the best.

Arm w wins only when, against every other arm, a betting test on the paired differences has
rejected "w is more than ε worse". A wrong winner needs a wrong rejection against the best arm, and
there are K − 1 of those, so each test gets α/(K − 1). No arm is dropped for good, since a chain of
ε-steps could add up. One is only paused while the leader holds that proof against it.
"""

import numpy as np

from certify.stats.arms import Pull, Race
from certify.stats.betting import log_mean

BETS = 0.025 * 2.0 ** np.arange(6)


def eliminate(pull: Pull, arms: int, rows: int, *, epsilon: float, alpha: float) -> Race:
    """The history's figure is the leader's weakest proof, as a share of what is needed."""
    race = Race(np.zeros(arms, dtype=np.int64), np.zeros(arms, dtype=np.int64))
    needed = np.log((arms - 1) / alpha)
    capital = np.zeros((arms, arms, len(BETS)))
    peak = np.where(np.eye(arms, dtype=bool), np.inf, 0.0)
    leader = 0
    while race.rows < rows and race.winner is None:
        active = np.flatnonzero((peak[leader] < needed) | (np.arange(arms) == leader))
        start, stop = race.rows, min(rows, race.rows + int(np.clip(race.rows // 10, 16, 1024)))
        outcomes = np.array([pull(int(arm), start, stop) for arm in active])
        outcomes = outcomes[:, ~np.isnan(outcomes).any(axis=0)]
        race.rows = stop
        race.draws[active] += outcomes.shape[1]
        race.successes[active] += outcomes.sum(axis=1).astype(np.int64)

        gains = outcomes[:, None] - outcomes[None, :] + epsilon
        pairs = np.ix_(active, active)
        capital[pairs] += np.log1p(gains[..., None] * BETS).sum(axis=2)
        peak = np.maximum(peak, log_mean(capital))

        rates = race.successes / np.maximum(race.draws, 1)
        proven = (peak >= needed).all(axis=1)
        leader = int(np.argmax(rates + 2 * proven))
        race.note(min(1.0, peak[leader].min() / needed))
        if proven[leader]:
            race.winner = leader
    return race
