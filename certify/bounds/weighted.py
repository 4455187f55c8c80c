"""The rows of one cell of a sample that has weights or units, and the bounds on their mean.

The rows of a unit make one observation, whose score is their weighted mean.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from certify.bounds.arrays import Floats, Ints
from certify.bounds.gaffke import Gaffke

_TIE = 1e-12


class WeightedRows(NamedTuple):
    """Scores run from 0 to 1."""

    units: Ints
    weights: Floats
    unit_weights: Floats
    scores: Floats
    """NaN for a row in doubt."""
    least: Floats
    """The score that makes the mean lowest, or NaN if that is the row's absence."""
    most: Floats
    """Likewise for the highest mean."""


class Observations(NamedTuple):
    units: Ints
    scores: Floats
    weights: Floats

    @property
    def mean(self) -> float | None:
        return float(self.scores @ self.weights / self.weights.sum()) if len(self.units) else None

    @property
    def residuals(self) -> Floats:
        """How far each one moves the mean."""
        return np.asarray(self.weights * (self.scores - (self.mean or 0)) / self.weights.sum())


@dataclass(frozen=True, eq=False)
class Weighted:
    """The rows of a cell, in the batches that they came in. Those of two batches add up."""

    parts: tuple[WeightedRows, ...]
    heaviest: float = 1.0
    """The largest weight that a row could have."""
    by_rows: bool = False
    """Whether a unit weighs as much as its rows here, and not its own weight."""
    displaced: int = 0
    """Further rows with no unit. Each could turn the best observation into the worst."""
    bounded: bool = True
    """If false, its bounds are 0 and 1, which take no time to find."""

    def __add__(self, other: "Weighted") -> "Weighted":
        return replace(self, parts=self.parts + other.parts)

    @cached_property
    def rows(self) -> WeightedRows:
        return WeightedRows(*map(np.concatenate, zip(*self.parts, strict=True)))

    def as_strays(self) -> "Weighted":
        """Return the same rows, given that each of them may or may not belong to the cell."""
        rows = self.rows
        strays = rows._replace(
            scores=np.full(len(rows.scores), np.nan),
            least=np.where(rows.least < 1, 0.0, np.nan),
            most=np.where(rows.most > 0, 1.0, np.nan),
        )
        return replace(self, parts=(strays,))

    def without_strays(self) -> "Weighted":
        """Return the rows that count towards both bounds."""
        kept = ~np.isnan(self.rows.least + self.rows.most)
        return replace(self, parts=(WeightedRows._make(own[kept] for own in self.rows),))

    def complement(self) -> "Weighted":
        rows = self.rows
        mirrored = rows._replace(scores=1 - rows.scores, least=1 - rows.most, most=1 - rows.least)
        return replace(self, parts=(mirrored,))

    def _observe(self, scores: Floats) -> Observations:
        rows = self.rows
        kept = np.flatnonzero(~np.isnan(scores) & (rows.weights > 0))
        units, first, index = np.unique(rows.units[kept], return_index=True, return_inverse=True)
        totals = np.bincount(index, rows.weights[kept]).astype(float)
        means = np.bincount(index, (rows.weights * scores)[kept]) / totals
        return Observations(
            units, means, totals if self.by_rows else rows.unit_weights[kept[first]]
        )

    @cached_property
    def observations(self) -> Observations:
        """Those of the scored rows."""
        return self._observe(self.rows.scores)

    @property
    def units(self) -> int | None:
        """How many have a scored row, whatever its weight. None if they are blocks of time."""
        rows = self.rows
        return None if self.by_rows else len(np.unique(rows.units[~np.isnan(rows.scores)]))

    @property
    def mean(self) -> float | None:
        return self.observations.mean

    @property
    def variance(self) -> float:
        """That of the mean."""
        return float((self.observations.residuals**2).sum())

    @property
    def effective(self) -> float:
        """Kish's effective sample size: so many equal observations would be as precise."""
        return kish(self.observations.weights)

    def _distribution(self, scores: Floats) -> Gaffke:
        _, means, weights = self._observe(scores)
        if not self.bounded:
            return Gaffke(np.ones(len(means)), weights, np.ones(len(means)))
        pairs, counts = np.unique(means.clip(0, 1) + 1j * weights, return_counts=True)
        heaviest = float(weights.max(initial=self.heaviest))
        return Gaffke(pairs.real, pairs.imag, counts.astype(float), heaviest, self.displaced)

    @cached_property
    def high(self) -> Gaffke:
        """The distribution of the upper bound."""
        return self._distribution(self.rows.most)

    @cached_property
    def low(self) -> Gaffke:
        """The distribution of 1 minus the lower bound."""
        return self._distribution(1 - self.rows.least)

    @property
    def extremes(self) -> tuple[float, float]:
        """The lowest and the highest mean that the rows in doubt allow."""
        return 1 - _highest_mean(self.low), _highest_mean(self.high)

    def bounds(self, alpha: float) -> tuple[float, float]:
        """Return the two one-sided bounds."""
        return 1 - self.low.upper(alpha), self.high.upper(alpha)


def _highest_mean(side: Gaffke) -> float:
    weights, added = side.weights * side.counts, side.displaced * side.heaviest
    if not (total := float(weights.sum())):
        return 1.0
    return min(1.0, float(side.scores @ weights + added) / total)


def pooled(cells: Iterable[Weighted | None]) -> Weighted | None:
    """Return the rows of these cells together, or None if the sample is a plain one."""
    present = [cell for cell in cells if cell]
    parts = tuple(part for cell in present for part in cell.parts)
    return replace(present[0], parts=parts) if present else None


def opposition(cells: Sequence[Weighted]) -> float:
    """Return how negative the correlation between two cells' means may be, from 0 to 1.

    They are correlated only through the units that they share. Two standard errors are added. A
    unit with a row in doubt may lie further from the mean by the whole range of scores.
    """
    varied = [cell for cell in cells if cell.bounded and cell.variance > 0]
    if len(varied) < 2:
        return 0.0
    entries = []
    for place, cell in enumerate(varied):
        own, rows, scale = cell.observations, cell.rows, np.sqrt(cell.variance)
        at = np.flatnonzero(np.isnan(rows.scores) & (rows.units >= 0))
        unsure, first, index = np.unique(rows.units[at], return_index=True, return_inverse=True)
        weights = (
            np.bincount(index, rows.weights[at]) if cell.by_rows else rows.unit_weights[at[first]]
        )
        units = np.append(own.units, unsure)
        seen = np.append(own.residuals, np.zeros(len(unsure)))
        room = np.append(np.zeros(len(own.units)), weights / own.weights.sum())
        entries.append((np.full(len(units), place), units, seen / scale, room / scale))
    places, units, seen, room = map(np.concatenate, zip(*entries, strict=True))
    distinct, columns = np.unique(units, return_inverse=True)
    if len(distinct) == len(units):  # No two cells share a unit.
        return 0.0
    from scipy.sparse import csr_array, triu

    residuals, reach = (csr_array((own, (places, columns))) for own in (seen, np.abs(seen) + room))
    sizes, squares = abs(residuals), reach.power(2)
    negative = reach @ reach.T - sizes @ sizes.T - residuals @ residuals.T
    worst = triu(2 * (squares @ squares.T).sqrt() + negative, k=1)
    return float(np.clip(worst.data.max(initial=0), 0, 1))


def kish(weights: Floats) -> float:
    """Return how many observations of equal weight are as precise as these."""
    return float(1 / ((weights / weights.sum()) ** 2).sum()) if weights.any() else 0.0


def weighted_median(values: Floats, weights: Floats) -> float:
    """Return the median of values with positive weights. With equal ones it is `numpy.median`.

    So where two values share the middle, it lies halfway between them.
    """
    order = np.argsort(values)
    below = np.cumsum(weights[order] / weights.max())
    middle = below.searchsorted(below[-1] / 2 * np.array([1 - _TIE, 1 + _TIE]))
    return float(values[order[middle]].mean())
