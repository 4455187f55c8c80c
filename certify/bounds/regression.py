"""Gaffke's bound for a ratio of two means, and for a mean over rows that may not belong.

Either figure is above a value r if the observations' *gains* at r are above 0 on average. The
bound is the lowest r at which Gaffke's test rejects that.
"""

import math
from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from certify.bounds.arrays import Floats
from certify.bounds.gaffke import normal_score
from certify.bounds.roots import find_root
from certify.bounds.weighted import Weighted

_GRID = 2.0**13
_DOUBLINGS = 60


class Gains(NamedTuple):
    """What a sample says against each value that its figure could have."""

    seen: Callable[[float], Floats]
    """Each observation's gain at a value."""
    unseen: Callable[[float], float]
    """The largest that a further one could have."""
    displaced: int
    """Further such observations, each of which may replace the one that helps most."""
    estimate: float
    step: float
    """About how far above the estimate a bound lies."""
    most: float = math.inf

    def surplus(self, alpha: float, value: float) -> float:
        """Return a number that is at least 0 if the figure is shown to be at most the value."""
        own = np.sort(self.seen(value))
        if len(own) > _GRID:  # Rounding up to four digits keeps the terms few.
            digits, powers = np.frexp(own)
            own = np.ldexp(np.ceil(digits * _GRID) / _GRID, powers)
        own[: self.displaced] = own[: self.displaced].clip(0)
        terms, counts = np.unique(own, return_counts=True)
        terms, counts = np.append(terms, self.unseen(value)), np.append(counts, self.displaced + 1)
        return normal_score(terms, counts.astype(float)) + float(ndtri(alpha))

    def upper(self, alpha: float) -> float:
        """Return the upper bound."""
        near, step, surplus = self.estimate, self.step, cache(partial(self.surplus, alpha))
        if near >= self.most or surplus(near) >= 0:
            return min(near, self.most)
        for _ in range(_DOUBLINGS):
            far = min(near + step, self.most)
            if surplus(far) >= 0:
                return find_root(surplus, near, far, xtol=1e-8 * step)
            near, step = far, 2 * step
        return self.most


def ratio_gains(tops: Floats, bottoms: Floats, unseen: float, displaced: int) -> Gains:
    """Return the gains for the ratio of two means of the same observations, none negative.

    Both come multiplied by their weights. An unseen observation may add `unseen` to the top alone.
    """
    ratio, step = math.inf, math.inf
    if total := float(bottoms.sum()):
        ratio = float(tops.sum()) / total
        step = 2 * (float(np.abs(tops - ratio * bottoms).max()) + unseen) / total
    return Gains(lambda value: tops - value * bottoms, lambda _: unseen, displaced, ratio, step)


def mean_gains(cell: Weighted, most: float) -> Gains:
    """Return the gains for a mean of values up to `most`, on any scale.

    Each row has the value in its own `most`. One whose `least` is NaN may or may not belong to the
    cell, and is counted only where it raises the bound.
    """
    rows = cell.rows
    kept = rows.weights > 0
    values, weights, is_own = rows.most[kept], rows.weights[kept], ~np.isnan(rows.least[kept])
    _, first, units = np.unique(rows.units[kept], return_index=True, return_inverse=True)
    full, own = np.bincount(units, weights), np.bincount(units, weights * is_own)
    sizes = full if cell.by_rows else rows.unit_weights[kept][first]
    heaviest, tops = float(sizes.max(initial=cell.heaviest)), np.full(len(first), -np.inf)
    np.maximum.at(tops, units, values)
    known = own > 0
    means = np.bincount(units, weights * values * is_own)[known] / own[known]

    def of_own_rows(value: float) -> Floats:
        return np.asarray(sizes * (means - value))

    def with_strays(value: float) -> Floats:
        pulls = weights * (values - value)
        sums = np.bincount(units, np.where(is_own, pulls, pulls.clip(0))).astype(float)
        if cell.by_rows:
            return sums
        # A unit's mean is at most its highest row, whichever of its rows belong.
        raised = np.divide(sums, own, out=np.full(len(own), np.inf), where=known)
        each = np.where(sums > 0, np.minimum(raised, tops - value), sums / full)
        return np.asarray(each * sizes)

    counted = (own if cell.by_rows else sizes)[known]
    mean = float(np.average(means, weights=counted)) if known.any() else most
    return Gains(
        of_own_rows if is_own.all() else with_strays,
        lambda value: heaviest * (most - value),
        cell.displaced,
        mean,
        (most - mean) * min(1, 2 / math.sqrt(len(means) + 1)),
        most,
    )
