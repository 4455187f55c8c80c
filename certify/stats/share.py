"""Bounds on a share (Clopper and Pearson, 1934), and on the lowest of several."""

from collections.abc import Sequence
from typing import NamedTuple

from scipy.special import betainccinv, betaincinv


class Count(NamedTuple):
    """`events` among `n` rows, beside `unknown` further rows that could have gone either way.

    Every bound takes the unknown rows in the way that makes it widest.
    """

    events: int
    n: int
    unknown: int = 0

    @property
    def total(self) -> int:
        return self.n + self.unknown

    @property
    def rate(self) -> float | None:
        return self.events / self.n if self.n else None

    def complement(self) -> "Count":
        return Count(self.n - self.events, self.n, self.unknown)


class Bounds(NamedTuple):
    """Two one-sided bounds. Together they are not an interval at the same confidence."""

    lower: float
    upper: float


def share_bounds(count: Count, alpha: float) -> Bounds:
    least, most, total = count.events, count.events + count.unknown, count.total
    lower = betaincinv(least, total - least + 1, alpha) if least else 0.0
    upper = betainccinv(most + 1, total - most, alpha) if most < total else 1.0
    return Bounds(float(lower), float(upper))


def lowest_share_bounds(counts: Sequence[Count], alpha: float) -> Bounds:
    """A pass needs every part to pass, so only the bound that declares a failure shares α."""
    return Bounds(
        min(share_bounds(count, alpha).lower for count in counts),
        min(share_bounds(count, alpha / len(counts)).upper for count in counts),
    )
