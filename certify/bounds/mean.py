"""Bounds on the mean of bounded scores, by betting (Waudby-Smith and Ramdas, arXiv 2010.09686).

A bet λ on a gain g multiplies a capital of 1 by 1 + λg. If the gains have a mean of at most 0, the
probability that the capital ever reaches 1/α is at most α.

The bets are constant, and their capitals are mixed equally. So the order of the rows does not
matter, and the rows need not be alike: the bounds are then on the average of their means.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import brentq

from certify.bounds.arrays import Floats
from certify.bounds.sample_size import Outlook, normal_outlook
from certify.bounds.share import Bounds
from certify.bounds.verdicts import Limit

_STAKES = 0.9 / 2.0 ** np.arange(8)
_STEPS = 2**14
_SPREADS = 0.5 / 2.0 ** np.arange(6)
"""Each bet is the best for scores with one of these standard deviations, as shares of the range."""
_MAX_STAKE = 0.9


def log_mean(log_capitals: Floats) -> Floats:
    """Return the log capital of an equal mixture of the bets on the last axis."""
    return np.asarray(np.logaddexp.reduce(log_capitals, axis=-1) - np.log(log_capitals.shape[-1]))


def anytime_share_bounds(events: int, n: int, alpha: float) -> Bounds:
    """Return bounds on a share that hold even if the data decided how many rows were drawn."""
    return Bounds(_lowest_share(events, n, alpha), 1 - _lowest_share(n - events, n, alpha))


def _lowest_share(events: int, n: int, alpha: float) -> float:
    def surplus(share: float) -> float:
        won = events * np.log1p(_STAKES * (1 - share) / share) + (n - events) * np.log1p(-_STAKES)
        return float(log_mean(won) + np.log(alpha))

    least = 1e-12
    return float(brentq(surplus, least, events / n)) if events and surplus(least) > 0 else 0.0


@dataclass(frozen=True)
class Scored:
    """Scores from `low` to `high`, beside `unknown` further rows that could lie anywhere there.

    They are counted on a fine grid, rounded against each bound, so the size stays fixed.
    """

    low: float
    high: float
    down: Floats
    up: Floats
    total: float
    unknown: int
    displaced: int = 0
    """Further such rows, which could each stand in place of a scored one."""

    @classmethod
    def of(
        cls, scores: Floats, low: float, high: float, unknown: int = 0, rows: Floats | None = None
    ) -> "Scored":
        """Count the scores on the grid. `rows` says how many rows have each, if not one."""
        rows = np.ones(len(scores)) if rows is None else rows
        if not ((scores >= low) & (scores <= high)).all():
            raise ValueError(f"a score lies outside the range of {low:g} to {high:g}")
        places = (scores - low) / (high - low) * _STEPS
        down, up = (
            np.bincount(way(places).astype(int), rows, _STEPS + 1).astype(float)
            for way in (np.floor, np.ceil)
        )
        return cls(low, high, down, up, float(scores @ rows), unknown)

    def __add__(self, other: "Scored") -> "Scored":
        return Scored(
            self.low,
            self.high,
            self.down + other.down,
            self.up + other.up,
            self.total + other.total,
            self.unknown + other.unknown,
        )

    def displacing(self, rows: int) -> "Scored":
        return replace(self, displaced=rows)

    @property
    def n(self) -> int:
        return round(float(self.down.sum()))

    @property
    def mean(self) -> float | None:
        return self.total / self.n if self.n else None

    @property
    def at_top(self) -> int:
        return round(float(self.down[-1]))

    def bounds(self, alpha: float) -> Bounds:
        width, unknown = self.high - self.low, self.unknown + self.displaced
        down, up = (_without_highest(way, self.displaced) for way in (self.down, self.up[::-1]))
        return Bounds(
            self.low + width * _lower(down, unknown, alpha),
            self.high - width * _lower(up, unknown, alpha),
        )

    def outlook(self, rows: int, limit: Limit, alpha: float) -> Outlook | None:
        if self.mean is None or self.displaced:
            return None
        grid = np.linspace(self.low, self.high, _STEPS + 1)
        spread = math.sqrt(self.down @ (grid - self.mean) ** 2 / self.n)
        total = self.n + self.unknown
        least, most = ((self.total + self.unknown * end) / total for end in (self.low, self.high))
        # The mixture pays for the bets that miss, and no bet may stake more than the capital.
        cost = math.log(len(_SPREADS) / 1.5 / alpha)
        reach = math.sqrt(2 * cost) * spread, cost * (self.high - self.low) / 2
        return normal_outlook(Bounds(least, most), limit, spread, reach, total / rows)


def _without_highest(counts: Floats, rows: int) -> Floats:
    return np.diff(np.minimum(np.cumsum(counts), max(0, counts.sum() - rows)), prepend=0)


def _lower(counts: Floats, unknown: int, alpha: float) -> float:
    """On a scale from 0 to 1, with the unknown rows at 0."""
    places = np.flatnonzero(counts)
    scores, rows = np.append(places / _STEPS, 0.0), np.append(counts[places], unknown)
    if not (total := rows.sum()):
        return 0.0
    bets = math.sqrt(2 * math.log(1 / alpha) / total) / _SPREADS

    def surplus(mean: float) -> float:
        safe = np.minimum(bets, _MAX_STAKE / mean)
        return float(log_mean(np.log1p(safe[:, None] * (scores - mean)) @ rows) + math.log(alpha))

    least, most = 1e-12, float(scores @ rows / total)
    return float(brentq(surplus, least, most)) if most > least and surplus(least) > 0 else 0.0
