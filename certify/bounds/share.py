"""Bounds on a share (Clopper and Pearson, 1934), and on the lowest of several."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

from scipy.special import betainccinv, betaincinv

from certify.bounds.weighted import Weighted


class Count(NamedTuple):
    """`events` among `n` rows, beside rows in doubt.

    Every bound takes the rows in doubt in the way that makes it widest.
    """

    events: int
    n: int
    unknown: int = 0
    """Further rows that could have gone either way."""
    stray_events: int = 0
    """Further events that may or may not belong here, such as those of an unknown group."""
    stray_misses: int = 0
    """Likewise for rows that are no events."""
    displaced: int = 0
    """Further rows that could go either way, and could each stand in place of one of the `n`."""
    weighted: Weighted | None = None
    """The same rows one by one, if they have weights or units. The rate and bounds then use it."""

    @property
    def total(self) -> int:
        return self.n + self.unknown

    @property
    def rate(self) -> float | None:
        if self.weighted:
            return self.weighted.mean
        return self.events / self.n if self.n else None

    @property
    def least(self) -> tuple[int, int]:
        """The events and the rows, where the rows in doubt make the rate lowest."""
        events = max(0, self.events - self.displaced)
        misses = self.n - self.events + self.unknown + self.stray_misses + self.displaced
        return events, events + misses

    @property
    def most(self) -> tuple[int, int]:
        """The same where they make it highest."""
        misses, rows = self.complement().least
        return rows - misses, rows

    def complement(self) -> "Count":
        return self._replace(
            events=self.n - self.events,
            stray_events=self.stray_misses,
            stray_misses=self.stray_events,
            weighted=self.weighted and self.weighted.complement(),
        )


class Bounds(NamedTuple):
    """Two one-sided bounds. Together they are not an interval at the same confidence."""

    lower: float
    upper: float


def share_bounds(count: Count, alpha: float) -> Bounds:
    """Return the two one-sided Clopper-Pearson bounds, with the rows in doubt at their worst."""
    if count.weighted:
        return Bounds(*count.weighted.bounds(alpha))
    (few, among), (many, total) = count.least, count.most
    lower = betaincinv(few, among - few + 1, alpha) if few else 0.0
    upper = betainccinv(many + 1, total - many, alpha) if many < total else 1.0
    return Bounds(float(lower), float(upper))


def lowest_share_bounds(counts: Sequence[Count], alpha: float) -> Bounds:
    """Bound the lowest of several shares.

    A pass needs every part to pass, so only the bound that declares a failure shares α.
    """
    return Bounds(
        min(share_bounds(count, alpha).lower for count in counts),
        min(share_bounds(count, alpha / len(counts)).upper for count in counts),
    )


def fewest_caught(rows: int, checked: int, confidence: float) -> int:
    """Return the fewest bad rows of which a sample holds one, with this confidence."""
    from scipy.stats import hypergeom

    def is_caught(bad: int) -> bool:
        return bool(hypergeom.pmf(0, rows, bad, checked) <= 1 - confidence)

    return bisect_left(range(rows + 1), True, key=is_caught)
