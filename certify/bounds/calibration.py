"""The gap between outcomes and their probabilities, in every band of some fixed bins.

Given the probabilities, a band's events are a sum of independent trials. Clopper-Pearson bounds
hold for their average probability, but for the case of one event (Mattner and Tasto, 2015).
Rows with weights or units are bounded in `weighted_calibration`.
"""

from abc import ABC, abstractmethod
from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

from certify.bounds.arrays import Floats, Ints, Mask
from certify.bounds.outlooks import Summary
from certify.bounds.share import Count

_EDGES = (0.0, 0.01, *(step / 20 for step in range(1, 20)), 0.99, 1.0)
_MIN_ROWS = 10
"""Fewer rows than this are judged only as part of a wider band."""
_NEGLIGIBLE_GAP = 0.001
"""Without it, one surprise would stand out among probabilities of exactly 0 or 1."""
FEW_UNANSWERED = 0.005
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


class Bands:
    """Every series of neighboring bins that lies on one side of the threshold."""

    def __init__(self, threshold: float | None) -> None:
        self.edges, self.sides = bin_edges(threshold)
        self.all: list[Band] = [
            band for low, high in self.sides for band in combinations(range(low, high + 1), 2)
        ]
        self.starts, self.stops = np.array(self.all).T

    def places(self, probabilities: Floats) -> Ints:
        """Return each probability's bin."""
        return self.edges[1:-1].searchsorted(probabilities, "right")

    def by_bin(self, places: Ints, values: Floats | Mask) -> Floats:
        return np.bincount(places, values, len(self.edges) - 1).astype(float)

    def sums(self, bins: Floats) -> Floats:
        """Return each band's sum of its bins' values."""
        passed = np.append(0, np.cumsum(bins))
        return np.asarray(passed[self.stops] - passed[self.starts])


class Excess(NamedTuple):
    """Bounds on each band's excess of events, and in a second row on its excess of misses."""

    most: Floats
    """From above."""
    least: Floats
    """From below, at the strict level."""
    suspected: Floats
    """The same, where the rows in doubt raise it."""


class Outcomes(ABC):
    """What a sample shows of each band."""

    bands: Bands
    scored: Floats
    rows: Floats
    """The rows that are known to lie in each band."""
    many_unanswered: int
    """The rows without a probability, unless they are too few to be a band by themselves."""
    bin_sizes: Floats
    """How much of the sample lies in each bin, in rows of the average weight."""
    unplaced_size: float
    """How much more could lie in any."""

    @property
    @abstractmethod
    def estimates(self) -> Floats:
        """Each band's mean outcome minus its mean probability."""

    @abstractmethod
    def excess(self, alpha: float, strict: float) -> Excess:
        """Return the bounds, with the rows in doubt counted in the worst way."""

    @abstractmethod
    def stated(self, at: int) -> float:
        """Return the mean probability of one band's scored rows."""

    @abstractmethod
    def summary(self, at: int) -> Summary:
        """Return one band's share of events, which is `stated` plus its gap."""


class Bins(NamedTuple):
    """Counts and sums for each bin, or for each band."""

    events: Floats
    misses: Floats
    stated: Floats
    """The sum of those rows' probabilities."""
    unlabelled: Floats
    unlabelled_stated: Floats

    @property
    def rows(self) -> Floats:
        return self.events + self.misses + self.unlabelled


class CountedOutcomes(Outcomes):
    """Those of a plain sample, beside `unanswered` rows that have no probability."""

    def __init__(self, bands: Bands, bins: Bins, unanswered: int = 0) -> None:
        self.bands, self._unanswered = bands, unanswered
        self._sums = own = Bins(*map(bands.sums, bins))
        self.scored, self.rows = own.events + own.misses, own.rows
        self.bin_sizes, self.unplaced_size = bins.rows, unanswered
        self.many_unanswered = unanswered if unanswered > FEW_UNANSWERED * bins.rows.sum() else 0

    @property
    def estimates(self) -> Floats:
        return np.asarray((self._sums.events - self._sums.stated) / np.maximum(self.scored, 1))

    def excess(self, alpha: float, strict: float) -> Excess:
        return Excess(
            self._bounds(self._unanswered, alpha, from_above=True, raised=True),
            self._bounds(self._unanswered, strict, from_above=False, raised=False),
            self._bounds(self.many_unanswered, strict, from_above=False, raised=True),
        )

    def _bounds(self, strays: int, alpha: float, *, from_above: bool, raised: bool) -> Floats:
        own, edges = self._sums, self.bands.edges
        low, high = edges[self.bands.starts], edges[self.bands.stops]
        rows, stated, found = own.rows + strays, own.stated + own.unlabelled_stated, []
        for count, total, least, most in (
            (own.events, stated, low, high),
            (own.misses, own.rows - stated, 1 - high, 1 - low),
        ):
            seen = count + own.unlabelled + strays if raised else count
            mean = (total + strays * (least if raised else most)) / np.maximum(rows, 1)
            share = (
                1 - _lower(rows - seen, rows, alpha) if from_above else _lower(seen, rows, alpha)
            )
            found.append(share - mean.clip(least, most))
        return np.array(found)

    def stated(self, at: int) -> float:
        return float(self._sums.stated[at] / self.scored[at])

    def summary(self, at: int) -> Summary:
        doubted = int(self._sums.unlabelled[at]) + self._unanswered
        return Summary.of_count(Count(int(self._sums.events[at]), int(self.scored[at]), doubted))


class Gaps:
    """Every band with bounds on outcome minus probability.

    A band decides on a pass if it is a whole side, if it has one of so many `parts` of the sample,
    or if chance does not explain its gap. Rows in doubt only ever add to those bands, and widen
    their bounds.
    """

    def __init__(self, outcomes: Outcomes, parts: int, alpha: float) -> None:
        bands, placed = outcomes.bands, outcomes.rows
        self.edges, self._sides, self.bands = bands.edges, bands.sides, bands.all
        self._starts, self._stops = bands.starts, bands.stops
        self.scored, self.estimates = outcomes.scored, outcomes.estimates
        self._bin_rows, self._least_rows = outcomes.bin_sizes, outcomes.bin_sizes.sum() / parts

        excess = outcomes.excess(alpha, alpha / (2 * len(self.bands)))
        self.upper, self.lower = excess.most * [[1], [-1]]
        self.shown = excess.least.max(axis=0) * (self.scored >= _MIN_ROWS)
        """A lower bound on each band's absolute gap. They hold all at once."""

        is_odd = excess.suspected.max(axis=0) > _NEGLIGIBLE_GAP
        is_odd &= placed + outcomes.many_unanswered >= _MIN_ROWS
        below, above = (placed[self.bands.index(self._sides[end])] for end in (0, -1))
        is_side = (placed == np.where(self._starts < self._sides[0][1], below, above)) & (
            placed > 0
        )
        sizes = bands.sums(outcomes.bin_sizes) + outcomes.unplaced_size
        self.deciding: Mask = is_odd | is_side | (sizes >= self._least_rows * (1 - 1e-12))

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
