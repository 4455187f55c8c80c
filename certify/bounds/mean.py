"""Bounds on the mean of bounded scores: Gaffke's for a fixed sample, and a betting one for a share.

A bet λ on a gain g multiplies a capital of 1 by 1 + λg. If the gains have a mean of at most 0, the
probability that the capital ever reaches 1/α is at most α (Waudby-Smith and Ramdas, arXiv
2010.09686). That holds whenever the sampling stops.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from certify.bounds.arrays import Floats
from certify.bounds.gaffke import Gaffke
from certify.bounds.outlooks import Outlook, Summary, cell_outlook
from certify.bounds.roots import find_root
from certify.bounds.share import Bounds
from certify.bounds.verdicts import Limit
from certify.bounds.weighted import Weighted, pooled

STAKES = 0.9 / 2.0 ** np.arange(8)
_STEPS = 2**14


def log_mean(log_capitals: Floats) -> Floats:
    """Return the log capital of an equal mixture of the bets on the last axis."""
    return np.asarray(np.logaddexp.reduce(log_capitals, axis=-1) - np.log(log_capitals.shape[-1]))


def anytime_share_bounds(events: int, n: int, alpha: float) -> Bounds:
    """Return bounds on a share that hold even if the data decided how many rows were drawn."""
    return Bounds(_lowest_share(events, n, alpha), 1 - _lowest_share(n - events, n, alpha))


def _lowest_share(events: int, n: int, alpha: float) -> float:
    def surplus(share: float) -> float:
        won = events * np.log1p(STAKES * (1 - share) / share) + (n - events) * np.log1p(-STAKES)
        return float(log_mean(won) + np.log(alpha))

    least = 1e-12
    return find_root(surplus, least, events / n) if events and surplus(least) > 0 else 0.0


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
    weighted: Weighted | None = None
    """The same rows one by one on a scale from 0 to 1, if they have weights or units."""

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
            weighted=pooled([self.weighted, other.weighted]),
        )

    def displacing(self, rows: int) -> "Scored":
        weighted = self.weighted and replace(self.weighted, displaced=rows)
        return replace(self, displaced=rows, weighted=weighted)

    @property
    def n(self) -> int:
        return round(float(self.down.sum()))

    @property
    def mean(self) -> float | None:
        if self.weighted:
            return None if self.weighted.mean is None else self._scaled(self.weighted.mean)
        return self.total / self.n if self.n else None

    def _scaled(self, share: float) -> float:
        return self.low + (self.high - self.low) * share

    @property
    def at_top(self) -> int:
        return round(float(self.down[-1]))

    @cached_property
    def distributions(self) -> tuple[Gaffke, Gaffke]:
        """Those of 1 minus the lower bound and of the upper bound, on a scale from 0 to 1."""
        if self.weighted:
            return self.weighted.low, self.weighted.high
        return self._distribution(self.down[::-1]), self._distribution(self.up)

    def _distribution(self, counts: Floats) -> Gaffke:
        places = np.flatnonzero(counts)
        scores, rows = np.append(places / _STEPS, 1.0), np.append(counts[places], self.unknown)
        return Gaffke(scores, np.ones(len(scores)), rows, displaced=self.displaced)

    def bounds(self, alpha: float) -> Bounds:
        low, high = self.distributions
        return Bounds(self._scaled(1 - low.upper(alpha)), self._scaled(high.upper(alpha)))

    @property
    def summary(self) -> Summary:
        if self.weighted:
            return Summary.of_weighted(self.weighted)
        if not self.n:
            return Summary(0.5, 0.0, 1.0, 0.25, self.unknown)
        rows, mean = (
            self.n + self.unknown,
            (self.total / self.n - self.low) / (self.high - self.low),
        )
        mean = min(1.0, max(0.0, mean))
        variance = float(self.down @ (np.linspace(0, 1, _STEPS + 1) - mean) ** 2) / self.n
        least = max(0.0, mean * self.n - self.displaced) / rows
        most = min(1.0, (mean * self.n + self.unknown + self.displaced) / rows)
        return Summary(mean, least, most, variance, rows)

    def outlook(self, rows: int, limit: Limit, alpha: float, parts: int = 1) -> Outlook:
        return cell_outlook(self.summary, rows, limit, alpha, parts, (self.low, self.high))
