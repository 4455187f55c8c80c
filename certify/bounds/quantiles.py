"""Quantiles of weighted values."""

import numpy as np

from certify.bounds.arrays import Floats

_TIE = 1e-12


def weighted_median(values: Floats, weights: Floats) -> float:
    """Return the median of values with positive weights. With equal ones it is `numpy.median`.

    So where two values share the middle, it lies halfway between them.
    """
    order = np.argsort(values)
    below = np.cumsum(weights[order] / weights.max())
    middle = below.searchsorted(below[-1] / 2 * np.array([1 - _TIE, 1 + _TIE]))
    return float(values[order[middle]].mean())
