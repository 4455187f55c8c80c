"""The gap between outcomes and their probabilities, in every band of some fixed bins.

Given the probabilities, a band's events are a sum of independent trials. Clopper-Pearson bounds
hold for their average probability, but for the case of one event (Mattner and Tasto, 2015).
"""

from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

from certify.bounds.arrays import Floats, Ints, Mask

_EDGES = (0.0, 0.01, *(step / 20 for step in range(1, 20)), 0.99, 1.0)
_MIN_ROWS = 10
"""Fewer rows than this are judged only as part of a wider band."""
_NEGLIGIBLE_GAP = 0.001
"""Without it, one surprise would stand out among probabilities of exactly 0 or 1."""
_FEW_UNANSWERED = 0.005
"""A larger share of rows without a probability could be a narrow band by themselves."""

Band = tuple[int, int]
"""Neighboring bins, from the first up to but not including the second."""


def bin_edges(threshold: float | None) -> tuple[Floats, list[Band]]:
    """Return the edges, and the threshold's two sides. An edge opens the bin above it."""
    if threshold is None or not 1e-9 < threshold < 1 - 1e-9:
        return np.array(_EDGES), [(0, len(_EDGES) - 1)]
    edges = np.sort([threshold, *(edge for edge in _EDGES if abs(edge - threshold) > 1e-9)])
    split = int(edges.searchsorted(threshold))
    return edges, [(0, split), (split, len(edges) - 1)]


class Bins(NamedTuple):
    """Counts and sums for each bin, or for each band."""

    events: Floats
    misses: Floats
    stated: Floats
    """The sum of those rows' probabilities."""
    unlabelled: Floats
    unlabelled_stated: Floats
    unitless: Floats
    """Rows that may or may not count, since they have no unit."""

    @property
    def rows(self) -> Floats:
        return self.events + self.misses + self.unlabelled


class Gaps:
    """Every band that lies on one side of the threshold, with bounds on outcome minus probability.

    A band decides on a pass if it is a whole side, if it has `least_rows`, or if chance does not
    explain its gap. Rows in doubt only ever add to those bands, and widen their bounds.
    """

    def __init__(
        self,
        bins: Bins,
        threshold: float | None,
        least_rows: float,
        *,
        unanswered: int,
        displaced: int,
        alpha: float,
    ) -> None:
        self.edges, self._sides = bin_edges(threshold)
        self.bands: list[Band] = [
            band for low, high in self._sides for band in combinations(range(low, high + 1), 2)
        ]
        self._starts, self._stops = np.array(self.bands).T
        sums = np.cumsum(np.pad(np.array(bins), ((0, 0), (1, 0))), axis=1)
        self.sums = own = Bins(*(sums[:, self._stops] - sums[:, self._starts]))
        self._bin_rows, self._least_rows, self._displaced = bins.rows, least_rows, displaced
        self.scored = own.events + own.misses
        self.estimates = (own.events - own.stated) / np.maximum(self.scored, 1)

        self.upper, self.lower = self._extremes(unanswered, alpha, widest=True) * [[1], [-1]]
        strict = alpha / (2 * len(self.bands))
        surest = self._extremes(unanswered, strict, widest=False)
        self.shown = surest.max(axis=0) * (self.scored >= _MIN_ROWS)
        """A lower bound on each band's absolute gap. They hold all at once."""

        many = unanswered if unanswered > _FEW_UNANSWERED * bins.rows.sum() else 0
        placed = own.rows + own.unitless
        is_odd = self._extremes(many, strict, widest=False, at_worst=True).max(axis=0)
        is_odd = (is_odd > _NEGLIGIBLE_GAP) & (placed + many >= _MIN_ROWS)
        below, above = (placed[self.bands.index(self._sides[end])] for end in (0, -1))
        is_side = (placed == np.where(self._starts < self._sides[0][1], below, above)) & (
            placed > 0
        )
        self.deciding: Mask = is_odd | is_side | (placed + unanswered >= least_rows)

    def _extremes(
        self, unanswered: int, alpha: float, *, widest: bool, at_worst: bool = False
    ) -> Floats:
        """Bound each band's excess of events, and of misses: from above if `widest`, else below.

        The rows in doubt loosen the bound, except that `at_worst` has them raise a lower one.
        """
        own, low, high = self.sums, self.edges[self._starts], self.edges[self._stops]
        strays, stated = own.unitless + unanswered, own.stated + own.unlabelled_stated
        found = []
        for seen, others, total, least, most in (
            (own.events, own.misses, stated, low, high),
            (own.misses, own.events, own.rows - stated, 1 - high, 1 - low),
        ):
            if widest or at_worst:
                gone = np.minimum(others, self._displaced)
                count, total = seen + own.unlabelled + strays, total + strays * least - gone * most
            else:
                gone = np.minimum(seen, self._displaced)
                count, total = seen - gone, total + strays * most - gone * least
            rows = own.rows + strays - gone
            share = 1 - _lower(rows - count, rows, alpha) if widest else _lower(count, rows, alpha)
            found.append(share - (total / np.maximum(rows, 1)).clip(least, most))
        return np.array(found)

    @property
    def reach(self) -> Floats:
        """An upper bound on each band's absolute gap."""
        return np.asarray(np.maximum(self.upper, -self.lower))

    def partition(self) -> Ints:
        """Return bands to show, which cover each row once. The clearest gap gets its own."""
        shown = [band for side in self._sides for band in self._merged(*side)]
        clearest = int(np.lexsort((self._stops - self._starts, -self.shown.round(12)))[0])
        largest = max(abs(self.estimates[self.bands.index(band)]) for band in shown)
        if self.shown[clearest] > _NEGLIGIBLE_GAP and abs(self.estimates[clearest]) > largest:
            start, stop = self.bands[clearest]
            cuts = sorted({start, stop, *(end for side in self._sides for end in side)})
            shown = [
                band
                for part in pairwise(cuts)
                for band in ([part] if part == (start, stop) else self._merged(*part))
            ]
        return np.array([self.bands.index(band) for band in shown])

    def _merged(self, start: int, stop: int) -> list[Band]:
        """Merge bins, from the nearer extreme inward, until each band has its rows."""
        rows, merged = self._bin_rows, []
        bins = [at for at in range(start, stop) if rows[at]]
        own: list[int] = []
        for at in bins[::-1] if start and stop == len(rows) else bins:
            own.append(at)
            if rows[own].sum() >= max(self._least_rows, _MIN_ROWS):
                merged.append(own)
                own = []
        if own:
            merged.append([*(merged.pop() if merged else []), *own])
        return sorted((min(part), max(part) + 1) for part in merged)


def _lower(events: Floats, rows: Floats, alpha: float) -> Floats:
    usual = betaincinv(np.maximum(events, 1), np.maximum(rows - events, 0) + 1, alpha)
    return np.where(events > 1, usual, events * alpha / np.maximum(rows, 1))
