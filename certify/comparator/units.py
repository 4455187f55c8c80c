"""A comparison's independent observations in their order, and the rows that are set aside.

Each is a row, all the rows of one unit, or a block of time. All are called units here.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from certify.bounds.arrays import Floats, Ints, Mask
from certify.bounds.serial import Blocks, Series, choose_blocks
from certify.bounds.weighted import Weighted, WeightedRows
from certify.comparator.holdout import require_share, split
from certify.dataset.sampling import Sampling


@dataclass(frozen=True)
class Units:
    """A unit's place is its turn in the order, and a row's position is its index in `rows`."""

    rows: Ints
    """The rows' numbers in the table, unit after unit."""
    starts: Ints
    """The position at which each unit starts, and then the number of rows."""
    weights: Floats
    """Each row's, by position."""
    unit_weights: Floats
    """Each unit's, by place."""
    heaviest: float
    """The largest weight that a unit could have."""
    is_plain: bool
    """Whether each row is a unit, and all weigh the same."""
    by_rows: bool
    """Whether they are blocks of time, which weigh as much as the rows that the spec asks about."""

    def __len__(self) -> int:
        return len(self.starts) - 1

    def positions(self, places: Ints) -> tuple[Ints, Ints]:
        """Return the positions of these units' rows, and for each an index into `places`."""
        sizes = self.starts[places + 1] - self.starts[places]
        index = np.repeat(np.arange(len(places)), sizes)
        return (self.starts[places] - np.cumsum(sizes) + sizes)[index] + np.arange(
            len(index)
        ), index

    def first(self, rows: int) -> Ints:
        """Return the rows of the first units, as many as it takes to have so many rows."""
        return self.rows[: self.starts[min(len(self), int(np.searchsorted(self.starts, rows)))]]

    def means(self, places: Ints, values: Floats) -> tuple[Floats, Floats]:
        """Return these units' weighted means, and their weights as shares of the largest.

        `values` has one for each of their rows, with NaN for a row that does not count. A unit
        with no other rows has the mean NaN.
        """
        positions, index = self.positions(places)
        weights = np.where(np.isnan(values), 0, self.weights[positions])
        totals = np.bincount(index, weights)
        with np.errstate(invalid="ignore"):
            means = np.bincount(index, weights * np.nan_to_num(values)) / totals
        return means, (totals if self.by_rows else self.unit_weights[places]) / self.heaviest

    def cell(self, at: Ints, scores: Floats, least: Floats, most: Floats) -> Weighted:
        """Return the rows at these positions as a cell."""
        places = np.searchsorted(self.starts, at, side="right") - 1
        rows = WeightedRows(
            places, self.weights[at], self.unit_weights[places], scores, least, most
        )
        return Weighted((rows,), self.heaviest, self.by_rows)

    def blocks_for(self, outcomes: Sequence[Floats]) -> Blocks:
        """Return the blocks that these periods need, given each arm's outcome on every row."""
        periods = np.repeat(np.arange(len(self)), np.diff(self.starts))
        each = [*outcomes, *(own - outcomes[0] for own in outcomes[1:])]
        known = [Series(periods[~np.isnan(own)], own[~np.isnan(own)]) for own in each]
        return choose_blocks(len(self), known)

    def in_blocks(self, count: int) -> "Units":
        """Return these periods in so many blocks of about the same length."""
        firsts = np.unique(np.arange(len(self)) * count // len(self), return_index=True)[1]
        return _periods(self.rows, np.append(self.starts[firsts], len(self.rows)), self.weights)


def _periods(rows: Ints, starts: Ints, weights: Floats) -> Units:
    totals = np.add.reduceat(weights, starts[:-1])
    heaviest = float(totals.max()) or 1.0
    return Units(rows, starts, weights, totals, heaviest, is_plain=False, by_rows=True)


def in_time_order(sampling: Sampling, periods: Ints, share: float) -> tuple[Units, Mask]:
    """Return the earlier periods to compare on, and the rows of the latest, which are set aside."""
    require_share(share)
    ends = np.cumsum(np.bincount(periods))
    kept = int(np.searchsorted(ends, len(periods) - int(share * len(periods)))) + 1
    rows = np.argsort(periods, kind="stable")[: ends[kept - 1]]
    weights = np.ones(len(rows)) if sampling.weights is None else sampling.weights[rows]
    return _periods(rows, np.append(0, ends[:kept]), weights), periods >= kept


def shuffle(
    sampling: Sampling, max_weight: float | None, share: float, seed: int
) -> tuple[Units, Mask]:
    """Return the units to compare on, and the rows of the others, which are set aside."""
    clusters, unit_weights = sampling.clusters, sampling.cluster_weights
    order, aside = split(np.ones(len(unit_weights), dtype=bool), share, seed)
    places = np.full(len(aside), len(order))
    places[order] = np.arange(len(order))
    starts = np.append(0, np.cumsum(np.bincount(clusters)[order]))
    rows = np.argsort(places[clusters], kind="stable")[: starts[-1]]
    weights = np.ones(len(rows)) if sampling.weights is None else sampling.weights[rows]
    heaviest = max_weight or sampling.largest_weight or 1.0
    units = Units(
        rows, starts, weights, unit_weights[order], heaviest, sampling.is_plain, by_rows=False
    )
    return units, aside[clusters]
