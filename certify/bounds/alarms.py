"""A test that may be looked at after every row, and that banks no credit from a long good past.

A capital of 1 is paid in little by little: row t adds T/((T+t−1)(T+t)), and T/(T+t) is still to
come. What is paid in goes to the streams that exist then, and each bets on its own gains. While no
stream gains on average, the whole is a supermartingale, so it ever reaches 1/α with a probability
of at most α. New capital keeps arriving, so a change is caught quickly however late it comes.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from certify.bounds.arrays import Floats, Ints, Mask

HORIZON = 10_000

_MAX_CAPITAL = 1e9  # Giving capital away is always valid, and this keeps it finite.
_MAX_UNUSED = 100


class Stream(NamedTuple):
    """Gains of at least −`max_loss`, at rising positions among the rows that are fed."""

    positions: Ints
    gains: Floats
    max_loss: float
    inflation: float = 1.0
    """With so many times the variance of independent gains, they show that many times less."""


def bets_for(max_loss: float) -> Floats:
    """Return 0.1, 0.2, …, 3.2 where they are safe, and larger bets against very strict limits."""
    bets = 0.1 * 2.0 ** np.arange(11)
    return bets[np.where(bets < 4, bets * max_loss < 0.999, bets * max_loss <= 0.5)]


def _to_come(rows: Ints) -> Floats:
    return np.asarray(HORIZON / (HORIZON + rows))


@dataclass
class Bank:
    rows: int = 0
    capital: dict[str, list[float]] = field(default_factory=dict)
    """For each stream, what each of its bets holds."""

    @property
    def total(self) -> float:
        return sum(map(sum, self.capital.values())) + HORIZON / (HORIZON + self.rows)

    def feed(self, rows: int, streams: Mapping[str, Stream]) -> Floats:
        """Bet on these rows, and return the total capital after each."""
        changes, before = np.zeros(rows), self.total
        for name, (positions, gains, max_loss, inflation) in streams.items():
            bets = bets_for(max_loss)
            held = np.array(self.capital.get(name, np.zeros(len(bets))))
            times = self.rows + np.concatenate([[0], positions + 1, [rows]]).astype(np.int64)
            paid = -np.diff(_to_come(times)) / len(streams) / len(bets)
            # A ← (A + paid)(1 + λ·gain), solved for all rows at once and in logarithms.
            growth = np.cumsum(np.log1p(np.outer(np.append(0, gains), bets)), axis=0) / inflation
            with np.errstate(divide="ignore"):
                stakes = np.vstack([np.log(held), np.log(paid[:-1, None]) - growth[:-1]])
            path = np.exp(
                np.minimum(np.logaddexp.accumulate(stakes) + growth, np.log(_MAX_CAPITAL))
            )
            changes[positions] += np.diff(path.sum(axis=1)) - paid[:-1] * len(bets)
            self.capital[name] = (path[-1] + paid[-1]).tolist()
        self.rows += rows if streams else 0
        return before + np.cumsum(changes)


class Unused(NamedTuple):
    """Rows of one of two groups that have not been paired yet, the latest last."""

    first: bool = True
    values: Sequence[float] = ()


def pair_up(is_first: Mask, values: Floats, unused: Unused) -> tuple[Ints, Floats, Unused]:
    """Pair each row with the latest unused one of the other group.

    Returns the positions at which pairs are completed, their two values with the first group's
    first, and what stays unused. The pairing looks at the groups alone, never at the values.
    """
    kept = len(unused.values)
    is_first = np.concatenate([np.full(kept, unused.first), is_first])
    values = np.concatenate([unused.values, values])
    # As with brackets, a row closes the last one that crossed the same level of the running count.
    steps = np.where(is_first, 1, -1)
    height = np.cumsum(steps)
    order = np.argsort(np.minimum(height, height - steps), kind="stable")
    closes = np.abs(height) < np.abs(height - steps)
    partner = np.zeros(len(steps), dtype=np.int64)
    partner[order[1:]] = order[:-1]
    later = np.flatnonzero(closes)
    pairs = np.column_stack([values[later], values[partner[later]]])
    pairs = np.where(is_first[later, None], pairs, pairs[:, ::-1])
    left = np.delete(values, np.concatenate([later, partner[later]]))
    return later - kept, pairs, Unused(bool(steps.sum() > 0), left[-_MAX_UNUSED:].tolist())
