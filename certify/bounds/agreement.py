"""Measures of agreement: between two people, and among the rows of a cluster."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy.special import fdtrc

from certify.bounds.arrays import Floats, Hashes, Ints

_SIGNIFICANCE = 1e-4


def cohens_kappa(first: Sequence[str], second: Sequence[str]) -> float | None:
    """Return 1 for full agreement and 0 for that of chance, or None if nothing varies."""
    rows, ones, others = len(first), Counter(first), Counter(second)
    by_chance = sum(count * others[call] for call, count in ones.items())
    same = sum(one == other for one, other in zip(first, second, strict=True))
    return None if by_chance == rows**2 else (rows * same - by_chance) / (rows**2 - by_chance)


def intraclass_correlation(clusters: Hashes, values: Floats, is_amount: bool) -> float:
    """Return the one-way ANOVA estimate, or 0 if chance could explain it. NaN is no value.

    Values that are no amounts are categories, each with an indicator of its own.
    """
    known = np.isfinite(values)
    index = _numbered(clusters[known])
    sizes = np.bincount(index)
    values, rows, count = values[known], len(index), len(sizes)
    if count < 2 or rows == count:
        return 0.0
    total = _squares(np.zeros_like(index), values, is_amount)
    within = _squares(index, values, is_amount) / (rows - count)
    between = (total - within * (rows - count)) / (count - 1)
    if (
        total <= 0
        or fdtrc(count - 1, rows - count, between / max(within, 1e-12 * total)) > _SIGNIFICANCE
    ):
        return 0.0
    size = (rows - (sizes**2).sum() / rows) / (count - 1)
    return float((between - within) / (between + (size - 1) * within))


def _numbered(keys: Hashes) -> Ints:
    """Each key's place among the distinct ones. Small keys need no sorting for that."""
    if not len(keys) or keys.min() < 0 or keys.max() > 4 * len(keys):
        return np.unique(keys, return_inverse=True)[1]
    small = keys.astype(np.int64)
    return np.asarray(np.cumsum(np.bincount(small) > 0)[small] - 1)


def _squares(index: Ints, values: Floats, is_amount: bool) -> float:
    """The sum of squared distances from each cluster's own mean."""
    sizes = np.bincount(index)
    if is_amount:
        return float(((values - (np.bincount(index, values) / sizes)[index]) ** 2).sum())
    kinds = _numbered(values.astype(np.uint64))
    pairs = _numbered((index * (kinds.max() + 1) + kinds).astype(np.uint64))
    counts = np.bincount(pairs)
    return float(len(index) - (np.bincount(index, counts[pairs]) / sizes).sum())
